//! Giving an agent its exit command.

use std::sync::Arc;

use super::cleanup::Cleanup;
use super::keys::{KeyInput, held, until, write};
use crate::agent::{BoxContent, Extent, PreparedText};
use crate::model::{ErrorKind, Reason, Result};
use crate::watch::{LiveSession, Snapshot};

/// Types and submits it, if the agent is ready for it now.
pub async fn quit(live: &LiveSession, command: &str, cleanup: &mut Option<Cleanup>) -> Result<()> {
    let profile = live.profile();
    let text = Arc::new(PreparedText::new(&profile, command, true, usize::MAX));
    let shown = |snapshot: &Snapshot| text.shown_in(&snapshot.reading, 0);
    let paste = |snapshot: &Snapshot| match (snapshot.obstacle_to_commands(), shown(snapshot)) {
        (Some(reason), _) => Err(held(reason)),
        _ if snapshot.typing => Err(held(Reason::Typing)),
        (None, BoxContent::Empty) => Ok(Some(KeyInput::Paste(text.pieces.clone()))),
        // An earlier daemon may have left it there.
        (None, BoxContent::Ours(ours)) if ours.extent == Extent::Whole => Ok(None),
        (None, BoxContent::Hidden) => Err(held(Reason::NotSettled)),
        (None, _) => Err(held(Reason::Draft)),
    };
    if cleanup.is_some() {
        return Err(held(Reason::PasteNotSeen));
    }
    let key_at = write(live, paste).await?.0.key_at();
    let whole = |snapshot: &Snapshot| {
        snapshot.key_at() <= key_at
            && matches!(shown(snapshot), BoxContent::Ours(ours) if ours.extent == Extent::Whole && !ours.in_dialog)
    };
    if until(live, whole).await.is_err() {
        *cleanup = Some(Cleanup::new(&text, key_at));
        return Err(held(Reason::PasteNotSeen));
    }
    // A list of completions comes a moment after the command, and Gemini CLI filters it later still.
    tokio::time::sleep(profile.timing.settle).await;
    let completes = |snapshot: &Snapshot| text.is_completed_in(&snapshot.reading);
    // If it stays, `enter` refuses.
    _ = until(live, |snapshot| !completes(snapshot)).await;

    let enter = |snapshot: &Snapshot| match snapshot.obstacle_to_commands() {
        _ if !whole(snapshot) => Err(held(Reason::Draft)),
        _ if completes(snapshot) => Err(held(Reason::UnknownCommand)),
        None | Some(Reason::NotSettled) => Ok(Some(KeyInput::Keys(profile.keys.enter(true)))),
        Some(reason) => Err(held(reason)),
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
