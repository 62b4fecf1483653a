//! Stopping spawned sessions that have long been idle. Whatever is not proven counts against it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::model::{Course, EventKind, ProcessId, Result, SessionState};
use crate::session::{Job, Sessions, StopManner};
use crate::store::{Happening, SessionRow};
use crate::watch::progress::Progress;
use crate::watch::{Presence, Sight, Watched};

/// How many close looks in a row must find it idle, once its time is up.
const PROOFS: u32 = 3;
/// A helper that uses more than one part in this of a core is busy.
const IDLE_SHARE: u32 = 50;

#[derive(Default)]
pub struct Memory {
    proofs: u32,
    /// How long it had been quiet when something last spoke against it.
    objected: Duration,
    helpers: Option<(Instant, HashMap<ProcessId, Duration>)>,
}

pub async fn check(
    sessions: &Sessions,
    watched: &Arc<Watched>,
    row: &SessionRow,
    progress: &Progress,
    memory: &mut Memory,
) -> Result<()> {
    let Some(after) = sessions.context().settings().config.health.reap_after else {
        return Ok(());
    };
    if progress.quiet < memory.objected || progress.quiet.is_zero() {
        *memory = Memory::default();
    }
    let due = progress.quiet - memory.objected >= after;
    let idle = is_idle(row, &watched.sight())
        && (!due || is_proven(sessions, watched, memory).await.unwrap_or(false));
    if !idle {
        *memory = Memory { objected: progress.quiet, ..Memory::default() };
    }
    memory.proofs += u32::from(idle && due);
    if memory.proofs < PROOFS {
        return Ok(());
    }
    *memory = Memory { objected: progress.quiet, ..Memory::default() };
    let (outcome, why) = match sessions.stop(row.id, StopManner::Reaping).await {
        Ok(_) => ("reaped", format!("it had been idle for {}", humantime::format_duration(after))),
        Err(error) => ("spared", error.message),
    };
    sessions.log(row.id, &Happening::action(EventKind::Reap, "reaped", outcome, why));
    Ok(())
}

fn is_idle(row: &SessionRow, sight: &Sight) -> bool {
    let ours = row.charter.as_ref().is_some_and(|charter| {
        charter.site.is_some() && charter.course == Course::Running && !charter.protected
    });
    let empty = sight.reading.input.as_ref().is_some_and(|input| input.empty);
    ours && empty
        && row.pending == 0
        && !row.running
        && sight.state == SessionState::Idle
        && sight.presence == Presence::Here
}

async fn is_proven(sessions: &Sessions, watched: &Watched, memory: &mut Memory) -> Result<bool> {
    let jobs = sessions.jobs(watched)?;
    let now = jobs.iter().map(|job| (job.id, job.cpu)).collect();
    let before = memory.helpers.replace((Instant::now(), now));
    let rests = |job: &Job| {
        let spent = |(at, cpu): &(Instant, HashMap<_, _>)| {
            cpu.get(&job.id).is_some_and(|then: &Duration| {
                job.cpu.saturating_sub(*then) <= at.elapsed() / IDLE_SHARE
            })
        };
        job.helper && before.as_ref().is_none_or(spent)
    };
    Ok(jobs.iter().all(rests)
        && !sessions.is_attended(watched).await?
        && is_idle(&sessions.row(watched.id)?, &*watched.look().await))
}
