//! The part of a delivery that is stored, so that a new daemon can go on with it.

use std::sync::Arc;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::agent::transcript::Position;
use crate::agent::{PreparedText, Profile};
use crate::delivery::state::{Progress, Write};
use crate::model::Message;
use crate::tmux::{Buffer, WriteMark};

/// What the store keeps of a delivery. It is part of the store's format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedDelivery {
    pub progress: Progress,
    pub paste: Option<Paste>,
    /// The latest write, for as long as the store does not know whether it was made.
    pub(super) doubt: Option<UnconfirmedWrite>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paste {
    pub at: Timestamp,
    pub position: Position,
    /// The one that the agent had named, if any.
    pub(super) conversation: Option<String>,
    /// The height of the pane, which decided how the text was cut.
    pub rows: usize,
    /// The agent's version, where that decided how the text was escaped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) release: Option<Version>,
}

impl Paste {
    /// The message as it was typed.
    pub fn text(&self, profile: &Arc<Profile>, message: &Message) -> PreparedText {
        let Message { text, manner, .. } = message;
        PreparedText::for_release(profile, text, manner.command, self.rows, self.release.as_ref())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct UnconfirmedWrite {
    pub write: Write,
    pub buffer: Buffer,
    /// The pane's mark and our progress before the write.
    pub mark: WriteMark,
    pub progress: Progress,
}
