//! The daemon's parent. It starts the daemon again when that dies or hangs, and gives up at a
//! crash loop. It holds no state that a delivery needs.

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

/// A daemon that is healthy after this long has not crashed in a loop.
const STABLE: Duration = Duration::from_secs(30);
const BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5);
/// Checks that fail in a row are counted, and not time, which passes while the machine sleeps.
const CHECKS: u32 = 3;

/// What `doctor` explains. It is removed once a daemon has been stable.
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
    /// `None` if another has this home.
    pub fn claim(home: &'a Home, tmux: &'a Path, log_to_file: bool) -> Result<Option<Self>> {
        let mut lock = private().open(home.supervisor_file()).map_err(cannot("open the lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(cannot("take the lock")(error)),
        }
        let id = serde_json::json!(process::identify(std::process::id().cast_signed()));
        // On a full disk it must still start, if only to say so.
        let _ = lock.set_len(0).and_then(|()| write!(lock, "{id}"));
        Ok(Some(Self { home, tmux, log_to_file, _lock: lock }))
    }

    /// Ends the supervisor of a home, and so its daemon. Returns false if there was none.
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
        while alive(&id) && began.elapsed() < LONGEST_BACKOFF {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        true
    }

    /// Runs until the daemon is stopped. `started` is called once the first one listens. Returns
    /// false if a daemon that has lost its supervisor has this home.
    pub async fn run(self, started: impl FnOnce()) -> Result<bool> {
        let catch = |kind| signal(kind).map_err(cannot("catch signals"));
        let (mut term, mut interrupt) =
            (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
        let mut child = None;
        let result = tokio::select! {
            result = self.keep(&mut child, started) => result,
            _ = term.recv() => Ok(true),
            _ = interrupt.recv() => Ok(true),
        };
        if let Some(mut child) = child {
            // Only the daemon itself: agents and tmux servers are not ours to end.
            let _ = child.kill().await;
        }
        if matches!(result, Ok(true)) {
            // A failure loses nothing, and `daemon stop` tries again and reports it.
            let _ = crate::store::consolidate(&self.home.store_file());
        }
        result
    }

    async fn keep(&self, child: &mut Option<Child>, started: impl FnOnce()) -> Result<bool> {
        let (mut started, mut causes) = (Some(started), Vec::<String>::new());
        loop {
            let mut health = Config::load(self.home).unwrap_or_default().health;
            let daemon = child.insert(self.spawn(causes.last())?);
            let cause = match greeting(daemon, health.hang_after.max(STABLE)).await {
                Some(Ok(())) => {
                    started.take().into_iter().for_each(|started| started());
                    self.watch(daemon, &mut health, &mut causes).await
                }
                Some(Err(error)) if started.is_some() => return Err(error),
                Some(Err(error)) => Some(format!("it could not start: {error}")),
                None => match ending(daemon).await {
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
                let words = format!(
                    "the daemon has ended {} times in a row; the last time {}",
                    causes.len(),
                    causes[causes.len() - 1]
                );
                let record = serde_json::json!(CrashLoop { at: Timestamp::now(), causes });
                std::fs::write(self.home.crash_loop_file(), record.to_string())
                    .map_err(cannot("record its crash loop"))?;
                return Err(ErrorKind::Daemon.because(words).hint(Error::DOCTOR_HINT));
            }
            tokio::time::sleep(
                (BACKOFF * ((1 << (causes.len() - 1).min(16)) - 1)).min(LONGEST_BACKOFF),
            )
            .await;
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

    /// How it ended, unless that was on request. Once it has been stable, `causes` are forgotten.
    async fn watch(
        &self,
        daemon: &mut Child,
        health: &mut HealthSettings,
        causes: &mut Vec<String>,
    ) -> Option<String> {
        let (client, began) = (Client::new(self.home.clone(), self.tmux), Instant::now());
        let hangs = async {
            let mut failures = 0;
            while failures < CHECKS {
                if let Ok(config) = Config::load(self.home) {
                    *health = config.health;
                }
                let half = health.hang_after / CHECKS / 2;
                tokio::time::sleep(half).await;
                failures = if client.is_healthy(half).await { 0 } else { failures + 1 };
                if failures == 0 && began.elapsed() >= STABLE {
                    causes.clear();
                    let _ = std::fs::remove_file(self.home.crash_loop_file());
                }
            }
        };
        tokio::select! {
            cause = ending(daemon) => return cause,
            () = hangs => {}
        }
        let _ = daemon.kill().await;
        Some("it hung, and was killed".to_owned())
    }
}

/// The daemon writes one line: an error as JSON, or else nothing but the newline.
async fn greeting(daemon: &mut Child, patience: Duration) -> Option<Result<()>> {
    let mut lines = BufReader::new(daemon.stdout.take()?).lines();
    let Ok(line) = tokio::time::timeout(patience, lines.next_line()).await else {
        let _ = daemon.kill().await;
        return Some(Err(ErrorKind::Daemon.because("the daemon hung as it started")));
    };
    let line = line.ok()??;
    Some(serde_json::from_str(&line).map_or(Ok(()), |Failure { error }| Err(error)))
}

async fn ending(daemon: &mut Child) -> Option<String> {
    match daemon.wait().await {
        Ok(status) => (!status.success()).then(|| format!("it ended with {status}")),
        Err(error) => Some(format!("it was lost: {error}")),
    }
}
