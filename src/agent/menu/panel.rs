//! Removes a dialog's frame, so that all agents' dialogs have the same form: indented rows, with a
//! pointer before the selected option.

use std::ops::Range;

use super::list::NUMBER;
use crate::agent::input::barred;
use crate::agent::profile::{Frame, MenuStyle, Pattern};
use crate::agent::screen::{Row, Screen, lines};

#[derive(Default)]
pub struct Panel {
    pub rows: Vec<Row>,
    pub width: usize,
    /// The cursor's position within `rows`, if the cursor is in the dialog and its position is
    /// meaningful.
    pub cursor: Option<(usize, usize)>,
    /// The top of the dialog is known.
    pub framed: bool,
    /// The dialog's frame is the last thing on the screen. A frame inside a reply never is.
    pub closed: bool,
    /// The top of the frame has scrolled off the screen.
    pub top_hidden: bool,
    /// The options are side by side.
    pub buttons: bool,
}

impl Panel {
    /// Finds the last dialog in the rows before `end`.
    pub fn find(style: &MenuStyle, frame: &Frame, screen: &Screen, end: usize) -> Option<Self> {
        let rows = &screen.rows[..end];
        let last = rows.iter().rposition(|row| !row.is_blank())?;
        match frame {
            Frame::Ruled { edge } => {
                let edge = rows.iter().rposition(|row| edge.is_match(&row.text));
                let span = edge.map_or(0, |edge| edge + 1)..end;
                Some(Self { framed: edge.is_some(), ..Self::of(screen, span, Row::clone) })
            }
            Frame::Spaced { history } => Some(Self::spaced(style, history, screen, last)),
            Frame::Enclosed { edge } => Self::enclosed(edge, screen, last),
            Frame::Boxed {} => Self::boxed(screen, last),
            Frame::Barred { bar, after_buttons } => {
                Self::barred(style, *bar, after_buttons, screen, last)
            }
        }
    }

    fn of(screen: &Screen, span: Range<usize>, unframe: impl Fn(&Row) -> Row) -> Self {
        let (x, y) = screen.cursor;
        Self {
            cursor: span.contains(&y).then(|| (x, y - span.start)),
            rows: screen.rows[span].iter().map(unframe).collect(),
            width: screen.width,
            framed: true,
            ..Self::default()
        }
    }

    fn spaced(style: &MenuStyle, history: &Pattern, screen: &Screen, last: usize) -> Self {
        let blank = |y: usize| screen.rows[y].is_blank();
        let opens = |&y: &usize| !blank(y) && (y.saturating_sub(2)..y).all(blank);
        let mut blocks = (0..=last).rev().filter(opens);
        let mut start = blocks.next().unwrap_or(0);
        // Two blank rows can also occur between a question and its options, and inside a command.
        // So if this block starts with an option, extend the dialog up to the conversation's
        // history.
        let text =
            screen.rows[start].text.trim_start_matches(|c| c == ' ' || style.pointer.contains(c));
        if NUMBER.is_match(text) {
            let own = blocks.take_while(|&y| !history.is_match(&screen.rows[y].text));
            start = own.last().unwrap_or(start);
        }
        let indent = |row: &Row| Row::plain(" ").cells().chain(row.cells()).collect();
        let panel = Self::of(screen, start..last + 1, indent);
        let cursor = panel.cursor.filter(|_| screen.cursor_shown).map(|(x, y)| (x + 1, y));
        Self { cursor, width: screen.width + 1, ..panel }
    }

    fn enclosed(edge: &Pattern, screen: &Screen, last: usize) -> Option<Self> {
        /// The most rows of footer under the lower rule.
        const MAX_FOOTER_ROWS: usize = 4;
        let rule_before =
            |end: usize| screen.rows[..end].iter().rposition(|row| edge.is_match(&row.text));
        let bottom = rule_before(last + 1).filter(|bottom| last - bottom <= MAX_FOOTER_ROWS)?;
        let mut top = rule_before(bottom)?;
        // Two rules in a row are the end of the dialog, and the start of a text field under it.
        if let Some(end) = rule_before(top).filter(|end| end + 1 == top) {
            top = rule_before(end)?;
        }
        // Indent the options, so that a pointer in the first column counts.
        let is_flush = screen.rows[top + 1..bottom]
            .iter()
            .take_while(|row| !edge.is_match(&row.text))
            .any(|row| !row.is_blank() && row.indent() == 0);
        let indent = |row: &Row| {
            Row::plain(if is_flush { " " } else { "" }).cells().chain(row.cells()).collect()
        };
        let panel = Self::of(screen, top + 1..bottom, indent);
        Some(Self { cursor: panel.cursor.filter(|_| screen.cursor_shown), closed: true, ..panel })
    }

