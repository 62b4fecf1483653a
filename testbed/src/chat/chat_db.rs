//! Messages' database, written as Messages writes it: in WAL mode, on a connection that stays open,
//! and with a message's row, its attachments and its chat in separate transactions.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::typedstream::{Class, archive};

/// The handle of the account that the Mac is signed in to.
pub const MAC: &str = "mac@example.com";
/// The number that belongs to the same account.
pub const MAC_NUMBER: &str = "+15550100";
const GROUP: &str = "chat900";

#[derive(Clone, Default)]
pub struct Row {
    /// A new GUID is made up if this is empty.
    pub guid: String,
    /// The other person.
    pub handle: String,
    pub is_from_me: bool,
    pub in_group: bool,
    /// It goes only into `attributedBody`, as on recent versions of macOS.
    pub text: Option<String>,
    pub class: Class,
    /// The default is now.
    pub at: Option<Timestamp>,
    pub file: Option<(String, Vec<u8>)>,
    /// SQL that sets further columns, such as `service = 'SMS'`.
    pub set: &'static str,
}

pub fn date(time: Timestamp) -> i64 {
    (time.as_nanosecond() - 978_307_200_000_000_000) as i64
}

pub struct ChatDb {
    folder: PathBuf,
    pub db: Connection,
}

impl ChatDb {
    /// `folder` stands for `~/Library/Messages`.
    pub fn create(folder: &Path) -> Self {
        let db = Connection::open(folder.join("chat.db")).unwrap();
        db.execute_batch(include_str!("chat_db.sql")).unwrap();
        Self { folder: folder.to_owned(), db }
    }

    /// Replaces the database with an empty one, in which the ids start again.
    pub fn replace(&mut self) {
        for name in ["chat.db", "chat.db-wal", "chat.db-shm"] {
            std::fs::remove_file(self.folder.join(name)).unwrap();
        }
        *self = Self::create(&self.folder);
    }

    /// Writes a whole message, and returns its ROWID.
    pub fn write(&self, row: &Row) -> i64 {
        let id = self.insert(row);
        row.file.iter().for_each(|(name, bytes)| self.attach(id, name, bytes, ""));
        self.join(id, row);
        id
    }

    /// Writes only the row in `message`. A row with the same GUID is deleted first, as when iCloud
    /// brings a message again.
    pub fn insert(&self, row: &Row) -> i64 {
        let new_guid = || format!("{:032X}", fastrand::u128(..));
        let guid = if row.guid.is_empty() { new_guid() } else { row.guid.clone() };
        let text = match (&row.text, &row.file) {
            (text, Some(_)) => Some(format!("\u{fffc}{}", text.as_deref().unwrap_or(""))),
            (text, None) => text.clone(),
        };
        let transaction = self.db.unchecked_transaction().unwrap();
        let sql = "INSERT OR IGNORE INTO handle (id, service) VALUES (?, 'iMessage')";
        self.db.execute(sql, [&row.handle]).unwrap();
        // The account's own number is the address of what it sends to that number.
        let destination = if row.handle == MAC_NUMBER { MAC_NUMBER } else { MAC };
        self.db
            .execute(
                "INSERT OR REPLACE INTO message (guid, handle_id, attributedBody, service, account, destination_caller_id,
                                                 date, is_finished, is_from_me, is_sent, cache_has_attachments)
                 VALUES (?1, (SELECT ROWID FROM handle WHERE id = ?2), ?3, 'iMessage', 'E:' || ?4, ?5, ?6, 1, ?7, ?7, ?8)",
                params![
                    guid,
                    row.handle,
                    text.map(|text| archive(&text, row.class)),
                    MAC,
                    destination,
                    date(row.at.unwrap_or_else(Timestamp::now)),
                    row.is_from_me,
                    row.file.is_some()
                ],
            )
            .unwrap();
        let id = self.db.last_insert_rowid();
        self.update("message", id, row.set);
        transaction.commit().unwrap();
        id
    }

    pub fn join(&self, id: i64, row: &Row) {
        let (name, kind, style) =
            if row.in_group { (GROUP, '+', 43) } else { (&*row.handle, '-', 45) };
        let guid = format!("any;{kind};{name}");
        let sql = "INSERT OR IGNORE INTO chat (guid, style, chat_identifier, service_name) VALUES (?, ?, ?, 'iMessage')";
        self.db.execute(sql, params![guid, style, name]).unwrap();
        let sql = "INSERT INTO chat_message_join (chat_id, message_id) SELECT ROWID, ? FROM chat WHERE guid = ?";
        self.db.execute(sql, params![id, guid]).unwrap();
    }

    /// `set` is SQL that sets further columns of the attachment.
    pub fn attach(&self, id: i64, name: &str, bytes: &[u8], set: &str) {
        let guid = format!("at_0_{:032X}", fastrand::u128(..));
        std::fs::create_dir_all(self.folder.join("Attachments")).unwrap();
        std::fs::write(self.folder.join("Attachments").join(&guid), bytes).unwrap();
        let sql = "INSERT INTO attachment (guid, original_guid, filename, transfer_name, total_bytes, transfer_state)
                   VALUES (?1, ?1, '~/Library/Messages/Attachments/' || ?1, ?2, ?3, 5)";
        self.db.execute(sql, params![guid, name, bytes.len() as i64]).unwrap();
        let attachment = self.db.last_insert_rowid();
        self.update("attachment", attachment, set);
        let sql = "INSERT INTO message_attachment_join VALUES (?, ?)";
        self.db.execute(sql, [id, attachment]).unwrap();
    }

    pub fn update(&self, table: &str, id: i64, set: &str) {
        if !set.is_empty() {
            self.db.execute(&format!("UPDATE {table} SET {set} WHERE ROWID = ?"), [id]).unwrap();
        }
    }

    pub fn set_text(&self, id: i64, text: &str) {
        let sql = "UPDATE message SET attributedBody = ? WHERE ROWID = ?";
        self.db.execute(sql, params![archive(text, Class::Mutable), id]).unwrap();
    }

    /// Edits a message, or with `None` unsends it.
    pub fn edit(&self, guid: &str, text: Option<&str>) {
        let body = text.map(|text| archive(text, Class::Mutable));
        let sql = "UPDATE message SET attributedBody = ?, date_edited = ? WHERE guid = ?";
        self.db.execute(sql, params![body, date(Timestamp::now()), guid]).unwrap();
    }
}
