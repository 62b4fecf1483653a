//! Giving an agent its exit command.

use std::sync::Arc;

use super::hands::{Stroke, held, until, write};
use super::stray::Stray;
use crate::agent::{Extent, Prepared, Shown};
use crate::model::{ErrorKind, Reason, Result};
use crate::watch::{Sight, Watched};

/// Types and submits it, if the agent is ready for it now.
pub async fn quit(watched: &Watched, command: &str, stray: &mut Option<Stray>) -> Result<()> {
    let profile = watched.profile();
    let text = Arc::new(Prepared::new(&profile, command, true, usize::MAX));
    let shown = |sight: &Sight| text.shown_in(&sight.reading, 0);
    let paste = |sight: &Sight| match (sight.obstacle_to_commands(), shown(sight)) {
        (Some(reason), _) => Err(held(reason)),
        _ if sight.typing => Err(held(Reason::Typing)),
        (None, Shown::Empty) => Ok(Some(Stroke::Paste(text.pieces.clone()))),
        // An earlier daemon may have left it there.
        (None, Shown::Ours(ours)) if ours.extent == Extent::Whole => Ok(None),
        (None, Shown::Hidden) => Err(held(Reason::NotSettled)),
        (None, _) => Err(held(Reason::Draft)),
    };
    if stray.is_some() {
        return Err(held(Reason::PasteNotSeen));
    }
    let key_at = write(watched, paste).await?.0.key_at();
    let whole = |sight: &Sight| {
        sight.key_at() <= key_at
            && matches!(shown(sight), Shown::Ours(ours) if ours.extent == Extent::Whole && !ours.in_dialog)
    };
    if until(watched, whole).await.is_err() {
        *stray = Some(Stray::new(&text, key_at));
        return Err(held(Reason::PasteNotSeen));
    }
    // A list of completions comes a moment after the command, and Gemini CLI filters it later still.
    tokio::time::sleep(profile.timing.settle).await;
    let completes = |sight: &Sight| text.is_completed_in(&sight.reading);
    // If it stays, `enter` refuses.
    _ = until(watched, |sight| !completes(sight)).await;

    let enter = |sight: &Sight| match sight.obstacle_to_commands() {
        _ if !whole(sight) => Err(held(Reason::Draft)),
        _ if completes(sight) => Err(held(Reason::UnknownCommand)),
        None | Some(Reason::NotSettled) => Ok(Some(Stroke::Keys(profile.keys.enter(true)))),
        Some(reason) => Err(held(reason)),
    };
    let entered = write(watched, enter).await;
    if entered.as_ref().is_err_and(|error| error.kind == ErrorKind::Refused) {
        let erase = |sight: &Sight| Ok(whole(sight).then(|| Stroke::Keys(profile.keys.erase(1))));
        write(watched, erase).await?;
    }
    entered.map(drop)
}
