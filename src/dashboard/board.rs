//! The dashboard's state. A selection is kept as an id and not as a row number, since rows move.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::actions::{Action, Outcome, Payload};
use super::detail::{Detail, Shown, View};
use super::editor::{Editor, SessionForm};
use super::feed::Update;
use crate::api::{RecentMessage, SessionInfo};
use crate::model::{
    Dialog, Job, JobId, Merge, MergeId, MergeState, MessageId, SessionId, SessionState,
};

/// A finished turn counts as seen once its session has stayed selected this long after a key or click.
const TIME_TO_READ: Duration = Duration::from_secs(1);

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
    Filtering(Editor),
    Writing {
        to: Vec<SessionInfo>,
        editor: Editor,
    },
    Spawning(Box<SessionForm>),
    /// A dialog is being answered. `text` is set while its free-text option is being filled in.
    Answering {
        to: Box<SessionInfo>,
        dialog: Dialog,
        option: Option<usize>,
        text: Option<Editor>,
    },
    Confirming {
        question: String,
        effect: &'static str,
        action: Box<Action>,
    },
    /// The outcome of an action that has failed, which may not fit on the bottom line.
    Report(Vec<String>),
}

/// Where things were last drawn, for the mouse.
#[derive(Default)]
pub struct Drawn {
    pub lists: Vec<DrawnList>,
    pub tabs: Vec<(View, Rect)>,
}

#[derive(Clone, Copy)]
pub struct DrawnList {
    pub kind: Focus,
    pub area: Rect,
    /// The index of the row at the top of `area`.
    pub first_row: usize,
}

