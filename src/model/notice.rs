use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{MessageId, Reason, SessionId};

words! {
    pub enum NoticeKind { Failed, Unknown, Stuck, TurnInterrupted, TurnError }
}

/// Bad news for a message's sender. It has no field that could hold the message's text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub id: i64,
    pub at: Timestamp,
    pub kind: NoticeKind,
    pub message: MessageId,
    pub session: String,
    pub session_id: SessionId,
    pub reason: Option<Reason>,
}

impl Notice {
    /// What happened and what to do, in one line.
    pub fn summary(&self) -> String {
        let Self { message: id, session, .. } = self;
        let why = self.reason.map_or("", Reason::describe);
        match self.kind {
            NoticeKind::Failed => format!(
                "message {id} to {session} was not delivered: {why}. It is safe to send again \
                 (`ackmux resend {id}`)"
            ),
            NoticeKind::Unknown => format!(
                "message {id} to {session} may not have arrived: {why}. Look before you send it \
                 again (`ackmux status {id}`)"
            ),
            NoticeKind::Stuck => format!(
                "message {id} to {session} is waiting for a person: {why}. Do not send it again \
                 (`ackmux status {id}`)"
            ),
            NoticeKind::TurnInterrupted => format!(
                "message {id} reached {session}, but its turn was interrupted \
                 (`ackmux status {id}`)"
            ),
            NoticeKind::TurnError => format!(
                "message {id} reached {session}, but its turn ended in an error \
                 (`ackmux status {id} --reply`)"
            ),
        }
    }
}
