//! The status of a chat bridge, and the updates that an outside program receives about its
//! messages.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Error, MessageId, NoticeKind, Reason};

string_enum! {
    pub enum ChatKind { Telegram, Slack, Imessage }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ChatStatus {
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_contact: Option<Timestamp>,
    /// Why the bridge cannot receive messages.
    pub error: Option<Error>,
    /// Why the bridge cannot send messages.
    pub post_error: Option<Error>,
    /// Why the bridge may miss some messages, although it is connected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<Error>,
    /// How many items are waiting in the bridge's outbox.
    pub unsent: u32,
    /// The last person who wrote to the bot and is not listed in `users`.
    #[serde(rename = "stranger")]
    pub last_unlisted_user: Option<ChatUser>,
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

/// One update about a message that an outside program has sent.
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
    /// The agent's answer, or the text of the notice.
    pub text: Option<String>,
}
