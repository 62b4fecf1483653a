//! What a tracker has for an agent: a comment, a review or a set of failed checks. An event that comes by
//! webhook is stored as JSON until the next poll.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::{Result, Thread};

#[derive(Serialize, Deserialize)]
pub struct TrackerEvent {
    /// Unique within the repository.
    pub key: String,
    pub thread: Thread,
    pub at: Timestamp,
    pub link: Url,
    pub reaction_target: Option<String>,
    #[serde(rename = "said")]
    pub kind: TrackerEventKind,
    /// Set if the text may have been edited: the id with which to ask the tracker for the editor.
    #[serde(default)]
    pub edit_lookup_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub enum TrackerEventKind {
    Comment {
        author: String,
        body: String,
        edited: bool,
        /// For a comment on code: the file, and the last line that the comment is about.
        place: Option<(String, Option<u64>)>,
        #[serde(default)]
        context: CommentContext,
    },
    Review {
        author: String,
        body: String,
        verdict: String,
    },
    Checks {
        commit: String,
        failed: Vec<FailedCheck>,
    },
}

impl TrackerEventKind {
    /// Returns `None` for failed checks, which no person has written.
    pub fn author_and_body(&self) -> Option<(&str, &str)> {
        match self {
            Self::Comment { author, body, .. } | Self::Review { author, body, .. } => {
                Some((author, body))
            }
            Self::Checks { .. } => None,
        }
    }
}

/// What a reader of the tracker's page sees around a comment.
#[derive(Default, Serialize, Deserialize)]
pub struct CommentContext {
    /// The first line, if the comment is about several lines.
    pub first_line: Option<u64>,
    pub version: FileVersion,
    /// The part of the diff that ends at the comment's line.
    pub hunk: Option<String>,
    /// The id of the comment that this one answers, where the tracker must be asked for that comment.
    pub parent_id: Option<u64>,
    /// The comments that this one answers, oldest first.
    pub earlier: Vec<Quote>,
}

/// The version of a file in which a comment's lines are counted.
#[derive(Default, Serialize, Deserialize)]
pub enum FileVersion {
    #[default]
    Latest,
    /// The file before the pull request's change.
    Base,
    /// The file in an earlier commit of the pull request.
    Outdated,
    /// The file in this commit, which is either the pull request's latest or an earlier one.
    Commit(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Quote {
    pub author: String,
    pub body: String,
}

impl Quote {
    /// The quotes for a reply to `earlier`: the comment that began the discussion, and the latest two.
    pub fn of_discussion(earlier: &[Self]) -> Vec<Self> {
        let Some((first, rest)) = earlier.split_first() else { return Vec::new() };
        [first].into_iter().chain(&rest[rest.len().saturating_sub(2)..]).cloned().collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    pub link: String,
    pub output: String,
    /// The end of the check's log.
    #[serde(default)]
    pub log: String,
}

impl FailedCheck {
    /// How many of a commit's failed checks get their log. Each log costs requests.
    pub const MAX_LOGS: usize = 5;

    /// Adds the log, or the reason that it is missing. The failure is reported in either case.
    pub fn set_log(&mut self, log: Result<String>) {
        self.log = log.unwrap_or_else(|error| format!("ackmux could not read the log: {error}"));
    }
}
