//! Turns a command line into words, refusing what only a shell would understand.

use crate::excerpt::is_odd_space;
use crate::provider::is_variable_name;

pub(crate) fn split(line: &str) -> Result<Vec<String>, String> {
    let line = line.trim();
    if line.contains(is_odd_space) && !line.contains(['"', '\'']) {
        return Err("this command holds a no-break or other special space; retype it as a plain \
            one, or put the word in quotes"
            .into());
    }
    let words = shlex::split(line).ok_or("this command has an unclosed quote, or ends in `\\`")?;
    match shell_syntax(line).or_else(|| shell_prefix(words.first()?)) {
        Some(syntax) => Err(format!(
            "no shell reads this command, so `{syntax}` would not work; to use one, write: sh -c {}",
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

/// A first word that a shell would not take for the program.
fn shell_prefix(word: &str) -> Option<&'static str> {
    match word.split_once('=') {
        Some((name, _)) if is_variable_name(name) => Some("NAME=value"),
        _ => (word == "!").then_some("!"),
    }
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
