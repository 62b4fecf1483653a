//! Diagnoses why a session that owes a reply shows no progress, and applies the configured
//! remedies.

use std::sync::Arc;
use std::time::Duration;

use super::{Health, advice};
use crate::model::{
    Diagnosis, ErrorKind, EventKind, EventOutcome, LimitCause, NoticeKind, Reachability, Reason,
    Remedy, RemedyResult, Result, SessionState, Triage,
};
use crate::process;
use crate::session::observe_conversation;
use crate::store::{NewEvent, SessionRow};
use crate::watch::LiveSession;
use crate::watch::stall_timer::{StallTimer, is_work_expected};

/// The evidence lists at most this many of the agent's child processes.
const MAX_LISTED_PROCESSES: usize = 5;

/// The diagnosis that has been reported for the current stall.
#[derive(Default)]
pub struct StallState(Option<Diagnosis>);

pub async fn check(
    health: &Health,
    live: &Arc<LiveSession>,
    row: &SessionRow,
    progress: &mut StallTimer,
    state: &mut StallState,
) -> Result<()> {
    let config = &health.context.settings().config.health;
    if progress.overdue.is_zero() || progress.overdue < config.stall_after {
        state.0 = None;
        return Ok(());
    }
    // Diagnose a stall only once. The exception is a long tool call, which can end with no sign of
    // progress.
    if state.0.is_some_and(|known| known != Diagnosis::LongToolCall) {
        return Ok(());
    }
    let (diagnosis, evidence) = diagnose(health, live, progress).await?;
    if matches!(diagnosis, Diagnosis::Idle | Diagnosis::Working) || state.0 == Some(diagnosis) {
        return Ok(());
    } else if state.0.replace(diagnosis).is_some() {
        // The tool call has ended, so the agent gets the whole of `stall_after` again.
        (progress.quiet, progress.overdue) = (Duration::ZERO, Duration::ZERO);
        return Ok(());
    }
    log_diagnosis(health, row, diagnosis, &evidence);
    let screen = advice::unexplained_screen(live, diagnosis);
    // For causes that only a person can clear, the senders of queued messages have already had a
    // `stuck` notice.
    let tell_queued = matches!(diagnosis, Diagnosis::Hung | Diagnosis::LongToolCall);
    let store = &health.context.store;
    if !store.raise_stalled(row.id, diagnosis.describe(), tell_queued)?
        && diagnosis == Diagnosis::Hung
    {
        store.raise_for_session(row.id, NoticeKind::Stalled, Some(diagnosis.describe()))?;
    }
    if diagnosis == Diagnosis::Hung {
        let protected =
            row.named_session.as_ref().is_some_and(|named_session| named_session.protected);
        apply_remedies(health, live, if protected { &[] } else { &config.on_stall }).await;
    }
    if let Some(advice) = advice::ask(&health.context, live, screen, &evidence).await {
        store.raise_for_session(
            row.id,
            NoticeKind::Stalled,
            Some(&format!("a model advises: {advice}")),
        )?;
    }
    Ok(())
}

pub async fn diagnose_now(
    health: &Health,
    live: &Arc<LiveSession>,
    progress: &mut StallTimer,
    steps: &[Remedy],
) -> Result<Triage> {
    let (diagnosis, evidence) = diagnose(health, live, progress).await?;
    let row = health.context.store.require_session(live.id)?;
    log_diagnosis(health, &row, diagnosis, &evidence);
    let screen = advice::unexplained_screen(live, diagnosis);
    let steps =
        apply_remedies(health, live, if diagnosis == Diagnosis::Hung { steps } else { &[] }).await;
    Ok(Triage {
        session: row.name,
        diagnosis,
        quiet_seconds: progress.quiet.as_secs(),
        advice: advice::ask(&health.context, live, screen, &evidence).await,
        evidence,
        steps,
    })
}

fn log_diagnosis(health: &Health, row: &SessionRow, diagnosis: Diagnosis, evidence: &[String]) {
    // Log only the first piece of evidence, which ackmux wrote. The rest may quote the screen.
    let why = evidence.first().map_or(diagnosis.describe(), String::as_str);
    health
        .context
        .log(row.id, &NewEvent::action(EventKind::Triage, EventOutcome::Progress, diagnosis, why));
}

