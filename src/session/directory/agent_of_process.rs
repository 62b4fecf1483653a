//! Finds the agent that a process works for. The process's own environment cannot tell, because
//! Codex clears the environment of its tools.

use super::Directory;
use crate::config::canonical_socket;
use crate::model::Result;
use crate::process::{self, Process};
use crate::session::observe_conversation;
use crate::session::processes::ProcessTree;
use crate::store::SessionRow;

impl Directory {
    /// Returns the session of the nearest agent among the ancestors of `pid`. If the process runs
    /// under a server that several agents share, only `conversation` can identify the session.
    pub async fn agent_of_process(
        &self,
        pid: i32,
        conversation: Option<&str>,
    ) -> Result<Option<SessionRow>> {
        let settings = self.context.settings();
        let ancestors = process::identify(pid)
            .map(|id| ProcessTree::take(&settings).ancestors(id))
            .unwrap_or_default();
        let tmux =
            ancestors.iter().find_map(|id| Process::of(*id)?.variable("TMUX")?.into_string().ok());
        if let Some(socket) = tmux.as_deref().and_then(|tmux| tmux.rsplitn(3, ',').nth(2)) {
            self.note_socket(&canonical_socket(socket.into()));
        }
        self.discover_everywhere().await;
        let all = self.watcher.all();
        if let Some(live) =
            ancestors.iter().find_map(|id| all.iter().find(|live| live.run.process == *id))
        {
            return self.context.store.require_session(live.id).map(Some);
        }
        for live in all
            .iter()
            .filter(|live| conversation.is_some() && live.profile().launch.shared.is_some())
        {
            live.refresh().await;
            observe_conversation(&self.context.store, live).await?;
            let row = self.context.store.require_session(live.id)?;
            if row.conversation.as_ref().and_then(|name| live.transcript()?.id(name)).as_deref()
                == conversation
            {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}
