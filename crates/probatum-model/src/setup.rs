//! Builds a model from settings and environment variables, or says what is wrong with them.

use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use probatum_core::{Api, ProviderSettings};

use crate::cloud::Cloud;
use crate::credentials::Credentials;
use crate::endpoint::{BaseUrl, of_ollama_host};
use crate::known_providers::is_openais_own;
use crate::message::AuthorModel;
use crate::model_table::ModelEntry;
use crate::pricing::Pricing;
use crate::remote::RemoteModel;
use crate::request_body::RequestBodyCache;
use crate::transport::{Timeouts, Transport};
use crate::{
    KNOWN_PROVIDERS, KnownProvider, Model, ModelInfo, SCRIPTED, SetupError, USUAL_CONTEXT_WINDOW,
    options, scripted,
};

/// Of the providers' usual variables, these hold a token and no key.
const TOKEN_VARIABLES: [&str; 2] = ["ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN"];

pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Checks all that can be known without the network, which it does not use.
pub fn connect(settings: &ProviderSettings, env: Env<'_>) -> Result<Box<dyn Model>, SetupError> {
    set_up(settings, env, true)
}

/// As [`connect`], for a model that another machine will call with its own key.
pub fn describe(settings: &ProviderSettings, env: Env<'_>) -> Result<Box<dyn Model>, SetupError> {
    set_up(settings, env, false)
}

fn set_up(
    settings: &ProviderSettings,
    env: Env<'_>,
    needs_key: bool,
) -> Result<Box<dyn Model>, SetupError> {
    // A variable from a file with other line ends has a stray `\r`, and an empty one means unset.
    let env = &|name: &str| {
        env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    };
    let named_model = settings.model.as_deref().map(str::trim).filter(|model| !model.is_empty());
    if settings.id.eq_ignore_ascii_case(SCRIPTED) {
        let path = named_model.ok_or(SetupError::NoModel { provider: SCRIPTED.into() })?;
        return scripted::from_file(path, settings);
    }

    let known = KnownProvider::find(&settings.id);
    let provider = known.map_or(settings.id.as_str(), |known| known.id);
    let (cloud, url_variable) =
        (known.and_then(|it| it.cloud), known.and_then(|it| it.url_variable));
    let moved_to = url_variable.and_then(|name| {
        Some(if provider == "ollama" { of_ollama_host(&env(name)?) } else { env(name)? })
    });
    let named_url = settings.base_url.as_ref().or(moved_to.as_ref());
    let usual_url = match (known, cloud) {
        _ if named_url.is_some() => String::new(),
        (_, Some(cloud)) => cloud.address(
            settings.token_command.is_some() || settings.bearer_token_env.is_some(),
            env,
        )?,
        (Some(known), None) => known.base_url.to_owned(),
        (None, None) => return Err(unknown_provider(provider)),
    };
    let model = named_model.or(known.and_then(|known| known.default_model));
    let api = settings.api.unwrap_or(match (known, cloud, model.unwrap_or_default()) {
        (_, Some(cloud), model) => cloud.api(model),
        // Many servers that stand in for OpenAI speak only chat completions, where its own models refuse tools.
        (Some(known), _, model)
            if known.api == Api::OpenaiResponses
                && named_url.is_some()
                && !is_openais_own(model) =>
        {
            Api::OpenaiCompletions
        }
        (known, ..) => known.map_or(Api::OpenaiCompletions, |it| it.api),
    });
    let base = BaseUrl::parse(named_url.unwrap_or(&usual_url), api, cloud)?;
    let model = model.ok_or_else(|| SetupError::NoModel { provider: provider.into() })?;

    // With the provider's variable set, its usual key is one for that address.
    let is_keys_host = moved_to.as_ref().is_none_or(|url| base.has_host_of(url));
    let usual_keys = known.filter(|_| is_keys_host).map_or(&[][..], |it| it.key_variables);
    let mut credentials = Credentials::of(settings, env, needs_key)?;
    let must_have_key = named_url.is_none() || cloud.is_some() && settings.headers_env.is_empty();
    let key = match find_key(settings, provider, usual_keys, must_have_key, env) {
        Err(SetupError::MissingKey { .. }) if !needs_key => None,
        found => found?,
    };
    if let Some((variable, key)) = &key {
        let is_token = settings.bearer_token_env.is_some() || TOKEN_VARIABLES.contains(variable);
        credentials.add_key(key_header(api, cloud, is_token)?, variable, key.clone())?;
    }
    if api == Api::Anthropic && cloud != Some(Cloud::Vertex) {
        credentials.add_usual("anthropic-version", "2023-06-01")?;
    }

    let is_local = known.is_some_and(KnownProvider::is_local);
    let (listed, makers) = (ModelEntry::listed(provider, model), ModelEntry::of_maker(model));
    // A cloud's own row may lack what the maker's says of the options.
    let entry = if cloud.is_some() { makers.or(listed.clone()) } else { listed.clone().or(makers) };
    let entry = entry.filter(|_| !is_local);
    let prices =
        listed.as_ref().or(entry.as_ref().filter(|_| cloud.is_some())).and_then(|it| it.prices);
    let origin = AuthorModel { api, provider: provider.into(), model: model.into() };
    let (params, mut notes) = options::fit(settings, entry.as_ref(), origin);
    match url_variable.filter(|_| moved_to.is_some()) {
        Some(name) if settings.base_url.is_none() => notes.push(format!("requests go to {base}, as {name} says")),
        Some(name) if !is_keys_host && key.is_none() && !is_local => notes.push(format!(
            "no key is sent to {base}, since {name} shows that yours is for another host; provider.apiKeyEnv can name one"
        )),
        _ => {}
    }
    let info = ModelInfo {
        provider: provider.into(),
        model: model.into(),
        endpoint: Some(base.to_string()),
        key_variable: key.map(|(variable, _)| variable.to_owned()),
        context_window: settings
            .context_window
            .or(entry.map(|it| it.window))
            .unwrap_or(USUAL_CONTEXT_WINDOW),
        simulated: false,
        notes,
    };
    let has_token = settings.token_command.is_some();
    Ok(Box::new(RemoteModel {
        info,
        requests: Mutex::new(RequestBodyCache::new(params)),
        pricing: Pricing::new(settings.price, prices, known, &base, model),
        transport: Transport::new(
            base.operation(model),
            api,
            credentials,
            base.proxy(env)?,
            timing(env)?,
        ),
        local_server: (is_local && settings.context_window.is_none()).then(|| base.top()),
        served_window: OnceLock::new(),
        usual_key_variable: usual_keys.first().copied().filter(|_| !has_token),
    }))
}

