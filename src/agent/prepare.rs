//! Prepares a text so that an agent takes it as a prompt and not as a command, and recognises the
//! text in the agent's transcript.

use std::borrow::Cow;
use std::sync::Arc;

use semver::Version;
use unicode_normalization::UnicodeNormalization;

use super::attached::{PlacedFile, typed_pictures, with_paths};
use super::box_content::normalized;
use super::profile::{Pattern, Pieces, Text};
use super::{ParsedScreen, Profile};
use crate::model::{Reason, TextChange};

/// A terminal in canonical mode cuts a line at 4,096 bytes.
const LONGEST_LINE: usize = 4_000;

/// How many characters from the start or the end of a text make a fragment that identifies the
/// text.
const FRAGMENT_CHARS: usize = 24;

/// A text in the form in which it is pasted to one agent.
#[derive(Debug)]
pub struct PreparedText {
    pub(super) profile: Arc<Profile>,
    /// Each piece is sent as a separate bracketed paste.
    pub pieces: Vec<String>,
    pub changes: Vec<TextChange>,
    pub command: bool,
    pub(super) normalized: String,
    /// The text that the transcript should hold, after the changes that the agent is known to make.
    expected: String,
    /// For each attached file, what is typed to attach it as a picture, if anything.
    pub(super) pictures: Vec<Option<String>>,
}

impl PreparedText {
    /// Prepares a text for the agent's newest release. `rows` is the height of the pane.
    pub fn new(profile: &Arc<Profile>, text: &str, command: bool, rows: usize) -> Self {
        Self::for_release(profile, text, &[], command, rows, None)
    }

    /// Whether older releases of the agent need a different escape for this text.
    pub fn depends_on_release(profile: &Profile, text: &str) -> bool {
        let mut for_older = profile.text.escapes.iter().filter(|escape| escape.before.is_some());
        for_older.any(|escape| escape.when.is_match(&with_agent_changes(profile, text)))
    }

    pub fn for_release(
        profile: &Arc<Profile>,
        text: &str,
        files: &[PlacedFile],
        command: bool,
        rows: usize,
        release: Option<&Version>,
    ) -> Self {
        let rules = &profile.text;
        let mut changes = Vec::new();
        let (text, pictures) = (&with_paths(profile, text, files), typed_pictures(profile, files));
        // Choose the escape for the text as the agent will see it. For example, the agent drops a
        // leading zero-width space, and then finds the command behind that space.
        let as_agent_sees_it = with_agent_changes(profile, text);
        let escape = rules.escapes.iter().find(|escape| {
            let needed = |before| release.is_some_and(|release| release < before);
            escape.before.as_ref().is_none_or(needed) && escape.when.is_match(&as_agent_sees_it)
        });
        let prefix = match escape.filter(|_| !command) {
            Some(escape) => {
                changes.push(TextChange::Escaped);
                escape.prefix.as_str()
            }
            None => "",
        };
        let mut body = rewritten(if command { &[] } else { &rules.rewrites }, text);
        if body != *text && changes.is_empty() {
            changes.push(TextChange::Escaped);
        }
        let own_paste = profile.attachments.picture.as_ref().is_some_and(|rule| rule.own_paste);
        let (apart, in_text): (Vec<_>, Vec<_>) = pictures.iter().flatten().partition(|_| own_paste);
        in_text.iter().for_each(|typed| body.extend([" ", typed]));
        let suffix = rules.command_suffix.as_ref().filter(|_| command).unwrap_or(&rules.suffix);
        let typed = format!("{prefix}{body}{suffix}");
        let mut pieces = match &rules.pieces {
            Some(limits) if !command && !fits_in_pieces(limits, &typed, rows) => {
                changes = vec![TextChange::LeadIn];
                vec![limits.lead_in.clone(), format!("{body}{suffix}")]
            }
            _ => split_into_pieces(rules, &typed),
        };
        // Pictures come last, because an agent may take a moment to put one into its box.
        let apart: Vec<String> = apart.into_iter().cloned().collect();
        match profile.attachments.picture.as_ref().and_then(|rule| rule.separator.as_ref()) {
            Some(separator) if !apart.is_empty() => pieces.push(apart.join(separator)),
            _ => pieces.extend(apart),
        }
        let whole = pieces.concat();
        Self {
            profile: Arc::clone(profile),
            normalized: normalized(&rewritten(&rules.shown_as, &whole)),
            expected: with_agent_changes(profile, &whole).trim().to_owned(),
            pieces,
            pictures,
            changes,
            command,
        }
    }

    /// Why the agent cannot take this text as written.
    pub fn refusal(&self) -> Option<Reason> {
        let rules = &self.profile.text;
        let bytes = || self.pieces.iter().map(String::len).sum::<usize>().max(self.expected.len());
        if !self.command
            && rules.refuse.as_ref().is_some_and(|refuse| refuse.is_match(&self.expected))
        {
            Some(Reason::LooksLikeCommand)
        } else {
            rules.max_bytes.is_some_and(|most| bytes() > most).then_some(Reason::TooLong)
        }
    }

    /// Whether the text needs bracketed pastes. Without them, a program would take part of the text
    /// as keys.
    pub fn needs_brackets(&self) -> bool {
        let unsafe_piece =
            |piece: &String| piece.contains(['\n', '\t']) || piece.len() > LONGEST_LINE;
        self.pieces.len() > 1 || self.pieces.iter().any(unsafe_piece)
    }

