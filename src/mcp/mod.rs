//! An MCP server on standard input and output, through which agents work with each other.

mod allow;
mod arguments;
mod history;
mod jobs;
mod messages;
mod progress;
mod projects;
mod results;
mod review;
mod schedules;
mod sessions;
mod several;
mod tool_call;

use std::path::PathBuf;
use std::sync::Arc;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ServerCapabilities, ServerConfig,
};
use rmcp::{ErrorData, ServerHandler, ServiceExt, tool_handler};

use self::allow::Allow;
use crate::api::Client;
use crate::config::{Home, McpAllow};
use crate::model::{Error, ErrorKind, Result};

const INSTRUCTIONS: &str = "ackmux delivers messages to other coding agents in tmux, exactly once, \
    with proof. A stored message is never lost, so never send one again because it is slow: follow \
    the `advice` in each result. Do not send thanks or acknowledgements; each message costs a turn.";

/// Each tool that is offered only if `allow` has this word.
const OPTIONAL_TOOLS: [(&str, McpAllow); 15] = [
    ("spawn", McpAllow::Spawn),
    ("stop", McpAllow::Stop),
    ("answer", McpAllow::Answer),
    ("path", McpAllow::Diff),
    ("diff", McpAllow::Diff),
    ("merge", McpAllow::Merge),
    ("merge_cancel", McpAllow::Merge),
    ("pr", McpAllow::Pr),
    ("prune", McpAllow::Prune),
    ("up", McpAllow::Up),
    ("down", McpAllow::Down),
    ("trust", McpAllow::Trust),
    ("schedule_add", McpAllow::Schedule),
    ("schedule_list", McpAllow::Schedule),
    ("schedule_remove", McpAllow::Schedule),
];

pub struct Server {
    client: Client,
    /// The tmux server that `-L` or `-S` named, or else the server that this process runs under.
    socket: PathBuf,
    /// True if `-L` or `-S` was given. The calling agent's own tmux server is then not used.
    socket_is_named: bool,
    allow: Arc<Allow>,
}

/// Formats an error and its hints as one line for a model to read.
fn error_text(error: Error) -> String {
    [error.message].into_iter().chain(error.hints).collect::<Vec<_>>().join("; ")
}

/// Returns a tool's argument as an absolute path, or without one the calling agent's own folder.
fn folder_or_own(folder: Option<PathBuf>) -> Result<PathBuf, String> {
    std::path::absolute(folder.unwrap_or(".".into())).map_err(|error| error.to_string())
}

#[tool_handler(router = self.tools())]
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        )
        .with_server_info(Implementation::new("ackmux", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: tool_call::Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let tools = self.tools();
        if let Some((tool, given)) = tools.get(&request.name).zip(request.arguments.as_ref())
            && let Err(why) = arguments::check(tool, given)
        {
            return Ok(CallToolResult::error(vec![ContentBlock::text(why)]).into());
        }
        let progress = progress::report(context.clone());
        tokio::select! {
            result = tools.call(ToolCallContext::new(self, request, context)) => result,
            never = progress => match never {},
        }
    }
}

impl Server {
    /// Returns the tools that the settings currently allow.
    fn tools(&self) -> ToolRouter<Self> {
        let allow = self.allow.current();
        let mut tools = Self::message_tools()
            + Self::several_tools()
            + Self::history_tools()
            + Self::schedule_tools()
            + Self::job_tools()
            + Self::session_tools()
            + Self::review_tools()
            + Self::project_tools();
        for (tool, _) in OPTIONAL_TOOLS.iter().filter(|(_, word)| !allow.contains(word)) {
            tools.remove_route(tool);
        }
        // A check can be any command, and runs outside the caller's sandbox. This annotation tells
        // the client to ask its user before each call.
        if let Some(job_run) =
            tools.map.get_mut("job_run").filter(|_| allow.contains(&McpAllow::Check))
            && let Some(annotations) = &mut job_run.attr.annotations
        {
            annotations.open_world_hint = Some(true);
        }
        tools
    }
}

pub async fn serve(
    client: Client,
    socket: PathBuf,
    socket_is_named: bool,
    home: Home,
) -> Result<()> {
    let allow = Arc::new(Allow::load(home)?);
    let ended = |error: &dyn std::fmt::Display| {
        ErrorKind::Usage
            .because(format!("`ackmux mcp` expects an MCP client on standard input: {error}"))
    };
    let server = Server { client, socket, socket_is_named, allow: Arc::clone(&allow) };
    let running = server.serve(rmcp::transport::stdio()).await.map_err(|error| ended(&error))?;
    tokio::spawn(allow.announce_changes(running.peer().clone()));
    running.waiting().await.map(drop).map_err(|error| ended(&error))
}
