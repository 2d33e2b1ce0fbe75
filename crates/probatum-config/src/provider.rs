//! The `provider` and `options` keys.

use std::collections::BTreeMap;
use std::path::Path;

use probatum_core::{Api, Price, ProviderSettings, ThinkingLevel, is_secret_name};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::excerpt::has_credential;
use crate::merge_rules::set;
use crate::number::{BoundedFloat, Count, Dollars, Tokens};

pub(crate) const SCRIPTED: &str = "scripted";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct ProviderKeys {
    /// A built-in provider, or any name together with baseUrl.
    pub(crate) id: Option<ProviderId>,
    /// The model's name. For the scripted provider, a script's path, relative to this file.
    pub(crate) model: Option<ModelName>,
    /// Where requests go, such as `http://127.0.0.1:8080/v1`.
    pub(crate) base_url: Option<BaseUrl>,
    /// The wire format.
    pub(crate) api: Option<Api>,
    /// The name of the environment variable that holds the key. Never the key itself.
    pub(crate) api_key_env: Option<KeyVariable>,
    /// The name of the environment variable that holds a bearer token, in place of a key.
    pub(crate) bearer_token_env: Option<KeyVariable>,
    /// A program and its arguments, which print a short-lived bearer token. It runs with your own rights.
    pub(crate) token_command: Option<TokenCommand>,
    /// More headers for each request.
    pub(crate) headers: Option<PlainHeaders>,
    /// Headers whose values are secret, each with the name of the variable that holds it.
    pub(crate) headers_env: Option<BTreeMap<String, KeyVariable>>,
    /// The thinking levels that the model takes.
    pub(crate) thinking_levels: Option<Vec<ThinkingLevel>>,
    /// Whether the model takes a temperature.
    pub(crate) takes_temperature: Option<bool>,
    /// The tokens that the model can hold.
    pub(crate) context_window: Option<Tokens>,
    /// The most tokens in one reply.
    pub(crate) max_tokens: Option<Count>,
    /// US dollars per million tokens.
    pub(crate) price: Option<PriceKeys>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PriceKeys {
    input: Dollars,
    output: Dollars,
    cache_read: Option<Dollars>,
    cache_write: Option<Dollars>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
pub(crate) struct TokenCommand(Vec<String>);

impl TryFrom<Vec<String>> for TokenCommand {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let has_program = words.first().is_some_and(|program| !program.trim().is_empty());
        let example =
            "expected a program and its arguments, such as [gcloud, auth, print-access-token]";
        has_program.then_some(Self(words)).ok_or(example)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, String>")]
pub(crate) struct PlainHeaders(BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, String>> for PlainHeaders {
    type Error = &'static str;

    fn try_from(headers: BTreeMap<String, String>) -> Result<Self, Self::Error> {
        let is_secret = |name: &String| {
            name.to_ascii_lowercase().ends_with("authorization")
                || is_secret_name(&name.replace('-', "_"))
        };
        if headers.keys().any(is_secret) {
            return Err(
                "a config never holds a key; put it in an environment variable, and name that \
                        under `headersEnv`, as in {x-gateway-key: GATEWAY_KEY}",
            );
        }
        Ok(Self(headers))
    }
}

impl ProviderKeys {
    pub(crate) fn apply(&self, file: Option<&Path>, to: &mut ProviderSettings) {
        let Self {
            id: _,
            model,
            base_url,
            api,
            api_key_env,
            bearer_token_env,
            token_command,
            headers,
            headers_env,
            thinking_levels,
            takes_temperature,
            context_window,
            max_tokens,
            price,
        } = self;
        if let Some(ModelName(model)) = model {
            let model = if to.id == SCRIPTED {
                // A resume can be given from any directory.
                let script = file.and_then(Path::parent).unwrap_or(Path::new("")).join(model);
                std::path::absolute(&script).unwrap_or(script).display().to_string()
            } else {
                model.clone()
            };
            to.set_model(model);
        }
        set(&mut to.base_url, base_url.as_ref().map(|url| url.0.clone()));
        set(&mut to.api, *api);
        // A layer's way to sign in replaces those of the layers below.
        if api_key_env.is_some() || bearer_token_env.is_some() || token_command.is_some() {
            to.api_key_env = api_key_env.as_ref().map(|name| name.0.clone());
            to.bearer_token_env = bearer_token_env.as_ref().map(|name| name.0.clone());
            to.token_command = token_command.as_ref().map(|command| command.0.clone());
        }
        let plain = headers.iter().flat_map(|headers| &headers.0);
        to.headers.extend(plain.map(|(name, value)| (name.to_ascii_lowercase(), value.clone())));
        let secret = headers_env.iter().flatten();
        to.headers_env.extend(secret.map(|(name, it)| (name.to_ascii_lowercase(), it.0.clone())));
        set(&mut to.thinking_levels, thinking_levels.clone());
        set(&mut to.takes_temperature, *takes_temperature);
        set(&mut to.context_window, context_window.map(|n| n.0));
        set(&mut to.max_tokens, max_tokens.map(|n| n.0));
        set(
            &mut to.price,
            price.map(|usd| Price {
                input: usd.input.0,
                output: usd.output.0,
                cache_read: usd.cache_read.map(|it| it.0),
                cache_write: usd.cache_write.map(|it| it.0),
            }),
        );
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct OptionKeys {
    /// How much the model's answers vary.
    pub(crate) temperature: Option<BoundedFloat<2>>,
    /// How much the model may reason before it answers.
    pub(crate) thinking_level: Option<ThinkingLevel>,
}

impl OptionKeys {
    pub(crate) fn apply(&self, to: &mut ProviderSettings) {
        let Self { temperature, thinking_level } = self;
        set(&mut to.temperature, temperature.map(|n| n.0));
        set(&mut to.thinking_level, *thinking_level);
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct ProviderId(pub(crate) String);

impl TryFrom<String> for ProviderId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let id = text.trim().to_ascii_lowercase();
        let is_word =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
        if !id.split(['-', '_', '.']).all(is_word) {
            return Err(
                "expected a provider's name, such as `anthropic`: ASCII letters and digits, joined by `-`, `_` or `.`",
            );
        }
        Ok(Self(id))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct ModelName(pub(crate) String);

impl TryFrom<String> for ModelName {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let model = text.trim();
        if model.is_empty() || model.contains(char::is_control) {
            return Err(
                "expected a model's name, on one line; leave it out for the provider's default",
            );
        }
        Ok(Self(model.to_owned()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct BaseUrl(pub(crate) String);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = text.trim();
        if url.contains('@') || has_credential(url) {
            return Err(
                "a URL must not hold credentials; put the key in an environment variable, \
                and name that under `provider`, as in `apiKeyEnv: MY_KEY`",
            );
        }
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        if !["http", "https"].contains(&scheme.as_str())
            || !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '[')
            || !rest.chars().all(|c| c.is_ascii_graphic() && c != '\\')
        {
            return Err(
                "expected an http or https URL in ASCII, such as `http://127.0.0.1:8080/v1`",
            );
        }
        Ok(Self(format!("{scheme}://{rest}")))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(crate) struct KeyVariable(pub(crate) String);

impl TryFrom<String> for KeyVariable {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let name = text.trim();
        // Some keys are valid variable names, but no name has so long a word with digits in it.
        let is_random =
            |word: &str| word.len() >= 32 || word.len() >= 16 && word.contains(char::is_numeric);
        if name.is_empty() || name.starts_with('$') {
            Err("expected a variable's bare name, such as MY_KEY, with no `$`")
        } else if !is_variable_name(name) || name.split('_').any(is_random) || has_credential(name)
        {
            Err("this looks like a key, not a variable's name; put the key in an environment \
                variable, and name that here, as in `apiKeyEnv: MY_KEY`")
        } else {
            Ok(Self(name.to_owned()))
        }
    }
}

pub(crate) fn is_variable_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
