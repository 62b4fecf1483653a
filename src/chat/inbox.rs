//! Storing what arrives from a chat, and turning it into messages for agents.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::commands::{self, Verb};
use super::dialogs::numbers;
use super::outbox::{OutboxItem, queue_plain_text};
use super::{
    AFTER_COMMIT, Address, Bridge, ChatProvider, ChatRef, Incoming, IncomingKind, Omission,
};
use crate::hooks;
use crate::model::text::clean;
use crate::model::{
    Error, ErrorKind, EventKind, EventOutcome, Message, MessageId, Origin, Reaction, Result,
};
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::store::{NewEvent, SourceTx};

/// How long to wait for the next part of a long text, or the next photo of an album.
const CONTINUATION_WAIT: Duration = Duration::from_millis(700);
const EXPIRES: Duration = Duration::from_hours(24);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", content = "id", rename_all = "snake_case")]
pub enum Stage {
    New,
    /// Keys may have been sent for this command or press, so it is never run again.
    Acting,
    /// The message is queued for the agent, and has no verdict yet.
    Sent(MessageId),
    /// The message is delivered, and its turn is still running.
    Proven(MessageId),
    /// The message has ended `unknown`, and a late transcript record may still prove its delivery.
    Doubtful(MessageId),
}

/// An `Incoming` in the store, with its progress. It stays there until its result has been
/// reported.
#[derive(Clone, Serialize, Deserialize)]
pub struct InboxItem {
    #[serde(rename = "heard")]
    pub incoming: Incoming,
    pub received: Timestamp,
    pub stage: Stage,
    /// The ids of the later chat messages that were joined to this item to make one prompt.
    pub joined: Vec<String>,
    /// The chat has been told that the message is waiting.
    pub told_of_wait: bool,
    /// A post has told the chat that the message is delivered, on a service without reactions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub told_of_delivery: bool,
    /// How many notices of a stall the chat has been told about.
    #[serde(rename = "told_of")]
    pub stalls_reported: usize,
}

impl InboxItem {
    pub fn address(&self) -> Address {
        self.incoming.address()
    }

    pub fn store(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.update_inbox_item(&self.incoming.key, Some(self))
    }

    pub fn close(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.update_inbox_item(&self.incoming.key, None::<&Self>)
    }

    pub fn react<S: ChatProvider>(&self, source_tx: &SourceTx, reaction: Reaction) -> Result<()> {
        if S::TEXT_ONLY {
            return Ok(());
        }
        let mut messages = [&self.incoming.message].into_iter().chain(&self.joined);
        messages.try_for_each(|message| {
            OutboxItem::React {
                chat: self.incoming.chat_ref.chat.clone(),
                message: message.clone(),
                reaction,
            }
            .store(source_tx)
        })
    }

    /// Whether this item is a command that is about to bind `chat_ref` to a session.
    fn will_bind<S: ChatProvider>(&self, chat_ref: &ChatRef) -> bool {
        let IncomingKind::Text { text, .. } = &self.incoming.kind else {
            return false;
        };
        let own = &self.incoming.chat_ref;
        let inherited = S::THREADS_INHERIT && own.chat == chat_ref.chat && own.thread.is_none();
        (own == chat_ref || inherited)
            && matches!(commands::parse::<S>(text), Some((Verb::Use | Verb::New, _)))
    }

    /// The item's lane, or `None` once it has been acted on. Button presses have their own lane in
    /// each chat, so that they never wait for a text or a command.
    fn lane(&self) -> Option<String> {
        let kind =
            if matches!(self.incoming.kind, IncomingKind::Press { .. }) { "press" } else { "text" };
        matches!(self.stage, Stage::New | Stage::Acting)
            .then(|| format!("{kind}:{}", self.incoming.chat_ref.chat))
    }
}

/// The stored messages, commands and button presses that have yet to be acted on.
struct Inbox<'a, S> {
    bridge: &'a Bridge,
    service: &'a S,
}

