//! How a chat bridge stands, and what an outside program is told.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Error, MessageId, NoticeKind, Reason};

string_enum! {
    pub enum ChatKind { Telegram, Slack }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ChatContact {
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_contact: Option<Timestamp>,
    /// Why it hears nothing, and why it cannot send.
    pub error: Option<Error>,
    pub post_error: Option<Error>,
    pub unsent: u32,
    /// The last one who has written, and is not among `users`.
    pub stranger: Option<ChatUser>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ChatUser {
    pub id: String,
    pub name: String,
}

string_enum! {
    #[schema(as = TidingKind)]
    pub enum OriginUpdateKind { Delivered, Reply, Notice, Cancelled }
}

/// One piece of news of an outside program's message.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = Tiding)]
pub struct OriginUpdate {
    pub seq: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub kind: OriginUpdateKind,
    pub message: MessageId,
    pub key: Option<String>,
    pub session: String,
    pub notice: Option<NoticeKind>,
    pub reason: Option<Reason>,
    /// The agent's answer, or the notice in words.
    pub text: Option<String>,
}
