//! The request for the event log.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Target, op};
use crate::model::{Event, EventFilter};

/// Reads one page of the event log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ListEvents {
    pub target: Option<Target>,
    pub filter: EventFilter,
    /// Whether the daemon looks for new agents while it waits.
    pub discover: bool,
    /// How long the daemon may wait for a first event before it replies.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}
op!(ListEvents => EventPage, "/own/events", Repeatable);

#[derive(Debug, Serialize, Deserialize)]
pub struct EventPage {
    pub events: Vec<Event>,
    /// The filter that reads the next page.
    pub next: EventFilter,
}
