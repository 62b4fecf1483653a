//! Messages' database, `chat.db`. ackmux only ever reads it. Messages writes to it at any time, and
//! may replace the file.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params};
use serde::{Deserialize, Serialize};

use super::typedstream;
use crate::config::ImessageSettings;
use crate::model::{Error, ErrorKind, Result};

const BUSY_TIMEOUT: Duration = Duration::from_secs(2);
const UNIX_TIME_OF_2001: Timestamp = Timestamp::constant(978_307_200, 0);
const DIRECT_CHAT_STYLE: i64 = 45;
const TRANSFER_FINISHED: i64 = 5;

const SELECT_ROWS: &str = "
    SELECT m.ROWID, m.guid, m.date, m.is_from_me, m.service, h.id AS handle, c.chat_identifier, c.style,
           m.subject, m.text, m.attributedBody, m.item_type, m.associated_message_type, m.balloon_bundle_id,
           m.cache_has_attachments, m.is_sent, m.error,
           max(ifnull(m.date_edited, 0), ifnull(m.date_retracted, 0)) AS changed
    FROM message m
    LEFT JOIN handle h ON h.ROWID = m.handle_id
    LEFT JOIN chat c ON c.ROWID = (SELECT min(chat_id) FROM chat_message_join WHERE message_id = m.ROWID)";

/// A time as Messages stores it, in nanoseconds since 2001.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Date(pub i64);

impl Date {
    pub fn now() -> Self {
        let nanoseconds = Timestamp::now().duration_since(UNIX_TIME_OF_2001).as_nanos();
        Self(nanoseconds.try_into().unwrap_or(i64::MAX))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_nanos().try_into().unwrap_or(i64::MAX)))
    }

    pub fn distance(self, other: Self) -> Duration {
        Duration::from_nanos(self.0.abs_diff(other.0))
    }

    pub fn timestamp(self) -> Timestamp {
        UNIX_TIME_OF_2001 + SignedDuration::from_nanos(self.0)
    }
}

#[derive(Debug, PartialEq)]
pub enum Chat {
    /// Messages writes a row first, and joins it to its chat a moment later.
    NotJoined,
    /// A chat with one person, who has this handle.
    Direct(String),
    Group,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    /// The row may get its text later.
    Missing,
    Text(String),
    Undecodable,
}

/// A row of the table `message`. Handles are normalized.
pub struct Row {
    pub id: i64,
    pub guid: String,
    pub date: Date,
    pub is_from_me: bool,
    /// False for SMS and RCS.
    pub is_imessage: bool,
    /// The sender, or for a row that is from this account the recipient.
    pub handle: Option<String>,
    pub chat: Chat,
    pub subject: Option<String>,
    pub body: Body,
    /// A tapback, or an event such as a group's new name.
    pub is_event: bool,
    /// The app that draws the message, such as a poll or the preview of a link.
    pub app: Option<String>,
    pub has_attachments: bool,
    pub is_sent: bool,
    /// Why Messages has failed to send the message, or 0.
    pub error: i64,
    /// When the message was last edited or unsent, or 0.
    pub changed: Date,
}

impl Row {
    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let number = |column| row.get::<_, Option<i64>>(column).map(Option::unwrap_or_default);
        let bytes = |column| row.get_ref(column).map(|value| value.as_bytes().ok());
        let text = |column| {
            let bytes = bytes(column)?.filter(|bytes| !bytes.is_empty());
            Ok::<_, rusqlite::Error>(bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
        };
        let handle = |column| text(column).map(|id| id.as_deref().map(ImessageSettings::normalize));
        let body = match (bytes("attributedBody")?.map(typedstream::text), text("text")?) {
            (Some(Some(text)), _) if !text.is_empty() => Body::Text(text.to_owned()),
            (_, Some(text)) => Body::Text(text),
            (Some(None), None) => Body::Undecodable,
            (_, None) => Body::Missing,
        };
        let chat = match handle("chat_identifier")? {
            Some(handle) if number("style")? == DIRECT_CHAT_STYLE => Chat::Direct(handle),
            Some(_) => Chat::Group,
            None => Chat::NotJoined,
        };
        // From 2000 a tapback is added, and from 3000 one is taken away.
        let is_tapback = (2_000..4_000).contains(&number("associated_message_type")?);
        Ok(Self {
            id: row.get(0)?,
            guid: text("guid")?.unwrap_or_default(),
            date: Date(number("date")?),
            is_from_me: number("is_from_me")? != 0,
            is_imessage: text("service")?.is_some_and(|service| service == "iMessage"),
            handle: handle("handle")?,
            chat,
            subject: text("subject")?,
            body,
            is_event: is_tapback || number("item_type")? != 0,
            app: text("balloon_bundle_id")?,
            has_attachments: number("cache_has_attachments")? != 0,
            is_sent: number("is_sent")? != 0,
            error: number("error")?,
            changed: Date(number("changed")?),
        })
    }

