//! The reasons why a message waits, fails or stays unconfirmed.

string_enum! {
    /// What a message is waiting for, or why it failed or is unconfirmed.
    pub enum Reason {
        Busy,
        Dialog,
        Draft,
        Typing,
        CopyMode,
        InputOff,
        Limited,
        NotSettled,
        NotForeground,
        TmuxUnreachable,
        PasteNotSeen,
        SubmitNotAccepted,
        NoRecord,
        Recalled,
        UnknownCommand,
        BlockedByHook,
        NoBracketedPaste,
        LooksLikeCommand,
        TooLong,
        AgentExited,
        Resuming,
        Stopped,
        ResumeFailed,
        Expired,
        Remote,
        Refused,
        Forgotten,
        Scheduled,
        FileNotWritten,
    }
}

impl Reason {
    /// Whether a wait for this reason ends only when a person acts.
    pub fn needs_person(self) -> bool {
        !matches!(
            self,
            Self::Busy
                | Self::Typing
                | Self::NoRecord
                | Self::Resuming
                | Self::Remote
                | Self::Scheduled
        )
    }

    /// For an `unknown` message: whether its text may still be in the input box, where ackmux or a
    /// person can still submit it.
    pub fn may_leave_text_in_box(self) -> bool {
        !matches!(self, Self::NoRecord | Self::AgentExited | Self::Remote | Self::Forgotten)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Busy => "the agent is busy",
            Self::Dialog => "a dialog is open",
            Self::Draft => "your draft is in the input box",
            Self::Typing => "someone is typing in the pane",
            Self::CopyMode => "the pane is in copy mode",
            Self::InputOff => "the pane has input turned off",
            Self::Limited => "the agent is at a usage limit or logged out",
            Self::NotSettled => "the screen does not show a ready input box",
            Self::NotForeground => "the agent is suspended or in the background",
            Self::TmuxUnreachable => "the tmux server does not answer",
            Self::PasteNotSeen => "the text has not appeared in the input box",
            Self::SubmitNotAccepted => "the agent has not accepted Enter",
            Self::NoRecord => "the agent's transcript does not show the message",
            Self::Recalled => "someone pulled the message back from the agent's own queue",
            Self::UnknownCommand => "the agent has no command of exactly that name",
            Self::BlockedByHook => "one of the agent's hooks blocked the message",
            Self::NoBracketedPaste => {
                "the program is not known to take newlines, tabs or long text as one paste"
            }
            Self::LooksLikeCommand => "the text begins like a command, which the program might run",
            Self::TooLong => "the agent would not give a text of this length to its model",
            Self::AgentExited => "the agent has exited",
            Self::Resuming => "the agent is being started again",
            Self::Stopped => "the session is stopped",
            Self::ResumeFailed => "the agent has exited, and could not be started again",
            Self::Expired => "the message expired before it could be delivered",
            Self::Remote => "the other host has not answered",
            Self::Refused => "the other host has refused the message",
            Self::Forgotten => "the store no longer has a record of the message",
            Self::Scheduled => "its time has not come",
            Self::FileNotWritten => "its attached files cannot be written for the agent",
        }
    }
}
