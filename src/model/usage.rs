//! The tokens that agents have used, and what those tokens cost.

use std::ops::AddAssign;

use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};

use super::{JobId, MessageId, SessionId, Skipped};

/// Follows a name in `unpriced_models` if only that model's fast mode has no price.
pub const IN_FAST_MODE: &str = " in fast mode";

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Tokens {
    /// Without the tokens that were read from the cache or written to it.
    pub input_tokens: u64,
    /// With the tokens of the model's reasoning.
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
}

impl Tokens {
    /// The size of a request's whole input, which is what fills the context window.
    pub fn whole_input(self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_read_tokens)
            .saturating_add(self.cache_write_tokens)
    }

    pub fn total(self) -> u64 {
        self.whole_input().saturating_add(self.output_tokens)
    }

    /// Applies `combine` to each of the four counts.
    pub fn zip_with(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input_tokens: combine(self.input_tokens, other.input_tokens),
            output_tokens: combine(self.output_tokens, other.output_tokens),
            cache_read_tokens: combine(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: combine(self.cache_write_tokens, other.cache_write_tokens),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        *self = self.zip_with(more, u64::saturating_add);
    }
}

/// A sum of tokens, and its cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Usage {
    #[serde(flatten)]
    pub tokens: Tokens,
    /// In US dollars. Null if one of the models has no price.
    pub cost_usd: Option<f64>,
    /// The cost of the models that have a price.
    pub priced_cost_usd: f64,
    pub unpriced_models: Vec<String>,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            tokens: Tokens::default(),
            cost_usd: Some(0.0),
            priced_cost_usd: 0.0,
            unpriced_models: Vec::new(),
        }
    }
}

impl Usage {
    /// `cost` is `None` if the model has no price.
    pub fn add(&mut self, tokens: Tokens, model: &str, cost: Option<f64>) {
        self.tokens += tokens;
        match cost {
            Some(cost) => self.priced_cost_usd += cost,
            None if self.unpriced_models.iter().any(|known| known == model) => {}
            None => self.unpriced_models.push(model.to_owned()),
        }
        self.cost_usd = self.unpriced_models.is_empty().then_some(self.priced_cost_usd);
    }

    /// Says what the settings need so that `unpriced_models` get a price.
    pub fn pricing_advice(&self) -> &'static str {
        if self.unpriced_models.iter().any(|name| name.ends_with(IN_FAST_MODE)) {
            "a [prices.\"MODEL\"] table in the settings gives all of a model's prices, and `fast_factor` for its fast mode"
        } else {
            "a [prices.\"MODEL\"] table in the settings gives `input` and `output`, in dollars for a million tokens"
        }
    }

    /// The cost in a few characters: `$1.20`, `unpriced`, or `$1.20+?` if only a part has a price.
    pub fn short_cost(&self) -> String {
        match self.cost_usd {
            Some(cost) => dollars(cost),
            None if self.priced_cost_usd == 0.0 => "unpriced".to_owned(),
            None => format!("{}+?", dollars(self.priced_cost_usd)),
        }
    }
}

impl<'a> std::iter::Sum<&'a Self> for Usage {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.add(part.tokens, "", Some(part.priced_cost_usd));
            part.unpriced_models.iter().for_each(|model| sum.add(Tokens::default(), model, None));
        }
        sum
    }
}

/// Formats an amount in cents, or more exactly if it would otherwise look like nothing.
pub fn dollars(amount: f64) -> String {
    match amount {
        0.0 | 0.1.. => format!("${amount:.2}"),
        0.001.. => format!("${amount:.3}"),
        _ => "<$0.001".to_owned(),
    }
}

string_enum! {
    pub enum UsageGroup { Session, Job, Day, Model, DayAndSession }
}

