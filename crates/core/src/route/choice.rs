//! Settings that are one of a few words.

/// Ignores letter case, and takes `_` and `-` for each other.
pub fn is_same_word(typed: &str, word: &str) -> bool {
    let plain = |byte: u8| match byte {
        b'_' => b'-',
        other => other.to_ascii_lowercase(),
    };
    typed.bytes().map(plain).eq(word.bytes().map(plain))
}

/// Declares an enum that is parsed from and shown as the given words. The first variant is the default.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$doc])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const NAMES: &[&str] = &[$($word),+];

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::ALL[0]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|choice| $crate::route::is_same_word(text, choice.name()));
                found.copied().ok_or_else(|| format!("{text:?} is not one of {}", Self::NAMES.join(", ")))
            }
        }
    };
}
pub(crate) use choice;
