use std::{env, fs};

use probatum_config::schema;
use serde_json::{Value, json};

use crate::{assert_has, doc, documented_example};

#[test]
fn the_published_schema_is_current() {
    let path = doc("probatum.schema.json");
    if env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(&path, format!("{:#}\n", schema())).unwrap();
    }
    let published: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert!(published == schema(), "run `UPDATE_SCHEMA=1 cargo test -p probatum-config`");
}

#[test]
fn the_schema_accepts_the_documented_example_and_refuses_mistakes() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    validator.validate(&serde_saphyr::from_str(&documented_example()).unwrap()).unwrap();
    let mistakes = [
        json!({"permisions": {}}),
        json!({"permissions": {"mode": "all"}}),
        json!({"provider": {"apiKey": "x"}}),
        json!({"runtime": {"maxTurns": 0}}),
        json!({"checks": [{"name": "x"}]}),
    ];
    for mistake in mistakes {
        assert!(!validator.is_valid(&mistake), "{mistake}");
    }
}

#[test]
fn every_key_is_documented() {
    fn visit(schema: &Value, page: &str) {
        let keys = schema.get("items").unwrap_or(schema)["properties"].as_object();
        for (key, inner) in keys.into_iter().flatten() {
            assert_has(page, &format!("{key}`"));
            visit(inner, page);
        }
    }
    let pages = ["reference/config.md", "reference/agents.md"]
        .map(|page| fs::read_to_string(doc(page)).unwrap());
    visit(&schema(), &pages.concat());
}
