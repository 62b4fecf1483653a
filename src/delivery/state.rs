//! What goes into the state machine, what it remembers, and what comes out.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::BoxContent;
use crate::agent::profile::Timing;
use crate::model::{Proof, Reason, SendOptions, Verdict};
use crate::watch::Reachability;

/// What is fixed for one message.
#[derive(Debug, Clone)]
pub struct Plan {
    /// `steer` is set only where the profile allows it.
    pub manner: SendOptions,
    /// The best proof that this session can give.
    pub proof: Proof,
    /// The program has a prompt and no box.
    pub plain_prompt: bool,
    /// A hook of the agent's could still block a text that has left the box, and the screen would say so.
    pub has_hooks: bool,
    pub timing: Timing,
}

/// The world at one instant.
#[derive(Debug, Clone)]
pub struct Observation {
    pub presence: Reachability,
    /// Why the agent is not ready for a prompt.
    pub obstacle: Option<Reason>,
    pub shown: BoxContent,
    /// The box holds all of our text, and then something else.
    pub followed: bool,
    /// The text has left the box and shows above it, and the transcript may be silent about that.
    pub echoed: bool,
    pub cursor: (usize, usize),
    /// At a plain prompt, the latest probe ends the cursor's row, and that row holds none of our text.
    pub probe_on_other_line: bool,
    /// Enter would run a command that only begins like ours.
    pub completes: bool,
    pub typing: bool,
    /// When a person last pressed a key here. Only its changes matter.
    pub key_at: Option<i64>,
    /// A dialog is on the screen and has the focus.
    pub dialog_focused: bool,
    /// Another message of ours, or its turn, has to end first.
    pub behind: bool,
    /// Why this program can never take this text, as when part of it would act as keys.
    pub refusal: Option<Reason>,
    /// The agent has taken a prompt, and runs a hook or a compaction before the model gets it.
    pub preparing: bool,
    /// Set where our Enter has begun a turn, and the agent's records are in a form that is not
    /// understood: how long after that Enter the screen counts as the proof.
    pub screen_proof_after: Option<Duration>,
    /// What the transcript, read after the screen, says of this message.
    pub evidence: Evidence,
    pub cancel: bool,
    pub expired: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// Some other prompt since our paste holds part of the text.
    Trace,
    /// The text is in a conversation that could be another pane's. `wait` is how long a likelier
    /// record is waited for, and `bound` is set where the last proof was in that conversation.
    /// `glued` is set where another such conversation holds it together with other text.
    Lead {
        wait: Duration,
        bound: bool,
        glued: bool,
    },
    /// The text is in the transcript, or in the agent's own queue.
    Recorded,
    /// The agent has turned it down.
    Rejected(Reason),
}

impl Evidence {
    /// Whether the text may have arrived, though nothing proves it.
    pub fn is_doubt(self) -> bool {
        matches!(self, Self::Trace | Self::Lead { .. })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Look again after `nap` at the latest. Without a reason, all is going as it should.
    Wait {
        reason: Option<Reason>,
        nap: Duration,
    },
    /// Commit the progress, then write. If the guard refuses, go back to the machine as it was.
    Write(Write),
    /// Nothing of the message is in the pane any more, and it was not submitted.
    Requeue(Reason),
    /// From here on the transcript tells the rest.
    Recorded,
    Settle(Verdict),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Write {
    Dismiss,
    Paste,
    Submit,
    /// The probe character of that number.
    Probe(u8),
    /// Removes that many probe characters.
    Backspace(u8),
    /// Removes up to that many rows.
    Erase(usize),
}

/// All that must survive a crash. Timers do not: they start again, so no verdict rests on time
/// during which nobody looked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Pastes so far.
    pub attempts: u32,
    /// Pastes that the program threw away.
    pub drops: u8,
    /// The one Escape of `--dismiss-dialog` is spent.
    pub dismissed: bool,
    /// Set while any of the text may be in the pane.
    pub flight: Option<Attempt>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub stage: Stage,
    pub submits: u8,
    /// An Enter has gone out that is not known to have been swallowed.
    pub live_submit: bool,
    pub probes: u8,
    /// A person has been at the box since we last saw all of our text in it, and nothing else.
    pub touched: bool,
    pub key_at: Option<i64>,
    pub their_keys: UserKeys,
    /// Where the cursor stood at the latest Enter.
    pub cursor: (usize, usize),
    /// Set once the text is to be taken back, with what follows then.
    pub retreat: Option<WithdrawReason>,
}

/// A person's key that has changed nothing on the screen may just not have been read yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserKeys {
    Read,
    Unread,
    /// A probe has followed them.
    Probed,
}

impl Attempt {
    pub fn is_withdrawing(&self) -> bool {
        self.stage == Stage::Erasing && !self.live_submit
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Pasted; waiting to see it.
    Landing,
    /// Enter has gone out; waiting for the record.
    Submitted,
    /// Something we wrote has not shown; waiting for a probe to.
    Probing,
    /// Taking probes off the end of the text.
    Trimming,
    /// Emptying the box.
    Erasing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WithdrawReason {
    /// The agent is no longer ready: wait until it is.
    Yield(Reason),
    /// The paste did not arrive whole: try again, a few times.
    Dropped,
    Fail(Reason),
    Cancel,
}
