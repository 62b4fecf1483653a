//! Posting to a chat. Each part of a post is a row in the store, so a failure repeats only that
//! part.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::markup::{self, Span};
use super::{AFTER_COMMIT, Address, BACKOFF, Bridge, ChatProvider, Retry, Sent};
use crate::hooks;
use crate::model::{EventKind, EventOutcome, Reaction, Result};
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::store::{NewEvent, SourceTx};

/// An answer with more parts than this is posted as its first part and a file. Where ackmux
/// cannot post a file, the answer ends after this many parts.
const MAX_PARTS: usize = 4;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum OutboxItem {
    Say {
        to: Address,
        text: Vec<Span>,
        /// The text reports that another post was refused. If this post is refused too, that is not
        /// reported, or the reports would never end.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reports_failure: bool,
    },
    Upload {
        to: Address,
        name: String,
        text: String,
    },
    React {
        chat: String,
        message: String,
        reaction: Reaction,
    },
    /// `Ask` posts a dialog, and `Settle` later edits that post to show how the dialog ended. Both
    /// name the dialog by its token.
    Ask {
        chat: String,
        token: String,
    },
    Settle {
        chat: String,
        token: String,
    },
}

impl OutboxItem {
    fn chat(&self) -> &str {
        match self {
            Self::Say { to, .. } | Self::Upload { to, .. } => &to.chat_ref.chat,
            Self::React { chat, .. } | Self::Ask { chat, .. } | Self::Settle { chat, .. } => chat,
        }
    }

    /// Queues the item. Reactions have their own lane in each chat, so that they neither wait for a
    /// post nor delay one.
    pub fn store(&self, source_tx: &SourceTx) -> Result<()> {
        let lane = if matches!(self, Self::React { .. }) { "react" } else { "say" };
        source_tx.add_to_outbox(&format!("{lane}:{}", self.chat()), self)
    }
}

/// Queues styled text, split into as many posts as it needs.
pub fn queue_text<S: ChatProvider>(
    source_tx: &SourceTx,
    to: &Address,
    text: &[Span],
) -> Result<()> {
    markup::split(text, S::MAX_POST_UNITS).into_iter().try_for_each(|text| {
        OutboxItem::Say { to: to.clone(), text, reports_failure: false }.store(source_tx)
    })
}

/// Queues plain text.
pub fn queue_plain_text<S: ChatProvider>(
    source_tx: &SourceTx,
    to: &Address,
    words: &str,
) -> Result<()> {
    queue_text::<S>(source_tx, to, &[markup::plain(words)])
}

/// Queues an agent's answer, which is Markdown.
pub fn answer<S: ChatProvider>(source_tx: &SourceTx, to: &Address, markdown: &str) -> Result<()> {
    let mut parts = markup::split(&markup::from_markdown(markdown), S::MAX_POST_UNITS);
    if parts.is_empty() {
        return queue_plain_text::<S>(source_tx, to, "The turn has ended with no answer.");
    }
    let long = parts.len() > MAX_PARTS;
    parts.truncate(if long && !S::TEXT_ONLY { 1 } else { MAX_PARTS });
    parts.into_iter().try_for_each(|text| {
        OutboxItem::Say { to: to.clone(), text, reports_failure: false }.store(source_tx)
    })?;
    if long && S::TEXT_ONLY {
        let words = "The answer goes on, but is too long for a chat. `ackmux log` shows all of it.";
        return queue_plain_text::<S>(source_tx, to, words);
    }
    let file = long.then(|| OutboxItem::Upload {
        to: to.clone(),
        name: "answer.md".to_owned(),
        text: markdown.to_owned(),
    });
    file.map_or(Ok(()), |file| file.store(source_tx))
}

struct Posts<'a, S> {
    bridge: &'a Bridge,
    service: &'a S,
}

