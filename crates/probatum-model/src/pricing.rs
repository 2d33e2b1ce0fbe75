//! What a reply cost.

use genai_prices::{PriceRequest, UsageKey};
use probatum_core::{Price, Usage};

use crate::KnownProvider;
use crate::endpoint::BaseUrl;
use crate::model_table::Prices;

pub(crate) struct Pricing {
    configured: Option<Price>,
    listed: Option<Prices>,
    table_key: Option<PriceTableKey>,
    model: String,
}

/// How the provider is found in the table of `genai-prices`, which also has older models. It is decoded on first use.
enum PriceTableKey {
    Id(&'static str),
    Url(String),
}

impl Pricing {
    pub(crate) fn new(
        configured: Option<Price>,
        listed: Option<Prices>,
        known: Option<&KnownProvider>,
        base: &BaseUrl,
        model: &str,
    ) -> Self {
        let table_key = match known {
            Some(known) => known.priced_as.map(PriceTableKey::Id),
            None => (!base.is_loopback()).then(|| PriceTableKey::Url(base.to_string())),
        };
        Self {
            configured,
            listed,
            table_key,
            model: model.strip_prefix("models/").unwrap_or(model).into(),
        }
    }

    pub(crate) fn is_known(&self) -> bool {
        let reports_cost = matches!(self.table_key, Some(PriceTableKey::Id("openrouter")));
        reports_cost || self.cost(Some(Usage::default()), None).is_some()
    }

    pub(crate) fn cost(&self, usage: Option<Usage>, reported: Option<f64>) -> Option<f64> {
        match (self.configured, usage) {
            (Some(price), Some(usage)) => Some(price.of(usage)),
            _ => reported.or_else(|| self.listed_cost(usage?)),
        }
    }

    fn listed_cost(&self, usage: Usage) -> Option<f64> {
        if let Some(prices) = self.listed {
            return Some(prices.of(usage));
        }
        let tokens = genai_prices::Usage::from([
            (UsageKey::INPUT_TOKENS, usage.input_tokens as f64),
            (UsageKey::OUTPUT_TOKENS, usage.output_tokens as f64),
            (UsageKey::CACHE_READ_TOKENS, usage.cache_read_tokens as f64),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write_tokens as f64),
        ]);
        let request = PriceRequest::new(&self.model, &tokens);
        let request = match self.table_key.as_ref()? {
            PriceTableKey::Id(id) => request.with_provider_id(id),
            PriceTableKey::Url(url) => request.with_provider_api_url(url),
        };
        genai_prices::calculate(&request).ok().map(|price| price.total_price)
    }
}
