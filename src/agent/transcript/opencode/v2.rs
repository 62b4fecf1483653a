//! OpenCode 2's tables: `session_v2`, and `session_message` for prompts, answers and the ends of
//! turns.
//!
//! A prompt that waits behind a running turn is in `session_inbox`, and moves to `session_message`
//! once the model gets the prompt.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};

use super::Tables;
use crate::agent::transcript::{Item, LatestPrompt, Record};
use crate::model::Turn;

/// SQL for an answer's text, without its reasoning and its tool calls.
const ANSWER: &str = "(SELECT rtrim(group_concat(value ->> 'text', char(10, 10)), char(10, 32))
    FROM json_each(m.data, '$.content') WHERE value ->> 'type' = 'text')";

pub struct V2;

struct Message {
    id: String,
    time: i64,
    kind: String,
    text: Option<String>,
    completed: bool,
    finish: Option<String>,
    error: Option<String>,
    outcome: Option<String>,
}

impl Message {
    fn records(self) -> Vec<Record> {
        let text = self.text.unwrap_or_default();
        match self.kind.as_str() {
            "user" => vec![Record::Prompt { text, joins: false }],
            "assistant" => {
                // OpenCode writes no `idle` row after a refused tool call, or between an answer and
                // a queued prompt. So the answer's own row must end the turn.
                let end = match (self.error.as_deref(), self.finish.as_deref()) {
                    (Some("aborted"), _) => Some(Turn::Interrupted),
                    (None, Some("stop")) => Some(Turn::Completed),
                    _ => None,
                };
                let answer = Record::Answer { id: None, text, last: end == Some(Turn::Completed) };
                [answer].into_iter().chain(end.map(Record::End)).collect()
            }
            _ => vec![Record::End(match self.outcome.as_deref() {
                Some("succeeded") => Turn::Completed,
                Some("interrupted") => Turn::Interrupted,
                Some("failed") => Turn::Error,
                _ => Turn::Unknown,
            })],
        }
    }
}

impl Tables for V2 {
    fn conversations(&self) -> &'static str {
        "session_v2"
    }

    fn last_prompt_time(
        &self,
        db: &Connection,
        conversation: &str,
    ) -> rusqlite::Result<Option<i64>> {
        let sql = "SELECT time_created FROM session_message WHERE session_id = ?1 AND type = 'user'
                   ORDER BY seq DESC LIMIT 1";
        db.prepare_cached(sql)?.query_row([conversation], |row| row.get(0)).optional()
    }

    fn end(&self, db: &Connection, conversation: &str) -> rusqlite::Result<i64> {
        let sql = "SELECT iif(type != 'assistant' OR data ->> '$.time.completed' NOT NULL,
                              time_created + 1, time_created)
                   FROM session_message WHERE session_id = ?1 AND type IN ('user', 'assistant', 'idle')
                   ORDER BY seq DESC LIMIT 1";
        db.prepare_cached(sql)?.query_row([conversation], |row| row.get(0))
    }

    fn items(
        &self,
        db: &Connection,
        conversation: &str,
        from: i64,
    ) -> rusqlite::Result<Vec<(i64, Item)>> {
        let sql = format!(
            "SELECT id, time_created, type, iif(type = 'user', data ->> 'text', {ANSWER}),
             data ->> '$.time.completed' NOT NULL, data ->> 'finish', data ->> '$.error.type',
             data ->> 'outcome'
             FROM session_message m WHERE session_id = ?1 AND time_created >= ?2
             AND +type IN ('user', 'assistant', 'idle') ORDER BY time_created, seq"
        );
        let convert = |row: &rusqlite::Row| {
            Ok(Message {
                id: row.get(0)?,
                time: row.get(1)?,
                kind: row.get(2)?,
                text: row.get(3)?,
                completed: row.get(4)?,
                finish: row.get(5)?,
                error: row.get(6)?,
                outcome: row.get(7)?,
            })
        };
        let mut messages: Vec<_> = db
            .prepare_cached(&sql)?
            .query_map(params![conversation, from], convert)?
            .collect::<Result<_, _>>()?;
        // Only the last answer can still be running. An earlier incomplete answer was cut off, and
        // will not change any more.
        if let Some(running) = messages.pop_if(|last| last.kind == "assistant" && !last.completed) {
            // An offset cannot separate two rows with the same millisecond, so hold those rows back
            // too.
            messages.retain(|message| message.time < running.time);
        }
        let item = |message: Message| {
            let (time, key) = (message.time, Some(message.id.clone()));
            let at = Timestamp::from_millisecond(time).ok();
            (time, Item { key, at, records: message.records(), ..Item::default() })
        };
        Ok(messages.into_iter().map(item).collect())
    }

    fn last_reply(&self, db: &Connection, conversation: &str) -> rusqlite::Result<Option<String>> {
        let sql = format!(
            "SELECT {ANSWER} AS text FROM session_message m
             WHERE session_id = ?1 AND type = 'assistant' AND text != '' ORDER BY seq DESC LIMIT 1"
        );
        db.query_row(&sql, [conversation], |row| row.get(0)).optional()
    }

    fn latest(
        &self,
        db: &Connection,
        conversation: &str,
    ) -> rusqlite::Result<Option<LatestPrompt>> {
        let sql = "SELECT id, data ->> 'text', time_created, EXISTS (
                       SELECT 1 FROM session_message later, json_each(later.data, '$.content')
                       WHERE later.session_id = ?1 AND later.seq > m.seq AND later.type = 'assistant'
                       AND value ->> '$.state.status' = 'running')
                   FROM session_message m WHERE session_id = ?1 AND type = 'user'
                   ORDER BY seq DESC LIMIT 1";
        let convert =
            |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?));
        let Some((key, prompt, time, in_tool)) =
            db.query_row(sql, [conversation], convert).optional()?
        else {
            return Ok(None);
        };
        let items = self.items(db, conversation, time + 1)?;
        let end = items.iter().flat_map(|(_, item)| &item.records).find_map(Record::end);
        Ok(Some(LatestPrompt {
            key,
            at: Timestamp::from_millisecond(time).ok(),
            prompt,
            in_tool,
            end,
        }))
    }

    fn turns_run_in_pane(&self) -> bool {
        false
    }
}
