//! Marks a finished turn as read once a person looks at its pane in tmux.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Result, SessionId};
use crate::runtime::{Commits, Context};
use crate::session::pane;
use crate::watch::Watcher;

/// The pause after a write to the store. One delivery writes many times in quick succession.
const AFTER_STORE_WRITE: Duration = Duration::from_millis(100);
/// tmux reports no change of pane, so its clients are listed this often while a turn is unread.
const WITH_CLIENTS: Duration = Duration::from_secs(1);
const WITHOUT_CLIENTS: Duration = Duration::from_secs(5);

pub async fn run(context: Arc<Context>, watcher: Arc<Watcher>) {
    let mut commits = Commits::new(&context.store, AFTER_STORE_WRITE);
    let (mut checked, mut due) = (Vec::new(), Instant::now());
    loop {
        let unread = context.store.unread_sessions().unwrap_or_default();
        if Instant::now() >= due || unread.iter().any(|id| !checked.contains(id)) {
            let has_clients = mark_viewed(&context, &watcher, &unread).await;
            let has_clients = has_clients
                .inspect_err(|error| tracing::warn!("cannot mark a turn as read: {error}"));
            due = Instant::now()
                + if has_clients.unwrap_or(false) { WITH_CLIENTS } else { WITHOUT_CLIENTS };
        }
        let wait = (!unread.is_empty()).then(|| due.saturating_duration_since(Instant::now()));
        checked = unread;
        commits.wait(wait).await;
    }
}

/// Marks those of the `unread` sessions whose pane a person is looking at. Returns
/// whether their servers have any client.
async fn mark_viewed(context: &Context, watcher: &Watcher, unread: &[SessionId]) -> Result<bool> {
    let mut by_server = BTreeMap::<_, Vec<_>>::new();
    for live in unread.iter().filter_map(|id| watcher.get(*id)) {
        by_server.entry(live.run.pane.socket.clone()).or_default().push(live);
    }
    let mut has_clients = false;
    for (socket, sessions) in by_server {
        // A server that does not answer must not keep the others from being checked.
        let clients = pane::clients(context, &socket).await.unwrap_or_default();
        has_clients |= clients.count > 0;
        for live in sessions.iter().filter(|live| clients.viewed_panes.contains(&live.run.pane.id))
        {
            context.store.mark_read(live.id)?;
        }
    }
    Ok(has_clients)
}
