//! Learns the secret values of variables and of files.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::known::{Secret, Source};
use super::names::{is_secret_key, is_setting_name};
use super::words::{
    is_common_word, is_made_of_words, is_placeholder, is_random, is_short_identifier, random_runs,
};
use super::{MASK, Secrets, is_secret_file, is_secret_name, shapes};

/// How a shell or a `.env` file sets a variable.
const ASSIGNMENTS: [&str; 3] = ["=", "=\"", "='"];
/// How code, YAML and JSON do.
const OTHER_ASSIGNMENTS: [&str; 8] =
    [": ", ": \"", ": '", " = \"", " = '", "\": \"", "\":\"", "': '"];
const NO_SECRETS: [&str; 10] =
    ["0", "1", "false", "no", "none", "null", "off", "on", "true", "yes"];

impl Secrets {
    /// Learns what an environment variable holds: all of it under a secret's name, and else a URL's password.
    pub fn learn_variable(&self, name: &str, value: &str) {
        let mut lesson = Lesson::new(name, Source::Variable);
        lesson.assignment(name, "=", value.trim(), is_secret_name(name));
        self.add(lesson.secrets);
    }

    /// Learns a variable that the config names as a secret, whatever it is called.
    pub fn learn_declared(&self, name: &str, value: &str) {
        let mut lesson = Lesson::new(name, Source::Declared);
        lesson.assignment(name, "=", value.trim(), true);
        self.add(lesson.secrets);
    }

    /// Learns the secrets of a `.env` or its kind, and the private keys of any other file. Returns the new values.
    pub fn learn_file(&self, path: &Path, text: &str) -> Vec<String> {
        let mut lesson = Lesson::new("", Source::File);
        let is_secret = is_secret_file(path);
        for found in shapes::search(text.as_bytes()).found {
            lesson.origin = format!("{} in {}", found.origin, path.display());
            if *found.origin == *shapes::PRIVATE_KEY {
                text.get(found.range).inspect(|line| lesson.anywhere(line));
            }
        }
        if is_secret && !text.trim_start().starts_with("-----BEGIN") {
            text.lines().for_each(|line| lesson.line(line, path));
        }
        self.add(lesson.secrets)
    }
}

/// A tool's settings with every login taken out, so that the rest still applies.
pub fn without_logins(settings: &str) -> String {
    let without = |line: &str| {
        let mut line = line.to_owned();
        let logins =
            assignments(&line).filter(|it| is_secret_key(it.name) && !is_setting_name(it.name));
        let logins =
            logins.filter(|it| is_a_value(it.value)).map(|it| it.start..it.start + it.value.len());
        Vec::from_iter(logins).into_iter().rev().for_each(|login| line.replace_range(login, ""));
        while let Some((login, _)) = url_login(&line) {
            line = line.replacen(&format!("://{login}@"), "://", 1);
        }
        Secrets::default().mask(&line).replace(MASK, "")
    };
    settings.split_inclusive('\n').map(without).collect()
}

struct Lesson {
    origin: String,
    source: Source,
    secrets: Vec<Secret>,
}

impl Lesson {
    fn new(origin: &str, source: Source) -> Self {
        Self { origin: origin.to_owned(), source, secrets: Vec::new() }
    }

    fn after(&mut self, lead: String, value: &str) {
        let (origin, source) = (self.origin.clone(), self.source);
        self.secrets.push(Secret { lead, value: value.to_owned(), origin, source });
    }

    /// Also as JSON would spell it.
    fn anywhere(&mut self, value: &str) {
        let escaped = value.replace('\\', "\\\\").replace('"', "\\\"");
        for spelling in [value].into_iter().chain((escaped != value).then_some(&*escaped)) {
            if spelling.len() >= Secrets::SHORTEST_VALUE {
                self.after(String::new(), spelling);
            }
        }
    }

    /// Masks a password wherever it stands, unless it is a common word. Then it must follow one of `leads`.
    fn password(&mut self, value: &str, leads: impl Iterator<Item = String>) {
        if is_common_word(value) || value.len() < Secrets::SHORTEST_VALUE {
            leads.for_each(|lead| self.after(lead, value));
        } else {
            self.anywhere(value);
        }
    }

