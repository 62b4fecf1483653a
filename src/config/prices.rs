//! The prices of models, for `usage`: a built-in table, and the user's `[prices]` over it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use jiff::civil;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::Config;
use super::models::is_valid_amount;
use crate::model::Tokens;

static BUILT_IN: LazyLock<PriceTable> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/prices.toml")).expect("the built-in prices are valid")
});

/// What providers put around a model's name: a path or a region before it, and a date, a revision
/// or the size of a context window after it.
static AROUND_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^.*/|^(\w+\.)?anthropic\.|([-@](\d{8}|\d{4}-\d\d-\d\d))?(-v\d+:\d+)?(\[\w+\])?$")
        .unwrap()
});

/// Tokens that stay in the cache for an hour cost this many times as much as input.
const HOUR_CACHE_FACTOR: f64 = 2.0;

#[derive(Deserialize)]
struct PriceTable {
    date: civil::Date,
    models: BTreeMap<String, ModelPrices>,
}

/// In US dollars for a million tokens. Cached tokens without a price of their own cost as much as
/// input.
#[derive(Debug, Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ModelPrices {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    /// How many times as much a request costs in the provider's fast mode.
    fast_factor: Option<f64>,
    pub context_window: Option<u64>,
    long: Option<LongPrices>,
}

/// The prices of a whole request whose input is larger than `above` tokens.
#[derive(Debug, Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct LongPrices {
    above: u64,
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl ModelPrices {
    /// Returns the cost of one request. `hour_cache_tokens` are among its cache writes. Returns
    /// `None` for a request in fast mode if that has no price.
    pub fn cost(&self, tokens: Tokens, hour_cache_tokens: u64, is_fast: bool) -> Option<f64> {
        let prices = match self.long.filter(|long| tokens.whole_input() > long.above) {
            Some(LongPrices { input, output, cache_read, cache_write, .. }) => {
                Self { input, output, cache_read, cache_write, ..*self }
            }
            None => *self,
        };
        let hour = hour_cache_tokens.min(tokens.cache_write_tokens);
        let cost = prices
            .cost_of_sum(Tokens { cache_write_tokens: tokens.cache_write_tokens - hour, ..tokens })
            + hour as f64 * prices.input * HOUR_CACHE_FACTOR / 1e6;
        Some(if is_fast { cost * self.fast_factor? } else { cost })
    }

    /// Returns the cost of the tokens of several requests, at the prices of short requests.
    pub fn cost_of_sum(&self, tokens: Tokens) -> f64 {
        let parts = [
            (tokens.input_tokens, self.input),
            (tokens.output_tokens, self.output),
            (tokens.cache_read_tokens, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write_tokens, self.cache_write.unwrap_or(self.input)),
        ];
        parts.iter().map(|&(count, price)| count as f64 * price).sum::<f64>() / 1e6
    }

    fn is_valid(&self) -> bool {
        let long = self.long.iter().flat_map(|long| {
            [Some(long.input), Some(long.output), long.cache_read, long.cache_write]
        });
        let own = [
            Some(self.input),
            Some(self.output),
            self.cache_read,
            self.cache_write,
            self.fast_factor,
        ];
        own.into_iter().chain(long).flatten().all(is_valid_amount)
    }
}

/// The day on which the built-in prices were current.
pub fn prices_date() -> civil::Date {
    BUILT_IN.date
}

/// Finds a model by its exact name, or else by its name without what providers put around it. A
/// name that only begins like a known one is not found, since `gpt-5-pro` is not `gpt-5`.
fn find(table: &BTreeMap<String, ModelPrices>, model: &str) -> Option<ModelPrices> {
    let bare = |name: &str| AROUND_NAME.replace_all(&name.to_lowercase(), "").replace('.', "-");
    let wanted = bare(model);
    let similar = || table.iter().find(|(name, _)| bare(name) == wanted).map(|(_, prices)| prices);
    table.get(model).or_else(similar).copied()
}

impl Config {
    pub fn prices_of(&self, model: &str) -> Option<ModelPrices> {
        let built_in = find(&BUILT_IN.models, model);
        let with_window = |own: ModelPrices| ModelPrices {
            context_window: own.context_window.or(built_in.and_then(|known| known.context_window)),
            ..own
        };
        find(&self.prices, model).map(with_window).or(built_in)
    }

    pub(super) fn prices_fault(&self) -> Option<String> {
        let (model, _) = self.prices.iter().find(|(_, prices)| !prices.is_valid())?;
        Some(format!("[prices.{model:?}]: a price must be from 0 to a million"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input_price(config: &Config, model: &str) -> Option<f64> {
        config.prices_of(model).map(|prices| prices.input)
    }

    #[test]
    fn a_model_is_found_under_any_provider_s_name_but_never_by_its_start() {
        let text = "[prices.GPT-5]\ninput = 7\noutput = 1";
        let config = Config::parse("config.toml".as_ref(), text).unwrap();
        for name in [
            "claude-haiku-4-5-20251001",
            "anthropic/claude-haiku-4.5",
            "us.anthropic.claude-haiku-4-5-20251001-v1:0",
            "claude-haiku-4-5@20251001",
            "claude-haiku-4-5[1m]",
        ] {
            assert_eq!(input_price(&config, name), Some(1.0), "{name}");
        }
        assert_eq!(input_price(&config, "openai/gpt-5-2025-08-07"), Some(7.0));
        assert_eq!(input_price(&config, "gpt-5-ultra"), None);
        assert!(BUILT_IN.models.values().all(ModelPrices::is_valid));
    }

    #[test]
    fn a_name_with_a_dot_and_no_quotes_gets_an_error_that_says_so() {
        let text = "[prices.gemini-2.5-flash]\ninput = 7\noutput = 1";
        let error = Config::parse("config.toml".as_ref(), text).err().unwrap();
        assert!(error.message.contains("needs quotes"), "{error}");
    }

    #[test]
    fn a_long_request_an_hour_s_cache_and_fast_mode_cost_more() {
        let text = "input = 1\noutput = 10\ncache_write = 1.25\nlong = { above = 2000000, input = 3, output = 10 }";
        let prices: ModelPrices = toml::from_str(text).unwrap();
        let tokens = |input_tokens| Tokens {
            input_tokens,
            cache_write_tokens: 1_000_000,
            ..Tokens::default()
        };
        assert_eq!(prices.cost(tokens(1_000_000), 0, false), Some(2.25));
        assert_eq!(prices.cost(tokens(1_000_000), 1_000_000, false), Some(3.0));
        assert_eq!(prices.cost(tokens(2_000_000), 0, false), Some(9.0));
        assert_eq!(prices.cost(tokens(1), 0, true), None);
    }
}
