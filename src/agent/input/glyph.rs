//! Finds an input box that is a glyph with indented text beside it. The rows around the box are
//! rules, half blocks or blank, depending on what the agent knows about the terminal's colours. So
//! the search relies only on the glyph.

use super::{FoundBox, InputBox};
use crate::agent::profile::{Glyph, found};
use crate::agent::screen::{Row, Screen};

pub(in crate::agent) fn find(style: &Glyph, screen: &Screen) -> Option<FoundBox> {
    let (x, y) = if screen.cursor.0 == 0 { infer_caret(style, screen)? } else { screen.cursor };
    if style.shows_cursor && !screen.cursor_shown {
        return None;
    }
    let margin = style.margin;
    let is_indented = |row: &Row| row.is_blank() || row.indent() >= margin;
    let first = screen.rows[..=y].iter().rposition(|row| !is_indented(row))?;
    let margin_text = margin_text(&screen.rows[first], margin);
    let other_mode = found(&style.other_glyph, &margin_text).is_some();
    if !(style.glyph.is_match(&margin_text) || other_mode) || x < margin {
        return None;
    }
    let below = screen.rows[y + 1..].iter().take_while(|row| !row.is_blank() && is_indented(row));
    let end = y + 1 + below.count();

    let rows = &screen.rows[first..end];
    let mut typed: Vec<_> = rows.iter().map(|row| row.typed(margin, None)).collect();
    let mut scrolled = |index: usize, marker| {
        let at_edge = rows[index].width() + 2 >= screen.width;
        let marker = found(marker, &rows[index].text).filter(|_| at_edge)?.trim();
        typed[index] = typed[index].trim_end().trim_end_matches(marker).to_owned();
        Some(())
    };
    let cut = scrolled(0, &style.more_above).is_some();
    let more_below = scrolled(rows.len() - 1, &style.more_below).is_some();

    // The search ends at a blank row, but a draft can continue below a blank row. So only the hint
    // proves that the box is empty.
    let shown: String = rows[0].text.chars().skip(margin).collect();
    let dim = !shown.trim().is_empty() && typed.concat().trim().is_empty();
    let hinted = (x, y) == (margin, first) && (dim || found(&style.hint, &shown).is_some());
    let empty = hinted && !other_mode;
    let input = InputBox {
        text: if hinted { String::new() } else { typed.join("\n") },
        empty,
        rows: rows.len(),
        start_hidden: cut,
        hidden_rows: 0,
        edited_by_person: !empty && (other_mode || more_below || y + 1 < end),
        may_be_suggestion: false,
    };
    let may_be_cut = style.scrolls_at.is_some_and(|limit| rows.len() >= limit);
    Some(FoundBox {
        input,
        top: first.saturating_sub(1),
        bottom: end.min(screen.rows.len() - 1),
        may_be_cut,
    })
}

fn margin_text(row: &Row, margin: usize) -> String {
    format!("{:margin$}", row.text).chars().take(margin).collect()
}

/// Works out where the caret would be in a box that shows no caret.
///
/// While its terminal does not have the focus, Gemini CLI draws no caret and leaves the cursor
/// under its footer. Gemini CLI still takes input, and the caret returns when a person presses a
/// key.
fn infer_caret(style: &Glyph, screen: &Screen) -> Option<(usize, usize)> {
    /// The most rows between the box and the rule above it, and between the box and the cursor.
    const MAX_GAP_ROWS: usize = 5;
    let (rule, margin) = (style.unfocused_under.as_ref()?, style.margin);
    let rows = &screen.rows[..screen.cursor.1];
    let starts_with_glyph = |row: &Row| {
        style.glyph.is_match(&margin_text(row, margin))
            || found(&style.other_glyph, &margin_text(row, margin)).is_some()
    };
    let first = rows.iter().rposition(starts_with_glyph)?;
    let indented =
        rows[first + 1..].iter().take_while(|row| row.is_blank() || row.indent() >= margin);
    let last = indented
        .enumerate()
        .filter(|(_, row)| !row.is_blank())
        .last()
        .map_or(first, |(index, _)| first + 1 + index);
    // An earlier prompt has the same glyph. But such a prompt has no rule above it, and has more
    // than a footer below it.
    let ruled =
        rows[first.saturating_sub(MAX_GAP_ROWS)..first].iter().any(|row| rule.is_match(&row.text));
    let footer = &rows[last + 1..];
    let only_footer_below = footer.len() <= MAX_GAP_ROWS
        && footer.iter().all(|row| row.is_blank() || row.text.starts_with([' ', '▀', '─']));
    let shown: String = rows[first].text.chars().skip(margin).collect();
    let hinted = found(&style.hint, &shown).is_some();
    (ruled && only_footer_below).then_some(if hinted {
        (margin, first)
    } else {
        (margin + 1, last)
    })
}
