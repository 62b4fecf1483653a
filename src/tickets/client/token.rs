//! Finding the token for a tracker: in a variable, in a file, or for GitHub from `gh`.

use std::ffi::OsString;
use std::time::Duration;

use secrecy::SecretString;

use crate::config::{TrackedRepo, expand_tilde, secret};
use crate::model::{ErrorKind, Result, TrackerKind};
use crate::process::Run;

const DEADLINE: Duration = Duration::from_secs(20);

/// With `token_env` set, `gh` is not asked, because it may be logged in to another account.
fn may_ask_gh(tracked: &TrackedRepo) -> bool {
    tracked.repo.tracker == TrackerKind::Github && tracked.settings.token_env.is_none()
}

pub fn comes_from_gh(tracked: &TrackedRepo) -> bool {
    let own = secret(Some(tracked.token_variable()), tracked.settings.token_file.as_deref());
    may_ask_gh(tracked) && matches!(own, Ok(None))
}

pub async fn find(tracked: &TrackedRepo) -> Result<SecretString> {
    let (settings, variable, host) =
        (&tracked.settings, tracked.token_variable(), tracked.repo.server());
    if let Some(token) = secret(Some(variable), settings.token_file.as_deref())? {
        return Ok(token);
    }
    let none = |why: &str| {
        ErrorKind::Config
            .because(format!("there is no token: {variable} is not set for the daemon{why}"))
            .hint("the daemon keeps the environment that it started with; `ackmux daemon stop` ends it")
            .hint(match tracked.repo.tracker {
                TrackerKind::Github => "or set `token_file`; or log in with `gh auth login`, which counts only without `token_env`",
                _ => "or put the token in a file, and name that file with `token_file` or --token-file",
            })
    };
    if !may_ask_gh(tracked) {
        return Err(none(""));
    }
    let gh = settings.gh.as_deref().map_or("gh".into(), expand_tilde);
    let mut command: Vec<OsString> = vec![gh.into()];
    command.extend(["auth", "token", "--hostname", host].map(Into::into));
    let finished = Run { command: &command, deadline: DEADLINE, ..Run::default() }.finish().await;
    let finished = finished.map_err(|error| none(&format!(", and gh cannot be run: {error}")))?;
    match finished.stdout.trim() {
        token if token.is_empty() || finished.failure().is_some() => {
            Err(none(&format!(", and gh has no token for {host}")))
        }
        token => Ok(token.into()),
    }
}
