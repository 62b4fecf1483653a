//! The settings for GitHub, Gitea and GitLab. `docs/tickets.md` explains each setting.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use url::Url;

use super::secret::{is_variable, url_fault};
use super::{Config, Repo};
use crate::model::TrackerKind;

const PLACEHOLDERS: [&str; 6] = ["item", "repo", "number", "url", "branch", "ticket"];

pub static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([A-Za-z_]+)\}").unwrap());

/// One `[[github]]`, `[[gitea]]` or `[[gitlab]]` block, as it is written.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RepoSettings {
    pub repo: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<Url>,
    pub dir: PathBuf,
    #[serde(default = "default_agent")]
    pub agent: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default = "default_label")]
    pub label: String,
    pub users: Option<Vec<String>>,
    #[serde(default = "seconds::<30>", with = "humantime_serde")]
    pub poll: Duration,
    #[serde(default)]
    pub trust: bool,
    #[serde(default = "count::<4>")]
    pub max_sessions: usize,
    #[serde(default = "count::<30>")]
    pub max_rounds: usize,
    #[serde(default = "yes")]
    pub post_answers: bool,
    pub prompt: Option<String>,
    pub socket: Option<PathBuf>,
    pub api_url: Option<Url>,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    pub gh: Option<PathBuf>,
    #[serde(default = "seconds::<30>", with = "humantime_serde")]
    pub timeout: Duration,
    #[serde(default = "seconds::<1>", with = "humantime_serde")]
    pub write_gap: Duration,
}

fn default_agent() -> String {
    "claude".to_owned()
}

fn default_label() -> String {
    "ackmux".to_owned()
}

fn seconds<const N: u64>() -> Duration {
    Duration::from_secs(N)
}

fn count<const N: usize>() -> usize {
    N
}

fn yes() -> bool {
    true
}

/// A block of the settings, with the repository that it names.
#[derive(Debug, Clone, PartialEq)]
pub struct TrackedRepo {
    pub repo: Repo,
    pub settings: RepoSettings,
}

impl TrackedRepo {
    fn new(tracker: TrackerKind, settings: &RepoSettings) -> Result<Self, String> {
        // The error does not quote `repo`, because a URL there may hold a token.
        let repo = Repo::new(tracker, &settings.repo, settings.url.as_ref())
            .map_err(|fault| format!("[[{tracker}]]: {fault}"))?;
        Ok(Self { repo, settings: settings.clone() })
    }

    pub fn api(&self) -> Url {
        self.settings.api_url.clone().unwrap_or_else(|| self.repo.default_api())
    }

    pub fn token_variable(&self) -> &str {
        self.settings.token_env.as_deref().unwrap_or(usual_token_variables(self.repo.tracker)[0])
    }

    /// Describes the first invalid setting, if there is one.
    fn fault(&self) -> Option<String> {
        let times = Duration::from_millis(50)..=Duration::from_hours(24);
        let Self { repo, settings } = self;
        let mut placeholders = PLACEHOLDER.captures_iter(settings.prompt.as_deref().unwrap_or(""));
        let fault = if let Some(fault) = url_fault(&self.api()) {
            &format!("`{}` {fault}", if settings.api_url.is_some() { "api_url" } else { "url" })
        } else if settings.gh.is_some() && repo.tracker != TrackerKind::Github {
            "`gh` gives only GitHub's tokens; use `token_env` or `token_file`"
        } else if settings.label.trim().is_empty() || settings.label.contains(',') {
            "`label` cannot be empty or hold a comma"
        } else if settings.users.as_ref().is_some_and(Vec::is_empty) {
            "`users` is empty; leave it out to allow whoever has write permission"
        } else if !times.contains(&settings.poll) || !times.contains(&settings.timeout) {
            "`poll` and `timeout` must be from 50ms to a day"
        } else if settings.write_gap > Duration::from_hours(1) {
            "`write_gap` must be an hour or less"
        } else if settings.max_sessions == 0 || settings.max_rounds == 0 {
            "`max_sessions` and `max_rounds` must be 1 or more"
        } else if settings.token_env.as_deref().is_some_and(|name| !is_variable(name)) {
            "`token_env` must be the name of a variable, not the token"
        } else if let Some(odd) = placeholders.find(|found| !PLACEHOLDERS.contains(&&found[1])) {
            &format!(
                "`prompt` has {}, but the only placeholders are {}",
                &odd[0],
                PLACEHOLDERS.join(", ")
            )
        } else {
            return None;
        };
        Some(format!("{self}: {fault}"))
    }
}

