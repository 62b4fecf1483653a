//! Checking a `[[github]]` block with the daemon's own environment: the token, the label, the clone
//! and the agent.

use std::sync::Arc;

use super::http::Api;
use super::wire::{Label, Repository};
use crate::config::GithubSettings;
use crate::git::Git;
use crate::model::text::quoted;
use crate::model::{Check, Environment, ErrorKind, Grade, Result};
use crate::tickets::Tickets;

pub async fn run(tickets: &Tickets, settings: GithubSettings) -> Vec<Check> {
    let (clone, repo) = (super::policy(tickets, &settings).clone, settings.repo.clone());
    let agent =
        tickets.context.settings().profile_of(&settings.agent).map(|_| settings.agent.clone());
    let api = Api::new(settings, Arc::default());
    let mut checks = vec![Check::of("token", Grade::Error, token(&api).await)];
    if checks[0].status == Grade::Ok {
        checks.push(Check::of("label", Grade::Warning, label(&api).await));
    }
    let folder = clone.display();
    let is_repo = |remote: &String| super::is_address_of(remote, &repo);
    checks.push(match Git::new(Environment::current()).remotes(&clone).await {
        Ok(remotes) if remotes.iter().any(is_repo) => {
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
    checks.push(Check::of("agent", Grade::Error, agent));
    checks
}

async fn token(api: &Api) -> Result<String> {
    let Repository { full_name, permissions, .. } = api.get(api.url("", &[])).await?;
    match permissions {
        Some(rights) if !rights.push && api.settings.users.is_none() => Err(ErrorKind::Refused
            .because(format!(
                "the token's account cannot write to {full_name}, so it cannot look up who has write permission"
            ))
            .hint("use another token, or name who may steer with --user")),
        _ => Ok(format!("it can read {full_name}")),
    }
}

async fn label(api: &Api) -> Result<String> {
    let GithubSettings { label, repo, .. } = &api.settings;
    let found: Option<Label> = api.find(api.url("labels", &[label])).await?;
    found.map(|_| label.clone()).ok_or_else(|| {
        ErrorKind::NotFound
            .because(format!("{repo} has no label {label:?} yet"))
            .hint(format!("`gh label create {} --repo {repo}` makes it", quoted(label)))
    })
}
