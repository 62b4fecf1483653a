//! Finds and parses the list of options in a dialog.

use std::sync::LazyLock;

use regex::Regex;
use unicode_width::UnicodeWidthStr;

use crate::agent::profile::{Frame, MenuStyle, found};
use crate::agent::screen::{Row, Style, lines};
use crate::model::DialogOption;

pub static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\d+\. +").unwrap());
static CHECKBOX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^\[(.)\] +").unwrap());
static DESCRIPTION_SEPARATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r" ·(?: |$)| {2,}").unwrap());

/// The position of a list of options among a dialog's rows.
pub struct List {
    pub first: usize,
    end: usize,
    /// The column at which each option's number, or else its label, begins.
    column: usize,
    pub pointer: Option<usize>,
}

/// Returns a row's text without the gutter, and the column at which that text starts. The gutter
/// holds the pointer or a scroll arrow.
fn after_gutter<'a>(style: &MenuStyle, row: &'a Row) -> (&'a str, usize) {
    let text = row.text.trim_start_matches(|c| " ↑↓".contains(c) || style.pointer.contains(c));
    (text.trim_end(), row.text.chars().count() - text.chars().count())
}

fn is_pointed(style: &MenuStyle, row: &Row) -> bool {
    // In the first column, the same glyph marks an earlier prompt.
    row.indent() > 0 && row.text.trim_start().starts_with(|c| style.pointer.contains(c))
}

impl List {
    pub fn find(style: &MenuStyle, rows: &[Row], unfocused: bool) -> Option<Self> {
        let numbered = |row: &Row| NUMBER.is_match(after_gutter(style, row).0);
        let pointed = |row: &Row| is_pointed(style, row) && !unfocused;
        // Prefer a numbered row, because a text field under the list can start with the same glyph.
        let pointer = rows.iter().rposition(|row| pointed(row) && numbered(row));
        let pointer = pointer.or_else(|| rows.iter().rposition(pointed));
        let anchor = pointer.or_else(|| rows.iter().rposition(|row| numbered(row) && unfocused))?;
        let column = match pointer {
            Some(row) => rows[row].indent() + 2,
            None => after_gutter(style, &rows[anchor]).1,
        };
        let outside = |row: &Row| {
            row.is_blank()
                || after_gutter(style, row).1 < column
                || found(&style.more, &row.text).is_some()
        };
        let top = rows[..anchor].iter().rposition(outside).map_or(0, |row| row + 1);
        // In a pane with few rows, no blank row separates the options from the key hints under
        // them.
        let is_hint = |row: &Row| {
            numbered(&rows[anchor])
                && !numbered(row)
                && after_gutter(style, row).1 <= column
                && style.hint.is_match(&row.text)
        };
        let after = rows[anchor + 1..].iter().position(|row| outside(row) || is_hint(row));
        let end = after.map_or(rows.len(), |row| anchor + 1 + row);
        let first = rows[top..end].iter().position(numbered).unwrap_or(0) + top;
        Some(Self { first: first.min(anchor), end, column, pointer })
    }

    pub fn first_number(&self, style: &MenuStyle, rows: &[Row]) -> Option<usize> {
        NUMBER
            .find(after_gutter(style, &rows[self.first]).0)?
            .as_str()
            .trim_end_matches([' ', '.'])
            .parse()
            .ok()
    }

    /// Whether options may be out of sight, above or below.
    pub fn is_scrolled(&self, style: &MenuStyle, rows: &[Row]) -> bool {
        let has_arrow = |row: &Row| row.text.trim_start().starts_with(['↑', '↓']);
        // If all options fit, a `Spaced` dialog has a blank row between its last option and its
        // hints.
        let touches_hint = matches!(style.frame, Frame::Spaced { .. })
            && rows.get(self.end).is_some_and(|row| style.hint.is_match(&row.text));
        touches_hint
            || self.first_number(style, rows).is_some_and(|number| number > 1)
            || rows[self.first..self.end].iter().any(has_arrow)
    }

