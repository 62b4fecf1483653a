//! Works out when a schedule is due.

use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::{SignedDuration, Timestamp};

use crate::model::time::time_zone;
use crate::model::{ErrorKind, Recurrence, Result};

const LONGEST_INTERVAL_SECONDS: u64 = 366 * 24 * 3600;

/// Returns the first time after `now`, or says what is wrong with the recurrence.
pub fn first_occurrence(recurrence: &Recurrence, now: Timestamp) -> Result<Timestamp> {
    let usage = |why: String| ErrorKind::Usage.because(why);
    match recurrence {
        Recurrence::Every { every_seconds: seconds @ 1..=LONGEST_INTERVAL_SECONDS } => {
            Ok(now + SignedDuration::from_secs(seconds.cast_signed()))
        }
        Recurrence::Every { .. } => {
            Err(usage("the interval must be from a second to a year".into()))
        }
        Recurrence::Cron { cron, zone } => {
            let zone = time_zone(zone.as_deref())?;
            // As in cron itself, a line with a list of hours also runs once in an hour that repeats.
            let parser = CronParser::builder()
                .seconds(Seconds::Disallowed)
                .year(Year::Disallowed)
                .fixed_time_rule(FixedTimeRule::NoWildcard);
            let parsed = parser.build().parse(cron).map_err(|error| {
                usage(format!("{cron:?} is not a cron line: {error}")).hint(
                    "a line has five fields, such as '30 9 * * mon-fri' for 09:30 on weekdays",
                )
            })?;
            let next = parsed.find_next_occurrence(&now.to_zoned_datetime(zone), false);
            let next =
                next.map_err(|_| usage(format!("the time that {cron:?} names never comes")))?;
            Ok(Timestamp::from_second(next.timestamp().as_second()).unwrap_or(Timestamp::MAX))
        }
    }
}

/// Returns the first time after `now`, for a schedule that was `due` at or before `now`. Times that
/// have been missed in between are passed over. Returns `None` if there is no further time.
pub fn next_occurrence(
    recurrence: &Recurrence,
    due: Timestamp,
    now: Timestamp,
) -> Option<Timestamp> {
    let from = match recurrence {
        // Count from the last whole interval, so that the times do not drift.
        Recurrence::Every { every_seconds } => {
            let passed = now.duration_since(due).as_secs().cast_unsigned();
            due + SignedDuration::from_secs(
                (passed - passed.checked_rem(*every_seconds)?).cast_signed(),
            )
        }
        Recurrence::Cron { .. } => now,
    };
    first_occurrence(recurrence, from).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the next four times in Berlin, as day, time and offset.
    fn times(recurrence: &Recurrence, from: &str) -> Vec<String> {
        let first = first_occurrence(recurrence, from.parse().unwrap()).ok();
        let late = SignedDuration::from_millis(40);
        let times =
            std::iter::successors(first, |&due| next_occurrence(recurrence, due, due + late));
        let show = |time: Timestamp| {
            time.in_tz("Europe/Berlin").unwrap().strftime("%d %T%:::z").to_string()
        };
        times.take(4).map(show).collect()
    }

    fn cron(line: &str) -> Recurrence {
        Recurrence::Cron { cron: line.into(), zone: Some("Europe/Berlin".into()) }
    }

    #[test]
    fn a_time_that_is_left_out_in_spring_or_repeated_in_autumn_comes_once() {
        let spring = ["27 02:30:00+01", "28 03:00:00+02", "29 02:30:00+02", "30 02:30:00+02"];
        assert_eq!(times(&cron("30 2 * * *"), "2027-03-26T12:00:00.5Z"), spring);
        let autumn = ["31 01:30:00+02", "31 02:30:00+02", "01 01:30:00+01", "01 02:30:00+01"];
        assert_eq!(times(&cron("30 1,2 * * *"), "2027-10-30T12:00Z"), autumn);
    }

    #[test]
    fn an_hourly_line_and_an_interval_follow_real_time() {
        let hours = ["31 01:00:00+02", "31 02:00:00+02", "31 02:00:00+01", "31 03:00:00+01"];
        assert_eq!(times(&cron("0 * * * *"), "2027-10-30T22:00Z"), hours);
        assert_eq!(times(&Recurrence::Every { every_seconds: 3600 }, "2027-10-30T22:00Z"), hours);
    }

    #[test]
    fn missed_times_are_passed_over() {
        let (due, now) =
            ("2027-01-01T08:00Z".parse().unwrap(), "2027-01-05T10:20Z".parse().unwrap());
        let next = |recurrence| next_occurrence(&recurrence, due, now).unwrap().to_string();
        assert_eq!(next(Recurrence::Every { every_seconds: 3600 }), "2027-01-05T11:00:00Z");
        assert_eq!(next(cron("0 9 * * *")), "2027-01-06T08:00:00Z");
    }
}
