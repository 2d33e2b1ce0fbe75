//! Classifies why a request failed, from any provider's status and message.

use std::time::{Duration, SystemTime};

use probatum_core::Interrupt;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::wire::list;

/// The message is as the server sent it, and may hold the key.
pub(crate) struct ApiError {
    pub kind: ApiErrorKind,
    pub message: String,
}

#[derive(Clone, Copy)]
pub(crate) enum ApiErrorKind {
    Transient { retry_after: Option<Duration> },
    Unreachable,
    Unauthorised,
    QuotaSpent,
    Overflow,
    StaleReasoning,
    NoToken,
    Permanent,
    Interrupted(Interrupt),
}

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",              // OpenAI, Groq
    "exceeds the context window",           // OpenAI Responses
    "maximum context length",               // OpenAI, DeepSeek, OpenRouter, vLLM, Mistral
    "prompt is too long",                   // Anthropic
    "exceed context limit",                 // Anthropic, counting max_tokens
    "request_too_large",                    // Anthropic
    "exceeds the maximum number of tokens", // Gemini
    "exceed_context_size",                  // llama.cpp
    "exceeds the available context size",   // llama.cpp
    "context size has been exceeded",       // llama.cpp, in a stream
    "prompt too long",                      // Ollama
    "exceeds the context length",           // Ollama
    "greater than the context length",      // LM Studio
    "context length of only",               // LM Studio
    "maximum model length",                 // vLLM
    "longer than the model's context",      // SGLang, Together
    "maximum prompt length",                // xAI
    "reduce the length of the messages",    // Groq
    "input is too long",                    // Bedrock
    "exceeded model token limit",           // Moonshot
    "context window exceeds limit",         // MiniMax
    "range of input length",                // Alibaba
];

/// "You exceeded your current quota" is not here: Gemini says that of a limit that lifts within the minute.
const QUOTA_SPENT: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit",
    "billing_error",
    "credit balance is too low",
    "api usage limits",
    "insufficient balance",
    "spending limit",
    "perday",
    "per-day",
];

/// Gemini and xAI refuse a key with a 400.
const BAD_KEY: &[&str] = &[
    "authentication_error",
    "invalid_api_key",
    "api key not valid",
    "api key expired",
    "incorrect api key",
];

/// llama.cpp refuses an image for a text-only model with a 500.
const NO_VISION: &[&str] = &["image input"];

const STALE_REASONING: &[&str] = &[
    "bound to a different conversation",       // Anthropic
    "invalid `signature` in `thinking` block", // Anthropic
    "invalid_encrypted_content",               // OpenAI
    "corrupted thought signature",             // Gemini
];

/// Groq answers 400 when the model has written a call that it cannot read.
const BAD_CALL: &[&str] = &["tool_use_failed"];

const FILTERED: &[&str] = &["content_filter", "content_policy", "invalid_prompt", "moderation"];

impl ApiError {
    pub(crate) fn new(kind: ApiErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn transient(message: impl Into<String>) -> Self {
        Self::new(ApiErrorKind::Transient { retry_after: None }, message)
    }

    pub(crate) fn permanent(message: impl Into<String>) -> Self {
        Self::new(ApiErrorKind::Permanent, message)
    }

    /// A response whose status is not a success.
    pub(crate) fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let body = serde_json::from_str(body).unwrap_or_else(|_| Value::from(body));
        let Self { kind, message } = classify(Some(status.into()), retry_after(headers), &body);
        Self::new(kind, format!("HTTP {status}: {message}"))
    }

    /// An error inside a 200. It is transient unless it says otherwise.
    pub(crate) fn from_event(event: &Value) -> Self {
        classify(None, None, event)
    }
}

fn classify(status: Option<u64>, retry_after: Option<Duration>, body: &Value) -> ApiError {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
    let status = status.or(error["code"].as_u64().filter(|code| (400..600).contains(code)));
    let mut message = [&error["message"], &error["detail"], error]
        .into_iter()
        .find_map(Value::as_str)
        .map_or_else(|| error.to_string(), str::to_owned);
    // OpenRouter's own message says only that the provider behind it failed.
    if let Some(upstream) = error["metadata"]["raw"].as_str() {
        message = format!("{message}: {upstream}");
    }

    let details = list(&error["details"]);
    let violations = details.iter().flat_map(|detail| list(&detail["violations"]));
    let quotas = violations.map(|quota| &quota["quotaId"]);
    let labels =
        [&error["code"], &error["type"]].into_iter().chain(quotas).filter_map(Value::as_str);
    let words = labels.chain([message.as_str()]).collect::<Vec<_>>().join(" ").to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let retry_after = retry_after.or_else(|| {
        details.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
    });

    let kind = match status {
        Some(401) => ApiErrorKind::Unauthorised,
        Some(402) => ApiErrorKind::QuotaSpent,
        Some(413) => ApiErrorKind::Overflow,
        _ if says(QUOTA_SPENT) => ApiErrorKind::QuotaSpent,
        Some(429) => ApiErrorKind::Transient { retry_after },
        _ if says(OVERFLOW) => ApiErrorKind::Overflow,
        _ if says(BAD_KEY) => ApiErrorKind::Unauthorised,
        _ if says(STALE_REASONING) => ApiErrorKind::StaleReasoning,
        _ if says(BAD_CALL) => ApiErrorKind::Transient { retry_after },
        _ if says(NO_VISION) => ApiErrorKind::Permanent,
        Some(408 | 409 | 425 | 500 | 502..=504 | 506..) => ApiErrorKind::Transient { retry_after },
        _ if says(FILTERED) => ApiErrorKind::Permanent,
        Some(403) => ApiErrorKind::Unauthorised,
        None if !says(&["invalid_request_error"]) => ApiErrorKind::Transient { retry_after },
        _ => ApiErrorKind::Permanent,
    };
    ApiError { kind, message }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    if let Some(thousandfold) = header("retry-after-ms").and_then(seconds) {
        return Some(thousandfold / 1000);
    }
    let value = header("retry-after")?;
    seconds(value)
        .or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok())
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
