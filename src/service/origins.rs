//! Operations for an outside program that bridges some other channel. Such a program is called an
//! origin.

use std::sync::Arc;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::origins::{AcknowledgeUpdates, ListUpdates, SendFromOrigin};
use crate::model::{ErrorKind, Origin, OriginUpdate, Receipt, Result};

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<SendFromOrigin>(),
    Operation::of::<ListUpdates>(),
    Operation::of::<AcknowledgeUpdates>(),
];

impl Handle for SendFromOrigin {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<Receipt>> {
        let (name, mut message) = (origin_name(&self.origin)?, self.message);
        // Two origins may use the same keys, so the stored key has the origin's name.
        let key = message.key.take();
        message.key = key.as_ref().map(|key| format!("{name}/{key}"));
        let receipts = service.send(&call.caller, message, Some(Origin::Outside { name })).await?;
        Ok(receipts.into_iter().map(|receipt| Receipt { key: key.clone(), ..receipt }).collect())
    }
}

impl Handle for ListUpdates {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<OriginUpdate>> {
        let name = origin_name(&self.origin)?;
        service
            .wait_until(
                self.hold,
                || service.store().origin_updates(&name),
                |updates| !updates.is_empty(),
            )
            .await
    }
}

impl Handle for AcknowledgeUpdates {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<()> {
        service.store().acknowledge(&origin_name(&self.origin)?, self.through)
    }
}

/// Checks an origin's name, and returns it in lower case.
fn origin_name(name: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=64).contains(&name.len()) && name.chars().all(is_plain) {
        return Ok(name.to_ascii_lowercase());
    }
    Err(ErrorKind::Usage
        .because("an origin is 1 to 64 letters, digits, dots, dashes and underscores"))
}