    fn boxed(screen: &Screen, last: usize) -> Option<Self> {
        let column = screen.rows[last].indent();
        let opens = |row: &Row, corner| row.text.chars().nth(column) == Some(corner);
        let inside = screen.rows[..last].iter().rev().take_while(|row| opens(row, '│')).count();
        let unframe = |row: &Row| {
            let border = |c: &char| matches!(c, ' ' | '│');
            let left = row.text.chars().take_while(border).count();
            let right =
                row.text.chars().count() - row.text.chars().rev().take_while(border).count();
            let cells = row.cells().enumerate().take(right);
            cells.map(|(x, (c, style))| (if x < left { ' ' } else { c }, style)).collect()
        };
        let panel = || Self {
            closed: true,
            top_hidden: inside == last,
            ..Self::of(screen, last - inside..last, unframe)
        };
        opens(&screen.rows[last], '╰').then(panel)
    }

    fn barred(
        style: &MenuStyle,
        bar: char,
        after_buttons: &Pattern,
        screen: &Screen,
        last: usize,
    ) -> Option<Self> {
        let (column, span) = barred::find_bar(bar, &screen.rows, last)?;
        let pointer = style.pointer.chars().next()?;
        // A side panel begins where the background colour of the dialog's top row ends.
        let top = &screen.rows[span.start];
        let background = top.cells().nth(column)?.1.background;
        let cells = top.cells().skip(column);
        let right = cells.clone().position(|(_, style)| style.background != background);
        let right = right.map_or(screen.width, |length| column + length);
        // In a narrow pane, words run over into the margin, so the margin's background is not a
        // highlight.
        let margin = top.cells().next()?.1.background;
        let highlight = |row: &Row| {
            let backgrounds = [Some(margin), row.cells().next().map(|(_, style)| style.background)];
            let highlighted =
                row.cells().filter(|(_, style)| !backgrounds.contains(&Some(style.background)));
            highlighted.map(|(c, _)| c).collect::<String>().trim().to_owned()
        };
        let inner = |y: usize| screen.rows[y].slice(column + 1..right);
        let is_numbered = |text: &Row| NUMBER.is_match(text.text.trim_start());
        let highlights =
            span.clone().map(inner).any(|text| is_numbered(&text) && !highlight(&text).is_empty());
        // OpenCode 2 has no highlight in a list, and gives the selected number the colour of the
        // bar.
        let colour =
            |row: &Row| row.cells().find(|(c, _)| *c != ' ').map(|(_, style)| style.colour);
        let is_accented =
            |text: &Row| colour(text) == colour(top) && colour(top) != Some(Default::default());
        let unframe = |row: &Row| {
            let mut cells: Vec<_> = row.slice(0..right).cells().collect();
            let text = row.slice(column + 1..right);
            let selected = is_numbered(&text)
                && if highlights { !highlight(&text).is_empty() } else { is_accented(&text) };
            cells[column].0 = ' ';
            if selected {
                cells[column + 1].0 = pointer;
            }
            cells.into_iter().collect()
        };
        let mut panel = Self::of(screen, span.clone(), unframe);
        (panel.cursor, panel.width) = (panel.cursor.filter(|_| screen.cursor_shown), right);

        let highlighted = span.clone().rev().find(|&y| !highlight(&inner(y)).is_empty());
        if let Some(y) =
            highlighted.filter(|&y| after_buttons.is_match(&lines(&screen.rows[y..span.end])))
        {
            let (row, chosen) = (inner(y), highlight(&inner(y)));
            let labels = after_buttons.split(&row.text).next().unwrap_or_default().split("  ");
            let labels = labels.map(str::trim).filter(|label| !label.is_empty());
            let option = |label| {
                Row::plain(&format!(" {} {label}", if label == chosen { pointer } else { ' ' }))
            };
            panel.rows.truncate(y - span.start);
            panel.rows.extend([Row::default()].into_iter().chain(labels.map(option)));
            (panel.buttons, panel.closed, panel.cursor) = (true, true, None);
        }
        Some(panel)
    }
}
