//! Reporting on the bridges, and checking a chat service's tokens while it is being set up.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::imessage::Imessage;
use super::slack::Slack;
use super::telegram::Telegram;
use super::{Bridge, Bridges, ChatProvider};
use crate::api::chat::{BridgeStatus, ChatChecked};
use crate::config::Config;
use crate::model::{ChatKind, Error, ErrorKind, Result};
use crate::service::{ChatBridges, Service};

impl ChatBridges for Bridges {
    fn statuses(&self) -> Result<Vec<BridgeStatus>> {
        let status = |bridge: &Arc<Bridge>| {
            Ok(BridgeStatus { service: bridge.service, status: bridge.status()? })
        };
        self.all().iter().map(status).collect()
    }

    fn check<'a>(
        &'a self,
        operations: &'a Arc<Service>,
        kind: ChatKind,
        config: &'a Config,
        listen: Duration,
    ) -> BoxFuture<'a, Result<ChatChecked>> {
        match kind {
            ChatKind::Telegram => {
                Box::pin(self.check_tokens::<Telegram>(operations, config, listen))
            }
            ChatKind::Imessage => {
                Box::pin(self.check_tokens::<Imessage>(operations, config, listen))
            }
            ChatKind::Slack => Box::pin(self.check_tokens::<Slack>(operations, config, listen)),
        }
    }
}

impl Bridges {
    async fn check_tokens<S: ChatProvider>(
        &self,
        operations: &Arc<Service>,
        config: &Config,
        listen: Duration,
    ) -> Result<ChatChecked> {
        let settings = S::settings(config).ok_or_else(|| {
            ErrorKind::Usage.because(format!("the settings have no [{}]", S::NAME))
        })?;
        let provider = S::new(settings.clone(), &operations.home);
        let bot = provider.check().await.map_err(|send_error| send_error.error)?;
        // A second listener would take messages away from the running bridge.
        if let Some(running) = self.all().iter().find(|bridge| bridge.service == S::NAME) {
            return Ok(ChatChecked { bot, user: running.status()?.last_unlisted_user });
        }
        // This bridge has no users, so it stores no message, and only notes who has written.
        let bridge = Bridge::new(S::NAME, Arc::clone(operations), Vec::new());
        let someone_writes = async {
            while bridge.status()?.last_unlisted_user.is_none() {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok::<_, Error>(())
        };
        if !listen.is_zero() {
            tokio::select! {
                () = bridge.listen(&provider) => {}
                written = tokio::time::timeout(listen, someone_writes) => written.unwrap_or(Ok(()))?,
            }
        }
        let contact = bridge.status()?;
        contact.error.map_or(Ok(ChatChecked { bot, user: contact.last_unlisted_user }), Err)
    }
}
