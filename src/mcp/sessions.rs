//! The tools that are offered only where `allow` under `[mcp]` names them.

use std::path::PathBuf;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::results::Agent;
use super::tool_call::Context;
use super::{Server, error_text};
use crate::api::{self, Answered, SessionRef, Spawned};
use crate::model::{DialogAnswer, RequestId, SpawnRequest, StopMethod, Stopped};

#[derive(Deserialize, JsonSchema)]
struct Spawn {
    name: String,
    /// claude, codex, gemini or opencode.
    agent: String,
    /// Its folder; without it, yours.
    cwd: Option<PathBuf>,
    /// Give it a git worktree of its own, on this branch.
    worktree: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Stop {
    target: String,
}

#[derive(Serialize, JsonSchema)]
struct Ended {
    session: String,
    how: StopMethod,
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    target: String,
    /// The dialog's `id` from `list`, so that no later one is answered.
    dialog: String,
    /// One of its `options`.
    label: String,
}

#[derive(Serialize, JsonSchema)]
struct Closed {
    question: String,
    /// That of a dialog which has opened in its place.
    next_question: Option<String>,
}

#[tool_router(router = power_tools, vis = "pub(super)")]
impl Server {
    /// Start another agent under a new name, and wait until it is ready or shows a dialog.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn spawn(
        &self,
        context: Context,
        Parameters(spawn): Parameters<Spawn>,
    ) -> Result<Json<Agent>, String> {
        let target = self.visit(context).await.map_err(error_text)?.target(spawn.name);
        let folder = std::path::absolute(spawn.cwd.unwrap_or(".".into()))
            .map_err(|error| error.to_string())?;
        // The request carries no environment, since some agents give an MCP server next to none.
        let order = SpawnRequest {
            worktree: spawn.worktree,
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
            .call(&api::Spawn { session: order, prompt: None, caller: None })
            .await
            .map_err(error_text)?;
        Ok(Json(spawned.session.into()))
    }

    /// End another agent, even in mid-turn. Its conversation and its files stay.
    #[tool]
    async fn stop(
        &self,
        context: Context,
        Parameters(Stop { target }): Parameters<Stop>,
    ) -> Result<Json<Ended>, String> {
        let visit = self.visit(context).await.map_err(error_text)?;
        let target = visit.target(target);
        visit
            .approach(SessionRef::Target(target.clone()), false, false)
            .await
            .map_err(error_text)?;
        let Stopped { session, how, .. } = self
            .client
            .call(&api::Stop { target: target.into(), dismiss_dialog: false })
            .await
            .map_err(error_text)?;
        Ok(Json(Ended { session, how }))
    }

    /// Answer another agent's dialog in your user's name. This can approve any command, so read its
    /// `detail` first. After an error, look with `list` before you try again.
    #[tool]
    async fn answer(
        &self,
        context: Context,
        Parameters(answer): Parameters<Answer>,
    ) -> Result<Json<Closed>, String> {
        let visit = self.visit(context).await.map_err(error_text)?;
        let target = visit.target(answer.target);
        visit
            .approach(SessionRef::Target(target.clone()), false, false)
            .await
            .map_err(error_text)?;
        let choice = DialogAnswer {
            labels: vec![answer.label],
            dialog: Some(answer.dialog),
            ..DialogAnswer::default()
        };
        let Answered { dialog, next, .. } = self
            .client
            .call(&api::Answer { target: target.into(), choice })
            .await
            .map_err(error_text)?;
        Ok(Json(Closed {
            question: dialog.question,
            next_question: next.map(|next| next.question),
        }))
    }
}
