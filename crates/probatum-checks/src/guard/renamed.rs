//! Recognises a test whose id changed though its text did not, as when its crate is renamed or its name holds the time.

use std::collections::BTreeMap;

use probatum_core::{TestId, TestStatus};

use super::compare::Statuses;

/// Pairs the ids that only `before` has with those that only `original` has, which is a run of the same tests.
pub(super) fn pairs<'a>(
    before: &Statuses<'a>,
    original: &Statuses<'a>,
) -> Vec<(&'a TestId, &'a TestId)> {
    let only = |run: &Statuses<'a>, other: &Statuses<'a>| -> Vec<_> {
        run.keys().copied().filter(|id| !other.contains_key(id)).collect()
    };
    let (mut gone, mut new) = (only(before, original), only(original, before));
    let mut pairs = take_alike(&mut gone, &mut new, |id| &id.name);
    // A failing case must pass under its own name, since a replacement may be an easier one.
    gone.retain(|id| before.get(id) == Some(&TestStatus::Passed));
    pairs.extend(take_alike(&mut gone, &mut new, |id| (&id.suite, steady_words(&id.name))));
    pairs
}

fn take_alike<'a, Key: Ord>(
    gone: &mut Vec<&'a TestId>,
    new: &mut Vec<&'a TestId>,
    key: impl Fn(&'a TestId) -> Key,
) -> Vec<(&'a TestId, &'a TestId)> {
    let mut unclaimed = BTreeMap::<Key, Vec<_>>::new();
    for id in new.drain(..).rev() {
        unclaimed.entry(key(id)).or_default().push(id);
    }
    let mut pairs = Vec::new();
    gone.retain(|&id| {
        let heir = unclaimed.get_mut(&key(id)).and_then(Vec::pop);
        pairs.extend(heir.map(|heir| (id, heir)));
        heir.is_none()
    });
    new.extend(unclaimed.into_values().flatten());
    pairs
}

/// Without pytest's parameters, and without the words that hold a digit.
fn steady_words(name: &str) -> Vec<&str> {
    let words = name.split('[').next().unwrap_or_default().split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty() && !word.contains(char::is_numeric)).collect()
}
