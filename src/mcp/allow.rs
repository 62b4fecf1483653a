//! Reads the current `allow` list under `[mcp]` in the settings.
//!
//! An MCP server runs as long as its agent does, and a permission that the user withdraws must end
//! sooner than that.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::{Peer, RoleServer};

use crate::config::{Config, Home, McpAllow};
use crate::model::Result;

const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub struct Allow {
    home: Home,
    /// The list from the last valid `config.toml`.
    last: Mutex<Vec<McpAllow>>,
}

impl Allow {
    pub fn load(home: Home) -> Result<Self> {
        Ok(Self { last: Mutex::new(Config::load(&home)?.mcp.allow), home })
    }

    pub fn current(&self) -> Vec<McpAllow> {
        let mut last = self.last.lock();
        if let Ok(config) = Config::load(&self.home) {
            *last = config.mcp.allow;
        }
        last.clone()
    }

    /// Tells the client to list the tools again after each change, until the client disconnects.
    pub async fn announce_changes(self: Arc<Self>, client: Peer<RoleServer>) {
        let mut announced = self.current();
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = self.current();
            if now != announced && client.notify_tool_list_changed().await.is_err() {
                return;
            }
            announced = now;
        }
    }
}
