//! What to tell someone who wrote a key or a value that does not exist.

use probatum_core::is_secret_name;
use serde_json::Value;

use crate::excerpt::folded;

const MAX_EDITS: usize = 3;

const INLINE_KEY: &str = "a config must not hold a key; put it in an environment \
    variable, and name that under `provider`, as in `apiKeyEnv: MY_KEY`";

pub(crate) fn for_key(typed: &str, known: &[&str], schema: &Value) -> String {
    // With no space after the colon, the value becomes part of the key, and it may be a secret.
    let key = typed.split([':', '=']).next().unwrap_or(typed).trim();
    let is_mistyped = |name: &str| name.len() <= key.len() + MAX_EDITS;
    let advice = if folded(key).ends_with("apikey") {
        return INLINE_KEY.to_owned();
    } else if key != typed && known.contains(&key) {
        return format!("`{key}` needs a colon and a space before its value");
    } else if let Some(section) = section_of(key, schema) {
        format!("it belongs {section}")
    } else if is_secret_name(key) && !nearest(key, known).is_some_and(is_mistyped) {
        return INLINE_KEY.to_owned();
    } else {
        choose(key, known)
    };
    format!("unknown key `{}`; {advice}", shortened(key))
}

pub(crate) fn for_name(kind: &str, name: &str, known: &[&str]) -> String {
    format!("unknown {kind} `{}`; {}", shortened(name), choose(name, known))
}

fn choose(typed: &str, known: &[&str]) -> String {
    match nearest(typed, known) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of {}", known.join(", ")),
    }
}

/// A known name within a few typos of `typed`, or that starts with it.
fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    let typed = folded(&shortened(typed));
    let slips = (typed.len() / 3).min(MAX_EDITS);
    known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&typed, &folded(name)), *name))
        .filter(|(edits, name)| *edits <= slips || slips > 0 && folded(name).starts_with(&typed))
        .min()
        .map(|(_, name)| name)
}

/// Where a key that is spelled right but indented wrong should be.
fn section_of(key: &str, schema: &Value) -> Option<String> {
    let top = schema["properties"].as_object()?;
    let holders: Vec<_> = top
        .iter()
        .filter(|(_, section)| {
            section["properties"].get(key).or(section["items"]["properties"].get(key)).is_some()
        })
        .map(|(name, _)| format!("under `{name}`"))
        .chain(top.contains_key(key).then(|| "at the top level".to_owned()))
        .collect();
    (!holders.is_empty()).then(|| holders.join(" or "))
}

fn shortened(text: &str) -> String {
    text.chars().take(60).collect()
}
