//! The inputs, the stored state and the outputs of the delivery state machine.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::BoxContent;
use crate::agent::profile::Timing;
use crate::model::{Proof, Reachability, Reason, SendOptions, Verdict};

/// The facts that stay the same throughout the delivery of one message.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The sender's options. `steer` is set only if the agent's profile allows steering.
    pub options: SendOptions,
    /// The best proof that this session can give.
    pub proof: Proof,
    /// The program shows a plain prompt, as a shell does, instead of an input box.
    pub plain_prompt: bool,
    /// One of the agent's hooks could block the text after it has left the box, and the screen
    /// would then say so.
    pub has_hooks: bool,
    pub timing: Timing,
}

/// What the driver saw of the pane, the transcript and the queue at one instant.
#[derive(Debug, Clone)]
pub struct Observation {
    pub reachability: Reachability,
    /// Why the agent is not ready for a prompt.
    pub obstacle: Option<Reason>,
    /// What the input box holds, compared with our text.
    pub shown: BoxContent,
    /// The box holds all of our text, followed by other text.
    pub has_text_after_ours: bool,
    /// Our text has left the box and shows elsewhere on the screen. Set only if the transcript
    /// could miss the prompt.
    pub echoed: bool,
    pub cursor: (usize, usize),
    /// At a plain prompt: the cursor's row ends with the latest probe, and holds none of our text.
    pub probe_on_other_line: bool,
    /// A list of completions is open, and Enter would run another command whose name begins like
    /// ours.
    pub would_run_other_command: bool,
    pub typing: bool,
    /// When a person last pressed a key in the pane. The machine only checks whether the value has
    /// grown.
    pub key_at: Option<i64>,
    /// A dialog is on the screen and has the focus.
    pub dialog_focused: bool,
    /// This message must wait for another message or its turn to end, or for a hold on the queue.
    pub must_wait_in_queue: bool,
    /// Why this program can never take this text, for example because part of the text would act as
    /// keys.
    pub refusal: Option<Reason>,
    /// The agent has taken a prompt, and is running a hook or a compaction before the model gets
    /// the prompt.
    pub preparing: bool,
    /// How long after our Enter the screen counts as proof. Set only if that Enter has begun a turn
    /// and ackmux does not understand the format of the agent's records.
    pub screen_proof_after: Option<Duration>,
    /// What the transcript says about this message. The transcript is read after the screen.
    pub evidence: Evidence,
    pub cancel: bool,
    pub expired: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// A different prompt, recorded since our paste, contains part of our text.
    PartialMatch,
    /// A candidate: a record of our text in a conversation that could belong to another pane.
    /// - `wait` is how long to wait for a likelier record.
    /// - `in_last_conversation` is set if this session's last proof was in the same conversation.
    /// - `has_added_text` is set if a record in such a conversation holds our text together with other text.
    Candidate {
        wait: Duration,
        in_last_conversation: bool,
        has_added_text: bool,
    },
    /// The text is in the transcript, or in the agent's own queue.
    Recorded,
    /// The agent has rejected the text.
    Rejected(Reason),
}

impl Evidence {
    /// Whether the text may have arrived, though nothing proves that it did.
    pub fn may_have_arrived(self) -> bool {
        matches!(self, Self::PartialMatch | Self::Candidate { .. })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Step again after `recheck_after` at the latest. `reason` says what holds the message up, and
    /// is `None` if the delivery is going normally.
    Wait { reason: Option<Reason>, recheck_after: Duration },
    /// Commit the progress, then write. If the guard refuses the write, restore the machine to its
    /// state before this step.
    Write(Write),
    /// Put the message back in the queue. None of its text is in the pane any more, and the text
    /// was not submitted.
    Requeue(Reason),
    /// The agent has recorded the message. The transcript tracker follows the message from here on.
    Recorded,
    /// End the delivery with this verdict.
    Finish(Verdict),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Write {
    /// Presses Escape to close a dialog.
    Dismiss,
    Paste,
    Submit,
    /// Pastes the probe character with this number.
    Probe(u8),
    /// Removes this many probe characters.
    Backspace(u8),
    /// Erases up to this many rows of the input box.
    Erase(usize),
}

/// The part of the machine's state that must survive a crash.
///
/// Timers are not stored. They start again after a crash, so that no verdict rests on time during
/// which the pane was not watched.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// How many times the text has been pasted.
    pub attempts: u32,
    /// How many of those pastes the program has dropped.
    pub drops: u8,
    /// `--dismiss-dialog` allows one Escape, and that Escape has been sent.
    pub dismissed: bool,
    /// The current attempt. Set for as long as any of the text may be in the pane.
    #[serde(rename = "flight")]
    pub current_attempt: Option<Attempt>,
}

/// One paste of the text, until the text is proven or erased.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub stage: Stage,
    /// How many Enters have been sent.
    pub submits: u8,
    /// We have sent an Enter that may have submitted the text, or may still do so. Cleared when
    /// that Enter is known to have been swallowed.
    #[serde(rename = "live_submit")]
    pub enter_pending: bool,
    /// How many probes have been sent, which is also the number of the latest probe.
    pub probes: u8,
    /// A person may have used the box since we last saw it hold all of our text and nothing else.
    pub touched: bool,
    /// When a person last pressed a key, as of the previous step.
    pub key_at: Option<i64>,
    #[serde(rename = "their_keys")]
    pub user_keys: UserKeys,
    /// Where the cursor was when we sent the latest Enter.
    pub cursor: (usize, usize),
    /// Set once the machine has decided to erase the text. The variant says what happens
    /// afterwards.
    #[serde(rename = "retreat")]
    pub withdraw_reason: Option<WithdrawReason>,
}

/// Whether the agent has read the keys that a person pressed. A key that has not changed the screen
/// may simply be unread.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserKeys {
    Read,
    Unread,
    /// We have sent a probe after the keys. When the probe shows, the keys have been read.
    Probed,
}

impl Attempt {
    pub fn is_withdrawing(&self) -> bool {
        self.stage == Stage::Erasing && !self.enter_pending
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The text has been pasted, and the machine waits for it to show in the box.
    #[serde(rename = "landing")]
    Pasted,
    /// Enter has been sent, and the machine waits for the record.
    Submitted,
    /// An earlier write has had no visible effect, and the machine waits for a probe to show.
    Probing,
    /// The machine is removing probes from the end of the text.
    #[serde(rename = "trimming")]
    RemovingProbes,
    /// The machine is emptying the box.
    Erasing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WithdrawReason {
    /// The agent is no longer ready, so the message goes back into the queue.
    #[serde(rename = "yield")]
    NotReady(Reason),
    /// The paste did not arrive whole. The machine pastes again, a limited number of times.
    Dropped,
    Fail(Reason),
    Cancel,
}
