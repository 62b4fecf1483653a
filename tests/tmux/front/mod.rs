//! MCP, HTTP, the dashboard, and what helps in a shell.

mod agents;
mod http;
mod mcp;
mod shell;
mod top;
