//! The polling loop of one tmux server. Each round lists the panes that have had output, and
//! captures only those.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::live_session::CaptureTime;
use super::{LiveSession, Watcher};
use crate::tmux::{PaneListing, Tmux, TmuxError};

const SLOW_POLL: Duration = Duration::from_millis(1_800);
/// The interval for sessions on which a message or a `wait` depends.
const FAST_POLL: Duration = Duration::from_millis(100);

pub async fn run(watcher: Arc<Watcher>, socket: PathBuf, wake: Arc<Notify>) {
    let mut last_full_poll = Instant::now();
    while watcher.prune(&socket) {
        let rest = SLOW_POLL.saturating_sub(last_full_poll.elapsed());
        if watcher.on_server(&socket).iter().any(|live| live.needs_fast_poll()) {
            tokio::time::sleep(FAST_POLL).await;
        } else if tokio::time::timeout(rest, wake.notified()).await.is_ok() {
            continue;
        }
        let mut sessions = watcher.on_server(&socket);
        if last_full_poll.elapsed() >= SLOW_POLL {
            last_full_poll = Instant::now();
        } else {
            sessions.retain(|live| live.needs_fast_poll());
        }
        poll_once(&watcher.context.tmux(&socket), &sessions).await;
    }
}

pub async fn poll_once(tmux: &Tmux, sessions: &[Arc<LiveSession>]) {
    let Some(since) = sessions.iter().map(|live| live.captured_until()).min() else {
        return;
    };
    let began = CaptureTime::now();
    match tmux.active_since(since).await {
        Ok(listings) => update(tmux, sessions, began, &listings).await,
        Err(failure) => on_failure(sessions, began, &failure),
    }
}

/// Captures each session whose pane may have changed. `listings` was requested at `began`, and
/// includes at least the panes that have had output.
pub async fn update(
    tmux: &Tmux,
    sessions: &[Arc<LiveSession>],
    began: CaptureTime,
    listings: &[PaneListing],
) {
    let listings: HashMap<_, _> =
        listings.iter().map(|listing| (listing.address.id, listing)).collect();
    let is_stale = |live: &&Arc<LiveSession>| {
        !live.is_capture_current(began, listings.get(&live.run.pane.id).copied())
    };
    let stale: Vec<_> = sessions.iter().filter(is_stale).collect();
    let ids: Vec<_> = stale.iter().map(|live| live.run.pane.id).collect();
    let began = CaptureTime::now();
    match tmux.capture(&ids).await {
        Ok(captures) if captures.len() == stale.len() => {
            let pairs = stale.into_iter().zip(captures);
            pairs.for_each(|(live, (pane, capture))| live.on_capture(began, pane, capture));
        }
        // One of the panes has gone, and only separate captures can show which.
        Ok(_) | Err(TmuxError::Command(_)) => {
            drop(join_all(stale.iter().map(|live| live.refresh())).await)
        }
        Err(failure) => on_failure(sessions, began, &failure),
    }
}

pub fn on_failure(sessions: &[Arc<LiveSession>], began: CaptureTime, failure: &TmuxError) {
    let why = failure.to_string();
    sessions.iter().for_each(|live| live.on_tmux_failure(began, &why));
}
