//! Takes the statements out of what the mysql client prints for SHOW CREATE TABLE: in a box, with `\G`, or with tabs.

use std::borrow::Cow;

/// Returns other text as it is. Each statement stays on its line, so that errors can name that.
pub fn to_script(text: &[u8]) -> Cow<'_, [u8]> {
    let lines = || text.split(|byte| *byte == b'\n');
    if !lines().any(|line| shown_statement(line).is_some()) {
        return text.into();
    }
    let (mut script, mut is_open) = (Vec::new(), false);
    for line in lines().map(<[u8]>::trim_ascii_end) {
        match shown_statement(line) {
            // The server puts each column on a line of its own, and the table's options on the one after them.
            _ if is_open && line.starts_with(b")") => {
                script.extend(line.strip_suffix(b"|").unwrap_or(line));
                script.push(b';');
                is_open = false;
            }
            _ if is_open => script.extend(line),
            Some(start) if start.ends_with(b"(") => {
                script.extend(start);
                is_open = true;
            }
            Some(whole) => script.extend(unescape(whole).iter().chain(b";")),
            None => script.extend(use_command(line).unwrap_or_default()),
        }
        script.push(b'\n');
    }
    script.into()
}

/// The rest of the line, from a CREATE TABLE that follows its label or its table's name.
fn shown_statement(line: &[u8]) -> Option<&[u8]> {
    let (before, statement) = line.split_at(memchr::memmem::find(line, b"CREATE TABLE ")?);
    let is_in_box = before.starts_with(b"| ") && before.ends_with(b" | ");
    let is_after_tab = (before.strip_suffix(b"\t"))
        .is_some_and(|name| !name.is_empty() && !name.iter().any(u8::is_ascii_whitespace))
        && !matches!(before, [b'#', ..] | [b'-', b'-', ..]);
    (is_in_box || is_after_tab || before == b"Create Table: ").then_some(statement)
}

/// It may follow the client's prompt.
fn use_command(line: &[u8]) -> Option<&[u8]> {
    let typed = memchr::memmem::find(line, b"> ").map_or(line, |at| &line[at + 2..]);
    (typed.get(..4)?.eq_ignore_ascii_case(b"USE ")).then_some(typed)
}

/// Without a terminal, the client writes a value on one line.
fn unescape(mut rest: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, tail) = match rest {
            [] => return bytes,
            [b'\\', b'n', tail @ ..] => (b' ', tail),
            [b'\\', b't', tail @ ..] => (b'\t', tail),
            [b'\\', b'0', tail @ ..] => (0, tail),
            [b'\\', byte, tail @ ..] | [byte, tail @ ..] => (*byte, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
}
