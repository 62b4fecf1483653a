//! Reading the event log.

use std::sync::Arc;
use std::time::Duration;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{EventPage, ListEvents};
use crate::model::{EventFilter, Result};

pub const OPERATIONS: &[Operation] = &[Operation::of::<ListEvents>()];

const DISCOVER_EVERY: Duration = Duration::from_secs(2);

impl Handle for ListEvents {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<EventPage> {
        let mut filter = self.filter;
        if let Some(id) = &filter.message {
            service.store().receipt(id)?;
        }
        if let Some(target) = self.target {
            filter.sessions = service.locate_all(&call.caller, target).await?;
        }
        let read = || service.store().events(&filter);
        // An agent that a person has started causes no event until ackmux has found it.
        let discover = async {
            loop {
                tokio::time::sleep(DISCOVER_EVERY).await;
                service.directory.discover_everywhere().await;
            }
        };
        let (events, after) = tokio::select! {
            page = service.wait_until(self.hold, read, |(events, _)| !events.is_empty()) => page?,
            never = discover, if self.discover => never,
        };
        Ok(EventPage { events, next: EventFilter { after: Some(after), limit: None, ..filter } })
    }
}