impl fmt::Display for TrackedRepo {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "[[{}]] {}", self.repo.tracker, self.repo)
    }
}

/// The variables from which a tracker's own programs read a token. ackmux reads the first.
fn usual_token_variables(tracker: TrackerKind) -> &'static [&'static str] {
    match tracker {
        TrackerKind::Github => {
            &["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
        }
        TrackerKind::Gitea => &["GITEA_TOKEN", "GITEA_SERVER_TOKEN"],
        TrackerKind::Gitlab => &["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"],
    }
}

/// A table such as `[github_webhook]`.
#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings<const DEFAULT_PORT: u16> {
    #[serde(default = "on_loopback::<DEFAULT_PORT>")]
    pub listen: SocketAddr,
    pub secret_env: Option<String>,
    pub secret_file: Option<PathBuf>,
}

fn on_loopback<const PORT: u16>() -> SocketAddr {
    (Ipv4Addr::LOCALHOST, PORT).into()
}

impl<const DEFAULT_PORT: u16> WebhookSettings<DEFAULT_PORT> {
    fn of(&self, tracker: TrackerKind) -> Webhook {
        let Self { listen, secret_env, secret_file } = self.clone();
        Webhook { tracker, listen, secret_env, secret_file }
    }
}

/// A table of webhook settings, with the tracker that it is for.
#[derive(Debug, Clone, PartialEq)]
pub struct Webhook {
    pub tracker: TrackerKind,
    pub listen: SocketAddr,
    pub secret_env: Option<String>,
    pub secret_file: Option<PathBuf>,
}

impl Config {
    fn tracker_blocks(&self) -> impl Iterator<Item = Result<TrackedRepo, String>> {
        let blocks = [
            (TrackerKind::Github, &self.github),
            (TrackerKind::Gitea, &self.gitea),
            (TrackerKind::Gitlab, &self.gitlab),
        ];
        blocks.into_iter().flat_map(|(tracker, blocks)| {
            blocks.iter().map(move |block| TrackedRepo::new(tracker, block))
        })
    }

    /// Rewrites each `repo` of GitHub in its shortest form, which is how `ackmux config` shows it.
    pub(super) fn shorten_github_repos(&mut self) {
        for block in &mut self.github {
            if let Ok(repo) = Repo::new(TrackerKind::Github, &block.repo, None) {
                block.repo = repo.to_string();
            }
        }
    }

    /// The repositories of all trackers.
    pub fn tracked_repos(&self) -> impl Iterator<Item = TrackedRepo> {
        // `Config::parse` has refused any invalid block.
        self.tracker_blocks().flatten()
    }

    pub fn webhooks(&self) -> impl Iterator<Item = Webhook> {
        let github = self.github_webhook.iter().map(|hook| hook.of(TrackerKind::Github));
        let gitea = self.gitea_webhook.iter().map(|hook| hook.of(TrackerKind::Gitea));
        let gitlab = self.gitlab_webhook.iter().map(|hook| hook.of(TrackerKind::Gitlab));
        github.chain(gitea).chain(gitlab)
    }

    /// The variables that hold a token for a tracker in the settings.
    pub(super) fn tracker_variables(&self) -> impl Iterator<Item = String> {
        self.tracked_repos().flat_map(|tracked| {
            let usual = usual_token_variables(tracked.repo.tracker);
            usual.iter().map(ToString::to_string).chain(tracked.settings.token_env)
        })
    }

    pub(super) fn trackers_fault(&self) -> Option<String> {
        let repos: Vec<_> = match self.tracker_blocks().collect() {
            Ok(repos) => repos,
            Err(fault) => return Some(fault),
        };
        let twice = |(at, tracked): (usize, &TrackedRepo)| {
            let project = tracked.repo.project();
            let again = repos[..at].iter().any(|other| other.repo.project() == project);
            again.then(|| format!("{tracked} is there twice"))
        };
        let open =
            self.webhooks().find(|hook| hook.secret_env.is_none() && hook.secret_file.is_none());
        open.map(|hook| format!("[{}_webhook] needs `secret_env` or `secret_file`", hook.tracker))
            .or_else(|| repos.iter().find_map(TrackedRepo::fault))
            .or_else(|| repos.iter().enumerate().find_map(twice))
    }
}
