//! The overview that the web page follows.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Call, Handle, LONGEST_HOLD, Operation, Permission, Service};
use crate::api::overview::{
    MessageSummary, Overview, PullRequestStatus, SessionDetails, SessionSummary, WatchOverview,
};
use crate::model::{EventFilter, EventKind, Result, SessionId, SessionState, TicketKind, digest};
use crate::runtime::Commits;
use crate::store::{RecentRow, SessionRow};

pub const OPERATIONS: &[Operation] = &[Operation::of::<WatchOverview>()];

/// The pause after a commit. One delivery commits many times, and is slower if each commit is read.
const AFTER_COMMIT: Duration = Duration::from_millis(60);
/// How often to look for the changes that come with no commit: new agents, costs and diff sizes.
const RECHECK: Duration = Duration::from_secs(2);
const ASK_HOSTS_EVERY: Duration = Duration::from_secs(1);
const RECENT_MESSAGES: u32 = 50;

/// Sorts the sessions that need a person first, and those that have exited last.
fn rank(summary: &SessionSummary) -> impl Ord + use<> {
    let session = &summary.session;
    (
        Reverse(summary.needs_person || summary.lost_messages > 0),
        session.is_out_of_reach() || session.state == SessionState::Exited,
        Reverse(session.unread),
        summary.shown_name.clone(),
    )
}

impl Service {
    /// The sessions of every tmux server and every host, as last seen. It asks neither tmux nor
    /// another host, so it is cheap enough to run after each commit.
    pub fn session_summaries(&self) -> Result<Vec<SessionSummary>> {
        let (rows, notices) = self.listed_rows(|_| true)?;
        let own = rows.into_iter().map(|row| self.describe(row, &notices));
        let mut all: Vec<_> = own.map(SessionSummary::from).collect();
        if self.fleet.settings().is_some() {
            for host in self.fleet.hosts()? {
                all.extend(self.last_known_sessions(&host)?.into_iter().map(SessionSummary::from));
            }
        }
        all.sort_by_cached_key(rank);
        Ok(all)
    }

    fn session_details(&self, id: SessionId) -> Result<SessionDetails> {
        let summarize = |RecentRow { receipt, start, record }| MessageSummary {
            next_step: receipt.next_step(),
            why: receipt.why(),
            entry: record,
            receipt,
            start,
        };
        let recent = self.store().recent_and_noticed(id, RECENT_MESSAGES)?;
        let row = self.store().require_session(id).ok();
        Ok(SessionDetails {
            id,
            messages: recent.into_iter().rev().map(summarize).collect(),
            merge: self.store().latest_merge(id)?,
            pull_request: row.map_or(Ok(None), |row| self.pull_request_of(&row))?,
        })
    }

    fn pull_request_of(&self, row: &SessionRow) -> Result<Option<PullRequestStatus>> {
        let Some(named) = row.named_session.as_ref().filter(|named| named.worktree().is_some())
        else {
            return Ok(None);
        };
        let ticket = self.store().open_ticket_of(&named.token)?;
        if let Some(ticket) = ticket.filter(|ticket| ticket.kind == TicketKind::PullRequest) {
            return Ok(Some(PullRequestStatus {
                url: ticket.url.into(),
                stage: Some(ticket.stage),
            }));
        }
        let (mut opened, _) = self.store().events(&EventFilter {
            sessions: vec![row.id],
            kinds: vec![EventKind::PullRequest],
            limit: Some(1),
            ..EventFilter::default()
        })?;
        Ok(opened
            .pop()
            .and_then(|event| event.why)
            .map(|url| PullRequestStatus { url, stage: None }))
    }

    fn overview(&self, session: Option<SessionId>) -> Result<Overview> {
        let sessions = self.session_summaries()?;
        let details = session.map(|id| self.session_details(id)).transpose()?;
        let content = serde_json::to_vec(&(&sessions, &details)).unwrap_or_default();
        Ok(Overview { digest: digest(content, 8), sessions, details })
    }

    /// Finds the agents that people have started, unless another request has just done so.
    async fn discover_if_due(&self) {
        let mut last = self.last_discovery.lock().await;
        if last.is_none_or(|last| last.elapsed() >= RECHECK) {
            self.directory.discover_everywhere().await;
            *last = Some(Instant::now());
        }
    }
}

impl Handle for WatchOverview {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Overview> {
        // A device that can only read cannot answer a dialog, so it must not keep a push back.
        let _viewer =
            (self.looking && !call.caller.is_read_only()).then(|| service.web.viewers.add());
        let open_session = self.session.and_then(|id| service.watcher.get(id));
        let _awaited = open_session.map(|live| live.mark_awaited());
        let deadline = Instant::now() + self.hold.min(LONGEST_HOLD);
        let mut commits = Commits::new(service.store(), AFTER_COMMIT);
        if self.known.is_empty() {
            service.discover_if_due().await;
        }
        let changed = async {
            loop {
                let overview = service.overview(self.session)?;
                let left = deadline.saturating_duration_since(Instant::now());
                if overview.digest != self.known || left.is_zero() {
                    return Ok(overview);
                }
                commits.wait(Some(left.min(RECHECK))).await;
            }
        };
        let discover = async {
            loop {
                service.discover_if_due().await;
                tokio::time::sleep(RECHECK).await;
            }
        };
        // Another host reports its sessions only every few seconds, unless it is asked.
        let is_remote =
            self.session.map_or(Ok(None), |id| service.store().remote_address(id))?.is_some();
        let ask_hosts = async {
            loop {
                tokio::time::sleep(ASK_HOSTS_EVERY).await;
                drop(service.fleet.refresh().await);
            }
        };
        tokio::select! {
            overview = changed => overview,
            never = ask_hosts, if is_remote => never,
            never = discover => never,
        }
    }
}