async fn diagnose(
    health: &Health,
    live: &LiveSession,
    progress: &mut StallTimer,
) -> Result<(Diagnosis, Vec<String>)> {
    let snapshot = live.refresh_until_settled().await;
    let in_tool = snapshot.state == SessionState::Working
        && observe_conversation(&health.context.store, live)
            .await?
            .is_some_and(|latest| latest.in_tool);
    let row = health.context.store.require_session(live.id)?;
    progress.update(live, &row, Duration::ZERO);
    let stalled = progress.quiet >= health.context.settings().config.health.stall_after;
    let quiet = humantime::format_duration(Duration::from_secs(progress.quiet.as_secs()));
    let mut evidence =
        vec![format!("the screen and the transcript have shown no progress for {quiet}")];
    let ignores_input =
        matches!(row.waiting, Some(Reason::PasteNotSeen | Reason::SubmitNotAccepted))
            && row.pending > 0;
    let diagnosis = match (snapshot.reachability, snapshot.state) {
        (Reachability::Gone, _) => {
            evidence.clear();
            Diagnosis::Dead
        }
        (Reachability::Held(Reason::TmuxUnreachable), _) => Diagnosis::Unreachable,
        (Reachability::Held(Reason::NotForeground), _) if process::is_frozen(live.run.process) => {
            evidence.insert(0, "the agent's process has been suspended by a signal".to_owned());
            Diagnosis::Hung
        }
        (_, SessionState::Limited)
            if snapshot.limit.is_some_and(|limit| limit.cause == LimitCause::LoggedOut) =>
        {
            Diagnosis::LoggedOut
        }
        (_, SessionState::Limited) => Diagnosis::Limit,
        (_, SessionState::Blocked) => Diagnosis::Dialog,
        (Reachability::Held(_), _) | (_, SessionState::Unknown) => Diagnosis::Held,
        (_, SessionState::Idle) if snapshot.parsed.has_text_in_box() && !ignores_input => {
            Diagnosis::Held
        }
        (_, SessionState::Idle) if !is_work_expected(&row, &snapshot) => Diagnosis::Idle,
        _ => {
            let children = health.processes.children(live)?;
            let children: Vec<_> = children
                .iter()
                .filter(|child| !child.helper)
                .map(|child| format!("{} (pid {})", child.name, child.id.pid))
                .collect();
            if !children.is_empty() {
                evidence.push(format!(
                    "the agent has {} process(es) running: {}",
                    children.len(),
                    children[..children.len().min(MAX_LISTED_PROCESSES)].join(", ")
                ));
            }
            evidence.extend(
                in_tool.then(|| "the transcript has a tool call with no result".to_owned()),
            );
            match stalled {
                false => Diagnosis::Working,
                true if in_tool || !children.is_empty() => Diagnosis::LongToolCall,
                true => Diagnosis::Hung,
            }
        }
    };
    evidence.extend(
        row.waiting
            .filter(|_| row.pending > 0)
            .map(|reason| format!("queued messages are waiting: {}", reason.describe())),
    );
    evidence.extend(snapshot.evidence.iter().cloned());
    Ok((diagnosis, evidence))
}

/// Tries the allowed remedies, mildest first, until one works.
async fn apply_remedies(
    health: &Health,
    live: &Arc<LiveSession>,
    allowed: &[Remedy],
) -> Vec<RemedyResult> {
    let mut steps = Vec::new();
    for step in
        [Remedy::Interrupt, Remedy::Restart].into_iter().filter(|step| allowed.contains(step))
    {
        let result = match step {
            Remedy::Interrupt => health.delivery.interrupt(live).await.and_then(|pressed| {
                pressed
                    .then_some(())
                    .ok_or_else(|| ErrorKind::Refused.because("no turn is running"))
            }),
            Remedy::Restart => restart(health, live).await,
        };
        let why = result.err().map(|error| error.message);
        let outcome = if why.is_none() { EventOutcome::Recovered } else { EventOutcome::Failed };
        let reason = why.as_deref().unwrap_or(Diagnosis::Hung.describe());
        health.context.log(live.id, &NewEvent::action(EventKind::Triage, step, outcome, reason));
        steps.push(RemedyResult { step, worked: why.is_none(), why });
        if steps.last().is_some_and(|step| step.worked) {
            break;
        }
    }
    steps
}

async fn restart(health: &Health, live: &LiveSession) -> Result<()> {
    let refuse = |why: &str| Err(ErrorKind::Refused.because(why));
    let before = live.latest().state;
    match health.context.store.require_session(live.id)?.named_session {
        Some(named_session) if named_session.protected => refuse("the session is protected"),
        // An interrupt that seemed to fail may only have been slow.
        _ if live.refresh().await.state != before || live.has_exited() => {
            refuse("the session's state has changed since the diagnosis")
        }
        Some(named_session) if named_session.site.is_some() => {
            health.lifecycle.restart(live, "triage").await.map(drop)
        }
        _ => refuse("ackmux restarts only sessions that it spawned"),
    }
}
