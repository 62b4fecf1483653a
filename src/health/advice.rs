//! Asks a model about a stall that the rules cannot explain. ackmux shows the advice and never acts
//! on it.

use crate::config::Tier;
use crate::drift::spend;
use crate::llm::{Model, Question};
use crate::model::{Diagnosis, EventKind, EventOutcome, SessionState};
use crate::model::{Reachability, text::as_data};
use crate::runtime::Context;
use crate::store::NewEvent;
use crate::watch::LiveSession;

const INSTRUCTIONS: &str = "A coding agent in a terminal has stopped making progress. From its screen \
    and the facts, tell its operator in at most two plain sentences what the likeliest cause is, and \
    what to look at first. Say so if you cannot tell.";
const MAX_ADVICE_CHARS: usize = 500;

/// Returns the screen if the diagnosis names no cause: the agent hangs, or its screen cannot be
/// read.
pub fn unexplained_screen(live: &LiveSession, diagnosis: Diagnosis) -> Option<String> {
    let snapshot = live.latest();
    let is_unreadable = diagnosis == Diagnosis::Held && snapshot.state == SessionState::Unknown;
    (snapshot.reachability == Reachability::Reachable
        && (is_unreadable || diagnosis == Diagnosis::Hung))
        .then(|| snapshot.screen())
}

pub async fn ask(
    context: &Context,
    live: &LiveSession,
    screen: Option<String>,
    evidence: &[String],
) -> Option<String> {
    let config = &context.settings().config;
    let model = Model::of(config, Tier::Fast).filter(|_| config.health.ask_model)?;
    let material = as_data(
        "screen, with the facts after it,",
        &format!("{}\n\n{}", screen?, evidence.join("\n")),
    );
    let answer = spend::ask(
        &context.store,
        config,
        &model,
        &Question { instructions: INSTRUCTIONS, material: &material },
    )
    .await;
    let new_event = match &answer {
        Ok(_) => NewEvent::action(
            EventKind::Triage,
            EventOutcome::Advised,
            EventOutcome::Advised,
            model.name(),
        ),
        Err(error) => {
            NewEvent::action(EventKind::Triage, EventOutcome::Advised, EventOutcome::Failed, error)
        }
    };
    context.log(live.id, &new_event);
    Some(
        answer
            .ok()?
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(MAX_ADVICE_CHARS)
            .collect(),
    )
}
