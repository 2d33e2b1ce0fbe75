//! Fits the user's options to what the model takes.

use probatum_core::{Api, ProviderSettings, ThinkingLevel};

use crate::message::AuthorModel;
use crate::model_table::{ModelEntry, TakesTemperature};
use crate::wire::ModelParams;

/// Also returns a note for each option that is not sent as it was set.
pub(crate) fn fit(
    settings: &ProviderSettings,
    entry: Option<&ModelEntry>,
    origin: AuthorModel,
) -> (ModelParams, Vec<String>) {
    let (model, mut notes) = (&origin.model, Vec::new());
    let levels = settings.thinking_levels.as_deref().or(entry.map(|it| &*it.levels));
    let asked = settings.thinking_level;
    let thinking = asked.and_then(|asked| levels.map_or(Some(asked), |it| nearest(asked, it)));
    let name = |level| serde_json::json!(level).as_str().unwrap_or_default().to_owned();
    match asked.filter(|_| asked != thinking).map(|asked| (asked, thinking)) {
        None | Some((ThinkingLevel::Off, None)) => {}
        Some((_, None)) => notes.push(format!("{model} takes no thinkingLevel, so none is sent")),
        Some((asked, Some(sent))) => notes.push(format!(
            "{model} does not take the thinkingLevel {}, so {} is sent",
            name(asked),
            name(sent)
        )),
    }

    let is_thinking = thinking.is_some_and(|level| level != ThinkingLevel::Off);
    let takes_temperature =
        settings.takes_temperature.unwrap_or(match entry.map(|it| it.temperature) {
            Some(TakesTemperature::Never) => false,
            Some(TakesTemperature::Unthinking) => thinking == Some(ThinkingLevel::Off),
            Some(TakesTemperature::Always) | None => origin.api != Api::Anthropic || !is_thinking,
        });
    let temperature = settings.temperature.filter(|_| takes_temperature);
    if temperature != settings.temperature {
        notes.push(format!("{model} takes no temperature as it is set up, so none is sent"));
    }

    let most_output = entry.map(|it| it.most_output);
    let is_mistral = ["mistral", "codestral", "devstral", "magistral", "ministral"]
        .iter()
        .any(|it| origin.provider == *it || model.to_ascii_lowercase().contains(it));
    let params = ModelParams {
        max_tokens: settings.max_tokens,
        most_output,
        temperature,
        thinking,
        alternates_roles: is_mistral,
        asks_for_usage: origin.provider != "mistral",
        origin,
    };
    (params, notes)
}

/// Of two that are as near, the higher.
fn nearest(asked: ThinkingLevel, levels: &[ThinkingLevel]) -> Option<ThinkingLevel> {
    let distance = |level: ThinkingLevel| (level as u8).abs_diff(asked as u8);
    levels.iter().copied().min_by_key(|&level| (distance(level), u8::MAX - level as u8))
}
