//! A place on a tracker where comments are posted.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The conversation on an issue or on a pull request. It is stored as the bare number, because
/// GitHub numbers issues and pull requests in one sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Thread(u64);

impl Thread {
    pub fn numbered(number: u64) -> Self {
        Self(number)
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
