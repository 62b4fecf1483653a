//! Operations on tickets.

use std::sync::Arc;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::tickets::{
    CheckRepo, PostReply, Replay, Replayed, Replied, RepoStatus, ShowGithub, ShowTickets,
    TicketStatus, TrackerReport, TrackerReports,
};
use crate::config::Config;
use crate::model::text::clean;
use crate::model::{Check, ErrorKind, Result, TicketInputState, TrackerKind};
use crate::tickets::ProjectRunner;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<ShowTickets>(),
    Operation::of::<ShowGithub>(),
    Operation::of::<CheckRepo>(),
    Operation::of::<PostReply>(),
    Operation::of::<Replay>(),
];

impl Service {
    /// Returns the name of the ticket that a target stands for, or that its session works on.
    fn ticket_named(&self, target: &str) -> Result<String> {
        let name = self.directory.resolve_alias(target)?;
        let ticket = self
            .store()
            .named_session(&name)?
            .map(|named| self.store().open_ticket_of(&named.token));
        Ok(ticket.transpose()?.flatten().map_or(name, |ticket| ticket.name()))
    }
}

impl Handle for ShowGithub {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<TrackerReport> {
        report(service, TrackerKind::Github)
    }
}

impl Handle for ShowTickets {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<TrackerReports> {
        let [github, gitea, gitlab] = TrackerKind::ALL.map(|tracker| report(service, tracker));
        Ok(TrackerReports { github: github?, gitea: gitea?, gitlab: gitlab? })
    }
}

fn report(service: &Service, tracker: TrackerKind) -> Result<TrackerReport> {
    let mut runners = service.tickets.runners();
    runners.retain(|runner| runner.tracked.repo.tracker == tracker);
    let webhook = service.tickets.webhook(tracker).transpose();
    Ok(TrackerReport {
        repos: runners.iter().map(|runner| repo_status(service, runner)).collect::<Result<_>>()?,
        webhook_error: webhook.as_ref().err().cloned(),
        webhook: webhook.unwrap_or(None),
    })
}

fn repo_status(service: &Service, runner: &ProjectRunner) -> Result<RepoStatus> {
    runner.source_tx(|source_tx| {
        let mut items = Vec::new();
        for ticket in source_tx.tickets()? {
            let session =
                source_tx.session_of(&ticket)?.and_then(|named_session| named_session.session);
            let count = |states| source_tx.count_inputs(ticket.number, states);
            items.push(TicketStatus {
                item: ticket.name(),
                state: session
                    .and_then(|id| service.watcher.get(id))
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
        Ok(RepoStatus {
            repo: runner.tracked.repo.to_string(),
            status: runner.status(),
            unposted: source_tx.unposted("")?,
            items,
        })
    })
}

impl Handle for CheckRepo {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<Check>> {
        let Self { config, tracker, repo } = self;
        let config = Config::parse(&service.home.config_file(), &config)?;
        let block = config
            .tracked_repos()
            .find(|block| block.repo.project() == format!("{tracker}:{repo}"));
        let block = block
            .ok_or_else(|| ErrorKind::NotFound.because(format!("{repo} is not in the settings")))?;
        Ok(service.tickets.check(block).await)
    }
}

impl Handle for PostReply {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Replied> {
        let (text, _) = clean(&self.text)?;
        let item = match &self.to {
            Some(target) => service.ticket_named(target)?,
            None => service.tickets.name_for_caller(&self.folder, self.mark.as_deref())?,
        };
        service.tickets.reply(&item, &self.token, &text)?;
        let is_posted = || service.tickets.is_posted(&item, &self.token);
        let posted = service.wait_until(self.hold, is_posted, |posted| *posted).await?;
        Ok(Replied { item, posted })
    }
}

impl Handle for Replay {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<Replayed>> {
        let name = self.0.map(|target| service.ticket_named(&target)).transpose()?;
        let replayed = service.tickets.replay(name.as_deref())?.into_iter();
        Ok(replayed
            .map(|(item, input)| Replayed { item, kind: input.kind, url: input.link })
            .collect())
    }
}
