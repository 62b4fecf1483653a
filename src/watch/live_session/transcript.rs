//! Opens a session's transcript, and opens it again when the user changes the profile's
//! `transcript` table.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::agent::Profile;
use crate::agent::transcript::Transcript;
use crate::model::AgentRun;

pub struct SessionTranscript {
    transcript: OnceLock<Transcript>,
    /// The `transcript_hash` of the profile with which the transcript was last opened.
    opened_with: AtomicU64,
}

impl SessionTranscript {
    pub fn open(profile: &Profile, run: &AgentRun) -> Self {
        let root = run.records.clone().or_else(|| profile.transcript.root_of_run(run));
        let opened = root.and_then(|root| Transcript::open(&profile.transcript, root, run));
        let transcript = opened.map(OnceLock::from).unwrap_or_default();
        Self { transcript, opened_with: profile.transcript_hash.into() }
    }

    /// Returns the transcript, even if the profile has turned it off since it was opened. The
    /// agent's status file is then still read.
    pub fn get(&self) -> Option<&Transcript> {
        self.transcript.get()
    }

    /// Opens the transcript again if `profile` describes it in another way. Returns the root of the
    /// records in that case.
    pub fn follow(&self, profile: &Profile, run: &AgentRun) -> Option<PathBuf> {
        let hash = profile.transcript_hash;
        if profile.transcript.is_none() || self.opened_with.swap(hash, Ordering::Relaxed) == hash {
            return None;
        }
        let root = profile.transcript.root_of_run(run).or_else(|| run.records.clone())?;
        let opened = Transcript::open(&profile.transcript, root.clone(), run)?;
        if let Err(opened) = self.transcript.set(opened) {
            self.transcript.get()?.replace_with(opened);
        }
        Some(root)
    }
}