fn key_header(api: Api, cloud: Option<Cloud>, is_token: bool) -> Result<&'static str, SetupError> {
    Ok(match (api, cloud) {
        _ if is_token => "authorization",
        (Api::Anthropic, Some(Cloud::Vertex)) => {
            let problem = "Vertex serves Claude only for a token: set provider.tokenCommand to \
                           [gcloud, auth, print-access-token]";
            return Err(SetupError::BadSignIn { problem: problem.into() });
        }
        (Api::Anthropic, _) => "x-api-key",
        (Api::Gemini, _) => "x-goog-api-key",
        (_, Some(Cloud::Azure)) => "api-key",
        (Api::OpenaiCompletions | Api::OpenaiResponses, _) => "authorization",
    })
}

fn unknown_provider(id: &str) -> SetupError {
    let ids: Vec<_> = KNOWN_PROVIDERS.iter().map(|known| known.id).chain([SCRIPTED]).collect();
    let distance = |known: &str| strsim::damerau_levenshtein(known, &id.to_lowercase());
    let hint = match ids.iter().min_by_key(|known| distance(known)) {
        Some(nearest) if distance(nearest) <= 2 => format!("did you mean {nearest}"),
        _ => format!("use one of {}", ids.join(", ")),
    };
    SetupError::UnknownProvider { id: id.into(), hint }
}

/// The variable that holds the key or the token, and its value.
fn find_key<'a>(
    settings: &'a ProviderSettings,
    provider: &str,
    usual: &[&'a str],
    is_needed: bool,
    env: Env<'_>,
) -> Result<Option<(&'a str, String)>, SetupError> {
    let ProviderSettings { api_key_env, bearer_token_env, token_command, .. } = settings;
    let named = Vec::from_iter(api_key_env.iter().chain(bearer_token_env).map(String::as_str));
    if named.len() + usize::from(token_command.is_some()) > 1 {
        let problem = "give only one of provider.apiKeyEnv, bearerTokenEnv and tokenCommand";
        return Err(SetupError::BadSignIn { problem: problem.into() });
    }
    let variables = if named.is_empty() && token_command.is_none() { usual } else { &named };
    if let Some(found) = variables.iter().find_map(|&name| Some((name, env(name)?))) {
        return Ok(Some(found));
    }
    match variables.iter().find(|name| !named.is_empty() || !TOKEN_VARIABLES.contains(name)) {
        Some(variable) if looks_like_a_key(variable) => Err(SetupError::BadKeyVariable),
        Some(&variable) if !named.is_empty() || is_needed => {
            Err(SetupError::MissingKey { provider: provider.into(), variable: variable.into() })
        }
        _ => Ok(None),
    }
}

/// A key that was pasted in place of its variable's name must not be repeated in the error.
fn looks_like_a_key(name: &str) -> bool {
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    !is_name || (name.len() >= 32 && name.contains(|c: char| c.is_ascii_lowercase()))
}

fn timing(env: Env<'_>) -> Result<Timeouts, SetupError> {
    let duration = |variable: &str, default_ms: u32| {
        let ms =
            env(variable).map_or(Some(default_ms), |text| text.parse().ok().filter(|&ms| ms > 0));
        ms.map(|ms| Duration::from_millis(ms.into())).ok_or_else(|| SetupError::BadVariable {
            variable: variable.into(),
            expected: "a whole number of milliseconds, from 1 to 4294967295",
        })
    };
    Ok(Timeouts {
        first_token: duration("PROBATUM_MODEL_START_MS", 600_000)?,
        idle: duration("PROBATUM_MODEL_IDLE_MS", 300_000)?,
        hidden_thinking: duration("PROBATUM_MODEL_THINK_MS", 3_900_000)?,
        backoff: duration("PROBATUM_MODEL_BACKOFF_MS", 1_000)?,
    })
}
