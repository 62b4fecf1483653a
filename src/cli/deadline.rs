//! Enforces `--timeout`, even when tmux or the daemon does not answer.

use std::time::{Duration, Instant};

use super::Ctx;
use crate::api;
use crate::model::{Error, ErrorKind, Result};

/// How long the first answer may take, however short the timeout, so that `--timeout 0` gets an
/// answer.
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_millis(1_500);
/// How long an answer may take after the timeout has passed.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_millis(500);
/// Extra time for a request that stores something, since giving up leaves its result unknown.
const WRITE_GRACE: Duration = Duration::from_secs(1);

/// The time at which a command's `--timeout` ends, if the command has a timeout.
#[derive(Clone, Copy)]
pub struct Deadline {
    began: Instant,
    timeout: Option<Duration>,
}

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        Self { began: Instant::now(), timeout }
    }

    /// Starts the clock once a daemon is running. If this fails, no work has been requested yet.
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

    /// How long the daemon may wait for tmux and still answer in time.
    pub fn tmux_timeout(self) -> Option<Duration> {
        self.time_for_answer().map(|time| time.saturating_sub(LAST_ANSWER_TIMEOUT))
    }

    /// Awaits a request that changes nothing.
    pub async fn await_read<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.limit(Duration::ZERO, ErrorKind::Timeout, request).await
    }

    /// Awaits a request that stores something. A timeout is `Unconfirmed`, because the daemon may
    /// have stored the data without answering.
    pub async fn await_write<T>(self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.limit(WRITE_GRACE, ErrorKind::Unconfirmed, request).await
    }

    fn time_for_answer(self) -> Option<Duration> {
        let first = FIRST_ANSWER_TIMEOUT.saturating_sub(self.began.elapsed());
        self.left().map(|left| left.saturating_add(LAST_ANSWER_TIMEOUT).max(first))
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
