//! Operations on schedules.

use std::sync::Arc;

use jiff::Timestamp;

use super::locate::{Lookup, PaneCache};
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::Caller;
use crate::api::schedules::{AddSchedule, ListSchedules, RemoveSchedule};
use crate::model::text::clean;
use crate::model::{ErrorKind, Origin, Result, Schedule, SendOptions};
use crate::schedule::first_occurrence;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<AddSchedule>(),
    Operation::of::<ListSchedules>(),
    Operation::of::<RemoveSchedule>(),
];

impl Handle for AddSchedule {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Schedule]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Schedule> {
        let Self { id, target, text, command, recurrence, caller_pane } = self;
        let store = service.store();
        if let Some((earlier, _)) = store.schedule(&id)? {
            return Ok(earlier);
        }
        let (text, next_at) = (clean(&text)?.0, first_occurrence(&recurrence, Timestamp::now())?);
        let recipient =
            service.locate(&call.caller, target, Lookup::Send(&PaneCache::new(None))).await?;
        let options = SendOptions { command, ..SendOptions::default() };
        let (session_id, _) = service.check_text(&recipient, &text, options)?;
        let schedule = Schedule {
            id,
            // The store fills in the session's name whenever the schedule is read.
            session: String::new(),
            session_id,
            text,
            command,
            recurrence,
            next_at,
            last_message: None,
            sent: 0,
            skipped: 0,
        };
        store.add_schedule(&schedule, &service.origin(&call.caller, caller_pane, &[]).await)?;
        Ok(store.schedule(&schedule.id)?.map_or(schedule, |(stored, _)| stored))
    }
}

impl Handle for ListSchedules {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<Schedule>> {
        let mut schedules = service.store().schedules(Timestamp::MAX)?;
        if let Self(Some(target)) = self {
            let ids = service.locate_all(&call.caller, target).await?;
            schedules.retain(|(schedule, _)| ids.contains(&schedule.session_id));
        }
        Ok(schedules.into_iter().map(|(schedule, _)| schedule).collect())
    }
}

impl Handle for RemoveSchedule {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Schedule]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Schedule> {
        let Self(id) = self;
        let (schedule, origin) = service.store().schedule(&id)?.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("there is no schedule {id}"))
                .hint("`ackmux schedule list` shows the schedules; `ackmux cancel ID` takes back a message of `send --in`")
        })?;
        let added_by = match origin {
            Origin::Local { sender } => sender.and_then(|sender| sender.session),
            _ => None,
        };
        if matches!(call.caller, Caller::Agent(me) if me.is_none() || me != added_by) {
            return Err(
                ErrorKind::Forbidden.because("that schedule is not one that you have added")
            );
        }
        service.store().remove_schedule(&id).map(|()| schedule)
    }
}
