//! The code that all chat services share: bindings, commands, receipts, dialogs, splitting and the
//! outbox. The folder of each service holds only that service's protocol.

mod binding;
mod check;
mod commands;
mod content;
mod dialogs;
mod files;
mod follow;
pub mod imessage;
mod inbox;
mod incoming;
pub mod markup;
mod omission;
mod outbox;
mod provider;
pub mod slack;
pub mod telegram;

use std::sync::Arc;
use std::time::Duration;

pub use binding::Binding;
pub use dialogs::Question;
pub use inbox::InboxItem;
pub use incoming::{Attachment, Incoming, IncomingKind};
pub use omission::Omission;
pub use outbox::OutboxItem;
pub use provider::{Address, Button, ChatProvider, ChatRef, Download};

use parking_lot::Mutex;

use crate::config::{ChatSettings, Config};
use crate::model::{
    ChatKind, ChatStatus, ChatUser, Error, ErrorKind, EventKind, EventOutcome, Result,
};
use crate::retry::Backoff;
use crate::runtime::{
    ConnectionSnapshot, ConnectionStatus, Retry, SendError, Sent, run_while_configured,
};
use crate::service::Service;
use crate::store::{NewEvent, SourceTx};

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(250), max: Duration::from_secs(30) };
/// The pause after a commit before the store is read again, since one delivery commits many times.
const AFTER_COMMIT: Duration = Duration::from_millis(5);

/// The error for an answer that did not come from the service's API, such as a page of HTML.
fn not_json_error(service: &str, status: u16) -> Error {
    ErrorKind::Service
        .because(format!(
            "the answer from {service}'s address (status {status}) is not JSON from its API"
        ))
        .hint("the service may be down, a proxy may have answered, or `api_url` may be wrong")
}

/// Connects one chat service to the sessions. Its four loops share only the store: `listen` stores
/// what arrives, `process_inbox` acts on it, `follow` reports receipts and dialogs, and `post`
/// sends.
pub struct Bridge {
    pub service: ChatKind,
    operations: Arc<Service>,
    users: Vec<String>,
    connection: ConnectionStatus,
    /// The last user who has written and is not in `users`.
    stranger: Mutex<Option<ChatUser>>,
    warning: Mutex<Option<Error>>,
}

/// The bridges that are running.
#[derive(Default)]
pub struct Bridges(Mutex<Vec<Arc<Bridge>>>);

impl Bridges {
    pub fn all(&self) -> Vec<Arc<Bridge>> {
        self.0.lock().clone()
    }

    /// Runs a service's bridge while the service is configured, and restarts the bridge when the
    /// service's settings change.
    pub async fn run_service<S: ChatProvider>(self: Arc<Self>, operations: Arc<Service>) {
        let pick = |config: &Config| S::settings(config).cloned();
        let run = |settings| self.run::<S>(&operations, settings);
        run_while_configured(&operations.context, pick, run).await;
    }

    async fn run<S: ChatProvider>(&self, operations: &Arc<Service>, settings: Option<S::Settings>) {
        self.0.lock().retain(|bridge| bridge.service != S::NAME);
        let Some(settings) = settings else {
            if let Err(error) = operations.store().source_tx(&S::NAME.to_string(), S::turned_off) {
                tracing::error!("cannot record that {} is turned off: {error}", S::NAME);
            }
            return;
        };
        let bridge = Arc::new(Bridge::new(S::NAME, Arc::clone(operations), S::users(&settings)));
        self.0.lock().push(Arc::clone(&bridge));
        let service = S::new(settings, &operations.home);
        tokio::join!(
            bridge.listen(&service),
            bridge.process_inbox(&service),
            bridge.follow(&service),
            bridge.post(&service)
        );
    }
}

impl Bridge {
    pub fn new(service: ChatKind, operations: Arc<Service>, users: Vec<String>) -> Self {
        Self {
            service,
            operations,
            users,
            connection: ConnectionStatus::default(),
            stranger: Mutex::default(),
            warning: Mutex::default(),
        }
    }

    pub fn source_tx<T>(&self, work: impl FnOnce(&SourceTx) -> Result<T>) -> Result<T> {
        self.operations.store().source_tx(&self.service.to_string(), work)
    }

    fn settings(&self) -> ChatSettings {
        self.operations.context.settings().config.chat.clone()
    }

    pub fn status(&self) -> Result<ChatStatus> {
        let unsent = self.source_tx(|source_tx| source_tx.outbox_len())?;
        let ConnectionSnapshot { last_success, error, post_error } = self.connection.snapshot();
        let stranger = self.stranger.lock().clone();
        Ok(ChatStatus {
            last_contact: last_success,
            error,
            post_error,
            warning: self.warning.lock().clone(),
            unsent,
            last_unlisted_user: stranger,
        })
    }

    fn is_allowed(&self, user: &str) -> bool {
        self.users.iter().any(|allowed| allowed.eq_ignore_ascii_case(user))
    }

    /// Sets or clears what `doctor` warns of.
    fn set_warning(&self, warning: Option<Error>) {
        *self.warning.lock() = warning;
    }

    /// Records that the service has answered, with an event if that ends an outage.
    pub fn mark_connected(&self) {
        if self.connection.mark_connected() {
            self.report(&NewEvent::action(
                EventKind::ChatContact,
                EventOutcome::Connected,
                EventOutcome::Recovered,
                "the service answers again",
            ));
        }
    }

    fn report(&self, new_event: &NewEvent) {
        self.operations.context.log_named(&self.service.to_string(), new_event);
    }

    pub async fn listen(&self, service: &impl ChatProvider) {
        let mut failures = 0;
        loop {
            let began = tokio::time::Instant::now();
            let Err(SendError { error, retry }) = service.listen(self).await else {
                // The service has asked for a new connection. The pause prevents a tight loop.
                tokio::time::sleep_until(began + BACKOFF.first).await;
                continue;
            };
            let is_new_outage = self.connection.mark_failed(error.clone());
            failures =
                if !is_new_outage || began.elapsed() < BACKOFF.max { failures + 1 } else { 1 };
            if is_new_outage {
                self.report(&NewEvent::action(
                    EventKind::ChatContact,
                    EventOutcome::Connected,
                    EventOutcome::Failed,
                    error,
                ));
            }
            tokio::time::sleep(retry.delay(BACKOFF, failures)).await;
        }
    }
}
