//! Gives a name to an agent that ackmux did not start.

use std::sync::Arc;

use super::{Lifecycle, names};
use crate::model::text::quoted;
use crate::model::{
    ErrorKind, EventKind, EventOutcome, LifecycleState, NamedSession, RequestId, Result,
};
use crate::session::exited_error;
use crate::store::NewEvent;
use crate::watch::LiveSession;

impl Lifecycle {
    /// Names a running agent. If an adopted session that has exited had this name, the agent takes
    /// over that session's queue.
    pub async fn adopt(&self, live: &Arc<LiveSession>, name: &str, protect: bool) -> Result<()> {
        names::check(name)?;
        let (pane, row) = (&live.run.pane, self.context.store.require_session(live.id)?);
        let _name_lock = self.names.lock_name(name).await;
        match &row.named_session {
            _ if live.has_exited() => return Err(exited_error(&row.name)),
            Some(named_session) if named_session.name == name => {
                let store = &self.context.store;
                return store
                    .update_named_session(name, |same| same.protected |= protect)
                    .map(drop);
            }
            Some(NamedSession { site: Some(_), .. }) => {
                return Err(ErrorKind::Refused
                    .because(format!(
                        "{} is a spawned session, so it cannot be adopted under another name",
                        row.name
                    ))
                    .hint(format!(
                        "`ackmux rename {} {}` renames it",
                        quoted(&row.name),
                        quoted(name)
                    )));
            }
            _ => {}
        }
        self.refresh_name_holder(name).await?;
        if let Some(dead) = self.exited_name_holder(name)? {
            if dead.site.is_some() {
                let error = names::taken(name, "a spawned session that has exited");
                return Err(error.hint(format!(
                    "`ackmux rm {}` removes that session and frees the name",
                    quoted(name)
                )));
            }
            if let Some(id) = dead.session {
                self.delivery.drained(id).await;
            }
        }
        self.check_no_agent_named(name, pane).await?;
        let named_session = NamedSession {
            name: name.to_owned(),
            session: Some(live.id),
            token: RequestId::generate(),
            lifecycle: LifecycleState::Running,
            protected: protect,
            site: None,
            first_name: None,
            resumes: None,
            resume_unverified: false,
            spawned: None,
            team: None,
        };
        live.tmux().tag(pane, &named_session.process_tag()).await?;
        self.context.store.put_named_session(&named_session)?;
        live.forget_name_and_location();
        self.context.log(
            live.id,
            &NewEvent::action(
                EventKind::Adopt,
                EventOutcome::Adopted,
                EventOutcome::Adopted,
                format!("the session was called {} before", row.name),
            ),
        );
        self.delivery.wake(live);
        live.refresh().await;
        Ok(())
    }
}