impl<S: ChatProvider> Outbox for Inbox<'_, S> {
    type Lane = String;
    const ITEMS: &'static str = "messages from chat";
    const DEBOUNCE: Duration = AFTER_COMMIT;

    fn pending(&self) -> Result<Pending<String>> {
        let items = self.bridge.source_tx(|source_tx| source_tx.open_inbox_items())?;
        Ok(Pending::ready(items.iter().filter_map(InboxItem::lane).collect()))
    }

    async fn send_next(&self, lane: String) -> Result<()> {
        self.bridge.process_next(self.service, lane).await
    }
}

impl Bridge {
    /// Stores what has arrived, in one transaction. Acknowledge the items to the service only after
    /// this has returned.
    pub async fn store_incoming<S: ChatProvider>(&self, batch: Vec<Incoming>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        hooks::at("fetched").await;
        self.source_tx(|source_tx| {
            batch.into_iter().try_for_each(|incoming| self.receive::<S>(source_tx, incoming))
        })?;
        hooks::at("taken_in").await;
        Ok(())
    }

    fn receive<S: ChatProvider>(&self, source_tx: &SourceTx, mut incoming: Incoming) -> Result<()> {
        if S::TEXT_ONLY
            && let Some(press) = numbers::as_press(source_tx, &incoming)?
        {
            incoming.kind = press;
        }
        let is_text = incoming.is_text_for_agent::<S>();
        let (direct, has_content) = (incoming.is_direct(), !incoming.has_only_omissions());
        // A binding command that is stored but has not run yet counts as a binding. If the command
        // then fails, the text is refused with a reply.
        let bound = Binding::of::<S>(source_tx, &incoming.chat_ref)?.is_some()
            || source_tx
                .open_inbox_items::<InboxItem>()?
                .iter()
                .any(|item| item.will_bind::<S>(&incoming.chat_ref));
        if !self.is_allowed(&incoming.user.id) {
            // Remember the key, so that the message stays ignored if its author is later added to
            // `users` and the history is read again.
            if S::REPLAYS {
                source_tx.receive(&incoming.key, None::<&InboxItem>)?;
            }
            if !has_content {
                return Ok(());
            }
            let why = format!("{} is not among `users`", incoming.user.id);
            // Consecutive messages from one stranger make one event, or anyone could fill the log.
            let earlier = self.stranger.lock().replace(incoming.user.clone());
            let new =
                earlier.is_none_or(|earlier| earlier.id != incoming.user.id) && (direct || bound);
            let ignored = NewEvent::action(
                EventKind::ChatMessage,
                EventOutcome::Stored,
                EventOutcome::Ignored,
                why,
            );
            return if new { source_tx.log(&self.service.to_string(), &ignored) } else { Ok(()) };
        }
        if !is_text
            && matches!(&incoming.kind, IncomingKind::Text { files, .. } if !files.is_empty())
        {
            incoming.omissions.push(Omission::FileOnCommand);
        }
        let item = InboxItem {
            incoming,
            received: Timestamp::now(),
            stage: Stage::New,
            joined: Vec::new(),
            told_of_wait: false,
            told_of_delivery: false,
            stalls_reported: 0,
        };
        let wanted = !is_text || direct || bound;
        let is_new =
            source_tx.receive(&item.incoming.key, (wanted && has_content).then_some(&item))?;
        if !is_new || !wanted {
            return Ok(());
        }
        for omission in &item.incoming.omissions {
            let reply = omission.reply(has_content, S::PREFIX);
            queue_plain_text::<S>(source_tx, &item.address(), &reply)?;
        }
        if is_text && has_content {
            item.react::<S>(source_tx, Reaction::Stored)?;
        }
        Ok(())
    }

    pub(super) async fn process_inbox<S: ChatProvider>(&self, service: &S) {
        outbox::run(self.operations.store(), Inbox { bridge: self, service }).await;
    }

