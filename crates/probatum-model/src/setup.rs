//! Builds a model from settings and environment variables, or says what is wrong with them.

use std::time::Duration;

use probatum_core::{Api, ProviderSettings};

use crate::endpoint::{ApiKey, BaseUrl};
use crate::message::AuthorModel;
use crate::pricing::Pricing;
use crate::remote::RemoteModel;
use crate::transport::{Timeouts, Transport};
use crate::wire::ModelParams;
use crate::{
    KNOWN_PROVIDERS, KnownProvider, Model, ModelInfo, SCRIPTED, SetupError, USUAL_CONTEXT_WINDOW,
    scripted,
};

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
    let (base, usual_api) = match (settings.base_url.as_deref(), known) {
        (Some(base), Some(known)) if known.api != Api::OpenaiResponses => (base, known.api),
        (Some(base), _) => (base, Api::OpenaiCompletions),
        (None, Some(known)) => (known.base_url, known.api),
        (None, None) => return Err(unknown_provider(provider)),
    };
    let api = settings.api.unwrap_or(usual_api);
    let base = BaseUrl::parse(base, api)?;
    let model = named_model
        .or(known.and_then(|known| known.default_model))
        .ok_or_else(|| SetupError::NoModel { provider: provider.into() })?;
    let key = match find_key(settings, provider, known.map_or(&[], |it| it.key_variables), env) {
        Err(SetupError::MissingKey { .. }) if !needs_key => None,
        found => found?,
    };

    Ok(Box::new(RemoteModel {
        info: ModelInfo {
            provider: provider.into(),
            model: model.into(),
            endpoint: Some(base.to_string()),
            key_variable: key.as_ref().map(|key| key.variable.clone()),
            context_window: settings.context_window.unwrap_or(USUAL_CONTEXT_WINDOW),
            simulated: false,
        },
        params: ModelParams {
            origin: AuthorModel { api, provider: provider.into(), model: model.into() },
            max_tokens: settings.max_tokens,
            temperature: settings.temperature,
            thinking: settings.thinking_level,
        },
        pricing: Pricing::new(settings.price, known, &base, model),
        transport: Transport::new(base.operation(model), api, key, base.proxy(env)?, timing(env)?),
        body_cache: Default::default(),
        usual_key_variable: known.and_then(|known| known.key_variables.first().copied()),
    }))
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

fn find_key(
    settings: &ProviderSettings,
    provider: &str,
    usual: &[&str],
    env: Env<'_>,
) -> Result<Option<ApiKey>, SetupError> {
    let named = settings.api_key_env.as_deref();
    let variables = if named.is_some() { named.as_slice() } else { usual };
    if let Some((variable, value)) = variables.iter().find_map(|&name| Some((name, env(name)?))) {
        return ApiKey::new(variable, value).map(Some);
    }
    match variables.first() {
        Some(variable) if looks_like_a_key(variable) => Err(SetupError::BadKeyVariable),
        Some(&variable) if named.is_some() || settings.base_url.is_none() => {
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
        backoff: duration("PROBATUM_MODEL_BACKOFF_MS", 1_000)?,
    })
}
