//! Ends a named session with signals alone, and closes its pane.

use std::time::Duration;

use tokio::time::Instant;

use super::Lifecycle;
use crate::model::{NamedSession, Result};
use crate::process;
use crate::session::processes::KillTargets;

impl Lifecycle {
    /// Ends all remaining processes of a named session without its exit command, and closes its
    /// pane.
    pub(super) async fn force_stop(&self, name: &str) -> Result<()> {
        let named_session = self.context.store.require_named_session(name)?;
        let mut targets = KillTargets {
            name: name.to_owned(),
            session: named_session.session,
            tag: Some(named_session.process_tag()),
            ..KillTargets::default()
        };
        if let Some(site) = &named_session.site {
            // Also find the processes through the pane's tag. Until `ackmux launch` has replaced
            // itself with the agent, the pane's process has no tag in its environment.
            let panes = self
                .context
                .tmux(&site.socket)
                .panes_with_tag(&named_session.process_tag())
                .await
                .unwrap_or_default();
            targets.known.extend(
                panes
                    .iter()
                    .filter(|pane| !pane.dead)
                    .filter_map(|pane| process::identify(pane.address.pid)),
            );
        }
        self.processes.terminate(&mut targets, Some("the session is being removed")).await?;
        if let Some(id) = named_session.session {
            self.watcher
                .get(id)
                .into_iter()
                .for_each(|live| live.mark_exited("the agent was ended"));
            self.delivery.drained(id).await;
        }
        self.close_panes(&named_session).await;
        Ok(())
    }

    /// Closes the dead panes that ackmux opened for a session. Ignores failures, since a dead pane
    /// does no harm.
    pub(super) async fn close_panes(&self, named_session: &NamedSession) {
        let Some(site) = &named_session.site else {
            return;
        };
        let (tmux, deadline) =
            (self.context.tmux(&site.socket), Instant::now() + Duration::from_secs(1));
        // tmux takes a moment to notice that a process has ended.
        while let Ok(panes) = tmux.panes_with_tag(&named_session.process_tag()).await
            && !panes.is_empty()
            && Instant::now() < deadline
        {
            for pane in panes {
                let _ = tmux.close(&pane.address).await;
            }
        }
    }
}
