//! Reads the secrets that the settings name, and checks the settings that involve secrets.

use std::path::{Path, PathBuf};

use secrecy::SecretString;
use url::{Host, Url};

use super::{Config, expand_tilde};
use crate::model::{ErrorKind, Result};

impl Config {
    /// Every file that the settings name as holding a secret.
    pub fn secret_files(&self) -> Vec<PathBuf> {
        let trackers = self.tracked_repos().map(|tracked| tracked.settings.token_file);
        let trackers = trackers.chain(self.webhooks().map(|hook| hook.secret_file));
        let files = self
            .telegram
            .iter()
            .map(|telegram| &telegram.token_file)
            .chain(
                self.slack.iter().flat_map(|slack| [&slack.app_token_file, &slack.bot_token_file]),
            )
            .chain(self.llm.iter().map(|llm| &llm.key_file))
            .chain(self.http.iter().flat_map(|http| [&http.token_file, &http.read_token_file]))
            .chain(self.ntfy.iter().map(|ntfy| &ntfy.token_file))
            .chain(self.fleet.iter().map(|fleet| &fleet.password_file));
        trackers.chain(files.cloned()).flatten().map(|file| expand_tilde(&file)).collect()
    }
}

/// Reads a secret from `file`, or from `variable` if no file is given. Returns `None` if that
/// variable is unset or empty.
pub fn secret(variable: Option<&str>, file: Option<&Path>) -> Result<Option<SecretString>> {
    let Some(file) = file.map(expand_tilde) else {
        return Ok(variable.and_then(|name| trimmed(&std::env::var(name).ok()?)));
    };
    let broken = |why: String| ErrorKind::Config.because(format!("{}: {why}", file.display()));
    let text = std::fs::read_to_string(&file).map_err(|error| broken(error.to_string()))?;
    trimmed(&text).map(Some).ok_or_else(|| broken("the file is empty".to_owned()))
}

/// Like `secret`, but a missing secret is an error.
pub fn required_secret(variable: &str, file: Option<&Path>) -> Result<SecretString> {
    secret(Some(variable), file)?.ok_or_else(|| {
        ErrorKind::Config.because(format!(
            "{variable} is not set for the daemon, which keeps the environment that it started \
             with; set the variable and run `ackmux daemon stop`, or name a file with the `…_file` setting"
        ))
    })
}

fn trimmed(text: &str) -> Option<SecretString> {
    Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).map(Into::into)
}

/// Whether `name` looks like the name of a variable. Error messages print the name, so a secret
/// that was pasted in its place must never pass.
pub(super) fn is_variable(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mixed = name.contains(char::is_lowercase) && name.contains(char::is_numeric);
    !name.is_empty() && name.chars().all(plain) && !(name.len() >= 30 && mixed)
}

pub fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Says why a secret must not be sent to `url`, or returns `None` if the URL is safe.
pub(super) fn url_fault(url: &Url) -> Option<&'static str> {
    if url.scheme() != "https" && !(url.scheme() == "http" && is_local(url)) {
        return Some("must be https, unless it is on this machine");
    }
    (!url.username().is_empty() || url.password().is_some()).then_some("cannot hold a login")
}
