//! Parses the time at which a usage limit resets from the agent's notice of the limit.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use regex::{Captures, Regex};

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

static RESET_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let date = format!(
        r"(?<month>{})[a-z]*\s+(?<day>\d\d?)(?:st|nd|rd|th)?\b,?\s*(?:(?<year>\d{{4}}),?\s*)?(?:at\s+)?",
        MONTHS.join("|")
    );
    let time = r"(?<hour>\d\d?)(?::(?<minute>\d\d))?\s*(?<half>[ap]m)?";
    let zone = r"\s*\((?<zone>[\w/+\s-]+)\)";
    let span = r"in\s+(?<span>(?:\d+\s*(?:days?|hours?|minutes?|seconds?|[dhms]\b|[dhm])\s*)+)";
    let all = format!(
        r"(?i)\b(?:resets?|again)\s+(?:{span}|(?:(?:at|on)\s+)?(?:{date})?(?:{time})?(?:{zone})?)"
    );
    Regex::new(&all).unwrap()
});

/// Added to each reset time, because a banner leaves out the seconds.
const ROUNDING: SignedDuration = SignedDuration::from_mins(1);

/// The words of a limit's notice that say when the limit resets.
pub struct Reset<'a>(Captures<'a>);

impl<'a> Reset<'a> {
    pub fn find(text: &'a str) -> Option<Self> {
        let names_a_time = |found: &Captures| {
            ["span", "month", "minute", "half"].iter().any(|part| found.name(part).is_some())
        };
        RESET_PHRASE.captures_iter(text).find(names_a_time).map(Self)
    }

    /// Returns the matched words without white space, so that wrapping does not change the result.
    pub fn words(&self) -> String {
        self.0[0].split_whitespace().collect()
    }

    /// Returns the time at which the limit ends.
    ///
    /// `max_age` is how long the words may already have been on the screen. A time of day with no
    /// date means its first occurrence after `now - max_age`. `local` is the agent's time zone.
    pub fn ends_at(
        &self,
        now: Timestamp,
        max_age: SignedDuration,
        local: TimeZone,
    ) -> Option<Timestamp> {
        let part = |name| self.0.name(name).map(|found| found.as_str().to_lowercase());
        if let Some(span) = part("span") {
            let span =
                humantime::parse_duration(&span.split_whitespace().collect::<String>()).ok()?;
            return now.checked_add(span).ok()?.checked_add(ROUNDING).ok();
        }
        let zone = match self.0.name("zone") {
            Some(name) => {
                TimeZone::get(&name.as_str().split_whitespace().collect::<String>()).ok()?
            }
            None => local,
        };
        let number = |name| part(name).and_then(|digits| digits.parse::<i8>().ok());
        let hour = number("hour").unwrap_or(0);
        let hour = part("half").map_or(hour, |half| hour % 12 + if half == "pm" { 12 } else { 0 });
        let time = Time::new(hour, number("minute").unwrap_or(0), 0, 0).ok()?;
        let on_date =
            |date: Date| zone.to_timestamp(date.to_datetime(time)).ok()?.checked_add(ROUNDING).ok();
        let today = zone.to_datetime(now).date();
        let Some(month) = part("month") else {
            let days = (-1..=1).filter_map(|days| on_date(today.checked_add(days.days()).ok()?));
            return days.into_iter().find(|moment| *moment > now - max_age);
        };
        let month = (1..).zip(MONTHS).find(|(_, name)| *name == month)?.0;
        let years = match part("year") {
            Some(year) => vec![year.parse().ok()?],
            None => vec![today.year() - 1, today.year(), today.year() + 1],
        };
        let day = number("day")?;
        let moments =
            years.into_iter().filter_map(|year| on_date(Date::new(year, month, day).ok()?));
        moments.min_by_key(|moment| now.duration_until(*moment).abs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Parses a reset time for an agent in New York.
    fn reset(text: &str, now: &str) -> Option<String> {
        let local = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let moment =
            Reset::find(text)?.ends_at(now.parse().unwrap(), SignedDuration::from_hours(1), local);
        moment.map(|moment| moment.to_string())
    }

    #[test]
    fn a_time_of_day_means_its_next_occurrence_unless_it_has_just_passed() {
        let over = reset("limit · resets 10am (UTC)", "2026-03-02T10:03:00Z");
        assert_eq!(over.unwrap(), "2026-03-02T10:01:00Z");
        let tonight = reset("limit · resets 2:30am (Asia/\n  Tokyo)", "2026-03-02T23:00:00+09:00");
        assert_eq!(tonight.unwrap(), "2026-03-02T17:31:00Z");
        let before_midnight = reset("resets 11:58pm (UTC)", "2026-03-03T00:02:00Z");
        assert_eq!(before_midnight.unwrap(), "2026-03-02T23:59:00Z");
    }

    #[test]
    fn each_agent_s_wording_is_parsed() {
        for (text, moment) in [
            ("resets Jan 2, 4:25am (UTC)", "2027-01-02T04:26:00Z"),
            ("resets Jan 2 at 12pm (Europe/Paris)", "2027-01-02T11:01:00Z"),
            ("Try again at Dec 31st, 2026 12:05 AM.", "2026-12-31T05:06:00Z"),
            ("try again at 5:07 PM.", "2026-12-30T22:08:00Z"),
            ("Access resets at 17:07 EST.", "2026-12-30T22:08:00Z"),
            ("Try again later, or try again in 1 day 2 hours 3 minutes.", "2026-12-31T14:04:00Z"),
        ] {
            assert_eq!(reset(text, "2026-12-30T12:00:00Z").as_deref(), Some(moment), "{text}");
        }
    }

    #[test]
    fn text_without_a_valid_time_gives_none() {
        for text in [
            "Try again later.",
            "resets 3 times",
            "resets 99:99",
            "resets 1am (Nowhere/Land)",
            "resets Feb 31",
        ] {
            assert_eq!(reset(text, "2026-12-30T12:00:00Z"), None, "{text}");
        }
    }
}
