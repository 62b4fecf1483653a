//! OpenCode's SQLite database, opened read-only. An offset is a message's time, in milliseconds.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use super::{Item, Latest, Reader, Record, Whose};
use crate::model::{Session, Turn};
use crate::process::Process;

/// A message's own words: not those that OpenCode adds, nor a tool's.
const TEXT: &str = "(SELECT group_concat(data ->> 'text', char(10, 10) ORDER BY id) FROM part
    WHERE message_id = m.id AND data ->> 'type' = 'text' AND data ->> 'synthetic' IS NOT 1)";

pub fn root(process: &Process) -> Option<PathBuf> {
    let default = || Some(process.path_variable("HOME")?.join(".local/share"));
    let data = process.path_variable("XDG_DATA_HOME").or_else(default)?;
    let name = process.variable("OPENCODE_DB").unwrap_or_else(|| "opencode.db".into());
    Some(data.join("opencode").join(name))
}

pub struct OpenCode {
    file: PathBuf,
    folder: PathBuf,
    connection: Mutex<Option<Connection>>,
}

struct Message {
    id: String,
    time: i64,
    role: String,
    text: Option<String>,
    completed: bool,
    finish: Option<String>,
    error: Option<String>,
    /// It is the summary of a compaction, after which the turn goes on.
    summary: bool,
}

impl OpenCode {
    pub fn new(file: PathBuf, session: &Session) -> Self {
        Self { file, folder: session.folder.clone(), connection: Mutex::default() }
    }

    fn query<T: Default>(
        &self,
        ask: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        let mut held = self.connection.lock().expect("no panic holds this lock");
        let connection = match held.take() {
            Some(connection) => connection,
            None if !self.file.exists() => return Ok(T::default()),
            None => open(&self.file).map_err(io::Error::other)?,
        };
        ask(held.insert(connection)).map_err(io::Error::other)
    }
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // The next read asks again, so there is no call to hold up a delivery.
    connection.busy_timeout(Duration::from_millis(50))?;
    connection.pragma_update(None, "cache_size", 16)?;
    Ok(connection)
}

fn messages(db: &Connection, conversation: &str, from: i64) -> rusqlite::Result<Vec<Message>> {
    let sql = format!(
        "SELECT id, time_created, data ->> 'role', {TEXT}, data ->> '$.time.completed' NOT NULL,
         data ->> 'finish', data ->> '$.error.name', data ->> 'summary' IS 1
         FROM message m WHERE session_id = ?1 AND time_created >= ?2 ORDER BY time_created, id"
    );
    let convert = |row: &rusqlite::Row| {
        Ok(Message {
            id: row.get(0)?,
            time: row.get(1)?,
            role: row.get(2)?,
            text: row.get(3)?,
            completed: row.get(4)?,
            finish: row.get(5)?,
            error: row.get(6)?,
            summary: row.get(7)?,
        })
    };
    db.prepare_cached(&sql)?.query_map(params![conversation, from], convert)?.collect()
}

/// How many of them will not change any more.
///
/// A prompt that waits behind a running answer has its row at once, though the model has not seen it.
fn settled(messages: &[Message]) -> usize {
    let open = |(index, message): (usize, &Message)| match message.role.as_str() {
        "user" => message.text.is_none() && index + 1 == messages.len(),
        // One that a crash cut off is never completed.
        role => !message.completed && messages[index + 1..].iter().all(|later| later.role != role),
    };
    let first = messages.iter().enumerate().position(open);
    first.map_or(messages.len(), |at| messages.partition_point(|m| m.time < messages[at].time))
}

