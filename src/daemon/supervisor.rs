//! The daemon's parent process. It restarts a daemon that dies or hangs, and gives up on a crash
//! loop. It holds no state that a delivery needs.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use super::{cannot, private};
use crate::api::{Client, Failure};
use crate::config::{Config, HealthSettings, Home};
use crate::model::{Environment, Error, ErrorKind, ProcessId, Result};
use crate::process::{self, Liveness, Signal};
use crate::retry::Backoff;

/// A daemon that is healthy after this long is not in a crash loop.
const STABLE_AFTER: Duration = Duration::from_secs(30);
const STOP_TIMEOUT: Duration = Duration::from_secs(5);
/// A daemon counts as hung after this many failed health checks in a row. A time limit would not
/// do, because time also passes while the machine sleeps.
const MAX_FAILED_CHECKS: u32 = 3;

/// The record of a crash loop, which `doctor` explains. Its file is removed once a daemon has been
/// stable.
#[derive(Serialize, Deserialize)]
pub struct CrashLoop {
    pub at: Timestamp,
    /// How each daemon ended.
    pub causes: Vec<String>,
}

impl CrashLoop {
    pub fn read(home: &Home) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(home.crash_loop_file()).ok()?).ok()
    }
}

pub struct Supervisor<'a> {
    home: &'a Home,
    tmux: &'a Path,
    log_to_file: bool,
    _lock: File,
}

