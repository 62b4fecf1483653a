//! Every call of a model is reserved first, so the day's ceiling holds across crashes.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::config::Config;
use crate::llm::{Model, Question, Usage};
use crate::model::{ErrorKind, Result, Spend};
use crate::store::Store;

const MILLION: f64 = 1e6;
/// What a call counts for where no prices are set.
const CENT: i64 = 10_000;

fn budget(config: &Config) -> i64 {
    (config.drift.daily_budget_usd * MILLION).round() as i64
}

fn dollars(amount: i64) -> f64 {
    amount as f64 / MILLION
}

/// The error is `Limit` if the day's ceiling could be passed.
pub async fn ask(
    store: &Store,
    config: &Config,
    model: &Model<'_>,
    question: &Question<'_>,
) -> Result<String> {
    // With no key there is no call to pay for.
    model.key()?;
    let cost = |usage: Usage| {
        let prices = model.settings.prices(model.tier);
        let amount = prices
            .map(|prices| usage.input as f64 * prices.input + usage.output as f64 * prices.output);
        amount.map_or(CENT, |amount| amount.ceil().min(1e13) as i64)
    };
    let most = cost(model.bound(question));
    let Some(reservation) = store.reserve(&model.name(), most, budget(config))? else {
        let left = today(store, config)?.remaining_usd;
        return Err(ErrorKind::Limit.because(format!(
            "the call could cost ${:.4}, and ${left:.4} is left of today's `daily_budget_usd`",
            dollars(most)
        )));
    };
    crate::hooks::at("reserved").await;
    let answer = model.ask(question).await;
    if let Some(Err(error)) = answer.usage.map(|usage| store.settle_spend(reservation, cost(usage)))
    {
        tracing::warn!("a call stays at its reservation: {error}");
    }
    answer.text
}

pub fn today(store: &Store, config: &Config) -> Result<Spend> {
    let (calls, spent, reserved) = store.spent_today()?;
    Ok(Spend {
        day: Timestamp::now().to_zoned_datetime(TimeZone::UTC).date(),
        calls,
        spent_usd: dollars(spent),
        reserved_usd: dollars(reserved),
        budget_usd: config.drift.daily_budget_usd,
        remaining_usd: dollars((budget(config) - spent).max(0)),
    })
}
