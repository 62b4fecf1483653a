//! The polling loop of one tmux server. Each round lists the panes that have had output, and
//! captures only those, and the panes whose agent has changed its status file.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::live_session::CaptureTime;
use super::{LiveSession, Watcher};
use crate::tmux::{PaneListing, Tmux, TmuxError};

/// How often a session is polled. A round at one rate includes the sessions of all faster rates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PollRate {
    /// A message or a `wait` depends on the session, and no event would report its next change.
    Fast,
    Normal,
    /// The session is idle, and the kernel reports its output. The poll finds only the changes that
    /// raise no event.
    Slow,
}

const FAST_POLL: Duration = Duration::from_millis(100);
pub const NORMAL_POLL: Duration = Duration::from_millis(1_800);
const SLOW_POLL: Duration = Duration::from_secs(15);

/// Runs until the server has no session left. `wake` is notified when something begins to wait for
/// a session.
pub async fn run(watcher: &Watcher, socket: &Path, wake: &Notify) {
    let (mut last_normal, mut last_slow) = (Instant::now(), Instant::now());
    while watcher.prune(socket) {
        let rest = NORMAL_POLL.saturating_sub(last_normal.elapsed());
        if watcher.on_server(socket).iter().any(|live| live.is_awaited()) {
            tokio::time::sleep(FAST_POLL).await;
        } else if tokio::time::timeout(rest, wake.notified()).await.is_ok() {
            continue;
        }
        let mut rate = PollRate::Fast;
        if last_normal.elapsed() >= NORMAL_POLL {
            (rate, last_normal) = (PollRate::Normal, Instant::now());
            // If the next normal round would be too late for the slow poll, use this round.
            if last_slow.elapsed() + NORMAL_POLL > SLOW_POLL {
                (rate, last_slow) = (PollRate::Slow, Instant::now());
            }
        }
        let mut sessions = watcher.on_server(socket);
        sessions.retain(|live| live.poll_rate() <= rate);
        let (changed, others): (Vec<_>, Vec<_>) =
            sessions.into_iter().partition(|live| live.has_status_changed());
        let tmux = watcher.context.tmux(socket);
        tokio::join!(capture(&tmux, &changed), poll_once(&tmux, &others));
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
    let stale: Vec<_> = sessions.iter().filter(is_stale).cloned().collect();
    capture(tmux, &stale).await;
}

/// Captures the sessions' panes with as few calls of tmux as possible.
pub async fn capture(tmux: &Tmux, sessions: &[Arc<LiveSession>]) {
    let ids: Vec<_> = sessions.iter().map(|live| live.run.pane.id).collect();
    sessions.iter().for_each(|live| live.before_capture());
    let began = CaptureTime::now();
    match tmux.capture(&ids).await {
        Ok(captures) if captures.len() == sessions.len() => {
            let pairs = sessions.iter().zip(captures);
            pairs.for_each(|(live, (pane, capture))| live.on_capture(began, pane, capture));
        }
        // One of the panes has gone, and only separate captures can show which.
        Ok(_) | Err(TmuxError::Command(_)) => {
            drop(join_all(sessions.iter().map(|live| live.refresh())).await)
        }
        Err(failure) => on_failure(sessions, began, &failure),
    }
}

pub fn on_failure(sessions: &[Arc<LiveSession>], began: CaptureTime, failure: &TmuxError) {
    let why = failure.to_string();
    sessions.iter().for_each(|live| live.on_tmux_failure(began, &why));
}
