//! An MCP server on standard input and output, through which agents work with each other.

mod allow;
mod arguments;
mod jobs;
mod messages;
mod progress;
mod results;
mod sessions;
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

pub struct Server {
    client: Client,
    /// The tmux server that was named, or that this runs under.
    socket: PathBuf,
    /// Then the caller's own server is not looked for.
    socket_is_named: bool,
    allow: Arc<Allow>,
}

/// A tool's error, as a model should read it.
fn error_text(error: Error) -> String {
    [error.message].into_iter().chain(error.hints).collect::<Vec<_>>().join("; ")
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
    /// The tools that the settings allow now.
    fn tools(&self) -> ToolRouter<Self> {
        let allow = self.allow.current();
        let mut tools = Self::message_tools() + Self::job_tools() + Self::power_tools();
        for power in [McpAllow::Spawn, McpAllow::Stop, McpAllow::Answer]
            .into_iter()
            .filter(|power| !allow.contains(power))
        {
            tools.remove_route(&power.to_string());
        }
        // A check is any command, run outside the caller's sandbox, so a client should ask before each.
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
        ErrorKind::Usage.because(format!("this speaks MCP on standard input: {error}"))
    };
    let server = Server { client, socket, socket_is_named, allow: Arc::clone(&allow) };
    let running = server.serve(rmcp::transport::stdio()).await.map_err(|error| ended(&error))?;
    tokio::spawn(allow.announce_changes(running.peer().clone()));
    running.waiting().await.map(drop).map_err(|error| ended(&error))
}
