//! The tools as a model is told of them.

use probatum_core::ToolSpec;
use probatum_gate::Catalogue;
use probatum_model::make_portable;
use serde_json::Value;

/// Arguments that only a host or a script has a value for. The runtime knows which revision a model has read.
const NOT_FOR_A_MODEL: [&str; 2] = ["expected_read_revision", "destination_session_id"];

pub(crate) fn specs(tools: &Catalogue) -> Vec<ToolSpec> {
    let spec = |tool: &probatum_gate::Definition| {
        let mut spec = tool.spec.clone();
        if tool.has_own_schema {
            make_portable(&mut spec.parameters)
        } else {
            shorten(&mut spec.parameters)
        }
        spec
    };
    tools.definitions().map(spec).collect()
}

/// Every request carries the schemas, and an unknown argument is refused whatever they say.
fn shorten(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|name, _| {
        name != "additionalProperties" && !NOT_FOR_A_MODEL.contains(&name.as_str())
    });
    keywords.values_mut().for_each(shorten);
}
