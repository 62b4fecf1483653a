//! Storing what comes from a chat, and making messages of it.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::commands::{self, Verb};
use super::outbox::{OutboxItem, tell};
use super::{Address, Bridge, ChatProvider, ChatRef, lock};
use crate::hooks;
use crate::model::text::clean;
use crate::model::{
    ChatUser, Error, ErrorKind, EventKind, Message, MessageId, Origin, Reaction, Result,
};
use crate::store::{NewEvent, SourceTx};

/// A client cuts a text that is too long at some line's end, past half of the limit.
const MAY_GO_ON: usize = 2_000;
/// How long the rest of such a text, or of an album, is waited for.
const REST_FOLLOWS: Duration = Duration::from_millis(700);
const EXPIRES: Duration = Duration::from_hours(24);

#[derive(Clone, Serialize, Deserialize)]
pub struct Incoming {
    /// The same for each repeat of it.
    pub key: String,
    pub spot: ChatRef,
    /// Its own id in that chat; for a press, that of the message with the button.
    pub message: String,
    pub user: ChatUser,
    /// By the service's clock.
    pub at: Timestamp,
    pub what: IncomingKind,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum IncomingKind {
    Text {
        text: String,
        files: Vec<Attachment>,
        album: Option<String>,
        /// It is meant for us, and not just said where we can hear it.
        direct: bool,
    },
    Press {
        data: String,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Attachment {
    /// What its service needs to fetch it.
    pub handle: String,
    pub name: String,
    pub bytes: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "stage", content = "id", rename_all = "snake_case")]
pub enum Stage {
    New,
    /// Keys may have gone out for it, so it is never carried out again.
    Acting,
    Sent(MessageId),
    Proven(MessageId),
    /// Its message has ended unknown, and a late record may yet prove it.
    Doubtful(MessageId),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InboxItem {
    pub heard: Incoming,
    pub received: Timestamp,
    pub stage: Stage,
    /// The ids of the messages that were joined to it.
    pub joined: Vec<String>,
    /// The chat has been told that it waits, and of this many notices.
    pub told_of_wait: bool,
    pub told_of: usize,
}

impl InboxItem {
    pub fn address(&self) -> Address {
        Address { spot: self.heard.spot.clone(), reply_to: Some(self.heard.message.clone()) }
    }

    pub fn store(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.put_letter(&self.heard.key, Some(self))
    }

    pub fn close(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.put_letter(&self.heard.key, None::<&Self>)
    }

    pub fn react(&self, source_tx: &SourceTx, reaction: Reaction) -> Result<()> {
        let mut messages = [&self.heard.message].into_iter().chain(&self.joined);
        messages.try_for_each(|message| {
            OutboxItem::React {
                chat: self.heard.spot.chat.clone(),
                message: message.clone(),
                reaction,
            }
            .store(source_tx)
        })
    }

    /// Whether it is a command that is about to bind `spot` to a session.
    fn will_bind<S: ChatProvider>(&self, spot: &ChatRef) -> bool {
        let IncomingKind::Text { text, .. } = &self.heard.what else {
            return false;
        };
        let own = &self.heard.spot;
        let inherited = S::THREADS_INHERIT && own.chat == spot.chat && own.thread.is_none();
        (own == spot || inherited)
            && matches!(commands::parse::<S>(text), Some((Verb::Use | Verb::New, _)))
    }

    /// A press waits for nothing else.
    fn lane(&self) -> Option<String> {
        let kind =
            if matches!(self.heard.what, IncomingKind::Press { .. }) { "press" } else { "text" };
        matches!(self.stage, Stage::New | Stage::Acting)
            .then(|| format!("{kind}:{}", self.heard.spot.chat))
    }
}

impl Incoming {
    /// Whether its sender's client may have more of it to send.
    fn may_go_on(&self) -> bool {
        matches!(&self.what, IncomingKind::Text { text, album, .. } if album.is_some() || text.encode_utf16().count() >= MAY_GO_ON)
    }

    fn goes_on_in(&self, next: &Self) -> bool {
        let album = |heard: &Self| {
            if let IncomingKind::Text { album, .. } = &heard.what { album.clone() } else { None }
        };
        let together = next.at.duration_since(self.at).as_secs() <= 2 || album(self).is_some();
        self.may_go_on()
            && together
            && (&self.spot, &self.user.id, album(self)) == (&next.spot, &next.user.id, album(next))
    }
}

impl Bridge {
    /// Once this has returned, all of it is on disk, and the service may be told so.
    pub async fn store_incoming<S: ChatProvider>(&self, news: Vec<Incoming>) -> Result<()> {
        if news.is_empty() {
            return Ok(());
        }
        hooks::at("fetched").await;
        self.source_tx(|source_tx| {
            news.into_iter().try_for_each(|heard| self.receive::<S>(source_tx, heard))
        })?;
        hooks::at("taken_in").await;
        Ok(())
    }

    fn receive<S: ChatProvider>(&self, source_tx: &SourceTx, heard: Incoming) -> Result<()> {
        let is_text = matches!(&heard.what, IncomingKind::Text { text, .. } if commands::parse::<S>(text).is_none());
        let direct = !matches!(heard.what, IncomingKind::Text { direct: false, .. });
        // The command may not have run yet. If it fails, the text is refused with a reply.
        let bound = Binding::of::<S>(source_tx, &heard.spot)?.is_some()
            || source_tx
                .letters::<InboxItem>()?
                .iter()
                .any(|letter| letter.will_bind::<S>(&heard.spot));
        if !self.users.iter().any(|user| user.eq_ignore_ascii_case(&heard.user.id)) {
            // It stays ignored if they are added to `users`.
            if S::REPLAYS {
                source_tx.receive(&heard.key, None::<&InboxItem>)?;
            }
            let why = format!("{} is not among `users`", heard.user.id);
            // One event for each in a row, or anyone could fill the log.
            let earlier = lock(&self.contact).stranger.replace(heard.user.clone());
            let new =
                earlier.is_none_or(|earlier| earlier.id != heard.user.id) && (direct || bound);
            let ignored = NewEvent::action(EventKind::ChatMessage, "stored", "ignored", why);
            return if new { source_tx.log(&self.service.to_string(), &ignored) } else { Ok(()) };
        }
        let letter = InboxItem {
            heard,
            received: Timestamp::now(),
            stage: Stage::New,
            joined: Vec::new(),
            told_of_wait: false,
            told_of: 0,
        };
        let wanted = !is_text || direct || bound;
        if source_tx.receive(&letter.heard.key, wanted.then_some(&letter))? && wanted && is_text {
            letter.react(source_tx, Reaction::Stored)?;
        }
        Ok(())
    }

    pub(super) async fn work<S: ChatProvider>(&self, service: &S) {
        let lanes = || {
            Ok(self
                .source_tx(|source_tx| source_tx.letters())?
                .iter()
                .filter_map(InboxItem::lane)
                .collect())
        };
        crate::runtime::outbox::run(self.sessions.store(), super::AFTER_COMMIT, lanes, |lane| {
            self.work_first(service, lane)
        })
        .await;
    }

    async fn work_first<S: ChatProvider>(&self, service: &S, lane: String) -> Result<()> {
        let mut letters: Vec<InboxItem> = self.source_tx(|source_tx| source_tx.letters())?;
        letters.retain(|letter| letter.lane().as_ref() == Some(&lane));
        let Some(first) = letters.first() else {
            return Ok(());
        };
        if first.stage == Stage::Acting {
            return self.source_tx(|source_tx| {
                self.release_press(source_tx, first)?;
                let words = format!("ackmux was restarted just then, so this may not have been done. {}screen shows the agent.", S::PREFIX);
                tell::<S>(source_tx, &first.address(), &words).and_then(|()| first.close(source_tx))
            });
        }
        match &first.heard.what {
            IncomingKind::Press { data } => self.press::<S>(first, data).await,
            IncomingKind::Text { text, .. } if let Some(command) = commands::parse::<S>(text) => {
                self.obey::<S>(first, command).await
            }
            IncomingKind::Text { .. } => {
                let count = 1 + letters
                    .windows(2)
                    .take_while(|pair| pair[0].heard.goes_on_in(&pair[1].heard))
                    .count();
                let last = &letters[count - 1];
                let waited = Timestamp::now().duration_since(last.received).unsigned_abs();
                if count == letters.len() && last.heard.may_go_on() && waited < REST_FOLLOWS {
                    tokio::time::sleep(REST_FOLLOWS - waited).await;
                    return Ok(());
                }
                match self.pass_on(service, &letters[..count]).await {
                    Err(error) if error.kind != ErrorKind::Store => self.source_tx(|source_tx| {
                        letters[..count].iter().try_for_each(|letter| letter.close(source_tx))?;
                        source_tx.log(
                            &self.service.to_string(),
                            &NewEvent::action(EventKind::ChatMessage, "queued", "refused", &error),
                        )?;
                        tell::<S>(
                            source_tx,
                            &first.address(),
                            &format!("Not delivered: {error}. Once that is mended, send it again."),
                        )
                    }),
                    result => result,
                }
            }
        }
    }

    /// Makes one message of them.
    async fn pass_on<S: ChatProvider>(&self, service: &S, letters: &[InboxItem]) -> Result<()> {
        let (first, mut whole, mut paths) = (&letters[0], String::new(), String::new());
        let binding = self.bound::<S>(&first.heard.spot).await?;
        for letter in letters {
            let IncomingKind::Text { text, files, .. } = &letter.heard.what else { continue };
            // A part that is full was cut in mid-line, and any other at a line's end.
            whole += text;
            whole +=
                if text.is_empty() || text.encode_utf16().count() == S::PART { "" } else { "\n" };
            for (at, file) in files.iter().enumerate() {
                paths += &format!(
                    "\nAttached file: {}",
                    self.fetch(service, letter, at, file).await?.display()
                );
            }
        }
        let empty = |error: Error| {
            if error.kind == ErrorKind::Usage {
                ErrorKind::Usage.because("it has neither text nor a file")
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
                letters[1..].iter().map(|letter| letter.heard.message.clone()).collect(),
            );
            letters[1..].iter().try_for_each(|letter| letter.close(source_tx))?;
            // Its text is in the message now.
            let what = IncomingKind::Text {
                text: String::new(),
                files: Vec::new(),
                album: None,
                direct: true,
            };
            InboxItem {
                stage,
                joined,
                heard: Incoming { what, ..first.heard.clone() },
                ..first.clone()
            }
            .store(source_tx)?;
            Binding { last: first.address(), at: Timestamp::now(), ..binding }.store(source_tx)
        })?;
        hooks::at("enqueued").await;
        self.sessions.wake(message.session);
        Ok(())
    }
}
