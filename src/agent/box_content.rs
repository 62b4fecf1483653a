//! Whose text an input box shows.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::{InputBox, ParsedScreen, PreparedText};

static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\s\p{Cf}\p{M}\p{Default_Ignorable_Code_Point}\u{fffd}]+").unwrap()
});
static PICTURES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}]+").unwrap()
});

const PICTURE: &str = "◆";
/// The most cells that two programs have been seen to differ by for one emoji.
const SMEAR: usize = 4;

/// What survives wrapping and drawing. A terminal and its program disagree on the width of emoji,
/// and one then draws over the other, so a run of them counts as one character.
pub(super) fn skeleton(text: &str) -> String {
    let composed: String = text.nfc().collect();
    let seen = UNSEEN.replace_all(&composed, "");
    PICTURES.replace_all(&seen, PICTURE).into_owned()
}

/// The `n`th probe character, counted from 1.
///
/// Input is read in order, so once the latest probe shows, all that went before it has been read.
/// They differ so that the latest can be told from an earlier one.
pub fn probe(n: u8) -> char {
    char::from_u32(0x2800 + u32::from(n)).expect("the Braille block has 256 characters")
}

/// Whether a character is one of the probes from the first to number `latest`.
fn is_probe(c: char, latest: u8) -> bool {
    (probe(1)..=probe(latest)).contains(&c)
}

