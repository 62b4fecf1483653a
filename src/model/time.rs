//! Reads and writes times as a person gives and expects them.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};

use super::{ErrorKind, Result};

/// Returns the zone with this name, or else this process's zone.
pub fn time_zone(name: Option<&str>) -> Result<TimeZone> {
    name.map_or(Ok(TimeZone::system()), |name| {
        TimeZone::get(name).map_err(|_| {
            ErrorKind::Usage
                .because(format!("there is no time zone {name:?}"))
                .hint("a zone's name looks like Europe/Berlin")
        })
    })
}

/// The name of this process's zone, if that zone has a name.
pub fn own_zone_name() -> Option<String> {
    TimeZone::system().iana_name().map(str::to_owned)
}

/// Formats a time in this process's zone, with a pattern for `strftime`.
pub fn local(time: Timestamp, pattern: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(pattern).to_string()
}

/// Parses a time with its offset, a date with or without a time of day, or a time of day alone,
/// which means the next such time after `now`. Without an offset, a time is in the zone of `now`.
///
/// A time that daylight saving leaves out counts as an hour later, and one that it repeats counts as
/// the first of the two.
pub fn parse_time(text: &str, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let in_zone = |time: civil::DateTime| {
        Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
    };
    let next = || {
        // The parser needs two digits for the hour.
        let text = if text.find(':')? == 1 { format!("0{text}") } else { text.to_owned() };
        let time: civil::Time = text.parse().ok()?;
        let days = [now.date(), now.date().tomorrow().ok()?];
        days.into_iter()
            .filter_map(|day| in_zone(day.to_datetime(time)))
            .find(|at| *at > now.timestamp())
    };
    (text.parse().ok()).or_else(|| in_zone(text.parse().ok()?)).or_else(next).ok_or_else(|| {
        "a time looks like 17:30, '2027-03-01 09:00' or 2027-03-01T09:00+01:00".to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_next_one_also_across_a_change_of_daylight_saving_time() {
        let now = "2027-03-27T12:00+01:00[Europe/Berlin]".parse().unwrap();
        for (text, expected) in [
            ("17:30", Some("2027-03-27T16:30:00Z")),
            ("9:00", Some("2027-03-28T07:00:00Z")),
            ("02:30", Some("2027-03-28T01:30:00Z")),
            ("2027-10-31 02:30", Some("2027-10-31T00:30:00Z")),
            ("2027-04-01", Some("2027-03-31T22:00:00Z")),
            ("2027-04-01T09:00-04:00", Some("2027-04-01T13:00:00Z")),
            ("25:00", None),
            ("1730", None),
        ] {
            let parsed = parse_time(text, &now).ok().map(|time| time.to_string());
            assert_eq!(parsed.as_deref(), expected, "{text}");
        }
    }
}
