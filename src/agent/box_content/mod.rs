//! Decides whether the text in an input box is the message being delivered ("our text"), a draft,
//! or a mix of both.

mod emoji;

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use self::emoji::{EMOJI_MARK, EMOJI_RUN, RepairedText};
use super::prepare::rewritten;
use super::{InputBox, ParsedScreen, PreparedText};

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\s\p{Cf}\p{M}\p{Default_Ignorable_Code_Point}\u{fffd}]+").unwrap()
});

/// Reduces a text to the characters that survive wrapping and drawing, so that sent text can be
/// compared with the screen.
///
/// White space and invisible characters are removed. A run of emoji becomes one character, because
/// tmux and the agent can disagree on an emoji's width, and the agent then draws over parts of the
/// run.
pub(super) fn normalized(text: &str) -> String {
    let composed: String = text.nfc().collect();
    let visible = INVISIBLE.replace_all(&composed, "");
    EMOJI_RUN.replace_all(&visible, EMOJI_MARK).into_owned()
}

/// Returns the `n`th probe character, counted from 1.
///
/// An agent reads its input in order. So once the latest probe is on the screen, the agent has read
/// all earlier input. Each probe is a different character, so that the latest probe can be told
/// from an earlier probe.
pub fn probe(n: u8) -> char {
    char::from_u32(0x2800 + u32::from(n)).expect("the Braille block has 256 characters")
}

/// Whether `c` is one of the probes numbered 1 to `latest`.
fn is_probe(c: char, latest: u8) -> bool {
    (probe(1)..=probe(latest)).contains(&c)
}

