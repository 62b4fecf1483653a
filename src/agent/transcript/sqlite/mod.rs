//! Reads the SQLite database that a profile describes. The database is opened read-only. An offset
//! is a message's time, in milliseconds. `docs/transcripts.md` lists the columns of each query.
//!
//! A database may hold the tables of several versions of its agent, and the user may run any of
//! them. So each conversation is read from the schema that holds its latest prompt.

mod archive;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row, params};
use serde::Deserialize;
use serde_json::Value;

use super::archive::ToolCall;
use super::root::RootPaths;
use super::{ConversationFinder, Item, LatestPrompt, Ownership, Reader, Record};
use crate::model::Turn;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqliteFormat {
    pub(super) database: RootPaths,
    /// Each schema, under the name of a table by which ackmux knows that the database has it.
    schemas: BTreeMap<String, Schema>,
}

impl SqliteFormat {
    pub fn has_usage(&self) -> bool {
        self.schemas.values().any(|schema| schema.messages.contains("input_tokens"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Schema {
    conversations: String,
    subagents: Option<String>,
    messages: String,
    /// The pane's process runs the turns, so a turn stops when that process exits.
    #[serde(default)]
    turns_run_in_pane: bool,
}

/// One row of a schema's `messages` query.
struct Message {
    id: String,
    time: i64,
    prompt: Option<String>,
    reply: Option<String>,
    outcome: Option<Turn>,
    /// The turn goes on after this reply, as it does after a tool call.
    continues: bool,
    in_tool: bool,
    /// The agent is still writing this row.
    pending: bool,
    pictures: u32,
    tool_calls: Vec<ToolCall>,
}

/// Reads a column that a query may leave out.
fn optional<T: FromSql>(row: &Row, column: &str) -> rusqlite::Result<Option<T>> {
    match row.get(column) {
        Err(rusqlite::Error::InvalidColumnName(_)) => Ok(None),
        value => value,
    }
}

impl Message {
    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let calls = optional::<String>(row, "tools")?.unwrap_or_default();
        let calls: Value = serde_json::from_str(&calls).unwrap_or_default();
        let call = |call: &Value| {
            ToolCall::new(call["name"].as_str().unwrap_or("tool").to_owned(), &call["input"])
        };
        let outcome = optional::<String>(row, "outcome")?;
        Ok(Self {
            id: row.get("key")?,
            time: row.get("time")?,
            prompt: row.get("prompt")?,
            reply: row.get("reply")?,
            outcome: outcome.map(|word| word.parse().unwrap_or(Turn::Unknown)),
            continues: optional(row, "continues")?.unwrap_or_default(),
            in_tool: optional(row, "in_tool")?.unwrap_or_default(),
            pending: optional(row, "pending")?.unwrap_or_default(),
            pictures: optional(row, "pictures")?.unwrap_or_default(),
            tool_calls: calls.as_array().into_iter().flatten().map(call).collect(),
        })
    }

    fn into_item(self) -> Item {
        let last = matches!(self.outcome, None | Some(Turn::Completed)) && !self.continues;
        let prompt =
            self.prompt.map(|text| Record::Prompt { text, joins: false, pictures: self.pictures });
        let reply = self.reply.map(|text| Record::Answer {
            id: None,
            last: last && !text.is_empty(),
            text,
        });
        Item {
            key: Some(self.id),
            at: Timestamp::from_millisecond(self.time).ok(),
            tool: (self.continues && reply.is_some()).then_some(true),
            records: prompt.or(reply).into_iter().chain(self.outcome.map(Record::End)).collect(),
            tool_calls: self.tool_calls,
            ..Item::default()
        }
    }
}

fn without_semicolon(query: &str) -> &str {
    query.trim_end().trim_end_matches(';')
}

impl Schema {
    /// Wraps the `messages` query. SQLite merges the two, and so uses the agent's own indexes.
    fn select(&self, columns: &str, rest: &str) -> String {
        // The newline ends any comment at the end of the profile's query.
        let messages = without_semicolon(&self.messages);
        format!("SELECT {columns} FROM ({messages}\n) WHERE conversation = ?1 {rest}")
    }

    /// Returns the last message that passes the SQL `test`.
    fn last(
        &self,
        db: &Connection,
        conversation: &str,
        test: &str,
    ) -> rusqlite::Result<Option<Message>> {
        let sql =
            self.select("*", &format!("AND {test} ORDER BY time DESC, position DESC LIMIT 1"));
        db.prepare_cached(&sql)?.query_row([conversation], Message::from_row).optional()
    }

    fn last_prompt_time(
        &self,
        db: &Connection,
        conversation: &str,
    ) -> rusqlite::Result<Option<i64>> {
        let sql = self.select("time", "AND prompt NOT NULL ORDER BY time DESC LIMIT 1");
        db.prepare_cached(&sql)?.query_row([conversation], |row| row.get(0)).optional()
    }

    fn since(
        &self,
        db: &Connection,
        conversation: &str,
        time: i64,
    ) -> rusqlite::Result<Vec<Message>> {
        let sql = self.select("*", "AND time >= ?2 ORDER BY time, position");
        db.prepare_cached(&sql)?
            .query_map(params![conversation, time], Message::from_row)?
            .collect()
    }
}

/// Drops the first pending message and all later messages. A prompt that waits behind a running
/// answer may already have a row, although the model has not seen that prompt.
fn keep_finished(messages: &mut Vec<Message>) {
    if let Some(pending) = messages.iter().find(|message| message.pending).map(|m| m.time) {
        // An offset cannot separate two rows with the same millisecond, so drop those rows too.
        messages.retain(|message| message.time < pending);
    }
}

pub struct Sqlite {
    format: Arc<SqliteFormat>,
    file: PathBuf,
    /// The agent's working folder.
    folder: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl Sqlite {
    pub fn new(format: &Arc<SqliteFormat>, file: PathBuf, folder: PathBuf) -> Self {
        Self { format: Arc::clone(format), file, folder, connection: Mutex::default() }
    }

    fn query<T: Default>(
        &self,
        run_query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        let mut held = self.connection.lock();
        let connection = match held.take() {
            Some(connection) => connection,
            None if !self.file.exists() => return Ok(T::default()),
            None => open(&self.file).map_err(io::Error::other)?,
        };
        run_query(held.insert(connection)).map_err(|error| match error {
            // This error's own text repeats the whole query.
            rusqlite::Error::SqlInputError { msg, .. } => io::Error::other(msg),
            other => io::Error::other(other),
        })
    }

    /// Returns the schemas that the database has. The result is not cached, because the agent may
    /// upgrade the database while ackmux has it open.
    fn schemas(&self, db: &Connection) -> rusqlite::Result<Vec<&Schema>> {
        let mut exists = db.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = ?1")?;
        let mut present = Vec::new();
        for (table, schema) in &self.format.schemas {
            if exists.exists([table])? {
                present.push(schema);
            }
        }
        Ok(present)
    }

    /// Queries the schema that holds a conversation's latest prompt. Returns the default value if
    /// there is no prompt.
    fn query_conversation<T: Default>(
        &self,
        conversation: &str,
        run_query: impl FnOnce(&Schema, &Connection) -> rusqlite::Result<T>,
    ) -> io::Result<T> {
        self.query(|db| {
            let mut latest = None;
            for schema in self.schemas(db)? {
                let time = schema.last_prompt_time(db, conversation)?;
                // A prompt that an upgrade has copied has the same time in both schemas. The schema
                // whose name sorts last wins the tie.
                if time.is_some() && time >= latest.and_then(|(time, _)| time) {
                    latest = Some((time, schema));
                }
            }
            latest.map_or_else(|| Ok(T::default()), |(_, schema)| run_query(schema, db))
        })
    }

    fn conversations(&self, since: Timestamp) -> io::Result<Vec<(String, Ownership)>> {
        let convert = |row: &Row| {
            let near = Path::new(&row.get::<_, String>(1)?) == self.folder;
            Ok((row.get(0)?, if near { Ownership::Near } else { Ownership::Far }))
        };
        let select = |schema: &Schema| {
            let conversations = without_semicolon(&schema.conversations);
            format!("SELECT id, folder, time FROM ({conversations}\n) WHERE time >= ?1")
        };
        self.query(|db| {
            let selects: Vec<_> = self.schemas(db)?.into_iter().map(select).collect();
            if selects.is_empty() {
                return Ok(Vec::new());
            }
            let sql = format!(
                "SELECT id, folder, max(time) AS latest FROM ({}) GROUP BY id ORDER BY latest",
                selects.join(" UNION ALL ")
            );
            db.prepare_cached(&sql)?.query_map([since.as_millisecond()], convert)?.collect()
        })
    }
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // Wait only briefly for a lock. The next poll tries again, so a delivery need not be held up.
    connection.busy_timeout(Duration::from_millis(50))?;
    connection.pragma_update(None, "cache_size", 16)?;
    Ok(connection)
}

impl ConversationFinder for Sqlite {
    fn turns_run_in_pane(&self, conversation: &str) -> bool {
        let run_query = |schema: &Schema, _: &Connection| Ok(schema.turns_run_in_pane);
        self.query_conversation(conversation, run_query).unwrap_or_default()
    }

    fn modified_since(&self, since: Timestamp) -> Vec<(String, Ownership)> {
        self.conversations(since).unwrap_or_default()
    }

    fn id(&self, conversation: &str) -> Option<String> {
        Some(conversation.to_owned())
    }
}

impl Reader for Sqlite {
    fn check(&self) -> io::Result<()> {
        if self.file.exists() && self.query(|db| Ok(self.schemas(db)?.is_empty()))? {
            let tables = Vec::from_iter(self.format.schemas.keys().cloned()).join(" or ");
            return Err(io::Error::other(format!("the database has no table named {tables}")));
        }
        self.conversations(Timestamp::now())?;
        self.query(|db| {
            self.schemas(db)?.iter().try_for_each(|schema| schema.since(db, "", 0).map(drop))
        })
    }

    fn seek(&self, conversation: &str, since: Option<Timestamp>) -> u64 {
        // An answer in progress already has a row, so the end is before that row.
        let end = || {
            let last = |schema: &Schema, db: &Connection| schema.last(db, conversation, "true");
            let last = self.query_conversation(conversation, last).ok()??;
            Some(last.time + i64::from(!last.pending))
        };
        let time = since.map(|since| since.as_millisecond()).or_else(end);
        time.unwrap_or_else(|| Timestamp::now().as_millisecond()).cast_unsigned()
    }

    fn read(
        &self,
        conversation: &str,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item),
    ) -> io::Result<()> {
        let from = offset.cast_signed();
        let mut messages = self
            .query_conversation(conversation, |schema, db| schema.since(db, conversation, from))?;
        keep_finished(&mut messages);
        for message in messages {
            let time = message.time.cast_unsigned();
            *offset = time + 1;
            each(time, message.into_item());
        }
        Ok(())
    }

    fn last_reply(&self, conversation: &str) -> io::Result<Option<String>> {
        self.query_conversation(conversation, |schema, db| {
            Ok(schema.last(db, conversation, "reply != ''")?.and_then(|message| message.reply))
        })
    }

    fn latest(&self, conversation: &str) -> io::Result<Option<LatestPrompt>> {
        self.query_conversation(conversation, |schema, db| {
            let Some(prompt) = schema.last(db, conversation, "prompt NOT NULL")? else {
                return Ok(None);
            };
            let mut later = schema.since(db, conversation, prompt.time + 1)?;
            let in_tool = later.iter().any(|message| message.in_tool);
            keep_finished(&mut later);
            Ok(Some(LatestPrompt {
                key: prompt.id,
                at: Timestamp::from_millisecond(prompt.time).ok(),
                prompt: prompt.prompt.unwrap_or_default(),
                in_tool,
                end: later.iter().find_map(|message| message.outcome),
            }))
        })
    }

    fn location(&self, _: &str) -> Option<PathBuf> {
        Some(self.file.clone())
    }
}
