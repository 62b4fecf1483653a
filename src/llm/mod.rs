//! The only code that asks a model: one question, no tools, one answer.

mod agent;
mod api;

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

/// An answer that is cut off or refused has been paid for all the same.
pub struct Answer {
    /// The error is `Timeout` if no answer came in time.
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
    /// `None` where none is configured.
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

    /// It is an error if one is needed and missing.
    pub fn key(&self) -> Result<Option<SecretString>> {
        let file = self.settings.key_file.as_deref();
        self.settings.key_variable().map_or_else(
            || secret(None, file),
            |variable| required_secret(variable, file).map(Some),
        )
    }

    /// The most that a question can use. No token is shorter than a byte.
    pub fn bound(&self, question: &Question) -> Usage {
        // An agent adds a prompt of its own.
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
        answer.unwrap_or_else(Answer::from)
    }
}

fn failed(why: impl std::fmt::Display) -> Error {
    ErrorKind::Service.because(why.to_string().chars().take(400).collect::<String>())
}

/// As Anthropic's API and Claude Code report it, with the cached tokens apart.
fn anthropic_usage(usage: &serde_json::Value) -> Option<Usage> {
    let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"]
        .into_iter()
        .filter_map(|field| usage[field].as_u64());
    Some(Usage {
        input: cached.fold(usage["input_tokens"].as_u64()?, u64::saturating_add),
        output: usage["output_tokens"].as_u64()?,
    })
}