/// The usage of one session, job, day or model. The fields that name other groups are null.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct UsageRow {
    /// Also null in the row for an agent's conversations that belong to no session.
    pub session: Option<String>,
    pub session_id: Option<SessionId>,
    pub agent: Option<String>,
    #[schema(value_type = Option<MessageId>)]
    pub job: Option<JobId>,
    #[schema(value_type = Option<String>, format = Date)]
    pub day: Option<civil::Date>,
    pub model: Option<String>,
    /// How many requests to a model the row covers.
    pub requests: u64,
    #[serde(flatten)]
    pub usage: Usage,
    /// Further usage that the agent has recorded only as part of a total, as Claude Code does with
    /// compactions. It is not included in the other fields.
    pub extra: Option<Usage>,
}

impl UsageRow {
    /// Names the row for a person.
    pub fn label(&self, by: UsageGroup) -> String {
        let label = match by {
            UsageGroup::Session => self
                .session
                .clone()
                .or(self.agent.as_ref().map(|agent| format!("({agent}, no session)"))),
            UsageGroup::Job => self
                .job
                .as_ref()
                .map(|job| format!("{job} ({})", self.session.as_deref().unwrap_or_default())),
            UsageGroup::Day => self.day.map(|day| day.to_string()),
            UsageGroup::Model => self.model.clone(),
            UsageGroup::DayAndSession => {
                Some(format!("{} {}", self.label(UsageGroup::Day), self.label(UsageGroup::Session)))
            }
        };
        label.unwrap_or_else(|| format!("(no {by})"))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct UsageReport {
    pub rows: Vec<UsageRow>,
    /// The day on which the built-in prices were current.
    #[schema(value_type = String, format = Date)]
    pub prices_date: civil::Date,
    /// The agents among the sessions whose records hold no usage.
    pub agents_without_usage: Vec<String>,
    pub skipped: Skipped,
}

/// What `list` shows of a session's usage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SessionUsage {
    #[serde(flatten)]
    pub usage: Usage,
    /// The model of the current conversation's latest request.
    pub model: Option<String>,
    /// The size of that request's input.
    pub context_tokens: Option<u64>,
    /// Null if neither the records nor the prices give the size of the model's context window.
    pub context_percent: Option<u64>,
    /// The limits of the agent's account, as last recorded. Windows that have ended are left out.
    pub limits: Vec<LimitWindow>,
}

impl SessionUsage {
    /// How full the context is: `42%`, or `84k` tokens if the window's size is not known.
    pub fn short_context(&self) -> String {
        match (self.context_percent, self.context_tokens) {
            (Some(percent), _) => format!("{percent}%"),
            (None, Some(tokens)) => format!("{}k", tokens.div_ceil(1_000)),
            (None, None) => String::new(),
        }
    }
}

/// How much an account has used of its allowance for a period, such as five hours or a week.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LimitWindow {
    pub used_percent: f64,
    pub window_minutes: Option<u64>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub resets_at: Option<Timestamp>,
    #[schema(value_type = String, format = DateTime)]
    pub recorded_at: Timestamp,
}

impl LimitWindow {
    /// For example `42% of 5h (resets Mon 17:30)`.
    pub fn summary(&self) -> String {
        let period = match self.window_minutes {
            None => "a limit".to_owned(),
            Some(minutes) if minutes % 1_440 == 0 => format!("{}d", minutes / 1_440),
            Some(minutes) if minutes % 60 == 0 => format!("{}h", minutes / 60),
            Some(minutes) => format!("{minutes}m"),
        };
        let reset = self.resets_at.map(|at| super::time::local(at, " (resets %a %R)"));
        format!("{:.0}% of {period}{}", self.used_percent, reset.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_without_a_price_never_looks_free() {
        let (mut usage, tokens) = (Usage::default(), Tokens::default());
        usage.add(tokens, "mine", None);
        assert_eq!((usage.cost_usd, &*usage.short_cost()), (None, "unpriced"));
        usage.add(tokens, "known", Some(0.0042));
        let sum: Usage = [&usage, &usage].into_iter().sum();
        assert_eq!((sum.cost_usd, &*sum.short_cost()), (None, "$0.008+?"));
        assert_eq!(sum.unpriced_models, ["mine"]);
    }
}
