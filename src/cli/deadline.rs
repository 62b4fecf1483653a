//! Making `--timeout` hold while tmux or the daemon does not answer.

use std::time::{Duration, Instant};

use super::Ctx;
use crate::api;
use crate::model::{Error, ErrorKind, Result};

/// How long the first answer may take, however short the timeout. `--timeout 0` still gets one.
const FIRST_ANSWER: Duration = Duration::from_millis(1_500);
/// How long an answer may take once the time is up.
const LAST_ANSWER: Duration = Duration::from_millis(500);
/// How much longer a request that stores something may take, since giving up on it leaves a doubt.
const SYNC_TO_DISK: Duration = Duration::from_secs(1);

/// The end of a command's `--timeout`, if it has one.
#[derive(Clone, Copy)]
pub struct Deadline {
    began: Instant,
    timeout: Option<Duration>,
}

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        Self { began: Instant::now(), timeout }
    }

    /// Starts the clock once a daemon runs. If this fails, nothing has been asked of any daemon.
    pub async fn start(ctx: &Ctx, timeout: Option<Duration>) -> Result<Self> {
        let deadline = Self::after(timeout);
        if timeout.is_none() {
            return Ok(deadline);
        }
        let daemon = deadline.limit(Duration::ZERO, ErrorKind::Daemon, ctx.client.daemon()).await?;
        if daemon.is_some_and(|daemon| daemon.version >= api::version()) {
            return Ok(deadline);
        }
        ctx.client.ensure_daemon().await?;
        Ok(Self::after(timeout))
    }

    pub fn left(self) -> Option<Duration> {
        self.timeout.map(|timeout| timeout.saturating_sub(self.began.elapsed()))
    }

    /// How long the daemon may wait for tmux, if its own answer is to come in time.
    pub fn tmux_timeout(self) -> Option<Duration> {
        self.time_for_answer().map(|time| time.saturating_sub(LAST_ANSWER))
    }

    /// Awaits a request that changes nothing.
    pub async fn await_read<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.limit(Duration::ZERO, ErrorKind::Timeout, request).await
    }

    /// Awaits a request that stores something, which the daemon may have done without answering.
    pub async fn await_write<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.limit(SYNC_TO_DISK, ErrorKind::Unconfirmed, request).await
    }

    fn time_for_answer(self) -> Option<Duration> {
        let first = FIRST_ANSWER.saturating_sub(self.began.elapsed());
        self.left().map(|left| left.saturating_add(LAST_ANSWER).max(first))
    }

    async fn limit<T>(
        self,
        extra: Duration,
        kind: ErrorKind,
        request: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let time = self.time_for_answer().map_or(Duration::MAX, |time| time.saturating_add(extra));
        tokio::time::timeout(time, request).await.unwrap_or_else(|_| {
            Err(kind
                .because("the time is up, and tmux or the daemon has not answered")
                .hint(Error::DOCTOR_HINT))
        })
    }
}
