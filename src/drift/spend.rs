//! Enforces the daily budget for model calls. The cost of each call is reserved in the store first,
//! so the budget holds even across crashes.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::config::Config;
use crate::llm::{Model, Question, Usage};
use crate::model::{ErrorKind, Result, Spend};
use crate::store::Store;

const MILLION: f64 = 1e6;
/// The assumed cost of a call if no prices are set: one cent, in millionths of a dollar.
const CENT: i64 = 10_000;

fn budget(config: &Config) -> i64 {
    (config.drift.daily_budget_usd * MILLION).round() as i64
}

fn dollars(amount: i64) -> f64 {
    amount as f64 / MILLION
}

/// Asks the model and records the cost. Fails with `Limit` if the call could exceed the daily
/// budget.
pub async fn ask(
    store: &Store,
    config: &Config,
    model: &Model<'_>,
    question: &Question<'_>,
) -> Result<String> {
    // Check the key first, so that nothing is reserved for a call that cannot be made.
    model.key()?;
    let cost = |usage: Usage| {
        let prices = model.settings.prices(model.tier);
        let amount = prices
            .map(|prices| usage.input as f64 * prices.input + usage.output as f64 * prices.output);
        amount.map_or(CENT, |amount| amount.ceil().min(1e13) as i64)
    };
    let max_cost = cost(model.max_usage(question));
    let Some(reservation) = store.reserve(&model.name(), max_cost, budget(config))? else {
        let left = today(store, config)?.remaining_usd;
        return Err(ErrorKind::Limit.because(format!(
            "the call could cost ${:.4}, and ${left:.4} is left of today's `daily_budget_usd`",
            dollars(max_cost)
        )));
    };
    crate::hooks::at("reserved").await;
    let answer = model.ask(question).await;
    if let Some(Err(error)) = answer.usage.map(|usage| store.settle_spend(reservation, cost(usage)))
    {
        tracing::warn!(
            "cannot record a model call's real cost, so the reserved amount counts: {error}"
        );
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
