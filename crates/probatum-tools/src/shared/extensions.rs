//! Shared by the tools that the user's config or program brings: their arguments, and their results.

use jsonschema::Validator;
use probatum_core::{Extension, JobId, MASK};
use probatum_gate::{Intent, ToolContext, ToolError};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::clip;
use super::json_lines::nestable;

pub(crate) const RESULT_BYTES: usize = 32 << 10;
const LARGEST_ARGUMENTS: usize = 128 << 10;
const MOST_FAULTS_NAMED: usize = 5;
const FAULT_BYTES: usize = 300;

pub(crate) type Arguments = Map<String, Value>;

/// A schema that is known only at run time.
pub(crate) struct RuntimeSchema {
    pub schema: Value,
    validator: Validator,
}

impl RuntimeSchema {
    pub(crate) fn new(schema: Value) -> Result<Self, String> {
        let Value::Object(mut keywords) = schema else { return Err("it is no object".to_owned()) };
        // Some providers insist on both.
        keywords.entry("type").or_insert("object".into());
        keywords.entry("properties").or_insert(json!({}));
        keywords.values_mut().for_each(mend_patterns);
        let validator = jsonschema::validator_for(&keywords.clone().into());
        keywords.shift_remove("$schema");
        let validator =
            validator.map_err(|error| clip(&error.to_string(), FAULT_BYTES).to_owned())?;
        Ok(Self { schema: keywords.into(), validator })
    }

    /// The arguments are the target, so that whoever approves the call sees all of them.
    pub(crate) fn intent(
        &self,
        extension: &Extension,
        tool: &str,
        arguments: &Arguments,
    ) -> Result<Intent, ToolError> {
        let arguments = Value::from(arguments.clone());
        let json = arguments.to_string();
        if json.len() > LARGEST_ARGUMENTS {
            let message = format!("the arguments are over {LARGEST_ARGUMENTS} bytes");
            return Err(ToolError::invalid(message));
        }
        if json.contains(MASK) {
            let message = format!("the arguments hold {MASK}, which only stands for a secret");
            return Err(ToolError::invalid(message));
        }
        let faults = self.validator.iter_errors(&arguments).take(MOST_FAULTS_NAMED).map(|fault| {
            let fault = format!("arguments{}: {}", fault.instance_path(), fault.masked());
            clip(&fault, FAULT_BYTES).to_owned()
        });
        match faults.collect::<Vec<_>>() {
            faults if faults.is_empty() => Ok(Intent::new(json, extension.effects_of(tool))),
            faults => Err(ToolError::invalid(faults.join("; "))),
        }
    }
}

/// JavaScript reads a dash after a class, as in `[\w-.]`, as a dash. A pattern that still cannot be read is left to the
/// tool itself.
fn mend_patterns(schema: &mut Value) {
    let is_usable =
        |pattern: &String| jsonschema::validator_for(&json!({ "pattern": pattern })).is_ok();
    match schema {
        Value::Array(items) => items.iter_mut().for_each(mend_patterns),
        Value::Object(keywords) => {
            if let Some(Value::String(pattern)) =
                keywords.get_mut("pattern").filter(|it| it.is_string())
                && !is_usable(pattern)
            {
                *pattern = [r"\w", r"\d", r"\s"].iter().fold(pattern.clone(), |it, class| {
                    it.replace(&format!("{class}-"), &format!(r"{class}\-"))
                });
                if !is_usable(pattern) {
                    keywords.shift_remove("pattern");
                }
            }
            keywords.values_mut().for_each(mend_patterns);
        }
        _ => {}
    }
}

/// What a tool has written: as `data` if it is a JSON object or list that fits, and else as `content`.
#[derive(Default, Serialize)]
pub struct DataOrText {
    pub content: Option<String>,
    pub omitted_bytes: Option<u64>,
    pub data: Option<Value>,
    /// The job whose log has the omitted part.
    pub job_id: Option<JobId>,
}

impl DataOrText {
    pub(crate) fn of(run: &ToolContext, text: &str) -> Self {
        let text = run.secrets().mask(text);
        let content = clip(&text, RESULT_BYTES);
        let omitted_bytes = Some((text.len() - content.len()) as u64).filter(|bytes| *bytes > 0);
        let json = encoding_rs::UTF_8.decode_with_bom_removal(content.as_bytes()).0;
        match nestable(&json) {
            Ok(data @ (Value::Object(_) | Value::Array(_))) if omitted_bytes.is_none() => {
                Self { data: Some(data), ..Self::default() }
            }
            _ => Self { content: Some(content.to_owned()), omitted_bytes, ..Self::default() },
        }
    }
}
