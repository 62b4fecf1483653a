//! The settings for GitHub. `docs/github.md` explains each setting.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use url::Url;

use super::secret::{is_variable, url_fault};

const PUBLIC_HOST: &str = "github.com";
const PLACEHOLDERS: [&str; 6] = ["item", "repo", "number", "url", "branch", "ticket"];

static REPO: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(?:github:|https://)?(?:([a-z0-9][a-z0-9.-]*(?::[0-9]{1,4})?)/)?([a-z0-9_][a-z0-9_.-]*)/([a-z0-9_.-]+?)(?:\.git)?/?$";
    Regex::new(pattern).unwrap()
});
pub static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([A-Za-z_]+)\}").unwrap());

/// A repository. All parts are in lower case, because GitHub ignores case.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Repo {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl TryFrom<String> for Repo {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_ascii_lowercase();
        let parts = REPO.captures(&text).filter(|parts| !matches!(&parts[3], "." | ".."));
        let parts = parts.filter(|_| text.len() <= 200);
        let parts = parts.ok_or("a repository looks like OWNER/NAME or HOST/OWNER/NAME")?;
        let host = parts.get(1).map_or(PUBLIC_HOST, |host| host.as_str()).to_owned();
        Url::parse(&format!("https://{host}"))
            .map_err(|_| "the HOST in HOST/OWNER/NAME is not a valid host name")?;
        Ok(Self { host, owner: parts[2].to_owned(), name: parts[3].to_owned() })
    }
}

impl Repo {
    pub fn path(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub fn project(&self) -> String {
        format!("github:{self}")
    }
}

impl Serialize for Repo {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host != PUBLIC_HOST {
            write!(f, "{}/", self.host)?;
        }
        f.write_str(&self.path())
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GithubSettings {
    pub repo: Repo,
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

impl GithubSettings {
    pub fn api(&self) -> Url {
        let usual = match self.repo.host.as_str() {
            PUBLIC_HOST => "https://api.github.com".to_owned(),
            host => format!("https://{host}/api/v3"),
        };
        self.api_url.clone().unwrap_or_else(|| usual.parse().expect("the host has been checked"))
    }

    pub fn token_variable(&self) -> &str {
        self.token_env.as_deref().unwrap_or("GH_TOKEN")
    }

    /// Describes the first invalid setting, if there is one.
    pub fn fault(&self) -> Option<String> {
        let times = Duration::from_millis(50)..=Duration::from_hours(24);
        let mut placeholders = PLACEHOLDER.captures_iter(self.prompt.as_deref().unwrap_or(""));
        let fault = if let Some(fault) = url_fault(&self.api()) {
            &format!("`api_url` {fault}")
        } else if self.label.trim().is_empty() || self.label.contains(',') {
            "`label` cannot be empty or hold a comma"
        } else if self.users.as_ref().is_some_and(Vec::is_empty) {
            "`users` is empty; leave it out to allow whoever has write permission"
        } else if !times.contains(&self.poll) || !times.contains(&self.timeout) {
            "`poll` and `timeout` must be from 50ms to a day"
        } else if self.write_gap > Duration::from_hours(1) {
            "`write_gap` must be an hour or less"
        } else if self.max_sessions == 0 || self.max_rounds == 0 {
            "`max_sessions` and `max_rounds` must be 1 or more"
        } else if self.token_env.as_deref().is_some_and(|name| !is_variable(name)) {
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
        Some(format!("[[github]] {}: {fault}", self.repo))
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebhookSettings {
    pub listen: SocketAddr,
    pub secret_env: Option<String>,
    pub secret_file: Option<PathBuf>,
}

impl Default for WebhookSettings {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 8477).into(), secret_env: None, secret_file: None }
    }
}

pub(super) fn fault(blocks: &[GithubSettings], hook: Option<&WebhookSettings>) -> Option<String> {
    let twice = |(at, block): (usize, &GithubSettings)| {
        let again = blocks[..at].iter().any(|other| other.repo == block.repo);
        again.then(|| format!("[[github]] {} is there twice", block.repo))
    };
    let open = hook.filter(|hook| hook.secret_env.is_none() && hook.secret_file.is_none());
    open.map(|_| "[github_webhook] needs `secret_env` or `secret_file`".to_owned())
        .or_else(|| blocks.iter().find_map(GithubSettings::fault))
        .or_else(|| blocks.iter().enumerate().find_map(twice))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_ordinary_and_case_is_ignored() {
        let project = |text: &str| Repo::try_from(text.to_owned()).map(|repo| repo.project()).ok();
        for (text, name) in [
            ("Octo/Foo.js", "github:octo/foo.js"),
            ("https://github.com/octo/foo.js.git", "github:octo/foo.js"),
            ("ghe.corp.example/octo/.github", "github:ghe.corp.example/octo/.github"),
            ("ghe:8443/octo/repo", "github:ghe:8443/octo/repo"),
        ] {
            assert_eq!(project(text).unwrap(), name);
        }
        for text in ["octo", "octo/..", "a/b/c/d", "octo/foo#1", "octo/foo?x", "../foo"] {
            assert_eq!(project(text), None, "{text}");
        }
    }
}
