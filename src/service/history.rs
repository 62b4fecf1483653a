//! Operations that read the agents' records.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::locate::{Located, Lookup};
use super::{Call, Handle, LONGEST_HOLD, Operation, Permission, Service};
use crate::api::Caller;
use crate::api::history::{Records, Search, ShowLog, ShowUsage};
use crate::history::{Scope, UsageQuery};
use crate::model::text::quoted;
use crate::model::time::time_zone;
use crate::model::{ErrorKind, LogPage, LogRange, Result, SearchResult, SessionId, UsageReport};
use crate::session::observe_conversation;
use crate::watch::LiveSession;

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<ShowLog>(), Operation::of::<Search>(), Operation::of::<ShowUsage>()];

const MAX_HITS: u32 = 10_000;
/// How often a waiting `ShowLog` looks whether the agent has moved to another conversation.
const CONVERSATION_RECHECK: Duration = Duration::from_millis(500);

impl Service {
    /// Finds out which conversation a running agent is in, if the store does not know yet or the
    /// agent names another.
    async fn catch_up_conversation(&self, live: &LiveSession) -> Result<()> {
        let stored = self.store().require_session(live.id)?.conversation;
        let named = live.transcript().and_then(|transcript| transcript.conversation());
        if !live.has_exited()
            && (stored.is_none() || named.is_some_and(|named| Some(named) != stored))
        {
            observe_conversation(self.store(), live).await?;
        }
        Ok(())
    }

    async fn scope(&self, caller: &Caller, records: Records) -> Result<Scope> {
        let scope = match records {
            Records::Session(mut target) => {
                if let Some(remote) = self.resolve_host_and_role(caller, &mut target).await? {
                    return Err(remote.local_only_error());
                }
                Scope::Sessions(self.directory.find_all(&target.socket, &target.target).await?)
            }
            Records::KnownSessions => Scope::KnownSessions,
            Records::Machine(env) => {
                Scope::Machine(env.unwrap_or_else(|| self.context.settings().config.environment()))
            }
        };
        if !matches!(scope, Scope::Sessions(_)) {
            self.directory.discover_everywhere().await;
        }
        for live in self.watcher.all().iter().filter(|live| scope.includes(Some(live.id))) {
            self.catch_up_conversation(live).await?;
        }
        Ok(scope)
    }

    /// Returns the session's only conversation whose name holds `part`.
    fn conversation_named(&self, session: SessionId, part: &str) -> Result<String> {
        let own =
            self.store().conversations()?.into_iter().filter(|known| known.session == session);
        let names: Vec<_> = own.map(|known| known.name).collect();
        match &names.iter().filter(|name| name.contains(part)).collect::<Vec<_>>()[..] {
            [name] => Ok((*name).clone()),
            found => Err(ErrorKind::NotFound
                .because(format!(
                    "{} of the session's conversations have {part:?} in their names",
                    found.len()
                ))
                .hint(format!("its conversations are: {}", names.join(", ")))),
        }
    }
}

fn needs(records: &Records) -> Vec<Permission> {
    match records {
        Records::Session(_) | Records::KnownSessions => vec![Permission::Read],
        // These are also the conversations that the user has kept away from ackmux.
        Records::Machine(_) => vec![Permission::Manage],
    }
}

impl Handle for ShowLog {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<LogPage> {
        let Self { target, conversation, range, hold } = self;
        let live = match service.locate(&call.caller, target, Lookup::Wait).await? {
            Located::Remote(remote) => return remote.log(service, conversation, range, hold).await,
            Located::Local(live) => live,
        };
        let chosen =
            conversation.map(|part| service.conversation_named(live.id, &part)).transpose()?;
        let hold = if matches!(range, LogRange::After(_)) { hold } else { Duration::ZERO };
        let deadline = Instant::now() + hold.min(LONGEST_HOLD);
        loop {
            service.catch_up_conversation(&live).await?;
            let (row, profile) = (service.store().require_session(live.id)?, live.profile());
            let session = row.shown_name().to_owned();
            let Some(root) = row.run.records.filter(|_| !profile.transcript.is_none()) else {
                return Err(ErrorKind::Refused
                    .because(format!("{session} has no transcript that ackmux can read"))
                    .hint(format!(
                        "`ackmux read {} --screen` shows its screen",
                        quoted(&session)
                    )));
            };
            let hold = deadline.saturating_duration_since(Instant::now()).min(CONVERSATION_RECHECK);
            let page = match chosen.as_ref().or(row.conversation.as_ref()) {
                Some(name) => {
                    service.history.log(&profile, live.id, &root, name, range.clone(), hold).await?
                }
                None => {
                    tokio::time::sleep(hold).await;
                    LogPage::default()
                }
            };
            if !page.entries.is_empty() || Instant::now() >= deadline {
                return Ok(LogPage { session, ..page });
            }
        }
    }
}

impl Handle for Search {
    fn needs(&self) -> Vec<Permission> {
        needs(&self.records)
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SearchResult> {
        if !(1..=MAX_HITS).contains(&self.most) {
            return Err(ErrorKind::Usage.because("a search returns from 1 to 10,000 hits"));
        }
        let scope = service.scope(&call.caller, self.records).await?;
        service.history.search(&self.words, scope, self.most as usize).await
    }
}

impl Handle for ShowUsage {
    fn needs(&self) -> Vec<Permission> {
        needs(&self.records)
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<UsageReport> {
        let zone = time_zone(self.zone.as_deref())?;
        let scope = service.scope(&call.caller, self.records).await?;
        let since = self.since.unwrap_or(Timestamp::MIN);
        service.history.usage(UsageQuery { scope, by: self.by, since, zone }).await
    }
}
