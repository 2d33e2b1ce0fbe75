//! What each well-known model can do and what it costs, from `models.tsv`. `scripts/refresh-models.py` writes that.

use probatum_core::{Price, ThinkingLevel, Usage};

const TABLE: &str = include_str!("models.tsv");
/// Those who make models. Others serve theirs, under names that are much the same.
const MAKERS: [&str; 6] = ["anthropic", "openai", "gemini", "deepseek", "mistral", "xai"];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ModelEntry {
    pub window: u64,
    pub most_output: u32,
    /// Empty for a model that does not reason.
    pub levels: Vec<ThinkingLevel>,
    pub temperature: TakesTemperature,
    pub prices: Option<Prices>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TakesTemperature {
    Always,
    /// Only with thinking off.
    Unthinking,
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Prices {
    usual: Price,
    /// A request with more input tokens than this has the other price.
    larger: Option<(u64, Price)>,
}

impl Prices {
    pub(crate) fn of(&self, usage: Usage) -> f64 {
        let larger = self.larger.filter(|(above, _)| usage.input_tokens > *above);
        larger.map_or(self.usual, |(_, price)| price).of(usage)
    }
}

impl ModelEntry {
    /// As `provider` lists it.
    pub(crate) fn listed(provider: &str, model: &str) -> Option<Self> {
        let start = format!("\n{provider}\t{}\t", model.strip_prefix("models/").unwrap_or(model));
        Self::parse(TABLE.split_once(&start)?.1.lines().next()?)
    }

    /// As its maker lists it, for a name such as `anthropic/claude-opus-5.6` or `eu.anthropic.claude-opus-5-6`.
    pub(crate) fn of_maker(model: &str) -> Option<Self> {
        let name = model.rsplit('/').next()?.split('@').next()?;
        let name = MAKERS
            .iter()
            .find_map(|it| Some(name.split_once(&format!("{it}."))?.1))
            .unwrap_or(name);
        let name =
            if name.starts_with("claude") { name.replace('.', "-") } else { name.to_owned() };
        MAKERS.iter().find_map(|maker| Self::listed(maker, &name))
    }

    fn parse(line: &str) -> Option<Self> {
        let mut columns = line.split('\t');
        let mut next = || columns.next().unwrap_or_default();
        let level = |name: &str| serde_json::from_value(name.into()).ok();
        Some(Self {
            window: next().parse().ok()?,
            most_output: next().parse().ok()?,
            levels: next().split(',').filter_map(level).collect(),
            temperature: match next() {
                "never" => TakesTemperature::Never,
                "unthinking" => TakesTemperature::Unthinking,
                _ => TakesTemperature::Always,
            },
            prices: price(next())
                .map(|usual| Prices { usual, larger: next().parse().ok().zip(price(next())) }),
        })
    }
}

fn price(rates: &str) -> Option<Price> {
    let mut rates = rates.split(',').map_while(|rate| rate.parse().ok());
    let (input, output) = (rates.next()?, rates.next()?);
    Some(Price { input, output, cache_read: rates.next(), cache_write: rates.next() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KNOWN_PROVIDERS;

    #[test]
    fn every_row_can_be_read_and_every_default_model_has_one_with_a_price() {
        for row in TABLE.lines().filter(|line| !line.starts_with('#')) {
            assert!(ModelEntry::parse(row.splitn(3, '\t').last().unwrap()).is_some(), "{row}");
        }
        for known in KNOWN_PROVIDERS {
            let entry = known.default_model.map(|model| ModelEntry::listed(known.id, model));
            assert!(entry.is_none_or(|it| it.is_some_and(|it| it.prices.is_some())), "{known:?}");
        }
    }
}
