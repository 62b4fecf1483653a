//! The loop that captures the panes of one tmux server after the kernel has reported their output.

use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::poll::{NORMAL_POLL, capture};
use super::{LiveSession, Watcher};

/// The shortest time between two captures of a pane that keeps writing.
const MIN_GAP: Duration = Duration::from_millis(200);
/// The same, while a message or a `wait` depends on the pane.
const AWAITED_GAP: Duration = Duration::from_millis(100);
/// With many active panes, the gap is this duration times the number of those panes, up to the
/// interval of the normal poll. So panes that keep writing share 50 captures a second.
const GAP_PER_ACTIVE_PANE: Duration = Duration::from_millis(20);
/// How long a due capture waits, so that the agent can finish its frame, and so that one call of
/// tmux can capture the panes that become due in that time.
const BATCH_DELAY: Duration = Duration::from_millis(25);

/// Runs for ever. `wake` is notified whenever a pane's next capture may have become due sooner.
pub async fn run(watcher: &Watcher, socket: &Path, wake: &Notify) {
    loop {
        let mut active = watcher.on_server(socket);
        active.retain(|live| live.next_capture(Duration::ZERO).is_some());
        let shared_gap = (GAP_PER_ACTIVE_PANE * active.len() as u32).clamp(MIN_GAP, NORMAL_POLL);
        let due = |live: &LiveSession| {
            live.next_capture(if live.is_awaited() { AWAITED_GAP } else { shared_gap })
        };
        let Some(first) = active.iter().filter_map(|live| due(live)).min() else {
            wake.notified().await;
            continue;
        };
        let (start, now) = (first + BATCH_DELAY, Instant::now());
        if now < start {
            let _ = tokio::time::timeout(start - now, wake.notified()).await;
        } else {
            active.retain(|live| due(live).is_some_and(|due| due <= now));
            capture(&watcher.context.tmux(socket), &active).await;
        }
    }
}
