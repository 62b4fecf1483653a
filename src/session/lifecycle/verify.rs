//! Checks that a resumed agent is back in its conversation.

use std::time::Duration;

use tokio::time::Instant;

use super::start::exited_at_start;
use crate::model::text::quoted;
use crate::model::{ConversationState, ErrorKind, Result};
use crate::session::conversation::Conversation;
use crate::watch::LiveSession;

/// How long an agent may go on reporting another conversation after its input box has appeared.
const SWITCH_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a conversation may take to be drawn. On a busy machine OpenCode needs seconds.
const REDRAW_TIMEOUT: Duration = Duration::from_secs(20);
const SCREEN_POLL: Duration = Duration::from_millis(50);

/// Checks that a resumed agent is in `conversation`. Returns the result with its grounds, or an
/// error if the agent is clearly in another conversation.
pub async fn verify_conversation(
    live: &LiveSession,
    conversation: &Conversation,
    name: &str,
) -> Result<(ConversationState, &'static str)> {
    let unconfirmed =
        (ConversationState::Unconfirmed, "the screen does not show the end of the conversation");
    let Some(transcript) = live.transcript() else {
        return Ok(unconfirmed);
    };
    let began = Instant::now();
    loop {
        let (screen, named) = (live.refresh().await.screen(), transcript.conversation());
        if live.has_exited() {
            return Err(exited_at_start());
        } else if named.as_ref() == Some(&conversation.name) {
            return Ok((ConversationState::Kept, "the agent reports the same conversation id"));
        } else if named.is_none() && transcript.shown_at(&conversation.name, &screen).is_some() {
            transcript.bind(&conversation.name);
            return Ok((ConversationState::Kept, "the end of the conversation is on the screen"));
        } else if began.elapsed() < if named.is_some() { SWITCH_TIMEOUT } else { REDRAW_TIMEOUT } {
            tokio::time::sleep(SCREEN_POLL).await;
        } else if named.is_some() || live.profile().looks_fresh(&screen) {
            return Err(ErrorKind::Start
                .because(format!("the agent started without its conversation, {}", conversation.id))
                .hint(format!(
                    "`ackmux resume {} --fresh` starts a new conversation",
                    quoted(name)
                )));
        } else {
            return Ok(unconfirmed);
        }
    }
}
