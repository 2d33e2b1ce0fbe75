//! Takes the logins out of a tool's settings, so that the rest still applies.

use super::ordinary_words::is_a_value;
use super::settings_syntax::{KeyValue, assignments, url_login};
use super::variable_names::{is_secret_key, is_setting_name};
use super::{MASK, Secrets};

/// Maven's elements that hold a login.
const XML_LOGINS: [&str; 3] = ["httpHeaders", "passphrase", "password"];
/// Git's `signingKey` only names a key, and Gradle's is one.
const LONGEST_NAME_OF_A_KEY: usize = 200;

pub fn without_logins(settings: &str) -> String {
    let settings = XML_LOGINS.iter().fold(settings.to_owned(), |text, name| emptied(&text, name));
    settings.split_inclusive('\n').map(line_without_logins).collect()
}

/// With nothing in the elements of this name, but for a reference to a variable.
fn emptied(xml: &str, name: &str) -> String {
    let (opening, closing) = (format!("<{name}>"), format!("</{name}>"));
    let mut parts = xml.split_inclusive(&opening);
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| match part.find(&closing) {
        Some(end) if !part.trim_start().starts_with("${") => &part[end..],
        _ => part,
    });
    [first].into_iter().chain(rest).collect()
}

fn line_without_logins(line: &str) -> String {
    let is_login = |name: &str, value: &str| {
        let names_a_key =
            name.eq_ignore_ascii_case("signingkey") && value.len() < LONGEST_NAME_OF_A_KEY;
        is_secret_key(name) && !is_setting_name(name) && is_a_value(value) && !names_a_key
    };
    // Java's properties need no sign between a name and its value.
    if let [name, value] = Vec::from_iter(line.split_whitespace())[..]
        && !line.contains(['=', ':', '#', '<', '['])
        && is_login(name, value)
    {
        return format!("{name}\n");
    }
    let mut line = line.to_owned();
    let logins = assignments(&line).filter(|it| is_login(it.name, it.value));
    let logins = logins.map(|KeyValue { start, value, .. }| start..start + value.len());
    Vec::from_iter(logins).into_iter().rev().for_each(|login| line.replace_range(login, ""));
    while let Some((login, _)) = url_login(&line) {
        line = line.replacen(&format!("://{login}@"), "://", 1);
    }
    // Conda has a channel's token in its path.
    if let Some((host, rest)) = line.split_once("/t/").filter(|(host, _)| host.contains("://")) {
        line = format!("{host}{}", &rest[rest.find(['/', '\n']).unwrap_or(rest.len())..]);
    }
    Secrets::default().mask(&line).replace(MASK, "")
}
