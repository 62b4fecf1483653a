//! A place on a tracker where comments are posted.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The conversation on an issue or on a pull request. It is stored as one integer, which is negative
/// for a merge request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub enum Thread {
    /// `#N`: an issue, or a pull request on GitHub or Gitea, which number both in one sequence.
    IssueOrPull(u64),
    /// `!N`: a merge request on GitLab, which numbers those apart from issues.
    MergeRequest(u64),
}

impl Thread {
    /// The number that people see.
    pub fn number(self) -> u64 {
        let (Self::IssueOrPull(number) | Self::MergeRequest(number)) = self;
        number
    }

    /// Splits a ticket's name, such as `github:octo/app#7`, into its project and its thread.
    pub fn split_name(name: &str) -> Option<(&str, Self)> {
        let (project, reference) = name.split_at(name.rfind(['#', '!'])?);
        let number = reference[1..].parse().ok()?;
        let kind = if reference.starts_with('#') { Self::IssueOrPull } else { Self::MergeRequest };
        Some((project, kind(number)))
    }
}

impl From<i64> for Thread {
    fn from(stored: i64) -> Self {
        let kind = if stored < 0 { Self::MergeRequest } else { Self::IssueOrPull };
        kind(stored.unsigned_abs())
    }
}

impl From<Thread> for i64 {
    fn from(thread: Thread) -> Self {
        match thread {
            Thread::IssueOrPull(number) => number.cast_signed(),
            Thread::MergeRequest(number) => number.cast_signed().wrapping_neg(),
        }
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IssueOrPull(number) => write!(formatter, "#{number}"),
            Self::MergeRequest(number) => write!(formatter, "!{number}"),
        }
    }
}
