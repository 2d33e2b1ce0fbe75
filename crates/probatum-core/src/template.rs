//! Templates and conditions. Both are parsed before anything is put into them, so no reply can change their meaning.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::id::serde_as_text;

/// Other text in double braces, such as JSON, is left as it is.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*([\w.-]+)\s*\}\}"));
/// An operator, or else what must be passed over in looking for one.
static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\{\{.*?\}\}|"[^"]*"|\B'[^']*'\B|([=!]=+|\s(?i:contains)(?:\s|$)|&&|\|\|)"#)
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).unwrap_or_else(|error| unreachable!("{error}"))
}

/// Text with `{{NAME}}` in it, or `{{NAME.text}}`, which is the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(String);

impl Template {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        PLACEHOLDER.captures_iter(&self.0).map(|found| variable(&found))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A variable without a value is empty.
    pub fn render<'a>(&self, value_of: &dyn Fn(&str) -> Option<&'a str>) -> String {
        let value = |found: &Captures<'_>| value_of(variable(found)).unwrap_or_default();
        PLACEHOLDER.replace_all(&self.0, value).into_owned()
    }
}

fn variable<'a>(found: &Captures<'a>) -> &'a str {
    let name = found.get(1).map_or("", |name| name.as_str());
    name.strip_suffix(".text").unwrap_or(name)
}

/// `A == B`, `A != B` or `A contains B`. Space around a side does not count, and letter case does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    source: String,
    sides: [Template; 2],
    relation: ConditionOperator,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ConditionOperator {
    Equals,
    Differs,
    Contains,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidCondition {
    #[error(
        "a condition is one of `A == B`, `A != B` and `A contains B`; put a side that holds such a word in quotes"
    )]
    Shape,
    #[error("a side of this condition is empty; write \"\" for no text")]
    EmptySide,
    #[error(
        "this condition names no variable, so it is always the same; write one as in `{{{{text}}}} == PASS`"
    )]
    Constant,
}

impl Condition {
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.sides.iter().flat_map(Template::variables)
    }

    pub fn holds<'a>(&self, value_of: &dyn Fn(&str) -> Option<&'a str>) -> bool {
        let [left, right] = self.sides.each_ref().map(|side| side.render(value_of));
        let (left, right) = (left.trim(), right.trim());
        match self.relation {
            ConditionOperator::Equals => left == right,
            ConditionOperator::Differs => left != right,
            ConditionOperator::Contains => left.contains(right),
        }
    }
}

impl FromStr for Condition {
    type Err = InvalidCondition;

    fn from_str(source: &str) -> Result<Self, InvalidCondition> {
        let operators: Vec<_> =
            OPERATOR.captures_iter(source).filter_map(|found| found.get(1)).collect();
        let [operator] = operators.as_slice() else { return Err(InvalidCondition::Shape) };
        let relation = match operator.as_str().trim().to_lowercase().as_str() {
            "==" => ConditionOperator::Equals,
            "!=" => ConditionOperator::Differs,
            "contains" => ConditionOperator::Contains,
            _ => return Err(InvalidCondition::Shape),
        };
        let sides = [side(&source[..operator.start()])?, side(&source[operator.end()..])?];
        let condition = Self { source: source.to_owned(), sides, relation };
        if condition.variables().next().is_none() {
            return Err(InvalidCondition::Constant);
        }
        Ok(condition)
    }
}

fn side(text: &str) -> Result<Template, InvalidCondition> {
    let text =
        Some(text.trim()).filter(|text| !text.is_empty()).ok_or(InvalidCondition::EmptySide)?;
    let unquoted =
        ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote));
    Ok(Template::new(unquoted.unwrap_or(text)))
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.source)
    }
}

serde_as_text!(Condition);
