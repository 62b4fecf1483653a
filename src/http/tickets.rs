//! Routes about tickets.

use std::sync::Arc;

use axum::Json;
use serde_json::Value;

use super::{App, Body, Reply, Shared};
use crate::api::LongRequest;
use crate::api::tickets::{self, CheckRepo, GithubStatus, Item, Project, Replayed, Replied};
use crate::config::Config;
use crate::model::text::clean;
use crate::model::{ErrorKind, Result, TicketInputState};
use crate::tickets::ProjectRunner;
use crate::tickets::github;

pub async fn github_status(app: Shared) -> Reply<GithubStatus> {
    let desks = app.tickets.desks();
    let repos = desks.iter().filter_map(|desk| {
        Some(project(&app, desk, desk.policy.project.strip_prefix(github::PREFIX)?))
    });
    let webhook = app.tickets.webhook(github::PREFIX).transpose();
    Ok(Json(GithubStatus {
        repos: repos.collect::<Result<_>>()?,
        webhook_error: webhook.as_ref().err().cloned(),
        webhook: webhook.unwrap_or(None),
    }))
}

fn project(app: &App, desk: &ProjectRunner, repo: &str) -> Result<Project> {
    desk.source_tx(|source_tx| {
        let mut items = Vec::new();
        for ticket in source_tx.tickets()? {
            let session = source_tx
                .named_session(&ticket.name())?
                .and_then(|named_session| named_session.session);
            let count = |fates| source_tx.count(ticket.number, fates);
            items.push(Item {
                item: ticket.name(),
                state: session
                    .and_then(|id| app.sessions.watcher.get(id))
                    .map(|agent| agent.latest().state),
                pending: count(&[
                    TicketInputState::Held,
                    TicketInputState::Due,
                    TicketInputState::Sent,
                ])?,
                failed: count(&[TicketInputState::Lost])?,
                unknown: count(&[TicketInputState::Doubtful])?,
                url: ticket.url,
                stage: ticket.stage,
                paused: ticket.paused,
                branch: ticket.branch,
                pull: ticket.pulls.last().map(|pull| pull.url.clone()),
            });
        }
        Ok(Project {
            repo: repo.to_owned(),
            contact: desk.contact(),
            unposted: source_tx.unposted("")?,
            items,
        })
    })
}

pub async fn github_check(
    app: Shared,
    Body(errand): Body<LongRequest<CheckRepo>>,
) -> Reply<Option<Value>> {
    let CheckRepo { config, repo } = errand.request;
    let mut blocks = Config::parse(&app.home.config_file(), &config)?.github.into_iter();
    let block = blocks.find(|block| block.repo.to_string() == repo);
    let block = block
        .ok_or_else(|| ErrorKind::NotFound.because(format!("{repo} is not in the settings")))?;
    app.errand(errand.token, async move |app: Arc<App>| {
        Ok(github::check::run(&app.tickets, block).await)
    })
    .await
}

pub async fn reply(app: Shared, Body(request): Body<tickets::Reply>) -> Reply<Replied> {
    let (text, _) = clean(&request.text)?;
    let item = match &request.to {
        Some(target) => app.sessions.resolve_alias(target)?,
        None => app.tickets.at(&request.folder, request.mark.as_deref())?,
    };
    app.tickets.reply(&item, &request.token, &text)?;
    let posted = app
        .hold(request.hold, || app.tickets.is_posted(&item, &request.token), |posted| *posted)
        .await?;
    Ok(Json(Replied { item, posted }))
}

pub async fn replay(app: Shared, Body(target): Body<Option<String>>) -> Reply<Vec<Replayed>> {
    let name = target.map(|target| app.sessions.resolve_alias(&target)).transpose()?;
    let replayed = app.tickets.replay(name.as_deref())?.into_iter();
    Ok(Json(
        replayed
            .map(|(item, remark)| Replayed { item, kind: remark.kind, url: remark.link })
            .collect(),
    ))
}
