//! What the dashboard knows, and what has been chosen. A choice is an id and not a row, since the
//! rows move under the person's hand.

use ratatui::text::Line;

use super::feed::News;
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
    /// With `text`, its free-text option is being filled in.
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
    all: Vec<SessionInfo>,
    all_jobs: Vec<Job>,
    recent: Vec<RecentMessage>,
    screen: Option<(SessionId, Vec<Line<'static>>)>,
    pub chosen: Option<SessionId>,
    pub message: Option<MessageId>,
    pub job: Option<JobId>,
    pub focus: Focus,
    pub mode: Mode,
    pub filter: String,
    /// The outcome of the last action.
    pub said: String,
    pub trouble: Option<String>,
}

/// The id that is `by` rows from `at`, or the first.
fn moved<T: PartialEq + Clone>(ids: &[T], at: Option<&T>, by: isize) -> Option<T> {
    let row =
        ids.iter().position(|id| Some(id) == at).map_or(0, |row| row.saturating_add_signed(by));
    ids.get(row).or(ids.last()).cloned()
}

impl Board {
    pub fn learn(&mut self, news: News) {
        match news {
            News::All { mut sessions, mut jobs, messages } => {
                sessions.sort_by_key(|session| {
                    (
                        !session.needs_person(),
                        session.state == SessionState::Exited,
                        session.shown_name(),
                    )
                });
                jobs.reverse();
                jobs.sort_by_key(|job| job.state.is_over());
                (self.all, self.all_jobs, self.recent, self.trouble) =
                    (sessions, jobs, messages, None);
                self.settle();
            }
            News::Screen(session, capture) => {
                self.screen = Some((session, preview::lines(&capture)))
            }
            News::Trouble(why) => self.trouble = Some(why),
        }
    }

    fn passes(&self, words: &[&str]) -> bool {
        words.join(" ").to_lowercase().contains(&self.filter.to_lowercase())
    }

    pub fn sessions(&self) -> Vec<&SessionInfo> {
        let passes = |one: &&SessionInfo| {
            self.passes(&[
                &one.name,
                &one.agent,
                &one.state.to_string(),
                &one.folder.to_string_lossy(),
            ])
        };
        self.all.iter().filter(passes).collect()
    }

    pub fn session(&self) -> Option<&SessionInfo> {
        self.all.iter().find(|session| Some(session.id) == self.chosen)
    }

    /// Those of the chosen session.
    pub fn messages(&self) -> Vec<&RecentMessage> {
        self.recent.iter().filter(|recent| Some(recent.receipt.session_id) == self.chosen).collect()
    }

    pub fn jobs(&self) -> Vec<&Job> {
        self.all_jobs
            .iter()
            .filter(|job| self.passes(&[&job.session, &job.state.to_string()]))
            .collect()
    }

    pub fn screen(&self) -> &[Line<'static>] {
        self.screen
            .as_ref()
            .filter(|(session, _)| Some(*session) == self.chosen)
            .map_or(&[], |(_, lines)| lines)
    }

    /// Chooses a first row wherever the choice has gone.
    pub fn settle(&mut self) {
        // Until a person picks one, the newest message is meant.
        self.message.take_if(|_| self.focus != Focus::Messages);
        [Focus::Sessions, Focus::Messages, Focus::Jobs]
            .into_iter()
            .for_each(|list| self.step(list, 0));
    }

    pub fn step(&mut self, list: Focus, by: isize) {
        match list {
            Focus::Sessions => {
                self.chosen = moved(
                    &self.sessions().iter().map(|session| session.id).collect::<Vec<_>>(),
                    self.chosen.as_ref(),
                    by,
                )
            }
            Focus::Messages => {
                self.message = moved(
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
                self.job = moved(
                    &self.jobs().iter().map(|job| job.id.clone()).collect::<Vec<_>>(),
                    self.job.as_ref(),
                    by,
                )
            }
        }
    }
}
