//! The only code that calls a model. Each call sends one question and gets one answer, with no
//! tools.

mod agent;
mod api;
mod truncation;

use secrecy::SecretString;

use crate::config::{Config, LlmSettings, Provider, Tier, required_secret, secret};
use crate::model::{Error, ErrorKind, Result};

pub struct Question<'a> {
    pub instructions: &'a str,
    pub material: &'a str,
}

#[derive(Debug, Clone, Copy)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
}

/// The result of a call. `usage` can be set even if `text` is an error, because a truncated or
/// refused answer still costs money.
pub struct Answer {
    /// The error's kind is `Timeout` if no answer came in time.
    pub text: Result<String>,
    pub usage: Option<Usage>,
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        Self { text: Err(error), usage: None }
    }
}

pub struct Model<'a> {
    config: &'a Config,
    pub settings: &'a LlmSettings,
    pub tier: Tier,
}

impl<'a> Model<'a> {
    /// Returns `None` if no model is configured.
    pub fn of(config: &'a Config, tier: Tier) -> Option<Self> {
        Some(Self { config, settings: config.llm.as_ref()?, tier })
    }

    pub fn name(&self) -> String {
        let LlmSettings { provider, .. } = self.settings;
        match (provider, self.settings.model(self.tier)) {
            (Provider::Agent, None) => self.settings.agent().to_owned(),
            (Provider::Agent, Some(model)) => format!("{}/{model}", self.settings.agent()),
            (_, model) => format!("{provider}/{}", model.unwrap_or_default()),
        }
    }

    /// Returns the API key. Fails if the provider needs a key and there is none.
    pub fn key(&self) -> Result<Option<SecretString>> {
        let file = self.settings.key_file.as_deref();
        self.settings.key_variable().map_or_else(
            || secret(None, file),
            |variable| required_secret(variable, file).map(Some),
        )
    }

    /// Returns an upper bound on the tokens that a question can use. The bound counts bytes,
    /// because no token is shorter than a byte.
    pub fn max_usage(&self, question: &Question) -> Usage {
        // An agent adds its own system prompt.
        let added = if self.settings.provider == Provider::Agent { 12_000 } else { 100 };
        let input = (question.instructions.len() + question.material.len() + added) as u64;
        Usage { input, output: self.settings.max_output_tokens.into() }
    }

    pub async fn ask(&self, question: &Question<'_>) -> Answer {
        let answer = match self.settings.provider {
            Provider::Anthropic => api::anthropic(self, question).await,
            Provider::Openai => api::openai(self, question).await,
            Provider::Agent => agent::ask(self, question).await,
        };
        let Answer { text, usage } = answer.unwrap_or_else(Answer::from);
        let cut = usage
            .filter(|_| self.settings.provider != Provider::Agent)
            .and_then(|usage| truncation::error(question, usage.input));
        Answer { text: cut.map_or(text, Err), usage }
    }
}

fn service_error(why: impl std::fmt::Display) -> Error {
    ErrorKind::Service.because(why.to_string().chars().take(400).collect::<String>())
}

/// Parses the usage that Anthropic's API and Claude Code report. Both list the cached input tokens
/// separately, so those tokens are added to the input.
fn anthropic_usage(usage: &serde_json::Value) -> Option<Usage> {
    let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"]
        .into_iter()
        .filter_map(|field| usage[field].as_u64());
    Some(Usage {
        input: cached.fold(usage["input_tokens"].as_u64()?, u64::saturating_add),
        output: usage["output_tokens"].as_u64()?,
    })
}
