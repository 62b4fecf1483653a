//! Operations on the chat bridges.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::chat::{BridgeStatus, ChatChecked, CheckChat, ListBridges};
use crate::config::Config;
use crate::model::{ChatKind, Result};

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<ListBridges>(), Operation::of::<CheckChat>()];

/// What the service layer asks of the chat bridges. It is a trait because `chat/` is the layer
/// above.
pub trait ChatBridges: Send + Sync {
    /// Returns the status of each bridge that is running.
    fn statuses(&self) -> Result<Vec<BridgeStatus>>;

    /// Checks the tokens that `config` names for a chat service, and waits `listen` for someone to
    /// write.
    fn check<'a>(
        &'a self,
        service: &'a Arc<Service>,
        kind: ChatKind,
        config: &'a Config,
        listen: Duration,
    ) -> BoxFuture<'a, Result<ChatChecked>>;
}

impl Handle for ListBridges {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<BridgeStatus>> {
        service.bridges.statuses()
    }
}

impl Handle for CheckChat {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<ChatChecked> {
        let config = Config::parse(&service.home.config_file(), &self.config)?;
        service.bridges.check(service, self.service, &config, self.listen).await
    }
}
