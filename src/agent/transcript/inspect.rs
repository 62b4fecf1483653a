//! Sums up what a reader makes of a conversation, for the author of a profile.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Ownership, Record, TokenUsage, Transcript};
use crate::model::Turn;

/// What a profile's `transcript` table finds in one conversation.
#[derive(Debug, Default)]
pub struct Summary {
    pub ownership: Option<Ownership>,
    pub file: Option<PathBuf>,
    pub id: Option<String>,
    /// How many lines or rows the conversation has.
    pub items: usize,
    pub prompts: Vec<String>,
    pub replies: Vec<String>,
    pub tool_calls: usize,
    pub ends: Vec<Turn>,
    pub usage: Option<TokenUsage>,
}

impl Transcript {
    /// Reads the whole conversation that the agent is most likely in. Returns `None` if the agent
    /// has no conversation at all.
    pub fn summarize(&self) -> io::Result<Option<Summary>> {
        let reader = self.reader();
        reader.check()?;
        let named = reader.own_conversations().pop().map(|name| (name, Ownership::Own));
        let near = || reader.latest_in_folder(1).pop().map(|name| (name, Ownership::Near));
        let any = || reader.modified_since(Timestamp::UNIX_EPOCH).pop();
        let Some((name, ownership)) = named.or_else(near).or_else(any) else {
            return Ok(None);
        };
        let (file, id) = (reader.location(&name), reader.id(&name));
        let mut summary = Summary { ownership: Some(ownership), file, id, ..Summary::default() };
        // An agent may write a line again when it adds to the line, or repeat a request's tokens in
        // each part of its reply.
        let mut usages = HashMap::new();
        reader.read(&name, &mut 0, &mut |offset, item| {
            summary.items += 1;
            summary.tool_calls += usize::from(item.tool == Some(true));
            let mut request = item.key;
            for record in item.records {
                match record {
                    Record::Prompt { text, .. } => summary.prompts.push(text),
                    Record::Answer { id, text, .. } => {
                        request = id.or(request);
                        summary.replies.extend(Some(text).filter(|text| !text.is_empty()));
                    }
                    Record::End(turn) => summary.ends.push(turn),
                    _ => {}
                }
            }
            usages.extend(item.usage.map(|usage| (request.ok_or(offset), usage)));
        })?;
        summary.usage = usages.into_values().reduce(|sum, usage| TokenUsage {
            input: sum.input.saturating_add(usage.input),
            output: sum.output.saturating_add(usage.output),
            cached: sum.cached.saturating_add(usage.cached),
        });
        Ok(Some(summary))
    }
}
