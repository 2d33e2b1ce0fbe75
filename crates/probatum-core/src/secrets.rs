//! Keeps secret values from commands, from the model and from the record.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

/// What stands where a secret was.
pub const MASK: &str = "[probatum:masked]";

/// A shorter value is an ordinary word too often for masking to be safe.
const SHORTEST_MASKED_VALUE: usize = 8;

/// Whether a variable, flag or field with this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    const WORDS: [&str; 7] = ["key", "auth", "authorization", "pass", "pat", "cookie", "dsn"];
    const ENDINGS: [&str; 12] = [
        "token",
        "secret",
        "secrets",
        "password",
        "passwd",
        "passphrase",
        "credential",
        "credentials",
        "apikey",
        "accesskey",
        "privatekey",
        "secretkey",
    ];
    let name = name.to_ascii_lowercase();
    // Git's numbered config names a setting with "key", and breaks if one of the set is missing.
    !name.starts_with("git_config_key_")
        && (name.ends_with("_pwd")
            || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
                WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending))
            }))
}

/// The exact values that must not be shown. Masking by value leaves ordinary code alone.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Values", into = "Values")]
pub struct Secrets {
    values: Vec<String>,
    finder: Option<AhoCorasick>,
}

impl From<Vec<String>> for Secrets {
    fn from(mut values: Vec<String>) -> Self {
        values.retain(|value| value.len() >= SHORTEST_MASKED_VALUE);
        Values(values).into()
    }
}

/// Each is masked, whatever its length.
#[derive(Serialize, Deserialize)]
struct Values(Vec<String>);

impl From<Values> for Secrets {
    fn from(Values(values): Values) -> Self {
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
        Self { finder: finder.ok().filter(|_| !values.is_empty()), values }
    }
}

impl From<Secrets> for Values {
    fn from(secrets: Secrets) -> Self {
        Self(secrets.values)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Secrets({})", self.values.len())
    }
}

impl Secrets {
    /// A value that the user names as a secret may be shorter than one that is guessed to be.
    pub const SHORTEST_NAMED_VALUE: usize = 6;

    #[must_use]
    pub fn with(mut self, named: impl IntoIterator<Item = String>) -> Self {
        let is_maskable = |value: &String| value.len() >= Self::SHORTEST_NAMED_VALUE;
        self.values.extend(named.into_iter().filter(is_maskable));
        Values(self.values).into()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.finder {
            Some(finder) if finder.is_match(text) => {
                finder.replace_all(text, &vec![MASK; self.values.len()]).into()
            }
            _ => text.into(),
        }
    }

    /// Masks output that arrives in pieces, where a value can straddle two of them.
    pub fn stream(&self) -> StreamMask {
        StreamMask { secrets: self.clone(), held: Vec::new() }
    }

    /// Prepares text for the ledger: known values are masked, and so is whatever has the shape of a credential.
    pub fn sanitise(&self, text: &str) -> Sanitised {
        let mut text = self.mask(text).into_owned();
        for shape in CREDENTIAL_SHAPES.iter() {
            text = shape.replace_all(&text, mask_value).into_owned();
        }
        Sanitised(text)
    }

    /// The known values in `text`, and whatever has the unmistakable shape of a token or a private key.
    pub fn find<'a>(&self, text: &'a str) -> BTreeSet<&'a str> {
        let known = self
            .finder
            .iter()
            .flat_map(|finder| finder.find_iter(text))
            .map(|found| &text[found.range()]);
        known.chain(UNMISTAKABLE.find_iter(text).map(|found| found.as_str())).collect()
    }

    /// The length of the longest end of `bytes` that a secret could continue.
    fn unfinished_end(&self, bytes: &[u8]) -> usize {
        let begun = |value: &String| {
            (1..value.len().min(bytes.len() + 1))
                .rev()
                .find(|&length| bytes.ends_with(&value.as_bytes()[..length]))
        };
        self.values.iter().filter_map(begun).max().unwrap_or(0)
    }
}

/// See [`Secrets::stream`].
pub struct StreamMask {
    secrets: Secrets,
    held: Vec<u8>,
}

