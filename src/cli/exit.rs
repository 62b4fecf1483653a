use std::process::ExitCode;

use crate::api::WaitFor;
use crate::model::{ErrorKind, MessageState, Receipt, Turn};

/// Scripts depend on these numbers.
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
        let replied = receipt.turn == Some(Turn::Completed) && receipt.reply.is_some();
        match receipt.state {
            MessageState::Delivered if goal == WaitFor::Reply && !replied => Self::NoReply,
            MessageState::Delivered => Self::Done,
            MessageState::Failed | MessageState::Cancelled => Self::Failed,
            MessageState::Unknown => Self::Unknown,
            MessageState::Queued | MessageState::Sending | MessageState::Accepted => Self::Pending,
        }
    }

    pub fn of_all(receipts: &[Receipt], goal: WaitFor) -> Self {
        Self::common(receipts.iter().map(|receipt| Self::of(receipt, goal)))
    }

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
