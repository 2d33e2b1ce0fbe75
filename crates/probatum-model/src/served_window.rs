//! Asks a local server how many tokens it gives a model. That is its own setting, and often far below the model's.

use serde_json::{Value, json};

use crate::wire::list;

/// Sends a GET to a path from the server's top, or with a body a POST.
pub(crate) type Ask<'a> = &'a dyn Fn(&str, Option<Value>) -> Option<Value>;

pub(crate) fn of(provider: &str, model: &str, ask: Ask<'_>) -> Option<u64> {
    let is_named = |name: &Value| {
        name.as_str().is_some_and(|name| {
            name.strip_suffix(":latest").unwrap_or(name) == model || name == model
        })
    };
    let entry = |answer: Value, models: &str, name: &str| {
        list(&answer[models]).iter().find(|it| is_named(&it[name])).cloned()
    };
    let window = match provider {
        "ollama" => {
            let loaded = || entry(ask("/api/ps", None)?, "models", "name");
            // A request with no prompt loads the model.
            let load = || ask("/api/generate", Some(json!({"model": model, "stream": false})));
            loaded().or_else(|| load().and_then(|_| loaded()))?["context_length"].as_u64()
        }
        "llamacpp" => ask("/props", None)?["default_generation_settings"]["n_ctx"].as_u64(),
        "lmstudio" => {
            let model = entry(ask("/api/v1/models", None)?, "models", "key")?;
            model["loaded_instances"][0]["config"]["context_length"].as_u64()
        }
        "vllm" => entry(ask("/v1/models", None)?, "data", "id")?["max_model_len"].as_u64(),
        _ => None,
    };
    window.filter(|tokens| *tokens > 0)
}
