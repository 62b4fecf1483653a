//! Wording a text so that an agent takes it as prose, and knowing it again in the agent's record.

use std::borrow::Cow;
use std::sync::Arc;

use semver::Version;
use unicode_normalization::UnicodeNormalization;

use super::box_content::skeleton;
use super::profile::{Pattern, Pieces, Text};
use super::{ParsedScreen, Profile};
use crate::model::TextChange;

/// A terminal in canonical mode cuts a line at 4,096 bytes.
const LONGEST_LINE: usize = 4_000;

/// How much of each end of a text counts as a trace of it.
const TRACE: usize = 24;

/// A text as it is typed at one agent.
#[derive(Debug)]
pub struct PreparedText {
    pub(super) profile: Arc<Profile>,
    /// Each goes out as a bracketed paste of its own.
    pub pieces: Vec<String>,
    pub changes: Vec<TextChange>,
    pub command: bool,
    pub(super) skeleton: String,
    /// What a record of it reads once both have been through the agent's alterations.
    expected: String,
}

impl PreparedText {
    /// For the agent's newest release. `rows` is the height of the pane.
    pub fn new(profile: &Arc<Profile>, text: &str, command: bool, rows: usize) -> Self {
        Self::for_release(profile, text, command, rows, None)
    }

    /// Whether older releases of the agent need another escape for this text.
    pub fn depends_on_release(profile: &Profile, text: &str) -> bool {
        let mut for_older = profile.text.escapes.iter().filter(|escape| escape.before.is_some());
        for_older.any(|escape| escape.when.is_match(&altered(profile, text)))
    }

    pub fn for_release(
        profile: &Arc<Profile>,
        text: &str,
        command: bool,
        rows: usize,
        release: Option<&Version>,
    ) -> Self {
        let rules = &profile.text;
        let mut changes = Vec::new();
        // Judged as the agent will have it: a zero-width space in front hides no command from it.
        let judged = altered(profile, text);
        let escape = rules.escapes.iter().find(|escape| {
            let needed = |before| release.is_some_and(|release| release < before);
            escape.before.as_ref().is_none_or(needed) && escape.when.is_match(&judged)
        });
        let prefix = match escape.filter(|_| !command) {
            Some(escape) => {
                changes.push(TextChange::Escaped);
                escape.prefix.as_str()
            }
            None => "",
        };
        let worded = rewritten(if command { &[] } else { &rules.rewrites }, text);
        if worded != text && changes.is_empty() {
            changes.push(TextChange::Escaped);
        }
        let suffix = rules.command_suffix.as_ref().filter(|_| command).unwrap_or(&rules.suffix);
        let typed = format!("{prefix}{worded}{suffix}");
        let pieces = match &rules.pieces {
            Some(limits) if !command && !fits(limits, &typed, rows) => {
                changes = vec![TextChange::LeadIn];
                vec![limits.lead_in.clone(), format!("{worded}{suffix}")]
            }
            _ => cut(rules, &typed),
        };
        let whole = pieces.concat();
        Self {
            profile: Arc::clone(profile),
            skeleton: skeleton(&whole),
            expected: altered(profile, &whole).trim().to_owned(),
            pieces,
            changes,
            command,
        }
    }

    /// Whether a program that has not asked for bracketed pastes would take part of it as keys.
    pub fn needs_brackets(&self) -> bool {
        let unsafe_piece =
            |piece: &String| piece.contains(['\n', '\t']) || piece.len() > LONGEST_LINE;
        self.pieces.len() > 1 || self.pieces.iter().any(unsafe_piece)
    }

    /// Whether a recorded prompt is this text, allowing for what the agent is known to alter.
    pub fn is_recorded_as(&self, record: &str) -> bool {
        let unwrapped = self.unwrapped(record);
        let record = altered(&self.profile, &unwrapped);
        // The wrapper brings newlines of its own, and a command's arguments are spaced anew.
        if self.command || matches!(unwrapped, Cow::Owned(_)) {
            let inked = |c: &char| !c.is_whitespace();
            return record.chars().filter(inked).eq(self.expected.chars().filter(inked));
        }
        record.trim() == self.expected
    }

    /// Whether the record has the text exactly as it was typed, as far as a wrapper lets us tell.
    pub fn is_recorded_exactly(&self, record: &str) -> bool {
        self.command
            || matches!(self.unwrapped(record), Cow::Owned(_))
            || self.pieces.concat().trim() == record.trim()
    }

    /// Whether this is a command of that name.
    pub fn is_command(&self, name: &str) -> bool {
        self.command && self.pieces.concat().split_whitespace().next() == Some(name)
    }

    /// Whether this is a command, and Enter would pick a completion that is not what it says.
    pub fn is_completed_in(&self, reading: &ParsedScreen) -> bool {
        let bare = |word: &str| word.trim_start_matches('/').to_owned();
        self.command
            && reading.completion.as_deref().is_some_and(|entry| {
                self.pieces.concat().split_whitespace().last().map(bare) != Some(bare(entry))
            })
    }

