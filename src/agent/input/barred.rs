//! Finds an input box with a bar down its left side. The box holds a blank row, the text, another
//! blank row and a caption.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::{FoundBox, InputBox};
use crate::agent::profile::{Barred, found};
use crate::agent::screen::{Row, Screen, lines};

/// If row `y` starts with `bar`, returns the bar's column and the range of rows that the bar runs
/// through.
pub(in crate::agent) fn find_bar(
    bar: char,
    rows: &[Row],
    y: usize,
) -> Option<(usize, Range<usize>)> {
    let column = rows[y].indent();
    let barred = |row: &&Row| row.indent() == column && row.text[column..].starts_with(bar);
    let up = rows[..=y].iter().rev().take_while(barred).count();
    let down = rows[y..].iter().take_while(barred).count();
    (up > 0).then(|| (column, y + 1 - up..y + down))
}

pub(in crate::agent) fn find(style: &Barred, screen: &Screen) -> Option<FoundBox> {
    let (x, y) = screen.cursor;
    let (column, span) = find_bar(style.bar, &screen.rows, y).filter(|_| screen.cursor_shown)?;
    // The row under the box gives the box's width. A side panel can be to the right of the box.
    let base = screen.rows.get(span.end).and_then(|row| style.base.find(&row.text));
    let right = base.map_or(screen.width, |base| base.as_str().chars().count());
    let inside = |y: usize| {
        // Emoji make columns uncertain, so read each row up to the gap before the side panel.
        let row = &screen.rows[y];
        let beyond = row.slice(right - 1..usize::MAX).text;
        let over = beyond.split("  ").next().unwrap_or_default().width();
        row.slice(column + 1..right + over)
    };
    // The text is aligned with the caption, which OpenCode 2 draws closer to the bar in a narrow
    // pane.
    let padding = if inside(span.end - 1).indent() == 1 { 1 } else { 2 };
    let start = column + 1 + padding;
    // A list of completions can sit on top of the box. That list has a second bar on its right.
    let is_completion = |&y: &usize| {
        let row = inside(y);
        row.indent() == 1
            && !row.is_blank()
            && (padding > 1 || row.text.trim_end().ends_with(style.bar))
    };
    let last_completion = (span.start..y).rfind(is_completion);
    let top = Some(last_completion.map_or(span.start, |y| y + 1))
        .filter(|&top| top < y && inside(top).is_blank())?;
    let gap = (y + 1..span.end).rev().find(|&y| inside(y).is_blank())?;
    let caption = lines(&(gap + 1..span.end).map(inside).collect::<Vec<_>>());
    let other_mode = found(&style.other_caption, caption.trim()).is_some();
    // In a narrow pane, the caption holds only the model's name.
    let captioned = style.caption.is_match(caption.trim()) || (padding == 1 && base.is_some());
    if !(captioned || other_mode) || x < start {
        return None;
    }

    let text = lines(&(top + 1..gap).map(inside).collect::<Vec<_>>());
    let at_start = (x, y) == (start, top + 1);
    let hinted = at_start && found(&style.hint, text.trim()).is_some();
    let rows = gap - top - 1;
    let empty = !other_mode && (hinted || (at_start && rows == 1 && text.is_empty()));
    let input = InputBox {
        text: if hinted { String::new() } else { text },
        empty,
        rows,
        edited_by_person: !empty && (other_mode || y + 1 < gap),
        may_be_suggestion: false,
        ..InputBox::default()
    };
    Some(FoundBox { input, top, bottom: span.end - 1, may_be_cut: rows >= style.scrolls_at })
}
