//! The errors that JSON-RPC itself defines.

use serde::Serialize;

#[derive(Serialize)]
pub struct RpcError {
    code: i32,
    message: String,
}

impl RpcError {
    pub fn new(code: i32, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub(crate) fn not_json(error: &serde_json::Error) -> Self {
        Self::new(-32700, format!("the line is not JSON: {error}"))
    }

    pub(crate) fn not_a_message() -> Self {
        Self::invalid_request("the line is not one JSON-RPC 2.0 message")
    }

    pub fn invalid_request(why: impl ToString) -> Self {
        Self::new(-32600, why)
    }

    pub fn unknown_method(name: &str) -> Self {
        Self::new(-32601, format!("there is no method `{name:.64}`"))
    }

    pub fn invalid_params(why: impl ToString) -> Self {
        Self::new(-32602, why)
    }

    pub fn internal(why: impl ToString) -> Self {
        Self::new(-32603, why)
    }
}
