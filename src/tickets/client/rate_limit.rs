//! The locks and the rate limits that all repositories of one account share.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use tokio::sync::MutexGuard;
use tokio::time::Instant;

use super::response::{Response, header};
use crate::model::Quota;

/// The pause that GitHub asks for when a rate limit names no time.
const DEFAULT_PAUSE: Duration = Duration::from_mins(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(65);
const HOUR: Duration = Duration::from_hours(1);
/// GitHub lets an account create 500 things an hour. This leaves a few for the account's owner.
const MAX_HOURLY_WRITES: usize = 480;
/// Reactions stop after this many writes in an hour, so that the rest is left for comments.
const MAX_HOURLY_WRITES_WITH_REACTIONS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// How much of the hour's budget of writes is left.
#[derive(Clone, Copy, PartialEq)]
pub enum WriteBudget {
    Ample,
    CommentsOnly,
    SpentUntil(Timestamp),
}

#[derive(Default)]
pub struct RateLimiter {
    reading: tokio::sync::Mutex<()>,
    writing: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    quota: Option<Quota>,
    reads_paused_until: Option<Instant>,
    writes_paused_until: Option<Instant>,
    /// When each of the latest `MAX_HOURLY_WRITES` writes ended, oldest first.
    writes: VecDeque<Instant>,
}

/// The right to make one write. Dropping it records the write.
pub struct WritePermit<'a> {
    state: &'a Mutex<State>,
    _lock: MutexGuard<'a, ()>,
}

impl Drop for WritePermit<'_> {
    fn drop(&mut self) {
        let writes = &mut self.state.lock().writes;
        if writes.len() == MAX_HOURLY_WRITES {
            writes.pop_front();
        }
        writes.push_back(Instant::now());
    }
}

impl RateLimiter {
    pub async fn lock_reads(&self) -> MutexGuard<'_, ()> {
        self.reading.lock().await
    }

    /// Waits until `gap` has passed since the last write.
    pub async fn write_permit(&self, gap: Duration) -> WritePermit<'_> {
        let lock = self.writing.lock().await;
        let last = self.state.lock().writes.back().copied();
        if let Some(last) = last {
            tokio::time::sleep_until(last + gap).await;
        }
        WritePermit { state: &self.state, _lock: lock }
    }

    pub async fn wait_for_pause(&self, access: Access) {
        let until = match access {
            Access::Read => self.state.lock().reads_paused_until,
            Access::Write => self.state.lock().writes_paused_until,
        };
        if let Some(until) = until {
            tokio::time::sleep_until(until).await;
        }
    }

    pub fn is_paused(&self) -> bool {
        self.state.lock().reads_paused_until.is_some_and(|until| until > Instant::now())
    }

    pub fn write_budget(&self) -> WriteBudget {
        let state = self.state.lock();
        let mut ages = state.writes.iter().map(Instant::elapsed).filter(|age| *age < HOUR);
        match (ages.clone().count(), ages.next()) {
            (MAX_HOURLY_WRITES.., Some(oldest)) => {
                WriteBudget::SpentUntil(Timestamp::now() + (HOUR - oldest))
            }
            (MAX_HOURLY_WRITES_WITH_REACTIONS.., _) => WriteBudget::CommentsOnly,
            _ => WriteBudget::Ample,
        }
    }

    pub fn quota(&self) -> Option<Quota> {
        self.state.lock().quota
    }

    pub fn note_quota(&self, headers: &HeaderMap) {
        // GitHub counts GraphQL's quota apart.
        if header(headers, "x-ratelimit-resource").is_none_or(|resource| resource == "core") {
            let mut state = self.state.lock();
            state.quota = quota(headers).or(state.quota);
        }
    }

    /// If a response is a rate limit, begins the pause that it asks for and describes that pause. For a
    /// 403, only `message` tells a rate limit from a missing permission.
    pub fn pause_if_limited(
        &self,
        access: Access,
        response: &Response,
        message: &str,
    ) -> Option<String> {
        let asked = header(&response.headers, RETRY_AFTER.as_str())
            .and_then(|seconds| seconds.parse().ok())
            .map(Duration::from_secs);
        let limited = response.status == StatusCode::TOO_MANY_REQUESTS
            || (response.status == StatusCode::FORBIDDEN && message.contains("rate limit"));
        let spent = quota(&response.headers).filter(|quota| limited && quota.remaining == 0);
        let reset = spent.map(|quota| {
            response.date().duration_until(quota.resets_at).try_into().unwrap_or(Duration::ZERO)
                + Duration::from_secs(1)
        });
        let pause = asked.or(reset).or(limited.then_some(DEFAULT_PAUSE))?.min(LONGEST_PAUSE);
        let (mut state, until) = (self.state.lock(), Some(Instant::now() + pause));
        state.writes_paused_until = state.writes_paused_until.max(until);
        // Writes have limits of their own, which need not stop comments from reaching the agents.
        if access == Access::Write && spent.is_none() {
            return Some(format!("nothing is posted for {}s", pause.as_secs()));
        }
        state.reads_paused_until = until;
        Some(format!("no request goes out for {}s", pause.as_secs()))
    }
}

fn quota(headers: &HeaderMap) -> Option<Quota> {
    // GitLab's headers have no `x-`.
    let number =
        |name: &str| header(headers, name).or(header(headers, &name[2..]))?.parse::<u64>().ok();
    Some(Quota {
        remaining: number("x-ratelimit-remaining")?,
        limit: number("x-ratelimit-limit")?,
        resets_at: Timestamp::from_second(number("x-ratelimit-reset")?.try_into().ok()?).ok()?,
    })
}