    /// Returns the text of the text field at the cursor. The field is either the selected option
    /// itself, or is under that option.
    pub fn field(&self, style: &MenuStyle, rows: &[Row], (x, y): (usize, usize)) -> Option<String> {
        // A field that a rule sets off from the list may begin further left than the options.
        let is_set_off = rows[..y].last().is_some_and(|above| style.divider.is_match(&above.text));
        let row = self.pointer.filter(|&row| row <= y && (x >= self.column || is_set_off))?;
        let label = NUMBER.replace(after_gutter(style, &rows[row]).0, "");
        let label = CHECKBOX.replace(&label, "");
        if found(&style.free_text, &label).is_none() {
            // The option's shortcut stays after the text that is typed in its place.
            let text = format!("{label}{}", lines(rows.get(row + 1..=y).filter(|_| y < self.end)?));
            let shortcut = found(&style.shortcut, &text).unwrap_or_default();
            return Some(text.strip_suffix(shortcut).unwrap_or(&text).to_owned());
        }
        let mut under: Vec<_> = rows[row + 1..=y].to_vec();
        under.last_mut().into_iter().for_each(|last| *last = last.slice(0..x));
        let under = under.rsplit(|row| style.divider.is_match(&row.text)).next()?;
        Some(under.iter().map(|row| after_gutter(style, row).0).collect())
    }

    /// Returns the text of the selected option, if `menu.field` says that it is a text field.
    pub fn marked_field(&self, style: &MenuStyle, rows: &[Row]) -> Option<String> {
        let text: Vec<_> =
            rows[self.pointer?..self.end].iter().map(|row| row.text.trim()).collect();
        Some(style.field.as_ref()?.captures(&text.join(" "))?.get(1)?.as_str().to_owned())
    }

    pub fn options(&self, style: &MenuStyle, rows: &[Row], width: usize) -> Vec<DialogOption> {
        let mut options: Vec<DialogOption> = Vec::new();
        for index in self.first..self.end {
            let (text, column) = after_gutter(style, &rows[index]);
            if style.divider.is_match(&rows[index].text) {
                break;
            }
            let selected = self.pointer == Some(index);
            let has_checkboxes = options.iter().any(|option| option.checked.is_some());
            let button = has_checkboxes && found(&style.button, text).is_some();
            let starts_option = column <= self.column || button || selected;
            if let Some(option) = options.last_mut().filter(|_| !starts_option) {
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
            options.push(DialogOption {
                label: text[number + checkbox.as_ref().map_or(0, |c| c[0].len())..].to_owned(),
                checked: checkbox.map(|checkbox| &checkbox[1] != " "),
                selected,
                ..DialogOption::default()
            });
            let option = options.last_mut().expect("one was just pushed");
            if let Some(separator) = DESCRIPTION_SEPARATOR.find(&option.label.clone()) {
                option.description = Some(option.label[separator.end()..].to_owned());
                option.label.truncate(separator.start());
            }
        }
        for option in &mut options {
            option.label = option.label.trim_end_matches([' ', '✔']).to_owned();
            if let Some(shortcut) = &style.shortcut {
                option.label = shortcut.replace(&option.label, "").into_owned();
            }
            option.free_text = found(&style.free_text, &option.label).is_some();
        }
        options
    }
}

/// Whether `row` continues the wrapped label in `above`, and is not that option's description.
fn is_wrap(above: &Row, row: &Row, width: usize) -> bool {
    let is_visible = |(c, _): &(char, _)| *c != ' ';
    let colour = |cell: Option<(char, Style)>| cell.map(|(_, style)| style.colour);
    let word = row.text.split_whitespace().next().unwrap_or_default();
    let would_not_fit = above.width() + 1 + word.width() + 4 > width;
    would_not_fit
        && colour(above.cells().filter(is_visible).last()) == colour(row.cells().find(is_visible))
}
