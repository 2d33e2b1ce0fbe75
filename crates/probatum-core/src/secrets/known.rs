//! The values that have been learnt, and the search for them.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use aho_corasick::AhoCorasick;
use serde::{Deserialize, Serialize};

use super::ordinary_words::{is_plain, is_word_byte};
use super::shapes;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Secret {
    /// For a value that is an ordinary word: what it must follow to be this secret, as in `DB_PASSWORD=`.
    pub lead: String,
    pub value: String,
    /// Its variable and its file, for a person.
    pub origin: String,
    pub source: SecretKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum SecretKind {
    File,
    Variable,
    /// The config names its variable as a secret, so no rule about a file reveals it.
    Declared,
}

impl Secret {
    fn text(&self) -> String {
        format!("{}{}", self.lead, self.value)
    }
}

pub(super) struct SecretMatch {
    pub range: Range<usize>,
    pub origin: Arc<str>,
    pub is_shape: bool,
    /// It is a known value that is masked wherever it stands.
    pub is_known_value: bool,
    /// No ordinary code would hold it.
    pub is_certain: bool,
    pub is_declared: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct KnownSecrets {
    secrets: Vec<Secret>,
    pub revealed: HashSet<String>,
    /// Values that the project uses as words of its own. They are masked only after their names.
    pub ordinary: HashSet<String>,
    #[serde(skip)]
    finder: OnceLock<AhoCorasick>,
}

impl KnownSecrets {
    /// Those of `secrets` that it would be worth adding, and the values among them that are new.
    pub(super) fn select_new(&self, mut secrets: Vec<Secret>) -> (Vec<Secret>, Vec<String>) {
        let key = |secret: &Secret| (secret.lead.clone(), secret.value.clone(), secret.source);
        let mut seen = HashSet::<_>::from_iter(self.secrets.iter().map(key));
        secrets.retain(|secret| seen.insert(key(secret)));
        let known = HashSet::<_>::from_iter(self.secrets.iter().map(|secret| &secret.value));
        let values = secrets.iter().map(|secret| &secret.value).filter(|it| !known.contains(it));
        let values = values.cloned().collect();
        (secrets, values)
    }

    /// The values that are masked wherever they stand, although they are plain words.
    pub(super) fn plain_values(&self) -> impl Iterator<Item = &Secret> {
        let everywhere = |it: &&Secret| it.lead.is_empty() && !self.ordinary.contains(&it.value);
        self.secrets.iter().filter(everywhere).filter(|secret| is_plain(&secret.value))
    }

    pub(super) fn has_value_with(&self, part: &str) -> bool {
        self.secrets.iter().any(|known| known.value.contains(part))
    }

    pub(super) fn is_from_a_file(&self, value: &str) -> bool {
        let sources = self.secrets.iter().filter(|known| known.value == value).map(|it| it.source);
        sources.max() == Some(SecretKind::File)
    }

    pub(super) fn add(&mut self, secrets: Vec<Secret>) {
        self.secrets.extend(secrets);
        self.finder.take();
    }

    pub(super) fn origins(&self) -> BTreeSet<String> {
        self.secrets.iter().map(|secret| secret.origin.clone()).collect()
    }

    /// Every known value and every shape in `text`. They may overlap.
    pub(super) fn search(&self, text: &[u8]) -> Vec<SecretMatch> {
        let mut found = shapes::search(text).found;
        found.extend(self.values_in(text));
        found
    }

    pub(super) fn search_unrevealed(&self, text: &[u8]) -> Vec<SecretMatch> {
        self.without_revealed(self.search(text), text)
    }

    /// As [`Self::search_unrevealed`], and the first byte that more text could yet make part of a secret.
    pub(super) fn search_so_far(&self, text: &[u8]) -> (Vec<SecretMatch>, Option<usize>) {
        let shapes::ShapeMatches { mut found, unfinished } = shapes::search(text);
        found.extend(self.values_in(text));
        let begun = self.secrets.iter().filter_map(|secret| {
            let whole = secret.text();
            // A value at the end of the text may be the start of a longer word, which is no secret.
            let longest = whole.len() - usize::from(secret.lead.is_empty());
            let length = (secret.lead.len() + 1..=longest.min(text.len()))
                .rfind(|&length| text.ends_with(&whole.as_bytes()[..length]))?;
            Some(text.len() - length + secret.lead.len())
        });
        (self.without_revealed(found, text), begun.chain(unfinished).min())
    }

    fn without_revealed(&self, mut found: Vec<SecretMatch>, text: &[u8]) -> Vec<SecretMatch> {
        found.retain(|found| {
            found.is_declared
                || !str::from_utf8(&text[found.range.clone()])
                    .is_ok_and(|value| self.revealed.contains(value))
        });
        found
    }

    #[expect(clippy::expect_used, reason = "it fails only past gigabytes of patterns")]
    fn values_in(&self, text: &[u8]) -> Vec<SecretMatch> {
        if self.secrets.is_empty() {
            return Vec::new();
        }
        let finder = self.finder.get_or_init(|| {
            AhoCorasick::new(self.secrets.iter().map(Secret::text)).expect("a small automaton")
        });
        let found = finder.find_overlapping_iter(text).filter_map(|matched| {
            let secret = &self.secrets[matched.pattern()];
            let is_known_value = secret.lead.is_empty();
            let next = text.get(matched.end());
            let goes_on = next.is_some_and(|&next| is_word_byte(next) || b"([.".contains(&next));
            let is_secret =
                if is_known_value { !self.ordinary.contains(&secret.value) } else { !goes_on };
            is_secret.then(|| SecretMatch {
                range: matched.start() + secret.lead.len()..matched.end(),
                origin: secret.origin.as_str().into(),
                is_shape: false,
                is_known_value,
                is_certain: is_known_value,
                is_declared: secret.source == SecretKind::Declared,
            })
        });
        found.collect()
    }
}
