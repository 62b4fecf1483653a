//! Reading a dialog by its structure: a header, then a list of options with a pointer on one.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthStr;

use super::Screen;
use super::profile::{Dialogs, MenuStyle, found};
use super::screen::{Row, lines};
use crate::model::DialogOption;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d+\. +").unwrap());
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\[(.)\] +").unwrap());
static ASIDE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" ·(?: |$)| {2,}").unwrap());

/// Whoever approves should know that they have not seen it all.
const CUT: &str = "\n(more of this dialog is out of sight: a taller pane shows it)";

/// Where keys would go.
#[derive(Debug, Clone, PartialEq)]
pub enum Focus {
    /// Arrows move the pointer, and Enter confirms.
    Options,
    /// The selected option is a text field, which shows this up to the caret's row.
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
    pub focus: Focus,
}

impl Menu {
    pub fn selected(&self) -> Option<usize> {
        self.options.iter().position(|option| option.selected)
    }

    /// What stays the same while a dialog is moved through, filled in or resized.
    pub fn essence(&self) -> String {
        self.detail.chars().filter(|c| c.is_alphanumeric()).collect()
    }
}

/// A dialog that a pattern recognises in the last rows of text.
pub(super) fn by_signature(dialogs: &Dialogs, tail: &str) -> Option<Menu> {
    let matched = dialogs.signatures.iter().find_map(|s| s.find(tail))?;
    let start = tail[..matched.start()].rfind('\n').map_or(0, |at| at + 1);
    let detail = &tail[start..];
    let keyed = dialogs.keyed_option.iter().flat_map(|p| p.captures_iter(detail));
    let option = |found: regex::Captures| {
        let option =
            DialogOption { label: found.get(2)?.as_str().to_owned(), ..DialogOption::default() };
        Some((found.get(1)?.as_str().to_owned(), option))
    };
    let (keys, options) = keyed.filter_map(option).unzip();
    let question = detail.lines().next().unwrap_or_default();
    Some(Menu {
        question: question.trim_start_matches(|c: char| !c.is_alphanumeric()).to_owned(),
        detail: detail.to_owned(),
        options,
        focus: Focus::Signature { matched: matched.as_str().to_owned(), keys },
    })
}

/// The dialog in the rows before `end`, which is the top of the input box if `unfocused`.
pub(super) fn by_structure(
    style: &MenuStyle,
    screen: &Screen,
    end: usize,
    unfocused: bool,
) -> Option<Menu> {
    let rows = &screen.rows[..end];
    let edge = rows.iter().rposition(|row| style.edge.is_match(&row.text));
    let start = edge.map_or(0, |edge| edge + 1);
    let rows = &rows[start..];
    let list = List::find(style, rows, unfocused);
    let header = &rows[..list.as_ref().map_or(rows.len(), |list| list.first)];

    // Replies and history can hold all of this too, but not the cursor, and not the last word.
    let filled: Vec<_> = rows.iter().filter(|row| !row.is_blank()).collect();
    let hinted = (style.hint).is_match(&lines(filled[filled.len().saturating_sub(3)..].to_vec()));
    let (x, y) = screen.cursor;
    let pointer = list.as_ref().and_then(|list| list.pointer);
    let pointed = edge.is_some() && pointer.is_some_and(|row| start + row == y);
    if !(unfocused || pointed || (hinted && (edge.is_some() || pointer.is_some()))) {
        return None;
    }

    let mut options = Vec::new();
    let mut focus = if unfocused { Focus::Input } else { Focus::Options };
    if let Some(list) = list {
        options = list.options(style, rows, screen.width);
        let inside = |row| (start + row..start + list.end).contains(&y) && x > list.column;
        if let Some(row) = pointer.filter(|&row| inside(row)) {
            let text = NUMBER.replace(body(style, &rows[row]).0, "");
            focus = Focus::Field(format!(
                "{}{}",
                CHECKBOX.replace(&text, ""),
                lines(&rows[row + 1..=y - start])
            ));
        }
    }
    let cut = rows.iter().any(|row| found(&style.more, &row.text).is_some());
    let paragraphs = paragraphs(style, header);
    let asks = paragraphs.iter().rev().find(|rows| rows.last().is_some_and(|r| r.ends_with('?')));
    let asks = asks.or_else(|| {
        paragraphs
            .iter()
            .rev()
            .find(|rows| rows.iter().any(|r| r.contains("? ") || r.ends_with('?')))
            .filter(|_| edge.is_some())
    });
    let title = paragraphs.first().map_or("", |rows| rows[0]);
    Some(Menu {
        question: asks.map_or_else(|| title.to_owned(), |rows| rows.join(" ")),
        detail: paragraphs.concat().join("\n") + if cut { CUT } else { "" },
        options,
        focus,
    })
}

