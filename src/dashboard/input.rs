//! Passes each key, paste and mouse event to whatever is open in the dashboard.

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::actions::Action;
use super::board::{Board, Focus, Mode};
use super::detail::View;
use super::editor::{Editor, is_new_line};
use crate::api::SessionInfo;
use crate::model::{Dialog, DialogAnswer};

const ROWS_PER_WHEEL_STEP: isize = 3;
/// A click in the first columns of a session's row marks the session.
const MARK_COLUMNS: u16 = 2;

pub enum Request {
    Nothing,
    Quit,
    Attach(Box<SessionInfo>),
    Do(Action),
}

/// What an event means for a window that is open.
#[derive(Clone, Copy, PartialEq)]
enum WindowKey {
    Accept,
    Close,
    /// A key without Ctrl or Alt.
    Plain(KeyCode),
    Other,
}

fn window_key(event: &Event) -> WindowKey {
    let Some(key) = event.as_key_press_event().filter(|key| !is_new_line(*key)) else {
        return WindowKey::Other;
    };
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Enter, _) => WindowKey::Accept,
        (KeyCode::Esc, _) | (KeyCode::Char('c'), KeyModifiers::CONTROL) => WindowKey::Close,
        (code, KeyModifiers::NONE) => WindowKey::Plain(code),
        _ => WindowKey::Other,
    }
}

impl Board {
    pub fn handle_event(&mut self, event: Event) -> Request {
        let request = match event {
            Event::Key(_) | Event::Paste(_) => {
                self.status_line.clear();
                self.handle_typing(event)
            }
            Event::Mouse(mouse)
                if matches!(self.mode, Mode::Browsing) && self.handle_mouse(mouse) =>
            {
                Request::Nothing
            }
            _ => return Request::Nothing,
        };
        self.fix_selection();
        self.note_input();
        request
    }

    fn handle_typing(&mut self, event: Event) -> Request {
        let key = event.as_key_press_event().map(|key| key.code);
        self.mode = match (std::mem::take(&mut self.mode), window_key(&event)) {
            (Mode::Browsing, WindowKey::Close) if key != Some(KeyCode::Esc) => {
                return Request::Quit;
            }
            (Mode::Browsing, WindowKey::Other) => Mode::Browsing,
            (Mode::Browsing, _) => return key.map_or(Request::Nothing, |key| self.command(key)),
            (Mode::Confirming { action, .. }, WindowKey::Plain(KeyCode::Char('y'))) => {
                return self.start(*action);
            }
            (Mode::Filtering(_), WindowKey::Close) => {
                self.filter.clear();
                Mode::Browsing
            }
            // A report opens unasked. If any key closed it, the rest of a text that was meant for a
            // message would be taken for commands.
            (Mode::Report(lines), WindowKey::Plain(_) | WindowKey::Other) => Mode::Report(lines),
            (Mode::Help | Mode::Report(_) | Mode::Confirming { .. }, _)
            | (_, WindowKey::Close)
            | (Mode::Filtering(_), WindowKey::Accept) => Mode::Browsing,
            (Mode::Filtering(mut editor), _) => {
                editor.handle(event);
                self.filter = editor.text();
                Mode::Filtering(editor)
            }
            (Mode::Writing { to, editor }, WindowKey::Accept) => {
                return self.start(Action::Send(to, editor));
            }
            (Mode::Writing { to, mut editor }, _) => {
                editor.handle(event);
                Mode::Writing { to, editor }
            }
            (Mode::Spawning(form), WindowKey::Accept) => return self.start(Action::Spawn(form)),
            (Mode::Spawning(mut form), _) => {
                form.handle(event);
                Mode::Spawning(form)
            }
            (Mode::Answering { to, dialog, option: Some(at), text }, WindowKey::Accept)
                if text.is_some() || !dialog.options[at].free_text =>
            {
                let labels =
                    Vec::from_iter(text.is_none().then(|| dialog.options[at].label.clone()));
                let text = text.map(|editor| editor.text());
                let answer = DialogAnswer {
                    labels,
                    text,
                    dialog: Some(dialog.id),
                    ..DialogAnswer::default()
                };
                return self.start(Action::Answer(to.target(), answer));
            }
            (Mode::Answering { to, dialog, mut option, mut text }, window_key) => {
                match (&mut text, window_key) {
                    (Some(editor), _) => editor.handle(event),
                    (None, WindowKey::Accept) => text = option.map(|_| Editor::several_lines("")),
                    (None, WindowKey::Plain(key)) => option = option_after(key, option, &dialog),
                    (None, _) => {}
                }
                Mode::Answering { to, dialog, option, text }
            }
        };
        Request::Nothing
    }

    pub(super) fn start(&mut self, action: Action) -> Request {
        if matches!(action, Action::Spawn(_) | Action::OnSessions(..)) {
            "working on it…".clone_into(&mut self.status_line);
        }
        Request::Do(action)
    }

    /// Returns false if the event means nothing, as when the mouse has only moved.
    fn handle_mouse(&mut self, mouse: MouseEvent) -> bool {
        let at = Position::new(mouse.column, mouse.row);
        let list = self.drawn.lists.iter().find(|list| list.area.contains(at)).copied();
        let tab = self.drawn.tabs.iter().find(|(_, area)| area.contains(at)).map(|(view, _)| *view);
        let step = match mouse.kind {
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return false,
        };
        match (list, step) {
            (Some(list), 0) => {
                self.focus = list.kind;
                let exists =
                    self.select_row(list.kind, list.first_row + usize::from(at.y - list.area.y));
                if exists && list.kind == Focus::Sessions && at.x < list.area.x + MARK_COLUMNS {
                    self.toggle_mark();
                }
            }
            (Some(list), _) => {
                self.focus = list.kind;
                self.move_selection(list.kind, step);
            }
            (None, 0) => self.view = tab.unwrap_or(self.view),
            (None, -1) if self.view == View::Screen => self.view = View::Conversation,
            (None, _) => self.detail.pager.scroll(step * ROWS_PER_WHEEL_STEP),
        }
        true
    }
}

/// Returns the dialog's option that is selected after `key`.
fn option_after(key: KeyCode, option: Option<usize>, dialog: &Dialog) -> Option<usize> {
    let last = dialog.options.len() - 1;
    match key {
        KeyCode::Down | KeyCode::Char('j') => Some(option.map_or(0, |at| last.min(at + 1))),
        KeyCode::Up | KeyCode::Char('k') => Some(option.map_or(0, |at| at.saturating_sub(1))),
        KeyCode::Char(digit @ '1'..='9') => {
            Some(digit as usize - '1' as usize).filter(|at| *at <= last)
        }
        _ => option,
    }
}
