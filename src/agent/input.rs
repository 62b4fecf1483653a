//! Finding the input box. The search starts at the cursor, so a box that is found has the focus.

use unicode_width::UnicodeWidthStr;

use super::Screen;
use super::profile::{Line, Ruled, found};
use super::screen::{Row, Style};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct InputBox {
    /// What shows in it, less suggestions. Wrapping makes its white space meaningless.
    pub text: String,
    /// False also where it holds only white space.
    pub empty: bool,
    pub rows: usize,
    /// The start of its text is out of sight.
    pub cut: bool,
    /// How many rows are out of sight, where the agent says so.
    pub above: usize,
    /// It is in another mode, or its caret is not on its last row: no paste of ours leaves it so.
    pub handled: bool,
}

/// A ruled box, and the first and last row that it takes up.
pub(super) fn ruled(style: &Ruled, screen: &Screen) -> Option<(InputBox, usize, usize)> {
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
    let opens = |glyph: &String| rows[0].text.starts_with(glyph);
    let other_mode = style.other_glyphs.iter().any(opens);
    let opened = opens(&style.glyph) || other_mode || (cut && indented(&rows[0]));
    if !opened || !rows[1..].iter().all(indented) || x < margin {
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
    if at_start {
        let hint: String = rows[0].text.chars().skip(margin).collect();
        // Under NO_COLOR nothing is dim, and only its words tell a hint from a draft.
        let plain = screen.rows[bottom].cells().all(|(_, style)| style == Style::default());
        if found(&style.elsewhere, &hint).is_some() {
            return None;
        } else if plain && found(&style.plain_hints, &hint).is_some() {
            text.clear();
        }
    }
    // Blank rows under the caret are newlines; rows of a wrapped suggestion are not blank.
    let newlines = rows[1..].iter().any(Row::is_blank);
    let empty = at_start && text.trim().is_empty() && !newlines && !other_mode;
    let more_below = found(&style.more_below, &screen.rows[bottom].text).is_some();
    let input = InputBox {
        text,
        empty,
        rows: rows.len(),
        cut,
        above: more_above
            .and_then(|count| count.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok())
            .unwrap_or(0),
        handled: !empty && (other_mode || more_below || (y + 1 < bottom && !hinted)),
    };
    Some((input, top.unwrap_or(0), bottom))
}

/// The input at the cursor. The end of a wrapped line can look like a prompt of its own, and counts
/// as one only if the program has shown that same prompt at the start of some other line.
pub(super) fn at_cursor(style: &Line, screen: &Screen) -> Option<InputBox> {
    let y = screen.cursor.1;
    let starts = || (0..=y).rev().filter(|&row| !follows_full_row(screen, row));
    let first = starts().next().unwrap_or(0);
    let prompt = |row: usize| {
        let prompt = style.prompt.find(&screen.rows[row].text)?.as_str();
        Some(prompt.trim_end().replace(|c: char| c.is_ascii_digit(), ""))
    };
    let usual = prompt(y).is_some_and(|own| starts().any(|row| prompt(row).as_ref() == Some(&own)));
    if usual {
        line(style, screen, y)
    } else if first == 0 && y > 1 && prompt(0).is_none() {
        None
    } else {
        line(style, screen, first).or_else(|| line(style, screen, y))
    }
}

fn follows_full_row(screen: &Screen, row: usize) -> bool {
    // A space at the very end of a row does not show.
    row > 0 && screen.rows[row - 1].width() + 1 >= screen.width
}

/// The input that would begin at a prompt on row `first` and end on the cursor's row.
pub(super) fn line(style: &Line, screen: &Screen, first: usize) -> Option<InputBox> {
    let (x, y) = screen.cursor;
    let prompt = style.prompt.find(&screen.rows[first].text)?.as_str();
    let input = span(style, screen, first, prompt)?;
    let start = prompt.trim_end().width();
    let empty = first == y && input.text.trim().is_empty() && (start..=start + 1).contains(&x);
    (first < y || x >= start).then_some(InputBox { empty, ..input })
}

/// The input whose prompt has scrolled off the top of the screen.
pub(super) fn scrolled_line(style: &Line, screen: &Screen) -> Option<InputBox> {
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
