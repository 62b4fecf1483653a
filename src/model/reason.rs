string_enum! {
    /// What a message waits for, or why it ended as it did.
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
        AgentExited,
        Resuming,
        Stopped,
        ResumeFailed,
        Expired,
        Remote,
        Refused,
        Forgotten,
    }
}

impl Reason {
    /// Whether this wait ends only when a person acts.
    pub fn needs_person(self) -> bool {
        !matches!(self, Self::Busy | Self::Typing | Self::NoRecord | Self::Resuming | Self::Remote)
    }

    /// For an `unknown` message: whether its text may still be in the input box, where ackmux or a
    /// person can yet submit it.
    pub fn may_leave_text_in_box(self) -> bool {
        !matches!(self, Self::NoRecord | Self::AgentExited | Self::Remote | Self::Forgotten)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Busy => "the agent is busy",
            Self::Dialog => "a dialog is open",
            Self::Draft => "someone else's text is in the input box",
            Self::Typing => "someone is typing in the pane",
            Self::CopyMode => "the pane is in copy mode",
            Self::InputOff => "the pane has input turned off",
            Self::Limited => "the agent is at a usage limit or logged out",
            Self::NotSettled => "the screen does not show a ready input box",
            Self::NotForeground => "the agent is suspended or in the background",
            Self::TmuxUnreachable => "the tmux server does not answer",
            Self::PasteNotSeen => "the text has not shown in the input box",
            Self::SubmitNotAccepted => "the agent has not taken Enter",
            Self::NoRecord => "the agent's transcript does not show the message",
            Self::Recalled => "someone pulled it back from the agent's own queue",
            Self::UnknownCommand => "the agent has no command of exactly that name",
            Self::BlockedByHook => "one of the agent's hooks blocked it",
            Self::NoBracketedPaste => {
                "the program is not known to take newlines, tabs or long text as one paste"
            }
            Self::AgentExited => "the agent has exited",
            Self::Resuming => "the agent is being started again",
            Self::Stopped => "the session is stopped",
            Self::ResumeFailed => "its agent has exited, and could not be started again",
            Self::Expired => "the message expired before it could be delivered",
            Self::Remote => "its host has not answered",
            Self::Refused => "its host has refused it",
            Self::Forgotten => "the store that held it no longer has a record of it",
        }
    }
}
