//! The settings for models, the drift check and jobs. `docs/drift.md` and `docs/jobs.md` explain
//! each setting.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Config;
use super::secret::{is_variable, url_fault};
use crate::model::string_enum;

string_enum! {
    pub enum Provider { Agent, Anthropic, Openai }
}

string_enum! {
    pub enum Tier { Fast, Balanced, Capable }
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LlmSettings {
    pub provider: Provider,
    /// For the `agent` provider: the name of a profile or of a table `[agents.NAME]`.
    pub agent: Option<String>,
    pub url: Option<Url>,
    pub key_env: Option<String>,
    pub key_file: Option<PathBuf>,
    pub model: Option<String>,
    pub fast: Option<String>,
    pub balanced: Option<String>,
    pub capable: Option<String>,
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    /// Prices by model name, for models that differ from `input_price` and `output_price`.
    #[serde(default)]
    pub prices: BTreeMap<String, Prices>,
    #[serde(default = "default_timeout", with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(default = "default_max_output_tokens")]
    pub max_output_tokens: u32,
}

/// A model's prices, in US dollars per million tokens.
#[derive(Debug, Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
}

fn default_timeout() -> Duration {
    Duration::from_secs(30)
}

fn default_max_output_tokens() -> u32 {
    4_096
}

impl LlmSettings {
    /// The model for a tier. `None` lets the agent choose its own model.
    pub fn model(&self, tier: Tier) -> Option<&str> {
        let own = match tier {
            Tier::Fast => &self.fast,
            Tier::Balanced => &self.balanced,
            Tier::Capable => &self.capable,
        };
        [own, &self.model, &self.balanced, &self.capable, &self.fast]
            .into_iter()
            .find_map(Option::as_deref)
    }

    pub fn prices(&self, tier: Tier) -> Option<Prices> {
        let usual =
            self.input_price.zip(self.output_price).map(|(input, output)| Prices { input, output });
        self.model(tier).and_then(|model| self.prices.get(model).copied()).or(usual)
    }

    pub fn key_variable(&self) -> Option<&str> {
        self.key_env
            .as_deref()
            .or((self.provider == Provider::Anthropic).then_some("ANTHROPIC_API_KEY"))
    }

    pub fn agent(&self) -> &str {
        self.agent.as_deref().unwrap_or("claude")
    }

    fn fault(&self, config: &Config) -> Option<String> {
        let mut prices = self
            .prices
            .values()
            .flat_map(|prices| [prices.input, prices.output])
            .chain(self.input_price)
            .chain(self.output_price);
        let keyed = self.key_variable().is_some() || self.key_file.is_some();
        // A server on the local network often has no TLS. Plain HTTP is allowed if no key or login
        // is sent.
        let must_be_secure =
            |url: &&Url| keyed || url.scheme() != "http" || !url.username().is_empty();
        let fault = if let Some(fault) =
            self.url.as_ref().filter(must_be_secure).and_then(url_fault)
        {
            &format!("`url` {fault}")
        } else if self.provider == Provider::Openai && self.url.is_none() {
            "the openai provider needs a `url`, such as \"https://api.openai.com/v1\""
        } else if self.provider != Provider::Agent && self.model(Tier::Balanced).is_none() {
            "this provider needs a `model`"
        } else if self.provider == Provider::Agent
            && !["claude", "codex"].contains(&&*config.profile_name(self.agent()))
        {
            "`agent` must be claude or codex, or a table [agents.NAME] with one of those profiles"
        } else if self.input_price.is_some() != self.output_price.is_some() {
            "set both `input_price` and `output_price`, or neither"
        } else if !prices.all(is_valid_amount) {
            "a price must be from 0 to a million"
        } else if self.key_env.as_deref().is_some_and(|name| !is_variable(name)) {
            "`key_env` must be the name of a variable, not the key"
        } else if self.timeout.is_zero() || self.timeout > Duration::from_hours(1) {
            "`timeout` must be more than 0 and at most an hour"
        } else {
            return None;
        };
        Some(format!("[llm]: {fault}"))
    }
}

pub(super) fn is_valid_amount(amount: f64) -> bool {
    (0.0..=1e6).contains(&amount)
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriftSettings {
    pub tier: Tier,
    pub daily_budget_usd: f64,
    pub max_files: usize,
    pub max_file_bytes: u32,
    pub max_file_lines: usize,
    pub max_tokens: usize,
}

impl Default for DriftSettings {
    fn default() -> Self {
        Self {
            tier: Tier::Balanced,
            daily_budget_usd: 1.0,
            max_files: 5,
            max_file_bytes: 80 << 10,
            max_file_lines: 2_000,
            max_tokens: 50_000,
        }
    }
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ProjectSettings {
    pub id: String,
    pub root: PathBuf,
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct JobSettings {
    #[serde(with = "humantime_serde")]
    pub max_time: Duration,
    #[serde(with = "humantime_serde")]
    pub max_quiet: Duration,
    pub retries: u32,
}

impl Default for JobSettings {
    fn default() -> Self {
        Self { max_time: Duration::from_hours(4), max_quiet: Duration::from_mins(30), retries: 2 }
    }
}

pub(super) fn fault(config: &Config) -> Option<String> {
    let twice = |(at, project): (usize, &ProjectSettings)| {
        let again = config.project[..at].iter().any(|other| other.id == project.id);
        again.then(|| format!("[[project]] {:?} is there twice", project.id))
    };
    let budget = (!is_valid_amount(config.drift.daily_budget_usd))
        .then(|| "`drift.daily_budget_usd` must be from 0 to a million".to_owned());
    budget
        .or_else(|| config.llm.as_ref()?.fault(config))
        .or_else(|| config.project.iter().enumerate().find_map(twice))
}
