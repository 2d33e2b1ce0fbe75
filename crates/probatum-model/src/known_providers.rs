//! The providers that need no base URL.

use probatum_core::Api;

use crate::cloud::Cloud;

/// The id of the provider that replays a file. It is not among [`KNOWN_PROVIDERS`].
pub const SCRIPTED: &str = "scripted";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KnownProvider {
    pub id: &'static str,
    pub(crate) api: Api,
    /// Empty for a cloud, whose address is the customer's own.
    pub base_url: &'static str,
    /// The first variable that is set holds the key. A local server has none.
    pub key_variables: &'static [&'static str],
    pub default_model: Option<&'static str>,
    /// Its id in the table of older models' prices.
    pub(crate) priced_as: Option<&'static str>,
    /// The variable with which its own programs are sent to another address.
    pub(crate) url_variable: Option<&'static str>,
    pub(crate) cloud: Option<Cloud>,
}

pub const KNOWN_PROVIDERS: &[KnownProvider] = &[
    hosted(
        "anthropic",
        "https://api.anthropic.com/v1",
        &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    )
    .moved_by("ANTHROPIC_BASE_URL")
    .speaking(Api::Anthropic)
    .defaulting_to("claude-sonnet-5-6"),
    hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
        .moved_by("OPENAI_BASE_URL")
        .speaking(Api::OpenaiResponses)
        .defaulting_to("gpt-6.2-sol"),
    hosted(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    )
    .moved_by("GOOGLE_GEMINI_BASE_URL")
    .speaking(Api::Gemini)
    .defaulting_to("gemini-4-hydrogen")
    .priced_as("google"),
    hosted("deepseek", "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"])
        .defaulting_to("deepseek-v4-pro"),
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    hosted("together", "https://api.together.xyz/v1", &["TOGETHER_API_KEY"]),
    hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"]).priced_as("x-ai"),
    hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
    hosted("azure", "", &["AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"])
        .moved_by("AZURE_OPENAI_ENDPOINT")
        .in_cloud(Cloud::Azure),
    hosted("bedrock", "", &["AWS_BEARER_TOKEN_BEDROCK"]).priced_as("aws").in_cloud(Cloud::Bedrock),
    hosted("vertex", "", &["GOOGLE_CLOUD_API_KEY"]).priced_as("google").in_cloud(Cloud::Vertex),
    local("ollama", "http://127.0.0.1:11434/v1").moved_by("OLLAMA_HOST"),
    local("llamacpp", "http://127.0.0.1:8080/v1"),
    local("lmstudio", "http://127.0.0.1:1234/v1"),
    local("vllm", "http://127.0.0.1:8000/v1"),
];

const fn local(id: &'static str, base_url: &'static str) -> KnownProvider {
    let api = Api::OpenaiCompletions;
    KnownProvider {
        id,
        api,
        base_url,
        key_variables: &[],
        default_model: None,
        priced_as: None,
        url_variable: None,
        cloud: None,
    }
}

const fn hosted(
    id: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
) -> KnownProvider {
    KnownProvider { key_variables, ..local(id, base_url) }.priced_as(id)
}

/// Whether the name is that of a model which only OpenAI and its partners serve.
pub(crate) fn is_openais_own(model: &str) -> bool {
    let name = model.rsplit("openai.").next().unwrap_or(model);
    let version = name.strip_prefix("gpt-").or_else(|| name.strip_prefix('o'));
    version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}

impl KnownProvider {
    /// Letter case does not matter.
    pub fn find(id: &str) -> Option<&'static Self> {
        KNOWN_PROVIDERS.iter().find(|known| known.id.eq_ignore_ascii_case(id))
    }

    pub(crate) fn is_local(&self) -> bool {
        self.key_variables.is_empty()
    }

    const fn moved_by(self, variable: &'static str) -> Self {
        Self { url_variable: Some(variable), ..self }
    }

    const fn in_cloud(self, cloud: Cloud) -> Self {
        Self { cloud: Some(cloud), ..self }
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
