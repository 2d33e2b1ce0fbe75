//! Parses YAML within limits, and puts the parser's errors in the user's terms.

use serde::de::DeserializeOwned;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, Location, MessageFormatter, UserMessageFormatter};

use crate::excerpt::is_odd_space;
use crate::source::{SizeLimits, SourceFile};
use crate::{Result, keys, suggest};

const MAX_DEPTH: usize = 32;

/// `None` for a file that says nothing.
pub(crate) fn parse<T: DeserializeOwned>(source: &SourceFile) -> Result<Option<T>> {
    let SizeLimits { bytes, nodes, aliases, .. } = source.bounds;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            flow_nesting_limit: MAX_DEPTH,
            max_nodes: nodes,
            max_aliases: aliases,
            max_total_scalar_bytes: bytes,
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        // In `[ls, ~]`, the second word is a tilde.
        null_as_string: true,
        reject_unsupported_tags: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&source.yaml, options).map_err(|error| {
        let location = error.location().unwrap_or(Location::UNKNOWN);
        let line = (1..).zip(source.yaml.lines()).find(|(number, _)| *number == location.line());
        let hint = line.and_then(|(_, text)| pasted(text)).unwrap_or_default();
        source.error_at(location, &(explain(error.original_error(), source.bounds) + hint))
    })
}

/// What a paste from a web page or a chat leaves on a line, which the parser cannot name.
fn pasted(line: &str) -> Option<&'static str> {
    if line.contains(is_odd_space) {
        Some(" (this line holds a no-break or other special space; retype it as a plain one)")
    } else if line.trim_start().starts_with("```") {
        Some(" (this line is a Markdown fence; remove it)")
    } else if line.trim_start().starts_with("//") {
        Some(" (a comment starts with `#`, not `//`)")
    } else {
        None
    }
}

fn explain(error: &Error, SizeLimits { what, bytes, nodes, aliases }: SizeLimits) -> String {
    match error {
        Error::SerdeUnknownField { field, expected, .. } => suggest::for_key(field, expected, &keys::schema()),
        Error::SerdeUnknownVariant { variant, expected, .. } => suggest::for_name("value", variant, expected),
        Error::SerdeMissingField { field, .. } => format!("`{field}` is missing here; add it"),
        Error::DuplicateMappingKey { .. } => "this key is given twice; keep one of the two".into(),
        Error::MultipleDocuments { .. } => {
            "a config is one YAML document; remove the `---` that starts another".into()
        }
        Error::Unexpected { expected, .. } => format!("expected {}", shape(expected)),
        Error::InvalidScalar { ty: "boolean", .. } => "expected true or false".into(),
        Error::ExternallyTaggedEnumExpectedScalarOrMapping { .. } => "expected a single word".into(),
        Error::TaggedScalarCannotDeserializeIntoString { .. } => "a config needs no YAML tags; remove this one".into(),
        Error::UnknownAnchor { .. } => {
            "YAML reads a leading `*` as an alias, and this one has no anchor; put the text in quotes".into()
        }
        Error::UnsupportedTag { .. } => "YAML reads a leading `!` as a tag; put the text in quotes".into(),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Error::Budget { .. } => format!(
            "{what} may hold {aliases} aliases and, with those expanded, {nodes} values and {} KiB of text at most",
            bytes / 1024
        ),
        Error::ExternalMessage { msg, .. } if msg.contains("recursion limit") => too_deep(),
        Error::ExternalMessage { msg, .. } if msg.contains("tab") => {
            "YAML does not allow a tab here; indent with spaces".into()
        }
        Error::ExternalMessage { msg, .. } => format!("this is not valid YAML: {msg}"),
        _ => UserMessageFormatter.format_message(error).into_owned(),
    }
}

fn too_deep() -> String {
    format!("a config may nest {MAX_DEPTH} levels deep at most")
}

/// What the parser calls a kind of node, as a user would write it.
fn shape(expected: &str) -> &str {
    match expected {
        "mapping start" => "a mapping, written as `key: value`",
        "sequence start" => "a list, written as `[a, b]` or as lines that start with `- `",
        "string scalar" | "scalar" => {
            "a single value; put text that holds `: ` or brackets in quotes"
        }
        other => other,
    }
}
