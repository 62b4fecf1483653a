//! Finds an input box between two horizontal rules.

use super::{FoundBox, InputBox};
use crate::agent::profile::{Ruled, found};
use crate::agent::screen::{Row, Screen, Style};

/// Even in the smallest pane, a box grows to this many rows before it scrolls.
const MIN_ROWS_BEFORE_SCROLL: usize = 3;

pub(in crate::agent) fn find(style: &Ruled, screen: &Screen) -> Option<FoundBox> {
    let (x, y) = screen.cursor;
    let is_rule = |row: &Row| style.rule.is_match(row.text.trim_end());
    let top = screen.rows[..y].iter().rposition(is_rule);
    let bottom = y + screen.rows[y..].iter().position(is_rule)?;
    let first = top.map_or(0, |top| top + 1);
    let rows = screen.rows.get(first..bottom).filter(|_| y < bottom)?;

    // The inline renderer lets a long text push the top rule off the screen.
    let more_above = top.and_then(|top| found(&style.more_above, &screen.rows[top].text));
    let cut = top.is_none() || more_above.is_some();
    let margin = style.glyph.chars().count();
    let indented = |row: &Row| row.is_blank() || row.indent() >= margin;
    let starts_with_glyph = |glyph: &String| rows[0].text.starts_with(glyph);
    let other_mode = style.other_glyphs.iter().any(starts_with_glyph);
    let has_valid_start =
        starts_with_glyph(&style.glyph) || other_mode || (cut && indented(&rows[0]));
    if !has_valid_start || !rows[1..].iter().all(indented) || x < margin {
        return None;
    }

    let typed = |(index, row): (usize, &Row)| row.typed(margin, (first + index == y).then_some(x));
    let mut text = rows.iter().enumerate().map(typed).collect::<Vec<_>>().join("\n");
    let before_caret: String = rows[0].text.chars().take(x).skip(margin).collect();
    let hinted = y == first && found(&style.hint_after, &before_caret).is_some();
    if hinted {
        text = before_caret;
    }
    let at_start = (x, y) == (margin, first) && !cut;
    // Under NO_COLOR nothing is dim, so a hint can be told from a draft only by its words.
    let colourless =
        at_start && screen.rows[bottom].cells().all(|(_, style)| style == Style::default());
    if at_start {
        let hint: String = rows[0].text.chars().skip(margin).collect();
        if found(&style.elsewhere, &hint).is_some() {
            return None;
        } else if colourless && found(&style.plain_hints, &hint).is_some() {
            text.clear();
        }
    }
    // Blank rows under the caret are typed newlines. The rows of a wrapped suggestion are not
    // blank.
    let newlines = rows[1..].iter().any(Row::is_blank);
    let empty = at_start && text.trim().is_empty() && !newlines && !other_mode;
    let more_below = found(&style.more_below, &screen.rows[bottom].text).is_some();
    let input = InputBox {
        text,
        empty,
        rows: rows.len(),
        start_hidden: cut,
        hidden_rows: more_above
            .and_then(|count| count.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok())
            .unwrap_or(0),
        edited_by_person: !empty && (other_mode || more_below || (y + 1 < bottom && !hinted)),
        may_be_suggestion: colourless && !empty,
    };
    // A capture ends in a newline, and so has one row more than the pane.
    let max_rows =
        |less| ((screen.rows.len() - 1) / 2).saturating_sub(less).max(MIN_ROWS_BEFORE_SCROLL);
    let may_be_cut = !cut && style.scrolls_at_half_less.map(max_rows) == Some(rows.len());
    Some(FoundBox { input, top: top.unwrap_or(0), bottom, may_be_cut })
}
