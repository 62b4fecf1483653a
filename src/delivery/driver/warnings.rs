//! Warnings that a receipt carries where its reason alone would mislead.

use crate::agent::transcript::Transcript;
use crate::agent::version;
use crate::model::{Proof, Reason, Verdict};
use crate::watch::{LiveSession, Snapshot};

/// The warning for a message that waits in the queue. The driver removes the warning when the wait
/// ends.
pub fn while_queued(snapshot: &Snapshot, reason: Option<Reason>) -> Option<String> {
    match (reason?, &snapshot.parsed.mode) {
        (Reason::NotSettled | Reason::Busy, Some(mode)) => {
            Some(format!("the message waits for as long as the agent is in {}", mode.name))
        }
        (Reason::Draft, _) if snapshot.may_show_suggestion() => Some(
            "the screen has no colour, so the text in the box may be a suggestion and not a draft; \
             check the pane, or unset NO_COLOR so that ackmux can tell them apart"
                .to_owned(),
        ),
        _ => None,
    }
}

/// The warning for a message that ends without a record. `expected` is the proof that the session
/// should give.
pub async fn at_verdict(
    live: &LiveSession,
    snapshot: &Snapshot,
    verdict: Verdict,
    expected: Proof,
    command: bool,
) -> Option<String> {
    let profile = &live.run.profile;
    let format_unknown =
        live.transcript().is_some_and(|records| !Transcript::format_known(records));
    match verdict {
        Verdict::Delivered(Proof::Screen) if expected == Proof::Transcript && !command => {
            Some(format!(
                "the text left the input box and a turn began, but {} left no record of it in a form \
             that ackmux understands; so the screen is the proof, and no reply can be read",
                agent_and_version(live).await
            ))
        }
        Verdict::Unknown(Reason::NoRecord | Reason::Draft) if format_unknown => Some(format!(
            "{} has not yet recorded a prompt in a form that ackmux understands, so the text may \
             have arrived",
            agent_and_version(live).await
        )),
        Verdict::Failed(Reason::NotSettled) => snapshot.parsed.mode.as_ref().map(|mode| {
            format!(
                "the agent is in {}, which ackmux cannot read: start the agent without that mode",
                mode.name
            )
        }),
        Verdict::Failed(Reason::SubmitNotAccepted) => Some(format!(
            "if the agent's key bindings use Enter for something else, set `keys.submit` in \
             profiles/{profile}.toml to the key that submits"
        )),
        _ => None,
    }
}

async fn agent_and_version(live: &LiveSession) -> String {
    let profile = live.profile();
    match version::of_process(&profile, live.run.process).await {
        Ok(version) => format!("{} {version}", profile.name),
        Err(why) => format!("{} (its version is not known: {why})", profile.name),
    }
}
