//! Works out which records a search or a sum covers, and which session each belongs to.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::{History, IndexedArchive};
use crate::agent::Profile;
use crate::agent::transcript::{Archive, Source};
use crate::config::EnvValue;
use crate::model::{Environment, Result, SessionId, Skipped};
use crate::store::SessionConversation;

#[derive(Clone)]
pub enum Scope {
    /// The conversations of these sessions.
    Sessions(Vec<SessionId>),
    /// The conversations of every session that the store knows.
    KnownSessions,
    /// Those, and all the records of agents that run with this environment.
    Machine(Environment),
}

impl Scope {
    /// `None` stands for a conversation of no session.
    pub fn includes(&self, session: Option<SessionId>) -> bool {
        match self {
            Self::Sessions(ids) => session.is_some_and(|id| ids.contains(&id)),
            Self::KnownSessions => session.is_some(),
            Self::Machine(_) => true,
        }
    }
}

/// An archive that a scope touches.
pub(super) struct ScopedArchive {
    pub indexed: Arc<IndexedArchive>,
    /// The name of a profile that keeps its records here.
    pub agent: String,
    /// For each conversation, every session that has been in it, in the order of their leaving.
    pub owners: HashMap<String, Vec<SessionConversation>>,
    /// Also covers the conversations that have no owner.
    is_whole: bool,
}

impl ScopedArchive {
    /// Includes the conversations of sessions outside the scope, because a request that a fork has
    /// copied is recognised as a copy only if the original is read too. An archive that cannot be
    /// read counts as one damaged record.
    pub fn sources(&self, skipped: &mut Skipped) -> Vec<Source> {
        let known: Vec<&str> = self.owners.keys().map(String::as_str).collect();
        let sources = self.indexed.archive.sources((!self.is_whole).then_some(&known));
        sources.inspect_err(|_| skipped.damaged += 1).unwrap_or_default()
    }

    pub fn owners_of(&self, source: &Source) -> &[SessionConversation] {
        self.owners.get(&source.conversation).map_or(&[], Vec::as_slice)
    }
}

/// Of the sessions that have been in one conversation, returns the one that a record from the given
/// time belongs to. That is the last to have entered of those that were in it at that time, or else
/// the next to enter, or else the last to leave.
pub(super) fn owner_at(
    owners: &[SessionConversation],
    at: Timestamp,
) -> Option<&SessionConversation> {
    let not_left = || owners.iter().filter(|owner| owner.until.is_none_or(|until| until >= at));
    let present = not_left().filter(|owner| owner.since <= at);
    present
        .min_by_key(|owner| Reverse(owner.since))
        .or_else(|| not_left().min_by_key(|owner| owner.since))
        .or(owners.last())
}

impl History {
    /// Returns `None` if the profile has no transcript.
    pub(super) fn archive(&self, profile: &Profile, root: &Path) -> Option<Arc<IndexedArchive>> {
        let key = (profile.transcript_hash, root.canonicalize().unwrap_or_else(|_| root.into()));
        let mut archives = self.archives.lock();
        if !archives.contains_key(&key) {
            let archive = Archive::open(&profile.transcript, root.to_owned())?;
            archives.insert(
                key.clone(),
                Arc::new(IndexedArchive { archive, requests: Default::default() }),
            );
        }
        archives.get(&key).cloned()
    }

    pub(super) fn archives_in(&self, scope: &Scope) -> Result<Vec<ScopedArchive>> {
        let (settings, mut conversations) =
            (self.context.settings(), self.context.store.conversations()?);
        conversations.sort_by_key(|conversation| conversation.until.unwrap_or(Timestamp::MAX));
        let mut by_root: HashMap<(String, PathBuf), Vec<SessionConversation>> = HashMap::new();
        for conversation in conversations {
            let root = (conversation.profile.clone(), conversation.root.clone());
            by_root.entry(root).or_default().push(conversation);
        }
        by_root.retain(|_, owners| owners.iter().any(|owner| scope.includes(Some(owner.session))));
        let mut roots: Vec<_> = by_root.into_iter().collect();
        roots.sort_by(|a, b| a.0.cmp(&b.0));
        if let Scope::Machine(env) = scope {
            roots.extend(self.usual_roots(env).into_iter().map(|root| (root, Vec::new())));
        }
        let mut archives: Vec<ScopedArchive> = Vec::new();
        for ((agent, root), owners) in roots {
            let profile = settings.profiles.get(&agent);
            let Some(indexed) = profile.ok().and_then(|profile| self.archive(&profile, &root))
            else {
                continue;
            };
            let at = archives.iter().position(|known| Arc::ptr_eq(&known.indexed, &indexed));
            let at = at.unwrap_or_else(|| {
                let is_whole = matches!(scope, Scope::Machine(_));
                archives.push(ScopedArchive { indexed, agent, owners: HashMap::new(), is_whole });
                archives.len() - 1
            });
            for owner in owners {
                archives[at].owners.entry(owner.name.clone()).or_default().push(owner);
            }
        }
        Ok(archives)
    }

    /// Returns where each profile's agent keeps its records if it is started with `env`, and where
    /// each `[agents.NAME]` keeps them with its own variables added.
    fn usual_roots(&self, env: &Environment) -> Vec<(String, PathBuf)> {
        let settings = self.context.settings();
        let plain = settings.profiles.iter().map(|profile| (Arc::clone(profile), None));
        let configured =
            settings.config.agents.iter().filter_map(|(name, agent)| {
                Some((settings.profile_of(name).ok()?, Some(&agent.env)))
            });
        let roots = plain.chain(configured).filter_map(|(profile, own)| {
            let variable = |name: &str| {
                let own = own
                    .and_then(|own| own.get(name))
                    .map(|EnvValue::Text(value)| OsString::from(value));
                own.or_else(|| env.get(name).cloned()).filter(|value| !value.is_empty())
            };
            let root = profile.transcript.root_with(Path::new("/"), variable)?;
            root.exists().then(|| (profile.name.clone(), root))
        });
        roots.collect()
    }
}
