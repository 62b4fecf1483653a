//! Requests that read the agents' records: a conversation, a search, and the usage.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{SessionRef, Target, op};
use crate::model::{Environment, LogPage, LogRange, SearchResult, UsageGroup, UsageReport};

/// Returns a page of a session's conversation.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowLog {
    pub target: SessionRef,
    /// An earlier conversation of the session, or a part of its name. The default is the current one.
    pub conversation: Option<String>,
    pub range: LogRange,
    /// How long the daemon may wait for entries after a cursor before it replies.
    #[serde(with = "humantime_serde")]
    pub hold: Duration,
}
op!(ShowLog => LogPage, "/own/log", Repeatable);

/// Which records a search or a sum covers.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Records {
    /// Those of one session, and of earlier sessions that had its name.
    Session(Target),
    KnownSessions,
    /// Also every other record of the agents that run with this environment, or else with the
    /// daemon's.
    Machine(Option<Environment>),
}

impl Records {
    /// `all` must not be set together with a target.
    pub fn choose(target: Option<Target>, all: bool, env: Option<Environment>) -> Self {
        match target {
            Some(target) => Self::Session(target),
            None if all => Self::Machine(env),
            None => Self::KnownSessions,
        }
    }
}

/// How many hits a search returns, unless its caller says otherwise.
pub const DEFAULT_HITS: u32 = 50;

/// Splits a query into its words. The text between two double quotes counts as one word.
pub fn words_of(query: &str) -> Vec<String> {
    let words = query.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Returns the newest entries that hold all of the words.
#[derive(Clone, Serialize, Deserialize)]
pub struct Search {
    pub words: Vec<String>,
    pub records: Records,
    pub most: u32,
}
op!(Search => SearchResult, "/own/search", Repeatable);

/// Sums up tokens and their cost.
#[derive(Clone, Serialize, Deserialize)]
pub struct ShowUsage {
    pub records: Records,
    pub by: UsageGroup,
    pub since: Option<Timestamp>,
    /// The name of the time zone in which days begin. The default is the daemon's zone.
    pub zone: Option<String>,
}
op!(ShowUsage => UsageReport, "/own/usage", Repeatable);
