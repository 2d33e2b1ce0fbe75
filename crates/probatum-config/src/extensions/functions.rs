//! The functions that a program offers as tools, held to the rules of the `tools` key.

use probatum_core::{EffectKind, Extension, ExtensionKind};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::declaration_rules::{
    BuiltInTools, DEFAULT_TIMEOUT_MS, NO_OPERATION, check_name, implied,
};
use super::tools;
use crate::number::Millis;
use crate::{ConfigError, Result};

/// A tool that runs in the calling program.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ToolDeclaration")]
pub struct Function {
    name: String,
    /// Tells the model what it is for.
    description: String,
    /// The JSON Schema of its arguments.
    parameters: Map<String, Value>,
    /// What a call does. Policy judges this, and nothing holds the function to it.
    effects: Vec<EffectKind>,
    /// Seconds that a call may take.
    timeout: Option<f64>,
}

impl Function {
    fn to_extension(&self) -> Result<Extension, String> {
        if self.effects.is_empty() {
            return Err(format!("it declares no effect; {NO_OPERATION}"));
        }
        let timeout = self.timeout.map(|seconds| Millis::new((seconds * 1000.0).ceil()));
        let timeout = timeout
            .transpose()
            .map_err(|_| "its timeout must be above 0 seconds, and at most a year")?;
        Ok(Extension {
            name: self.name.clone(),
            kind: ExtensionKind::Function {
                description: self.description.clone(),
                parameters: tools::schema(&self.parameters)?,
            },
            effects: implied(&self.effects),
            timeout_ms: timeout.map_or(DEFAULT_TIMEOUT_MS, |millis| millis.0),
        })
    }
}

pub(crate) fn from_functions(
    functions: &[Function],
    built_in: BuiltInTools,
) -> Result<Vec<Extension>> {
    let mut all = Vec::new();
    for function in functions {
        let blame =
            |why: String| ConfigError::in_setting("tools", &format!("`{}`: {why}", function.name));
        let extension = function.to_extension().map_err(blame)?;
        check_name(&extension, &all, built_in).map_err(blame)?;
        all.push(extension);
    }
    Ok(all)
}

/// Refuses to resume a run without a function that it had: a call of it may be waiting.
pub(crate) fn require_functions(used: &[Extension], offered: &[Extension]) -> Result<()> {
    let is_lacking = |extension: &&Extension| {
        matches!(extension.kind, ExtensionKind::Function { .. }) && !offered.contains(extension)
    };
    used.iter().find(is_lacking).map_or(Ok(()), |Extension { name, .. }| {
        let why = format!(
            "the run has the function `{name}`, so only a program that offers it can resume the run"
        );
        Err(ConfigError::in_setting("tools", &why))
    })
}
