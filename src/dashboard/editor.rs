//! The dashboard's text boxes, and the form for a new session.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::Style;
use ratatui_textarea::{TextArea, WrapMode};

use crate::model::text::printable;

#[derive(Clone)]
pub struct Editor {
    pub area: Box<TextArea<'static>>,
    takes_lines: bool,
}

/// Whether the key makes a new line. Ctrl-J is for terminals that have no Alt-Enter.
pub fn is_new_line(key: KeyEvent) -> bool {
    match key.code {
        KeyCode::Enter => key.modifiers.intersects(KeyModifiers::ALT | KeyModifiers::SHIFT),
        code => (code, key.modifiers) == (KeyCode::Char('j'), KeyModifiers::CONTROL),
    }
}

impl Editor {
    pub fn one_line(placeholder: &str) -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_placeholder_text(placeholder);
        Self { area: Box::new(area), takes_lines: false }
    }

    pub fn several_lines(placeholder: &str) -> Self {
        let mut editor = Self { takes_lines: true, ..Self::one_line(placeholder) };
        editor.area.set_wrap_mode(WrapMode::WordOrGlyph);
        editor
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    /// The text without the spaces around it, or `None` if that leaves nothing.
    pub fn filled_in(&self) -> Option<String> {
        Some(self.text().trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Paste(pasted) => {
                let pasted = pasted.replace("\r\n", "\n").replace('\r', "\n");
                let pasted = if self.takes_lines { pasted } else { pasted.replace('\n', " ") };
                self.area.insert_str(printable(&pasted));
            }
            Event::Key(key) if is_new_line(key) && self.takes_lines => self.area.insert_newline(),
            Event::Key(key) if is_new_line(key) => {}
            event => _ = self.area.input(event),
        }
    }
}

/// The form for a new session.
#[derive(Clone)]
pub struct SessionForm {
    /// In the order of `LABELS`.
    pub fields: [Editor; 5],
    pub focus: usize,
}

impl Default for SessionForm {
    fn default() -> Self {
        let fields = [
            Editor::one_line(""),
            Editor::one_line("such as claude; empty means your default, if you have one"),
            Editor::one_line("the current folder"),
            Editor::one_line("none; a branch gives the agent its own worktree"),
            Editor::several_lines("none"),
        ];
        Self { fields, focus: 0 }
    }
}

impl SessionForm {
    pub const LABELS: [&str; 5] = ["Name", "Agent", "Folder", "Branch", "Prompt"];

    pub fn handle(&mut self, event: Event) {
        let (count, field) = (self.fields.len(), &mut self.fields[self.focus]);
        let at_top = field.area.cursor().0 == 0;
        match event.as_key_event().map(|key| key.code) {
            Some(KeyCode::Tab) => self.focus = (self.focus + 1) % count,
            Some(KeyCode::BackTab) => self.focus = (self.focus + count - 1) % count,
            Some(KeyCode::Down) if !field.takes_lines => self.focus += 1,
            Some(KeyCode::Up) if at_top => self.focus = self.focus.saturating_sub(1),
            _ => field.handle(event),
        }
    }
}
