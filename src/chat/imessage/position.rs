//! The stored record of how far the database has been read.
//!
//! The id of the last row is not enough. Messages may replace its database, and then the ids start
//! again. It also downloads old messages from iCloud, which get new ids. So dates decide what is
//! history, and the inbox knows each recent message by its GUID.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::database::{Date, Row, Snapshot};
use super::self_chat::SelfChat;
use crate::model::Result;
use crate::store::SourceTx;

const STATE_KEY: &str = "position";
/// How long the inbox certainly remembers a message's key.
pub const DUPLICATE_WINDOW: Duration = Duration::from_hours(24);
/// A user who is added to the settings may write before the daemon has read them.
const NEW_USER_SLACK: Duration = Duration::from_secs(10);
/// A message can be edited for 15 minutes after it was sent.
const EDIT_WINDOW: Duration = Duration::from_mins(20);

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
    pub to_self: SelfChat,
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
            to_self: SelfChat::default(),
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
        let cutoff = self.newest.min(Date::now().minus(DUPLICATE_WINDOW));
        self.history_until.values_mut().for_each(|until| *until = cutoff.max(*until));
        let from = self.history_until.values().min().copied().unwrap_or(self.newest);
        self.last_row = db.last_row_until(from)?.map(|row| (row.id, row.guid));
        Ok(self.last_row.as_ref().map_or(0, |(id, _)| *id))
    }

    pub fn advance(&mut self, row: &Row) {
        self.last_row = Some((row.id, row.guid.clone()));
        self.newest = self.newest.max(row.date.min(Date::now()));
        self.to_self.forget_before(self.newest.minus(DUPLICATE_WINDOW));
    }

    pub fn mark_stored(&mut self, user: &str, date: Date) {
        let until = self.stored_until.entry(user.to_owned()).or_default();
        *until = date.max(*until);
    }

    pub fn age(&self, user: &str, date: Date) -> Age {
        let has_later_message = self.stored_until.get(user).is_some_and(|until| date <= *until);
        if date <= self.history_until.get(user).copied().unwrap_or(self.newest) {
            Age::History
        } else if has_later_message && date < Date::now().minus(DUPLICATE_WINDOW) {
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
}
