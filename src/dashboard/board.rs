//! The dashboard's state. A selection is kept as an id and not as a row number, since rows move.

use ratatui::text::Line;

use super::feed::Update;
use super::preview;
use crate::api::{RecentMessage, SessionInfo};
use crate::model::{Dialog, Job, JobId, MessageId, SessionId, SessionState};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Focus {
    #[default]
    Sessions,
    Messages,
    Jobs,
}

#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    Help,
    Filtering,
    Writing {
        to: Box<SessionInfo>,
        text: String,
    },
    /// A dialog is being answered. `text` is set while its free-text option is being filled in.
    Answering {
        to: Box<SessionInfo>,
        dialog: Dialog,
        option: Option<usize>,
        text: Option<String>,
    },
    Confirming {
        question: String,
        action: Box<super::actions::Action>,
    },
}

#[derive(Default)]
pub struct Board {
    all_sessions: Vec<SessionInfo>,
    all_jobs: Vec<Job>,
    recent: Vec<RecentMessage>,
    screen: Option<(SessionId, Vec<Line<'static>>)>,
    pub selected: Option<SessionId>,
    pub message: Option<MessageId>,
    pub job: Option<JobId>,
    pub focus: Focus,
    pub mode: Mode,
    pub filter: String,
    /// The outcome of the last action, shown on the bottom line.
    pub status_line: String,
    pub error: Option<String>,
}

/// Returns the id that is `by` rows away from `at`, or the first id if `at` is not in the list.
fn id_at_offset<T: PartialEq + Clone>(ids: &[T], at: Option<&T>, by: isize) -> Option<T> {
    let row =
        ids.iter().position(|id| Some(id) == at).map_or(0, |row| row.saturating_add_signed(by));
    ids.get(row).or(ids.last()).cloned()
}

impl Board {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::All { mut sessions, mut jobs, messages } => {
                sessions.sort_by_key(|session| {
                    (
                        !session.needs_person(),
                        session.state == SessionState::Exited,
                        session.shown_name(),
                    )
                });
                jobs.reverse();
                jobs.sort_by_key(|job| job.state.is_over());
                (self.all_sessions, self.all_jobs, self.recent, self.error) =
                    (sessions, jobs, messages, None);
                self.fix_selection();
            }
            Update::Screen(session, capture) => {
                self.screen = Some((session, preview::lines(&capture)))
            }
            Update::Error(why) => self.error = Some(why),
        }
    }

    fn matches_filter(&self, fields: &[&str]) -> bool {
        fields.join(" ").to_lowercase().contains(&self.filter.to_lowercase())
    }

    pub fn sessions(&self) -> Vec<&SessionInfo> {
        let matches_filter = |session: &&SessionInfo| {
            self.matches_filter(&[
                &session.name,
                &session.agent,
                &session.state.to_string(),
                &session.folder.to_string_lossy(),
            ])
        };
        self.all_sessions.iter().filter(matches_filter).collect()
    }

    pub fn session(&self) -> Option<&SessionInfo> {
        self.all_sessions.iter().find(|session| Some(session.id) == self.selected)
    }

    /// Returns the selected session's recent messages.
    pub fn messages(&self) -> Vec<&RecentMessage> {
        self.recent
            .iter()
            .filter(|recent| Some(recent.receipt.session_id) == self.selected)
            .collect()
    }

    pub fn jobs(&self) -> Vec<&Job> {
        self.all_jobs
            .iter()
            .filter(|job| self.matches_filter(&[&job.session, &job.state.to_string()]))
            .collect()
    }

    pub fn screen(&self) -> &[Line<'static>] {
        self.screen
            .as_ref()
            .filter(|(session, _)| Some(*session) == self.selected)
            .map_or(&[], |(_, lines)| lines)
    }

    /// Selects the first row of each list whose selected row no longer exists.
    pub fn fix_selection(&mut self) {
        // The newest message stays selected until the user moves to the list of messages.
        self.message.take_if(|_| self.focus != Focus::Messages);
        [Focus::Sessions, Focus::Messages, Focus::Jobs]
            .into_iter()
            .for_each(|list| self.move_selection(list, 0));
    }

    pub fn move_selection(&mut self, list: Focus, by: isize) {
        match list {
            Focus::Sessions => {
                self.selected = id_at_offset(
                    &self.sessions().iter().map(|session| session.id).collect::<Vec<_>>(),
                    self.selected.as_ref(),
                    by,
                )
            }
            Focus::Messages => {
                self.message = id_at_offset(
                    &self
                        .messages()
                        .iter()
                        .map(|recent| recent.receipt.id.clone())
                        .collect::<Vec<_>>(),
                    self.message.as_ref(),
                    by,
                )
            }
            Focus::Jobs => {
                self.job = id_at_offset(
                    &self.jobs().iter().map(|job| job.id.clone()).collect::<Vec<_>>(),
                    self.job.as_ref(),
                    by,
                )
            }
        }
    }
}
