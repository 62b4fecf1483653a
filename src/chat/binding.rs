//! Which session a chat, topic or thread talks to.

use std::cmp::Reverse;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::outbox::queue_plain_text;
use super::{Address, Bridge, ChatProvider, ChatRef, InboxItem};
use crate::api::{ListEverywhere, SessionInfo};
use crate::model::{ErrorKind, Result, SessionId};
use crate::store::SourceTx;

/// The start of the key under which a binding is stored.
const KEY_PREFIX: &str = "binding:";

#[derive(Clone, Serialize, Deserialize)]
pub struct Binding {
    #[serde(rename = "spot")]
    pub chat_ref: ChatRef,
    pub session: SessionId,
    pub name: String,
    /// Where a user last wrote to the session. Its dialogs are shown there.
    pub last: Address,
    pub at: Timestamp,
}

fn key(chat_ref: &ChatRef) -> String {
    format!("{KEY_PREFIX}{}/{}", chat_ref.chat, chat_ref.thread.as_deref().unwrap_or(""))
}

impl Binding {
    pub fn all(source_tx: &SourceTx) -> Result<Vec<Self>> {
        let bindings = source_tx.saved_states::<Self>(KEY_PREFIX)?.into_iter();
        bindings.map(|(_, binding)| binding.with_current_name(source_tx)).collect()
    }

    pub fn of<S: ChatProvider>(source_tx: &SourceTx, chat_ref: &ChatRef) -> Result<Option<Self>> {
        let binding: Option<Self> = match source_tx.saved_state(&key(chat_ref))? {
            None if S::THREADS_INHERIT => {
                source_tx.saved_state(&key(&ChatRef { thread: None, ..chat_ref.clone() }))?
            }
            own => own,
        };
        binding.map(|binding| binding.with_current_name(source_tx)).transpose()
    }

    /// The session may have been renamed since the binding was stored.
    fn with_current_name(self, source_tx: &SourceTx) -> Result<Self> {
        Ok(Self { name: source_tx.name_of(self.session)?.unwrap_or(self.name), ..self })
    }

    pub fn new(chat_ref: &ChatRef, session: &SessionInfo) -> Self {
        let last = Address { chat_ref: chat_ref.clone(), reply_to: None };
        Self {
            chat_ref: chat_ref.clone(),
            session: session.id,
            name: session.shown_name(),
            last,
            at: Timestamp::now(),
        }
    }

    pub fn store(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.save_state(&key(&self.chat_ref), self)
    }
}

impl Bridge {
    /// Returns the threads that have a binding of their own.
    pub fn bound_threads(&self) -> Result<Vec<ChatRef>> {
        let bindings = self.source_tx(Binding::all)?.into_iter();
        Ok(bindings
            .map(|binding| binding.chat_ref)
            .filter(|chat_ref| chat_ref.thread.is_some())
            .collect())
    }

    /// Posts a text in each chat that has a binding, where a user last wrote.
    pub fn tell_bound_chats<S: ChatProvider>(&self, words: &str) -> Result<()> {
        self.source_tx(|source_tx| {
            let mut bindings = Binding::all(source_tx)?;
            bindings.sort_by_key(|binding| (binding.chat_ref.chat.clone(), Reverse(binding.at)));
            bindings.dedup_by(|a, b| a.chat_ref.chat == b.chat_ref.chat);
            bindings.into_iter().try_for_each(|Binding { last, .. }| {
                queue_plain_text::<S>(source_tx, &Address { reply_to: None, ..last }, words)
            })
        })
    }

    /// Moves a chat's bindings to the chat's new id.
    pub fn moved(&self, from: &str, to: &str) -> Result<()> {
        self.source_tx(|source_tx| {
            for mut binding in
                Binding::all(source_tx)?.into_iter().filter(|binding| binding.chat_ref.chat == from)
            {
                source_tx.delete_state(&key(&binding.chat_ref))?;
                binding.chat_ref.chat = to.to_owned();
                binding.last = Address { chat_ref: binding.chat_ref.clone(), reply_to: None };
                binding.store(source_tx)?;
            }
            Ok(())
        })
    }

    /// Finds the one session of that name, on any tmux server that the daemon knows.
    pub(super) async fn find<S: ChatProvider>(
        &self,
        item: &InboxItem,
        target: &str,
    ) -> Result<SessionInfo> {
        let mut sessions =
            self.call(item, ListEverywhere { name: Some(target.to_owned()) }).await?;
        match sessions.len() {
            0 => Err(ErrorKind::NotFound
                .because(format!("no session is named {target:?}; {}list shows them", S::PREFIX))),
            1 => Ok(sessions.remove(0)),
            _ => Err(ErrorKind::Ambiguous.because(format!(
                "several sessions are named {target:?}; `ackmux adopt` gives one a name of its own"
            ))),
        }
    }

    /// Returns the binding of the chat that an item came from. If the bound session has ended for
    /// good, the binding passes to a named session that has been given its name.
    pub(super) async fn bound<S: ChatProvider>(&self, item: &InboxItem) -> Result<Binding> {
        let (chat_ref, prefix) = (&item.incoming.chat_ref, S::PREFIX);
        let binding = self.source_tx(|source_tx| Binding::of::<S>(source_tx, chat_ref))?;
        let binding = binding.ok_or_else(|| {
            ErrorKind::Usage.because(format!(
                "no session is bound here; {prefix}list shows them, and {prefix}use NAME picks one"
            ))
        })?;
        if self.operations.watcher.get(binding.session).is_some()
            || self.operations.store().is_named(binding.session)?
        {
            return Ok(binding);
        }
        // Only a spawned or adopted session counts. A tmux session's name may be reused for any
        // agent.
        match self.find::<S>(item, &binding.name).await {
            Ok(successor) if successor.named_by.is_some() => Ok(Binding { session: successor.id, ..binding }),
            _ => Err(ErrorKind::NoAgent.because(format!("the agent that was bound here as {} has gone; {prefix}list shows the others, and {prefix}use NAME picks one", binding.name))),
        }
    }
}
