//! Sums up what a reader makes of a conversation, for the author of a profile.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Archive, Ownership, Record, Transcript, UsageReaderState};
use crate::model::{Tokens, Turn};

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
    pub usage: Option<Tokens>,
}

impl Transcript {
    /// Reads the whole conversation that the agent is most likely in. Returns `None` if the agent
    /// has no conversation at all.
    pub fn summarize(&self, archive: &Archive) -> io::Result<Option<Summary>> {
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
        reader.read(&name, &mut 0, &mut |_, item| {
            summary.items += 1;
            summary.tool_calls += usize::from(item.tool == Some(true));
            for record in item.records {
                match record {
                    Record::Prompt { text, .. } => summary.prompts.push(text),
                    Record::Answer { text, .. } if !text.is_empty() => summary.replies.push(text),
                    Record::End(turn) => summary.ends.push(turn),
                    _ => {}
                }
            }
        })?;
        if let Some(source) = archive.main_source(&name) {
            // An agent may record a request several times.
            let mut requests = HashMap::new();
            archive.read_usage(&source, &mut UsageReaderState::default(), &mut |request, _| {
                requests.insert(request.key, request.tokens);
            })?;
            requests
                .into_values()
                .for_each(|tokens| *summary.usage.get_or_insert_default() += tokens);
        }
        Ok(Some(summary))
    }
}
