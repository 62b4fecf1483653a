//! Requests that look at sessions, or press keys in them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::selection::CallerProcess;
use super::target::TaggedSessionRef;
use super::{SessionRef, Target, op};
use crate::model::{
    Dialog, DialogAnswer, DiffStat, Host, InputState, LifecycleState, Limit, LimitWindow, Location,
    MessageId, Notice, PaneId, Proof, Reason, Receipt, SessionId, SessionState, SessionUsage,
    string_enum,
};

/// Lists the sessions on one tmux server.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListSessions {
    pub socket: PathBuf,
    /// Also lists the sessions that are already known on other servers.
    pub all: bool,
}
op!(ListSessions => Vec<SessionInfo>, "/own/list", Repeatable);

/// Lists the sessions that can take a message, on every tmux server that the daemon knows. It
/// serves callers that have no tmux server of their own, such as a chat.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListEverywhere {
    /// Lists only the sessions with this name, or with the name that this ticket URL stands for.
    pub name: Option<String>,
}
op!(ListEverywhere => Vec<SessionInfo>, "/own/list/everywhere", Repeatable);

/// Returns the id of the session that a target selects, or last selected before its agent exited.
#[derive(Clone, Serialize, Deserialize)]
pub struct FindSession(pub Target);
op!(FindSession => SessionId, "/own/find", Repeatable);

/// A session as front ends show it.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct SessionInfo {
    pub id: SessionId,
    pub name: String,
    pub agent: String,
    pub state: SessionState,
    #[schema(value_type = String, format = DateTime)]
    pub since: Timestamp,
    pub input: InputState,
    pub dialog: Option<Dialog>,
    pub pane: PaneId,
    pub tmux_session: Option<String>,
    #[schema(value_type = String)]
    pub socket: PathBuf,
    pub pid: i32,
    #[schema(value_type = String)]
    pub folder: PathBuf,
    /// How many messages have no verdict yet. `reason` says what they wait for.
    pub queued: u32,
    pub reason: Option<Reason>,
    pub notices: Vec<Notice>,
    pub limit: Option<Limit>,
    /// Whether the session was spawned or adopted. Null if it is not a named session.
    #[serde(rename = "origin")]
    pub named_by: Option<SessionOrigin>,
    /// Where a named session is in its life cycle.
    #[serde(rename = "course")]
    pub lifecycle: Option<LifecycleState>,
    pub protected: bool,
    #[schema(value_type = Option<String>)]
    pub worktree: Option<PathBuf>,
    /// The branch of the session's worktree.
    #[serde(default)]
    pub branch: Option<String>,
    /// What the worktree's work is compared with and merged into.
    #[serde(default)]
    pub base: Option<String>,
    /// The size of the session's own work, as last counted. Null before the first count.
    #[serde(default)]
    pub changes: Option<DiffStat>,
    /// A tmux command line that shows the session.
    pub attach: Option<String>,
    /// Set if the session is on another host.
    pub host: Option<Host>,
    /// Set if the session has no name of its own, and its tmux session has or had other panes.
    #[serde(default)]
    pub location: Option<Location>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// The start of the agent's last prompt, or for a program with no transcript its pane's title.
    #[serde(default)]
    pub topic: Option<String>,
    /// When the agent's last turn ended.
    #[serde(default)]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// The agent is idle, and no person has looked at its pane or read its answer since its last
    /// turn ended.
    #[serde(default)]
    pub unread: bool,
    /// The tokens and the cost of the session, as last counted. Null before its first request.
    #[serde(default)]
    pub usage: Option<SessionUsage>,
}

impl SessionInfo {
    /// Returns the target to show to a person or an agent. Unlike `name`, it is never a pane's
    /// position, which can change.
    pub fn shown_name(&self) -> String {
        match (&self.location, &self.host) {
            (Some(location), Some(host)) => format!("{}/{}", host.name, location.target),
            (Some(location), None) => location.target.clone(),
            (None, _) => self.name.clone(),
        }
    }

    pub fn needs_person(&self) -> bool {
        match self.state {
            _ if self.is_out_of_reach() => false,
            SessionState::Blocked => true,
            SessionState::Limited => {
                self.dialog.is_some() || self.limit.is_none_or(|limit| limit.until.is_none())
            }
            SessionState::Starting | SessionState::Working => false,
            _ => self.reason.is_some_and(Reason::needs_person),
        }
    }

    /// When the session last began to wait or to work. Unlike `since`, this also moves after a turn
    /// that was too short for the state to change.
    pub fn last_change(&self) -> Timestamp {
        self.finished_at
            .filter(|_| self.state == SessionState::Idle)
            .map_or(self.since, |at| at.max(self.since))
    }

    /// Says in one line what the session is asking, what holds up its queue, or else what it is
    /// working on. A queue that only waits for the running turn is not held up.
    pub fn note(&self) -> Option<String> {
        let asking = self.dialog.as_ref().map(|dialog| format!("asks: {}", dialog.question));
        let held = self.reason.filter(|reason| *reason != Reason::Busy);
        let held = held.map(|reason| format!("queue waits: {}", reason.describe()));
        asking.or(held).or(self.topic.clone())
    }

    /// Returns whether the session's host is offline, in which case every field may be out of date.
    pub fn is_out_of_reach(&self) -> bool {
        self.host.as_ref().is_some_and(|host| !host.online)
    }

