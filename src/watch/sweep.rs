//! The loop of one tmux server: one listing of what has stirred, then a capture of each of those.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::watched::Began;
use super::{Watched, Watcher};
use crate::tmux::{Failure, Place, Tmux};

const SLOW: Duration = Duration::from_millis(1_800);
/// For sessions on which a message or a `wait` depends.
const QUICK: Duration = Duration::from_millis(100);

pub async fn run(watcher: Arc<Watcher>, socket: PathBuf, wake: Arc<Notify>) {
    let mut swept = Instant::now();
    while watcher.keeps(&socket) {
        let rest = SLOW.saturating_sub(swept.elapsed());
        if watcher.on(&socket).iter().any(|watched| watched.is_of_interest()) {
            tokio::time::sleep(QUICK).await;
        } else if tokio::time::timeout(rest, wake.notified()).await.is_ok() {
            continue;
        }
        let mut sessions = watcher.on(&socket);
        if swept.elapsed() >= SLOW {
            swept = Instant::now();
        } else {
            sessions.retain(|watched| watched.is_of_interest());
        }
        once(&watcher.context.tmux(&socket), &sessions).await;
    }
}

pub async fn once(tmux: &Tmux, sessions: &[Arc<Watched>]) {
    let Some(since) = sessions.iter().map(|watched| watched.current_until()).min() else {
        return;
    };
    let began = Began::now();
    match tmux.stirred(since).await {
        Ok(places) => update(tmux, sessions, began, &places).await,
        Err(failure) => lost(sessions, began, &failure),
    }
}

/// `places` holds at least those panes that have stirred, and was asked for at `began`.
pub async fn update(tmux: &Tmux, sessions: &[Arc<Watched>], began: Began, places: &[Place]) {
    let places: HashMap<_, _> = places.iter().map(|place| (place.address.id, place)).collect();
    let is_stale = |watched: &&Arc<Watched>| {
        !watched.still_holds(began, places.get(&watched.session.pane.id).copied())
    };
    let stale: Vec<_> = sessions.iter().filter(is_stale).collect();
    let ids: Vec<_> = stale.iter().map(|watched| watched.session.pane.id).collect();
    let began = Began::now();
    match tmux.capture(&ids).await {
        Ok(captures) if captures.len() == stale.len() => {
            let pairs = stale.into_iter().zip(captures);
            pairs.for_each(|(watched, (pane, capture))| watched.saw(began, pane, capture));
        }
        // One of them has vanished, and only its own look can tell which.
        Ok(_) | Err(Failure::Command(_)) => drop(join_all(stale.iter().map(|w| w.look())).await),
        Err(failure) => lost(sessions, began, &failure),
    }
}

pub fn lost(sessions: &[Arc<Watched>], began: Began, failure: &Failure) {
    let why = failure.to_string();
    sessions.iter().for_each(|watched| watched.missed(began, &why));
}