    /// Whether a recorded prompt is this text, allowing for the changes that the agent is known to
    /// make.
    pub fn is_recorded_as(&self, record: &str) -> bool {
        let without_wrapper = self.profile.without_wrapper(record);
        let record = with_agent_changes(&self.profile, &without_wrapper);
        // Ignore white space: the agent's wrapper tags add newlines, and the agent changes the
        // spaces between a command's arguments and around pictures.
        if self.command || self.has_pictures() || matches!(without_wrapper, Cow::Owned(_)) {
            let visible = |text: &str| text.split_whitespace().collect::<String>();
            return self
                .with_pictures_as_typed(&visible(&record), visible)
                .contains(&visible(&self.expected));
        }
        record.trim() == self.expected
    }

    /// Whether the record holds the text exactly as it was typed. A command, or a record with
    /// pictures or wrapper tags, cannot be compared exactly, and counts as exact.
    pub fn is_recorded_exactly(&self, record: &str) -> bool {
        self.command
            || self.has_pictures()
            || matches!(self.profile.without_wrapper(record), Cow::Owned(_))
            || self.pieces.concat().trim() == record.trim()
    }

    /// Whether this text is the command `name`.
    pub fn is_command(&self, name: &str) -> bool {
        self.command && self.pieces.concat().split_whitespace().next() == Some(name)
    }

    /// Whether this text is a command, and Enter would pick a completion that differs from the
    /// command.
    pub fn would_run_other_command(&self, parsed: &ParsedScreen) -> bool {
        let bare = |word: &str| word.trim_start_matches('/').to_owned();
        self.command
            && parsed.completion.as_deref().is_some_and(|entry| {
                self.pieces.concat().split_whitespace().last().map(bare) != Some(bare(entry))
            })
    }

    /// Whether `words`, which were read from a screen, are part of this text.
    pub fn contains(&self, words: &str) -> bool {
        self.normalized.contains(&normalized(words))
    }

    /// Whether this text is long enough that a fragment of it would not match by accident.
    pub fn is_distinctive(&self) -> bool {
        self.normalized.chars().nth(FRAGMENT_CHARS - 1).is_some()
    }

    /// Whether `text` contains the start or the end of this text.
    pub fn has_fragment_in(&self, text: &str) -> bool {
        self.copies_in(text) > 0
    }

    /// Counts how often `text` contains the start or the end of this text.
    pub fn copies_in(&self, text: &str) -> usize {
        let text = normalized(text);
        let ends = self.normalized.char_indices().map(|(at, _)| at);
        let head = ends.clone().nth(FRAGMENT_CHARS).unwrap_or(self.normalized.len());
        let tail = ends.rev().nth(FRAGMENT_CHARS - 1).unwrap_or(0);
        let count = |part: &str| text.matches(part).count();
        count(&self.normalized[..head]).max(count(&self.normalized[tail..]))
    }

    pub(super) fn has_pictures(&self) -> bool {
        self.pictures.iter().any(Option::is_some)
    }
}

impl Profile {
    /// Removes what the agent has added around a prompt in its transcript.
    pub fn without_wrapper<'a>(&self, record: &'a str) -> Cow<'a, str> {
        match &self.record.wrapper {
            Some(wrapper) => wrapper.replace_all(record, ""),
            None => record.into(),
        }
    }
}

/// Applies the changes that the agent is known to make to a prompt before it records the prompt.
fn with_agent_changes(profile: &Profile, text: &str) -> String {
    rewritten(&profile.record.rewrites, text).nfc().collect()
}

pub(super) fn rewritten(rewrites: &[(Pattern, String)], text: &str) -> String {
    let mut text = text.to_owned();
    for (pattern, replacement) in rewrites {
        if let Cow::Owned(rewritten) = pattern.replace_all(&text, replacement) {
            text = rewritten;
        }
    }
    text
}

/// Whether the agent would take the text in pieces without collapsing them. In a pane with few
/// rows, that is true only of one short line.
fn fits_in_pieces(limits: &Pieces, text: &str, rows: usize) -> bool {
    let short_line = !text.contains('\n') && text.len() <= limits.length;
    short_line || (rows >= limits.min_rows && text.len() <= limits.max_bytes)
}

/// Splits a text into pastes: at each match of `text.split`, and wherever a piece is full.
fn split_into_pieces(rules: &Text, text: &str) -> Vec<String> {
    let group = |found: regex::Captures| Some(found.iter().skip(1).flatten().next()?.start());
    let forced = rules.split.iter().flat_map(|split| split.captures_iter(text));
    let mut forced = forced.filter_map(group).peekable();
    let mut pieces = Vec::new();
    let (mut start, mut length, mut newlines) = (0, 0, 0);
    for (at, c) in text.char_indices() {
        // The agent counts UTF-16 units, as JavaScript does, after it has expanded each tab to four
        // spaces.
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
    fn a_pane_with_few_rows_gets_a_lead_in_and_one_paste() {
        let prepared = prepare("/a\nb", 9);
        assert_eq!(prepared.pieces, ["My request: ", "/a\nb "]);
        assert_eq!(prepared.changes, [TextChange::LeadIn]);
        let record =
            "My request: \n\n<pasted_content id=\"1\">\n/a\nb\n</pasted_content id=\"1\">\n";
        assert!(prepared.is_recorded_as(record));
    }

    #[test]
    fn a_record_may_differ_only_by_the_agent_s_known_changes() {
        let prepared = prepare("e\u{301}\ta\u{200b}b c", 40);
        assert!(prepared.is_recorded_as("é    ab c"));
        assert!(!prepared.is_recorded_exactly("é    ab c"));
        for other in ["é    ab", "é    ab c!", "é    abc", "draft é    ab c"] {
            assert!(!prepared.is_recorded_as(other), "{other}");
        }
    }
}