    /// Whether these words, as read off a screen, are part of this text.
    pub fn holds(&self, words: &str) -> bool {
        self.skeleton.contains(&skeleton(words))
    }

    /// Whether it is long enough for a trace of it to be no accident.
    pub fn is_distinctive(&self) -> bool {
        self.skeleton.chars().nth(TRACE - 1).is_some()
    }

    /// Whether some other text holds the start or the end of this one.
    pub fn has_trace_in(&self, text: &str) -> bool {
        self.copies_in(text) > 0
    }

    /// How often some other text holds the start or the end of this one.
    pub fn copies_in(&self, text: &str) -> usize {
        let text = skeleton(text);
        let ends = self.skeleton.char_indices().map(|(at, _)| at);
        let head = ends.clone().nth(TRACE).unwrap_or(self.skeleton.len());
        let tail = ends.rev().nth(TRACE - 1).unwrap_or(0);
        let count = |part: &str| text.matches(part).count();
        count(&self.skeleton[..head]).max(count(&self.skeleton[tail..]))
    }

    fn unwrapped<'a>(&self, record: &'a str) -> Cow<'a, str> {
        match &self.profile.record.wrapper {
            Some(wrapper) => wrapper.replace_all(record, ""),
            None => record.into(),
        }
    }
}

fn altered(profile: &Profile, text: &str) -> String {
    rewritten(&profile.record.rewrites, text).nfc().collect()
}

fn rewritten(rewrites: &[(Pattern, String)], text: &str) -> String {
    let mut text = text.to_owned();
    for (pattern, replacement) in rewrites {
        if let Cow::Owned(rewritten) = pattern.replace_all(&text, replacement) {
            text = rewritten;
        }
    }
    text
}

/// Whether pieces would arrive as they are. In a low pane only one short line does.
fn fits(limits: &Pieces, text: &str, rows: usize) -> bool {
    let short_line = !text.contains('\n') && text.len() <= limits.length;
    short_line || (rows >= limits.min_rows && text.len() <= limits.max_bytes)
}

fn cut(rules: &Text, text: &str) -> Vec<String> {
    let group = |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.start());
    let forced = rules.split.iter().flat_map(|split| split.captures_iter(text));
    let mut forced = forced.filter_map(group).peekable();
    let mut pieces = Vec::new();
    let (mut start, mut length, mut newlines) = (0, 0, 0);
    for (at, c) in text.char_indices() {
        // The agent counts as JavaScript does, and after it has widened tabs.
        let size = if c == '\t' { 4 } else { c.len_utf16() };
        let full = rules.pieces.as_ref().is_some_and(|limits| {
            length + size > limits.length || (c == '\n' && newlines == limits.newlines)
        });
        if (forced.next_if_eq(&at).is_some() || full) && at > start {
            pieces.push(text[start..at].to_owned());
            (start, length, newlines) = (at, 0, 0);
        }
        length += size;
        newlines += usize::from(c == '\n');
    }
    pieces.push(text[start..].to_owned());
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    fn prepare(text: &str, rows: usize) -> PreparedText {
        PreparedText::new(&Profiles::built_in().get("claude").unwrap(), text, false, rows)
    }

    #[test]
    fn only_what_would_act_as_a_command_is_escaped() {
        for (text, typed) in [
            ("!rm x", " !rm x "),
            ("  /clear", "\\  /clear "),
            ("\u{200b}/clear", "\\\u{200b}/clear "),
            (":wq!", "\\:wq! "),
            ("exit now", "exit now "),
            ("a/b!", "a/b! "),
        ] {
            assert_eq!(prepare(text, 40).pieces, [typed]);
        }
    }

    #[test]
    fn pieces_are_small_and_join_to_the_text() {
        let text = format!("{}\n\n\n/a/b.png\nx[I\n{}", "😀".repeat(900), "\té".repeat(900));
        let pieces = prepare(&text, 40).pieces;
        assert_eq!(pieces.concat(), text + " ");
        for piece in pieces {
            assert!(piece.encode_utf16().count() <= 700 && piece.matches('\n').count() <= 1);
            assert!(!piece.contains(".png") && !piece.contains("[I"), "{piece:?}");
        }
    }

    #[test]
    fn a_low_pane_gets_a_lead_in_and_one_paste() {
        let prepared = prepare("/a\nb", 9);
        assert_eq!(prepared.pieces, ["My request: ", "/a\nb "]);
        assert_eq!(prepared.changes, [TextChange::LeadIn]);
        let record =
            "My request: \n\n<pasted_content id=\"1\">\n/a\nb\n</pasted_content id=\"1\">\n";
        assert!(prepared.is_recorded_as(record));
    }

    #[test]
    fn a_record_may_differ_only_as_the_agent_is_known_to_alter() {
        let prepared = prepare("e\u{301}\ta\u{200b}b c", 40);
        assert!(prepared.is_recorded_as("é    ab c"));
        assert!(!prepared.is_recorded_exactly("é    ab c"));
        for other in ["é    ab", "é    ab c!", "é    abc", "draft é    ab c"] {
            assert!(!prepared.is_recorded_as(other), "{other}");
        }
    }
}
