//! Finds an input whose every row starts with the same prompt, as aider draws it.

use super::{FoundBox, InputBox};
use crate::agent::profile::Repeated;
use crate::agent::screen::{Row, Screen};

pub(in crate::agent) fn find(style: &Repeated, screen: &Screen) -> Option<FoundBox> {
    let (x, y) = screen.cursor;
    // A capture drops the space at the end of an empty prompt.
    let padded = |row: &Row| format!("{} ", row.text);
    let prompt = style.prompt.find(&padded(&screen.rows[y]))?.as_str().to_owned();
    let margin = prompt.chars().count();
    if x < margin || !screen.cursor_shown {
        return None;
    }
    let has_prompt = |row: &&Row| padded(row).starts_with(&prompt);
    let top = y - screen.rows[..y].iter().rev().take_while(has_prompt).count();
    let bottom = y + screen.rows[y + 1..].iter().take_while(has_prompt).count();
    let rows: Vec<_> =
        screen.rows[top..=bottom].iter().map(|row| row.typed(margin, None)).collect();
    let text = rows.join("\n");
    let input = InputBox {
        empty: top == bottom && x == margin && text.trim().is_empty(),
        text,
        rows: rows.len(),
        start_hidden: top == 0 && bottom > 0,
        edited_by_person: y < bottom,
        ..InputBox::default()
    };
    Some(FoundBox { input, top, bottom, may_be_cut: false })
}

/// Returns the first row after the latest prompt that was submitted, or 0 if there is none in sight.
pub(in crate::agent) fn row_after_last_prompt(
    style: &Repeated,
    screen: &Screen,
    input: Option<&FoundBox>,
) -> usize {
    let above = &screen.rows[..input.map_or(screen.cursor.1, |found| found.top)];
    above.iter().rposition(|row| style.prompt.is_match(&row.text)).map_or(0, |row| row + 1)
}
