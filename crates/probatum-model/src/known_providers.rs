//! The providers that need no base URL.

use probatum_core::Api;

/// The id of the provider that replays a file. It is not among [`KNOWN_PROVIDERS`].
pub const SCRIPTED: &str = "scripted";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KnownProvider {
    pub id: &'static str,
    pub(crate) api: Api,
    pub base_url: &'static str,
    /// The first variable that is set holds the key. A local server has none.
    pub key_variables: &'static [&'static str],
    pub default_model: Option<&'static str>,
    /// Its id in the price table.
    pub(crate) priced_as: Option<&'static str>,
}

pub const KNOWN_PROVIDERS: &[KnownProvider] = &[
    hosted("anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"])
        .speaking(Api::Anthropic)
        .defaulting_to("claude-sonnet-5-5"),
    hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
        .speaking(Api::OpenaiResponses)
        .defaulting_to("gpt-6.1-sol"),
    hosted(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    )
    .speaking(Api::Gemini)
    .defaulting_to("gemini-3.8-flash")
    .priced_as("google"),
    hosted("deepseek", "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"])
        .defaulting_to("deepseek-v4-pro"),
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    hosted("together", "https://api.together.xyz/v1", &["TOGETHER_API_KEY"]),
    hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"]).priced_as("x-ai"),
    local("ollama", "http://127.0.0.1:11434/v1"),
    local("llamacpp", "http://127.0.0.1:8080/v1"),
    local("lmstudio", "http://127.0.0.1:1234/v1"),
    local("vllm", "http://127.0.0.1:8000/v1"),
];

const fn local(id: &'static str, base_url: &'static str) -> KnownProvider {
    let api = Api::OpenaiCompletions;
    KnownProvider { id, api, base_url, key_variables: &[], default_model: None, priced_as: None }
}

const fn hosted(
    id: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> KnownProvider {
    KnownProvider { key_variables, ..local(id, base_url) }.priced_as(id)
}

impl KnownProvider {
    /// Letter case does not matter.
    pub fn find(id: &str) -> Option<&'static Self> {
        KNOWN_PROVIDERS.iter().find(|known| known.id.eq_ignore_ascii_case(id))
    }

    const fn speaking(self, api: Api) -> Self {
        Self { api, ..self }
    }

    const fn defaulting_to(self, model: &'static str) -> Self {
        Self { default_model: Some(model), ..self }
    }

    const fn priced_as(self, id: &'static str) -> Self {
        Self { priced_as: Some(id), ..self }
    }
}