#[derive(Default)]
pub struct Board {
    all_sessions: Vec<SessionInfo>,
    all_jobs: Vec<Job>,
    recent: Vec<RecentMessage>,
    merges: Vec<Merge>,
    /// The merges that were started here, and whose end has not been shown yet.
    own_merges: Vec<MergeId>,
    /// The selected session at a recent key or click of the person's, and the time of that input.
    last_input: Option<(SessionId, Timestamp)>,
    pub detail: Detail,
    pub drawn: Drawn,
    pub selected: Option<SessionId>,
    pub marked: Vec<SessionId>,
    pub message: Option<MessageId>,
    pub job: Option<JobId>,
    pub focus: Focus,
    pub view: View,
    pub mode: Mode,
    pub filter: String,
    /// The session that was selected at the last update, and the filter at that time. While neither
    /// changes, the session stays listed even if it no longer matches, so that the selection never
    /// moves to another agent by itself.
    kept_in_list: Option<(SessionId, String)>,
    /// What was typed for a send or a spawn that has failed. The next window begins with it.
    pub unsent_message: Option<Editor>,
    pub unsent_form: Option<Box<SessionForm>>,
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
            Update::All { mut sessions, mut jobs, messages, merges } => {
                sessions.sort_by_key(|session| {
                    (
                        !session.needs_person(),
                        session.state == SessionState::Exited,
                        session.shown_name(),
                    )
                });
                self.kept_in_list = self.selected.map(|id| (id, self.filter.clone()));
                jobs.reverse();
                jobs.sort_by_key(|job| job.state.is_over());
                (self.all_sessions, self.all_jobs, self.recent, self.error) =
                    (sessions, jobs, messages, None);
                self.merges = merges;
                self.report_ended_merges();
                self.fix_selection();
            }
            Update::Detail(of, content) if of == self.detail.of => self.detail.apply(content),
            Update::Detail(..) => {}
            Update::Error(why) => self.error = Some(why),
        }
    }

    pub fn finish(&mut self, outcome: Outcome) {
        self.own_merges.extend(outcome.merges);
        match outcome.payload {
            Some(Payload::Message(editor)) => self.unsent_message = Some(editor),
            Some(Payload::Form(form)) => self.unsent_form = Some(form),
            Some(Payload::Earlier(cursor, page)) => self.detail.add_earlier(cursor, page),
            None => {}
        }
        self.report(outcome.lines, outcome.has_failure);
    }

    fn report(&mut self, lines: Vec<String>, has_failure: bool) {
        if !lines.is_empty() {
            self.status_line = lines.join("; ");
        }
        if has_failure && matches!(self.mode, Mode::Browsing) {
            self.mode = Mode::Report(lines);
        }
    }

    fn report_ended_merges(&mut self) {
        let ended = self
            .merges
            .iter()
            .filter(|merge| merge.state.is_over() && self.own_merges.contains(&merge.id));
        let ended: Vec<_> = ended.cloned().collect();
        self.own_merges.retain(|id| ended.iter().all(|merge| merge.id != *id));
        let lines = ended
            .iter()
            .flat_map(|merge| [merge.headline()].into_iter().chain(merge.warnings.clone()));
        self.report(lines.collect(), ended.iter().any(|merge| merge.state == MergeState::Error));
    }

    pub fn open_merge(&self, session: &SessionInfo) -> Option<&Merge> {
        self.merges.iter().find(|merge| !merge.state.is_over() && merge.session == session.name)
    }

    pub fn shown(&self) -> Shown {
        self.selected.map(|session| (session, self.view))
    }

    pub fn note_input(&mut self) {
        // Further input on the same session must not put off its mark.
        if self.last_input.map(|(session, _)| session) != self.selected {
            self.last_input = self.selected.map(|session| (session, Timestamp::now()));
        }
    }

    /// Returns the actions that follow from what is on the screen.
    pub fn due_actions(&mut self) -> Vec<Action> {
        let mut actions = Vec::new();
        // A turn that ends after the last input stays marked, since the person may have walked away.
        if let Some((id, at)) =
            self.last_input.take_if(|(_, at)| *at + TIME_TO_READ <= Timestamp::now())
            && self.session().is_some_and(|session| {
                session.id == id && session.unread && session.finished_at <= Some(at)
            })
        {
            actions.push(Action::MarkRead(id));
        }
        actions.extend(self.detail.load_earlier());
        actions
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
                &session.tags.join(" "),
                if session.unread { "finished" } else { "" },
            ])
        };
        let kept = self.kept_in_list.as_ref().filter(|(_, filter)| *filter == self.filter);
        let kept = kept.map(|(id, _)| *id).filter(|id| Some(*id) == self.selected);
        let is_listed =
            |session: &&SessionInfo| Some(session.id) == kept || matches_filter(session);
        self.all_sessions.iter().filter(is_listed).collect()
    }

    pub fn session(&self) -> Option<&SessionInfo> {
        self.all_sessions.iter().find(|session| Some(session.id) == self.selected)
    }

    /// Returns the sessions that a key acts on: the marked ones that are listed, or else the selected one.
    pub fn chosen_sessions(&self) -> Vec<SessionInfo> {
        let mut chosen = self.sessions();
        chosen.retain(|session| self.marked.contains(&session.id));
        if chosen.is_empty() {
            chosen.extend(self.session());
        }
        chosen.into_iter().cloned().collect()
    }

    pub fn toggle_mark(&mut self) {
        match self.marked.iter().position(|id| Some(*id) == self.selected) {
            Some(at) => _ = self.marked.remove(at),
            None => self.marked.extend(self.selected),
        }
    }

    pub fn select_next_waiting(&mut self) {
        let sessions = self.sessions();
        let after = sessions
            .iter()
            .position(|session| Some(session.id) == self.selected)
            .map_or(0, |row| row + 1);
        let mut in_order = sessions[after..].iter().chain(&sessions[..after]);
        match in_order
            .find(|session| session.needs_person() || session.unread)
            .map(|session| session.id)
        {
            Some(next) => (self.selected, self.focus) = (Some(next), Focus::Sessions),
            None => {
                self.status_line = "no agent needs you, and none has finished unseen".to_owned()
            }
        }
    }

    /// Returns false if the list has no such row.
    pub fn select_row(&mut self, list: Focus, row: usize) -> bool {
        match list {
            Focus::Sessions => {
                let id = self.sessions().get(row).map(|session| session.id);
                id.map(|id| self.selected = Some(id)).is_some()
            }
            Focus::Messages => {
                let id = self.messages().get(row).map(|recent| recent.receipt.id.clone());
                id.map(|id| self.message = Some(id)).is_some()
            }
            Focus::Jobs => {
                let id = self.jobs().get(row).map(|job| job.id.clone());
                id.map(|id| self.job = Some(id)).is_some()
            }
        }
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

    /// Selects the first row of each list whose selected row no longer exists.
    pub fn fix_selection(&mut self) {
        // The newest message stays selected until the user moves to the list of messages.
        self.message.take_if(|_| self.focus != Focus::Messages);
        [Focus::Sessions, Focus::Messages, Focus::Jobs]
            .into_iter()
            .for_each(|list| self.move_selection(list, 0));
        if self.detail.of != self.shown() {
            self.detail = Detail::new(self.shown());
        }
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