impl StreamMask {
    /// Returns what is safe to show. Only an end that may be the start of a secret is held back.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(piece);
        self.release(self.held.len() - self.secrets.unfinished_end(&self.held))
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, settled: usize) -> Vec<u8> {
        let mut shown = Vec::with_capacity(settled);
        let mut done = 0;
        let matches = self.secrets.finder.iter().flat_map(|finder| finder.find_iter(&self.held));
        for found in matches.take_while(|found| found.start() < settled) {
            shown.extend_from_slice(&self.held[done..found.start()]);
            shown.extend_from_slice(MASK.as_bytes());
            done = found.end();
        }
        let end = settled.max(done);
        shown.extend_from_slice(&self.held[done..end]);
        self.held.drain(..end);
        shown
    }
}

/// Each shape captures the `value` to mask, and maybe a `name` that must be a secret's.
#[expect(
    clippy::expect_used,
    reason = "the patterns are constants, and every test of the ledger compiles them"
)]
static CREDENTIAL_SHAPES: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    [
        r"://(?<value>[^/[:space:]]+)@",
        r#"[?&](?:sig|[A-Za-z-]*[Ss]ignature|code)=(?<value>[^&[:space:]"']+)"#,
        r#"(?i-u:bearer|authorization: *(?:basic|token)) +(?<value>[^[:space:]"']{6,})"#,
        r#"(?:-H|--header) *["'](?<name>[[:word:]-]+): *(?<value>[^"']+)"#,
        r#"(?<name>[[:word:].-]+)=(?<value>"[^"]*"|'[^']*'|[^[:space:]"'&;|)?=][^[:space:]"'&;|)?]*)"#,
        r#"--(?<name>[[:word:]-]+) +(?<value>"[^"]*"|'[^']*'|[^[:space:]"'&;|)-][^[:space:]"'&;|)]*)"#,
        r#""(?<name>[[:word:]-]+)\\?" *: *\\?"(?<value>[^"\\]+)"#,
        r#"(?:curl[^|;&]* (?:-u|--user) +["']?[^[:space:]:]*:|mysql[^|;&]* -p|sshpass +-p *)(?<value>[^[:space:]"']+)"#,
        r"(?-u:\b)(?<value>(?:sk-|gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|pbt_|AIza|AKIA)[[:word:]-]{16,})",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// Stricter than the shapes above, since it is tried on ordinary code.
#[expect(
    clippy::expect_used,
    reason = "the pattern is a constant, and every test that writes a file compiles it"
)]
static UNMISTAKABLE: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"gh[pousr]_[[:alnum:]]{36}",
        r"(?:github_pat_|sk-ant-|sk-proj-)[[:word:]-]{40,}",
        r"(?:glpat-|xox[abps]-[0-9])[[:word:]-]{20,}",
        r"AIza[[:word:]-]{35}",
        r"AKIA[0-9A-Z]{16}",
        r"PRIVATE KEY-----[\r\n]+[[:alnum:]+/]{40}",
    ];
    Regex::new(&format!(r"(?-u:\b)(?:{})", shapes.join("|"))).expect("a valid pattern")
});

fn mask_value(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let is_secret = found.name("name").is_none_or(|name| is_secret_name(name.as_str()));
    match found.name("value") {
        Some(value) if is_secret => {
            let text = whole.as_str();
            let (before, after) =
                (&text[..value.start() - whole.start()], &text[value.end() - whole.start()..]);
            format!("{before}{MASK}{after}")
        }
        // A harmless name can carry a secret one, as in `--env=TOKEN=x`.
        Some(value) if value.end() == whole.end() && value.as_str().contains('=') => {
            let before = &whole.as_str()[..value.start() - whole.start()];
            format!("{before}{}", mask_nested(value.as_str()))
        }
        _ => whole.as_str().to_owned(),
    }
}

fn mask_nested(value: &str) -> String {
    let mut start = 0;
    for name in value.split_inclusive('=') {
        start += name.len();
        if name.strip_suffix('=').is_some_and(is_secret_name) {
            return format!("{}{MASK}", &value[..start]);
        }
    }
    value.to_owned()
}

/// Text that has passed [`Secrets::sanitise`]. Events hold free text in no other form.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sanitised(String);

impl Sanitised {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Sanitised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
