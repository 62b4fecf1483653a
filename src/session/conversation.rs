//! Keeping track of which conversation a session is in, whoever types in it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Sessions;
use crate::agent::transcript::Latest;
use crate::model::text::quoted;
use crate::model::{ConversationState, ErrorKind, Result, SessionState};
use crate::process;
use crate::store::SessionRow;
use crate::tmux::PaneListing;
use crate::watch::{LiveSession, Snapshot};

/// How long an agent may go on naming another conversation, once the box is there.
const RENAME: Duration = Duration::from_secs(3);
/// How long a conversation may take to be drawn. On a busy machine OpenCode needs seconds.
const REDRAW: Duration = Duration::from_secs(20);
const LOOK: Duration = Duration::from_millis(50);

/// A conversation, as the store names it and as the agent does.
pub struct Conversation {
    pub name: String,
    pub id: String,
}

impl Sessions {
    /// Brings the store up to date from the latest look, and returns the conversation's last prompt.
    pub async fn note_conversation(&self, live: &LiveSession) -> Result<Option<Latest>> {
        let Some(transcript) = live.transcript() else {
            return Ok(None);
        };
        let (row, mut snapshot) = (self.row(live.id)?, live.latest());
        let before = row.conversation.as_deref();
        let profile = live.profile();
        let is_fresh = |snapshot: &Snapshot| {
            snapshot.state == SessionState::Idle && profile.looks_fresh(&snapshot.screen())
        };
        if before.is_some() && is_fresh(&snapshot) {
            // That look may be from before the proof that named the conversation.
            snapshot = live.refresh().await;
        }
        let taken = self.store().conversations_besides(live.id)?;
        let since =
            Timestamp::now().checked_sub(process::age(live.session.process)).unwrap_or_default();
        let now = match snapshot.state {
            // One that is being resumed has yet to show its conversation.
            SessionState::Starting => row.conversation.clone(),
            _ if is_fresh(&snapshot) && !row.running => None,
            _ => tokio::task::block_in_place(|| {
                transcript.current_conversation(&snapshot.screen(), before, since, &taken)
            }),
        };
        if now.as_deref() != before {
            self.store().move_conversation(live.id, before, now.as_deref())?;
        }
        Ok(now.and_then(|name| transcript.latest(&name).ok()?))
    }

    /// The agent's own id for the stored conversation, if its pane's screen bears that out.
    pub(super) fn shown_conversation(
        &self,
        live: &LiveSession,
        screen: &str,
    ) -> Result<Option<String>> {
        let both = live.transcript().zip(self.row(live.id)?.conversation);
        let shown = both.filter(|(transcript, name)| transcript.shown_at(name, screen).is_some());
        Ok(shown.and_then(|(transcript, name)| transcript.id(&name)))
    }

    /// As `note_conversation`, unless the session is in the middle of a spawn, a resume or a stop.
    pub async fn observe_conversation(&self, live: &LiveSession) -> Result<Option<Latest>> {
        match live.is_queue_held() {
            true => Ok(None),
            false => self.note_conversation(live).await,
        }
    }

    /// The conversation that a session was in when its agent exited, if that has a prompt.
    pub(super) async fn last_conversation(
        &self,
        row: &SessionRow,
        last: &LiveSession,
        dead: Option<&PaneListing>,
    ) -> Result<Option<Conversation>> {
        let Some(transcript) =
            last.transcript().filter(|_| !last.profile().launch.resume.is_empty())
        else {
            return Ok(None);
        };
        // What was typed in its last seconds may have been seen by nobody, but is still on its screen.
        let screen = match dead {
            Some(pane) => last.tmux().last_screen(pane.address.id).await.unwrap_or_default(),
            None => String::new(),
        };
        let taken = self.store().conversations_besides(row.id)?;
        let since =
            Timestamp::now().checked_sub(process::age(row.session.process)).unwrap_or_default();
        let name = match row
            .named_session
            .as_ref()
            .is_some_and(|named_session| named_session.miscarried)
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
                .because(format!("its conversation cannot be read: {error}"))
                .hint(format!("`ackmux resume {} --fresh` begins a new one", quoted(&row.name)))
        })?;
        Ok(latest.and_then(|_| transcript.id(&name)).map(|id| Conversation { name, id }))
    }
}

/// Checks that a resumed agent is in its conversation. It is an error if it plainly is not.
pub async fn verify_conversation(
    live: &LiveSession,
    thread: &Conversation,
    name: &str,
) -> Result<(ConversationState, &'static str)> {
    let unconfirmed =
        (ConversationState::Unconfirmed, "its screen does not show the conversation's last words");
    let Some(transcript) = live.transcript() else {
        return Ok(unconfirmed);
    };
    let began = Instant::now();
    loop {
        let (screen, named) = (live.refresh().await.screen(), transcript.conversation());
        if live.has_exited() {
            return Err(super::start::died());
        } else if named.as_ref() == Some(&thread.name) {
            return Ok((ConversationState::Kept, "the agent names it"));
        } else if named.is_none() && transcript.shown_at(&thread.name, &screen).is_some() {
            transcript.bind(&thread.name);
            return Ok((ConversationState::Kept, "its last words are on the screen"));
        } else if began.elapsed() < if named.is_some() { RENAME } else { REDRAW } {
            tokio::time::sleep(LOOK).await;
        } else if named.is_some() || live.profile().looks_fresh(&screen) {
            return Err(ErrorKind::Start
                .because(format!("the agent came up without its conversation, {}", thread.id))
                .hint(format!("`ackmux resume {} --fresh` begins a new one", quoted(name))));
        } else {
            return Ok(unconfirmed);
        }
    }
}