/// How many probes stand at the end of a row, if the last of them is number `latest`.
pub fn trailing_probes(row: &str, latest: u8) -> Option<usize> {
    let row = row.trim_end();
    let count = row.chars().rev().take_while(|&c| is_probe(c, latest)).count();
    (count > 0 && row.ends_with(probe(latest))).then_some(count)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BoxContent {
    /// No input has the focus.
    Hidden,
    Empty,
    Ours(OurText),
    /// Some of our text, and some of someone else's.
    Mixed,
    Foreign,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OurText {
    pub extent: Extent,
    /// How many probe characters follow the text.
    pub probes: u8,
    /// The last of them is the latest that was sent.
    pub synced: bool,
    pub rows: usize,
    /// Changes when what shows does.
    pub digest: u64,
    /// It has landed in a dialog's text field.
    pub in_dialog: bool,
}

/// How much of our text shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Nothing,
    /// Not as far as its end.
    Part,
    /// Its end, with its start scrolled out of sight.
    Tail,
    Whole,
}

impl PreparedText {
    /// How this text stands in the input, after `probes` probes.
    pub fn shown_in(&self, reading: &ParsedScreen, probes: u8) -> BoxContent {
        if let Some(field) = reading.field() {
            return match self.ours(&field, probes, true) {
                _ if field.empty => BoxContent::Empty,
                Some(ours) => BoxContent::Ours(ours),
                None => BoxContent::Hidden,
            };
        }
        // The last line of our own text can look like an empty prompt.
        let empty = reading.input.as_ref().is_some_and(|input| input.empty);
        let reaches_cursor = |input: &&InputBox| !input.text.ends_with('\n');
        let inputs = reading
            .input
            .iter()
            .chain(&reading.longer_inputs)
            .filter(|input| !empty || (!input.empty && reaches_cursor(input)));
        let matches = inputs.filter_map(|input| self.ours(input, probes, false));
        let matches = matches.filter(|ours| !empty || ours.extent == Extent::Whole);
        match (matches.max_by_key(|ours| ours.extent as u8), &reading.input) {
            (Some(ours), _) => BoxContent::Ours(ours),
            (None, None) => BoxContent::Hidden,
            (None, Some(_)) if empty => BoxContent::Empty,
            (None, Some(input)) if input.cut || self.has_trace_in(&input.text) => BoxContent::Mixed,
            (None, Some(input)) if self.placeholder_in(&skeleton(&input.text)) => BoxContent::Mixed,
            (None, Some(_)) => BoxContent::Foreign,
        }
    }

    /// Whether the box holds all of this text, and then something else.
    pub fn is_followed_in(&self, reading: &ParsedScreen) -> bool {
        let shown =
            reading.input.as_ref().filter(|input| !input.cut).map(|input| skeleton(&input.text));
        shown.is_some_and(|shown| {
            shown.len() > self.skeleton.len() && shown.starts_with(&self.skeleton)
        })
    }

    fn ours(&self, input: &InputBox, sent: u8, in_dialog: bool) -> Option<OurText> {
        if input.handled {
            return None;
        }
        let plain = skeleton(&input.text);
        let restored = self.with_lost_pictures(&plain).filter(|restored| *restored != plain);
        let shown = restored.unwrap_or_else(|| self.unsmeared(&input.text));
        let (mut text, mut probes) = (shown.as_str(), 0);
        loop {
            let extent = match text {
                "" if probes > 0 && !input.cut => Some(Extent::Nothing),
                _ => self.extent(text, input.cut),
            };
            if let Some(extent) = extent {
                return Some(OurText {
                    extent,
                    probes,
                    synced: probes > 0 && shown.ends_with(probe(sent)),
                    rows: input.rows + input.above,
                    digest: digest(input),
                    in_dialog,
                });
            }
            text = text.strip_suffix(|c| is_probe(c, sent))?;
            probes = probes.checked_add(1)?;
        }
    }

    /// The skeleton of what a box shows, less what an earlier frame has left behind an emoji.
    ///
    /// A program that takes an emoji for wider than tmux does never paints the cells between.
    fn unsmeared(&self, text: &str) -> String {
        let shown = skeleton(text);
        let mut runs = shown.split(PICTURE).peekable();
        let mut clean = runs.next().unwrap_or_default().to_owned();
        // What follows our final space is a person's.
        let last_word = text.split_whitespace().last().unwrap_or_default();
        while let Some(run) = runs.next() {
            let last = runs.peek().is_none();
            let fits = |rest: &&str| match *rest {
                "" => !last || PICTURES.is_match(last_word),
                _ if last => self.skeleton.contains(&format!("{PICTURE}{rest}")),
                _ => self.skeleton.contains(&format!("{PICTURE}{rest}{PICTURE}")),
            };
            let starts = run.char_indices().map(|(at, _)| at).chain([run.len()]);
            let rest = starts.take(SMEAR + 1).map(|at| &run[at..]).find(fits).unwrap_or(run);
            if !clean.ends_with(PICTURE) {
                clean.push_str(PICTURE);
            }
            clean.push_str(rest);
        }
        clean
    }

    /// What a box shows, if that begins with all of the text but for emoji that were drawn over.
    fn with_lost_pictures(&self, shown: &str) -> Option<String> {
        let words = self.skeleton.split(PICTURE).filter(|words| !words.is_empty());
        let mut words = words.peekable();
        words.peek().filter(|_| self.skeleton.contains(PICTURE))?;
        let unpictured = |rest| str::trim_start_matches(rest, PICTURE);
        let rest = words.try_fold(shown, |rest, words| unpictured(rest).strip_prefix(words))?;
        let rest = if self.skeleton.ends_with(PICTURE) { unpictured(rest) } else { rest };
        Some(format!("{}{rest}", self.skeleton))
    }

    fn extent(&self, shown: &str, cut: bool) -> Option<Extent> {
        let whole = &self.skeleton;
        match cut {
            true if !shown.is_empty() && whole.ends_with(shown) => Some(Extent::Tail),
            true => whole.contains(shown).then_some(Extent::Part),
            false if shown == whole => Some(Extent::Whole),
            false if whole.starts_with(shown) => Some(Extent::Part),
            false => self.collapsed_extent(shown),
        }
    }

    /// Reads the box piece by piece, where a placeholder of the right size may stand for a piece.
    fn collapsed_extent(&self, mut shown: &str) -> Option<Extent> {
        let placeholders = &self.profile.text.placeholders;
        for piece in &self.pieces {
            let literal = skeleton(piece);
            let stand_in = placeholders.iter().find_map(|placeholder| {
                placeholder.pattern.captures(shown).filter(|found| {
                    let size = found.get(1).map_or(Ok(0), |size| size.as_str().parse());
                    found.get_match().start() == 0 && size == Ok(placeholder.counts.of(piece))
                })
            });
            shown = match (stand_in, shown.strip_prefix(&literal)) {
                (_, Some(rest)) if !literal.is_empty() => rest,
                (Some(found), _) => &shown[found.get_match().end()..],
                (None, Some(rest)) => rest,
                (None, None) => return literal.starts_with(shown).then_some(Extent::Part),
            };
        }
        shown.is_empty().then_some(Extent::Whole)
    }

    fn placeholder_in(&self, shown: &str) -> bool {
        self.profile.text.placeholders.iter().any(|placeholder| placeholder.pattern.is_match(shown))
    }
}

fn digest(input: &InputBox) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one((&input.text, input.above))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    fn shown(sent: &str, rows: usize, text: &str, cut: bool, probes: u8) -> BoxContent {
        let profile = Profiles::built_in().get("claude").unwrap();
        let reading = ParsedScreen {
            input: Some(InputBox { text: text.to_owned(), cut, ..InputBox::default() }),
            ..ParsedScreen::default()
        };
        PreparedText::new(&profile, sent, false, rows).shown_in(&reading, probes)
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
    fn one_character_of_someone_else_s_is_enough() {
        for text in ["run itx", "xrun it", "run it😀"] {
            assert_eq!(shown("run it", 40, text, false, 0), BoxContent::Mixed);
        }
        assert_eq!(shown("run it", 40, "it", false, 0), BoxContent::Foreign);
    }

    #[test]
    fn what_is_left_behind_an_emoji_is_not_a_person_s() {
        let of = |text| shown("ok 👨‍👩‍👧 go ❤️🇯🇵 on ❤️", 40, text, false, 0);
        assert_eq!(ours(of("ok 👨‍👩‍👧hi  go ❤️a🇯🇵 on ❤️n")).0, Extent::Whole);
        assert_eq!(ours(of("ok 👨‍👩‍👧 go      on ❤️")).0, Extent::Whole);
        assert_eq!(of("ok 👨‍👩‍👧 go ❤️🇯🇵 on ❤️ x"), BoxContent::Mixed);
        assert_eq!(of("ok 👨‍👩‍👧theirs go ❤️🇯🇵 on ❤️"), BoxContent::Foreign);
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
