//! Reading this host's stream. A stream item is acknowledged only once its effect is in the store.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use futures_util::StreamExt;
use jiff::Timestamp;

use super::calls::check_accepted;
use super::link::Link;
use super::stream::{Reassembler, StreamItem};
use super::{CallHandler, Fleet};
use crate::hooks;
use crate::model::text::printable;
use crate::model::{
    AttachedFile, Error, ErrorKind, HostName, MAX_MESSAGE_BYTES, Message, MessageId, Origin,
    Reason, RemoteAction, RemoteMessage, Result, SessionId, Verdict, key,
};
use crate::session::{PaneListing, check_message};
use crate::store::{ARRIVAL_RETENTION, Arrival};

/// How much of a backlog is read before any of it is acted on.
const READ_AHEAD_ITEMS: usize = 4_000;
const READ_AHEAD_BYTES: usize = 64 << 20;
/// The longest text that another host may send. Cleaning can replace a one-byte control character
/// with a three-byte symbol, so the text can be three times its original length.
const MAX_CLEANED_BYTES: usize = 3 * MAX_MESSAGE_BYTES;
const NEXT_PART: Duration = Duration::from_secs(2);

type Panes = tokio::sync::OnceCell<Result<Vec<PaneListing>>>;

impl Fleet {
    pub(super) async fn receive(
        &self,
        link: &Link,
        mut stream: pull::Stream,
        handler: &impl CallHandler,
    ) -> Result<Infallible> {
        let mut reassembler = Reassembler::default();
        loop {
            let mut timeout = Duration::MAX;
            while let Ok(part) = tokio::time::timeout(timeout, stream.next()).await {
                let part = part.and_then(Result::ok).ok_or_else(|| link.lost())?;
                let more = part.info().is_ok_and(|info| info.pending > 0);
                reassembler.add(part);
                if !more
                    || reassembler.to_ack.len() >= READ_AHEAD_ITEMS
                    || reassembler.bytes >= READ_AHEAD_BYTES
                {
                    break;
                }
                timeout = NEXT_PART;
            }
            self.store_items(link, std::mem::take(&mut reassembler.items), handler).await?;
            reassembler.bytes = 0;
            for part in reassembler.to_ack.drain(..) {
                part.ack().await.map_err(|_| link.lost())?;
            }
        }
    }

    async fn store_items(
        &self,
        link: &Link,
        items: Vec<StreamItem>,
        handler: &impl CallHandler,
    ) -> Result<()> {
        // Find the recalls in the batch first. A message that its sender cancelled while this host
        // was offline is then never delivered.
        let recall = |item: &StreamItem| match item {
            StreamItem::Message(host, RemoteMessage { id, action: RemoteAction::Recall, .. }) => {
                Some((host.clone(), id.clone()))
            }
            _ => None,
        };
        let (recalled, panes): (HashSet<_>, _) =
            (items.iter().filter_map(recall).collect(), Panes::new());
        for item in items {
            match item {
                StreamItem::Message(host, mut incoming) => {
                    self.note_activity(&host);
                    if recalled.contains(&(host.clone(), incoming.id.clone())) {
                        incoming.action = RemoteAction::Recall;
                    }
                    hooks::at("before_arrival").await;
                    self.store_remote_message(link, &host, &incoming, &panes, handler).await?;
                }
                StreamItem::Receipts(host, reports) => {
                    self.note_activity(&host);
                    hooks::at("before_news").await;
                    self.store().apply_reports(&host, &reports)?;
                }
            }
            // Yield, so that a long backlog does not delay this host's heartbeat.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// The key that links a resend to its original. A host may name only a message of its own.
    fn resend_key(
        &self,
        host: &HostName,
        session: SessionId,
        original: Option<&MessageId>,
    ) -> Result<Option<String>> {
        let Some(original) = original else {
            return Ok(None);
        };
        let (store, key) = (self.store(), key::of_resend(original));
        let is_usable =
            store.has_arrived(host, original)? && store.message_with_key(session, &key)?.is_none();
        Ok(is_usable.then_some(key))
    }

    async fn store_remote_message(
        &self,
        link: &Link,
        host: &HostName,
        incoming: &RemoteMessage,
        panes: &Panes,
        handler: &impl CallHandler,
    ) -> Result<()> {
        let store = self.store();
        if store.has_arrived(host, &incoming.id)? {
            let cancel = matches!(
                incoming.action,
                RemoteAction::Recall | RemoteAction::Inquire { cancel: true }
            );
            store
                .arrive_again(host, &incoming.id, cancel)?
                .into_iter()
                .for_each(|session| self.dispatcher.wake(session));
            return Ok(());
        } else if let Some(earlier) = &incoming.after
            && !store.has_arrived(host, earlier)?
        {
            // The previous message has not arrived, so the server has lost it. Drop this message to
            // keep the order. The sender will post both messages again.
            return Ok(());
        }
        let now = Timestamp::now();
        let arrival = match &incoming.action {
            _ if incoming.expires_at < now - ARRIVAL_RETENTION => {
                Arrival::Ending(Verdict::Unknown(Reason::Forgotten))
            }
            RemoteAction::Inquire { .. } => Arrival::Ending(Verdict::Unknown(Reason::Forgotten)),
            RemoteAction::Recall => Arrival::Ending(Verdict::Cancelled),
            RemoteAction::Deliver { .. } if incoming.expires_at <= now => {
                Arrival::Ending(Verdict::Failed(Reason::Expired))
            }
            RemoteAction::Deliver { target, text, options, resend_of, with_files } => {
                let text = with_files.as_ref().map_or(text, |both| &both.text);
                let files = with_files.as_ref().map(|both| both.files.clone()).unwrap_or_default();
                let message = async {
                    check_accepted(&link.settings, host)?;
                    if text.trim().is_empty() || text.len() > MAX_CLEANED_BYTES {
                        return Err(ErrorKind::Limit.because("the message is empty, or too long"));
                    }
                    AttachedFile::check_limits(&files)?;
                    let list =
                        async || self.directory.panes(&self.socket()).await.map_err(Error::from);
                    let live = self.directory.resolve_recipient(
                        panes.get_or_init(list).await,
                        target,
                        None,
                    )?;
                    handler.check_message(host, &live, &printable(text), *options).await?;
                    Ok::<_, Error>(Message {
                        id: incoming.id.clone(),
                        warnings: check_message(&live, text, *options)?,
                        options: *options,
                        files,
                        key: self.resend_key(host, live.id, resend_of.as_ref())?,
                        ..Message::new(
                            live.id,
                            printable(text).into_owned(),
                            Origin::Host { name: host.clone() },
                            incoming.expires_at,
                        )
                    })
                };
                match message.await {
                    Ok(message) => Arrival::Message(Box::new(message)),
                    Err(error) if error.kind == ErrorKind::Store => return Err(error),
                    Err(error) => Arrival::Refusal(error),
                }
            }
        };
        let session =
            if let Arrival::Message(message) = &arrival { Some(message.session) } else { None };
        store.arrive(host, incoming, arrival)?;
        hooks::at("after_arrival").await;
        session.into_iter().for_each(|session| self.dispatcher.wake(session));
        Ok(())
    }
}
