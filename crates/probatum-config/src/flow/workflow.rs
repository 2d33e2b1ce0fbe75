//! The steps of a `workflow`.

use std::collections::HashSet;

use indexmap::IndexMap;
use probatum_core::{Retry, Step, StepAction, Template};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::scope::{Scope, Text};
use crate::Result;
use crate::number::{BoundedInt, Millis};

const MOST_BRANCHES: usize = 32;
const REPLY: &str = "text";

/// One struct serves every type, since a tagged enum would lose the lines of its values.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Step")]
pub(crate) struct StepKeys {
    /// Unique in the workflow.
    #[schemars(with = "String")]
    id: Text,
    #[serde(rename = "type")]
    kind: StepKind,
    /// For prompt and call: who is asked. By default, the default agent.
    #[schemars(with = "Option<String>")]
    agent: Option<Text>,
    /// For prompt and call: what is asked, as a template.
    #[schemars(with = "Option<String>")]
    input: Option<Text>,
    /// For prompt and call: milliseconds that it may take.
    timeout_ms: Option<Millis>,
    /// For prompt and call.
    retry: Option<RetryKeys>,
    /// For prompt, call and parallel: the variable that gets the reply.
    #[schemars(with = "Option<String>")]
    save_as: Option<Text>,
    /// For parallel.
    steps: Option<Vec<StepKeys>>,
    /// For if: `A == B`, `A != B` or `A contains B`.
    #[schemars(with = "Option<String>")]
    condition: Option<Text>,
    /// For if.
    then: Option<Vec<StepKeys>>,
    /// For if.
    #[serde(rename = "else")]
    otherwise: Option<Vec<StepKeys>>,
    /// For switch: a variable's name, or a template.
    #[schemars(with = "Option<String>")]
    on: Option<Text>,
    /// For switch: the steps for each value.
    #[schemars(with = "Option<std::collections::BTreeMap<String, Vec<StepKeys>>>")]
    cases: Option<IndexMap<String, Vec<StepKeys>>>,
    /// For switch.
    default: Option<Vec<StepKeys>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum StepKind {
    Prompt,
    Call,
    Parallel,
    If,
    Switch,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RetryKeys {
    /// Further attempts after the first.
    max: BoundedInt<u32, 0, 100>,
    /// A condition under which a reply is not accepted.
    #[serde(rename = "if")]
    #[schemars(with = "Option<String>")]
    condition: Option<Text>,
}

pub(super) fn parse(steps: &Spanned<Vec<StepKeys>>, mut scope: Scope<'_>) -> Result<Vec<Step>> {
    scope.source.require(!steps.value.is_empty(), steps, "a workflow needs at least one step")?;
    in_order(&steps.value, &mut scope)
}

fn in_order(steps: &[StepKeys], scope: &mut Scope<'_>) -> Result<Vec<Step>> {
    steps.iter().map(|step| step.parse(scope)).collect()
}

/// No branch sees another's variables, and what follows sees them all.
fn side_by_side<'k>(
    branches: impl IntoIterator<Item = &'k [StepKeys]>,
    scope: &mut Scope<'_>,
) -> Result<Vec<Vec<Step>>> {
    let before = scope.variables.clone();
    let branch = |steps| {
        let so_far = std::mem::replace(&mut scope.variables, before.clone());
        let steps = in_order(steps, scope)?;
        scope.variables.extend(so_far);
        Ok(steps)
    };
    branches.into_iter().map(branch).collect()
}

fn saved_by_two(branches: &[StepKeys]) -> Option<&Text> {
    let mut earlier = HashSet::new();
    branches.iter().map(StepKeys::saved).find_map(|names| {
        let again = names.iter().copied().find(|name| earlier.contains(&name.value));
        earlier.extend(names.into_iter().map(|name| &name.value));
        again
    })
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text.len() <= 64
        && text.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

impl StepKeys {
    fn parse(&self, scope: &mut Scope<'_>) -> Result<Step> {
        let (source, id) = (scope.source, self.id.value.clone());
        source.require(is_name(&id), &self.id, "an id is up to 64 letters, digits, `_` and `-`")?;
        let is_new = scope.step_ids.insert(id.clone());
        source.require(is_new, &self.id, "another step has this id; rename one")?;
        if let Some(key) = self.stray_key() {
            return Err(source.error(&self.id, &format!("a step of this type takes no `{key}`")));
        }
        let action = self.action(scope)?;
        if let Some(name) = &self.save_as {
            let is_free = !["prompt", REPLY].contains(&name.value.as_str());
            let why = "a variable is letters, digits, `_` and `-`, and not `prompt` or `text`";
            source.require(is_name(&name.value) && is_free, name, why)?;
            scope.variables.insert(name.value.clone());
        }
        Ok(Step { id, action, save_as: self.save_as.as_ref().map(|name| name.value.clone()) })
    }

    /// Its own `saveAs`, and those of the steps within it.
    fn saved(&self) -> Vec<&Text> {
        let lists = [&self.steps, &self.then, &self.otherwise, &self.default].into_iter().flatten();
        let within = lists.chain(self.cases.iter().flat_map(IndexMap::values)).flatten();
        within.flat_map(Self::saved).chain(&self.save_as).collect()
    }

    fn stray_key(&self) -> Option<&'static str> {
        let taken: &[&str] = match self.kind {
            StepKind::Prompt | StepKind::Call => {
                &["agent", "input", "timeoutMs", "retry", "saveAs"]
            }
            StepKind::Parallel => &["steps", "saveAs"],
            StepKind::If => &["condition", "then", "else"],
            StepKind::Switch => &["on", "cases", "default"],
        };
        let given = [
            ("agent", self.agent.is_some()),
            ("input", self.input.is_some()),
            ("timeoutMs", self.timeout_ms.is_some()),
            ("retry", self.retry.is_some()),
            ("saveAs", self.save_as.is_some()),
            ("steps", self.steps.is_some()),
            ("condition", self.condition.is_some()),
            ("then", self.then.is_some()),
            ("else", self.otherwise.is_some()),
            ("on", self.on.is_some()),
            ("cases", self.cases.is_some()),
            ("default", self.default.is_some()),
        ];
        let stray = given.into_iter().find(|(key, is_given)| *is_given && !taken.contains(key));
        stray.map(|(key, _)| key)
    }

    fn action(&self, scope: &mut Scope<'_>) -> Result<StepAction> {
        let source = scope.source;
        let lacks =
            |key: &str| source.error(&self.id, &format!("a step of this type needs `{key}`"));
        Ok(match self.kind {
            StepKind::Prompt | StepKind::Call => {
                let input = self.input.as_ref().ok_or_else(|| lacks("input"))?;
                let task = scope.task(self.agent.as_ref(), input, self.timeout_ms)?;
                scope.variables.insert(REPLY.to_owned());
                let condition = self.retry.as_ref().and_then(|retry| retry.condition.as_ref());
                let condition = condition.map(|text| scope.condition(text)).transpose()?;
                let max = self.retry.as_ref().map_or(0, |retry| retry.max.0);
                StepAction::Ask { task, retry: Retry { max, condition } }
            }
            StepKind::Parallel => {
                let steps = self.steps.as_deref().filter(|steps| !steps.is_empty());
                let steps = steps.ok_or_else(|| lacks("steps"))?;
                if let Some(extra) = steps.get(MOST_BRANCHES) {
                    let why = format!("at most {MOST_BRANCHES} steps can run in parallel");
                    return Err(source.error(&extra.id, &why));
                }
                if let Some(name) = saved_by_two(steps) {
                    let why = "a step beside this one saves the same variable, so one reply would be lost; rename one";
                    return Err(source.error(name, why));
                }
                StepAction::Parallel(side_by_side(steps.chunks(1), scope)?.concat())
            }
            StepKind::If => {
                let condition =
                    scope.condition(self.condition.as_ref().ok_or_else(|| lacks("condition"))?)?;
                let then = self.then.as_deref().ok_or_else(|| lacks("then"))?;
                let otherwise = self.otherwise.as_deref().unwrap_or_default();
                let branches = side_by_side([then, otherwise], scope)?;
                let [then, otherwise] = branches.try_into().unwrap_or_default();
                StepAction::If { condition, then, otherwise }
            }
            StepKind::Switch => {
                let on = self.on.as_ref().ok_or_else(|| lacks("on"))?;
                let template = match on.value.as_str() {
                    text if text.contains("{{") => Template::new(text),
                    name => Template::new(&["{{", name, "}}"].concat()),
                };
                scope.require_known(template.variables(), on)?;
                let why = "expected a variable's name, or a template that holds one";
                source.require(template.variables().next().is_some(), on, why)?;
                let cases = self.cases.as_ref().ok_or_else(|| lacks("cases"))?;
                let labels: Vec<_> =
                    cases.keys().map(|label| label.trim().to_lowercase()).collect();
                let are_distinct = labels.iter().collect::<HashSet<_>>().len() == labels.len();
                let why = "two of the cases differ only in letter case, which does not count";
                source.require(are_distinct, on, why)?;
                let default = self.default.as_deref().unwrap_or_default();
                let branches = cases.values().map(Vec::as_slice).chain([default]);
                let mut branches = side_by_side(branches, scope)?;
                let otherwise = branches.pop().unwrap_or_default();
                let cases = labels.into_iter().zip(branches).collect();
                StepAction::Switch { on: template, cases, otherwise }
            }
        })
    }
}
