//! The MCP tools `trust`, `up` and `down`, which are offered only if `[mcp] allow` names them.

use std::path::PathBuf;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tool_call::Context;
use super::{Server, error_text, folder_or_own};
use crate::api::projects::{ShowProject, TeamDown, TeamUp, TrustProject};
use crate::model::{ProjectInfo, Readiness, Result, StartOptions, TeamAction, TeamResult};

#[derive(Deserialize, JsonSchema)]
struct Project {
    /// Any folder inside the project (default: your own folder).
    folder: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
struct Trust {
    /// Any folder inside the project (default: your own folder).
    folder: Option<PathBuf>,
    /// The `hash` from an earlier call. Without it, the file is only shown.
    hash: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Team {
    sessions: Vec<Member>,
}

#[derive(Serialize, JsonSchema)]
struct Member {
    name: String,
    action: TeamAction,
    /// True if the agent shows a dialog, which needs a person.
    blocked: bool,
    error: Option<String>,
    warnings: Vec<String>,
}

fn as_team(results: Result<Vec<TeamResult>>) -> Result<Json<Team>, String> {
    let member = |TeamResult { name, action, readiness, error, warnings, .. }| Member {
        name,
        action,
        blocked: readiness == Some(Readiness::Blocked),
        error: error.map(error_text),
        warnings,
    };
    Ok(Json(Team { sessions: results.map_err(error_text)?.into_iter().map(member).collect() }))
}

#[tool_router(router = project_tools, vis = "pub(super)")]
impl Server {
    /// Show a project's .ackmux.toml, or with `hash` let that file take effect. The file can run any
    /// command on your user's machine, so read it first.
    #[tool]
    async fn trust(
        &self,
        Parameters(trust): Parameters<Trust>,
    ) -> Result<Json<ProjectInfo>, String> {
        let folder = folder_or_own(trust.folder)?;
        let info = match trust.hash {
            Some(hash) => self.client.call(&TrustProject { folder, hash }).await,
            None => self.client.call(&ShowProject { folder }).await,
        };
        info.map(Json).map_err(error_text)
    }

    /// Start the agents that a project's .ackmux.toml describes, and resume those that have exited.
    /// This is safe to repeat.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn up(
        &self,
        context: Context,
        Parameters(project): Parameters<Project>,
    ) -> Result<Json<Team>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        // The request carries no environment, since some agents give an MCP server next to none.
        let (folder, start) = (folder_or_own(project.folder)?, StartOptions::default());
        as_team(
            self.client
                .call(&TeamUp { folder, socket: call.socket(), start, caller_pane: call.caller() })
                .await,
        )
    }

    /// Stop all agents of a project's team, including you if you are one of them. Their
    /// conversations and files are kept.
    #[tool]
    async fn down(&self, Parameters(project): Parameters<Project>) -> Result<Json<Team>, String> {
        as_team(self.client.call(&TeamDown { folder: folder_or_own(project.folder)? }).await)
    }
}
