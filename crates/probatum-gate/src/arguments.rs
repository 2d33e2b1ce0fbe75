//! A tool's schema, and the reading of what a model sends for it.

use probatum_core::{ErrorKind, require_few_values};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

use crate::ToolError;

/// The smallest schema that says the same, in the subset that every provider takes.
pub(crate) fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .with_transform(RecursiveTransform(trim))
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert_with(|| Map::new().into());
    schema.to_value()
}

fn trim(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, _| {
        !["title", "format", "default", "minimum"].contains(&keyword.as_str())
    });
    // An optional argument is one that is not required. It need not also be nullable.
    if let Some(Value::Array(types)) = keywords.get("type") {
        keywords.insert("type".to_owned(), types.first().cloned().into());
    }
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
}

pub(crate) fn parse(json: &str, schema: &Value) -> Result<Value, ToolError> {
    let json = if json.trim().is_empty() { "{}" } else { json };
    require_few_values(json.as_bytes())
        .map_err(|error| ToolError::new(ErrorKind::TooLarge, error))?;
    let sent = serde_json::from_str(json)
        .map_err(|error| ToolError::invalid(format!("the arguments are not JSON: {error}")))?;
    match coerce(sent, schema, schema) {
        Value::Null => Ok(Map::new().into()),
        object @ Value::Object(_) => Ok(object),
        _ => Err(ToolError::invalid("the arguments must be a JSON object")),
    }
}

/// Undoes the double encoding that some models apply, but only where the schema asks for something other than
/// text: a file's content that happens to be JSON stays text.
fn coerce(value: Value, schema: &Value, root: &Value) -> Value {
    let schema = resolved(schema, root);
    match (value, schema["type"].as_str()) {
        (Value::String(text), Some("object" | "array" | "integer" | "number" | "boolean"))
            if require_few_values(text.as_bytes()).is_ok() =>
        {
            match serde_json::from_str(&text) {
                Ok(Value::String(_)) | Err(_) => Value::String(text),
                Ok(decoded) => coerce(decoded, schema, root),
            }
        }
        (Value::Number(number), Some("integer")) if number.is_f64() => match number.as_f64() {
            Some(whole) if whole.fract() == 0.0 && whole >= 0.0 => Value::from(whole as u64),
            _ => Value::Number(number),
        },
        (Value::Array(items), _) => {
            items.into_iter().map(|item| coerce(item, &schema["items"], root)).collect()
        }
        (Value::Object(fields), _) => {
            let properties = &schema["properties"];
            let given = fields.into_iter().filter(|(name, value)| {
                !value.is_null() || properties[name].is_null() || takes_null(&properties[name])
            });
            given
                .map(|(name, value)| (name.clone(), coerce(value, &properties[&name], root)))
                .collect()
        }
        (value, _) => value,
    }
}

/// The schema that a reference leads to, or the only alternative to null.
fn resolved<'a>(schema: &'a Value, root: &'a Value) -> &'a Value {
    const MOST_STEPS: usize = 8;
    let step = |schema: &&'a Value| {
        let referenced = || root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?);
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|it| schema[it].as_array());
        let mut others = listed.flatten().filter(|it| it["type"] != "null");
        let only = others.next().filter(|_| others.next().is_none());
        referenced().or(only).filter(|_| schema["type"].is_null())
    };
    std::iter::successors(Some(schema), step).take(MOST_STEPS).last().unwrap_or(schema)
}

/// To any other argument, a null is the same as leaving it out.
fn takes_null(schema: &Value) -> bool {
    let list = |keyword| schema[keyword].as_array().into_iter().flatten();
    schema["type"] == "null"
        || list("type").any(|kind| kind == "null")
        || list("enum").any(Value::is_null)
        || list("anyOf").chain(list("oneOf")).any(takes_null)
}
