//! Schedules, each of which sends one text to one session again and again.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ErrorKind, MessageId, Result, ScheduleId, SessionId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Recurrence {
    /// The time between two occurrences, which a change of daylight saving time does not alter.
    Every { every_seconds: u64 },
    Cron {
        /// Five fields, as in a crontab, or a word such as `@daily`.
        cron: String,
        /// The name of a time zone, such as `Europe/Berlin`. Null for the daemon's zone.
        zone: Option<String>,
    },
}

impl Recurrence {
    /// Builds a recurrence from a request in which each of these fields is optional.
    pub fn from_fields(
        every_seconds: Option<u32>,
        cron: Option<String>,
        zone: Option<String>,
    ) -> Result<Self> {
        match (every_seconds, cron, zone) {
            (Some(seconds), None, None) => Ok(Self::Every { every_seconds: seconds.into() }),
            (None, Some(cron), zone) => Ok(Self::Cron { cron, zone }),
            _ => Err(ErrorKind::Usage
                .because("give either `every_seconds` or `cron`; only `cron` has a time zone")),
        }
    }
}

impl std::fmt::Display for Recurrence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Every { every_seconds } => {
                write!(
                    f,
                    "every {}",
                    humantime::format_duration(Duration::from_secs(*every_seconds))
                )
            }
            Self::Cron { cron, zone: Some(zone) } => write!(f, "{cron} ({zone})"),
            Self::Cron { cron, zone: None } => f.write_str(cron),
        }
    }
}

/// It is stored in the column `schedules.schedule`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Schedule {
    #[schema(value_type = MessageId)]
    pub id: ScheduleId,
    pub session: String,
    pub session_id: SessionId,
    pub text: String,
    /// The text is one of the agent's own commands.
    pub command: bool,
    #[serde(flatten)]
    pub recurrence: Recurrence,
    #[schema(value_type = String, format = DateTime)]
    pub next_at: Timestamp,
    /// The message of the latest occurrence.
    pub last_message: Option<MessageId>,
    /// How many messages the schedule has stored.
    pub sent: u32,
    /// How many occurrences were left out, because the one before was not finished.
    pub skipped: u32,
}
