//! The loop of one tmux server: one listing, then a capture of each pane that has changed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::watched::Began;
use super::{Watched, Watcher};
use crate::tmux::{Failure, Tmux};

const SLOW: Duration = Duration::from_secs(1);
/// For sessions on which a message or a `wait` depends.
const QUICK: Duration = Duration::from_millis(100);

pub async fn run(watcher: Arc<Watcher>, socket: PathBuf, wake: Arc<Notify>) {
    let mut swept = Instant::now();
    while watcher.keeps(&socket) {
        if watcher.on(&socket).iter().any(|watched| watched.is_of_interest()) {
            tokio::time::sleep(QUICK).await;
        } else if tokio::time::timeout(SLOW, wake.notified()).await.is_ok() {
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
    if sessions.is_empty() {
        return;
    }
    let began = Began::now();
    let panes: HashMap<_, _> = match tmux.panes().await {
        Ok(panes) => panes.into_iter().map(|pane| (pane.address.id, pane)).collect(),
        Err(failure) => return lost(sessions, began, &failure),
    };
    let mut stale = Vec::new();
    for watched in sessions {
        match panes.get(&watched.session.pane.id) {
            Some(pane) if watched.is_stale(pane) => stale.push(watched),
            Some(pane) => watched.saw(began, pane.clone(), None),
            None => watched.retire("its pane is gone"),
        }
    }
    let ids: Vec<_> = stale.iter().map(|watched| watched.session.pane.id).collect();
    let began = Began::now();
    // A pane that has just vanished fails the call, and the next sweep leaves it out.
    let captures = tmux.capture(&ids).await.unwrap_or_default();
    for (watched, (pane, capture)) in stale.into_iter().zip(captures) {
        if pane.address.id == watched.session.pane.id {
            watched.saw(began, pane, Some(capture));
        }
    }
}

pub fn lost(sessions: &[Arc<Watched>], began: Began, failure: &Failure) {
    let why = failure.to_string();
    sessions.iter().for_each(|watched| watched.missed(began, &why));
}
