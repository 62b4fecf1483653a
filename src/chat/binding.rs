//! Which session a chat, topic or thread talks to.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Address, Bridge, Service, Spot};
use crate::model::{ErrorKind, Result, SessionId, SessionState};
use crate::store::{Docket, SessionRow};

const MEMO: &str = "binding:";

#[derive(Clone, Serialize, Deserialize)]
pub struct Binding {
    pub spot: Spot,
    pub session: SessionId,
    pub name: String,
    /// Where and when it was last spoken to. Its dialogs go there.
    pub last: Address,
    pub at: Timestamp,
}

fn key(spot: &Spot) -> String {
    format!("{MEMO}{}/{}", spot.chat, spot.thread.as_deref().unwrap_or(""))
}

impl Binding {
    pub fn all(docket: &Docket) -> Result<Vec<Self>> {
        Ok(docket.memos(MEMO)?.into_iter().map(|(_, binding)| binding).collect())
    }

    pub fn of<S: Service>(docket: &Docket, spot: &Spot) -> Result<Option<Self>> {
        match docket.memo(&key(spot))? {
            None if S::THREADS_INHERIT => docket.memo(&key(&Spot { thread: None, ..spot.clone() })),
            own => Ok(own),
        }
    }

    pub fn new(spot: &Spot, row: &SessionRow) -> Self {
        let last = Address { spot: spot.clone(), reply_to: None };
        Self {
            spot: spot.clone(),
            session: row.id,
            name: row.shown_name().to_owned(),
            last,
            at: Timestamp::now(),
        }
    }

    pub fn store(&self, docket: &Docket) -> Result<()> {
        docket.put_memo(&key(&self.spot), self)
    }
}

impl Bridge {
    /// The threads that have a binding of their own.
    pub fn bound_threads(&self) -> Result<Vec<Spot>> {
        let bindings = self.docket(Binding::all)?.into_iter();
        Ok(bindings.map(|binding| binding.spot).filter(|spot| spot.thread.is_some()).collect())
    }

    /// A chat has got a new id.
    pub fn moved(&self, from: &str, to: &str) -> Result<()> {
        self.docket(|docket| {
            for mut binding in
                Binding::all(docket)?.into_iter().filter(|binding| binding.spot.chat == from)
            {
                docket.drop_memo(&key(&binding.spot))?;
                binding.spot.chat = to.to_owned();
                binding.last = Address { spot: binding.spot.clone(), reply_to: None };
                binding.store(docket)?;
            }
            Ok(())
        })
    }

    /// Those that can take a message, on any tmux server that the daemon knows.
    pub(super) async fn reachable(&self) -> Result<Vec<SessionRow>> {
        self.sessions.discover_everywhere().await;
        self.sessions.watcher.look_at_all().await;
        let mut rows = self.sessions.store().sessions()?;
        rows.retain(|row| row.charter.is_some() || row.state != SessionState::Exited);
        Ok(rows)
    }

    pub(super) async fn find<S: Service>(&self, target: &str) -> Result<SessionRow> {
        let (name, mut rows) = (self.sessions.true_name(target)?, self.reachable().await?);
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
    pub(super) async fn bound<S: Service>(&self, spot: &Spot) -> Result<Binding> {
        let prefix = S::PREFIX;
        let binding = self.docket(|docket| Binding::of::<S>(docket, spot))?;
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
            Ok(heir) if heir.charter.is_some() => Ok(Binding { session: heir.id, ..binding }),
            _ => Err(ErrorKind::NoAgent.because(format!("the agent that was bound here as {} has gone; {prefix}list shows the others, and {prefix}use NAME picks one", binding.name))),
        }
    }
}
