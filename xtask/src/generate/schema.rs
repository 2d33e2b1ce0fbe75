//! Rewrites the schema that serde's attributes give into one from which generators make plain, named types.

use serde_json::{Map, Value, json};

use crate::Result;

/// Schema keywords that only Rust needs. The worker applies the defaults.
const DROPPED: [&str; 6] = ["format", "minimum", "maximum", "default", "minItems", "maxItems"];

pub(super) fn simplify(definitions: &Value) -> Result<Value> {
    let mut definitions = definitions.clone();
    definitions
        .as_object_mut()
        .ok_or("the schema has no definitions")?
        .values_mut()
        .for_each(strip);
    let mut simple = Map::new();
    let mut events = Vec::new();
    for (name, definition) in definitions.as_object().into_iter().flatten() {
        let Some(variants) = definition["oneOf"].as_array().or(definition["anyOf"].as_array())
        else {
            simple.insert(name.clone(), definition.clone());
            continue;
        };
        let is_event = ["Record", "Notice"].contains(&name.as_str());
        let (mut words, mut members) = (Vec::new(), Vec::new());
        for variant in variants {
            let variant = flatten(variant, definition, &definitions);
            match words_of(&variant) {
                Some(more) => words.extend(more),
                None => {
                    let title = pascal_case(tag(&variant).ok_or("a variant has no tag")?)
                        + if is_event { "Event" } else { name };
                    members.push(json!({ "$ref": format!("#/$defs/{title}") }));
                    simple.insert(title, variant);
                }
            }
        }
        members.extend((!words.is_empty()).then(|| json!({ "type": "string", "enum": words })));
        if is_event {
            events.extend(members);
            continue;
        }
        let mut union = if let [only] = members.as_slice() {
            only.clone()
        } else {
            json!({ "oneOf": members })
        };
        if let Some(description) = definition.get("description") {
            union["description"] = description.clone();
        }
        simple.insert(name.clone(), union);
    }
    if !events.is_empty() {
        let description = "An event of the ledger, or text or a warning between two of them.";
        simple.insert("Event".to_owned(), json!({ "description": description, "oneOf": events }));
    }
    // What has been flattened into an event is of no use by itself.
    let text = Value::from(simple.clone()).to_string();
    let is_flattened = |name: &str| {
        let reference = format!("\"#/$defs/{name}\"");
        definitions.to_string().contains(&reference) && !text.contains(&reference)
    };
    simple.retain(|name, _| !is_flattened(name));
    Ok(simple.into())
}

fn strip(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| {
        !DROPPED.contains(&keyword.as_str())
            && (keyword != "additionalProperties" || value != false)
    });
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(strip),
            ("oneOf" | "anyOf", Value::Array(variants)) => variants.iter_mut().for_each(strip),
            ("items" | "additionalProperties", inner) => strip(inner),
            _ => {}
        }
    }
}

/// One object with the fields of the variant, of what it refers to, of its own variants and of the `whole`.
fn flatten(variant: &Value, whole: &Value, definitions: &Value) -> Value {
    let named = variant["$ref"]
        .as_str()
        .map(|reference| &definitions[reference.trim_start_matches("#/$defs/")]);
    let inner = named.unwrap_or(&Value::Null);
    if variant["properties"].is_null() {
        return named.unwrap_or(variant).clone();
    }
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for part in [variant, inner, whole] {
        properties.extend(part["properties"].as_object().cloned().unwrap_or_default());
        required.extend(part["required"].as_array().cloned().unwrap_or_default());
    }
    let cases = variant["oneOf"].as_array().map(Vec::as_slice).unwrap_or_default();
    for (name, property) in cases.iter().filter_map(|case| case["properties"].as_object()).flatten()
    {
        let words: Vec<_> =
            cases.iter().filter_map(|case| case["properties"][name].get("const")).collect();
        let merged = if words.is_empty() {
            property.clone()
        } else {
            json!({ "type": "string", "enum": words })
        };
        if properties.insert(name.clone(), merged).is_none() && words.len() == cases.len() {
            required.push(name.as_str().into());
        }
    }
    let mut object = json!({ "type": "object", "properties": properties, "required": required });
    if let Some(description) = variant.get("description").or(inner.get("description")) {
        object["description"] = description.clone();
    }
    object
}

/// The values of a variant that is only a string.
fn words_of(variant: &Value) -> Option<Vec<Value>> {
    variant
        .get("const")
        .map(|word| vec![word.clone()])
        .or_else(|| variant["enum"].as_array().cloned())
}

/// The value of its constant field or, where it has none, the name of its only one.
fn tag(variant: &Value) -> Option<&str> {
    let properties = variant["properties"].as_object()?;
    properties
        .values()
        .find_map(|property| property["const"].as_str())
        .or(properties.keys().next().map(String::as_str))
}

fn pascal_case(name: &str) -> String {
    name.split('_')
        .filter_map(|word| word.split_at_checked(1))
        .map(|(first, rest)| first.to_uppercase() + rest)
        .collect()
}