    /// The text, without the character that stands for each attachment.
    pub fn text(&self) -> String {
        let Body::Text(text) = &self.body else { return String::new() };
        text.replace('\u{fffc}', "")
    }

    /// The id by which the bridge knows the message. Ids have one length, and sort by the time of
    /// sending, so an answer that has arrived late still counts as written before a later dialog.
    pub fn message_id(&self) -> String {
        format!("{:020}.{:012}", self.date.0.max(0), self.id)
    }
}

pub struct AttachmentRow {
    pub guid: String,
    pub name: Option<String>,
    pub bytes: Option<u64>,
    pub is_sticker: bool,
    /// The file is data for an app, such as the picture in a link's preview.
    pub is_hidden: bool,
}

/// Differs after each change of the database.
#[derive(Clone, Copy, PartialEq)]
pub struct Version {
    opened: Timestamp,
    data: i64,
}

struct Open {
    connection: Connection,
    inode: u64,
    at: Timestamp,
}

pub struct Database {
    /// `None` if there is no Messages on this system, and the settings name no database.
    path: Option<PathBuf>,
    open: Mutex<Option<Open>>,
}

impl Database {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self { path, open: Mutex::default() }
    }

    /// Runs queries that all see the same state of the database.
    pub fn read<T>(&self, queries: impl FnOnce(&Snapshot) -> rusqlite::Result<T>) -> Result<T> {
        let path = self.path.as_deref().ok_or_else(|| {
            ErrorKind::Config.because(
                "iMessage needs macOS, because ackmux reads and sends through its Messages app",
            )
        })?;
        let inode = path.metadata().map_err(|error| file_error(path, &error))?.ino();
        tokio::task::block_in_place(|| {
            let mut slot = self.open.lock();
            let open = match slot.take().filter(|open| open.inode == inode) {
                Some(open) => open,
                None => Open { connection: connect(path)?, inode, at: Timestamp::now() },
            };
            let result = open
                .connection
                .unchecked_transaction()
                .and_then(|transaction| queries(&Snapshot { db: &transaction, opened: open.at }));
            // After an error, the next read opens the file again.
            *slot = result.is_ok().then_some(open);
            result.map_err(|error| query_error(path, &error))
        })
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let open = || {
        let connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.prepare(SELECT_ROWS)?;
        Ok(connection)
    };
    // SQLite does not say why it cannot open a file. The file is opened here only after a failure, because
    // closing it drops the locks of this process's other connections.
    open().map_err(|error| match std::fs::File::open(path) {
        Ok(_) => query_error(path, &error),
        Err(cause) => file_error(path, &cause),
    })
}

fn file_error(path: &Path, error: &std::io::Error) -> Error {
    let cannot = format!("cannot read {}", path.display());
    if error.kind() != std::io::ErrorKind::PermissionDenied {
        return ErrorKind::Service
            .because(format!("{cannot}: {error}"))
            .hint("open Messages and sign in, or correct `database` under [imessage]");
    }
    ErrorKind::Forbidden.because(format!("{cannot}: the daemon has no Full Disk Access")).hint(
        "in System Settings > Privacy & Security > Full Disk Access, add ackmux and the terminal that starts it; then run `ackmux daemon stop`",
    )
}

fn query_error(path: &Path, error: &rusqlite::Error) -> Error {
    let cause = crate::model::text::one_line(&error.to_string(), 60);
    ErrorKind::Service
        .because(format!("cannot read {} as Messages' database: {cause}", path.display()))
        .hint("ackmux needs the database of macOS 13 or later")
}

pub struct Snapshot<'a> {
    db: &'a Connection,
    opened: Timestamp,
}

