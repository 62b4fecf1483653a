//! OpenCode 1's tables: `session`, `message`, and `part` for the texts and tool calls of a message.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::Tables;
use crate::agent::transcript::{Item, LatestPrompt, Record};
use crate::model::Turn;

/// SQL for a message's own text, without tool output and without text that OpenCode adds.
const TEXT: &str = "(SELECT group_concat(data ->> 'text', char(10, 10) ORDER BY id) FROM part
    WHERE message_id = m.id AND data ->> 'type' = 'text' AND data ->> 'synthetic' IS NOT 1)";

pub struct V1;

struct Message {
    id: String,
    time: i64,
    role: String,
    text: Option<String>,
    completed: bool,
    finish: Option<String>,
    error: Option<String>,
    /// The message is the summary of a compaction. The turn continues after such a summary.
    summary: bool,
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

/// Counts the leading messages that will not change any more.
///
/// A prompt that waits behind a running answer gets its row at once, although the model has not
/// seen that prompt yet.
fn count_final(messages: &[Message]) -> usize {
    let open = |(index, message): (usize, &Message)| match message.role.as_str() {
        "user" => message.text.is_none() && index + 1 == messages.len(),
        // An answer that a crash cut off is never completed, so only the last answer can be open.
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
    // A refusal ends the turn. A refusal with a comment has a different ending, and the turn then
    // continues.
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
        // The answer was stopped while OpenCode was waiting to retry.
        None if message.completed && message.finish.is_none() => Some(Turn::Interrupted),
        None => (finished && tools.is_empty()).then_some(Turn::Completed),
    };
    let text = message.text.unwrap_or_default().trim_end().to_owned();
    let answer = Record::Answer { id: None, text, last: end == Some(Turn::Completed) };
    Ok([answer].into_iter().chain(end.map(Record::End)).collect())
}

impl Tables for V1 {
    fn conversations(&self) -> &'static str {
        "session"
    }

    fn last_prompt_time(
        &self,
        db: &Connection,
        conversation: &str,
    ) -> rusqlite::Result<Option<i64>> {
        let sql =
            "SELECT time_created FROM message WHERE session_id = ?1 AND data ->> 'role' = 'user'
                   ORDER BY time_created DESC LIMIT 1";
        db.prepare_cached(sql)?.query_row([conversation], |row| row.get(0)).optional()
    }

    fn end(&self, db: &Connection, conversation: &str) -> rusqlite::Result<i64> {
        let sql = "SELECT iif(data ->> 'role' = 'user' OR data ->> '$.time.completed' NOT NULL,
                              time_created + 1, time_created)
                   FROM message WHERE session_id = ?1 ORDER BY time_created DESC LIMIT 1";
        db.prepare_cached(sql)?.query_row([conversation], |row| row.get(0))
    }

    fn items(
        &self,
        db: &Connection,
        conversation: &str,
        from: i64,
    ) -> rusqlite::Result<Vec<(i64, Item)>> {
        let mut messages = messages(db, conversation, from)?;
        messages.truncate(count_final(&messages));
        let item = |message: Message| {
            let (time, key) = (message.time, Some(message.id.clone()));
            let at = Timestamp::from_millisecond(time).ok();
            Ok((time, Item { key, at, records: records(db, message)?, ..Item::default() }))
        };
        messages.into_iter().map(item).collect()
    }

    fn last_reply(&self, db: &Connection, conversation: &str) -> rusqlite::Result<Option<String>> {
        let sql = format!(
            "SELECT rtrim({TEXT}, char(10, 32)) AS text FROM message m WHERE session_id = ?1
             AND data ->> 'role' = 'assistant' AND data ->> 'summary' IS NOT 1 AND text != ''
             ORDER BY time_created DESC LIMIT 1"
        );
        db.query_row(&sql, [conversation], |row| row.get(0)).optional()
    }

    fn latest(
        &self,
        db: &Connection,
        conversation: &str,
    ) -> rusqlite::Result<Option<LatestPrompt>> {
        let sql = format!(
            "SELECT id, {TEXT} AS text, EXISTS (SELECT 1 FROM part WHERE session_id = ?1
                 AND time_created >= m.time_created AND data ->> '$.state.status' = 'running'),
             time_created
             FROM message m WHERE session_id = ?1 AND data ->> 'role' = 'user' AND text NOT NULL
             ORDER BY time_created DESC LIMIT 1"
        );
        let convert =
            |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?));
        let Some((key, prompt, in_tool, time)) =
            db.query_row(&sql, [conversation], convert).optional()?
        else {
            return Ok(None);
        };
        let last =
            messages(db, conversation, time)?.pop().map(|last| records(db, last)).transpose()?;
        let end = last.iter().flatten().find_map(Record::end);
        Ok(Some(LatestPrompt {
            key,
            at: Timestamp::from_millisecond(time).ok(),
            prompt,
            in_tool,
            end,
        }))
    }

    fn turns_run_in_pane(&self) -> bool {
        true
    }
}
