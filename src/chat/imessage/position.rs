//! The stored record of how far the database has been read.
//!
//! The id of the last row is not enough. Messages may replace its database, and then the ids start
//! again. It also downloads old messages from iCloud, which get new ids. So dates decide what is
//! history, and the inbox knows each recent message by its GUID.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::database::{Date, Row, Snapshot};
use crate::model::{Result, digest};
use crate::store::SourceTx;

const STATE_KEY: &str = "position";
/// How long the inbox certainly remembers a message's key.
pub const REMEMBERED: Duration = Duration::from_hours(24);
/// A user who is added to the settings may write before the daemon has read them.
const NEW_USER_SLACK: Duration = Duration::from_secs(10);
/// A message can be edited for 15 minutes after it was sent.
const EDIT_WINDOW: Duration = Duration::from_mins(20);
/// The two rows of a message to oneself have dates that are at most this far apart.
const COPY_WINDOW: Duration = Duration::from_secs(10);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The id and the GUID of the last row that is done with.
    last_row: Option<(i64, String)>,
    /// The latest date of any row that is done with.
    newest: Date,
    /// Edits up to this time have been reported.
    edits_until: Date,
    /// For each allowed user, the date up to which their messages are history.
    history_until: BTreeMap<String, Date>,
    /// For each allowed user, the latest date of a message that the inbox has stored.
    stored_until: BTreeMap<String, Date>,
    /// The recent messages that the account has sent to itself.
    to_self: Vec<MessageToSelf>,
}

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

#[derive(PartialEq)]
pub enum Age {
    /// The message is from before its sender was allowed.
    History,
    /// The message has appeared long after later ones from its sender, so it may have been
    /// delivered and forgotten.
    TooOld,
    Current,
}

impl Position {
    /// The position for the first start, at which every message so far is history.
    pub fn now() -> Self {
        let now = Date::now();
        Self {
            last_row: None,
            newest: now,
            edits_until: now,
            history_until: BTreeMap::new(),
            stored_until: BTreeMap::new(),
            to_self: Vec::new(),
        }
    }

    pub fn load(source_tx: &SourceTx) -> Result<Option<Self>> {
        source_tx.saved_state(STATE_KEY)
    }

    pub fn save(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.save_state(STATE_KEY, self)
    }

    pub fn forget(source_tx: &SourceTx) -> Result<()> {
        source_tx.delete_state(STATE_KEY)
    }

    pub fn set_users(&mut self, users: &[String]) {
        let from_now = self.newest.max(Date::now().minus(NEW_USER_SLACK));
        let known = std::mem::take(&mut self.history_until);
        let entry = |user: &String| (user.clone(), known.get(user).copied().unwrap_or(from_now));
        self.history_until = users.iter().map(entry).collect();
        self.stored_until.retain(|user, _| users.contains(user));
    }

    /// Returns the id after which to read. If the last row is gone or has changed, the place is
    /// found again by date.
    pub fn locate(&mut self, db: &Snapshot) -> rusqlite::Result<i64> {
        if let Some((id, guid)) = &self.last_row
            && db.row(*id)?.is_some_and(|row| row.guid == *guid)
        {
            return Ok(*id);
        }
        let forgotten = self.newest.min(Date::now().minus(REMEMBERED));
        self.history_until.values_mut().for_each(|until| *until = forgotten.max(*until));
        let from = self.history_until.values().min().copied().unwrap_or(self.newest);
        self.last_row = db.last_row_until(from)?.map(|row| (row.id, row.guid));
        Ok(self.last_row.as_ref().map_or(0, |(id, _)| *id))
    }

    pub fn advance(&mut self, row: &Row) {
        self.last_row = Some((row.id, row.guid.clone()));
        self.newest = self.newest.max(row.date.min(Date::now()));
        let since = self.newest.minus(REMEMBERED);
        self.to_self.retain(|message| message.date >= since);
    }

    pub fn mark_stored(&mut self, user: &str, date: Date) {
        let until = self.stored_until.entry(user.to_owned()).or_default();
        *until = date.max(*until);
    }

    pub fn age(&self, user: &str, date: Date) -> Age {
        let is_overtaken = self.stored_until.get(user).is_some_and(|until| date <= *until);
        if date <= self.history_until.get(user).copied().unwrap_or(self.newest) {
            Age::History
        } else if is_overtaken && date < Date::now().minus(REMEMBERED) {
            Age::TooOld
        } else {
            Age::Current
        }
    }

    /// Returns the rows up to the id `last` that have been edited or unsent since the last call.
    pub fn take_edits(&mut self, db: &Snapshot, last: i64) -> rusqlite::Result<Vec<Row>> {
        let mut rows = db.rows_changed(self.newest.minus(EDIT_WINDOW), self.edits_until)?;
        self.edits_until = rows.iter().map(|row| row.changed).fold(self.edits_until, Date::max);
        rows.retain(|row| row.id <= last);
        Ok(rows)
    }

    /// Whether a row in the account's chat with itself is the second row of a message. Each first
    /// row has at most one copy, so a text that is sent twice counts twice.
    pub fn is_copy(&mut self, row: &Row) -> bool {
        if self.to_self.iter().any(|message| message.guid == row.guid) {
            return false;
        } else if self.to_self.iter().any(|message| message.copy.as_ref() == Some(&row.guid)) {
            return true;
        }
        let digest = digest(row.text(), 16);
        let first = self.to_self.iter_mut().find(|first| {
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
        self.to_self.push(MessageToSelf {
            guid: row.guid.clone(),
            is_from_me,
            date,
            digest,
            copy: None,
        });
        false
    }
}
