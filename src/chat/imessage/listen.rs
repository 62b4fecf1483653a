//! Following the database. New messages are stored in the inbox first, and the position only
//! afterwards, so a crash can only make a row be read twice, which the inbox notices.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use super::Imessage;
use super::database::{Body, Chat, Date, Row, Snapshot};
use super::message::{INCOMPLETE, LOOKS_LIKE_ECHO, RowKind, Sender, classify};
use super::position::{Age, DUPLICATE_WINDOW, Position};
use super::send::{POST_PREFIX, echo_key};
use crate::chat::{Bridge, ChatProvider, Incoming, Omission};
use crate::model::Result;

/// ackmux gets file events only on Linux, so it polls. A poll that finds no change reads no table.
const POLL: Duration = Duration::from_millis(80);
const ROWS_AT_ONCE: u32 = 200;

struct Reader<'a> {
    users: &'a [String],
    timeout: Duration,
    position: Position,
    /// When each incomplete row was first seen, by its GUID.
    incomplete: HashMap<String, Instant>,
}

/// What one reading has found.
#[derive(Default)]
struct Batch {
    incoming: Vec<Incoming>,
    /// For each message that begins with `[ackmux]`: the key that ackmux's own post with that text has, and
    /// the refusal to send if that key is unknown.
    with_post_prefix: Vec<(String, Incoming)>,
    too_old: Vec<Incoming>,
    has_more: bool,
}

impl Reader<'_> {
    fn read(&mut self, db: &Snapshot) -> rusqlite::Result<Batch> {
        let (last, own) = (self.position.locate(db)?, db.own_handles()?);
        let mut batch = Batch::default();
        for row in self.position.take_edits(db, last)? {
            let sender = Sender::of(&row, self.users, &own);
            batch.incoming.extend(sender.and_then(|sender| self.edit(&row, &sender)));
        }
        let rows = db.rows_after(last, ROWS_AT_ONCE)?;
        let earlier = std::mem::take(&mut self.incomplete);
        // The position stays before an incomplete row. Later messages wait for that row, to keep
        // their order, unless the account has sent it: such a row often stays empty for good.
        let mut is_held = false;
        for row in &rows {
            let since = earlier.get(&row.guid).copied().unwrap_or_else(Instant::now);
            // Until a sent row has its chat, nothing shows whether the account has sent it to itself.
            if row.is_from_me && row.chat == Chat::NotJoined && since.elapsed() < self.timeout {
                self.incomplete.insert(row.guid.clone(), since);
            } else if let Some(sender) = Sender::of(row, self.users, &own)
                && self.position.age(&sender.handle, row.date) != Age::History
            {
                let kind = classify(db, row, &sender)?;
                if matches!(kind, RowKind::Incomplete) && since.elapsed() < self.timeout {
                    self.incomplete.insert(row.guid.clone(), since);
                    is_held |= !row.is_from_me;
                } else if !is_held {
                    self.add(row, &sender, kind, &mut batch);
                } else if earlier.contains_key(&row.guid) {
                    self.incomplete.insert(row.guid.clone(), since);
                }
            }
            if self.incomplete.is_empty() {
                self.position.advance(row);
            }
        }
        batch.has_more = rows.len() == ROWS_AT_ONCE as usize && self.incomplete.is_empty();
        Ok(batch)
    }

    fn add(&mut self, row: &Row, sender: &Sender, kind: RowKind, batch: &mut Batch) {
        let incoming = match kind {
            RowKind::Ignored => return,
            RowKind::Incomplete if row.is_from_me && row.body == Body::Missing => return,
            RowKind::HasPostPrefix => {
                let refusal = sender.refusal(row, LOOKS_LIKE_ECHO);
                // Two Macs with one account must not answer each other's refusals for ever.
                let is_refusal =
                    row.text().ends_with(&LOOKS_LIKE_ECHO.reply(false, Imessage::PREFIX));
                batch
                    .with_post_prefix
                    .extend((!is_refusal).then(|| (echo_key(&row.text()), refusal)));
                return;
            }
            _ if sender.is_self && self.position.to_self.is_copy(row) => return,
            RowKind::Incomplete => sender.refusal(row, INCOMPLETE),
            RowKind::Refused(omission) => sender.refusal(row, omission),
            RowKind::Message(content) => sender.incoming(row, content),
        };
        match self.position.age(&sender.handle, row.date) {
            Age::TooOld => batch.too_old.push(incoming),
            _ => batch.incoming.push(incoming),
        }
        if sender.is_allowed {
            self.position.mark_stored(&sender.handle, row.date);
        }
    }

    /// The reply to an edit of a message that has been read already.
    fn edit(&self, row: &Row, sender: &Sender) -> Option<Incoming> {
        let was_for_ackmux = sender.is_allowed
            && matches!(row.chat, Chat::Direct(_))
            && self.position.age(&sender.handle, row.date) == Age::Current
            && !row.text().starts_with(POST_PREFIX);
        let omission = if row.body == Body::Missing { Omission::Deletion } else { Omission::Edit };
        let key = format!("change/{}/{}", row.guid, row.changed.0);
        was_for_ackmux.then(|| Incoming { key, ..sender.refusal(row, omission) })
    }
}

impl Imessage {
    pub(super) async fn follow_database(
        &self,
        bridge: &Bridge,
        after_reading: impl Fn(),
    ) -> Result<()> {
        // The bridge of `setup` has no users, and must not move the position of a later bridge.
        let saves_position = !bridge.users.is_empty();
        let mut saved = bridge.source_tx(Position::load)?.filter(|_| saves_position);
        let mut position = saved.clone().unwrap_or_else(Position::now);
        position.set_users(&bridge.users);
        let mut reader = Reader {
            users: &bridge.users,
            timeout: self.timeout,
            position,
            incomplete: HashMap::new(),
        };
        // A first position is stored before the database is read. What people write while the daemon
        // lacks the permission to read is then no history.
        let mut save = |position: &Position| -> Result<()> {
            if saves_position && saved.as_ref() != Some(position) {
                bridge.source_tx(|source_tx| position.save(source_tx))?;
                saved = Some(position.clone());
            }
            Ok(())
        };
        save(&reader.position)?;
        let mut read_version = None;
        loop {
            let version = Some(self.database.read(|db| db.version())?);
            if version != read_version || !reader.incomplete.is_empty() {
                let batch = self.database.read(|db| reader.read(db))?;
                read_version = version.filter(|_| !batch.has_more);
                store(bridge, batch).await?;
                save(&reader.position)?;
            }
            after_reading();
            tokio::time::sleep(if read_version.is_some() { POLL } else { Duration::ZERO }).await;
        }
    }
}

async fn store(bridge: &Bridge, mut batch: Batch) -> Result<()> {
    for (key, refusal) in batch.with_post_prefix {
        let is_own_post = bridge.source_tx(|source_tx| source_tx.has_received(&key))?;
        let is_recent = refusal.at > Date::now().minus(DUPLICATE_WINDOW).timestamp();
        batch.incoming.extend((is_recent && !is_own_post).then_some(refusal));
    }
    bridge
        .store_incoming::<Imessage>([Incoming::too_old(batch.too_old), batch.incoming].concat())
        .await
}
