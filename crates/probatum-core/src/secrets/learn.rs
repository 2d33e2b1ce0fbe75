//! Learns the secret values of variables and of files.

use std::path::Path;

use percent_encoding::percent_decode_str;

use super::files::SecretFileKind;
use super::known::{Secret, SecretKind};
use super::ordinary_words::{
    generated_parts, is_a_value, is_common_word, is_made_of_words, is_placeholder, is_plain,
};
use super::settings_syntax::{KeyValue, assignments, url_login};
use super::variable_names::{is_secret_key, is_setting_name, may_be_setting_name};
use super::{Secrets, shapes};

/// How a shell or a `.env` file sets a variable.
const ASSIGNMENTS: [&str; 3] = ["=", "=\"", "='"];
/// How code, YAML and JSON set one.
const OTHER_ASSIGNMENTS: [&str; 8] =
    [": ", ": \"", ": '", " = \"", " = '", "\": \"", "\":\"", "': '"];

impl Secrets {
    /// Learns what an environment variable holds: all of it under a secret's name, and else a password inside it.
    pub fn learn_variable(&self, name: &str, value: &str) {
        let mut collector = SecretCollector::new(name, SecretKind::Variable);
        collector.assignment(name, "=", value.trim(), is_secret_key(name));
        self.add(collector.secrets);
    }

    /// Learns a variable that the config names as a secret, whatever it is called.
    pub fn learn_declared(&self, name: &str, value: &str) {
        let mut collector = SecretCollector::new(name, SecretKind::Declared);
        collector.assignment(name, "=", value.trim(), true);
        self.add(collector.secrets);
    }

    /// Learns the secrets of a `.env` or its kind, and the private keys of any other file. Returns the new values.
    pub fn learn_file(&self, path: &Path, text: &str) -> Vec<String> {
        let origin = format!("a private key in {}", path.display());
        let mut collector = SecretCollector::new(&origin, SecretKind::File);
        for found in shapes::search(text.as_bytes()).found {
            if *found.origin == *shapes::PRIVATE_KEY {
                text.get(found.range).inspect(|line| collector.anywhere(line));
            }
        }
        let is_pem = text.trim_start().starts_with("-----BEGIN");
        if let Some(kind) = SecretFileKind::at(path).filter(|_| !is_pem) {
            collector.file(path, kind, text);
        }
        self.add(collector.secrets)
    }
}

struct SecretCollector {
    origin: String,
    source: SecretKind,
    secrets: Vec<Secret>,
}

/// A secret's value that goes on over the next lines.
enum MultilineSecret {
    /// Up to this closing quote.
    Quoted(char),
    /// As a block or a list does in YAML, under a name with this much space before it.
    Indented(usize),
}