    /// Says how old the fields are, if the session's host is offline.
    pub fn staleness(&self) -> Option<String> {
        let host = self.host.as_ref().filter(|host| !host.online)?;
        Some(format!("offline, as of {} ago", crate::model::text::age(host.heard_at)))
    }

    /// Returns a target that selects this session even if another pane gets the same name in tmux.
    pub fn target(&self) -> Target {
        let target = if self.named_by.is_some() || self.host.is_some() {
            self.shown_name()
        } else {
            self.pane.to_string()
        };
        Target::new(self.socket.clone(), target)
    }
}

/// Returns a line for each agent whose records have its account's limits, from the latest record.
pub fn account_limits<'a>(sessions: impl IntoIterator<Item = &'a SessionInfo>) -> Vec<String> {
    let mut latest: BTreeMap<String, &[LimitWindow]> = BTreeMap::new();
    for session in sessions {
        let Some(usage) = session.usage.as_ref().filter(|usage| !usage.limits.is_empty()) else {
            continue;
        };
        let host =
            session.host.as_ref().map(|host| format!(" on {}", host.name)).unwrap_or_default();
        let known = latest.entry(format!("{}{host}", session.agent)).or_insert(&usage.limits);
        if known[0].recorded_at < usage.limits[0].recorded_at {
            *known = &usage.limits;
        }
    }
    let line = |(account, windows): (String, &[LimitWindow])| {
        let windows: Vec<_> = windows.iter().map(LimitWindow::summary).collect();
        format!("{account} has used {}", windows.join(", "))
    };
    latest.into_iter().map(line).collect()
}

string_enum! {
    #[schema(as = Parentage)]
    pub enum SessionOrigin { Spawned, Adopted }
}

/// Returns a session's state, the evidence for the state, and the session's queue.
#[derive(Clone, Serialize, Deserialize)]
pub struct Explain(pub SessionRef);
op!(Explain => Explanation, "/own/explain", Repeatable);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Explanation {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub evidence: Vec<String>,
    /// Why a message sent now would wait.
    pub obstacle: Option<Reason>,
    /// The name of the agent's current view or renderer, if that view takes no messages.
    #[serde(default)]
    pub mode: Option<String>,
    pub proof: Proof,
    #[schema(value_type = Option<String>)]
    pub transcript: Option<PathBuf>,
    pub queue: Vec<Receipt>,
}

/// Returns an agent's last reply, or with `screen` the text of its screen.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Read {
    #[serde(flatten)]
    pub target: SessionRef,
    pub screen: bool,
}
op!(Read => Text, "/own/read", Repeatable);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Text {
    pub session: String,
    pub text: String,
}

/// Records that a person has seen a finished turn, so that its session is no longer `unread`.
#[derive(Clone, Serialize, Deserialize)]
pub struct MarkRead {
    pub turn: ReadTurn,
    /// Nothing is recorded if this is an agent, since its reading is not a person's.
    pub caller: Option<CallerProcess>,
}
op!(MarkRead => (), "/own/read/mark", Repeatable);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadTurn {
    LastOf(SessionRef),
    ReplyTo(MessageId),
}

/// Waits until a session is in one of the states, or has exited.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wait {
    #[serde(rename = "whom", with = "TaggedSessionRef")]
    pub target: SessionRef,
    pub until: Vec<SessionState>,
    /// How long the daemon may wait before it replies.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}
op!(Wait => Waited, "/own/wait", Repeatable);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Waited {
    #[serde(flatten)]
    pub session: SessionInfo,
    pub reached: bool,
}

/// Answers or dismisses an agent's dialog.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub target: SessionRef,
    #[serde(rename = "choice")]
    pub answer: DialogAnswer,
}
op!(Answer => Answered, "/own/answer", Once);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Answered {
    pub session: String,
    pub dialog: Dialog,
    /// The labels of the options that were chosen.
    #[serde(default)]
    pub labels: Vec<String>,
    /// The dialog that opened after the answer, if one did.
    pub next: Option<Dialog>,
}

/// Ends an agent's running turn.
#[derive(Clone, Serialize, Deserialize)]
pub struct Interrupt(pub SessionRef);
op!(Interrupt => Interrupted, "/own/interrupt", Once);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Interrupted {
    pub session: String,
    /// False if no turn was running.
    pub interrupted: bool,
}

/// Submits the text that is in an agent's input box.
#[derive(Clone, Serialize, Deserialize)]
pub struct Submit(pub Target);
op!(Submit => Submitted, "/own/submit", Once);

#[derive(Debug, Serialize, Deserialize)]
pub struct Submitted {
    pub session: String,
    pub submitted: bool,
}

/// Returns a session's screen as soon as it differs from the one that the caller has, or after 3 s.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WatchScreen {
    pub session: SessionId,
    /// The digest of the screen that the caller has.
    pub known: String,
}
op!(WatchScreen => ScreenUpdate, "/own/peek", Repeatable);

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct ScreenUpdate {
    /// Identifies this screen. Pass it as `known` to wait for the next one.
    pub digest: String,
    /// The screen's text, with its colour codes.
    pub capture: String,
}

impl Interrupted {
    pub fn headline(&self) -> String {
        match self.interrupted {
            true => format!("interrupted {}", self.session),
            false => format!("{} is idle: there is no turn to interrupt", self.session),
        }
    }
}
