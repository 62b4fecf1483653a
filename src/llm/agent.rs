//! The user's own Claude Code or Codex, in print mode, with no tools, in an empty folder.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use serde_json::Value;

use super::{Answer, Model, Question, Usage, anthropic_usage, failed};
use crate::config;
use crate::model::{Environment, ErrorKind, Result};
use crate::process::{Finished, Run};

const CLAUDE: &str = "--print --output-format json --strict-mcp-config --safe-mode \
    --no-session-persistence --disable-slash-commands --tools=";
/// It has no switch for `apply_patch`, which the sandbox then refuses.
const CODEX: &str = "exec --json --ephemeral --skip-git-repo-check --sandbox read-only \
    -c approval_policy=\"never\" -c web_search=\"disabled\"";
const CODEX_FEATURES: &str = "shell_tool unified_exec view_image multi_agent apps plugins hooks \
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
    let (profile, own) =
        (model.config.profile_name(name), model.config.agent(name).cloned().unwrap_or_default());
    // The daemon may have been started by an agent's tool.
    env.remove(|name| name == "CLAUDECODE" || name.starts_with("CODEX_SANDBOX"));
    own.env.iter().for_each(|(name, config::Value::Text(value))| env.set(name, value));
    let scratch = tempfile::tempdir()
        .map_err(|error| failed(format!("cannot make a scratch folder: {error}")))?;
    let command = own.command.map_or_else(|| vec![(&profile).into()], |words| words.as_program());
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
        };
        let name = self.model.settings.agent();
        let finished =
            run.finish().await.map_err(|error| failed(format!("cannot run {name}: {error}")))?;
        match finished.timed_out() {
            true => Err(ErrorKind::Timeout.because(format!("{name} has not answered in time"))),
            false => Ok(finished),
        }
    }

    fn arguments(&self, words: &str) -> Vec<String> {
        let model =
            self.model.settings.model(self.model.tier).map(|model| format!("--model={model}"));
        words.split_whitespace().map(str::to_owned).chain(model).collect()
    }

    fn silent(&self, finished: &Finished) -> crate::model::Error {
        let said = finished.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("");
        failed(format!("{} has given no answer: {said}", self.model.settings.agent()))
    }

    async fn claude(mut self, question: &Question<'_>) -> Result<Answer> {
        // Even with no tools, it would read any file that the material names as `@path`.
        self.env.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        self.env.set(
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
            self.model.settings.max_output_tokens.to_string(),
        );
        let mut arguments = self.arguments(CLAUDE);
        arguments.push(format!("--system-prompt={}", question.instructions));
        let finished = self.run(arguments, question.material).await?;
        let reply: Value =
            serde_json::from_str(&finished.stdout).map_err(|_| self.silent(&finished))?;
        // With `verbose` in its settings, it prints every message.
        let reply = reply.as_array().and_then(|all| all.last()).unwrap_or(&reply);
        let result = reply["result"].as_str().ok_or_else(|| self.silent(&finished))?;
        let whole = reply["is_error"] == false && reply["stop_reason"] == "end_turn";
        let text = if whole {
            Ok(result.to_owned())
        } else {
            Err(failed(format!("Claude Code says: {result}")))
        };
        Ok(Answer { text, usage: anthropic_usage(&reply["usage"]).filter(|usage| usage.input > 0) })
    }

    async fn codex(self, question: &Question<'_>) -> Result<Answer> {
        let listed = self.run(["mcp", "list", "--json"].map(str::to_owned).into(), "").await?;
        let servers: Vec<Value> =
            serde_json::from_str(&listed.stdout).map_err(|_| self.silent(&listed))?;
        let servers = servers
            .iter()
            .filter_map(|server| Some(format!("mcp_servers.{}.enabled", server["name"].as_str()?)));
        let features =
            CODEX_FEATURES.split_whitespace().map(|feature| format!("features.{feature}"));
        let mut arguments = self.arguments(CODEX);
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
            let said = last("turn.failed").and_then(|event| event["error"]["message"].as_str());
            return Err(said.map_or_else(
                || self.silent(&finished),
                |said| failed(format!("Codex says: {said}")),
            ));
        };
        let text = last("agent_message").and_then(|event| event["item"]["text"].as_str());
        let usage = completed["usage"]["input_tokens"]
            .as_u64()
            .zip(completed["usage"]["output_tokens"].as_u64());
        Ok(Answer {
            text: text.map(str::to_owned).ok_or_else(|| self.silent(&finished)),
            usage: usage
                .filter(|(input, _)| *input > 0)
                .map(|(input, output)| Usage { input, output }),
        })
    }
}
