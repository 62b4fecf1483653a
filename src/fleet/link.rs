//! One connection to the NATS server. A broken connection is never reused, because the server may
//! have restarted or lost its data meanwhile.

use std::fmt::Display;
use std::time::Duration;

use async_nats::jetstream::{self, consumer, stream};
use async_nats::{Client, ConnectOptions, Event, Request, Subscriber};
use futures_util::future::BoxFuture;
use secrecy::ExposeSecret;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::config::{FleetSettings, expand_tilde, required_secret};
use crate::model::{Error, ErrorKind, HostName, Result, string_enum};
use crate::runtime::{Retry, SendError};

const SERVER_TIMEOUT: Duration = Duration::from_secs(5);
const NAME_CHECK_TIMEOUT: Duration = Duration::from_secs(1);
/// After the machine has slept, a dead connection is noticed within three of these intervals.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const CONSUMER: &str = "daemon";

string_enum! {
    /// The last token of a subject. `Letter` (a message) and `Report` (receipts) are kept in the
    /// receiving host's stream. `Call` (a request) and `Pulse` (a heartbeat) are not stored.
    pub enum SubjectKind { Letter, Report, Call, Pulse }
}

pub struct Link {
    pub settings: FleetSettings,
    pub client: Client,
    pub jetstream: jetstream::Context,
    /// A value that changes whenever the server restarts or this host's stream is lost.
    pub server_run: String,
    pub since: Instant,
}

pub struct Subscriptions {
    pub items: consumer::pull::Stream,
    pub calls: Subscriber,
    pub heartbeats: Subscriber,
    /// Completes when the connection breaks.
    pub end: BoxFuture<'static, Error>,
}

/// Parses a subject into its sender and kind. The server's configuration keeps a host from using
/// another host's name.
pub fn sender(subject: &str) -> Option<(HostName, SubjectKind)> {
    let mut tokens = subject.split('.').skip(2);
    Some((tokens.next()?.parse().ok()?, tokens.next()?.parse().ok()?))
}

fn failure(settings: &FleetSettings, what: &str, cause: impl Display) -> Error {
    ErrorKind::Service.because(format!("cannot {what} {}: {cause}", settings.url))
}

async fn connect(settings: &FleetSettings, breaks: mpsc::UnboundedSender<()>) -> Result<Client> {
    crate::http_client::install_tls_provider();
    let mut options = ConnectOptions::new()
        .name(format!("ackmux {}", settings.host))
        .require_tls(settings.has_tls())
        .ignore_discovered_servers()
        .connection_timeout(SERVER_TIMEOUT)
        .ping_interval(PING_INTERVAL)
        .max_reconnects(1)
        .event_callback(move |event| {
            if matches!(event, Event::Disconnected | Event::Closed) {
                let _ = breaks.send(());
            }
            async {}
        });
    if settings.has_password() {
        let variable = settings.password_env.as_deref().unwrap_or_default();
        let password = required_secret(variable, settings.password_file.as_deref())?;
        options = options
            .user_and_password(settings.host.to_string(), password.expose_secret().to_owned());
    }
    if let Some(file) = settings.ca_file.as_deref().map(expand_tilde) {
        std::fs::File::open(&file)
            .map_err(|error| ErrorKind::Config.because(format!("{}: {error}", file.display())))?;
        options = options.add_root_certificates(file);
    }
    options
        .connect(settings.url.as_str())
        .await
        .map_err(|error| failure(settings, "connect to", error))
}

impl Link {
    /// The error is `Retry::Never` if another daemon uses this host's name.
    pub async fn open(settings: &FleetSettings) -> Result<(Self, Subscriptions), SendError> {
        let (me, (breaks, mut broken)) = (&settings.host, mpsc::unbounded_channel());
        let client = connect(settings, breaks).await?;
        let hello = Request::new().timeout(Some(NAME_CHECK_TIMEOUT));
        if client
            .send_request(format!("ackmux.{me}.{me}.{}", SubjectKind::Call), hello)
            .await
            .is_ok()
        {
            let error = ErrorKind::Ambiguous
                .because(format!("another daemon is connected as the host {me}"))
                .hint("give each state folder a `host` of its own under [fleet], then `ackmux daemon reload`");
            return Err(SendError { error, retry: Retry::Never });
        }
        let own = |kind: SubjectKind| format!("ackmux.{me}.*.{kind}");
        let listen = async |kind| {
            client.subscribe(own(kind)).await.map_err(|error| failure(settings, "listen on", error))
        };
        let (calls, heartbeats) =
            (listen(SubjectKind::Call).await?, listen(SubjectKind::Pulse).await?);

        let unusable = |cause: &dyn Display| {
            failure(settings, "create a stream on", cause)
                .hint("the server needs JetStream (`-js`), also in this host's account")
        };
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(SERVER_TIMEOUT);
        let config = stream::Config {
            name: format!("ackmux-{me}"),
            subjects: vec![own(SubjectKind::Letter), own(SubjectKind::Report)],
            retention: stream::RetentionPolicy::WorkQueue,
            ..Default::default()
        };
        let stream =
            jetstream.get_or_create_stream(config).await.map_err(|error| unusable(&error))?;
        // The consumer is recreated, because a new consumer starts with the oldest unacknowledged
        // item. The old consumer would hold that item back and deliver later items first. On the
        // first connection there is no consumer to delete.
        let _ = stream.delete_consumer(CONSUMER).await;
        let config = consumer::pull::Config {
            durable_name: Some(CONSUMER.to_owned()),
            ack_wait: Duration::from_hours(24),
            max_ack_pending: -1,
            ..Default::default()
        };
        let consumer = stream.create_consumer(config).await.map_err(|error| unusable(&error))?;
        let items = consumer.messages().await.map_err(|error| unusable(&error))?;

        let server_run =
            format!("{} {}", client.server_info().server_id, stream.cached_info().created);
        let link = Self {
            settings: settings.clone(),
            client,
            jetstream,
            server_run,
            since: Instant::now(),
        };
        let lost = link.lost();
        let end = Box::pin(async move {
            broken.recv().await;
            lost
        });
        Ok((link, Subscriptions { items, calls, heartbeats, end }))
    }

    pub fn subject(&self, to: &HostName, kind: SubjectKind) -> String {
        format!("ackmux.{to}.{}.{kind}", self.settings.host)
    }

    /// The largest payload that the server accepts, less some room for headers.
    pub fn max_payload(&self) -> usize {
        self.client.max_payload().saturating_sub(512).max(512)
    }

    pub fn lost(&self) -> Error {
        ErrorKind::Service.because(format!("the connection to {} has broken", self.settings.url))
    }
}
