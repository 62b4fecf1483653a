//! The queries that `log`, `search` and `usage` run on a described database.

use std::collections::HashMap;
use std::io;
use std::ops::ControlFlow;

use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};

use super::{Message, Schema, Sqlite, optional, without_semicolon};
use crate::agent::transcript::archive::usage::request_key;
use crate::agent::transcript::{Item, ModelRequest, Source, UsageReaderState};
use crate::model::Tokens;

/// Subagents that are nested deeper than this count as conversations of their own.
const MAX_DEPTH: usize = 8;
/// The optional columns of `messages` that hold a request's usage, or say how to count it.
const USAGE_COLUMNS: [&str; 9] = [
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "model",
    "cost",
    "request",
    "side_request",
    "pending",
];

fn database_id(source: &Source) -> &str {
    source.database_id.as_deref().unwrap_or(&source.conversation)
}

impl Sqlite {
    pub fn sources(&self) -> io::Result<Vec<Source>> {
        let parents: HashMap<String, Option<String>> = self.query(|db| {
            let mut parents = HashMap::new();
            for schema in self.schemas(db)? {
                let own = format!(
                    "SELECT id, NULL FROM ({}\n)",
                    without_semicolon(&schema.conversations)
                );
                let subagents = schema.subagents.as_deref().map(without_semicolon);
                let subagents =
                    subagents.map(|query| format!("SELECT id, parent FROM ({query}\n)"));
                for sql in std::iter::once(own).chain(subagents) {
                    let mut statement = db.prepare_cached(&sql)?;
                    for row in statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))? {
                        parents.extend([row?]);
                    }
                }
            }
            Ok(parents)
        })?;
        let source = |(id, parent): (&String, &Option<String>)| {
            let ancestors = std::iter::successors(Some(id), |id| parents.get(*id)?.as_ref());
            Source {
                conversation: ancestors.take(MAX_DEPTH).last().unwrap_or(id).clone(),
                is_subagent: parent.is_some(),
                file: self.file.clone(),
                database_id: Some(id.clone()),
            }
        };
        Ok(parents.iter().map(source).collect())
    }

    /// Calls `each` with the finished messages from `offset` on, until `each` breaks.
    pub(in crate::agent::transcript) fn read_until(
        &self,
        source: &Source,
        offset: &mut u64,
        each: &mut dyn FnMut(u64, Item) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let id = database_id(source);
        self.query_conversation(id, |schema, db| {
            let sql = schema.select("*", "AND time >= ?2 ORDER BY time, position");
            let mut statement = db.prepare_cached(&sql)?;
            for message in
                statement.query_map(params![id, offset.cast_signed()], Message::from_row)?
            {
                let message = message?;
                *offset = message.time.cast_unsigned();
                if message.pending || each(*offset, message.into_item()).is_break() {
                    break;
                }
                *offset += 1;
            }
            Ok(())
        })
    }

    /// Returns the first message from `offset` on, if the agent is still writing that message.
    pub(in crate::agent::transcript) fn pending_item(
        &self,
        source: &Source,
        offset: u64,
    ) -> io::Result<Option<Item>> {
        let id = database_id(source);
        let messages =
            self.query_conversation(id, |schema, db| schema.since(db, id, offset.cast_signed()))?;
        Ok(messages.into_iter().next().filter(|message| message.pending).map(Message::into_item))
    }

    /// Returns the time of the `count`th prompt or reply before the time `end`, or else 0.
    pub fn time_before(&self, source: &Source, end: u64, count: usize) -> io::Result<u64> {
        let (id, end) = (database_id(source), i64::try_from(end).unwrap_or(i64::MAX));
        let time: Option<i64> = self.query_conversation(id, |schema, db| {
            // Fetch one extra row, because the last row may be unfinished.
            let rest = "AND time < ?2 AND (prompt NOT NULL OR reply != '')
                        ORDER BY time DESC LIMIT 1 OFFSET ?3";
            let mut statement = db.prepare_cached(&schema.select("time", rest))?;
            statement.query_row(params![id, end, count as i64], |row| row.get(0)).optional()
        })?;
        Ok(time.unwrap_or(0).cast_unsigned())
    }

    /// Reads every schema, since an upgrade of the agent may have left requests in both. A row's
    /// tokens are filled in after the row is created, so the next reading begins at the first row
    /// that was unfinished, or else at the last row.
    pub fn read_usage(
        &self,
        source: &Source,
        reading: &mut UsageReaderState,
        each: &mut dyn FnMut(ModelRequest, &str),
    ) -> io::Result<()> {
        let (mut first_pending, mut last) = (u64::MAX, reading.offset);
        self.query(|db| {
            for schema in self.schemas(db)? {
                let sql =
                    schema.select(&usage_columns(schema, db)?, "AND time >= ?2 ORDER BY time");
                let mut statement = db.prepare_cached(&sql)?;
                let mut rows =
                    statement.query(params![database_id(source), reading.offset.cast_signed()])?;
                while let Some(row) = rows.next()? {
                    let time = row.get::<_, i64>("time")?.cast_unsigned();
                    last = last.max(time);
                    if optional(row, "pending")? == Some(true) {
                        first_pending = first_pending.min(time);
                    }
                    if let Some(model) = optional(row, "model")? {
                        reading.model = model;
                    }
                    each(request(row)?, &reading.model);
                }
            }
            Ok(())
        })?;
        reading.offset = last.min(first_pending);
        Ok(())
    }
}

/// Lists the columns that `read_usage` needs and the schema has. Selecting no others lets SQLite
/// skip the texts.
fn usage_columns(schema: &Schema, db: &rusqlite::Connection) -> rusqlite::Result<String> {
    let all = db.prepare_cached(&schema.select("*", ""))?;
    let present = USAGE_COLUMNS.into_iter().filter(|name| all.column_index(name).is_ok());
    Ok(["key", "time"].into_iter().chain(present).collect::<Vec<_>>().join(", "))
}

fn request(row: &Row) -> rusqlite::Result<ModelRequest> {
    let count = |column| optional::<i64>(row, column).map(|n| n.unwrap_or(0).unsigned_abs());
    let key: String = optional(row, "request")?.map_or_else(|| row.get("key"), Ok)?;
    Ok(ModelRequest {
        key: request_key(key),
        at: Timestamp::from_millisecond(row.get("time")?).unwrap_or_default(),
        tokens: Tokens {
            input_tokens: count("input_tokens")?,
            output_tokens: count("output_tokens")?,
            cache_read_tokens: count("cached_tokens")?,
            cache_write_tokens: count("cache_write_tokens")?,
        },
        is_side_request: optional(row, "side_request")?.unwrap_or_default(),
        recorded_cost: optional(row, "cost")?,
        ..ModelRequest::default()
    })
}
