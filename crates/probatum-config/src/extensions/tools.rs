//! The `tools` key.

use probatum_core::{CustomTool, Extension, ExtensionKind};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;

use super::declaration_rules::{DEFAULT_TIMEOUT_MS, EffectKeys, Located};
use crate::Result;
use crate::checks::{CommandValue, command_schema, words};
use crate::number::Millis;
use crate::source::SourceFile;

const NO_EFFECT: &str = "this tool must say what it does, as in `effect: {operations: [read]}`; \
    the others are write, process, network and external";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ToolKeys {
    /// What the model, rules and agents call it.
    #[schemars(with = "String")]
    name: Spanned<String>,
    /// Tells the model what it is for.
    description: String,
    /// A program and its arguments, run in the project. It gets JSON on stdin, and writes its result to stdout.
    #[schemars(schema_with = "command_schema")]
    command: Spanned<CommandValue>,
    /// The JSON Schema of its arguments. By default it takes none.
    #[schemars(with = "Option<Map<String, Value>>")]
    parameters: Option<Spanned<Map<String, Value>>>,
    /// What a call does. Policy judges this, and the sandbox holds the command to it.
    #[schemars(required)]
    effect: Option<EffectKeys>,
    /// Milliseconds that a call may take.
    timeout_ms: Option<Millis>,
}

impl ToolKeys {
    pub(super) fn to_extension(&self, source: &SourceFile) -> Result<Located> {
        let Self { name, description, command, parameters, effect, timeout_ms } = self;
        let effect = effect.as_ref().ok_or_else(|| source.error(name, NO_EFFECT))?;
        let parameters = match parameters {
            Some(given) => source.convert(given, schema)?,
            None => json!({ "type": "object", "additionalProperties": false }),
        };
        let command = words(command, source)?;
        let tool = CustomTool { description: description.clone(), command, parameters };
        let extension = Extension {
            name: name.value.clone(),
            kind: ExtensionKind::Tool(tool),
            effects: effect.to_effects(source)?,
            timeout_ms: timeout_ms.map_or(DEFAULT_TIMEOUT_MS, |n| n.0),
        };
        Ok((extension, name.referenced))
    }
}

pub(super) fn schema(keywords: &Map<String, Value>) -> Result<Value, String> {
    if keywords.get("type").is_none_or(|kind| kind != "object") {
        return Err("a tool's arguments are an object; write `type: object`, and list them under `properties`".into());
    }
    let schema = Value::from(keywords.clone());
    jsonschema::validator_for(&schema).map_err(|fault| {
        let path = fault.instance_path();
        format!("this is no JSON Schema that stands by itself: parameters{path}: {fault}")
    })?;
    Ok(schema)
}