    fn line(&mut self, line: &str, path: &Path) {
        let mut has_names = false;
        for Assignment { name, separator, value, .. } in assignments(line) {
            has_names = true;
            self.origin = format!("{name} in {}", path.display());
            self.assignment(name, separator, value, is_secret_key(name));
            let is_public = name.to_ascii_lowercase().contains("public");
            if !is_public && (!is_setting_name(name) || value.contains("://")) {
                random_runs(value).for_each(|run| self.anywhere(run));
            }
        }
        self.origin = format!("a line of {}", path.display());
        let line = line.trim();
        let words = Vec::from_iter(line.split_whitespace());
        if let Some(pair) = words.windows(2).find(|pair| pair[0] == "password")
            && path.ends_with(".netrc")
        {
            self.password(pair[1], ["password ".to_owned()].into_iter());
        } else if let Some((lead, password)) = line.rsplit_once(':')
            && [".pgpass", ".htpasswd"].iter().any(|name| path.ends_with(name))
        {
            self.password(
                password,
                [format!("{lead}:")].into_iter().filter(|_| is_a_value(password)),
            );
        } else if !has_names && words.len() == 1 {
            self.parts_of(line);
            if is_random(line.as_bytes()) && !line.contains("://") && !line.starts_with(['#', '['])
            {
                self.anywhere(line.trim_matches(['"', '\'', ',']));
            }
        }
    }

    fn assignment(&mut self, name: &str, separator: &str, value: &str, is_secret: bool) {
        self.parts_of(value);
        if !is_secret || !is_a_value(value) {
            return;
        }
        let leads = |separators: &[&str]| {
            Vec::from_iter(separators.iter().map(|separator| format!("{name}{separator}")))
        };
        let usual = leads(&ASSIGNMENTS).into_iter().chain(leads(&[separator]));
        let is_path = value.starts_with(['/', '.', '~']);
        // `DEFAULT_KEY=user_id` names a field.
        let is_map_key = name.to_ascii_lowercase().ends_with("_key") && is_short_identifier(value);
        let is_setting =
            is_path || (is_setting_name(name) || is_map_key) && self.source != Source::Declared;
        if value.contains('\n') {
            let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
            lines.filter(|line| !is_common_word(line)).for_each(|line| self.anywhere(line));
        } else if is_setting && (is_made_of_words(value.as_bytes()) || is_common_word(value)) {
            usual.for_each(|lead| self.after(lead, value));
        } else {
            self.password(value, usual.chain(leads(&OTHER_ASSIGNMENTS)));
        }
    }

    /// Learns a URL's password and a token apart from the value that holds them, since a program may print them so.
    fn parts_of(&mut self, value: &str) {
        if let Some((login, Some(password))) = url_login(value)
            && !is_placeholder(password.as_bytes())
        {
            let lead = format!("://{}", &login[..login.len() - password.len()]);
            self.password(password, [lead].into_iter());
            self.password(&percent_decode_str(password).decode_utf8_lossy(), [].into_iter());
        }
        for found in shapes::search(value.as_bytes()).found {
            value.get(found.range).inspect(|part| self.password(part, [].into_iter()));
        }
    }
}

fn is_a_value(value: &str) -> bool {
    !is_placeholder(value.as_bytes()) && !NO_SECRETS.iter().any(|it| value.eq_ignore_ascii_case(it))
}

/// The `user:password` of the first URL in `text` that has a login, and the password. People leave those unescaped.
fn url_login(text: &str) -> Option<(&str, Option<&str>)> {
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

struct Assignment<'a> {
    name: &'a str,
    /// With its spaces and quotes.
    separator: &'a str,
    value: &'a str,
    /// Of the value, in its line.
    start: usize,
}

/// What one line sets, as a `.env`, INI, TOML, YAML, JSON or XML file would. A comment counts, since old keys are
/// kept in them.
fn assignments(line: &str) -> impl Iterator<Item = Assignment<'_>> {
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
        Some(Assignment { name, separator: &line[before.len()..start], value, start })
    })
}

/// Up to the closing quote, or all of it.
fn quoted(text: &str, quote: char) -> &str {
    let is_escaped =
        |at: usize| quote == '"' && (at - text[..at].trim_end_matches('\\').len()) % 2 == 1;
    let end = text.match_indices(quote).map(|(at, _)| at).find(|&at| !is_escaped(at));
    end.map_or(text.trim_end(), |end| &text[..end])
}
