//! The account's chat with itself, in which Messages may store one message in two rows.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::database::{Date, Row};
use crate::model::digest;

/// The two rows of a message to oneself have dates that are at most this far apart.
const COPY_WINDOW: Duration = Duration::from_secs(10);

/// The recent messages that the account has sent to itself.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SelfChat(Vec<MessageToSelf>);

/// Messages stores such a message as sent, as received, or in two rows as both.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct MessageToSelf {
    guid: String,
    is_from_me: bool,
    date: Date,
    digest: String,
    /// The GUID of the second row.
    copy: Option<String>,
}

impl SelfChat {
    pub fn forget_before(&mut self, date: Date) {
        self.0.retain(|message| message.date >= date);
    }

    /// Whether a row in the account's chat with itself is the second row of a message. Each first
    /// row has at most one copy, so a text that is sent twice counts twice.
    pub fn is_copy(&mut self, row: &Row) -> bool {
        if self.0.iter().any(|message| message.guid == row.guid) {
            return false;
        } else if self.0.iter().any(|message| message.copy.as_ref() == Some(&row.guid)) {
            return true;
        }
        let digest = digest(row.text(), 16);
        let first = self.0.iter_mut().find(|first| {
            first.copy.is_none()
                && first.is_from_me != row.is_from_me
                && first.digest == digest
                && first.date.distance(row.date) <= COPY_WINDOW
        });
        if let Some(first) = first {
            first.copy = Some(row.guid.clone());
            return true;
        }
        let Row { is_from_me, date, .. } = *row;
        self.0.push(MessageToSelf { guid: row.guid.clone(), is_from_me, date, digest, copy: None });
        false
    }
}
