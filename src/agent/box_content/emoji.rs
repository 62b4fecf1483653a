//! Undoes the damage to an input box that comes from tmux and the agent disagreeing on an emoji's
//! width, so that the damage is not taken for a person's edit.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{is_probe, normalized};
use crate::agent::PreparedText;

pub(super) static EMOJI_RUN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]+").unwrap()
});

/// Stands for a run of emoji in a normalized text.
pub(super) const EMOJI_MARK: &str = "◆";
/// The largest difference, in cells, that has been seen between two programs' widths for one emoji.
const MAX_STALE_CELLS: usize = 4;
const EMOJI_CELLS: usize = 2;
/// The zero-width joiner, which makes one emoji of several, such as a family.
const JOINER: char = '\u{200d}';

/// A box's normalized text, with the damage from emoji repaired.
pub(super) struct RepairedText {
    pub text: String,
    /// Characters were put back at the end of a row. A person may also have deleted them.
    pub has_restored_row_end: bool,
}

impl PreparedText {
    /// Normalizes the text that a box shows, and repairs the damage from emoji. `probes` is the
    /// number of probes sent so far.
    pub(super) fn without_emoji_damage(&self, shown: &str, probes: u8) -> RepairedText {
        let plain = normalized(shown);
        if let Some(text) = self.with_overdrawn_emoji(&plain).filter(|text| *text != plain) {
            return RepairedText { text, has_restored_row_end: false };
        }
        let text = self.without_stale_cells(shown);
        let restored = self.with_row_ends_restored(shown, probes).filter(|whole| *whole != text);
        RepairedText { has_restored_row_end: restored.is_some(), text: restored.unwrap_or(text) }
    }

    /// Normalizes a box's text, and removes the stale characters that an earlier frame left after
    /// an emoji.
    ///
    /// If a program takes an emoji to be wider than tmux does, the program never repaints the extra
    /// cells.
    fn without_stale_cells(&self, text: &str) -> String {
        let shown = normalized(text);
        let mut runs = shown.split(EMOJI_MARK).peekable();
        let mut clean = runs.next().unwrap_or_default().to_owned();
        // Our text ends with a space. Characters after that space were typed by a person, and are
        // not stale.
        let last_word = text.split_whitespace().last().unwrap_or_default();
        while let Some(run) = runs.next() {
            let last = runs.peek().is_none();
            let fits = |rest: &&str| match *rest {
                "" => !last || EMOJI_RUN.is_match(last_word),
                _ if last => self.normalized.contains(&format!("{EMOJI_MARK}{rest}")),
                _ => self.normalized.contains(&format!("{EMOJI_MARK}{rest}{EMOJI_MARK}")),
            };
            let starts = run.char_indices().map(|(at, _)| at).chain([run.len()]);
            let rest =
                starts.take(MAX_STALE_CELLS + 1).map(|at| &run[at..]).find(fits).unwrap_or(run);
            if !clean.ends_with(EMOJI_MARK) {
                clean.push_str(EMOJI_MARK);
            }
            clean.push_str(rest);
        }
        clean
    }

    /// Puts back the emoji that were drawn over in `shown`. Returns `None` unless `shown` begins
    /// with all of this text, apart from emoji.
    fn with_overdrawn_emoji(&self, shown: &str) -> Option<String> {
        let words = self.normalized.split(EMOJI_MARK).filter(|words| !words.is_empty());
        let mut words = words.peekable();
        words.peek().filter(|_| self.normalized.contains(EMOJI_MARK))?;
        let skip_emoji = |rest| str::trim_start_matches(rest, EMOJI_MARK);
        let rest = words.try_fold(shown, |rest, words| skip_emoji(rest).strip_prefix(words))?;
        let rest = if self.normalized.ends_with(EMOJI_MARK) { skip_emoji(rest) } else { rest };
        Some(format!("{}{rest}", self.normalized))
    }

    /// Puts back the characters that a split emoji has pushed off the end of its row.
    ///
    /// tmux 3.3a splits an emoji if a joiner is the last character of one read from the pane. It
    /// draws the rest as a second emoji, for which a full row has no room.
    ///
    /// The last row is never repaired. Returns `None` if no other row has a split emoji, or if the
    /// rows do not match this text.
    fn with_row_ends_restored(&self, text: &str, probes: u8) -> Option<String> {
        let joined = self.joined_pairs();
        if joined.is_empty() {
            return None;
        }
        let body = text.trim_end_matches(|c: char| c.is_whitespace() || is_probe(c, probes));
        let literal = |rows: &str| regex::escape(&self.without_stale_cells(rows));
        let (mut pattern, mut start, mut end) = (String::new(), 0, 0);
        for row in body.split_inclusive('\n').filter(|row| row.ends_with('\n')) {
            end += row.len();
            let pairs = row.chars().zip(row.chars().skip(1));
            let lost_cells = pairs.filter(|pair| joined.contains(pair)).count() * EMOJI_CELLS;
            if lost_cells > 0 {
                // If a run of emoji continues on the next row, both rows show a mark but this text
                // has one. So a mark at the end of the row is optional.
                let kept = literal(&body[start..end]);
                let optional = if kept.ends_with(EMOJI_MARK) { "?" } else { "" };
                pattern += &format!("{kept}{optional}.{{0,{lost_cells}}}?");
                start = end;
            }
        }
        if pattern.is_empty() {
            return None;
        }
        pattern += &literal(&body[start..]);
        let found = Regex::new(&pattern).ok()?.find(&self.normalized)?;
        Some(found.as_str().to_owned() + &normalized(&text[body.len()..]))
    }

    /// Returns the characters before and after each joiner in this text's emoji. Hindi and other
    /// languages also use the joiner, but tmux does not widen their letters.
    fn joined_pairs(&self) -> HashSet<(char, char)> {
        let around = |piece: &str, at: usize| {
            let (before, after) = (&piece[..at], &piece[at + JOINER.len_utf8()..]);
            before.chars().next_back().zip(after.chars().next())
        };
        let joiners = self.pieces.iter().flat_map(|piece| {
            piece.match_indices(JOINER).filter_map(move |(at, _)| around(piece, at))
        });
        joiners.filter(|(_, after)| EMOJI_RUN.is_match(&after.to_string())).collect()
    }
}
