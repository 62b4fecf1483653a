//! Types an agent's exit command.

use std::sync::Arc;

use super::cleanup::Cleanup;
use super::keys::{KeyInput, refused, wait_for, write};
use crate::agent::{BoxContent, Extent, PreparedText};
use crate::model::{ErrorKind, Reason, Result};
use crate::watch::{LiveSession, Snapshot};

/// Types and submits `command`, if the agent is ready now. If the text does not show in time, sets
/// `cleanup` so that the task erases the text later.
pub async fn quit(live: &LiveSession, command: &str, cleanup: &mut Option<Cleanup>) -> Result<()> {
    let profile = live.profile();
    let text = Arc::new(PreparedText::new(&profile, command, true, usize::MAX));
    let shown = |snapshot: &Snapshot| text.shown_in(&snapshot.parsed, 0);
    let paste = |snapshot: &Snapshot| match (snapshot.obstacle_to_commands(), shown(snapshot)) {
        (Some(reason), _) => Err(refused(reason)),
        _ if snapshot.typing => Err(refused(Reason::Typing)),
        (None, BoxContent::Empty) => Ok(Some(KeyInput::Paste(text.pieces.clone()))),
        // An earlier daemon may have left the command in the box.
        (None, BoxContent::Ours(ours)) if ours.extent == Extent::Whole => Ok(None),
        (None, BoxContent::Hidden) => Err(refused(Reason::NotSettled)),
        (None, _) => Err(refused(Reason::Draft)),
    };
    if cleanup.is_some() {
        return Err(refused(Reason::PasteNotSeen));
    }
    let key_at = write(live, paste).await?.0.key_at();
    let whole = |snapshot: &Snapshot| {
        snapshot.key_at() <= key_at
            && matches!(shown(snapshot), BoxContent::Ours(ours) if ours.extent == Extent::Whole && !ours.in_dialog)
    };
    if wait_for(live, whole).await.is_err() {
        *cleanup = Some(Cleanup::new(&text, key_at));
        return Err(refused(Reason::PasteNotSeen));
    }
    // A list of completions opens a moment after a command is typed, and Gemini CLI filters the
    // list later still.
    tokio::time::sleep(profile.timing.settle).await;
    let completes = |snapshot: &Snapshot| text.would_run_other_command(&snapshot.parsed);
    // If the list still points at another command after this wait, `enter` below refuses.
    _ = wait_for(live, |snapshot| !completes(snapshot)).await;

    let enter = |snapshot: &Snapshot| match snapshot.obstacle_to_commands() {
        _ if !whole(snapshot) => Err(refused(Reason::Draft)),
        _ if completes(snapshot) => Err(refused(Reason::UnknownCommand)),
        None | Some(Reason::NotSettled) => Ok(Some(KeyInput::Keys(profile.keys.enter(true)))),
        Some(reason) => Err(refused(reason)),
    };
    let entered = write(live, enter).await;
    if entered.as_ref().is_err_and(|error| error.kind == ErrorKind::Refused) {
        let erase = |snapshot: &Snapshot| {
            Ok(whole(snapshot).then(|| KeyInput::Keys(profile.keys.erase(1))))
        };
        write(live, erase).await?;
    }
    entered.map(drop)
}
