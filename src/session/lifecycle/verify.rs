//! Checks that a resumed agent is back in its conversation.

use std::time::Duration;

use tokio::time::Instant;

use super::start::died;
use crate::model::text::quoted;
use crate::model::{ConversationState, ErrorKind, Result};
use crate::session::conversation::Conversation;
use crate::watch::LiveSession;

/// How long an agent may go on reporting another conversation after its input box has appeared.
const RENAME: Duration = Duration::from_secs(3);
/// How long a conversation may take to be drawn. On a busy machine OpenCode needs seconds.
const REDRAW: Duration = Duration::from_secs(20);
const LOOK: Duration = Duration::from_millis(50);

/// Checks that a resumed agent is in `conversation`. Returns the result with its grounds, or an
/// error if the agent is clearly in another conversation.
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
            return Err(died());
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
