//! The exit codes of the command line.

use std::process::ExitCode;

use crate::api::WaitFor;
use crate::model::{ErrorKind, Outcome, Receipt, Turn};

/// An exit code. Scripts depend on these numbers, so never change one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Pending = 3,
    Unknown = 4,
    NoReply = 5,
    Mixed = 6,
}

impl Exit {
    pub fn of(receipt: &Receipt, goal: WaitFor) -> Self {
        match receipt.outcome() {
            Outcome::Delivered(..) if goal == WaitFor::Verdict => Self::Done,
            Outcome::Delivered(_, Some(Turn::Completed)) if receipt.reply.is_some() => Self::Done,
            Outcome::Delivered(..) => Self::NoReply,
            Outcome::NotDelivered(_) | Outcome::Cancelled => Self::Failed,
            Outcome::Unconfirmed(_) => Self::Unknown,
            Outcome::Pending(_) => Self::Pending,
        }
    }

    pub fn of_all(receipts: &[Receipt], goal: WaitFor) -> Self {
        Self::common(receipts.iter().map(|receipt| Self::of(receipt, goal)))
    }

    /// The code that all of `exits` share, or `Mixed` if they differ.
    pub fn common(exits: impl IntoIterator<Item = Self>) -> Self {
        exits.into_iter().reduce(|a, b| if a == b { a } else { Self::Mixed }).unwrap_or(Self::Done)
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Usage => Self::Usage,
            ErrorKind::Timeout => Self::Pending,
            ErrorKind::Unconfirmed => Self::Unknown,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
