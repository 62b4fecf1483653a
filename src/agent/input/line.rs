//! A prompt on the cursor's line.

use unicode_width::UnicodeWidthStr;

use super::InputBox;
use crate::agent::Screen;
use crate::agent::profile::{Line, found};

/// The input at the cursor. The end of a wrapped line can look like a prompt of its own, and counts
/// as one only if the program has shown that same prompt at the start of some other line.
pub fn at_cursor(style: &Line, screen: &Screen) -> Option<InputBox> {
    let y = screen.cursor.1;
    let starts = || (0..=y).rev().filter(|&row| !follows_full_row(screen, row));
    let first = starts().next().unwrap_or(0);
    let prompt = |row: usize| {
        let prompt = style.prompt.find(&screen.rows[row].text)?.as_str();
        Some(prompt.trim_end().replace(|c: char| c.is_ascii_digit(), ""))
    };
    let usual = prompt(y).is_some_and(|own| starts().any(|row| prompt(row).as_ref() == Some(&own)));
    if usual {
        from_row(style, screen, y)
    } else if first == 0 && y > 1 && prompt(0).is_none() {
        None
    } else {
        from_row(style, screen, first).or_else(|| from_row(style, screen, y))
    }
}

fn follows_full_row(screen: &Screen, row: usize) -> bool {
    // A space at the very end of a row does not show.
    row > 0 && screen.rows[row - 1].width() + 1 >= screen.width
}

/// The input that would begin at a prompt on row `first` and end on the cursor's row.
pub fn from_row(style: &Line, screen: &Screen, first: usize) -> Option<InputBox> {
    let (x, y) = screen.cursor;
    let prompt = style.prompt.find(&screen.rows[first].text)?.as_str();
    let input = span(style, screen, first, prompt)?;
    let start = prompt.trim_end().width();
    let empty = first == y && input.text.trim().is_empty() && (start..=start + 1).contains(&x);
    (first < y || x >= start).then_some(InputBox { empty, ..input })
}

/// The input whose prompt has scrolled off the top of the screen.
pub fn scrolled(style: &Line, screen: &Screen) -> Option<InputBox> {
    let prefix = found(&style.continuation, &screen.rows[0].text).unwrap_or_default();
    span(style, screen, 0, prefix).map(|input| InputBox { cut: true, ..input })
}

fn span(style: &Line, screen: &Screen, first: usize, prompt: &str) -> Option<InputBox> {
    let (x, y) = screen.cursor;
    let is_wrap = |index: usize| index > first && follows_full_row(screen, index);
    // A cursor alone on a new row follows a line that was entered, unless that line filled its row.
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