/// Counts the probes at the end of a row. Returns `None` unless the row ends with probe number
/// `latest`.
pub fn trailing_probes(row: &str, latest: u8) -> Option<usize> {
    let row = row.trim_end();
    let count = row.chars().rev().take_while(|&c| is_probe(c, latest)).count();
    (count > 0 && row.ends_with(probe(latest))).then_some(count)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BoxContent {
    /// No input box has the focus.
    Hidden,
    Empty,
    Ours(OurText),
    /// The box holds some of our text and some other text.
    Mixed,
    /// The box holds only other text, such as a draft.
    Foreign,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OurText {
    pub extent: Extent,
    /// How many probe characters follow the text.
    pub probes: u8,
    /// The text ends with the latest probe that was sent, so the agent has read all earlier input.
    pub synced: bool,
    pub rows: usize,
    /// A hash that changes whenever the box's visible text or scroll position changes.
    pub digest: u64,
    /// The text is in a dialog's text field, and not in the input box.
    pub in_dialog: bool,
}

/// How much of our text is visible in the box.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// The box holds only probes.
    Nothing,
    /// A part of the text is visible, but its end is not.
    Part,
    /// The end of the text is visible, but an earlier part is not. Usually that part has scrolled
    /// out of sight.
    Tail,
    Whole,
}

impl PreparedText {
    /// Compares the input box with this text. `probes` is the number of probes sent so far.
    pub fn shown_in(&self, parsed: &ParsedScreen, probes: u8) -> BoxContent {
        if let Some(field) = parsed.field() {
            return match self.match_our_text(&field, probes, true) {
                _ if field.empty => BoxContent::Empty,
                Some(ours) => BoxContent::Ours(ours),
                None => BoxContent::Hidden,
            };
        }
        // The last line of our own text can look like an empty prompt.
        let empty = parsed.has_empty_box();
        let reaches_cursor = |input: &&InputBox| !input.text.ends_with('\n');
        let inputs = parsed
            .input
            .iter()
            .chain(&parsed.longer_inputs)
            .filter(|input| !empty || (!input.empty && reaches_cursor(input)));
        let matches = inputs.filter_map(|input| self.match_our_text(input, probes, false));
        let matches = matches.filter(|ours| !empty || ours.extent == Extent::Whole);
        match (matches.max_by_key(|ours| ours.extent as u8), &parsed.input) {
            (Some(ours), _) => BoxContent::Ours(ours),
            (None, None) => BoxContent::Hidden,
            (None, Some(_)) if empty => BoxContent::Empty,
            (None, Some(input)) if input.start_hidden || self.has_fragment_in(&input.text) => {
                BoxContent::Mixed
            }
            (None, Some(input)) if self.has_placeholder(&normalized(&input.text)) => {
                BoxContent::Mixed
            }
            (None, Some(_)) => BoxContent::Foreign,
        }
    }

    /// Whether the box holds all of this text, followed by other text.
    pub fn is_followed_in(&self, parsed: &ParsedScreen) -> bool {
        let shown = parsed
            .input
            .as_ref()
            .filter(|input| !input.start_hidden)
            .map(|input| normalized(&input.text));
        shown.is_some_and(|shown| {
            shown.len() > self.normalized.len() && shown.starts_with(&self.normalized)
        })
    }

    fn match_our_text(&self, input: &InputBox, sent: u8, in_dialog: bool) -> Option<OurText> {
        if input.edited_by_person {
            return None;
        }
        let RepairedText { text: shown, has_restored_row_end } =
            self.without_emoji_damage(&input.text, sent);
        let (mut text, mut probes) = (shown.as_str(), 0);
        loop {
            let extent = match text {
                "" if probes > 0 && !input.start_hidden => Some(Extent::Nothing),
                _ => match self.extent(text, input.start_hidden) {
                    Some(Extent::Whole) if has_restored_row_end => Some(Extent::Tail),
                    extent => extent,
                },
            };
            if let Some(extent) = extent {
                return Some(OurText {
                    extent,
                    probes,
                    synced: probes > 0 && shown.ends_with(probe(sent)),
                    rows: input.rows + input.hidden_rows,
                    digest: digest(input),
                    in_dialog,
                });
            }
            text = text.strip_suffix(|c| is_probe(c, sent))?;
            probes = probes.checked_add(1)?;
        }
    }

    fn extent(&self, shown: &str, cut: bool) -> Option<Extent> {
        if !self.has_pictures() {
            return self.extent_as_typed(shown, cut);
        }
        let readings = self.with_pictures_as_typed(shown, normalized);
        let extents = readings.iter().filter_map(|shown| self.extent_as_typed(shown, cut));
        extents.max_by_key(|extent| *extent as u8)
    }

    fn extent_as_typed(&self, shown: &str, cut: bool) -> Option<Extent> {
        let whole = &self.normalized;
        match cut {
            true if !shown.is_empty() && whole.ends_with(shown) => Some(Extent::Tail),
            true => whole.contains(shown).then_some(Extent::Part),
            false if shown == whole => Some(Extent::Whole),
            false if whole.starts_with(shown) => Some(Extent::Part),
            false => self.collapsed_extent(shown),
        }
    }

    /// Matches the box against the pasted pieces in order. An agent may collapse a piece into a
    /// placeholder, which matches only if it states the piece's size.
    fn collapsed_extent(&self, mut shown: &str) -> Option<Extent> {
        let placeholders = &self.profile.text.placeholders;
        for piece in &self.pieces {
            let literal = normalized(&rewritten(&self.profile.text.shown_as, piece));
            let collapsed = placeholders.iter().find_map(|placeholder| {
                placeholder.pattern.captures(shown).filter(|found| {
                    let size = found.get(1).map_or(Ok(0), |size| size.as_str().parse());
                    found.get_match().start() == 0 && size == Ok(placeholder.counts.of(piece))
                })
            });
            shown = match (collapsed, shown.strip_prefix(&literal)) {
                (_, Some(rest)) if !literal.is_empty() => rest,
                (Some(found), _) => &shown[found.get_match().end()..],
                (None, Some(rest)) => rest,
                (None, None) => return literal.starts_with(shown).then_some(Extent::Part),
            };
        }
        shown.is_empty().then_some(Extent::Whole)
    }

    fn has_placeholder(&self, shown: &str) -> bool {
        self.profile.text.placeholders.iter().any(|placeholder| placeholder.pattern.is_match(shown))
    }
}

fn digest(input: &InputBox) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one((&input.text, input.hidden_rows))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    fn shown(sent: &str, rows: usize, text: &str, cut: bool, probes: u8) -> BoxContent {
        let profile = Profiles::built_in().get("claude").unwrap();
        let parsed = ParsedScreen {
            input: Some(InputBox {
                text: text.to_owned(),
                start_hidden: cut,
                ..InputBox::default()
            }),
            ..ParsedScreen::default()
        };
        PreparedText::new(&profile, sent, false, rows).shown_in(&parsed, probes)
    }

    fn ours(shown: BoxContent) -> (Extent, u8, bool) {
        match shown {
            BoxContent::Ours(ours) => (ours.extent, ours.probes, ours.synced),
            other => panic!("not ours: {other:?}"),
        }
    }

    #[test]
    fn wrapping_and_scrolling_do_not_hide_our_text() {
        let of = |text, cut| ours(shown("run all the tests", 40, text, cut, 0)).0;
        assert_eq!(of("run all\nthe te\nsts", false), Extent::Whole);
        assert_eq!(of("the tests", true), Extent::Tail);
        assert_eq!(of("run al", false), Extent::Part);
        assert_eq!(of("all the", true), Extent::Part);
    }

    #[test]
    fn one_foreign_character_makes_the_box_mixed() {
        for text in ["run itx", "xrun it", "run it😀"] {
            assert_eq!(shown("run it", 40, text, false, 0), BoxContent::Mixed);
        }
        assert_eq!(shown("run it", 40, "it", false, 0), BoxContent::Foreign);
    }

    #[test]
    fn stale_cells_after_an_emoji_are_not_a_draft() {
        let of = |text| shown("ok 👨‍👩‍👧 go ❤️🇯🇵 on ❤️", 40, text, false, 0);
        assert_eq!(ours(of("ok 👨‍👩‍👧hi  go ❤️a🇯🇵 on ❤️n")).0, Extent::Whole);
        assert_eq!(ours(of("ok 👨‍👩‍👧 go      on ❤️")).0, Extent::Whole);
        assert_eq!(of("ok 👨‍👩‍👧 go ❤️🇯🇵 on ❤️ x"), BoxContent::Mixed);
        assert_eq!(of("ok 👨‍👩‍👧theirs go ❤️🇯🇵 on ❤️"), BoxContent::Foreign);
    }

    #[test]
    fn a_row_may_lose_its_end_only_if_tmux_has_split_an_emoji_in_it() {
        let of = |text, cut| shown("run 👨‍👩‍👧 all the tests", 40, text, cut, 1);
        assert_eq!(ours(of("run 👨‍👩👧 a\nthe tests", false)), (Extent::Tail, 0, false));
        assert_eq!(ours(of("n 👨‍👩👧 al\nthe tests ⠁", true)), (Extent::Tail, 1, true));
        assert_eq!(ours(of("run 👨‍👩👧 all\nthe tests", false)).0, Extent::Whole);
        assert_eq!(ours(of("run 👨‍👩👧 a\nthe te", false)).0, Extent::Part);
        for edited in [
            "run 👨‍👩‍👧 a\nthe tests",
            "run 👨‍👩👧\nthe tests",
            "run 👨‍👩👧 a\nthe tests x",
            "x run 👨‍👩👧 a\nthe tests",
            "run 👨‍👩👧 all\nth\ntests",
        ] {
            assert!(!matches!(of(edited, false), BoxContent::Ours(_)), "{edited}");
        }
    }

    #[test]
    fn only_the_latest_probe_syncs() {
        let of = |text| ours(shown("go", 40, text, false, 2));
        assert_eq!(of("go ⠁"), (Extent::Whole, 1, false));
        assert_eq!(of("go ⠁⠂"), (Extent::Whole, 2, true));
        assert_eq!(of("⠂"), (Extent::Nothing, 1, true));
        assert_eq!(shown("go", 40, "go ⠁", false, 0), BoxContent::Mixed);
    }

    #[test]
    fn a_placeholder_must_have_the_right_size() {
        let of = |text| shown("a\nb\nc", 9, text, false, 0);
        assert_eq!(ours(of("My request: [Pasted text #4 +2 lines]")).0, Extent::Whole);
        assert_eq!(of("My request: [Pasted text #4 +3 lines]"), BoxContent::Mixed);
        let two = "My request: [Pasted text #4 +2 lines][Pasted text #5 +2 lines]";
        assert_eq!(of(two), BoxContent::Mixed);
    }
}
