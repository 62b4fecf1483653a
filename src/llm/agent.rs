//! Asks a model through the user's own Claude Code or Codex, which runs in print mode, with no
//! tools, in an empty folder.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::{Answer, Model, Question, Usage, anthropic_usage, service_error};
use crate::config;
use crate::model::{Environment, ErrorKind, Result};
use crate::process::{Finished, Run};

const CLAUDE_ARGUMENTS: &str = "--print --output-format json --strict-mcp-config --safe-mode \
    --no-session-persistence --disable-slash-commands --tools=";
/// Codex has no switch that turns off `apply_patch`, so the read-only sandbox is what refuses that
/// tool.
const CODEX_ARGUMENTS: &str = "exec --json --ephemeral --skip-git-repo-check --sandbox read-only \
    -c approval_policy=\"never\" -c web_search=\"disabled\"";
const CODEX_DISABLED_FEATURES: &str = "shell_tool unified_exec view_image multi_agent apps plugins hooks \
    goals sleep_tool image_generation browser_use computer_use tool_suggest";

struct Program<'a> {
    model: &'a Model<'a>,
    command: Vec<OsString>,
    env: Environment,
    folder: &'a Path,
    deadline: Instant,
}

pub async fn ask(model: &Model<'_>, question: &Question<'_>) -> Result<Answer> {
    let (name, mut env) = (model.settings.agent(), Environment::current());
    let (profile, agent_settings) =
        (model.config.profile_name(name), model.config.agent(name).cloned().unwrap_or_default());
    // If an agent's tool started the daemon, the environment holds that agent's variables.
    env.remove(|name| name == "CLAUDECODE" || name.starts_with("CODEX_SANDBOX"));
    agent_settings
        .env
        .iter()
        .for_each(|(name, config::EnvValue::Text(value))| env.set(name, value));
    let scratch = tempfile::tempdir()
        .map_err(|error| service_error(format!("cannot make a scratch folder: {error}")))?;
    let command =
        agent_settings.command.map_or_else(|| vec![(&profile).into()], |words| words.as_program());
    let deadline = Instant::now() + model.settings.timeout;
    let program = Program { model, command, env, folder: scratch.path(), deadline };
    if profile == "codex" { program.codex(question).await } else { program.claude(question).await }
}

impl Program<'_> {
    async fn run(&self, arguments: Vec<String>, input: &str) -> Result<Finished> {
        let command: Vec<_> =
            self.command.iter().cloned().chain(arguments.into_iter().map(Into::into)).collect();
        let deadline = self.deadline.saturating_duration_since(Instant::now());
        let run = Run {
            command: &command,
            input: input.as_bytes(),
            folder: Some(self.folder),
            env: Some(&self.env),
            deadline,
            ..Run::default()
        };
        let name = self.model.settings.agent();
        let finished = run
            .finish()
            .await
            .map_err(|error| service_error(format!("cannot run {name}: {error}")))?;
        match finished.timed_out() {
            true => Err(ErrorKind::Timeout.because(format!("{name} did not answer in time"))),
            false => Ok(finished),
        }
    }

    fn arguments(&self, words: &str) -> Vec<String> {
        let model =
            self.model.settings.model(self.model.tier).map(|model| format!("--model={model}"));
        words.split_whitespace().map(str::to_owned).chain(model).collect()
    }

    fn no_answer_error(&self, finished: &Finished) -> crate::model::Error {
        let message = finished.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("");
        service_error(format!("{} gave no answer: {message}", self.model.settings.agent()))
    }

    async fn claude(mut self, question: &Question<'_>) -> Result<Answer> {
        // Even with no tools, Claude Code would read any file that the material names as `@path`.
        self.env.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        self.env.set(
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
            self.model.settings.max_output_tokens.to_string(),
        );
        let mut arguments = self.arguments(CLAUDE_ARGUMENTS);
        arguments.push(format!("--system-prompt={}", question.instructions));
        let finished = self.run(arguments, question.material).await?;
        let reply: Value =
            serde_json::from_str(&finished.stdout).map_err(|_| self.no_answer_error(&finished))?;
        // With `verbose` in its settings, Claude Code prints an array of all messages.
        let reply = reply.as_array().and_then(|all| all.last()).unwrap_or(&reply);
        let result = reply["result"].as_str().ok_or_else(|| self.no_answer_error(&finished))?;
        let complete = reply["is_error"] == false && reply["stop_reason"] == "end_turn";
        let text = if complete {
            Ok(result.to_owned())
        } else {
            Err(service_error(format!("Claude Code says: {result}")))
        };
        Ok(Answer { text, usage: anthropic_usage(&reply["usage"]).filter(|usage| usage.input > 0) })
    }

    async fn codex(self, question: &Question<'_>) -> Result<Answer> {
        let listed = self.run(["mcp", "list", "--json"].map(str::to_owned).into(), "").await?;
        let servers: Vec<Value> =
            serde_json::from_str(&listed.stdout).map_err(|_| self.no_answer_error(&listed))?;
        let servers = servers
            .iter()
            .filter_map(|server| Some(format!("mcp_servers.{}.enabled", server["name"].as_str()?)));
        let features =
            CODEX_DISABLED_FEATURES.split_whitespace().map(|feature| format!("features.{feature}"));
        let mut arguments = self.arguments(CODEX_ARGUMENTS);
        arguments.extend(
            features
                .chain(servers)
                .flat_map(|setting| ["-c".to_owned(), format!("{setting}=false")]),
        );
        arguments.push("-".to_owned());
        let finished = self
            .run(arguments, &format!("{}\n\n{}", question.instructions, question.material))
            .await?;

        let events: Vec<Value> = finished.stdout.lines().flat_map(serde_json::from_str).collect();
        let last = |kind: &str| {
            events.iter().rfind(|event| event["type"] == kind || event["item"]["type"] == kind)
        };
        let Some(completed) = last("turn.completed") else {
            let message = last("turn.failed").and_then(|event| event["error"]["message"].as_str());
            return Err(message.map_or_else(
                || self.no_answer_error(&finished),
                |message| service_error(format!("Codex says: {message}")),
            ));
        };
        let text = last("agent_message").and_then(|event| event["item"]["text"].as_str());
        let usage = completed["usage"]["input_tokens"]
            .as_u64()
            .zip(completed["usage"]["output_tokens"].as_u64());
        Ok(Answer {
            text: text.map(str::to_owned).ok_or_else(|| self.no_answer_error(&finished)),
            usage: usage
                .filter(|(input, _)| *input > 0)
                .map(|(input, output)| Usage { input, output }),
        })
    }
}
