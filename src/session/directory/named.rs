//! Finds a spawned or adopted session by its name, and refuses a name that could mean something
//! else.

use std::path::Path;
use std::sync::Arc;

use super::Directory;
use crate::model::text::quoted;
use crate::model::{ErrorKind, PaneId, Result};
use crate::tmux::{self, PaneListing};
use crate::watch::LiveSession;

impl Directory {
    /// Returns the session name for which `target` is an alias, such as a ticket's URL, or else
    /// `target` itself.
    pub fn resolve_alias(&self, target: &str) -> Result<String> {
        if self.context.store.named_session(target)?.is_some() {
            return Ok(target.to_owned());
        }
        let mut spellings = vec![target];
        if let Some((scheme, _)) = target.split_once("://") {
            // A URL that was copied from a browser may end in a fragment, a query or a tab such as
            // `/files`.
            let page = target.split(['#', '?']).next().unwrap_or(scheme).trim_end_matches('/');
            spellings = vec![page, page.trim_end_matches(|c: char| !c.is_ascii_digit())];
        }
        for spelling in spellings {
            if let Some(name) = self.context.store.aliased(spelling)? {
                return Ok(self.context.store.session_of_pull_request(&name)?.unwrap_or(name));
            }
        }
        Ok(target.to_owned())
    }

    /// Returns the session that was spawned or adopted under this name, even if its agent has
    /// exited.
    pub fn named(&self, name: &str) -> Result<Option<Arc<LiveSession>>> {
        let name = &self.resolve_alias(name)?;
        let Some(named_session) = self.context.store.named_session(name)? else {
            return match self.context.store.aliased(name)? {
                None => Ok(None),
                Some(_) => Err(ErrorKind::NoAgent
                    .because(format!("the ticket {name} has no agent"))
                    .hint("`ackmux tickets` shows the ticket's state")),
            };
        };
        let id = named_session.session.ok_or_else(|| {
            ErrorKind::NoAgent
                .because(format!("{name} is still being spawned"))
                .hint("try again when `ackmux spawn` has finished")
        })?;
        match self.watcher.get(id) {
            Some(live) => Ok(Some(live)),
            None => self
                .watcher
                .exited_session(id, self.context.store.require_session(id)?.run)
                .map(Some),
        }
    }

    /// Like `named`, but fails if the name also matches one of `panes`, or if `agent` is not the
    /// session's profile.
    pub fn named_among(
        &self,
        panes: &[PaneListing],
        name: &str,
        agent: Option<&str>,
    ) -> Result<Option<Arc<LiveSession>>> {
        let Some(live) = self.named(name)? else {
            return Ok(None);
        };
        let profile = &live.run.profile;
        if agent.is_some_and(|agent| !agent.eq_ignore_ascii_case(profile)) {
            return Err(ErrorKind::Refused
                .because(format!("{name} was spawned or adopted with the {profile} profile, and cannot use another"))
                .hint("leave out --agent"));
        }
        self.check_unambiguous(panes, name, &live).map(|()| Some(live))
    }

    /// Finds a named session even if a tmux session has the same name, which `stop` needs. A name
    /// such as `%2` or `dev:1` is still an error while it also matches another pane.
    pub async fn named_first(&self, socket: &Path, name: &str) -> Result<Option<Arc<LiveSession>>> {
        let panes = match is_pane_target(name) && socket.exists() && self.named(name)?.is_some() {
            true => self.panes(socket).await.unwrap_or_default(),
            false => Vec::new(),
        };
        self.named_among(&panes, name, None)
    }

    fn check_unambiguous(
        &self,
        panes: &[PaneListing],
        name: &str,
        named: &LiveSession,
    ) -> Result<()> {
        let own = &named.run.pane;
        let ambiguous = |other: String, other_target: &str| {
            let profile = &named.run.profile;
            let (first, way) = match named.has_exited() {
                true => (
                    "which has exited".to_owned(),
                    format!(
                        "`ackmux resume {0}` starts the session, and `ackmux rm {0}` frees its name",
                        quoted(name)
                    ),
                ),
                false => (
                    format!("the {profile} in {}", own.id),
                    format!("use {} for the session", own.id),
                ),
            };
            Err(ErrorKind::Ambiguous
                .because(format!(
                    "{name:?} could mean the session of that name ({first}), or {other}"
                ))
                .hint(format!("{way}; use {} for the other", quoted(other_target))))
        };
        if let Some(ticket) = self.context.store.aliased(name)?.filter(|ticket| ticket != name)
            && self.context.store.named_session(name)?.is_some()
            && self.context.store.named_session(&ticket)?.is_some()
        {
            return ambiguous(format!("the agent of the ticket {ticket}"), &ticket);
        }
        // Someone who writes a pane's id or position may mean that pane, even if no agent runs in
        // it.
        let matched = tmux::matching(panes, name);
        let elsewhere = is_pane_target(name) && matched.iter().all(|pane| pane.address != *own);
        let rivals = if elsewhere { matched } else { self.panes_named(panes, name)? };
        let mut rivals = rivals.into_iter().filter(|pane| !pane.dead);
        let with_agent = rivals.clone().find(|pane| self.agent_in(pane).is_some());
        match with_agent.or_else(|| rivals.next().filter(|_| elsewhere)) {
            None => Ok(()),
            Some(pane) => {
                let (id, position) = (pane.address.id.to_string(), pane.target());
                ambiguous(
                    format!("the pane {id} ({position})"),
                    if id == name { &position } else { &id },
                )
            }
        }
    }

    /// Refuses a name with commas if each of its `parts` is a target too.
    pub async fn check_not_a_list(&self, socket: &Path, name: &str, parts: &[&str]) -> Result<()> {
        for part in parts {
            if part.is_empty() || !self.is_local_target(socket, part).await.unwrap_or(false) {
                return Ok(());
            }
        }
        Err(ErrorKind::Ambiguous
            .because(format!(
                "{name:?} could mean the session of that name, or each of {}",
                parts.join(" and ")
            ))
            .hint("use the pane ids from `ackmux list` instead"))
    }
}

/// Whether a target looks like a pane's id or position, and not like a plain name.
fn is_pane_target(target: &str) -> bool {
    target.parse::<PaneId>().is_ok() || target.contains(':')
}
