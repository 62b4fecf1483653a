//! MCP, HTTP, the dashboard, and what helps in a shell.

mod agents;
mod conversations;
mod deadlines;
mod highlighter;
mod hints;
mod http;
mod input;
mod mcp;
mod projects;
mod shell;
mod top;
