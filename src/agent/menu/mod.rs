//! Reading a dialog by its structure: a header, then a list of options with a pointer on one.

mod list;
mod panel;

use self::list::List;
use self::panel::Panel;
use super::Screen;
use super::profile::{Dialogs, Frame, MenuStyle, captured, found};
use super::screen::{Row, lines};
use crate::model::DialogOption;

/// Whoever approves should know that they have not seen it all.
const CUT: &str = "\n(more of this dialog is out of sight)";
const TOO_SMALL: &str = "\n(the pane is too small for it, so options may be missing: enlarge the pane, or close the dialog with --dismiss)";
/// Below this many columns or rows, a dialog that is cut off is blamed on the pane's size.
const USUAL_SIZE: (usize, usize) = (60, 24);

/// Where keys would go.
#[derive(Debug, Clone, PartialEq)]
pub enum Focus {
    /// Arrows move the pointer, and Enter confirms.
    Options,
    /// The same, with the options side by side.
    Buttons,
    /// The selected option's text field, which holds this up to the caret's row.
    Field(String),
    /// The input box beneath the dialog.
    Input,
    /// Each option has a key of its own. `matched` is the text that fitted the signature.
    Signature { matched: String, keys: Vec<String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Menu {
    pub question: String,
    pub detail: String,
    pub options: Vec<DialogOption>,
    /// The number that is drawn before the first of those options.
    pub first_number: Option<usize>,
    pub focus: Focus,
    /// Some of it has scrolled out of sight.
    pub cut: bool,
    /// A note on the selected option stands in the place of what is being asked.
    pub shows_option_note: bool,
}

impl Menu {
    pub fn selected(&self) -> Option<usize> {
        self.options.iter().position(|option| option.selected)
    }

    /// The same dialog with all of its options, of which it shows a run that may wrap around.
    pub fn among(&self, all: &[DialogOption]) -> Self {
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

    /// What stays the same while a dialog is moved through, filled in or resized.
    pub fn essence(&self) -> String {
        // `./build` is not `/build`, but a mark at the start of a row may be a selection or a frame.
        let rows = self.detail.lines().map(|row| row.trim_start_matches([' ', '>', '*', '|']));
        rows.flat_map(str::chars)
            .filter(|c| c.is_alphanumeric() || c.is_ascii_punctuation())
            .collect()
    }
}

/// A dialog that a pattern recognises in the last rows of text.
pub(super) fn by_signature(dialogs: &Dialogs, tail: &str) -> Option<Menu> {
    let groups = dialogs.signatures.iter().find_map(|s| s.captures(tail))?;
    let matched = groups.get_match();
    let start = tail[..matched.start()].rfind('\n').map_or(0, |at| at + 1);
    let detail = groups.name("title").map_or(&tail[start..], |title| title.as_str());
    let keyed = dialogs.keyed_option.iter().flat_map(|p| p.captures_iter(detail));
    let option = |found: regex::Captures| {
        let option =
            DialogOption { label: found.get(2)?.as_str().to_owned(), ..DialogOption::default() };
        Some((found.get(1)?.as_str().to_owned(), option))
    };
    let (keys, options) = keyed.filter_map(option).unzip();
    Some(Menu {
        question: unadorned(detail.lines().next().unwrap_or_default()),
        detail: detail.to_owned(),
        options,
        first_number: None,
        focus: Focus::Signature { matched: matched.as_str().to_owned(), keys },
        cut: false,
        shows_option_note: false,
    })
}

/// The dialog in the rows before `end`, which is the top of the input box if `unfocused`.
pub(super) fn by_structure(
    style: &MenuStyle,
    screen: &Screen,
    end: usize,
    unfocused: bool,
) -> Option<Menu> {
    let panel = Panel::find(style, screen, end)?;
    let rows = &panel.rows;
    let list = List::find(style, rows, unfocused);
    let header = &rows[..list.as_ref().map_or(rows.len(), |list| list.first)];

    // Replies and history can hold all of this too, but not the cursor, and not the last word.
    let filled: Vec<_> = rows.iter().filter(|row| !row.is_blank()).collect();
    let ending = lines(filled[filled.len().saturating_sub(3)..].to_vec());
    let hinted = style.hint.is_match(&ending);
    let pointer = list.as_ref().and_then(|list| list.pointer);
    let ruled = panel.framed && matches!(style.frame, Frame::Ruled { .. });
    let at_cursor = |row| ruled && panel.cursor.is_some_and(|(_, y)| row == y);
    let pointed = pointer.is_some_and(|row| panel.closed || at_cursor(row));
    if !(unfocused || pointed || (hinted && (panel.framed || pointer.is_some()))) {
        return None;
    }

    let sole = |label: &str| DialogOption {
        label: label.to_owned(),
        selected: true,
        ..DialogOption::default()
    };
    let options = match &list {
        Some(list) => list.options(style, rows, panel.width),
        None => captured(&style.sole_option, &ending).map(sole).into_iter().collect(),
    };
    let first_number = list.as_ref().and_then(|list| list.first_number(style, rows));
    let cut = panel.top_hidden
        || list.as_ref().is_some_and(|list| list.is_scrolled(style, rows))
        || rows.iter().any(|row| found(&style.more, &row.text).is_some());
    let focus = match list.and_then(|list| list.field(style, rows, panel.cursor?)) {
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
    let title = paragraphs.first().map_or("", |rows| rows[0]);
    let detail = paragraphs.concat().join("\n");
    Some(Menu {
        question: asks.unwrap_or_else(|| unadorned(title)),
        shows_option_note: found(&style.option_note, &detail).is_some(),
        detail: detail + if cut { CUT } else { "" } + if cut { size_warning(screen) } else { "" },
        options,
        first_number,
        focus,
        cut,
    })
}

/// What to add to the detail of a dialog whose options are not all in sight.
pub(super) fn size_warning(screen: &Screen) -> &'static str {
    let small = screen.width < USUAL_SIZE.0 || screen.rows.len() < USUAL_SIZE.1;
    if small { TOO_SMALL } else { "" }
}

fn unadorned(title: &str) -> String {
    title.trim_start_matches(|c: char| !c.is_alphanumeric()).to_owned()
}

fn paragraphs<'a>(style: &MenuStyle, rows: &'a [Row]) -> Vec<Vec<&'a str>> {
    let divides = |text: &str| style.divider.is_match(text) || found(&style.more, text).is_some();
    rows.split(|row| row.is_blank() || divides(&row.text))
        .filter(|rows| !rows.is_empty())
        .map(|rows| rows.iter().map(|row| row.text.trim()).collect())
        .collect()
}
