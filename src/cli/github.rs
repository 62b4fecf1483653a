//! `ackmux github`: adds a repository, and shows the state of its tickets.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::Ctx;
use super::exit::Exit;
use super::output::{self, age, hint, line, note, stderr_line, table};
use super::settings::{SettingsEdit, absolute};
use crate::api::Client;
use crate::api::tickets::{CheckRepo, GithubStatus, RepoStatus, ShowGithub, TicketStatus};
use crate::config::{Config, Home, Repo};
use crate::model::{Check, Error, ErrorKind, Grade, Result};

/// How long to wait for a newly started daemon to finish its first poll.
const FIRST_POLL_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Check the token, the label and the clone, and add the repository to the settings
    Add(Box<Add>),
    /// Show the tickets, the last successful poll and the API quota
    Status,
}

#[derive(clap::Args, Serialize)]
pub struct Add {
    /// OWNER/NAME, HOST/OWNER/NAME, or the repository's URL
    repo: String,
    /// A local clone of the repository
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// The agent to start: a profile, or the NAME of an [agents.NAME] table in the settings
    #[arg(long, default_value = "claude")]
    agent: String,
    /// The issue label that starts an agent
    #[arg(long, default_value = "ackmux")]
    label: String,
    /// A user who may instruct the agents [default: anyone with write permission]
    #[arg(long = "user", value_name = "LOGIN", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    users: Vec<String>,
    /// Answer the agent's folder-trust dialog in this repository's worktrees
    #[arg(long)]
    trust: bool,
    /// Use this API address instead of the host's default
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// The environment variable that holds the token [default: GH_TOKEN, then `gh auth token`]
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// Read the token from this file
    #[arg(long, value_name = "FILE", conflicts_with = "token_env")]
    token_file: Option<PathBuf>,
    #[arg(skip)]
    socket: PathBuf,
}

#[derive(Serialize)]
struct Added {
    repo: String,
    ok: bool,
    /// False if a check failed, or if the repository was already in the settings.
    added: bool,
    checks: Vec<Check>,
}

pub async fn run(ctx: &Ctx, home: &Home, verb: Verb) -> Result<Exit> {
    match verb {
        Verb::Add(flags) => add(ctx, home, *flags).await,
        Verb::Status => {
            let status = status(&ctx.client).await?;
            ctx.out.show(&status, || show(&status));
            Ok(Exit::Done)
        }
    }
}

async fn add(ctx: &Ctx, home: &Home, mut flags: Add) -> Result<Exit> {
    let repo =
        Repo::try_from(flags.repo.clone()).map_err(|cause| ErrorKind::Usage.because(cause))?;
    (flags.repo, flags.dir, flags.socket) =
        (repo.to_string(), absolute(flags.dir)?, ctx.socket.clone());
    flags.token_file = flags.token_file.map(absolute).transpose()?;
    let edit = SettingsEdit::new(home, "[[github]]", &flags, |config| {
        config.github.iter().any(|other| other.repo == repo)
    })?;
    let (file, already_present) = (&edit.file, edit.already_present);
    let request = CheckRepo { config: edit.text(), repo: repo.to_string() };
    let checks: Vec<Check> = ctx.call_with_spinner(&request, &format!("checking {repo}")).await?;
    let ok = checks.iter().all(|check| check.status != Grade::Error);
    if ok {
        edit.save(ctx).await?;
    }
    let added = Added { repo: repo.to_string(), ok, added: ok && !already_present, checks };
    ctx.out.show(&added, || {
        output::checks(&added.checks);
        if already_present {
            note(&format!(
                "{repo} is in {} already; ackmux checked those settings, and your flags were not used: edit the file to change them",
                file.display()
            ));
        } else if ok {
            line(&format!("added {repo} to {}", file.display()));
            hint(&format!(
                "give an issue the label {:?}, and `ackmux github status` follows it",
                flags.label
            ));
            hint("only a running daemon polls; `ackmux service install` keeps one running");
        } else {
            stderr_line("nothing was added");
        }
    });
    Ok(if ok { Exit::Done } else { Exit::Failed })
}

async fn status(client: &Client) -> Result<GithubStatus> {
    let deadline = tokio::time::Instant::now() + FIRST_POLL_TIMEOUT;
    loop {
        let status: GithubStatus = client.call(&ShowGithub).await?;
        let has_polled =
            |repo: &RepoStatus| repo.status.last_good_poll.is_some() || repo.status.error.is_some();
        if status.repos.iter().all(has_polled) || tokio::time::Instant::now() >= deadline {
            return Ok(status);
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn summary(RepoStatus { repo, status: contact, unposted, .. }: &RepoStatus) -> String {
    let poll = contact
        .last_good_poll
        .map_or("no good poll yet".to_owned(), |at| format!("last good poll {} ago", age(at)));
    let quota =
        contact.quota.map(|quota| format!(", quota {} of {}", quota.remaining, quota.limit));
    let posts = if *unposted > 0 { format!(", {unposted} post(s) waiting") } else { String::new() };
    format!("{repo}: {poll}{}{posts}", quota.unwrap_or_default())
}

fn show(status: &GithubStatus) {
    if status.repos.is_empty() {
        stderr_line("no repository is set up; `ackmux github add REPO` adds one");
    }
    let print_error = |error: &Error| {
        note(&error.message);
        error.hints.iter().for_each(|text| hint(text));
    };
    for project in &status.repos {
        line(&summary(project));
        project
            .status
            .error
            .iter()
            .chain(&project.status.post_error)
            .chain(&project.status.warning)
            .for_each(print_error);
    }
    status.webhook.iter().for_each(|address| line(&format!("webhooks: http://{address}")));
    status.webhook_error.iter().for_each(print_error);
    let items: Vec<_> = status.repos.iter().flat_map(|project| &project.items).collect();
    let row = |item: &&TicketStatus| {
        [
            item.item.clone(),
            format!("{}{}", item.stage, if item.paused { " (paused)" } else { "" }),
            item.state.map_or("-".to_owned(), |state| state.to_string()),
            item.pending.to_string(),
            (item.failed + item.unknown).to_string(),
            item.pull.as_ref().map_or("-".to_owned(), ToString::to_string),
        ]
    };
    if !items.is_empty() {
        table(
            ["ITEM", "STAGE", "AGENT", "PENDING", "GIVEN UP", "PULL REQUEST"],
            items.iter().map(row),
        );
    }
    if items.iter().any(|item| item.failed > 0) {
        hint("`ackmux events --kind ticket` says why; `ackmux resend --failed` tries again");
    }
}

/// Returns `doctor`'s checks of the GitHub repositories and the webhook.
pub async fn checks(client: &Client, config: &Config) -> Vec<Check> {
    if config.github.is_empty() {
        return Vec::new();
    }
    let status = match status(client).await {
        Ok(status) => status,
        Err(error) => return vec![Check::of("github", Grade::Error, Err(error))],
    };
    let check = |project: &RepoStatus| {
        let error = project.status.error.clone().or_else(|| project.status.post_error.clone());
        let result = error.map_or(Ok(summary(project)), |error| {
            Err(Error { message: format!("{}; {error}", summary(project)), ..error })
        });
        Check::of("github", Grade::Error, result)
    };
    let hook = status.webhook_error.map(|error| Check::of("webhook", Grade::Error, Err(error)));
    let warnings = status.repos.iter().filter_map(|project| project.status.warning.clone());
    let warnings = warnings.map(|error| Check::of("github", Grade::Warning, Err(error)));
    status.repos.iter().map(check).chain(warnings).chain(hook).collect()
}
