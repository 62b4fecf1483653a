//! Tracks which conversation a session is in, whether ackmux or a person typed its prompts.

use jiff::Timestamp;

use crate::agent::transcript::LatestPrompt;
use crate::model::text::quoted;
use crate::model::{ErrorKind, Result, SessionState};
use crate::process;
use crate::store::{SessionRow, Store};
use crate::tmux::PaneListing;
use crate::watch::{LiveSession, Snapshot};

/// A conversation of an agent. `name` is the key by which the store and the transcript reader know
/// the conversation. `id` is what the agent takes on its command line to resume the conversation.
pub struct Conversation {
    pub name: String,
    pub id: String,
}

/// Updates the session's stored conversation from the latest snapshot, and returns that
/// conversation's last prompt.
pub async fn update_conversation(
    store: &Store,
    live: &LiveSession,
) -> Result<Option<LatestPrompt>> {
    let Some(transcript) = live.transcript() else {
        return Ok(None);
    };
    let (row, mut snapshot) = (store.require_session(live.id)?, live.latest());
    let before = row.conversation.as_deref();
    let profile = live.profile();
    let is_fresh = |snapshot: &Snapshot| {
        snapshot.state == SessionState::Idle && profile.looks_fresh(&snapshot.screen())
    };
    if before.is_some() && is_fresh(&snapshot) {
        // The snapshot may be older than the delivery proof that set the conversation.
        snapshot = live.refresh().await;
    }
    let taken = store.conversations_besides(live.id)?;
    let since = Timestamp::now().checked_sub(process::age(live.run.process)).unwrap_or_default();
    let now = match snapshot.state {
        // An agent that is being resumed does not show its conversation yet.
        SessionState::Starting => row.conversation.clone(),
        _ if is_fresh(&snapshot) && !row.running => None,
        _ => tokio::task::block_in_place(|| {
            transcript.current_conversation(&snapshot.screen(), before, since, &taken)
        }),
    };
    if now.as_deref() != before {
        store.move_conversation(live.id, before, now.as_deref())?;
    }
    Ok(now.and_then(|name| transcript.latest(&name).ok()?))
}

/// Returns the agent's own id for the stored conversation, if `screen` shows that conversation.
pub(super) fn shown_conversation(
    store: &Store,
    live: &LiveSession,
    screen: &str,
) -> Result<Option<String>> {
    let both = live.transcript().zip(store.require_session(live.id)?.conversation);
    let shown = both.filter(|(transcript, name)| transcript.shown_at(name, screen).is_some());
    Ok(shown.and_then(|(transcript, name)| transcript.id(&name)))
}

/// Like `update_conversation`, but does nothing during a spawn, a resume or a stop.
pub async fn observe_conversation(
    store: &Store,
    live: &LiveSession,
) -> Result<Option<LatestPrompt>> {
    match live.is_queue_held() {
        true => Ok(None),
        false => update_conversation(store, live).await,
    }
}

/// Returns the conversation that a session was in when its agent exited, if that conversation has a
/// prompt and the agent can resume it.
pub(super) async fn last_conversation(
    store: &Store,
    row: &SessionRow,
    last: &LiveSession,
    dead: Option<&PaneListing>,
) -> Result<Option<Conversation>> {
    let Some(transcript) = last.transcript().filter(|_| !last.profile().launch.resume.is_empty())
    else {
        return Ok(None);
    };
    // The watcher may have missed what was typed in the agent's last seconds, but the dead pane
    // still shows it.
    let screen = match dead {
        Some(pane) => last.tmux().last_screen(pane.address.id).await.unwrap_or_default(),
        None => String::new(),
    };
    let taken = store.conversations_besides(row.id)?;
    let since = Timestamp::now().checked_sub(process::age(row.run.process)).unwrap_or_default();
    let name = match row
        .named_session
        .as_ref()
        .is_some_and(|named_session| named_session.resume_unverified)
    {
        true => row.conversation.clone(),
        false if last.profile().looks_fresh(&screen) => None,
        false => {
            transcript.current_conversation(&screen, row.conversation.as_deref(), since, &taken)
        }
    };
    let Some(name) = name else {
        return Ok(None);
    };
    let latest = transcript.latest(&name).map_err(|error| {
        ErrorKind::Start
            .because(format!("the session's conversation cannot be read: {error}"))
            .hint(format!(
                "`ackmux resume {} --fresh` starts a new conversation",
                quoted(&row.name)
            ))
    })?;
    Ok(latest.and_then(|_| transcript.id(&name)).map(|id| Conversation { name, id }))
}
