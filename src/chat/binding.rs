//! Which session a chat, topic or thread talks to.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Bridge, ChatProvider, ChatRef};
use crate::model::{ErrorKind, Result, SessionId, SessionState};
use crate::store::{SessionRow, SourceTx};

const MEMO: &str = "binding:";

#[derive(Clone, Serialize, Deserialize)]
pub struct Binding {
    pub spot: ChatRef,
    pub session: SessionId,
    pub name: String,
    /// Where and when it was last spoken to. Its dialogs go there.
    pub last: Address,
    pub at: Timestamp,
}

fn key(spot: &ChatRef) -> String {
    format!("{MEMO}{}/{}", spot.chat, spot.thread.as_deref().unwrap_or(""))
}

impl Binding {
    pub fn all(source_tx: &SourceTx) -> Result<Vec<Self>> {
        Ok(source_tx.saved_states(MEMO)?.into_iter().map(|(_, binding)| binding).collect())
    }

    pub fn of<S: ChatProvider>(source_tx: &SourceTx, spot: &ChatRef) -> Result<Option<Self>> {
        match source_tx.saved_state(&key(spot))? {
            None if S::THREADS_INHERIT => {
                source_tx.saved_state(&key(&ChatRef { thread: None, ..spot.clone() }))
            }
            own => Ok(own),
        }
    }

    pub fn new(spot: &ChatRef, row: &SessionRow) -> Self {
        let last = Address { spot: spot.clone(), reply_to: None };
        Self {
            spot: spot.clone(),
            session: row.id,
            name: row.shown_name().to_owned(),
            last,
            at: Timestamp::now(),
        }
    }

    pub fn store(&self, source_tx: &SourceTx) -> Result<()> {
        source_tx.save_state(&key(&self.spot), self)
    }
}

impl Bridge {
    /// The threads that have a binding of their own.
    pub fn bound_threads(&self) -> Result<Vec<ChatRef>> {
        let bindings = self.source_tx(Binding::all)?.into_iter();
        Ok(bindings.map(|binding| binding.spot).filter(|spot| spot.thread.is_some()).collect())
    }

    /// A chat has got a new id.
    pub fn moved(&self, from: &str, to: &str) -> Result<()> {
        self.source_tx(|source_tx| {
            for mut binding in
                Binding::all(source_tx)?.into_iter().filter(|binding| binding.spot.chat == from)
            {
                source_tx.delete_state(&key(&binding.spot))?;
                binding.spot.chat = to.to_owned();
                binding.last = Address { spot: binding.spot.clone(), reply_to: None };
                binding.store(source_tx)?;
            }
            Ok(())
        })
    }

    /// Those that can take a message, on any tmux server that the daemon knows.
    pub(super) async fn reachable(&self) -> Result<Vec<SessionRow>> {
        self.sessions.discover_everywhere().await;
        self.sessions.watcher.refresh_all().await;
        let mut rows = self.sessions.store().sessions()?;
        rows.retain(|row| row.named_session.is_some() || row.state != SessionState::Exited);
        Ok(rows)
    }

    pub(super) async fn find<S: ChatProvider>(&self, target: &str) -> Result<SessionRow> {
        let (name, mut rows) = (self.sessions.resolve_alias(target)?, self.reachable().await?);
        rows.retain(|row| row.name == name || row.shown_name() == name);
        match rows.len() {
            0 => Err(ErrorKind::NotFound
                .because(format!("no session is named {target:?}; {}list shows them", S::PREFIX))),
            1 => Ok(rows.remove(0)),
            _ => Err(ErrorKind::Ambiguous.because(format!(
                "several sessions are named {target:?}; `ackmux adopt` gives one a name of its own"
            ))),
        }
    }

    /// The session that is meant here now. Once its agent is gone for good, that is whichever has been given its name.
    pub(super) async fn bound<S: ChatProvider>(&self, spot: &ChatRef) -> Result<Binding> {
        let prefix = S::PREFIX;
        let binding = self.source_tx(|source_tx| Binding::of::<S>(source_tx, spot))?;
        let binding = binding.ok_or_else(|| {
            ErrorKind::Usage.because(format!(
                "no session is bound here; {prefix}list shows them, and {prefix}use NAME picks one"
            ))
        })?;
        if self.sessions.watcher.get(binding.session).is_some()
            || self.sessions.store().is_named(binding.session)?
        {
            return Ok(binding);
        }
        // A name that comes from tmux says nothing of who is behind it.
        match self.find::<S>(&binding.name).await {
            Ok(heir) if heir.named_session.is_some() => Ok(Binding { session: heir.id, ..binding }),
            _ => Err(ErrorKind::NoAgent.because(format!("the agent that was bound here as {} has gone; {prefix}list shows the others, and {prefix}use NAME picks one", binding.name))),
        }
    }
}
