//! The conversation that a pane shows. Where the agent does not name it, only the screen can tell.

use std::io;

use jiff::Timestamp;

use super::{Latest, Ownership, Transcript};
use crate::model::Turn;

/// How many of the latest conversations could hold the reply that is on the screen.
const LATEST: usize = 20;
/// How many of a reply's last letters and digits are looked for on the screen.
const ENDING: usize = 24;

impl Transcript {
    /// The agent's latest answer. Unless the agent names its conversation, a neighbour's could be
    /// mistaken for it, so it is the one whose end is on `screen`, or else that of the conversation
    /// that the agent was last `seen` in.
    pub fn last_reply(&self, screen: &str, seen: Option<&str>) -> io::Result<Option<String>> {
        let (mut own, whose) = self.known();
        let own = own.pop().filter(|_| whose == Ownership::Own).or(seen.map(str::to_owned));
        let own = own.map(|id| self.reader.last_reply(&id)).transpose()?.flatten();
        let rows: Vec<_> = screen.lines().map(letters).collect();
        // Of two replies on one screen, the lower is the later.
        let shown_at = |reply: &String| ending_at(reply, &rows);
        let mut others = if whose == Ownership::Own {
            vec![]
        } else {
            self.reader.active(Timestamp::UNIX_EPOCH)
        };
        others.retain(|(_, whose)| *whose != Ownership::Far);
        let latest = others.iter().skip(others.len().saturating_sub(LATEST));
        let replies = latest.filter_map(|(id, _)| self.reader.last_reply(id).ok()?);
        let shown = replies.filter(|reply| shown_at(reply).is_some());
        Ok(shown.chain(own).max_by_key(shown_at))
    }

    /// The conversation that the agent is in: the one that it names, or else the one whose last words
    /// stand lowest on `screen`, of `before` and those written to `since` that are not `taken`.
    pub fn current_conversation(
        &self,
        screen: &str,
        before: Option<&str>,
        since: Timestamp,
        taken: &[String],
    ) -> Option<String> {
        if let Some(named) = self.conversation() {
            return Some(named);
        }
        let mut others = self.reader.active(since);
        others.retain(|(id, whose)| *whose != Ownership::Far && !taken.contains(id));
        let latest = others.iter().skip(others.len().saturating_sub(LATEST));
        // Of equals the last is taken, which is the one that we had.
        let candidates = latest.map(|(id, _)| id.as_str()).chain(before);
        let shown = candidates.filter_map(|id| Some((self.shown_at(id, screen)?, id)));
        shown.max_by_key(|(place, _)| *place).map(|(_, id)| id).or(before).map(str::to_owned)
    }

    /// How far down the screen a conversation's last words end, and how many of its last prompt and
    /// last reply show.
    pub fn shown_at(&self, conversation: &str, screen: &str) -> Option<(usize, usize)> {
        let rows: Vec<_> = screen.lines().map(letters).collect();
        let prompt = self.latest(conversation).ok()??.prompt;
        let reply = self.reader.last_reply(conversation).ok()?;
        let places: Vec<_> =
            reply.iter().chain([&prompt]).filter_map(|text| ending_at(text, &rows)).collect();
        Some((*places.iter().max()?, places.len()))
    }

    /// Whether the model itself wrote these words, in the reply that completed the latest turn.
    pub fn has_replied(&self, words: &str) -> bool {
        self.known().0.pop().is_some_and(|conversation| {
            let latest = self.latest(&conversation).ok().flatten();
            let reply = || self.reader.last_reply(&conversation).ok().flatten().unwrap_or_default();
            latest.is_some_and(|latest| latest.end == Some(Turn::Completed))
                && letters(&reply()).contains(&letters(words))
        })
    }

    /// `None` if it has no prompt, or is gone.
    pub fn latest(&self, conversation: &str) -> io::Result<Option<Latest>> {
        self.reader.latest(conversation)
    }

    /// The agent's own id for a conversation.
    pub fn id(&self, conversation: &str) -> Option<String> {
        self.reader.id(conversation)
    }

    /// Changes whenever a conversation grows.
    pub fn extent(&self, conversation: &str) -> u64 {
        self.reader.seek(conversation, None)
    }
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// How far into the rows a reply ends. A short one could be anywhere, so it must be a whole row.
fn ending_at(reply: &str, rows: &[String]) -> Option<usize> {
    let all = letters(reply);
    if let Some((start, _)) = all.char_indices().rev().nth(ENDING - 1) {
        return Some(rows.concat().rfind(&all[start..])? + all.len() - start);
    }
    let last = reply.lines().map(letters).rfind(|line| !line.is_empty())?;
    let row = rows.iter().rposition(|row| *row == last)?;
    Some(rows[..=row].iter().map(String::len).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_reply_is_not_found_inside_other_words() {
        let rows = [
            "• **Yes**, all of the tests",
            "  pass on this branch now.",
            "• ok",
            "gpt-4 · 4 tokens",
        ]
        .map(letters);
        assert_eq!(ending_at("4", &rows), None);
        let long = ending_at("Yes, all of the tests pass on this branch now.", &rows);
        assert!(long.is_some() && long < ending_at("ok!", &rows));
    }
}