impl<S: ChatProvider> Outbox for Posts<'_, S> {
    type Lane = String;
    const ITEMS: &'static str = "chat posts";
    const DEBOUNCE: Duration = AFTER_COMMIT;

    fn pending(&self) -> Result<Pending<String>> {
        self.bridge.source_tx(|source_tx| source_tx.lanes()).map(Pending::ready)
    }

    async fn send_next(&self, lane: String) -> Result<()> {
        self.bridge.post_next(self.service, lane).await
    }
}

impl Bridge {
    pub(super) async fn post<S: ChatProvider>(&self, service: &S) {
        outbox::run(self.operations.store(), Posts { bridge: self, service }).await;
    }

    /// Sends a lane's oldest item, retrying until the service accepts it or refuses it for good.
    /// Then waits for `pace`, unless the item was a reaction.
    async fn post_next<S: ChatProvider>(&self, service: &S, lane: String) -> Result<()> {
        let Some((id, item)) =
            self.source_tx(|source_tx| source_tx.first_in_lane::<OutboxItem>(&lane))?
        else {
            return Ok(());
        };
        for failures in 1.. {
            hooks::at("before_post").await;
            let send_error = self.send_item(service, &item).await.err();
            let post_error = send_error
                .as_ref()
                .filter(|send_error| send_error.retry != Retry::Never)
                .map(|send_error| send_error.error.clone());
            self.connection.set_post_error(post_error);
            let Some(send_error) = send_error else { break };
            let dropped = send_error.retry == Retry::Never;
            if failures == 1 || dropped {
                self.report(&NewEvent::action(
                    EventKind::ChatPost,
                    EventOutcome::Posted,
                    if dropped { EventOutcome::Dropped } else { EventOutcome::Failed },
                    &send_error.error,
                ));
            }
            if dropped {
                self.report_send_failure::<S>(&item, &send_error.error.message)?;
                break;
            }
            tokio::time::sleep(send_error.retry.delay(BACKOFF, failures)).await;
        }
        hooks::at("after_post").await;
        self.source_tx(|source_tx| {
            S::post_ended(source_tx, item.chat())?;
            source_tx.remove_from_outbox(id)
        })?;
        if !matches!(item, OutboxItem::React { .. }) {
            tokio::time::sleep(self.settings().pace * S::pace_factor(item.chat())).await;
        }
        Ok(())
    }

    /// Tells the chat that the service has refused a post. The report is plain text and does not
    /// reply to any message, so that the service has no reason to refuse the report too.
    fn report_send_failure<S: ChatProvider>(&self, item: &OutboxItem, why: &str) -> Result<()> {
        let to = match item {
            OutboxItem::Say { reports_failure: true, .. } => return Ok(()),
            OutboxItem::Say { to, .. } | OutboxItem::Upload { to, .. } => to.clone(),
            OutboxItem::Ask { token, .. } if let Some(to) = self.question_address(token)? => to,
            _ => return Ok(()),
        };
        let to = Address { reply_to: None, ..to };
        let report = format!(
            "Something could not be sent here ({why}). {}screen shows the agent.",
            S::PREFIX
        );
        self.source_tx(|source_tx| {
            markup::split(&[markup::plain(&report)], S::MAX_POST_UNITS).into_iter().try_for_each(
                |text| {
                    OutboxItem::Say { to: to.clone(), text, reports_failure: true }.store(source_tx)
                },
            )
        })
    }

    async fn send_item<S: ChatProvider>(&self, service: &S, item: &OutboxItem) -> Sent {
        match item {
            OutboxItem::Say { to, text, .. } => service.send(self, to, text, &[]).await.map(drop),
            OutboxItem::Upload { to, name, text } => service.upload(to, name, text).await,
            OutboxItem::React { chat, message, reaction } => {
                service.react(chat, message, *reaction).await
            }
            OutboxItem::Ask { token, .. } => self.show_dialog(service, token).await,
            OutboxItem::Settle { token, .. } => self.show_outcome(service, token).await,
        }
    }
}
