//! The stand-in's screen.

use std::io::{self, Write};

use testbed::fault::Menu;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A longer text scrolls.
const BOX_ROWS: usize = 10;

pub struct Frame<'a> {
    pub history: &'a [String],
    pub input: &'a str,
    pub dialog: Option<&'a (Menu, usize)>,
    pub working: bool,
    pub ticks: u64,
}

impl Frame<'_> {
    pub fn draw(&self) -> io::Result<()> {
        let size = rustix::termios::tcgetwinsize(io::stdout())?;
        let (width, height) = (usize::from(size.ws_col), usize::from(size.ws_row));
        let rule = "─".repeat(width);
        let mut rows = vec![format!("stand-in agent, tick {}", self.ticks)];
        rows.extend(self.history.iter().rev().take(height).rev().cloned());
        rows.push(String::new());
        let cursor = if let Some((Menu::List { question, options }, selected)) = self.dialog {
            rows.extend([rule, format!(" {question}")]);
            let cursor = (1, rows.len() + selected);
            for (index, option) in options.iter().enumerate() {
                let pointer = if index == *selected { '❯' } else { ' ' };
                rows.push(format!(" {pointer} {}. {option}", index + 1));
            }
            rows.extend([String::new(), " enter to confirm · esc to cancel".to_owned()]);
            cursor
        } else {
            if self.dialog.is_some() {
                rows.push("● How is Claude doing this session? (optional)".to_owned());
                rows.push("  1: Bad    2: Fine   3: Good   0: Dismiss".to_owned());
            }
            let lines = wrap(self.input, width - 4);
            let hidden = lines.len().saturating_sub(BOX_ROWS);
            rows.push(match hidden {
                0 => rule.clone(),
                _ => format!("─── ↑ {hidden} more {rule}").chars().take(width).collect(),
            });
            for (index, line) in lines.iter().enumerate().skip(hidden) {
                rows.push(format!("{}{line}", if index == 0 { "❯\u{a0}" } else { "  " }));
            }
            let cursor = (2 + lines[lines.len() - 1].width(), rows.len() - 1);
            let footer = if self.working { "  esc to interrupt" } else { "  ? for shortcuts" };
            rows.extend([rule, footer.to_owned()]);
            cursor
        };
        let top = rows.len().saturating_sub(height);
        let mut frame = String::new();
        for (index, row) in rows[top..].iter().enumerate() {
            frame += &format!("\x1b[{};1H\x1b[2K{row}", index + 1);
        }
        frame += &format!("\x1b[J\x1b[{};{}H", cursor.1.saturating_sub(top) + 1, cursor.0 + 1);
        let mut stdout = io::stdout();
        stdout.write_all(frame.as_bytes())?;
        stdout.flush()
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for c in text.chars() {
        let size = c.width().unwrap_or(1);
        if c == '\n' || used + size > width {
            rows.push(std::mem::take(&mut row));
            used = 0;
        }
        if c != '\n' {
            row.push(if c.is_control() { ' ' } else { c });
            used += size;
        }
    }
    rows.push(row);
    rows
}
