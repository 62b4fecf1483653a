//! Enforces a job's `max_time`, `max_quiet` and `max_cost_usd`, and reports when its agent needs a person.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::{JobRunner, announce, fail};
use crate::model::{Job, JobFailure, JobState, Result, SessionState};
use crate::store::Topic;
use crate::watch::stall_timer::StallTimer;
use crate::watch::{BlockedTimer, Snapshot};

/// The longest that a new daemon waits before it enforces `max_time`.
const RESTART_GRACE: Duration = Duration::from_mins(10);
const TICK: Duration = Duration::from_millis(500);
/// A dialog that is answered sooner than this, as by `--trust`, raises no notice.
const MIN_DIALOG_AGE: Duration = Duration::from_millis(400);
/// An agent can report a dialog before it has drawn the dialog. The notice waits this long for the
/// question.
const MIN_UNDRAWN_DIALOG_AGE: Duration = Duration::from_secs(2);
/// A longer gap between two readings of the clock means that the machine slept, and was not just
/// busy.
const SHORTEST_SLEEP: SignedDuration = SignedDuration::from_secs(3);

impl JobRunner {
    /// Reads the clock at every tick, in every state of the job, so that a long gap can only mean a
    /// sleep.
    pub(super) async fn watch_for_sleep(&self) -> Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(error) = self.discount_sleep() {
                tracing::error!(job = %self.id, "cannot exclude the machine's sleep from the job's time: {error}");
            }
        }
    }

    /// Moves the start of `max_time` by any jump of the clock, and returns the current time. The
    /// start is stored, so a sleep stays excluded after a restart of the daemon.
    fn discount_sleep(&self) -> Result<Timestamp> {
        let mut awake_at = self.awake_at.lock();
        let now = Timestamp::now();
        let gap = now.duration_since(*awake_at);
        if gap.abs() >= SHORTEST_SLEEP {
            self.update_unless_ending(|tx| {
                tx.control.began_at = tx.control.began_at.map(|began| now.min(began + gap));
                Ok(())
            })?;
        }
        *awake_at = now;
        Ok(now)
    }

    /// Fails the job when it exceeds a limit. Returns once the job's end has been decided, here or
    /// elsewhere.
    pub(super) async fn enforce_limits(&self) -> Result<()> {
        let (mut progress, mut reports, mut checked_at) =
            (StallTimer::default(), 0, Instant::now());
        let mut blocked_timer = BlockedTimer::default();
        loop {
            let now = self.discount_sleep()?;
            let (job, control) = self.load()?;
            if control.ending.is_some() {
                return Ok(());
            }
            let live = job
                .session_id
                .and_then(|id| self.jobs.watcher.get(id))
                .filter(|_| job.state.is_active());
            // Count at most two ticks, so that a sleep of the machine is not counted as quiet time.
            let passed = std::mem::replace(&mut checked_at, Instant::now()).elapsed().min(TICK * 2);
            if let Some(live) = &live {
                let snapshot = live.latest();
                let blocked = snapshot.state == SessionState::Blocked;
                let min_age =
                    if snapshot.dialog.is_some() { MIN_DIALOG_AGE } else { MIN_UNDRAWN_DIALOG_AGE };
                if blocked_timer.has_lasted(&snapshot, min_age) || !blocked {
                    self.note_dialog(&job, &snapshot)?;
                }
                progress.update(live, &self.jobs.store().require_session(live.id)?, passed);
                let waits = blocked
                    || snapshot.state == SessionState::Limited
                    || job.state != JobState::Running;
                if std::mem::replace(&mut reports, control.reports) != control.reports || waits {
                    progress.quiet = Duration::ZERO;
                }
            }
            let spent = control
                .began_at
                .filter(|_| job.state.is_active())
                .map(|began| now.duration_since(began).unsigned_abs());
            let format_duration = humantime::format_duration;
            // The turn may have ended in time while no daemon was running, so a new daemon gets
            // time to find out.
            let catching_up = self.jobs.started_at.elapsed() < control.max_time.min(RESTART_GRACE);
            if !catching_up && spent.is_some_and(|spent| spent >= control.max_time) {
                let why = format!(
                    "the job was still {} after {}",
                    job.state,
                    format_duration(control.max_time)
                );
                return self.update_unless_ending(|tx| fail(tx, JobFailure::TimeLimit, why));
            } else if job.state == JobState::Running && progress.quiet >= control.max_quiet {
                let why = format!(
                    "the agent has shown no progress for {}",
                    format_duration(control.max_quiet)
                );
                return self.update_unless_ending(|tx| fail(tx, JobFailure::NoProgress, why));
            }
            // An agent at a dialog spends nothing, and cannot be interrupted until that is answered.
            let is_blocked = live.is_some_and(|live| live.latest().state == SessionState::Blocked);
            if job.state == JobState::Running
                && !is_blocked
                && self.fail_if_too_costly(&job, &control).await?
            {
                return Ok(());
            }
            let decided = self.until(Topic::Job(&self.id), || Ok(self.load()?.1.ending));
            if job.state.is_active() {
                let _ = tokio::time::timeout(TICK, decided).await;
            } else {
                decided.await?;
            }
        }
    }

    /// Stores the question that blocks the job, and raises a notice once for each dialog.
    fn note_dialog(&self, job: &Job, snapshot: &Snapshot) -> Result<()> {
        let asking = match (snapshot.state, &snapshot.dialog) {
            (SessionState::Blocked, Some(dialog)) => Some(dialog.question.clone()),
            (SessionState::Blocked, None) => Some(job.asking.clone().unwrap_or_default()),
            (SessionState::Unknown | SessionState::Starting, _) => return Ok(()),
            _ => None,
        };
        let dialog = snapshot
            .dialog
            .as_ref()
            .filter(|_| asking.is_some())
            .map(|dialog| crate::model::digest(&dialog.detail, 8));
        let known = self.load()?.1.dialog;
        if asking == job.asking && (dialog.is_none() || dialog == known) {
            return Ok(());
        }
        let is_announced = known.is_none() && announce::is_late_question(job, asking.as_deref());
        self.update_unless_ending(|tx| {
            (tx.job.asking, tx.control.dialog) = (asking.clone(), dialog);
            if is_announced { Ok(()) } else { announce::question(tx) }
        })
    }
}
