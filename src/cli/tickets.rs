//! `ackmux tickets`: shows the repositories of the trackers, and the state of their tickets.

use std::time::Duration;

use super::Ctx;
use super::exit::Exit;
use super::output::{age, hint, line, note, stderr_line, table};
use crate::api::Client;
use crate::api::tickets::{CheckRepo, RepoStatus, ShowTickets, TicketStatus, TrackerReports};
use crate::config::{Config, Home, read_text};
use crate::model::{Check, Error, Grade, Result, TrackerKind};

/// How long to wait for a newly started daemon to finish its first poll.
const FIRST_POLL_TIMEOUT: Duration = Duration::from_secs(5);

pub async fn run(ctx: &Ctx) -> Result<Exit> {
    let reports = reports(&ctx.client, &TrackerKind::ALL).await?;
    ctx.out.show(&reports, || show(&reports, &TrackerKind::ALL));
    Ok(Exit::Done)
}

/// Runs a command such as `ackmux gitea status`.
pub async fn status(ctx: &Ctx, tracker: TrackerKind) -> Result<Exit> {
    let reports = reports(&ctx.client, &[tracker]).await?;
    ctx.out.show(reports.of(tracker), || show(&reports, &[tracker]));
    Ok(Exit::Done)
}

/// Asks for the reports, and waits a little for the first poll of these trackers' repositories.
async fn reports(client: &Client, trackers: &[TrackerKind]) -> Result<TrackerReports> {
    let deadline = tokio::time::Instant::now() + FIRST_POLL_TIMEOUT;
    loop {
        let reports: TrackerReports = client.call(&ShowTickets).await?;
        let has_polled =
            |repo: &RepoStatus| repo.status.last_good_poll.is_some() || repo.status.error.is_some();
        if trackers.iter().flat_map(|tracker| &reports.of(*tracker).repos).all(has_polled)
            || tokio::time::Instant::now() >= deadline
        {
            return Ok(reports);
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

fn show(reports: &TrackerReports, trackers: &[TrackerKind]) {
    let repos = || trackers.iter().flat_map(|tracker| &reports.of(*tracker).repos);
    if repos().next().is_none() {
        let commands: Vec<_> =
            trackers.iter().map(|tracker| format!("`ackmux {tracker} add REPO`")).collect();
        stderr_line(&format!("no repository is set up; {} adds one", commands.join(" or ")));
    }
    let print_error = |error: &Error| {
        note(&error.message);
        error.hints.iter().for_each(|text| hint(text));
    };
    for tracker in trackers {
        let report = reports.of(*tracker);
        let prefix = if trackers.len() > 1 { format!("{tracker}:") } else { String::new() };
        for repo @ RepoStatus { status, .. } in &report.repos {
            line(&format!("{prefix}{}", summary(repo)));
            status
                .error
                .iter()
                .chain(&status.post_error)
                .chain(&status.warning)
                .for_each(print_error);
        }
        if let Some(address) = report.webhook {
            line(format!("{prefix} webhooks: http://{address}").trim_start());
        }
        report.webhook_error.iter().for_each(print_error);
    }
    let items: Vec<_> = repos().flat_map(|repo| &repo.items).collect();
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

/// Returns `doctor`'s checks of the repositories and the webhook listeners.
pub async fn checks(client: &Client, home: &Home, config: &Config) -> Vec<Check> {
    if config.tracked_repos().next().is_none() {
        return Vec::new();
    }
    let reports = match reports(client, &TrackerKind::ALL).await {
        Ok(reports) => reports,
        Err(error) => return vec![Check::of("tickets", Grade::Error, Err(error))],
    };
    let mut checks = Vec::new();
    for tracker in TrackerKind::ALL {
        let (name, report) = (tracker.to_string(), reports.of(tracker));
        for repo @ RepoStatus { status, .. } in &report.repos {
            let error = status.error.clone().or_else(|| status.post_error.clone());
            let result = error.map_or(Ok(summary(repo)), |error| {
                Err(Error { message: format!("{}; {error}", summary(repo)), ..error })
            });
            checks.push(Check::of(&name, Grade::Error, result));
            if status.error.is_none() {
                checks.extend(
                    set_up_problems(client, home, tracker, &repo.repo).await.unwrap_or_default(),
                );
            }
            checks.extend(
                status.warning.clone().map(|error| Check::of(&name, Grade::Warning, Err(error))),
            );
        }
        checks.extend(
            report
                .webhook_error
                .clone()
                .map(|error| Check::of("webhook", Grade::Error, Err(error))),
        );
    }
    checks
}

/// Repeats the checks of `add` that no poll makes, and returns those that fail. The choice of the token's
/// account is the user's own, so `doctor` does not warn of it again.
async fn set_up_problems(
    client: &Client,
    home: &Home,
    tracker: TrackerKind,
    repo: &str,
) -> Result<Vec<Check>> {
    let config = read_text(&home.config_file())?.unwrap_or_default();
    let mut checks = client.call(&CheckRepo { config, tracker, repo: repo.to_owned() }).await?;
    checks.retain(|check| check.status != Grade::Ok && check.name != "account");
    Ok(checks)
}
