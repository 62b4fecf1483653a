//! Operations that pick several sessions at once, and that set their tags.

use std::sync::Arc;

use super::locate::Lookup;
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::SessionInfo;
use crate::api::fleet::ShowFleet;
use crate::api::selection::{CallerProcess, SelectSessions, Selection, SessionFilter, SetTags};
use crate::model::{ErrorKind, Result, SessionId, tags};
use crate::store::SessionRow;

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<SelectSessions>(), Operation::of::<SetTags>()];

impl Service {
    /// Returns the session of the agent that has run a command, or `None` if a person has.
    pub(super) async fn calling_agent(&self, caller: CallerProcess) -> Result<Option<SessionId>> {
        let settings = self.context.settings();
        let mut shared =
            settings.profiles.iter().filter_map(|profile| profile.launch.shared.as_ref());
        let conversation =
            shared.find_map(|shared| caller.env.get(&shared.conversation_variable)?.to_str());
        // A background server that several agents share (`launch.shared`) inherits the pane of the
        // agent that started it, so that pane does not identify the caller.
        let pane = caller.pane.filter(|_| conversation.is_none());
        if let Some(pane) = pane {
            let sessions = self.watcher.on_server(&pane.socket);
            if let Some(live) = sessions.iter().find(|live| live.run.pane.id == pane.pane) {
                return Ok(Some(live.id));
            }
        }
        Ok(self.directory.agent_of_process(caller.pid, conversation).await?.map(|row| row.id))
    }
}

impl Handle for SelectSessions {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<String>> {
        let Self { socket, selection, caller } = self;
        let (wanted, filter) = match selection {
            Selection::List(list) => return split_list(service, call, &socket, list).await,
            Selection::All(filter) => (None, filter),
            Selection::Tagged(wanted, filter) => (Some(tags::normalized(&wanted)?), filter),
        };
        service.directory.refresh_server(&socket).await?;
        let mut rows = service.store().sessions()?;
        let is_running =
            |row: &SessionRow| service.watcher.get(row.id).is_some_and(|live| !live.has_exited());
        rows.retain(|row| {
            row.run.pane.socket == socket && (is_running(row) || row.named_session.is_some())
        });
        // A mistyped tag must not pass for a tag whose sessions have nothing to do.
        if let Some(tag) =
            wanted.iter().flatten().find(|tag| !rows.iter().any(|row| row.tags.contains(tag)))
        {
            return Err(ErrorKind::NotFound
                .because(format!("no session has the tag {tag}"))
                .hint("`ackmux list` shows the tags, and `ackmux tag TARGET TAG` adds one"));
        }
        let me = match caller {
            Some(caller) => service.calling_agent(caller).await?,
            None => None,
        };
        let is_selected = |row: &SessionRow| {
            let fits = match filter {
                SessionFilter::Running => is_running(row),
                SessionFilter::Named => row.named_session.is_some(),
                SessionFilter::Exited => !is_running(row),
            };
            let is_wanted = match &wanted {
                Some(wanted) => wanted.iter().any(|tag| row.tags.contains(tag)),
                // A program that was only declared to be an agent may be a shell or a database.
                None => row.run.detected || !is_running(row),
            };
            fits && is_wanted && Some(row.id) != me
        };
        let target = |row: SessionRow| match row.named_session {
            Some(_) => row.name,
            None => row.run.pane.id.to_string(),
        };
        Ok(rows.into_iter().filter(is_selected).map(target).collect())
    }
}

/// A session's name may contain commas, so a list that is such a name stays one target.
async fn split_list(
    service: &Arc<Service>,
    call: &Call,
    socket: &std::path::Path,
    list: String,
) -> Result<Vec<String>> {
    let parts: Vec<_> = list.split(',').collect();
    let on_other_hosts = ShowFleet { fresh: false }.run(service, call).await?.sessions;
    if on_other_hosts.iter().any(|session| session.name == list)
        || service.directory.is_local_target(socket, &list).await.unwrap_or(false)
    {
        return Ok(vec![list]);
    } else if parts.contains(&"") {
        return Err(ErrorKind::Usage
            .because("a target is empty")
            .hint("`ackmux list` shows the agents"));
    }
    let mut targets: Vec<String> = Vec::new();
    for part in parts {
        targets.extend((!targets.iter().any(|known| known == part)).then(|| part.to_owned()));
    }
    Ok(targets)
}

impl Handle for SetTags {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SessionInfo> {
        let live = service.locate_here(&call.caller, self.target, Lookup::Inspect).await?;
        let (mut all, remove) =
            (service.store().require_session(live.id)?.tags, tags::normalized(&self.remove)?);
        all.extend(self.add);
        all.retain(|tag| !remove.contains(tag));
        service.store().set_tags(live.id, &tags::normalized(&all)?)?;
        service.session_info(live.id)
    }
}
