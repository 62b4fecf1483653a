//! Handles the dashboard's keys.

use ratatui::crossterm::event::{Event, KeyCode, KeyEventKind, KeyModifiers};

use super::actions::Action;
use super::board::{Board, Focus, Mode};
use crate::api::SessionInfo;
use crate::model::{DialogAnswer, NextStep};

pub const HELP: [(&str, &str); 10] = [
    ("↑ ↓ j k", "choose a row"),
    ("Tab", "switch between sessions, messages and jobs"),
    ("s", "send a message to the chosen session"),
    ("a", "answer the chosen session's dialog"),
    ("c", "cancel the chosen message or job"),
    ("r", "send the chosen message again, if it has not arrived"),
    ("Enter", "attach to the chosen session"),
    ("/", "filter by name, agent, state or folder; Esc clears it"),
    ("?", "show this help"),
    ("q", "quit"),
];

pub enum KeyResult {
    Nothing,
    Quit,
    Attach(Box<SessionInfo>),
    Do(Action),
}

fn edit(text: &mut String, key: KeyCode) {
    match key {
        KeyCode::Char(c) => text.push(c),
        KeyCode::Backspace => _ = text.pop(),
        _ => {}
    }
}

impl Board {
    pub fn handle_event(&mut self, event: Event) -> KeyResult {
        let key = match (event, &mut self.mode) {
            (
                Event::Paste(pasted),
                Mode::Writing { text, .. } | Mode::Answering { text: Some(text), .. },
            ) => {
                *text += &pasted.replace("\r\n", "\n").replace('\r', "\n");
                return KeyResult::Nothing;
            }
            (Event::Key(key), _) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return if key.code == KeyCode::Char('c') {
                    KeyResult::Quit
                } else {
                    KeyResult::Nothing
                };
            }
            (Event::Key(key), _) if key.kind != KeyEventKind::Release => key.code,
            _ => return KeyResult::Nothing,
        };
        self.status_line.clear();
        match (std::mem::take(&mut self.mode), key) {
            (Mode::Browsing, key) => return self.browse(key),
            (Mode::Filtering, KeyCode::Esc) => self.filter.clear(),
            (Mode::Confirming { action, .. }, KeyCode::Char('y')) => return KeyResult::Do(*action),
            (Mode::Help | Mode::Confirming { .. }, _)
            | (_, KeyCode::Esc)
            | (Mode::Filtering, KeyCode::Enter) => {}
            (Mode::Filtering, key) => {
                edit(&mut self.filter, key);
                self.mode = Mode::Filtering;
            }
            (Mode::Writing { to, text }, KeyCode::Enter) => {
                return KeyResult::Do(Action::Send(to.target(), text));
            }
            (Mode::Writing { to, mut text }, key) => {
                edit(&mut text, key);
                self.mode = Mode::Writing { to, text };
            }
            (Mode::Answering { to, dialog, option: Some(at), text }, KeyCode::Enter)
                if text.is_some() || !dialog.options[at].free_text =>
            {
                let labels =
                    Vec::from_iter(text.is_none().then(|| dialog.options[at].label.clone()));
                return KeyResult::Do(Action::Answer(
                    to.target(),
                    DialogAnswer { labels, text, dismiss: false, dialog: Some(dialog.id) },
                ));
            }
            (Mode::Answering { to, dialog, mut option, mut text }, key) => {
                let last = dialog.options.len() - 1;
                match (&mut text, key) {
                    (Some(text), key) => edit(text, key),
                    (_, KeyCode::Enter) => text = option.map(|_| String::new()),
                    (_, KeyCode::Down | KeyCode::Char('j')) => {
                        option = Some(option.map_or(0, |at| last.min(at + 1)))
                    }
                    (_, KeyCode::Up | KeyCode::Char('k')) => {
                        option = Some(option.map_or(0, |at| at.saturating_sub(1)))
                    }
                    (_, KeyCode::Char(digit @ '1'..='9')) => {
                        option = Some(digit as usize - '1' as usize).filter(|at| *at <= last)
                    }
                    _ => {}
                }
                self.mode = Mode::Answering { to, dialog, option, text };
            }
        }
        self.fix_selection();
        KeyResult::Nothing
    }

    fn browse(&mut self, key: KeyCode) -> KeyResult {
        let session = self.session().cloned().map(Box::new);
        let message = self
            .messages()
            .into_iter()
            .map(|recent| recent.receipt.clone())
            .find(|receipt| Some(&receipt.id) == self.message.as_ref());
        let confirm =
            |question: String, action| Mode::Confirming { question, action: Box::new(action) };
        match (key, session) {
            (KeyCode::Char('q'), _) => return KeyResult::Quit,
            (KeyCode::Char('?'), _) => self.mode = Mode::Help,
            (KeyCode::Char('/'), _) => self.mode = Mode::Filtering,
            (KeyCode::Esc, _) => self.filter.clear(),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.move_selection(self.focus, 1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.move_selection(self.focus, -1),
            (KeyCode::Tab, _) => {
                self.focus = match self.focus {
                    Focus::Sessions => Focus::Messages,
                    Focus::Messages => Focus::Jobs,
                    Focus::Jobs => Focus::Sessions,
                }
            }
            (KeyCode::Enter, Some(session)) if session.attach.is_some() => {
                return KeyResult::Attach(session);
            }
            (KeyCode::Enter, Some(session)) if session.host.is_some() => {
                self.status_line = format!("{} is on another host; attach there", session.name)
            }
            (KeyCode::Enter, Some(session)) => {
                self.status_line = format!("{} is not running", session.name)
            }
            (KeyCode::Char('s'), Some(to)) => self.mode = Mode::Writing { to, text: String::new() },
            (KeyCode::Char('a'), Some(to)) => {
                match to.dialog.clone().filter(|dialog| !dialog.options.is_empty()) {
                    // No option is selected at first, so that an accidental Enter approves nothing.
                    Some(dialog) => {
                        self.mode = Mode::Answering { to, dialog, option: None, text: None }
                    }
                    None => self.status_line = format!("{} shows no dialog with options", to.name),
                }
            }
            (KeyCode::Char('c'), _) if self.focus == Focus::Jobs => {
                if let Some(job) = self.job.clone() {
                    self.mode = confirm(
                        format!("Cancel job {job}, and interrupt its turn?"),
                        Action::CancelJob(job),
                    );
                }
            }
            (KeyCode::Char('c'), _) if let Some(receipt) = message => {
                return KeyResult::Do(Action::Cancel(receipt.id));
            }
            (KeyCode::Char('r'), _)
                if let Some(receipt) = message.filter(|_| self.focus != Focus::Jobs) =>
            {
                match receipt.next_step() {
                    Some(NextStep::LookFirst) => {
                        self.mode = confirm(
                            "It may have arrived: look at its screen first. Send a second copy?"
                                .to_owned(),
                            Action::Resend(receipt.id),
                        )
                    }
                    _ => return KeyResult::Do(Action::Resend(receipt.id)),
                }
            }
            _ => {}
        }
        self.fix_selection();
        KeyResult::Nothing
    }
}