impl Snapshot<'_> {
    pub fn version(&self) -> rusqlite::Result<Version> {
        let data =
            self.db.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?;
        Ok(Version { opened: self.opened, data })
    }

    fn rows(&self, condition: &str, values: impl Params) -> rusqlite::Result<Vec<Row>> {
        let mut query = self.db.prepare_cached(&format!("{SELECT_ROWS} WHERE {condition}"))?;
        query.query_map(values, Row::read)?.collect()
    }

    pub fn row(&self, id: i64) -> rusqlite::Result<Option<Row>> {
        Ok(self.rows("m.ROWID = ?1", [id])?.pop())
    }

    pub fn row_with_message_id(&self, message_id: &str) -> rusqlite::Result<Option<Row>> {
        let id = message_id.split_once('.').and_then(|(_, id)| id.parse().ok());
        Ok(self.row(id.unwrap_or(0))?.filter(|row| row.message_id() == message_id))
    }

    pub fn rows_after(&self, id: i64, most: u32) -> rusqlite::Result<Vec<Row>> {
        self.rows("m.ROWID > ?1 ORDER BY m.ROWID LIMIT ?2", (id, most))
    }

    pub fn rows_since(&self, date: Date) -> rusqlite::Result<Vec<Row>> {
        self.rows("m.date >= ?1 ORDER BY m.date", [date.0])
    }

    /// The rows that were sent since `sent`, and were edited or unsent after `changed`.
    pub fn rows_changed(&self, sent: Date, changed: Date) -> rusqlite::Result<Vec<Row>> {
        self.rows("m.date >= ?1 AND changed > ?2 ORDER BY m.date", [sent.0, changed.0])
    }

    /// The last row before any that was sent after `date`.
    pub fn last_row_until(&self, date: Date) -> rusqlite::Result<Option<Row>> {
        // The `+` makes SQLite use the index of dates, instead of reading from the oldest row.
        let first_later = "SELECT min(+ROWID) FROM message WHERE date > ?1";
        let condition =
            format!("m.ROWID < ifnull(({first_later}), ?2) ORDER BY m.ROWID DESC LIMIT 1");
        Ok(self.rows(&condition, [date.0, i64::MAX])?.pop())
    }

    /// The handles of the account that Messages is signed in to, as far as recent messages show
    /// them. `chat.last_addressed_handle` is not used, because it can hold another person's handle.
    pub fn own_handles(&self) -> rusqlite::Result<BTreeSet<String>> {
        let mut query = self.db.prepare_cached(
            "WITH recent AS (SELECT service, account, destination_caller_id FROM message ORDER BY ROWID DESC LIMIT 1000)
             SELECT account FROM recent WHERE service = 'iMessage' AND account NOT NULL
             UNION SELECT destination_caller_id FROM recent WHERE service = 'iMessage' AND destination_caller_id NOT NULL",
        )?;
        let handle =
            |row: &rusqlite::Row| Ok(ImessageSettings::normalize(&row.get::<_, String>(0)?));
        query.query_map([], handle)?.collect()
    }

    pub fn attachments(&self, row: &Row) -> rusqlite::Result<Vec<AttachmentRow>> {
        let mut query = self.db.prepare_cached(
            "SELECT a.guid, a.transfer_name, a.total_bytes, a.is_sticker IS 1, a.hide_attachment IS 1
             FROM message_attachment_join j JOIN attachment a ON a.ROWID = j.attachment_id
             WHERE j.message_id = ?1 ORDER BY a.ROWID",
        )?;
        let attachment = |row: &rusqlite::Row| {
            Ok(AttachmentRow {
                guid: row.get(0)?,
                name: row.get(1)?,
                bytes: row.get::<_, Option<i64>>(2)?.and_then(|bytes| bytes.try_into().ok()),
                is_sticker: row.get(3)?,
                is_hidden: row.get(4)?,
            })
        };
        query.query_map([row.id], attachment)?.collect()
    }

    /// Where an attachment's file is. Returns `None` until Messages has downloaded all of it.
    pub fn attachment_path(&self, guid: &str) -> rusqlite::Result<Option<PathBuf>> {
        let sql = "SELECT filename FROM attachment WHERE guid = ?1 AND transfer_state = ?2 AND filename NOT NULL";
        let path = self.db.query_row(sql, (guid, TRANSFER_FINISHED), |row| row.get::<_, String>(0));
        Ok(path.optional()?.map(PathBuf::from))
    }
}
