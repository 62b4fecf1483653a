//! Requests about chat bridges, and those of outside programs.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{ChatContact, ChatKind, ChatUser};

#[derive(Serialize, Deserialize)]
pub struct BridgeStatus {
    pub service: ChatKind,
    #[serde(flatten)]
    pub contact: ChatContact,
}

#[derive(Serialize, Deserialize)]
pub struct Probe {
    pub service: ChatKind,
    /// The whole of a settings file that has the service.
    pub config: String,
    /// How long to listen for someone who writes to the bot.
    #[serde(with = "humantime_serde")]
    pub listen: Duration,
}

#[derive(Serialize, Deserialize)]
pub struct Probed {
    /// Whose the tokens are.
    pub bot: String,
    pub user: Option<ChatUser>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OutsideMessage {
    #[schema(min_length = 1)]
    pub target: String,
    #[schema(min_length = 1)]
    pub text: String,
    /// The channel's own id for it. A repeat returns the first receipt.
    pub key: Option<String>,
    #[serde(default)]
    pub steer: bool,
    /// The tmux server. Without it, the daemon's own.
    #[schema(value_type = Option<String>, pattern = "^/")]
    pub socket: Option<PathBuf>,
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledge {
    /// The `seq` of the last piece of news that has been passed on.
    pub through: i64,
}
