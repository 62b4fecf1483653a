//! Finds out whether a program has asked for bracketed pastes, on a tmux that does not report that.
//!
//! tmux puts `ESC[200~` and `ESC[201~` around a paste only if the program has asked for that. So a
//! paste with no text gives such a program those two sequences to read, and gives any other program
//! nothing at all. The kernel reports whether the program has then read from its terminal.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::file_events::FileEvents;
use crate::process;
use crate::tmux::{Buffer, WriteResult};
use crate::watch::{LiveSession, Snapshot};

const RECHECK: Duration = Duration::from_millis(5);

/// Returns `None` if the test has to be repeated, because the pane changed or a person typed.
/// `before` must show an idle program with nothing at its prompt.
pub async fn takes_bracketed_pastes(live: &LiveSession, before: &Snapshot) -> Option<bool> {
    // A terminal that collects lines would show the sequences as text. Bracketed pastes can be on
    // in such a terminal only because an earlier program has left them on.
    if !process::reads_single_keys(&before.pane.as_ref()?.tty) {
        return Some(false);
    }
    // Other input, such as a report of the focus, could cause one read by chance, but hardly two.
    let (has_read, between) = reads_empty_paste(live, before).await?;
    Some(has_read && reads_empty_paste(live, &between).await?.0)
}

/// Returns whether the program has read anything after an empty paste, and a snapshot from then.
async fn reads_empty_paste(live: &LiveSession, before: &Snapshot) -> Option<(bool, Arc<Snapshot>)> {
    let pane = before.pane.as_ref()?;
    let watch = |events: FileEvents| events.watch_next_read(&pane.tty).map(|_| events);
    let Ok(events) = FileEvents::new().and_then(watch) else {
        return Some((false, live.latest()));
    };
    if live.tmux().paste_nothing(pane, &Buffer::generate()).await != WriteResult::Written {
        return None;
    }
    let (began, timing) = (Instant::now(), &live.profile().timing);
    let mut has_read = false;
    while !has_read && began.elapsed() < timing.see {
        tokio::time::sleep(RECHECK).await;
        has_read = !events.take().is_empty();
    }
    // The read may have been of someone else's key, which shows after this pause.
    tokio::time::sleep(timing.settle).await;
    let after = live.refresh().await;
    let is_undisturbed = after.screen() == before.screen()
        && after.key_at() <= before.key_at()
        && after.pane.as_ref().is_some_and(|now| now.cursor == pane.cursor);
    is_undisturbed.then_some((has_read, after))
}
