//! Finds a plain prompt on the cursor's line.

use unicode_width::UnicodeWidthStr;

use super::InputBox;
use crate::agent::Screen;
use crate::agent::profile::{Line, found};

/// Returns the input at the cursor. The last row of a wrapped line can look like a prompt. Such a
/// row counts as a prompt only if the same prompt also starts another line on the screen.
pub fn at_cursor(style: &Line, screen: &Screen) -> Option<InputBox> {
    let y = screen.cursor.1;
    let starts = || (0..=y).rev().filter(|&row| !follows_full_row(screen, row));
    let first = starts().next().unwrap_or(0);
    let prompt = |row: usize| {
        let prompt = style.prompt.find(&screen.rows[row].text)?.as_str();
        Some(prompt.trim_end().replace(|c: char| c.is_ascii_digit(), ""))
    };
    let prompt_starts_a_line =
        prompt(y).is_some_and(|own| starts().any(|row| prompt(row).as_ref() == Some(&own)));
    if prompt_starts_a_line {
        from_row(style, screen, y)
    } else if first == 0 && y > 1 && prompt(0).is_none() {
        None
    } else {
        from_row(style, screen, first).or_else(|| from_row(style, screen, y))
    }
}

fn follows_full_row(screen: &Screen, row: usize) -> bool {
    // A space in the last column is invisible, so a full row can look one column short.
    row > 0 && screen.rows[row - 1].width() + 1 >= screen.width
}

/// Returns the input that begins at a prompt on row `first` and ends on the cursor's row.
pub fn from_row(style: &Line, screen: &Screen, first: usize) -> Option<InputBox> {
    let (x, y) = screen.cursor;
    let prompt = style.prompt.find(&screen.rows[first].text)?.as_str();
    let input = span(style, screen, first, prompt)?;
    let start = prompt.trim_end().width();
    let empty = first == y && input.text.trim().is_empty() && (start..=start + 1).contains(&x);
    (first < y || x >= start).then_some(InputBox { empty, ..input })
}

/// Returns the input on the assumption that its prompt has scrolled off the top of the screen.
pub fn scrolled(style: &Line, screen: &Screen) -> Option<InputBox> {
    let prefix = found(&style.continuation, &screen.rows[0].text).unwrap_or_default();
    span(style, screen, 0, prefix).map(|input| InputBox { start_hidden: true, ..input })
}

fn span(style: &Line, screen: &Screen, first: usize, prompt: &str) -> Option<InputBox> {
    let (x, y) = screen.cursor;
    let is_wrap = |index: usize| index > first && follows_full_row(screen, index);
    // A cursor on an empty row means that the previous line was submitted, unless that line filled
    // its row and wrapped.
    if y > first && screen.rows[y].is_blank() && !is_wrap(y) {
        return None;
    }
    let typed = |index: usize| {
        let row = &screen.rows[index];
        let prefix = if index == first {
            prompt
        } else if is_wrap(index) {
            ""
        } else {
            found(&style.continuation, &row.text).unwrap_or_default()
        };
        let text = row.typed(prefix.chars().count(), (index == y).then_some(x));
        text.trim_end_matches([' ', '│', '┃']).to_owned()
    };
    Some(InputBox {
        text: (first..=y).map(typed).collect::<Vec<_>>().join("\n"),
        rows: y - first + 1,
        ..InputBox::default()
    })
}
