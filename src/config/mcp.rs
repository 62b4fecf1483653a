//! The settings for MCP. `docs/mcp.md` explains each.

use serde::{Deserialize, Serialize};

crate::model::string_enum! {
    /// What an agent may do over MCP only where that is allowed.
    pub enum McpAllow { Spawn, Stop, Answer, Check, Diff, Merge, Pr, Prune, Up, Down, Trust, Schedule }
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpSettings {
    pub allow: Vec<McpAllow>,
    /// Between two agents in an hour, both ways together.
    pub max_messages: usize,
}

impl Default for McpSettings {
    fn default() -> Self {
        Self { allow: Vec::new(), max_messages: 40 }
    }
}
