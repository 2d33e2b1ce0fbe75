//! Keeps secrets from the model, from MCP hosts and from the record.
//!
//! A secret is known in one of two ways: by its value, learnt from a variable or a file, or by its shape.

mod files;
mod known;
mod learn;
mod ordinary_words;
mod sanitise;
mod settings_syntax;
mod shapes;
mod stream;
mod strip_logins;
mod unmask;
mod variable_names;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

pub use self::files::{is_secret_file, is_secret_template};
use self::known::{KnownSecrets, Secret, SecretMatch};
pub use self::sanitise::Sanitised;
pub use self::shapes::may_be_part_of_a_key;
pub use self::stream::StreamMask;
pub use self::strip_logins::without_logins;
pub use self::unmask::MaskMisplaced;
pub use self::variable_names::is_secret_name;

/// What stands where a secret was.
pub const MASK: &str = "[probatum:masked]";

/// The secrets of one run. Secrets are only ever added, and clones share them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "KnownSecrets", into = "KnownSecrets")]
pub struct Secrets(Arc<RwLock<Arc<KnownSecrets>>>);

impl From<KnownSecrets> for Secrets {
    fn from(known: KnownSecrets) -> Self {
        Self(Arc::new(RwLock::new(Arc::new(known))))
    }
}

impl From<Secrets> for KnownSecrets {
    fn from(secrets: Secrets) -> Self {
        Self::clone(&secrets.known())
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

impl Secrets {
    /// A shorter value turns up by chance too often to be masked wherever it stands.
    pub const SHORTEST_VALUE: usize = 6;

    fn known(&self) -> Arc<KnownSecrets> {
        Arc::clone(&self.0.read())
    }

    /// Returns the values that were not known before.
    fn add(&self, secrets: Vec<Secret>) -> Vec<String> {
        if secrets.is_empty() {
            return Vec::new();
        }
        let mut known = self.0.write();
        let (secrets, values) = known.select_new(secrets);
        if !secrets.is_empty() {
            Arc::make_mut(&mut known).add(secrets);
        }
        values
    }

    /// The values of plain words that are masked wherever they stand. The project may have its own use for them.
    pub fn plain_values(&self) -> BTreeSet<String> {
        self.known().plain_values().map(|secret| secret.value.clone()).collect()
    }

    /// Has these values masked only where they follow their names.
    pub fn treat_as_ordinary(&self, values: Vec<String>) {
        if !values.is_empty() {
            Arc::make_mut(&mut self.0.write()).ordinary.extend(values);
        }
    }

    /// Lets the model see what has only a secret's shape in text that it wrote itself.
    pub fn reveal_shapes_in(&self, text: &str) {
        let (known, found) = (self.known(), shapes::search(text.as_bytes()).found);
        let values = found.into_iter().filter_map(|found| text.get(found.range));
        self.reveal(values.filter(|value| !known.has_value_with(value)).map(Into::into));
    }

    /// The parts of `bytes` that the model does not see, in order.
    pub fn masked_ranges(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        merged(self.known().search_unrevealed(bytes))
    }

    /// Lets the model see these values. The record never holds them.
    pub fn reveal(&self, values: impl IntoIterator<Item = String>) {
        let mut values = values.into_iter().peekable();
        if values.peek().is_some() {
            Arc::make_mut(&mut self.0.write()).revealed.extend(values);
        }
    }

    /// Lets the model see each secret that `text` holds.
    pub fn reveal_all_in(&self, text: &str) {
        let found = self.known().search(text.as_bytes());
        self.reveal(found.into_iter().filter_map(|found| text.get(found.range).map(Into::into)));
    }

    /// `text` as a model or a host may see it. It keeps its lines.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        masked_text(text, self.known().search_unrevealed(text.as_bytes()))
    }

    pub fn mask_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        masked(bytes, 0..bytes.len(), &self.masked_ranges(bytes))
    }

    /// Masks only the known values that are no ordinary words, for text that must otherwise stay exact.
    pub fn mask_values<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut found = self.known().search_unrevealed(text.as_bytes());
        found.retain(|found| found.is_known_value);
        masked_text(text, found)
    }

    /// Masks output that arrives in pieces, where a secret can straddle two of them.
    pub fn stream(&self) -> StreamMask {
        StreamMask::new(self.known())
    }

    /// The secrets in `text` that no ordinary code would hold: known values, tokens and private keys.
    pub fn find<'a>(&self, text: &'a str) -> BTreeSet<&'a str> {
        let found = self.known().search_unrevealed(text.as_bytes());
        let certain = found.into_iter().filter(|found| found.is_certain);
        certain.filter_map(|found| text.get(found.range)).collect()
    }

    pub fn is_from_a_file(&self, value: &str) -> bool {
        self.known().is_from_a_file(value)
    }

    /// Names what is masked in `text`, as in "DB_PASSWORD in .env".
    pub fn origins_in(&self, text: &[u8]) -> BTreeSet<String> {
        let found = self.known().search_unrevealed(text);
        let is_named = |shape: &SecretMatch| {
            found.iter().any(|it| {
                !it.is_shape && it.range.start < shape.range.end && shape.range.start < it.range.end
            })
        };
        let named = found.iter().filter(|found| !found.is_shape || !is_named(found));
        named.map(|found| found.origin.to_string()).collect()
    }

    /// The secrets that a mask in `text` may stand for: those whose variable it names, else those of plain words, which
    /// turn up in the most places, else any.
    pub fn origins_for(&self, text: &str) -> BTreeSet<String> {
        let known = self.known();
        let all = known.origins();
        let is_named = |origin: &&String| {
            let name = origin.split(' ').next().filter(|name| *name != "a");
            name.is_some_and(|name| text.contains(name))
        };
        let named = all.iter().filter(is_named).cloned().collect();
        let plain = known.plain_values().map(|secret| secret.origin.clone()).collect();
        [named, plain].into_iter().find(|origins: &BTreeSet<_>| !origins.is_empty()).unwrap_or(all)
    }
}

fn masked_text(text: &str, found: Vec<SecretMatch>) -> Cow<'_, str> {
    if found.is_empty() {
        return text.into();
    }
    let bytes = masked(text.as_bytes(), 0..text.len(), &merged(found));
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// In order, and with none that overlap.
fn merged(mut found: Vec<SecretMatch>) -> Vec<Range<usize>> {
    found.sort_by_key(|found| found.range.start);
    let mut ranges = Vec::<Range<usize>>::new();
    for SecretMatch { range, .. } in found {
        match ranges.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => ranges.push(range),
        }
    }
    ranges
}

/// That `part` of `bytes`, with a mask for each of `ranges` in it.
fn masked(bytes: &[u8], part: Range<usize>, ranges: &[Range<usize>]) -> Vec<u8> {
    let (mut shown, mut done) = (Vec::with_capacity(part.len()), part.start);
    for range in ranges.iter().filter(|range| range.end > part.start && range.start < part.end) {
        shown.extend_from_slice(&bytes[done..range.start.max(done)]);
        shown.extend_from_slice(MASK.as_bytes());
        done = range.end.min(part.end);
    }
    shown.extend_from_slice(&bytes[done..part.end]);
    shown
}
