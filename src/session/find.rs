//! Which agent is in a pane, and what it is called.

use std::path::Path;
use std::sync::Arc;

use super::Sessions;
use crate::agent::{self, Profile};
use crate::model::{ErrorKind, Result, Session};
use crate::process::{self, Liveness};
use crate::tmux::Place;
use crate::watch::Watched;

impl Sessions {
    /// Finds every agent in a server's panes, and watches it from now on.
    pub fn discover(&self, panes: &[Place]) -> Result<()> {
        let agents = self.agents(panes);
        for (pane, session) in &agents {
            match self.enter(session.clone(), &name(pane, &agents)) {
                Err(error) if error.kind != ErrorKind::Refused => return Err(error),
                // It is known under another profile, or by another of its processes.
                _ => {}
            }
        }
        Ok(())
    }

    /// The same on every server that has been asked about, and answers.
    pub async fn discover_everywhere(&self) {
        let sockets = self.sockets.lock().expect("no panic holds this lock").clone();
        for socket in sockets.iter().filter(|socket| socket.exists()) {
            let panes = self.panes(socket).await.unwrap_or_default();
            let unknown = |pane: &Place| {
                self.watcher.in_pane(&pane.address).is_empty() && self.occupant(pane).is_some()
            };
            if panes.iter().any(unknown)
                && let Err(error) = self.discover(&panes)
            {
                tracing::warn!("cannot take in the agents on {}: {error}", socket.display());
            }
        }
    }

    pub(super) fn note_socket(&self, socket: &Path) {
        self.sockets.lock().expect("no panic holds this lock").insert(socket.to_owned());
    }

    /// The panes that hold an agent, each once.
    fn agents<'a>(&self, panes: impl IntoIterator<Item = &'a Place>) -> Vec<(&'a Place, Session)> {
        let mut panes: Vec<_> = panes.into_iter().collect();
        panes.sort_by_key(|pane| pane.address.id);
        panes.dedup_by_key(|pane| pane.address.id);
        let occupied = |pane| Some((pane, self.occupant(pane)?));
        panes.into_iter().filter_map(occupied).collect()
    }

    /// The agent that we know in a pane, or can detect there. One that is suspended still counts.
    pub(super) fn occupant(&self, pane: &Place) -> Option<Session> {
        let here = self.watcher.in_pane(&pane.address);
        let known = |liveness| {
            let mut sessions = here.iter().map(|watched| &watched.session);
            sessions.find(|session| process::liveness(session.process) == liveness).cloned()
        };
        let detect = || {
            agent::detect(&self.context().settings().profiles, &pane.address)
                .filter(|session| !self.names.is_expected(session))
        };
        (!pane.dead).then(|| {
            known(Liveness::Foreground).or_else(detect).or_else(|| known(Liveness::Background))
        })?
    }

    /// The program in a pane under the profile that the user names.
    pub(super) fn occupant_as(&self, pane: &Place, profile: &Profile) -> Option<Session> {
        let detect = || agent::detect(&self.context().settings().profiles, &pane.address);
        let fits = |session: &Session| session.profile == profile.name;
        let found = self.occupant(pane).filter(fits).or_else(|| detect().filter(fits));
        found.or_else(|| agent::assume(profile, &pane.address)).filter(|_| !pane.dead)
    }

    /// Watches the agent in `pane`, which is one of `panes`.
    pub(super) fn enter_at(
        &self,
        session: Session,
        pane: &Place,
        panes: &[Place],
    ) -> Result<Arc<Watched>> {
        let neighbours = panes.iter().filter(|other| other.session == pane.session);
        self.enter(session, &name(pane, &self.agents(neighbours)))
    }

    fn enter(&self, session: Session, name: &str) -> Result<Arc<Watched>> {
        let _entering = self.entering.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let is_foreground = |watched: &Arc<Watched>| {
            process::liveness(watched.session.process) == Liveness::Foreground
        };
        let known = self.watcher.in_pane(&session.pane);
        let same = |w: &&Arc<Watched>| {
            w.session.process == session.process && w.session.profile == session.profile
        };
        if let Some(watched) = known.iter().find(same) {
            watched.rename(name)?;
            return Ok(Arc::clone(watched));
        }
        // The same program under another profile. A pane has one writer, so the old one must go.
        if let Some(rival) = known.iter().find(|watched| is_foreground(watched)) {
            let (row, profile) = (self.row(rival.id)?, &rival.session.profile);
            if row.charter.is_some() {
                return Err(ErrorKind::Refused
                    .because(format!("{} was named under the {profile} profile", row.name))
                    .hint("leave out --agent"));
            } else if row.pending > 0 || row.running {
                return Err(ErrorKind::Refused
                    .because(format!("{name} has open messages under the {profile} profile"))
                    .hint(format!(
                        "use --agent {profile}, or wait for them; `ackmux queue` lists them"
                    )));
            }
            rival.retire("its pane was given another profile");
        }
        let id = self.store().add_session(name, &session)?;
        self.watcher.watch(id, session)
    }
}

/// The shortest target that means this pane alone.
fn name(pane: &Place, agents: &[(&Place, Session)]) -> String {
    let shares =
        |(other, _): &(&Place, _)| other.session == pane.session && other.address != pane.address;
    if pane.session.contains([',', ':']) || pane.session.starts_with(['%', '-']) {
        pane.address.id.to_string()
    } else if agents.iter().any(shares) {
        pane.target()
    } else {
        pane.session.clone()
    }
}
