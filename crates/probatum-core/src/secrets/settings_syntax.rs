//! Reads names, values and logins out of settings, whatever their format.

use super::ordinary_words::is_made_of_words;
use super::variable_names::is_secret_key;

/// The `user:password` of the first URL in `text` that has a login, and the password. People leave those unescaped.
pub(super) fn url_login(text: &str) -> Option<(&str, Option<&str>)> {
    text.match_indices("://").find_map(|(at, _)| {
        let url = text[at + 3..].split([' ', '\t', '\n', '"', '\'', ',']).next()?;
        let url = url.split("://").next()?;
        let (login, _) = url.rsplit_once('@')?;
        let (user, password) = login.split_once(':').map_or((login, None), |(a, b)| (a, Some(b)));
        // In `host:8080/@scope`, what follows the colon is a port.
        let is_port = |text: &str| {
            text.split_once(['/', '?']).is_some_and(|(port, _)| port.parse::<u16>().is_ok())
        };
        let is_login = password.map_or(!is_made_of_words(user.as_bytes()), |it| !is_port(it));
        (is_login && !user.contains(['/', '?'])).then_some((login, password))
    })
}

pub(super) struct KeyValue<'a> {
    pub name: &'a str,
    /// With its spaces and quotes.
    pub separator: &'a str,
    pub value: &'a str,
    /// Of the value, in its line.
    pub start: usize,
}

/// What one line sets, as a `.env`, INI, TOML, YAML, JSON or XML file would. A comment counts, since old keys are
/// kept in them.
pub(super) fn assignments(line: &str) -> impl Iterator<Item = KeyValue<'_>> {
    const LONGEST_VALUE: usize = 8 << 10;
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let mut done = 0;
    line.match_indices(['=', ':', '>']).filter_map(move |(at, sign)| {
        let before = line[..at].trim_end_matches([' ', '\t']).trim_end_matches(['"', '\'']);
        let start = before.trim_end_matches(is_in_name).len();
        let (name, after) = (&before[start..], &line[at + 1..]);
        let is_assignment = match sign {
            ":" => after.starts_with([' ', '\t', '"', '\'']),
            ">" => before[..start].ends_with('<'),
            _ => !after.is_empty() && !after.starts_with('='),
        };
        if name.is_empty() || !is_assignment || at < done {
            return None;
        }
        let rest = after.trim_start();
        let value_start = line.len() - rest.len();
        let rest = &rest[..rest.floor_char_boundary(LONGEST_VALUE)];
        let (quote, value) = match rest.chars().next()? {
            _ if sign == ">" => (0, rest.split('<').next()?),
            quote @ ('"' | '\'' | '`') => (1, quoted(&rest[1..], quote)),
            '{' | '[' if sign == ":" => return None,
            _ => (0, rest.split(" #").next()?.split("\t#").next()?.trim_end()),
        };
        if is_secret_key(name) {
            done = value_start + quote + value.len();
        }
        let start = value_start + quote;
        Some(KeyValue { name, separator: &line[before.len()..start], value, start })
    })
}

/// Up to the closing quote, or all of it.
fn quoted(text: &str, quote: char) -> &str {
    let is_escaped =
        |at: usize| quote == '"' && (at - text[..at].trim_end_matches('\\').len()) % 2 == 1;
    let end = text.match_indices(quote).map(|(at, _)| at).find(|&at| !is_escaped(at));
    end.map_or(text.trim_end(), |end| &text[..end])
}
