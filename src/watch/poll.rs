//! The loop of one tmux server: one listing of what has stirred, then a capture of each of those.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::live_session::CaptureTime;
use super::{LiveSession, Watcher};
use crate::tmux::{PaneListing, Tmux, TmuxError};

const SLOW: Duration = Duration::from_millis(1_800);
/// For sessions on which a message or a `wait` depends.
const QUICK: Duration = Duration::from_millis(100);

pub async fn run(watcher: Arc<Watcher>, socket: PathBuf, wake: Arc<Notify>) {
    let mut swept = Instant::now();
    while watcher.keeps(&socket) {
        let rest = SLOW.saturating_sub(swept.elapsed());
        if watcher.on(&socket).iter().any(|live| live.needs_fast_poll()) {
            tokio::time::sleep(QUICK).await;
        } else if tokio::time::timeout(rest, wake.notified()).await.is_ok() {
            continue;
        }
        let mut sessions = watcher.on(&socket);
        if swept.elapsed() >= SLOW {
            swept = Instant::now();
        } else {
            sessions.retain(|live| live.needs_fast_poll());
        }
        once(&watcher.context.tmux(&socket), &sessions).await;
    }
}

pub async fn once(tmux: &Tmux, sessions: &[Arc<LiveSession>]) {
    let Some(since) = sessions.iter().map(|live| live.current_until()).min() else {
        return;
    };
    let began = CaptureTime::now();
    match tmux.active_since(since).await {
        Ok(places) => update(tmux, sessions, began, &places).await,
        Err(failure) => lost(sessions, began, &failure),
    }
}

/// `places` holds at least those panes that have stirred, and was asked for at `began`.
pub async fn update(
    tmux: &Tmux,
    sessions: &[Arc<LiveSession>],
    began: CaptureTime,
    places: &[PaneListing],
) {
    let places: HashMap<_, _> = places.iter().map(|place| (place.address.id, place)).collect();
    let is_stale = |live: &&Arc<LiveSession>| {
        !live.still_holds(began, places.get(&live.session.pane.id).copied())
    };
    let stale: Vec<_> = sessions.iter().filter(is_stale).collect();
    let ids: Vec<_> = stale.iter().map(|live| live.session.pane.id).collect();
    let began = CaptureTime::now();
    match tmux.capture(&ids).await {
        Ok(captures) if captures.len() == stale.len() => {
            let pairs = stale.into_iter().zip(captures);
            pairs.for_each(|(live, (pane, capture))| live.saw(began, pane, capture));
        }
        // One of them has vanished, and only its own look can tell which.
        Ok(_) | Err(TmuxError::Command(_)) => {
            drop(join_all(stale.iter().map(|w| w.refresh())).await)
        }
        Err(failure) => lost(sessions, began, &failure),
    }
}

pub fn lost(sessions: &[Arc<LiveSession>], began: CaptureTime, failure: &TmuxError) {
    let why = failure.to_string();
    sessions.iter().for_each(|live| live.missed(began, &why));
}
