//! Finds the conversation that a pane shows. If the agent does not name its conversation, the
//! screen is compared with recent conversations.

use std::io;

use jiff::Timestamp;

use super::{LatestPrompt, Ownership, Transcript};
use crate::model::Turn;

/// How many of the most recent conversations are compared with the screen.
const MAX_CANDIDATES: usize = 20;
/// How many letters and digits from the end of a reply are searched for on the screen.
const ENDING_CHARS: usize = 24;

impl Transcript {
    /// Returns the agent's latest reply.
    ///
    /// If the agent does not name its conversation, a reply of another agent in the same folder
    /// could be mistaken for this agent's reply. So this function picks the reply whose end is on
    /// `screen`, or else the reply in `seen`, the conversation that the agent was last seen in.
    pub fn last_reply(&self, screen: &str, seen: Option<&str>) -> io::Result<Option<String>> {
        let (mut own, ownership) = self.known_conversations();
        let own = own.pop().filter(|_| ownership == Ownership::Own).or(seen.map(str::to_owned));
        if let Some(id) = own.as_ref().filter(|_| self.reader().has_second_writer())
            && let Some(replies) = self.reader().replies_to_any_writer(id)?
        {
            return Ok(lowest_on_screen(replies.iter().map(String::as_str), screen, 0));
        }
        let own = own.map(|id| self.reader().last_reply(&id)).transpose()?.flatten();
        let rows: Vec<_> = screen.lines().map(letters).collect();
        // If two replies are on the screen, the lower reply is the later.
        let shown_at = |reply: &String| ending_at(reply, &rows);
        let others = match ownership {
            Ownership::Own => Vec::new(),
            _ => self.reader().latest_in_folder(MAX_CANDIDATES),
        };
        let replies = others.iter().filter_map(|id| self.reader().last_reply(id).ok()?);
        let shown = replies.filter(|reply| shown_at(reply).is_some());
        Ok(shown.chain(own).max_by_key(shown_at))
    }

    /// Returns the conversation that the agent is in.
    ///
    /// If the agent names no conversation, this function picks the candidate whose last words are
    /// lowest on `screen`. The candidates are `before`, and the conversations that were written to
    /// after `since` and are not in `taken`.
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
        let mut others = self.reader().modified_since(since);
        others.retain(|(id, ownership)| *ownership != Ownership::Far && !taken.contains(id));
        let latest = others.iter().skip(others.len().saturating_sub(MAX_CANDIDATES));
        // `max_by_key` takes the last of equal candidates, so a tie keeps the previous
        // conversation.
        let candidates = latest.map(|(id, _)| id.as_str()).chain(before);
        let shown = candidates.filter_map(|id| Some((self.shown_at(id, screen)?, id)));
        shown.max_by_key(|(position, _)| *position).map(|(_, id)| id).or(before).map(str::to_owned)
    }

    /// Looks for a conversation's last prompt and last reply on the screen. Returns the position at
    /// which the lower text ends, and how many of the two texts are visible.
    pub fn shown_at(&self, conversation: &str, screen: &str) -> Option<(usize, usize)> {
        let rows: Vec<_> = screen.lines().map(letters).collect();
        let prompt = self.latest(conversation).ok()??.prompt;
        let reply = self.reader().last_reply(conversation).ok()?;
        let positions: Vec<_> =
            reply.iter().chain([&prompt]).filter_map(|text| ending_at(text, &rows)).collect();
        Some((*positions.iter().max()?, positions.len()))
    }

    /// Whether the model wrote `words` in the reply that completed the latest turn.
    pub fn has_replied(&self, words: &str) -> bool {
        self.known_conversations().0.pop().is_some_and(|conversation| {
            let latest = self.latest(&conversation).ok().flatten();
            let reply =
                || self.reader().last_reply(&conversation).ok().flatten().unwrap_or_default();
            latest.is_some_and(|latest| latest.end == Some(Turn::Completed))
                && letters(&reply()).contains(&letters(words))
        })
    }

    /// Returns a conversation's latest prompt, or `None` if the conversation has no prompt or is
    /// gone.
    pub fn latest(&self, conversation: &str) -> io::Result<Option<LatestPrompt>> {
        self.reader().latest(conversation)
    }

    /// Returns the agent's own id for a conversation.
    pub fn id(&self, conversation: &str) -> Option<String> {
        self.reader().id(conversation)
    }

    /// Returns a number that changes whenever the conversation grows.
    pub fn end_offset(&self, conversation: &str) -> u64 {
        self.reader().seek(conversation, None)
    }
}

/// Returns the reply that ends lowest on the screen, if any of `replies` ends on the screen in row
/// `first_row` or below.
///
/// If two agents write their replies to one file at the same moment, the replies are read as one,
/// with two blank lines between them. So a part after such a gap counts only if it is on the screen,
/// and a part before it only if it is on the screen or may have scrolled off the top.
pub fn lowest_on_screen<'a>(
    replies: impl IntoIterator<Item = &'a str>,
    screen: &str,
    first_row: usize,
) -> Option<String> {
    const GAP: &str = "\n\n\n";
    /// A text with no more letters than this above it begins at the top of the screen.
    const TOP_LETTERS: usize = 80;
    let rows: Vec<_> = screen.lines().skip(first_row).map(letters).collect();
    let shown_parts = |reply: &'a str| {
        let parts: Vec<_> = reply.split(GAP).collect();
        let mut ends =
            parts.iter().enumerate().filter_map(|(at, part)| Some((at, ending_at(part, &rows)?)));
        let ((first, first_end), (last, last_end)) = (ends.clone().next()?, ends.next_back()?);
        let has_scrolled = first_row == 0 && first_end <= letters(parts[first]).len() + TOP_LETTERS;
        Some((last_end, parts[if has_scrolled { 0 } else { first }..=last].join(GAP)))
    };
    let shown = replies.into_iter().filter_map(shown_parts);
    shown.max_by_key(|(position, _)| *position).map(|(_, reply)| reply)
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// Returns the position in `rows` at which a reply ends. A short reply could match by accident, so
/// its last line must fill a whole row.
fn ending_at(reply: &str, rows: &[String]) -> Option<usize> {
    let all = letters(reply);
    if let Some((start, _)) = all.char_indices().rev().nth(ENDING_CHARS - 1) {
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
    fn two_replies_that_were_written_together_are_told_apart_but_a_tall_reply_stays_whole() {
        let both = "for api\n\n\nfor web";
        for own in ["for api", "for web"] {
            let screen = format!("> a prompt\n{own}");
            assert_eq!(lowest_on_screen([both], &screen, 1).as_deref(), Some(own));
        }
        assert_eq!(lowest_on_screen([both], "for web\n>", 0).as_deref(), Some(both));
        assert_eq!(lowest_on_screen(["Ok."], "Ok.\n> a prompt\n>", 2), None);
    }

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
