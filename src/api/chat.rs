//! Requests about chat bridges.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::op;
use crate::model::{ChatKind, ChatStatus, ChatUser};

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
pub struct BridgeStatus {
    pub service: ChatKind,
    #[serde(flatten)]
    pub status: ChatStatus,
}

/// Checks the tokens of a chat service, as a step of setting it up.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckChat {
    pub service: ChatKind,
    /// The whole text of a settings file that has the service.
    pub config: String,
    /// How long to listen for someone who writes to the bot.
    #[serde(with = "humantime_serde")]
    pub listen: Duration,
}
op!(CheckChat => ChatChecked, "/own/chat/probe", LongRunning);

#[derive(Serialize, Deserialize)]
pub struct ChatChecked {
    /// The name of the bot that the tokens belong to.
    pub bot: String,
    /// Someone who has written to the bot, and is not among its `users`.
    pub user: Option<ChatUser>,
}

/// Returns the status of each chat bridge that is running.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListBridges;
op!(ListBridges => Vec<BridgeStatus>, "/own/chat/status", Repeatable);
