//! Turns a command line into words, refusing what only a shell would understand.

use crate::provider::is_variable_name;

pub(crate) fn split(line: &str) -> Result<Vec<String>, String> {
    let line = line.trim();
    let words = shlex::split(line).ok_or("this command has an unclosed quote, or ends in `\\`")?;
    let assigns =
        |word: &String| word.split_once('=').is_some_and(|(name, _)| is_variable_name(name));
    let syntax =
        shell_syntax(line).or(words.first().filter(|word| assigns(word)).map(|_| "NAME=value"));
    match syntax {
        Some(syntax) => Err(format!(
            "no shell reads a check, so `{syntax}` would not work; to use one, write: sh -c {}",
            quote(line)
        )),
        None => validate(words),
    }
}

pub(crate) fn validate(words: Vec<String>) -> Result<Vec<String>, String> {
    if words.first().is_none_or(|program| program.trim().is_empty()) {
        Err("this command is empty; name a program, as in `cargo test`".into())
    } else if words.iter().any(|word| word.contains('\0')) {
        Err("a command cannot hold a NUL character".into())
    } else {
        Ok(words)
    }
}

/// The line that would split into these words.
pub(crate) fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from)
}

/// The first operator or expansion outside quotes.
fn shell_syntax(line: &str) -> Option<&'static str> {
    const SYNTAX: [&str; 11] = ["&&", "||", "|", "&", ";", "<", ">", "`", "$(", "${", "\n"];
    let mut quote = None;
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        let rest = &line[at..];
        match (quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '"' | '\'') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None, '$') if rest[1..].starts_with(|c: char| c.is_ascii_alphabetic()) => {
                return Some("$NAME");
            }
            (None, _) if let Some(found) = SYNTAX.into_iter().find(|it| rest.starts_with(it)) => {
                return Some(found);
            }
            _ => {}
        }
    }
    None
}
