//! The MCP tools `spawn`, `stop` and `answer`, which are offered only if `[mcp] allow` names them.

use std::path::PathBuf;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::results::Agent;
use super::tool_call::Context;
use super::{Server, error_text, folder_or_own};
use crate::api::{self, Answered, SessionRef, Spawned};
use crate::model::{DialogAnswer, RequestId, SpawnRequest, StopMethod, Stopped};

#[derive(Deserialize, JsonSchema)]
struct Spawn {
    name: String,
    /// The agent to start: claude, codex, gemini or opencode (default: the project's agent).
    #[serde(default)]
    #[schemars(with = "String", skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    /// The new agent's folder (default: your own folder).
    cwd: Option<PathBuf>,
    /// Give the new agent its own git worktree, on this branch.
    worktree: Option<String>,
    /// The branch, tag or commit at which that branch starts (default: the project's base).
    base: Option<String>,
    /// Open the new agent beside you in tmux: `window` or `split` (default: a tmux session of its own).
    place: Option<String>,
    /// Tags by which `send_several` and `wait_several` can select the new agent.
    #[serde(default)]
    tags: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Stop {
    target: String,
}

#[derive(Serialize, JsonSchema)]
struct StopResult {
    session: String,
    how: StopMethod,
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    target: String,
    /// The dialog's `id` from `list`, so that a later dialog is never answered by mistake.
    dialog: String,
    /// One of the dialog's `options`. Give this or `approve`.
    #[serde(default)]
    #[schemars(with = "String", skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    /// True approves the command or edit this once, and false refuses it.
    approve: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
struct AnswerResult {
    question: String,
    /// The options that were chosen.
    labels: Vec<String>,
    /// The question of the next dialog, if another dialog has opened.
    next_question: Option<String>,
}

#[tool_router(router = session_tools, vis = "pub(super)")]
impl Server {
    /// Start another agent under a new name, and wait until it is ready or shows a dialog.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn spawn(
        &self,
        context: Context,
        Parameters(spawn): Parameters<Spawn>,
    ) -> Result<Json<Agent>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        let (target, folder) = (call.target(spawn.name), folder_or_own(spawn.cwd)?);
        let beside = |word: String| {
            let kind = word.to_lowercase().parse().map_err(|_| "`place` is window or split")?;
            let me = call.caller().filter(|me| me.socket == target.socket);
            Ok::<_, String>((kind, me.ok_or("`place` needs you to run in that tmux server")?.pane))
        };
        // The request carries no environment, since some agents give an MCP server next to none.
        let spawn_request = SpawnRequest {
            worktree: spawn.worktree,
            base: spawn.base,
            tags: spawn.tags,
            beside: spawn.place.map(beside).transpose()?,
            ..SpawnRequest::new(
                RequestId::generate(),
                target.target,
                target.socket,
                spawn.agent,
                folder,
            )
        };
        let spawned: Spawned = self
            .client
            .call(&api::Spawn { session: spawn_request, prompt: None, caller_pane: None })
            .await
            .map_err(error_text)?;
        Ok(Json(spawned.session.into()))
    }

    /// Stop another agent, even in the middle of a turn. Its conversation and its files are kept.
    #[tool]
    async fn stop(
        &self,
        context: Context,
        Parameters(Stop { target }): Parameters<Stop>,
    ) -> Result<Json<StopResult>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        let target = call.target(target);
        call.check_peer(SessionRef::Target(target.clone()), false, false)
            .await
            .map_err(error_text)?;
        let Stopped { session, how, .. } = self
            .client
            .call(&api::Stop { target: target.into(), dismiss_dialog: false })
            .await
            .map_err(error_text)?;
        Ok(Json(StopResult { session, how }))
    }

    /// Answer another agent's dialog on your user's behalf. An answer can approve any command, so
    /// read the dialog's `detail` first. After an error, check with `list` before you try again.
    #[tool]
    async fn answer(
        &self,
        context: Context,
        Parameters(answer): Parameters<Answer>,
    ) -> Result<Json<AnswerResult>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        let target = call.target(answer.target);
        call.check_peer(SessionRef::Target(target.clone()), false, false)
            .await
            .map_err(error_text)?;
        let choice = DialogAnswer {
            labels: answer.label.into_iter().collect(),
            approve: answer.approve,
            dialog: Some(answer.dialog),
            ..DialogAnswer::default()
        };
        let Answered { dialog, labels, next, .. } = self
            .client
            .call(&api::Answer { target: target.into(), answer: choice })
            .await
            .map_err(error_text)?;
        Ok(Json(AnswerResult {
            question: dialog.question,
            labels,
            next_question: next.map(|next| next.question),
        }))
    }
}
