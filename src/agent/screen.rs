//! A captured screen, as rows of characters with their colours and dimness.

use std::collections::BTreeSet;
use std::ops::Range;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Style {
    pub dim: bool,
    /// The SGR parameters that set the foreground colour. All zero for the default colour.
    pub colour: [u16; 5],
    pub background: [u16; 5],
}

#[derive(Debug, Clone, Default)]
pub(super) struct Row {
    pub text: String,
    /// The style of each character of `text`.
    styles: Vec<Style>,
}

impl FromIterator<(char, Style)> for Row {
    fn from_iter<I: IntoIterator<Item = (char, Style)>>(cells: I) -> Self {
        let (text, styles) = cells.into_iter().unzip();
        Self { text, styles }
    }
}

impl Row {
    pub fn plain(text: &str) -> Self {
        text.chars().map(|c| (c, Style::default())).collect()
    }

    /// Returns the part of the row in the given columns.
    pub fn slice(&self, columns: Range<usize>) -> Self {
        self.cells().take(self.index_at(columns.end)).skip(self.index_at(columns.start)).collect()
    }

    /// Returns the part of the row before the `bar` at `column`. A bar near that column counts too,
    /// because emoji can shift a row.
    fn up_to(&self, bar: char, column: usize) -> Self {
        const MAX_SHIFT: usize = 6;
        let bars = self.text.match_indices(bar).map(|(at, _)| self.text[..at].width());
        let near =
            bars.filter(|at| at.abs_diff(column) <= MAX_SHIFT).min_by_key(|at| at.abs_diff(column));
        self.slice(0..near.unwrap_or(usize::MAX))
    }

    /// Returns the row with a space in place of the `side` at each of its ends.
    pub fn without_sides(&self, side: char) -> Self {
        let ends = [self.indent(), self.text.trim_end().chars().count().saturating_sub(1)];
        let blank =
            |(index, (c, style))| (if c == side && ends.contains(&index) { ' ' } else { c }, style);
        self.cells().enumerate().map(blank).collect()
    }

    pub fn cells(&self) -> impl Iterator<Item = (char, Style)> + Clone {
        self.text.chars().zip(self.styles.iter().copied())
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn indent(&self) -> usize {
        self.text.chars().take_while(|&c| c == ' ').count()
    }

    pub fn width(&self) -> usize {
        self.text.trim_end().width()
    }

    /// Returns the row's text without its first `skip` characters and without the agent's
    /// suggestions.
    ///
    /// A suggestion is dim, except for its first character if the caret is on that character.
    pub fn typed(&self, skip: usize, caret: Option<usize>) -> String {
        let at_caret = caret.map(|column| self.index_at(column));
        let dim = |index: usize| self.styles.get(index).is_some_and(|style| style.dim);
        let suggested = |index| dim(index) || (Some(index) == at_caret && dim(index + 1));
        let characters = self.text.chars().enumerate().skip(skip);
        let typed = characters.filter(|&(index, _)| !suggested(index));
        typed.map(|(_, c)| c).collect()
    }

    fn index_at(&self, column: usize) -> usize {
        let mut start = 0;
        let before = |c: &char| {
            start += c.width().unwrap_or(0);
            start <= column
        };
        self.text.chars().take_while(before).count()
    }
}

#[derive(Debug)]
pub struct Screen {
    pub(super) rows: Vec<Row>,
    pub(super) width: usize,
    /// Column and row.
    pub(super) cursor: (usize, usize),
    pub(super) cursor_shown: bool,
    pub(super) title: String,
}

impl Screen {
    /// Parses the output of `capture-pane -e`.
    pub fn parse(capture: &str, width: usize, cursor: (usize, usize)) -> Self {
        let mut builder = RowBuilder::default();
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        for byte in capture.bytes() {
            parser.advance(&mut builder, byte);
        }
        let mut rows = builder.rows;
        rows.push(builder.row);
        rows.resize_with(rows.len().max(cursor.1 + 1), Row::default);
        Self { rows, width, cursor, cursor_shown: true, title: String::new() }
    }

    /// Adds the pane's title and the cursor's visibility, which a capture does not contain.
    pub fn with(self, title: &str, cursor_shown: bool) -> Self {
        Self { title: title.to_owned(), cursor_shown, ..self }
    }

    /// Returns the screen without the `marks` that end a row at the right edge.
    pub(super) fn without_scrollbar(&self, marks: &str) -> Self {
        /// Emoji can shift a row by this many columns.
        const MAX_SHIFT: usize = 4;
        let strip = |row: &Row| {
            let text = row.text.trim_end();
            let has_mark =
                row.width() + MAX_SHIFT >= self.width && text.ends_with(|c| marks.contains(c));
            row.cells().take(if has_mark { text.chars().count() - 1 } else { usize::MAX }).collect()
        };
        Self { rows: self.rows.iter().map(strip).collect(), title: self.title.clone(), ..*self }
    }

