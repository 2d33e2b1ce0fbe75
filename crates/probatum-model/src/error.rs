//! The errors that a user sees. No variant holds a key, and a server's message is one bounded line.

use std::time::Duration;

use probatum_core::Interrupt;
use thiserror::Error;

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum ModelError {
    #[error("the request to the model was interrupted")]
    Interrupted(Interrupt),
    #[error("{provider} refused access ({message}); {}", key_advice(key_variable.as_deref()))]
    Unauthorised { provider: String, key_variable: Option<String>, message: String },
    /// A spent quota, or a wait too long to sit through. The same request can succeed later.
    #[error("{provider} is unavailable ({message}); {}", wait_advice(*retry_after))]
    Unavailable { provider: String, message: String, retry_after: Option<Duration> },
    #[error("the conversation no longer fits the model's context ({message})")]
    ContextOverflow { message: String },
    #[error(
        "gave up on the model after attempt {attempts} ({message}); try later, or raise runtime.maxRetries"
    )]
    RetriesExhausted { attempts: u32, message: String },
    #[error("cannot reach {url} ({message}); {}", reach_advice(message))]
    Unreachable { url: String, message: String },
    /// The same history without its reasoning can succeed.
    #[error("the provider refused the model's earlier reasoning ({message})")]
    StaleReasoning { message: String },
    #[error("provider.tokenCommand gave no token: {message}")]
    NoToken { message: String },
    #[error("the request to the model failed: {message}")]
    Rejected { message: String },
}

fn reach_advice(cause: &str) -> &'static str {
    match cause.contains("certificate") {
        true => "if your company signs its certificate, name the authority's file in SSL_CERT_FILE",
        false => "check that the server is up, and provider.baseUrl or --base-url",
    }
}

fn key_advice(variable: Option<&str>) -> String {
    match variable {
        Some(variable) => format!("set {variable} to a key that may use this model"),
        None => {
            "no key was sent, or no valid token: name a variable that holds one in provider.apiKeyEnv, or mend provider.tokenCommand if you use that".into()
        }
    }
}

fn wait_advice(wait: Option<Duration>) -> String {
    match wait {
        Some(wait) => format!("it asks for a wait of {} minutes", wait.as_secs().div_ceil(60)),
        None => "add credit, or wait for the quota to renew".into(),
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Error)]
pub enum SetupError {
    #[error("unknown provider {id:?}: {hint}; any other name needs provider.baseUrl or --base-url")]
    UnknownProvider { id: String, hint: String },
    #[error(
        "no model is named for {provider}: pass --model {provider}/MODEL, or set provider.model"
    )]
    NoModel { provider: String },
    #[error("{provider} needs a key, and {variable} is not set: export {variable}=YOUR_KEY")]
    MissingKey { provider: String, variable: String },
    #[error(
        "{variable} holds a space, a quote or a character that no key has: set it to the key alone"
    )]
    MalformedKey { variable: String },
    #[error(
        "provider.apiKeyEnv must name an environment variable, such as MY_KEY, and not hold the key itself"
    )]
    BadKeyVariable,
    /// The URL is not repeated, since it may hold a credential.
    #[error("the base URL {problem}: write it like http://127.0.0.1:8080/v1")]
    BadUrl { problem: String },
    #[error("{variable} must be {expected}: correct it or unset it")]
    BadVariable { variable: String, expected: &'static str },
    #[error("{variable} is not set: export it, or set provider.baseUrl")]
    MissingSetting { variable: &'static str },
    #[error("the header {name:?} cannot be sent: {problem}")]
    BadHeader { name: String, problem: &'static str },
    #[error("{problem}")]
    BadSignIn { problem: String },
    #[error("cannot use the script {name}: {problem}")]
    BadScript { name: String, problem: String },
}
