//! A glyph with the text hanging beside it. The rows around it are rules, half blocks or blank,
//! depending on what the agent knows of the terminal's colours, so only the glyph is relied on.

use super::{Found, InputBox};
use crate::agent::profile::{Glyph, found};
use crate::agent::screen::{Row, Screen};

pub(in crate::agent) fn find(style: &Glyph, screen: &Screen) -> Option<Found> {
    let (x, y) = if screen.cursor.0 == 0 { lost_caret(style, screen)? } else { screen.cursor };
    if style.shows_cursor && !screen.cursor_shown {
        return None;
    }
    let margin = style.margin;
    let hangs = |row: &Row| row.is_blank() || row.indent() >= margin;
    let first = screen.rows[..=y].iter().rposition(|row| !hangs(row))?;
    let opening = opening(&screen.rows[first], margin);
    let other_mode = found(&style.other_glyph, &opening).is_some();
    if !(style.glyph.is_match(&opening) || other_mode) || x < margin {
        return None;
    }
    let below = screen.rows[y + 1..].iter().take_while(|row| !row.is_blank() && hangs(row));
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

    // A blank row ends the box, so only its hint shows that there is no text further down.
    let shown: String = rows[0].text.chars().skip(margin).collect();
    let dim = !shown.trim().is_empty() && typed.concat().trim().is_empty();
    let hinted = (x, y) == (margin, first) && (dim || found(&style.hint, &shown).is_some());
    let empty = hinted && !other_mode;
    let input = InputBox {
        text: if hinted { String::new() } else { typed.join("\n") },
        empty,
        rows: rows.len(),
        cut,
        above: 0,
        handled: !empty && (other_mode || more_below || y + 1 < end),
        doubtful: false,
    };
    let may_be_cut = style.scrolls_at.is_some_and(|most| rows.len() >= most);
    Some(Found {
        input,
        top: first.saturating_sub(1),
        bottom: end.min(screen.rows.len() - 1),
        may_be_cut,
    })
}

fn opening(row: &Row, margin: usize) -> String {
    format!("{:margin$}", row.text).chars().take(margin).collect()
}

/// While its terminal is not in focus, Gemini CLI draws no caret and leaves the cursor under its
/// footer. It still takes input, and a person's first key brings the caret back.
fn lost_caret(style: &Glyph, screen: &Screen) -> Option<(usize, usize)> {
    /// How many rows may stand between the box and its rule, and between it and the cursor.
    const AROUND: usize = 5;
    let (rule, margin) = (style.unfocused_under.as_ref()?, style.margin);
    let rows = &screen.rows[..screen.cursor.1];
    let opens = |row: &Row| {
        style.glyph.is_match(&opening(row, margin))
            || found(&style.other_glyph, &opening(row, margin)).is_some()
    };
    let first = rows.iter().rposition(opens)?;
    let hanging =
        rows[first + 1..].iter().take_while(|row| row.is_blank() || row.indent() >= margin);
    let last = hanging
        .enumerate()
        .filter(|(_, row)| !row.is_blank())
        .last()
        .map_or(first, |(index, _)| first + 1 + index);
    // An earlier prompt has the same glyph, but no rule above it, and more than a footer below.
    let ruled =
        rows[first.saturating_sub(AROUND)..first].iter().any(|row| rule.is_match(&row.text));
    let footer = &rows[last + 1..];
    let plain = footer.len() <= AROUND
        && footer.iter().all(|row| row.is_blank() || row.text.starts_with([' ', '▀', '─']));
    let shown: String = rows[first].text.chars().skip(margin).collect();
    let hinted = found(&style.hint, &shown).is_some();
    (ruled && plain).then_some(if hinted { (margin, first) } else { (margin + 1, last) })
}