    /// Splits the screen at each vertical line of `bar`, and returns the parts from left to right.
    /// Returns no parts if there is no such line. Only the part that contains the cursor has
    /// `cursor_shown` set.
    pub(super) fn columns(&self, bar: char) -> Vec<Self> {
        let is_at =
            |row: &Row, column: usize, c: char| row.slice(column..column + 1).text.starts_with(c);
        // Emoji shift some rows, so a line needs its bar in only 80% of the rows.
        let is_vertical_line = |column, c| {
            self.rows.iter().filter(|row| is_at(row, column, c)).count() * 10 >= self.rows.len() * 8
        };
        let at_cursor = &self.rows[self.cursor.1].text;
        let candidates = [at_cursor, &self.rows[0].text]
            .into_iter()
            .flat_map(|text| text.match_indices(bar).map(|(at, _)| text[..at].width()));
        let bars: BTreeSet<_> =
            candidates.filter(|&column| column > 2 && is_vertical_line(column, bar)).collect();
        if bars.is_empty() {
            return Vec::new();
        }
        let after = |&column: &usize| {
            let mut in_line = self.rows.iter().filter(|row| is_at(row, column, bar));
            let padded = in_line.all(|row| row.slice(column + 1..column + 2).is_blank());
            column + 1 + usize::from(padded)
        };
        let (starts, ends) = ([0].into_iter().chain(bars.iter().map(after)), bars.iter().copied());
        let part = |(start, end): (usize, usize)| {
            let holds_cursor = (start..end).contains(&self.cursor.0);
            let cut =
                |row: &Row| row.slice(start..usize::MAX).up_to(bar, end.saturating_sub(start));
            Self {
                rows: self.rows.iter().map(cut).collect(),
                width: end.saturating_sub(start),
                cursor: (if holds_cursor { self.cursor.0 - start } else { 0 }, self.cursor.1),
                cursor_shown: self.cursor_shown && holds_cursor,
                title: self.title.clone(),
            }
        };
        starts.zip(ends.chain([self.width])).map(part).collect()
    }

    /// Returns the text with each row that reaches the right edge joined to the next row.
    pub(super) fn unwrapped_text(&self) -> String {
        let is_rule = |row: &Row| row.text.starts_with("───");
        let ending = |row: &Row| match self.width.saturating_sub(row.width()) {
            0 if !is_rule(row) => "",
            // A space in the last column is invisible.
            1 => " ",
            _ => "\n",
        };
        let text: String =
            self.rows.iter().flat_map(|row| [row.text.trim_end(), ending(row)]).collect();
        text.trim_end().to_owned()
    }

    pub fn text(&self) -> String {
        lines(&self.rows).trim_end().to_owned()
    }
}

pub(super) fn lines<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let lines: Vec<_> = rows.into_iter().map(|row| row.text.trim_end()).collect();
    lines.join("\n")
}

/// Builds rows from the ANSI parser's events. Attributes carry over from one row to the next, as
/// they do in tmux's output.
#[derive(Default)]
struct RowBuilder {
    rows: Vec<Row>,
    row: Row,
    style: Style,
}

impl Perform for RowBuilder {
    fn print(&mut self, c: char) {
        self.row.text.push(c);
        self.row.styles.push(self.style);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.rows.push(std::mem::take(&mut self.row)),
            b'\t' => self.print(' '),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        if action != b'm' {
            return;
        }
        let mut groups = params.iter();
        while let Some(group) = groups.next() {
            let mut code = [0; 5];
            code.iter_mut().zip(group).for_each(|(to, from)| *to = *from);
            // A colour's own parameters follow it: the 2 of `38;5;2` does not mean dim.
            if let [38 | 48 | 58] = group {
                code[1] = groups.next().map_or(0, |mode| mode[0]);
                let count = if code[1] == 2 { 3 } else { 1 };
                for (to, from) in code[2..2 + count].iter_mut().zip(&mut groups) {
                    *to = from[0];
                }
            }
            match code[0] {
                0 => self.style = Style::default(),
                2 => self.style.dim = true,
                22 => self.style.dim = false,
                30..=38 | 90..=97 => self.style.colour = code,
                39 => self.style.colour = Style::default().colour,
                40..=48 | 100..=107 => self.style.background = code,
                49 => self.style.background = Style::default().background,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(capture: &str, caret: usize) -> String {
        Screen::parse(capture, 80, (caret, 0)).rows[0].typed(0, Some(caret))
    }

    #[test]
    fn a_two_inside_a_colour_is_not_dim() {
        assert_eq!(typed("\x1b[38;5;2ma\x1b[48;2;2;2;2mb\x1b[58:5:2mc", 9), "abc");
        assert_eq!(typed("a\x1b[38;5;2;2mb\x1b[22mc", 9), "ac");
    }

    #[test]
    fn a_suggestion_includes_the_character_under_the_caret() {
        assert_eq!(typed("日 \x1b[7mT\x1b[0;2mry this", 3), "日 ");
        assert_eq!(typed("日 \x1b[7mT\x1b[0mry this", 3), "日 Try this");
    }

    #[test]
    fn attributes_carry_over_to_the_next_row() {
        let screen = Screen::parse("\x1b[2mone\ntwo\x1b[0m!", 80, (0, 0));
        assert_eq!(screen.rows[1].typed(0, None), "!");
    }
}