impl SecretCollector {
    fn new(origin: &str, source: SecretKind) -> Self {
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

    /// A common word is masked only after one of `leads`. So is a value of plain words, if the project turns out to
    /// use those.
    fn password(&mut self, value: &str, leads: impl IntoIterator<Item = String>) {
        let is_common = is_common_word(value) || value.len() < Secrets::SHORTEST_VALUE;
        if is_common || is_plain(value) {
            leads.into_iter().for_each(|lead| self.after(lead, value));
        }
        if !is_common {
            self.anywhere(value);
        }
    }

    fn file(&mut self, path: &Path, kind: SecretFileKind, text: &str) {
        let mut continued = None;
        for line in text.lines() {
            let (indent, words) = (line.len() - line.trim_start().len(), line.trim());
            match continued.take() {
                Some(MultilineSecret::Quoted(quote)) => {
                    let (value, _) = words.split_once(quote).unwrap_or((words, ""));
                    self.line_of_value(value);
                    continued = (!words.contains(quote)).then_some(MultilineSecret::Quoted(quote));
                }
                Some(MultilineSecret::Indented(above))
                    if (indent > above || words.starts_with("- "))
                        && !words.contains(": ")
                        && !words.ends_with(':') =>
                {
                    self.line_of_value(words.trim_start_matches("- ").trim_matches(['"', '\'']));
                    continued = Some(MultilineSecret::Indented(above));
                }
                _ => continued = self.line(line, path, kind),
            }
        }
        let text = text.trim();
        if kind == SecretFileKind::Secrets
            && !text.is_empty()
            && !text.contains(['\n', ' ', '=', '{'])
        {
            self.password(text, []);
        }
    }

    fn line_of_value(&mut self, line: &str) {
        if !line.starts_with("-----") && is_a_value(line) {
            self.password(line, []);
        }
    }

    fn line(&mut self, line: &str, path: &Path, kind: SecretFileKind) -> Option<MultilineSecret> {
        let mut last = None;
        for KeyValue { name, separator, value, start } in assignments(line) {
            self.origin = format!("{name} in {}", path.display());
            self.assignment(name, separator, value, is_secret_key(name));
            let is_public = name.to_ascii_lowercase().contains("public");
            let is_setting = is_setting_name(name) && !value.contains("://");
            if kind != SecretFileKind::Settings && !is_public && !is_setting {
                generated_parts(value).for_each(|part| self.anywhere(part));
            }
            let quote = separator.chars().next_back().filter(|it| "\"'`".contains(*it));
            let open_quote = quote.filter(|&quote| !line[start + value.len()..].starts_with(quote));
            last = Some((name, open_quote));
        }
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if let Some(name) = line.trim_end_matches(['|', '>', '-', ' ']).strip_suffix(':') {
            self.origin = format!("{name} in {}", path.display());
            return is_secret_key(name.trim_end_matches('s'))
                .then_some(MultilineSecret::Indented(indent));
        } else if let Some((name, open_quote)) = last {
            let is_secret = is_secret_key(name) && !line.starts_with('#');
            return open_quote.filter(|_| is_secret).map(MultilineSecret::Quoted);
        }
        self.origin = format!("a line of {}", path.display());
        let words = Vec::from_iter(line.split_whitespace());
        if let Some(pair) = words.windows(2).find(|pair| pair[0] == "password")
            && path.ends_with(".netrc")
        {
            self.password(pair[1], ["password ".to_owned()]);
        } else if let Some((lead, password)) =
            line.rsplit_once(':').filter(|(_, it)| is_a_value(it))
            && [".pgpass", ".htpasswd"].iter().any(|name| path.ends_with(name))
        {
            self.password(password, [format!("{lead}:")]);
        } else if words.len() == 1 && kind != SecretFileKind::Settings {
            self.parts_of(line);
            generated_parts(line.trim_matches(['"', '\'', ',']))
                .for_each(|part| self.anywhere(part));
        }
        None
    }

    fn assignment(&mut self, name: &str, separator: &str, value: &str, is_secret: bool) {
        self.parts_of(value);
        if !is_secret {
            return self.options_in(value);
        }
        let default =
            value.strip_prefix("${").and_then(|it| it.strip_suffix('}')?.split_once(":-"));
        let value = default.map_or(value, |(_, default)| default);
        if !is_a_value(value) {
            return;
        }
        let leads = |separators: &[&str]| {
            Vec::from_iter(separators.iter().map(|separator| format!("{name}{separator}")))
        };
        let usual = leads(&ASSIGNMENTS).into_iter().chain(leads(&[separator]));
        let is_guess = self.source != SecretKind::Declared;
        let is_words = is_made_of_words(value.as_bytes()) || is_common_word(value);
        let is_setting = is_words
            && (value.starts_with(['/', '.', '~']) || is_guess && is_setting_name(name))
            || is_guess && is_plain(value) && may_be_setting_name(name);
        if value.contains('\n') {
            value.lines().for_each(|line| self.line_of_value(line.trim()));
        } else if is_guess && may_be_setting_name(name) && value.parse::<u32>().is_ok() {
            // A count or a time, as in `TOKEN_EXPIRE_MINUTES=30`.
        } else if is_setting {
            usual.for_each(|lead| self.after(lead, value));
        } else {
            self.password(value, usual.chain(leads(&OTHER_ASSIGNMENTS)));
        }
    }

    /// As in `-Ddb.password=x` and `host=db password=x`.
    fn options_in(&mut self, value: &str) {
        let options = value.split([' ', ';', '&', '?']).filter_map(|word| word.split_once('='));
        for (name, value) in options.filter(|(name, _)| is_secret_key(name)) {
            self.assignment(name, "=", value.trim_matches(['"', '\'']), true);
        }
    }

    /// Learns a URL's password and a token apart from the value that holds them, since a program may print them so.
    fn parts_of(&mut self, value: &str) {
        // Go's MySQL driver takes a login with no scheme before it.
        let dsn = value.split_once("@tcp(");
        let dsn = dsn.and_then(|(login, _)| Some((login, login.split_once(':')?.1)));
        let url = url_login(value).and_then(|(login, password)| Some((login, password?)));
        if let Some((login, password)) = url.or(dsn)
            && !is_placeholder(password.as_bytes())
        {
            let scheme = if url.is_some() { "://" } else { "" };
            let lead = format!("{scheme}{}", &login[..login.len() - password.len()]);
            self.password(password, [lead]);
            self.password(&percent_decode_str(password).decode_utf8_lossy(), []);
        }
        for found in shapes::search(value.as_bytes()).found {
            value.get(found.range).inspect(|part| self.password(part, []));
        }
    }
}
