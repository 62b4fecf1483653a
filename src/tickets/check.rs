//! Checking a repository's settings with the daemon's own environment: the token, its account, the
//! label, the clone and the agent.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Tickets;
use super::client::Api;
use super::poll::is_same_user;
use super::tracker::{Tracker, with_tracker};
use crate::config::TrackedRepo;
use crate::git::Git;
use crate::model::text::quoted;
use crate::model::{Check, Environment, Error, ErrorKind, Grade, Reaction, Result, TrackerKind};

impl Tickets {
    pub async fn check(&self, tracked: TrackedRepo) -> Vec<Check> {
        let (clone, repo) = (self.home.resolve_path(&tracked.settings.dir), tracked.repo.clone());
        let agent = tracked.settings.agent.clone();
        let api = Api::new(tracked, Arc::default());
        let mut checks = with_tracker!(api, |tracker| Box::pin(check_tracker(&tracker)).await);
        let folder = clone.display();
        checks.push(match Git::new(Environment::current()).remotes(&clone).await {
            Ok(remotes) if remotes.iter().any(|remote| repo.matches_remote_path(remote)) => {
                Check::of("clone", Grade::Ok, Ok(folder.to_string()))
            }
            Ok(_) => Check::of(
                "clone",
                Grade::Warning,
                Err(ErrorKind::Config.because(format!("no remote of {folder} is {repo}"))),
            ),
            Err(error) => {
                let error = ErrorKind::Config
                    .because(format!("{folder} is not a clone with a commit: {error}"));
                Check::of("clone", Grade::Error, Err(error.hint("name the clone with --dir")))
            }
        });
        let profile = self.context.settings().profile_of(&agent).map(drop);
        checks.push(Check::of("agent", Grade::Error, profile.map(|()| agent)));
        checks
    }
}

async fn check_tracker(tracker: &impl Tracker) -> Vec<Check> {
    let mut checks = vec![Check::of("token", Grade::Error, token(tracker).await)];
    if checks[0].status == Grade::Ok {
        checks.extend(account(tracker.api()).await);
        checks.extend(
            posting(tracker).await.map(|error| Check::of("posting", Grade::Warning, Err(error))),
        );
        checks.extend(
            users(tracker).await.map(|error| Check::of("users", Grade::Warning, Err(error))),
        );
        checks.push(Check::of("label", Grade::Warning, label(tracker).await));
    }
    checks
}

/// Makes the requests that a poll needs. The repository's own `permissions` prove nothing, because they
/// are all false for the token of a GitHub App.
async fn token(tracker: &impl Tracker) -> Result<String> {
    let api = tracker.api();
    api.get::<IgnoredAny>(api.url("", &[])).await?;
    let now = jiff::Timestamp::now();
    api.get::<IgnoredAny>(tracker.changed_issues(now)).await?;
    api.get::<IgnoredAny>(tracker.changed_pulls(now)).await?;
    if api.settings().users.is_none() {
        tracker.can_write(api.repo().owner()).await.map_err(|error| match error.kind {
            ErrorKind::Refused => Error {
                message: format!("the token cannot look up who has write permission: {error}"),
                hints: vec![format!(
                    "name who may instruct the agents with --user, or use the token of {}",
                    if api.repo().tracker == TrackerKind::Gitea {
                        "an admin of the repository"
                    } else {
                        "an account with write permission"
                    }
                )],
                ..error
            },
            _ => error,
        })?;
    }
    Ok(format!("it can read {}", api.repo()))
}

#[derive(Deserialize)]
struct Account {
    /// GitHub's and Gitea's name for it.
    login: Option<String>,
    /// GitLab's name for it.
    username: Option<String>,
}

/// Warns if the token seems to be the user's own. Returns `None` if the tracker names no account, as for
/// an app's token.
async fn account(api: &Api) -> Option<Check> {
    let Account { login, username } = api.get(api.server_url(&["user"])).await.ok()?;
    let (login, tracker) = (login.or(username)?, api.repo().tracker.title());
    let mut people =
        api.settings().users.iter().flatten().map(String::as_str).chain([api.repo().owner()]);
    let result = if api.has_token_from_gh() || people.any(|person| is_same_user(person, &login)) {
        Err(ErrorKind::Config
            .because(format!(
                "ackmux will post as {login}, and {tracker} notifies nobody of their own comments, so {login} will not hear when an agent waits or answers"
            ))
            .hint("to be notified, give ackmux the token of a second account"))
    } else {
        Ok(format!(
            "ackmux will post as {login}; {tracker} notifies only other accounts of those posts"
        ))
    };
    Some(Check::of("account", Grade::Warning, result))
}

/// Tries a reaction on an issue that cannot exist. A tracker checks the token's scopes first, so only a
/// token that may not write is refused.
async fn posting(tracker: &impl Tracker) -> Option<Error> {
    let error = tracker.react("issues/0", Reaction::Stored).await.err()?;
    let message = format!("the token may not post: {error}");
    (error.kind == ErrorKind::Refused).then_some(Error { message, ..error })
}

/// Finds a name in `users` that the server does not know. A token that may not read users finds none.
async fn users(tracker: &impl Tracker) -> Option<Error> {
    for user in tracker.api().settings().users.iter().flatten() {
        if !tracker.has_user(user.trim_start_matches('@')).await.ok()? {
            let server = tracker.api().repo().server();
            return Some(
                ErrorKind::NotFound
                    .because(format!("{server} has no user {user:?}, whom `users` lists")),
            );
        }
    }
    None
}

async fn label(tracker: &impl Tracker) -> Result<String> {
    let (label, repo) = (&tracker.api().settings().label, tracker.api().repo());
    let how = match repo.tracker {
        TrackerKind::Github => {
            format!("`gh label create {} --repo {repo}` makes it", quoted(label))
        }
        TrackerKind::Gitea => format!(
            "make it at {}/labels; a label of the organisation works too, but the token sees it only with read permission for `organization`",
            repo.page()
        ),
        TrackerKind::Gitlab => format!("make it at {}/-/labels", repo.page()),
    };
    match tracker.has_label().await? {
        true => Ok(label.clone()),
        false => {
            Err(ErrorKind::NotFound.because(format!("{repo} has no label {label:?} yet")).hint(how))
        }
    }
}
