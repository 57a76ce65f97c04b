//! Splits SQL text into statements, as the mysql client does.

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub line: usize,
    /// Empty if the text names none.
    pub database: String,
    pub sql: Vec<u8>,
}

/// Leaves out comments and data. The error is the line of a quote or comment that is never closed.
pub fn split(text: &[u8], given: Option<&str>) -> Result<Vec<Statement>, usize> {
    let (mut statements, mut sql) = (Vec::new(), Vec::new());
    let (mut database, mut delimiter) = (given.unwrap_or_default().to_owned(), &b";"[..]);
    let (mut rest, mut line, mut first_line) = (text, 1, 1);
    loop {
        let to_line_end = || &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        if sql.is_empty() {
            first_line = line;
        }
        // SHOW CREATE TABLE ends with no delimiter, and people paste one after another.
        let begins_another = sql.ends_with(b"\n")
            && rest.starts_with(b"CREATE TABLE ")
            && sql.starts_with(b"CREATE TABLE ");
        let (length, is_kept) = match rest {
            _ if rest.is_empty() || rest.starts_with(delimiter) || begins_another => {
                let sql = std::mem::take(&mut sql);
                if !sql.is_empty() && argument(&sql, "INSERT").is_none() {
                    let (line, database) = (first_line, database.clone());
                    statements.push(Statement {
                        line,
                        database,
                        sql,
                    });
                }
                if rest.is_empty() {
                    return Ok(statements);
                }
                (if begins_another { 0 } else { delimiter.len() }, false)
            }
            [blank, ..] if blank.is_ascii_whitespace() => (1, !sql.is_empty()),
            [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ', ..] => {
                if let Some(named) = heading(to_line_end()).filter(|_| given.is_none()) {
                    database = named;
                }
                (to_line_end().len(), false)
            }
            // A versioned comment is SQL, except for MariaDB's note to its client.
            [b'/', b'*', inside @ ..]
                if !inside.starts_with(b"!") && !inside.starts_with(b"M!")
                    || inside.starts_with(b"M!999999")
                    || inside.starts_with(b"!999999") =>
            {
                let end = memchr::memmem::find(inside, b"*/").ok_or(line)?;
                (end + 4, !sql.is_empty())
            }
            [b'`' | b'\'' | b'"', ..] => (quoted_length(rest).ok_or(line)?, true),
            _ if !sql.is_empty() => (1, true),
            // The client's own commands end with their line.
            _ => match (
                argument(to_line_end(), "DELIMITER"),
                argument(to_line_end(), "USE"),
            ) {
                (Some(new), _) if !new.is_empty() => {
                    delimiter = new.trim_ascii_end();
                    (to_line_end().len(), false)
                }
                (_, Some(name)) => {
                    let length = quoted_length(name).filter(|_| b"`\"".contains(&name[0]));
                    let is_bare = |byte: &&u8| !b"; \t".contains(byte);
                    let bare = || name.iter().take_while(is_bare).count();
                    let (name, after) = name.split_at(length.unwrap_or_else(bare));
                    database = unquoted(name);
                    (to_line_end().len() - after.len(), false)
                }
                _ => (1, true),
            },
        };
        let taken;
        (taken, rest) = rest.split_at(length);
        line += taken.iter().filter(|byte| **byte == b'\n').count();
        sql.extend(taken.iter().filter(|_| is_kept));
    }
}

/// What follows the keyword, if the text starts with it.
fn argument<'a>(text: &'a [u8], keyword: &str) -> Option<&'a [u8]> {
    let (word, rest) = text.split_at_checked(keyword.len())?;
    let is_whole = (rest.first()).is_some_and(|next| next.is_ascii_whitespace() || *next == b'`');
    (is_whole && word.eq_ignore_ascii_case(keyword.as_bytes())).then(|| rest.trim_ascii_start())
}

/// The length includes both quotes.
fn quoted_length(text: &[u8]) -> Option<usize> {
    let (quote, mut length) = (*text.first()?, 1);
    loop {
        length += match *text.get(length..)? {
            [] => return None,
            [b'\\', ..] if quote != b'`' => 2,
            [first, second, ..] if first == quote && second == quote => 2,
            [first, ..] if first == quote => return Some(length + 1),
            _ => 1,
        };
    }
}

fn unquoted(name: &[u8]) -> String {
    match name {
        [quote @ (b'`' | b'"'), inside @ .., _] => {
            let quote = char::from(*quote).to_string();
            String::from_utf8_lossy(inside).replace(&quote.repeat(2), &quote)
        }
        bare => String::from_utf8_lossy(bare).into_owned(),
    }
}

/// The dump of one database has no USE, only `-- Host: localhost    Database: shop`.
fn heading(comment: &[u8]) -> Option<String> {
    let comment = str::from_utf8(comment).ok()?;
    let (before, name) = comment.split_once("Database:")?;
    let before = before.trim_start_matches(['-', '#']).trim();
    let is_heading = before.is_empty() || before.starts_with("Host:");
    is_heading.then(|| unquoted(name.trim().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_end_where_the_client_ends_them() {
        let text = "/*M!999999\\- enable the sandbox mode */\r\n-- Host: db    Database: first\r\n\
            CREATE TABLE `a;` (c INT COMMENT 'x;\\';''') /* ; */ -- ;\n;\nINSERT INTO a VALUES (';');\n\
            use `se``cond`\nDELIMITER ;;\nCREATE PROCEDURE p() BEGIN DROP TABLE a; END ;;\ndelimiter ;\n\
            USE third; /*!1 DROP TABLE b */";
        let found = split(text.as_bytes(), None).unwrap();
        let found = found.iter().map(|statement| {
            let sql = str::from_utf8(&statement.sql).unwrap().trim_end();
            (statement.line, statement.database.as_str(), sql)
        });
        assert_eq!(
            found.collect::<Vec<_>>(),
            [
                (
                    3,
                    "first",
                    "CREATE TABLE `a;` (c INT COMMENT 'x;\\';''') /* ; */"
                ),
                (8, "se`cond", "CREATE PROCEDURE p() BEGIN DROP TABLE a; END"),
                (10, "third", "/*!1 DROP TABLE b */"),
            ]
        );
        assert_eq!(split(b"\nCREATE TABLE `a (b INT);", None), Err(2));
    }
}
