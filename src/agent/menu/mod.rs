//! Parses dialogs, either by their structure (a header, then a list of options with a pointer on
//! one option) or by a pattern from the profile.

mod list;
mod panel;

use self::list::List;
use self::panel::Panel;
use super::Screen;
use super::profile::{Dialogs, Frame, MenuStyle, captured, found};
use super::screen::{Row, lines};
use crate::model::DialogOption;

/// Added to a dialog's detail, so that a person who approves knows that part of the dialog is
/// hidden.
const PARTLY_HIDDEN: &str = "\n(more of this dialog is out of sight)";
const TOO_SMALL: &str = "\n(the pane is too small for this dialog, so options may be missing: enlarge the pane, or close the dialog with --dismiss)";
/// If a dialog is cut off in a pane with fewer columns or rows than this, the detail says that the
/// pane is too small.
const USUAL_SIZE: (usize, usize) = (60, 24);

/// The part of a dialog that receives keys.
#[derive(Debug, Clone, PartialEq)]
pub enum Focus {
    /// A vertical list. The arrow keys move the pointer, and Enter confirms.
    Options,
    /// Like `Options`, but the options are side by side.
    Buttons,
    /// The selected option's text field, with the field's text up to the caret's row.
    Field(String),
    /// The input box beneath the dialog.
    Input,
    /// A dialog that matched one of the profile's `dialog.signatures`. Each option has its own key,
    /// and `matched` is the text that matched.
    Signature { matched: String, keys: Vec<String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Menu {
    pub question: String,
    pub detail: String,
    pub options: Vec<DialogOption>,
    /// The number that is drawn before the first of `options`.
    pub first_number: Option<usize>,
    pub focus: Focus,
    /// Part of the dialog has scrolled out of sight.
    pub partly_hidden: bool,
    /// The dialog shows a note on the selected option in place of the question.
    pub shows_option_note: bool,
    /// The agent has drawn the dialog, but has not yet filled in what it asks about.
    pub incomplete: bool,
}

impl Menu {
    pub fn selected(&self) -> Option<usize> {
        self.options.iter().position(|option| option.selected)
    }

    /// Returns this dialog with `all` of its options. The visible options are a consecutive part of
    /// `all`, which may wrap around from the last option to the first.
    pub fn with_all_options(&self, all: &[DialogOption]) -> Self {
        let start = |(shown, option): (usize, &DialogOption)| {
            Some(
                all.iter().position(|known| known.label == option.label)? + all.len()
                    - shown % all.len(),
            )
        };
        let Some(start) = self.options.iter().enumerate().find_map(start) else {
            return self.clone();
        };
        let unselected = |option: &DialogOption| DialogOption { selected: false, ..option.clone() };
        let mut options: Vec<_> = all.iter().map(unselected).collect();
        for (index, option) in self.options.iter().enumerate() {
            options[(start + index) % all.len()] = option.clone();
        }
        Self { options, ..self.clone() }
    }

    /// Returns a text that identifies the dialog. The text stays the same when the pointer moves, a
    /// field is filled in or the pane is resized.
    pub fn identity(&self) -> String {
        // Keep punctuation, because `./build` is not `/build`. But drop marks at the start of a
        // row, which may be a pointer or a frame.
        let rows = self.detail.lines().map(|row| row.trim_start_matches([' ', '>', '*', '|']));
        rows.flat_map(str::chars)
            .filter(|c| c.is_alphanumeric() || c.is_ascii_punctuation())
            .collect()
    }
}

/// Finds a dialog in `tail`, the last rows of text, by the profile's `dialog.signatures`.
pub(super) fn by_signature(dialogs: &Dialogs, tail: &str) -> Option<Menu> {
    let groups = dialogs.signatures.iter().find_map(|s| s.captures(tail))?;
    let matched = groups.get_match();
    let start = tail[..matched.start()].rfind('\n').map_or(0, |at| at + 1);
    let group = |name| groups.name(name).map(|found| found.as_str().trim());
    let detail = group("title").or(group("detail")).unwrap_or(&tail[start..]);
    let keyed = dialogs.keyed_option.iter();
    let keyed = keyed.flat_map(|pattern| pattern.captures_iter(group("options").unwrap_or(detail)));
    let option = |found: regex::Captures| {
        let key = found.name("key").or(found.get(1))?.as_str();
        // The key may be marked inside its label, as in `(Y)es`.
        let label =
            found.name("label").or(found.get(2))?.as_str().replace(&format!("({key})"), key);
        let keys = dialogs.pick_keys.as_deref().unwrap_or("{key}").replace("{key}", key);
        Some((keys, DialogOption { label, ..DialogOption::default() }))
    };
    let first_line = detail.lines().next().unwrap_or_default();
    let (keys, options) = keyed.filter_map(option).unzip();
    Some(Menu {
        question: without_leading_symbols(group("question").unwrap_or(first_line)),
        detail: detail.to_owned(),
        options,
        first_number: None,
        focus: Focus::Signature { matched: matched.as_str().to_owned(), keys },
        partly_hidden: false,
        shows_option_note: false,
        incomplete: false,
    })
}

/// Finds a dialog by its structure, in the rows before `end`. If `unfocused` is set, the input box
/// has the focus and `end` is the top of that box.
pub(super) fn by_structure(
    style: &MenuStyle,
    screen: &Screen,
    end: usize,
    unfocused: bool,
) -> Option<Menu> {
    let mut frames = [&style.frame].into_iter().chain(&style.other_frames);
    // A lone pointer is not a dialog. It may be the input box's `❯` while the cursor is elsewhere.
    let has_words = |menu: &Menu| {
        menu.detail.contains(char::is_alphanumeric)
            || menu.options.iter().any(|option| !option.label.is_empty())
    };
    frames.find_map(|frame| in_frame(style, frame, screen, end, unfocused).filter(has_words))
}

fn in_frame(
    style: &MenuStyle,
    frame: &Frame,
    screen: &Screen,
    end: usize,
    unfocused: bool,
) -> Option<Menu> {
    let panel = Panel::find(style, frame, screen, end)?;
    let rows = &panel.rows;
    let list = List::find(style, rows, unfocused);
    let header = &rows[..list.as_ref().map_or(rows.len(), |list| list.first)];

    // A reply or the history can contain text that looks like a dialog. But only a real dialog
    // holds the cursor or is the last thing on the screen.
    let is_text =
        |row: &&Row| !row.is_blank() && (row.indent() > 0 || !style.divider.is_match(&row.text));
    let filled: Vec<_> = rows.iter().filter(is_text).collect();
    let ending = lines(filled[filled.len().saturating_sub(3)..].to_vec());
    let hinted = style.hint.is_match(&ending);
    let pointer = list.as_ref().and_then(|list| list.pointer);
    let ruled = panel.framed && matches!(frame, Frame::Ruled { .. });
    let at_cursor = |row| ruled && panel.cursor.is_some_and(|(_, y)| row == y);
    let pointed = pointer.is_some_and(|row| panel.closed || at_cursor(row));
    if !(unfocused || pointed || (hinted && (panel.framed || pointer.is_some()))) {
        return None;
    }

    let only_option = |label: &str| DialogOption {
        label: label.to_owned(),
        selected: true,
        ..DialogOption::default()
    };
    let options = match &list {
        Some(list) => list.options(style, rows, panel.width),
        None => captured(&style.sole_option, &ending).map(only_option).into_iter().collect(),
    };
    let first_number = list.as_ref().and_then(|list| list.first_number(style, rows));
    let cut = panel.top_hidden
        || list.as_ref().is_some_and(|list| list.is_scrolled(style, rows))
        || rows.iter().any(|row| found(&style.more, &row.text).is_some());
    let field = |list: List| {
        list.marked_field(style, rows).or_else(|| list.field(style, rows, panel.cursor?))
    };
    let focus = match list.and_then(field) {
        Some(text) => Focus::Field(text),
        None if unfocused => Focus::Input,
        None if panel.buttons => Focus::Buttons,
        None => Focus::Options,
    };
    let paragraphs = paragraphs(style, header);
    let asks = paragraphs.iter().rev().find(|rows| rows.last().is_some_and(|r| r.ends_with('?')));
    let asks = asks.map(|rows| rows.join(" ")).or_else(|| {
        let question = |rows: &Vec<&str>| {
            let text = rows.join(" ");
            Some(text[..=text.find("? ").filter(|&at| at > 0)?].to_owned())
        };
        paragraphs.iter().rev().find_map(question).filter(|_| panel.framed)
    });
    let without_pointer = |text: String| {
        text.trim_start_matches(|c| c == ' ' || style.pointer.contains(c)).to_owned()
    };
    let title = paragraphs.first().map_or("", |rows| rows[0]);
    let detail = paragraphs.concat().join("\n");
    Some(Menu {
        question: asks.map_or_else(|| without_leading_symbols(title), without_pointer),
        shows_option_note: found(&style.option_note, &detail).is_some(),
        incomplete: found(&style.incomplete, &detail).is_some(),
        detail: detail
            + if cut { PARTLY_HIDDEN } else { "" }
            + if cut { size_warning(screen) } else { "" },
        options,
        first_number,
        focus,
        partly_hidden: cut,
    })
}

/// Returns the warning, if any, to add to the detail of a dialog whose options are not all visible.
pub(super) fn size_warning(screen: &Screen) -> &'static str {
    let small = screen.width < USUAL_SIZE.0 || screen.rows.len() < USUAL_SIZE.1;
    if small { TOO_SMALL } else { "" }
}

fn without_leading_symbols(title: &str) -> String {
    title.trim_start_matches(|c: char| !c.is_alphanumeric()).to_owned()
}

fn paragraphs<'a>(style: &MenuStyle, rows: &'a [Row]) -> Vec<Vec<&'a str>> {
    let divides = |text: &str| style.divider.is_match(text) || found(&style.more, text).is_some();
    rows.split(|row| row.is_blank() || divides(&row.text))
        .filter(|rows| !rows.is_empty())
        .map(|rows| rows.iter().map(|row| row.text.trim()).collect())
        .collect()
}
