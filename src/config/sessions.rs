//! The settings for starting sessions and keeping them healthy. `docs/sessions.md` explains each
//! setting.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Remedy;

/// A command in the settings: either one string, or a list of a program and its arguments.
#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(untagged, expecting = "expected a string, or a list of strings")]
pub enum CommandLine {
    One(String),
    Many(Vec<String>),
}

impl CommandLine {
    /// The command's words, where a single string is the name of a program.
    pub fn as_program(&self) -> Vec<OsString> {
        let words = match self {
            Self::One(program) => std::slice::from_ref(program),
            Self::Many(words) => words,
        };
        let program = words.first().map(|program| expand_tilde(Path::new(program)).into());
        program.into_iter().chain(words.iter().skip(1).map(Into::into)).collect()
    }

    /// The command's words, where a single string is a line for `sh`.
    pub fn as_script(&self) -> Vec<OsString> {
        match self {
            Self::One(line) => ["sh", "-c", line].map(Into::into).into(),
            Self::Many(_) => self.as_program(),
        }
    }
}

/// Expands a leading `~/`.
pub fn expand_tilde(path: &Path) -> PathBuf {
    let both = path.strip_prefix("~").ok().zip(std::env::home_dir());
    both.map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentSettings {
    /// The profile to use, if it differs from the table's name.
    pub profile: Option<String>,
    pub command: Option<CommandLine>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, EnvValue>,
}

/// The value of a variable in `[agents.NAME.env]`. This is not a plain `String`, because the
/// parser's usual error would quote a value that may be a secret.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "the value of a variable must be a string in quotes")]
pub enum EnvValue {
    Text(String),
}

impl Serialize for EnvValue {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("(hidden)")
    }
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeSettings {
    pub dir: Option<PathBuf>,
    pub setup: Option<CommandLine>,
    #[serde(with = "humantime_serde")]
    pub setup_timeout: Duration,
}

impl Default for WorktreeSettings {
    fn default() -> Self {
        Self { dir: None, setup: None, setup_timeout: Duration::from_mins(10) }
    }
}

crate::model::string_enum! {
    /// How the daemon learns that a pane has changed.
    pub enum WatchMethod {
        /// The kernel reports each pane's output. A pane for which it cannot is polled.
        Events,
        Poll,
    }
}

crate::model::string_enum! {
    /// What `notify_on` can ask for.
    pub enum NotifyOn { Blocked, Finished }
}

#[derive(Debug, Clone, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct HealthSettings {
    #[serde(with = "humantime_serde")]
    pub interval: Duration,
    pub max_submits: u32,
    pub submit_foreign: bool,
    #[serde(with = "humantime_serde")]
    pub stall_after: Duration,
    pub on_stall: Vec<Remedy>,
    pub ask_model: bool,
    #[serde(with = "humantime_serde")]
    pub limit_retry: Duration,
    pub dismiss_limit_menu: bool,
    #[serde(with = "humantime_serde")]
    pub reap_after: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub start_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub term_after: Duration,
    #[serde(with = "humantime_serde")]
    pub kill_after: Duration,
    pub max_resumes: u32,
    #[serde(with = "humantime_serde")]
    pub resume_backoff: Duration,
    #[serde(with = "humantime_serde")]
    pub hang_after: Duration,
    pub max_crashes: u32,
}

impl Default for HealthSettings {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(10),
            max_submits: 4,
            submit_foreign: false,
            stall_after: Duration::from_mins(5),
            on_stall: Vec::new(),
            ask_model: false,
            limit_retry: Duration::from_mins(15),
            dismiss_limit_menu: false,
            reap_after: None,
            start_timeout: Duration::from_secs(60),
            term_after: Duration::from_secs(10),
            kill_after: Duration::from_secs(3),
            max_resumes: 5,
            resume_backoff: Duration::from_secs(2),
            hang_after: Duration::from_secs(30),
            max_crashes: 5,
        }
    }
}

impl HealthSettings {
    /// Describes the first invalid setting, if there is one.
    pub(super) fn fault(&self) -> Option<&'static str> {
        const LONGEST: Duration = Duration::from_hours(24 * 365);
        let others = [
            self.interval,
            self.hang_after,
            self.limit_retry,
            self.start_timeout,
            self.term_after,
            self.kill_after,
            self.resume_backoff,
        ];
        if self.interval < Duration::from_millis(50) {
            Some("`health.interval` must be 50ms or more")
        } else if self.hang_after < Duration::from_secs(1) {
            Some("`health.hang_after` must be 1s or more")
        } else if self.reap_after.is_some_and(|after| after.is_zero()) {
            Some("`health.reap_after` cannot be 0; leave it out to turn the reaper off")
        } else {
            others
                .iter()
                .any(|time| *time > LONGEST)
                .then_some("each duration under `[health]` must be a year or less")
        }
    }
}
