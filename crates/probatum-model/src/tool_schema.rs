//! Rewrites a tool's schema into one that every provider takes. One schema that a provider refuses fails every request.
//!
//! The result may allow more than the original, which is still what the arguments are held to.

use serde_json::{Map, Value, json};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const NOT_AT_THE_TOP: [&str; 6] = ["const", "else", "enum", "if", "not", "then"];
const MAPS_OF_SCHEMAS: [&str; 4] = ["$defs", "definitions", "patternProperties", "properties"];
const SCHEMAS: [&str; 10] = [
    "additionalProperties",
    "allOf",
    "anyOf",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "then",
];
const DEEPEST: usize = 4;

pub fn make_portable(schema: &mut Value) {
    let original = schema.clone();
    if let Some(top) = schema.as_object_mut() {
        flatten(top, &original, 0);
        top.retain(|keyword, _| !NOT_AT_THE_TOP.contains(&keyword.as_str()));
        top.insert("type".into(), "object".into());
        top.entry("properties").or_insert(json!({}));
    }
    mend(schema);
}

/// Takes the properties of a reference, and of each alternative, into the object itself.
fn flatten(object: &mut Map<String, Value>, original: &Value, depth: usize) {
    let referenced = object
        .shift_remove("$ref")
        .and_then(|it| Some(json!([original.pointer(it.as_str()?.strip_prefix('#')?)?])));
    let lists = COMBINATORS.map(|keyword| (keyword == "allOf", object.shift_remove(keyword)));
    for (all_apply, list) in
        lists.into_iter().chain([(true, referenced)]).filter(|_| depth < DEEPEST)
    {
        let branches = list.iter().filter_map(Value::as_array).flatten();
        for mut branch in branches.filter_map(|it| it.as_object().cloned()) {
            flatten(&mut branch, original, depth + 1);
            for (name, schema) in
                branch.get("properties").and_then(Value::as_object).into_iter().flatten()
            {
                let Some(properties) =
                    object.entry("properties").or_insert(json!({})).as_object_mut()
                else {
                    continue;
                };
                let own = properties.entry(name).or_insert_with(|| schema.clone());
                if own != schema && !all_apply {
                    *own = json!({"anyOf": [own, schema]});
                }
            }
            if let Some(Value::Array(more)) = branch.shift_remove("required").filter(|_| all_apply)
                && let Value::Array(required) = object.entry("required").or_insert(json!([]))
            {
                required.retain(|name| !more.contains(name));
                required.extend(more);
            }
        }
    }
}

fn mend(schema: &mut Value) {
    if let Value::Array(schemas) = schema {
        return schemas.iter_mut().for_each(mend);
    }
    let is_list = schema["type"] == "array"
        || schema["type"].as_array().is_some_and(|it| it.contains(&"array".into()));
    let Some(keywords) = schema.as_object_mut() else { return };
    if is_list {
        keywords.entry("items").or_insert(json!({}));
    }
    // Older drafts have a list of schemas there, and flags for the bounds.
    if let Some(items @ Value::Array(_)) = keywords.get_mut("items") {
        *items = json!({"anyOf": items});
    }
    keywords.retain(|keyword, value| {
        !(value.is_boolean()
            && ["exclusiveMaximum", "exclusiveMinimum", "required"].contains(&keyword.as_str()))
    });
    let declared = keywords.get("properties").cloned().unwrap_or_default();
    if let Some(Value::Array(required)) = keywords.get_mut("required") {
        required.retain(|name| name.as_str().is_some_and(|name| declared.get(name).is_some()));
    }
    for (keyword, value) in keywords {
        match value {
            Value::Object(schemas) if MAPS_OF_SCHEMAS.contains(&keyword.as_str()) => {
                schemas.values_mut().for_each(mend)
            }
            value if SCHEMAS.contains(&keyword.as_str()) => mend(value),
            _ => {}
        }
    }
}
