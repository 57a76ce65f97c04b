//! Quoting for the commands that we print for a user to paste.

/// Quotes the text for a shell, if it needs that.
///
/// A terminal acts on a pasted control character even inside quotes, and a mark of direction reorders what the reader
/// sees. So both are written as escapes, which bash and zsh understand.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-:,/=@".contains(c);
    let is_unseen = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    if !text.contains(is_unseen) {
        return format!("'{}'", text.replace('\'', r"'\''"));
    }
    let byte = |byte: u8| match byte {
        b' '..=b'~' if !br"\'!".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    format!("$'{}'", String::from_iter(text.bytes().map(byte)))
}

/// The last words of a command. None of them can be taken for a flag.
pub fn shell_operands(operands: &[impl ToString]) -> String {
    let texts = Vec::from_iter(operands.iter().map(ToString::to_string));
    let end_of_flags = (texts.iter().any(|it| it.starts_with('-'))).then(|| "--".to_owned());
    let words = texts.iter().map(|it| shell_word(it));
    Vec::from_iter(end_of_flags.into_iter().chain(words)).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_one_word_in_a_shell() {
        assert_eq!(shell_word("User:cdc"), "User:cdc");
        assert_eq!(shell_word("a'; $(b)"), r"'a'\''; $(b)'");
    }
}