    async fn process_next<S: ChatProvider>(&self, service: &S, lane: String) -> Result<()> {
        let mut items: Vec<InboxItem> = self.source_tx(|source_tx| source_tx.open_inbox_items())?;
        items.retain(|item| item.lane().as_ref() == Some(&lane));
        let Some(first) = items.first() else {
            return Ok(());
        };
        if first.stage == Stage::Acting {
            return self.source_tx(|source_tx| {
                self.release_press(source_tx, first)?;
                let words = format!("ackmux was restarted while it handled this, so this may not have been done. {}screen shows the agent.", S::PREFIX);
                queue_plain_text::<S>(source_tx, &first.address(), &words).and_then(|()| first.close(source_tx))
            });
        }
        match &first.incoming.kind {
            IncomingKind::Press { data } => self.press::<S>(first, data).await,
            IncomingKind::Text { text, .. } if let Some(command) = commands::parse::<S>(text) => {
                self.run_command::<S>(first, command).await
            }
            IncomingKind::Text { .. } => {
                let count = 1 + items
                    .windows(2)
                    .take_while(|pair| {
                        S::SPLITS_MESSAGES && pair[0].incoming.continues_in(&pair[1].incoming)
                    })
                    .count();
                let last = &items[count - 1];
                let waited = Timestamp::now().duration_since(last.received).unsigned_abs();
                if S::SPLITS_MESSAGES
                    && count == items.len()
                    && last.incoming.may_continue()
                    && waited < CONTINUATION_WAIT
                {
                    tokio::time::sleep(CONTINUATION_WAIT - waited).await;
                    return Ok(());
                }
                match self.enqueue_message(service, &items[..count]).await {
                    Err(error) if error.kind != ErrorKind::Store => self.source_tx(|source_tx| {
                        items[..count].iter().try_for_each(|item| item.close(source_tx))?;
                        source_tx.log(
                            &self.service.to_string(),
                            &NewEvent::action(
                                EventKind::ChatMessage,
                                EventOutcome::Queued,
                                EventOutcome::Refused,
                                &error,
                            ),
                        )?;
                        queue_plain_text::<S>(
                            source_tx,
                            &first.address(),
                            &format!(
                                "Not delivered: {error}. Fix that, then send the message again."
                            ),
                        )
                    }),
                    result => result,
                }
            }
        }
    }

    /// Joins the items into one message, downloads their files, and queues the message for the
    /// bound session.
    async fn enqueue_message<S: ChatProvider>(
        &self,
        service: &S,
        items: &[InboxItem],
    ) -> Result<()> {
        let (first, mut whole, mut paths) = (&items[0], String::new(), String::new());
        let binding = self.bound::<S>(first).await?;
        for item in items {
            let IncomingKind::Text { text, files, .. } = &item.incoming.kind else { continue };
            // Join the parts of a long text. A part of the maximum length was cut in the middle of
            // a line, so nothing is added. A shorter part was cut at the end of a line, so the
            // newline is restored.
            whole += text;
            whole += if text.is_empty() || item.incoming.kind.units() == S::MAX_POST_UNITS {
                ""
            } else {
                "\n"
            };
            for (at, file) in files.iter().enumerate() {
                paths += &format!(
                    "\nAttached file: {}",
                    self.fetch(service, item, at, file).await?.display()
                );
            }
        }
        let empty = |error: Error| {
            if error.kind == ErrorKind::Usage {
                ErrorKind::Usage.because("the message has neither text nor a file")
            } else {
                error
            }
        };
        let (text, changes) =
            clean(format!("{}\n{paths}", whole.trim_end()).trim_start_matches('\n'))
                .map_err(empty)?;
        let origin = Origin::Chat { service: self.service.to_string() };
        let message = Message {
            changes,
            ..Message::new(binding.session, text, origin, Timestamp::now() + EXPIRES)
        };
        self.source_tx(|source_tx| {
            let (stage, joined) = (
                Stage::Sent(source_tx.enqueue(&message)?),
                items[1..].iter().map(|item| item.incoming.message.clone()).collect(),
            );
            items[1..].iter().try_for_each(|item| item.close(source_tx))?;
            // The queued message holds the text now, so the item need not keep a copy.
            let what = IncomingKind::empty_text(true);
            InboxItem {
                stage,
                joined,
                incoming: Incoming { kind: what, ..first.incoming.clone() },
                ..first.clone()
            }
            .store(source_tx)?;
            Binding { last: first.address(), at: Timestamp::now(), ..binding }.store(source_tx)
        })?;
        hooks::at("enqueued").await;
        self.operations.dispatcher.wake(message.session);
        Ok(())
    }
}
