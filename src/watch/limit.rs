//! Whether a limit that the screen shows still holds. Its banner stays once it is over.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::agent::{LimitNotice, Reset};
use crate::model::{Limit, LimitCause};

/// How far in the past a reset can lie, for a banner that we saw appear and for one that we found.
const JUST_SHOWN: SignedDuration = SignedDuration::from_hours(1);
const FOUND: SignedDuration = SignedDuration::from_hours(12);

#[derive(Default)]
pub struct LimitTracker(Option<Known>);

struct Known {
    /// The words that tell its reset.
    reset: Option<String>,
    limit: Limit,
    seen: Timestamp,
}

/// What is needed only for a sign that is new.
pub struct Circumstances {
    /// The pane was being watched before the sign showed.
    pub witnessed: bool,
    pub zone: TimeZone,
    /// When a limit that names no reset is tried again. Without it, never.
    pub retry: Option<Duration>,
}

impl LimitTracker {
    /// The limit that a sign stands for, whether or not it is over. `text` holds its reset.
    pub fn follow(
        &mut self,
        sign: &LimitNotice,
        text: &str,
        now: Timestamp,
        circumstances: impl FnOnce() -> Circumstances,
    ) -> Limit {
        let (cause, found) = (sign.cause, Reset::find(text));
        let reset = found.as_ref().map(Reset::words);
        let known =
            self.0.take().filter(|known| known.limit.cause == cause && known.reset == reset);
        let fresh = || {
            let Circumstances { witnessed, zone, retry } = circumstances();
            let named = found.and_then(|reset| {
                reset.moment(now, if witnessed { JUST_SHOWN } else { FOUND }, zone)
            });
            let until =
                named.or(retry.map(|retry| now + retry)).filter(|_| cause == LimitCause::Usage);
            Known { reset, limit: Limit { cause, until }, seen: now }
        };
        self.0.insert(known.unwrap_or_else(fresh)).limit
    }

    /// The agent is at rest, and shows no sign.
    pub fn forget(&mut self) {
        self.0 = None;
    }

    /// A person says that it is over.
    pub fn lift(&mut self, now: Timestamp) {
        self.0.iter_mut().for_each(|known| known.limit.until = Some(now));
    }

    /// A message that was pasted then has ended in an error. If it went because the limit seemed to
    /// be over, the rest of the queue must not follow it.
    pub fn relapse(&mut self, pasted: Timestamp, now: Timestamp, retry: Duration) {
        if let Some(Known { limit, .. }) = self.0.as_mut().filter(|known| known.seen <= pasted) {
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
        witnessed: bool,
    ) -> Option<Timestamp> {
        let sign = LimitNotice { cause: LimitCause::Usage, words: words.into() };
        let circumstances = || Circumstances { witnessed, zone: TimeZone::UTC, retry: Some(RETRY) };
        tracker.follow(&sign, words, at(now), circumstances).until
    }

    #[test]
    fn a_banner_that_stays_is_not_taken_for_tomorrow_s() {
        let mut tracker = LimitTracker::default();
        assert_eq!(until(&mut tracker, "resets 2am", "01:00", true), Some(at("02:01")));
        assert_eq!(until(&mut tracker, "resets\n 2am", "23:00", true), Some(at("02:01")));
    }

    #[test]
    fn a_banner_that_was_found_may_be_hours_old() {
        let of = |witnessed| until(&mut LimitTracker::default(), "resets 2am", "09:00", witnessed);
        assert_eq!(of(false), Some(at("02:01")));
        assert!(of(true) > Some(at("23:59")));
    }

    #[test]
    fn only_a_message_that_followed_the_banner_brings_the_limit_back() {
        let mut tracker = LimitTracker::default();
        until(&mut tracker, "resets 10am", "10:03", true);
        tracker.relapse(at("10:02"), at("10:03"), RETRY);
        assert_eq!(until(&mut tracker, "resets 10am", "10:03", true), Some(at("10:01")));
        tracker.relapse(at("10:04"), at("10:05"), RETRY);
        assert_eq!(until(&mut tracker, "resets 10am", "10:05", true), Some(at("10:20")));
    }
}
