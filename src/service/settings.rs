//! Reloading the settings.

use std::sync::Arc;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::Reload;
use crate::model::Result;

pub const OPERATIONS: &[Operation] = &[Operation::of::<Reload>()];

impl Handle for Reload {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<()> {
        service.settings_files.reload(&service.context).await
    }
}
