//! The stored part of a delivery, from which a new daemon can continue.

use std::sync::Arc;

use jiff::Timestamp;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::agent::transcript::Position;
use crate::agent::{PlacedFile, PreparedText, Profile};
use crate::delivery::state::{Progress, Write};
use crate::model::Message;
use crate::tmux::{Buffer, WriteMark};

/// What the store keeps of a delivery. The JSON of this type, and of every type in it, is part of
/// the store's format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedDelivery {
    pub progress: Progress,
    pub paste: Option<Paste>,
    /// The latest write, for as long as the store does not know whether the write was made.
    #[serde(rename = "doubt")]
    pub(super) unconfirmed_write: Option<UnconfirmedWrite>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Paste {
    pub at: Timestamp,
    pub position: Position,
    /// The conversation that the agent had named at the time of the paste, if any.
    pub(super) conversation: Option<String>,
    /// The height of the pane, which decided how the text was split into pieces.
    pub rows: usize,
    /// The agent's version, if the version decided how the text was escaped.
    #[serde(rename = "release", default, skip_serializing_if = "Option::is_none")]
    pub(super) agent_version: Option<Version>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<PlacedFile>,
}

impl Paste {
    /// Rebuilds the text exactly as it was pasted.
    pub fn text(&self, profile: &Arc<Profile>, message: &Message) -> PreparedText {
        let Message { text, options, .. } = message;
        PreparedText::for_release(
            profile,
            text,
            &self.files,
            options.command,
            self.rows,
            self.agent_version.as_ref(),
        )
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct UnconfirmedWrite {
    pub write: Write,
    pub buffer: Buffer,
    /// The pane's mark before the write. `progress` is also from before the write.
    pub mark: WriteMark,
    pub progress: Progress,
}
