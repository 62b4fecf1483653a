//! Works out what a message on this host is waiting for, and whether that wait needs a person.
//!
//! The store does not keep these parts of a receipt, because they change with the session's state.

use jiff::SignedDuration;

use super::{Dialog, LifecycleState, MessageState, NamedSession, Reason, SessionState, Turn};

/// How long a session must be blocked before a message in flight counts as held up. The message
/// itself may have caused the dialog, which can show before the message's record is written.
const GRACE_WHILE_SENDING: SignedDuration = SignedDuration::from_secs(3);
/// How long a session must be blocked if no dialog is on its screen. The agent's status file can
/// say "blocked" a moment before the screen shows the dialog, or after the dialog has gone.
const GRACE_WITHOUT_DIALOG: SignedDuration = SignedDuration::from_secs(1);

/// What the store holds about a message and its session.
pub struct WaitFacts {
    pub state: MessageState,
    /// The reason stored with the message. For a queued message, `queue_reason` is used instead.
    pub reason: Option<Reason>,
    pub turn: Option<Turn>,
    /// The sender asked for a dialog to be dismissed, and the message has not done so yet.
    pub may_dismiss_dialog: bool,
    /// What the session's queued messages are waiting for.
    pub queue_reason: Option<Reason>,
    pub session_state: SessionState,
    /// How long the session has been in `session_state`.
    pub session_state_age: SignedDuration,
    pub session_dialog: Option<Dialog>,
    pub named_session: Option<NamedSession>,
}

/// The fields of a `Receipt` that follow from [`WaitFacts`].
#[derive(Debug, PartialEq)]
pub struct WaitStatus {
    pub reason: Option<Reason>,
    pub dialog: Option<Dialog>,
    pub needs_person: bool,
}

impl WaitFacts {
    pub fn status(self) -> WaitStatus {
        let is_queued = self.state == MessageState::Queued;
        if let Some(named) = &self.named_session
            && is_queued
            && self.session_state == SessionState::Exited
        {
            let gets_agent =
                named.resumes_by_itself() || named.lifecycle == LifecycleState::Spawning;
            let reason = Some(named.wait_reason());
            return WaitStatus { reason, dialog: None, needs_person: !gets_agent };
        }
        let reason = match self.queue_reason {
            _ if !is_queued => self.reason,
            // The missing record belongs to an earlier message, not to this queued message.
            Some(Reason::NoRecord) => Some(Reason::Busy),
            reason => reason,
        };
        // No person is needed for a dialog that the message is about to dismiss.
        let will_dismiss = is_queued && self.may_dismiss_dialog;
        let depends_on_agent = (matches!(reason, Some(Reason::Dialog | Reason::Limited))
            && !will_dismiss)
            || self.state == MessageState::Accepted
            || self.turn == Some(Turn::Running);
        let dialog = self.session_dialog.filter(|_| depends_on_agent);
        let has_lasted = match self.state {
            MessageState::Sending => self.session_state_age >= GRACE_WHILE_SENDING,
            _ => dialog.is_some() || self.session_state_age >= GRACE_WITHOUT_DIALOG,
        };
        let is_blocked =
            matches!(self.session_state, SessionState::Blocked | SessionState::Limited);
        WaitStatus { reason, dialog, needs_person: depends_on_agent && is_blocked && has_lasted }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{LaunchSite, RequestId};

    /// A queued message behind a dialog that has just opened.
    fn behind_dialog() -> WaitFacts {
        let (id, question, detail) = Default::default();
        WaitFacts {
            state: MessageState::Queued,
            reason: None,
            turn: None,
            may_dismiss_dialog: false,
            queue_reason: Some(Reason::Dialog),
            session_state: SessionState::Blocked,
            session_state_age: SignedDuration::ZERO,
            session_dialog: Some(Dialog { id, question, detail, options: Vec::new() }),
            named_session: None,
        }
    }

    #[test]
    fn a_blocked_agent_needs_a_person_once_the_block_is_certain() {
        let after = |millis, facts| {
            let session_state_age = SignedDuration::from_millis(millis);
            WaitFacts { session_state_age, ..facts }.status().needs_person
        };
        let (state, reason) = (MessageState::Sending, Some(Reason::Dialog));
        let sending = || WaitFacts { state, reason, ..behind_dialog() };
        let no_dialog = || WaitFacts { session_dialog: None, ..behind_dialog() };
        let delivered = |turn| WaitFacts {
            state: MessageState::Delivered,
            turn: Some(turn),
            ..behind_dialog()
        };
        assert!(after(0, behind_dialog()));
        assert!(!after(2_999, sending()) && after(3_000, sending()));
        assert!(!after(999, no_dialog()) && after(1_000, no_dialog()));
        assert!(after(0, delivered(Turn::Running)) && !after(9_000, delivered(Turn::Completed)));
        assert!(!after(9_000, WaitFacts { may_dismiss_dialog: true, ..behind_dialog() }));
    }

    #[test]
    fn an_exited_agent_needs_a_person_unless_ackmux_will_start_it() {
        for (course, reason, needs_person) in [
            (LifecycleState::Died, Reason::Resuming, false),
            (LifecycleState::Spawning, Reason::AgentExited, false),
            (LifecycleState::Stopped, Reason::Stopped, true),
        ] {
            let (socket, profile, folder) = Default::default();
            let named_session = Some(NamedSession {
                name: "api".into(),
                session: None,
                token: RequestId::generate(),
                lifecycle: course,
                protected: false,
                site: Some(LaunchSite {
                    socket,
                    profile,
                    folder,
                    trust: false,
                    worktree: None,
                    placement: None,
                }),
                first_name: None,
                resumes: None,
                resume_unverified: false,
                spawned: None,
                team: None,
            });
            let facts =
                WaitFacts { named_session, session_state: SessionState::Exited, ..behind_dialog() };
            let expected = WaitStatus { reason: Some(reason), dialog: None, needs_person };
            assert_eq!(facts.status(), expected);
        }
    }
}