impl<'a> Supervisor<'a> {
    /// Takes the supervisor's lock. Returns `None` if another supervisor runs for this home.
    pub fn claim(home: &'a Home, tmux: &'a Path, log_to_file: bool) -> Result<Option<Self>> {
        let mut lock = private().open(home.supervisor_file()).map_err(cannot("open the lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(cannot("take the lock")(error)),
        }
        let id = serde_json::json!(process::identify(std::process::id().cast_signed()));
        // A failed write is ignored: on a full disk the supervisor must still start, so that the
        // full disk can be reported.
        let _ = lock.set_len(0).and_then(|()| write!(lock, "{id}"));
        Ok(Some(Self { home, tmux, log_to_file, _lock: lock }))
    }

    /// Stops the supervisor of a home, which stops its daemon. Returns false if no supervisor was
    /// running.
    pub async fn stop(home: &Home) -> bool {
        let text = std::fs::read(home.supervisor_file()).unwrap_or_default();
        let held =
            || File::open(home.supervisor_file()).is_ok_and(|lock| lock.try_lock_shared().is_err());
        let alive = |id: &ProcessId| process::liveness(*id) != Liveness::Dead;
        let Some(id) = serde_json::from_slice(&text).ok().filter(|id| alive(id) && held()) else {
            return false;
        };
        process::signal(id, Signal::TERM);
        process::signal(id, Signal::CONT);
        let began = Instant::now();
        while alive(&id) && began.elapsed() < STOP_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        true
    }

    /// Runs until the daemon is stopped. `started` is called once the first daemon listens. Returns
    /// false if this home already has a daemon whose supervisor is gone.
    pub async fn run(self, started: impl FnOnce()) -> Result<bool> {
        let catch = |kind| signal(kind).map_err(cannot("catch signals"));
        let (mut term, mut interrupt) =
            (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
        let mut child = None;
        let result = tokio::select! {
            result = self.restart_until_stopped(&mut child, started) => result,
            _ = term.recv() => Ok(true),
            _ = interrupt.recv() => Ok(true),
        };
        if let Some(mut child) = child {
            // Kill only the daemon. Agents and tmux servers keep running.
            let _ = child.kill().await;
        }
        if matches!(result, Ok(true)) {
            // A failure here loses no data. `daemon stop` tries again, and reports a failure.
            let _ = crate::store::consolidate(&self.home.store_file());
        }
        result
    }

    async fn restart_until_stopped(
        &self,
        child: &mut Option<Child>,
        started: impl FnOnce(),
    ) -> Result<bool> {
        let (mut started, mut causes) = (Some(started), Vec::<String>::new());
        loop {
            let mut health = Config::load(self.home).unwrap_or_default().health;
            let daemon = child.insert(self.spawn(causes.last())?);
            let cause = match read_start_result(daemon, health.hang_after.max(STABLE_AFTER)).await {
                Some(Ok(())) => {
                    started.take().into_iter().for_each(|started| started());
                    self.watch(daemon, &mut health, &mut causes).await
                }
                Some(Err(error)) if started.is_some() => return Err(error),
                Some(Err(error)) => Some(format!("it could not start: {error}")),
                None => match wait_for_exit(daemon).await {
                    None if started.is_some() => return Ok(false),
                    None => Some("another daemon has its lock".to_owned()),
                    cause => cause,
                },
            };
            let Some(cause) = cause else {
                return Ok(true);
            };
            causes.push(cause);
            if causes.len() >= health.max_crashes as usize {
                let message = format!(
                    "the daemon has ended {} times in a row; the last time {}",
                    causes.len(),
                    causes[causes.len() - 1]
                );
                let record = serde_json::json!(CrashLoop { at: Timestamp::now(), causes });
                std::fs::write(self.home.crash_loop_file(), record.to_string())
                    .map_err(cannot("record its crash loop"))?;
                return Err(ErrorKind::Daemon.because(message).hint(Error::DOCTOR_HINT));
            }
            tokio::time::sleep(restart_delay(causes.len() as u32)).await;
        }
    }

    fn spawn(&self, after: Option<&String>) -> Result<Child> {
        let unset = |(name, _): &(&str, &str)| std::env::var_os(name).is_none();
        Command::new(process::own_program())
            .envs(Some(Environment::ONE_HEAP).filter(unset))
            .args(["daemon", "serve", "-S"])
            .arg(self.tmux)
            .args(self.log_to_file.then_some("--log-to-file"))
            .args(after.map(|cause| format!("--after={cause}")))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(cannot("be run"))
    }

    /// Waits until the daemon exits or hangs, and returns the cause, or `None` if it was stopped on
    /// request. Clears `causes` once the daemon has been stable.
    async fn watch(
        &self,
        daemon: &mut Child,
        health: &mut HealthSettings,
        causes: &mut Vec<String>,
    ) -> Option<String> {
        let (client, began) = (Client::new(self.home.clone(), self.tmux), Instant::now());
        let hangs = async {
            let mut failures = 0;
            while failures < MAX_FAILED_CHECKS {
                if let Ok(config) = Config::load(self.home) {
                    *health = config.health;
                }
                let half = health.hang_after / MAX_FAILED_CHECKS / 2;
                tokio::time::sleep(half).await;
                failures = if client.is_healthy(half).await { 0 } else { failures + 1 };
                if failures == 0 && began.elapsed() >= STABLE_AFTER {
                    causes.clear();
                    let _ = std::fs::remove_file(self.home.crash_loop_file());
                }
            }
        };
        tokio::select! {
            cause = wait_for_exit(daemon) => return cause,
            () = hangs => {}
        }
        let _ = daemon.kill().await;
        Some("it hung, and was killed".to_owned())
    }
}

/// The delay after `crashes` crashes in a row: none after the first, then 0.1 s, 0.3 s, 0.7 s and
/// so on, up to 5 s.
fn restart_delay(crashes: u32) -> Duration {
    let first = Duration::from_millis(100);
    Backoff { first, max: first + Duration::from_secs(5) }.delay(crashes) - first
}

/// Reads the line that the daemon writes when it starts: an error as JSON, or an empty line for
/// success. Returns `None` if the daemon has written no line.
async fn read_start_result(daemon: &mut Child, timeout: Duration) -> Option<Result<()>> {
    let mut lines = BufReader::new(daemon.stdout.take()?).lines();
    let Ok(line) = tokio::time::timeout(timeout, lines.next_line()).await else {
        let _ = daemon.kill().await;
        return Some(Err(ErrorKind::Daemon.because("the daemon hung as it started")));
    };
    let line = line.ok()??;
    Some(serde_json::from_str(&line).map_or(Ok(()), |Failure { error }| Err(error)))
}

async fn wait_for_exit(daemon: &mut Child) -> Option<String> {
    match daemon.wait().await {
        Ok(status) => (!status.success()).then(|| format!("it ended with {status}")),
        Err(error) => Some(format!("it was lost: {error}")),
    }
}
