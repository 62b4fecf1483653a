//! A usage-limit menu that has outlasted its limit.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{Choice, EventKind};
use crate::session::Sessions;
use crate::store::Happening;
use crate::watch::Watched;

/// The dialog that has had its one Escape.
#[derive(Default)]
pub struct Memory(Option<String>);

pub async fn check(sessions: &Sessions, watched: &Arc<Watched>, memory: &mut Memory) {
    let sight = watched.sight();
    let over =
        sight.limit.and_then(|limit| limit.until).is_some_and(|until| until <= Timestamp::now());
    let allowed = sessions.context().settings().config.health.dismiss_limit_menu;
    let dialog = sight.dialog.as_ref().map(|dialog| dialog.id.clone());
    if !(over && allowed) || dialog.is_none() || dialog == memory.0 {
        return;
    }
    memory.0.clone_from(&dialog);
    let choice = Choice { dismiss: true, dialog, ..Choice::default() };
    let (outcome, why) = match sessions.delivery.answer(watched, choice).await {
        Ok(_) => ("dismissed", "its reset has passed".to_owned()),
        Err(error) => ("held", error.message),
    };
    sessions.log(watched.id, &Happening::action(EventKind::Limit, "dismissed", outcome, why));
}
