//! Finds an input box between two horizontal rules.

use super::{FoundBox, InputBox};
use crate::agent::profile::{Ruled, found};
use crate::agent::screen::{Row, Screen, Style, lines};

/// Even in the smallest pane, a box grows to this many rows before it scrolls.
const MIN_ROWS_BEFORE_SCROLL: usize = 3;

pub(in crate::agent) fn find(style: &Ruled, screen: &Screen) -> Option<FoundBox> {
    let margin = style.glyph.chars().count();
    // With no glyph before it, a typed line of dashes differs from a rule only in its width.
    let is_rule = |row: &Row| {
        style.rule.is_match(row.text.trim_end()) && (margin > 0 || row.width() >= screen.width)
    };
    let is_unfocused = style.hides_cursor_unfocused && !screen.cursor_shown;
    let (x, y) = match is_unfocused {
        true => (margin, first_row_of_last_box(screen, is_rule)?),
        false => screen.cursor,
    };
    let top = screen.rows[..y].iter().rposition(is_rule);
    let bottom = y + screen.rows[y..].iter().position(is_rule)?;
    let first = top.map_or(0, |top| top + 1);
    let rows = screen.rows.get(first..bottom).filter(|_| y < bottom)?;
    let unframed: Option<Vec<_>> =
        style.side.map(|side| rows.iter().map(|row| row.without_sides(side)).collect());
    let rows = unframed.as_deref().unwrap_or(rows);
    let surroundings = || lines(&screen.rows[first.saturating_sub(2)..=bottom]);
    if style.in_dialog.as_ref().is_some_and(|dialog| dialog.is_match(&surroundings())) {
        return None;
    }

    // The inline renderer lets a long text push the top rule off the screen.
    let more_above = top.and_then(|top| found(&style.more_above, &screen.rows[top].text));
    let cut = top.is_none() || more_above.is_some();
    let indented = |row: &Row| row.is_blank() || row.indent() >= margin;
    // A capture drops the spaces at the end of a row.
    let first_row = format!("{:margin$}", screen.rows[first].text);
    let starts_with_glyph = |glyph: &String| first_row.starts_with(glyph);
    let other_mode = style.other_glyphs.iter().any(starts_with_glyph);
    let has_valid_start = starts_with_glyph(&style.glyph)
        || style.glyph_variants.iter().any(starts_with_glyph)
        || other_mode
        || (cut && indented(&rows[0]));
    if !has_valid_start || !rows[1..].iter().all(indented) || x < margin {
        return None;
    }

    let typed = |(index, row): (usize, &Row)| row.typed(margin, (first + index == y).then_some(x));
    let mut text = rows.iter().enumerate().map(typed).collect::<Vec<_>>().join("\n");
    let before_caret: String = match is_unfocused {
        // With no caret to go by, a hint on a command's arguments is known by its opening bracket.
        true => text.split_once(['[', '<']).unwrap_or_default().0.to_owned(),
        false => rows[0].text.chars().take(x).skip(margin).collect(),
    };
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
        } else if (colourless && found(&style.plain_hints, &hint).is_some())
            || found(&style.hint, &hint).is_some()
            || has_hint_colour(style, rows, &screen.rows[bottom + 1..])
        {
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
        edited_by_person: !empty
            && (other_mode || more_below || (y + 1 < bottom && !hinted && !is_unfocused)),
        may_be_suggestion: colourless && !empty,
    };
    // A capture ends in a newline, and so has one row more than the pane.
    let max_rows =
        |less| ((screen.rows.len() - 1) / 2).saturating_sub(less).max(MIN_ROWS_BEFORE_SCROLL);
    let limit = style.scrolls_at.or(style.scrolls_at_half_less.map(max_rows));
    let may_be_cut = !cut && limit == Some(rows.len());
    Some(FoundBox { input, top: top.unwrap_or(0), bottom, may_be_cut })
}

/// Finds the box on a screen that shows no caret. Only an indented footer may follow the box.
fn first_row_of_last_box(screen: &Screen, is_rule: impl Fn(&Row) -> bool) -> Option<usize> {
    let bottom = screen.rows.iter().rposition(|row| !row.is_blank() && row.indent() == 0)?;
    let top = screen.rows[..bottom].iter().rposition(&is_rule)?;
    is_rule(&screen.rows[bottom]).then_some(top + 1)
}

/// Whether all the text in the box has the colour of the footer's `input.hint_colour_of`. The first
/// character may have any colour, because the caret is on it.
fn has_hint_colour(style: &Ruled, rows: &[Row], footer: &[Row]) -> bool {
    let colour_in = |row: &Row| {
        let start = style.hint_colour_of.as_ref()?.find(&row.text)?.start();
        Some(row.cells().nth(row.text[..start].chars().count())?.1.colour)
    };
    let Some(colour) =
        footer.iter().find_map(colour_in).filter(|colour| *colour != Style::default().colour)
    else {
        return false;
    };
    let cells = rows.iter().flat_map(Row::cells).skip(style.glyph.chars().count() + 1);
    let mut visible = cells.filter(|(c, _)| *c != ' ').peekable();
    visible.peek().is_some() && visible.all(|(_, style)| style.colour == colour)
}
