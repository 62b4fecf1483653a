//! Tracks whether a limit that the screen shows still applies. The banner stays on the screen after
//! the limit is over.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::agent::{LimitNotice, Reset};
use crate::model::{Limit, LimitCause};

/// How far in the past a reset time can be, for a banner that we saw appear. `MAX_AGE_IF_FOUND` is
/// the same for a banner that was already there when the watch began.
const MAX_AGE_IF_SEEN: SignedDuration = SignedDuration::from_hours(1);
const MAX_AGE_IF_FOUND: SignedDuration = SignedDuration::from_hours(12);

#[derive(Default)]
pub struct LimitTracker(Option<KnownLimit>);

struct KnownLimit {
    /// The banner's words for the reset time.
    reset: Option<String>,
    limit: Limit,
    seen: Timestamp,
}

/// The facts that are needed only for a new limit notice.
pub struct NoticeContext {
    /// The pane was already being watched when the notice appeared.
    pub saw_it_appear: bool,
    pub zone: TimeZone,
    /// How long to wait before trying again if the notice gives no reset time. `None` sets no end
    /// to the limit.
    pub retry: Option<Duration>,
}

impl LimitTracker {
    /// Returns the limit that `notice` describes, even if the limit is over. The reset time is
    /// looked for in `text`.
    pub fn follow(
        &mut self,
        notice: &LimitNotice,
        text: &str,
        now: Timestamp,
        context: impl FnOnce() -> NoticeContext,
    ) -> Limit {
        let (cause, found) = (notice.cause, Reset::find(text));
        let reset = found.as_ref().map(Reset::words);
        let known =
            self.0.take().filter(|known| known.limit.cause == cause && known.reset == reset);
        let fresh = || {
            let NoticeContext { saw_it_appear, zone, retry } = context();
            let named = found.and_then(|reset| {
                reset.ends_at(
                    now,
                    if saw_it_appear { MAX_AGE_IF_SEEN } else { MAX_AGE_IF_FOUND },
                    zone,
                )
            });
            let until =
                named.or(retry.map(|retry| now + retry)).filter(|_| cause == LimitCause::Usage);
            KnownLimit { reset, limit: Limit { cause, until }, seen: now }
        };
        self.0.insert(known.unwrap_or_else(fresh)).limit
    }

    /// Forgets the limit. Call this when the agent is idle and shows no notice.
    pub fn forget(&mut self) {
        self.0 = None;
    }

    /// Ends the limit now, because a person says that it is over.
    pub fn lift(&mut self, now: Timestamp) {
        self.0.iter_mut().for_each(|known| known.limit.until = Some(now));
    }

    /// Puts the limit back in force after a message that was pasted at `pasted` has ended in an
    /// error. That message went out because the limit seemed to be over, and the rest of the queue
    /// must not follow.
    ///
    /// Does nothing if the message was pasted before the notice appeared.
    pub fn reinstate(&mut self, pasted: Timestamp, now: Timestamp, retry: Duration) {
        if let Some(KnownLimit { limit, .. }) = self.0.as_mut().filter(|known| known.seen <= pasted)
        {
            limit.until = (limit.cause == LimitCause::Usage).then(|| now + retry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RETRY: Duration = Duration::from_mins(15);

    fn at(time: &str) -> Timestamp {
        format!("2026-03-02T{time}:00Z").parse().unwrap()
    }

    fn until(
        tracker: &mut LimitTracker,
        words: &str,
        now: &str,
        saw_it_appear: bool,
    ) -> Option<Timestamp> {
        let notice = LimitNotice { cause: LimitCause::Usage, words: words.into() };
        let context = || NoticeContext { saw_it_appear, zone: TimeZone::UTC, retry: Some(RETRY) };
        tracker.follow(&notice, words, at(now), context).until
    }

    #[test]
    fn a_banner_that_stays_keeps_its_first_reset_time() {
        let mut tracker = LimitTracker::default();
        assert_eq!(until(&mut tracker, "resets 2am", "01:00", true), Some(at("02:01")));
        assert_eq!(until(&mut tracker, "resets\n 2am", "23:00", true), Some(at("02:01")));
    }

    #[test]
    fn a_banner_that_was_found_may_be_hours_old() {
        let of = |saw_it_appear| {
            until(&mut LimitTracker::default(), "resets 2am", "09:00", saw_it_appear)
        };
        assert_eq!(of(false), Some(at("02:01")));
        assert!(of(true) > Some(at("23:59")));
    }

    #[test]
    fn only_a_message_that_followed_the_banner_brings_the_limit_back() {
        let mut tracker = LimitTracker::default();
        until(&mut tracker, "resets 10am", "10:03", true);
        tracker.reinstate(at("10:02"), at("10:03"), RETRY);
        assert_eq!(until(&mut tracker, "resets 10am", "10:03", true), Some(at("10:01")));
        tracker.reinstate(at("10:04"), at("10:05"), RETRY);
        assert_eq!(until(&mut tracker, "resets 10am", "10:05", true), Some(at("10:20")));
    }
}
