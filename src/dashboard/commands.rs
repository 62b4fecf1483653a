//! What each key does while no window is open.

use crossterm::event::KeyCode;

use super::actions::{Action, SessionAction};
use super::board::{Board, Focus, Mode};
use super::detail::View;
use super::editor::Editor;
use super::input::Request;
use crate::model::NextStep;

pub const HELP: [(&str, &str); 19] = [
    ("↑ ↓ j k", "choose a row; Tab switches to messages and jobs"),
    ("f", "choose the next session that needs you or has finished"),
    ("Space *", "mark the session, or all, for s, i, x, R, D and m"),
    ("/", "filter; Esc clears the filter and the marks"),
    ("Enter", "attach to the session"),
    ("l", "show the conversation, or the screen again"),
    ("d", "show the diff, or the screen again"),
    ("PgUp PgDn", "scroll; also Home, End and the mouse wheel"),
    ("s", "send a message; Alt-Enter makes a new line"),
    ("a", "answer the session's dialog"),
    ("n", "start a new session"),
    ("i", "interrupt the running turn"),
    ("x", "stop the agent"),
    ("R", "resume the agent"),
    ("D", "remove the stopped session, and its worktree"),
    ("m", "check and merge the session's work"),
    ("c", "cancel the chosen message or job"),
    ("r", "send the chosen message again, if it has not arrived"),
    ("q", "quit"),
];

impl Board {
    pub(super) fn command(&mut self, key: KeyCode) -> Request {
        match key {
            KeyCode::Char('q') => return Request::Quit,
            KeyCode::Char('?') => self.mode = Mode::Help,
            KeyCode::Char('/') => {
                let mut editor = Editor::one_line("");
                editor.area.insert_str(&self.filter);
                self.mode = Mode::Filtering(editor);
            }
            KeyCode::Esc => {
                self.filter.clear();
                self.marked.clear();
            }
            KeyCode::Down | KeyCode::Char('j') => self.move_selection(self.focus, 1),
            KeyCode::Up | KeyCode::Char('k') => self.move_selection(self.focus, -1),
            KeyCode::Tab => {
                self.focus = match self.focus {
                    Focus::Sessions => Focus::Messages,
                    Focus::Messages => Focus::Jobs,
                    Focus::Jobs => Focus::Sessions,
                }
            }
            KeyCode::Char('f') => self.select_next_waiting(),
            KeyCode::Char(' ') => self.toggle_mark(),
            KeyCode::Char('*') => {
                self.marked = self.sessions().iter().map(|session| session.id).collect()
            }
            KeyCode::Char('l') => self.toggle_view(View::Conversation),
            KeyCode::Char('d') => self.toggle_view(View::Diff),
            KeyCode::PageUp if self.view == View::Screen => self.view = View::Conversation,
            KeyCode::PageUp => self.detail.pager.scroll(-self.detail.pager.page()),
            KeyCode::PageDown => self.detail.pager.scroll(self.detail.pager.page()),
            KeyCode::Home => self.detail.pager.scroll(isize::MIN),
            KeyCode::End => self.detail.pager.scroll(isize::MAX),
            KeyCode::Char('n') => {
                self.mode = Mode::Spawning(self.unsent_form.take().unwrap_or_default())
            }
            KeyCode::Char('c' | 'r') => return self.cancel_or_resend(key),
            _ => return self.session_command(key),
        }
        Request::Nothing
    }

    fn toggle_view(&mut self, view: View) {
        self.view = if self.view == view { View::Screen } else { view };
    }

    fn session_command(&mut self, key: KeyCode) -> Request {
        let Some(session) = self.session().cloned().map(Box::new) else {
            return Request::Nothing;
        };
        match key {
            KeyCode::Enter if session.attach.is_some() && session.host.is_none() => {
                return Request::Attach(session);
            }
            KeyCode::Enter if session.host.is_some() => {
                self.status_line = format!("{} is on another host; attach there", session.name)
            }
            KeyCode::Enter => {
                self.status_line = format!("{} is not running; R resumes it", session.name)
            }
            KeyCode::Char('s') => {
                let editor =
                    self.unsent_message.take().unwrap_or_else(|| Editor::several_lines(""));
                self.mode = Mode::Writing { to: self.chosen_sessions(), editor };
            }
            KeyCode::Char('a') => match session
                .dialog
                .clone()
                .filter(|dialog| !dialog.options.is_empty())
            {
                // No option is selected at first, so that an accidental Enter approves nothing.
                Some(dialog) => {
                    self.mode = Mode::Answering { to: session, dialog, option: None, text: None }
                }
                None => self.status_line = format!("{} shows no dialog with options", session.name),
            },
            KeyCode::Char('R') => {
                return self
                    .start(Action::OnSessions(SessionAction::Resume, self.chosen_sessions()));
            }
            KeyCode::Char('i') => self
                .confirm_on_sessions(SessionAction::Interrupt, "A running turn ends where it is."),
            KeyCode::Char('x') => self.confirm_on_sessions(
                SessionAction::Stop,
                "The agent and its processes end. Its conversation, queue and files stay.",
            ),
            KeyCode::Char('D') => self.confirm_on_sessions(
                SessionAction::Remove,
                "The name, the queue, the schedules and the worktree go. A spawned session is kept while it runs (x stops it), or if work would be lost.",
            ),
            KeyCode::Char('m') => self.confirm_on_sessions(
                SessionAction::Merge,
                "The work is checked and merged into its base, and the session is then removed.",
            ),
            _ => {}
        }
        Request::Nothing
    }

    /// The question names the sessions, and the answer applies to just those, even if the rows move.
    fn confirm_on_sessions(&mut self, action: SessionAction, effect: &'static str) {
        let sessions = self.chosen_sessions();
        let names: Vec<_> = sessions.iter().map(|session| session.shown_name()).collect();
        let question = format!("{action} {}?", names.join(", "));
        self.mode = Mode::Confirming {
            question,
            effect,
            action: Box::new(Action::OnSessions(action, sessions)),
        };
    }

    fn cancel_or_resend(&mut self, key: KeyCode) -> Request {
        let confirm = |question: String, effect, action| Mode::Confirming {
            question,
            effect,
            action: Box::new(action),
        };
        let messages = self.messages();
        let message =
            messages.iter().find(|recent| Some(&recent.receipt.id) == self.message.as_ref());
        let message = message.map(|recent| (recent.receipt.id.clone(), recent.receipt.next_step()));
        match (key, self.focus, message) {
            (KeyCode::Char('c'), Focus::Jobs, _) if let Some(job) = self.job.clone() => {
                self.mode = confirm(
                    format!("Cancel job {job}?"),
                    "Its turn is interrupted.",
                    Action::CancelJob(job),
                );
            }
            (_, Focus::Jobs, _) | (_, _, None) => {}
            (KeyCode::Char('c'), _, Some((id, _))) => return Request::Do(Action::Cancel(id)),
            (_, _, Some((id, Some(NextStep::LookFirst)))) => {
                let effect = "The message may have arrived: look at the agent's screen first.";
                self.mode = confirm("Send a second copy?".to_owned(), effect, Action::Resend(id));
            }
            (_, _, Some((id, _))) => return Request::Do(Action::Resend(id)),
        }
        Request::Nothing
    }
}