fn paragraphs<'a>(style: &MenuStyle, rows: &'a [Row]) -> Vec<Vec<&'a str>> {
    rows.split(|row| row.is_blank() || style.divider.is_match(&row.text))
        .filter(|rows| !rows.is_empty())
        .map(|rows| rows.iter().map(|row| row.text.trim()).collect())
        .collect()
}

/// Where a list of options stands.
struct List {
    first: usize,
    end: usize,
    /// The column at which each option's number, or else its label, begins.
    column: usize,
    pointer: Option<usize>,
}

/// A row's text after its gutter, which holds the pointer or a scroll arrow, and its column.
fn body<'a>(style: &MenuStyle, row: &'a Row) -> (&'a str, usize) {
    let text = row.text.trim_start_matches([' ', '↑', '↓', style.pointer]);
    (text.trim_end(), row.text.chars().count() - text.chars().count())
}

fn is_pointed(style: &MenuStyle, row: &Row) -> bool {
    // At the very edge, the same glyph marks an earlier prompt.
    row.indent() > 0 && row.text.trim_start().starts_with(style.pointer)
}

impl List {
    fn find(style: &MenuStyle, rows: &[Row], unfocused: bool) -> Option<Self> {
        let numbered = |row: &Row| NUMBER.is_match(body(style, row).0);
        let pointer = rows.iter().rposition(|row| is_pointed(style, row) && !unfocused);
        let anchor = pointer.or_else(|| rows.iter().rposition(|row| numbered(row) && unfocused))?;
        let column = match pointer {
            Some(row) => rows[row].indent() + 2,
            None => body(style, &rows[anchor]).1,
        };
        let outside = |row: &Row| {
            row.is_blank() || body(style, row).1 < column || found(&style.more, &row.text).is_some()
        };
        let top = rows[..anchor].iter().rposition(outside).map_or(0, |row| row + 1);
        let after = rows[anchor + 1..].iter().position(outside);
        let end = after.map_or(rows.len(), |row| anchor + 1 + row);
        let first = rows[top..end].iter().position(numbered).unwrap_or(0) + top;
        Some(Self { first: first.min(anchor), end, column, pointer })
    }

    fn options(&self, style: &MenuStyle, rows: &[Row], width: usize) -> Vec<DialogOption> {
        let mut options: Vec<DialogOption> = Vec::new();
        // In a list of checkboxes, a row that begins under them is a button.
        let mut buttons = None;
        for index in self.first..self.end {
            let (text, column) = body(style, &rows[index]);
            let selected = self.pointer == Some(index);
            let opens = column <= self.column || Some(column) == buttons || selected;
            if let Some(option) = options.last_mut().filter(|_| !opens) {
                let wrapped = is_wrap(&rows[index - 1], &rows[index], width);
                let part = match &mut option.description {
                    None if wrapped => &mut option.label,
                    description => description.get_or_insert_default(),
                };
                *part = format!("{part} {text}").trim().to_owned();
                continue;
            }
            let number = NUMBER.find(text).map_or(0, |number| number.end());
            let checkbox = CHECKBOX.captures(&text[number..]);
            if checkbox.is_some() {
                buttons = Some(column + number);
            }
            options.push(DialogOption {
                label: text[number + checkbox.as_ref().map_or(0, |c| c[0].len())..].to_owned(),
                checked: checkbox.map(|checkbox| &checkbox[1] != " "),
                selected,
                ..DialogOption::default()
            });
            let option = options.last_mut().expect("one was just pushed");
            if let Some(aside) = ASIDE.find(&option.label.clone()) {
                option.description = Some(option.label[aside.end()..].to_owned());
                option.label.truncate(aside.start());
            }
        }
        for option in &mut options {
            option.label = option.label.trim_end_matches([' ', '✔']).to_owned();
            option.free_text = found(&style.free_text, &option.label).is_some();
        }
        options
    }
}

/// Whether `row` goes on with the label in `above`, rather than describing it.
fn is_wrap(above: &Row, row: &Row, width: usize) -> bool {
    let inked = |(c, _): &(char, _)| *c != ' ';
    let colour = |cell: Option<(char, super::screen::Style)>| cell.map(|(_, style)| style.colour);
    let word = row.text.split_whitespace().next().unwrap_or_default();
    let would_not_fit = above.width() + 1 + word.width() + 4 > width;
    would_not_fit && colour(above.cells().filter(inked).last()) == colour(row.cells().find(inked))
}
