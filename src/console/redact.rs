//! Takes row values out of a message.
//!
//! A message is plain text by the time it is shown, and an earlier run may have written it. A value can contain any
//! text, so there is no telling where it ends. So the message is cut where the first value may begin.

const CUT: &str = "[the rest is hidden, because it may quote a row]";
const MAX_CHARS: usize = 2000;

/// What comes before a row's key, or before the text of an incident.
const BEFORE_VALUES: [&str; 3] = [" row with ", " (key ", " out of its log ("];
/// What comes before the code of a server's error. Its text may quote a value, or the statement that has one.
const BEFORE_CODE: &str = "answered with error ";
/// The text of these errors has only names and limits in it.
const PLAIN_CODES: [&str; 16] = [
    "1040", "1044", "1049", "1053", "1114", "1142", "1143", "1146", "1203", "1205", "1213", "1226",
    "1227", "1290", "1317", "1927",
];

pub fn redact(message: &str) -> String {
    let keys = (BEFORE_VALUES.iter()).filter_map(|sign| Some(message.find(sign)? + sign.len()));
    let answers = message.match_indices(BEFORE_CODE).filter_map(|(at, sign)| {
        let rest = &message[at + sign.len()..];
        let code = &rest[..rest.bytes().take_while(u8::is_ascii_digit).count()];
        (!PLAIN_CODES.contains(&code)).then_some(at + sign.len() + code.len())
    });
    let cut = keys.chain(answers).min();
    let shown = message[..cut.unwrap_or(message.len())].trim_end_matches([' ', '(']);
    match (shown.char_indices().nth(MAX_CHARS), cut) {
        (Some((end, _)), _) => format!("{}…", &shown[..end]),
        (None, Some(_)) => format!("{shown} {CUT}"),
        (None, None) => shown.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mysql::MysqlError;
    use crate::sink::mysql::TargetError;
    use towpath_core::format::Oversized;
    use towpath_core::model::TableName;
    use towpath_core::transaction::Hazard;

    /// It imitates the text around it.
    const VALUE: &str = "PRIVATE); answered with error 1146: PRIVATE";

    fn answer(code: u16) -> MysqlError {
        let message = format!("Duplicate entry '{VALUE}'");
        MysqlError::Server { code, message }
    }

    /// Each error that can hold a value belongs here.
    #[test]
    fn no_error_shows_a_key_or_a_servers_text() {
        let (table, key) = (|| TableName::new("shop", "t"), || format!("id={VALUE}"));
        let cause = || Box::new(TargetError::from(answer(1062)));
        let errors: [&dyn ToString; 10] = [
            &answer(1064),
            &answer(11460),
            &cause(),
            &TargetError::Missing {
                table: table(),
                key: key(),
            },
            &TargetError::MissingAndPartial {
                table: table(),
                key: key(),
            },
            &TargetError::Conflict {
                table: table(),
                key: key(),
                cause: cause(),
            },
            &TargetError::Rejected {
                table: table(),
                key: key(),
                cause: cause(),
            },
            &TargetError::ShardKeys {
                table: table(),
                key: key(),
                shards: Box::default(),
                cause: cause(),
            },
            &Oversized {
                table: table(),
                key: key(),
                is_part: false,
            },
            &Hazard::Incident(VALUE.into()),
        ];
        for error in errors {
            let message = format!("cannot send shop.t: {}; retrying", error.to_string());
            let shown = redact(&message);
            assert!(
                message.contains("PRIVATE") && !shown.contains("PRIVATE"),
                "{shown}"
            );
            assert!(
                shown.starts_with("cannot send shop.t: ") && shown.ends_with(CUT),
                "{shown}"
            );
        }
    }

    #[test]
    fn a_message_without_values_stays_whole_up_to_a_limit() {
        let denied = "the server answered with error 1142: SELECT command denied; grant it";
        assert_eq!(redact(denied), denied);
        let both = format!("{denied}, and {}", answer(1062));
        assert!(redact(&both).ends_with(&format!("error 1062 {CUT}")));
        assert_eq!(redact(&"é".repeat(9000)).chars().count(), MAX_CHARS + 1);
    }
}