fn records(db: &Connection, message: Message) -> rusqlite::Result<Vec<Record>> {
    if message.role == "user" {
        return Ok(Vec::from_iter(message.text.map(|text| Record::Prompt { text, joins: false })));
    }
    let sql = "SELECT coalesce(data ->> '$.state.error', '') FROM part
               WHERE message_id = ?1 AND data ->> 'type' = 'tool'";
    let tools: Vec<String> = db
        .prepare_cached(sql)?
        .query_map([&message.id], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    // A refusal that comes with a remark goes on.
    let refused = |error: &String| {
        error.ends_with("rejected permission to use this specific tool call.")
            || error.ends_with("dismissed this question")
    };
    let finished = !matches!(message.finish.as_deref(), None | Some("tool-calls" | "unknown"));
    let end = match message.error.as_deref() {
        Some("MessageAbortedError") => Some(Turn::Interrupted),
        Some(_) => Some(Turn::Error),
        None if message.summary => return Ok(Vec::new()),
        None if tools.iter().any(refused) => Some(Turn::Interrupted),
        // It was stopped while it waited to try again.
        None if message.completed && message.finish.is_none() => Some(Turn::Interrupted),
        None => (finished && tools.is_empty()).then_some(Turn::Completed),
    };
    let text = message.text.unwrap_or_default().trim_end().to_owned();
    let answer = Record::Answer { id: None, text, last: end == Some(Turn::Completed) };
    Ok([answer].into_iter().chain(end.map(Record::End)).collect())
}

impl Reader for OpenCode {
    fn active(&self, since: Timestamp) -> Vec<(String, Whose)> {
        let sql = "SELECT id, directory FROM session
                   WHERE time_updated >= ?1 AND parent_id IS NULL ORDER BY time_updated";
        let convert = |row: &rusqlite::Row| {
            let near = Path::new(&row.get::<_, String>(1)?) == self.folder;
            Ok((row.get(0)?, if near { Whose::Near } else { Whose::Far }))
        };
        let ask = |db: &Connection| {
            db.prepare_cached(sql)?.query_map([since.as_millisecond()], convert)?.collect()
        };
        self.query(ask).unwrap_or_default()
    }

    fn seek(&self, conversation: &str, since: Option<Timestamp>) -> u64 {
        // An answer that is running has its row already, and ends by changing it.
        let sql = "SELECT iif(data ->> 'role' = 'user' OR data ->> '$.time.completed' NOT NULL,
                              time_created + 1, time_created)
                   FROM message WHERE session_id = ?1 ORDER BY time_created DESC LIMIT 1";
        let end =
            |db: &Connection| db.prepare_cached(sql)?.query_row([conversation], |row| row.get(0));
        let now = || Timestamp::now().as_millisecond();
        let time = since.map(|since| since.as_millisecond());
        time.unwrap_or_else(|| self.query(end).unwrap_or_else(|_| now())).cast_unsigned()
    }

    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()> {
        let items: Vec<_> = self.query(|db| {
            let mut messages = messages(db, conversation, offset.cast_signed())?;
            messages.truncate(settled(&messages));
            let item = |message: Message| {
                let (time, key) = (message.time, Some(message.id.clone()));
                let at = Timestamp::from_millisecond(time).ok();
                Ok((
                    time.cast_unsigned(),
                    Item { key, at, records: records(db, message)?, ..Item::default() },
                ))
            };
            messages.into_iter().map(item).collect()
        })?;
        for (time, item) in items {
            *offset = time + 1;
            each(time, item);
        }
        Ok(())
    }

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>> {
        let sql = format!(
            "SELECT rtrim({TEXT}, char(10, 32)) AS text FROM message m WHERE session_id = ?1
             AND data ->> 'role' = 'assistant' AND data ->> 'summary' IS NOT 1 AND text != ''
             ORDER BY time_created DESC LIMIT 1"
        );
        self.query(|db| db.query_row(&sql, [conversation], |row| row.get(0)).optional())
    }

    fn latest(&self, conversation: &str) -> io::Result<Option<Latest>> {
        let sql = format!(
            "SELECT id, {TEXT} AS text, EXISTS (SELECT 1 FROM part WHERE session_id = ?1
                 AND time_created >= m.time_created AND data ->> '$.state.status' = 'running'),
             time_created
             FROM message m WHERE session_id = ?1 AND data ->> 'role' = 'user' AND text NOT NULL
             ORDER BY time_created DESC LIMIT 1"
        );
        let convert =
            |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?));
        self.query(|db| {
            let Some((key, prompt, in_tool, time)) =
                db.query_row(&sql, [conversation], convert).optional()?
            else {
                return Ok(None);
            };
            let last = messages(db, conversation, time)?
                .pop()
                .map(|last| records(db, last))
                .transpose()?;
            let end = last
                .into_iter()
                .flatten()
                .find_map(|record| if let Record::End(turn) = record { Some(turn) } else { None });
            Ok(Some(Latest {
                key,
                at: Timestamp::from_millisecond(time).ok(),
                prompt,
                in_tool,
                end,
            }))
        })
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(conversation.to_owned())
    }

    fn location(&self, _: &str) -> Option<PathBuf> {
        Some(self.file.clone())
    }
}
