//! Finding the token for GitHub: in a variable, in a file, or from `gh`.

use std::ffi::OsString;
use std::time::Duration;

use secrecy::SecretString;

use crate::config::{GithubSettings, expand_tilde, secret};
use crate::model::{ErrorKind, Result};
use crate::process::Run;

const DEADLINE: Duration = Duration::from_secs(20);

pub async fn find(settings: &GithubSettings) -> Result<SecretString> {
    let variable = settings.token_variable();
    if let Some(token) = secret(Some(variable), settings.token_file.as_deref())? {
        return Ok(token);
    }
    let none = |why: &str| {
        ErrorKind::Config
            .because(format!("there is no token: {variable} is not set for the daemon{why}"))
            .hint("the daemon keeps the environment that it started with; `ackmux daemon stop` ends it")
            .hint("or set `token_file`; or leave out `token_env`, and log in with `gh auth login`")
    };
    // With `token_env` set, do not fall back to `gh`, which may be logged in to another account.
    if settings.token_env.is_some() {
        return Err(none(""));
    }
    let gh = settings.gh.as_deref().map_or("gh".into(), expand_tilde);
    let mut command: Vec<OsString> = vec![gh.into()];
    command.extend(["auth", "token", "--hostname", &settings.repo.host].map(Into::into));
    let finished = Run { command: &command, deadline: DEADLINE, ..Run::default() }.finish().await;
    let finished = finished.map_err(|error| none(&format!(", and gh cannot be run: {error}")))?;
    match finished.stdout.trim() {
        token if token.is_empty() || finished.failure().is_some() => {
            Err(none(&format!(", and gh has no token for {}", settings.repo.host)))
        }
        token => Ok(token.into()),
    }
}
