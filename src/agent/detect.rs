//! Finding the agent among the processes of a pane.

use std::path::Path;
use std::sync::Arc;

use super::profile::Pattern;
use super::{Profile, Profiles};
use crate::model::{PaneAddress, Session};
use crate::process::Process;

const INTERPRETERS: [&str; 4] = ["node", "nodejs", "bun", "deno"];

/// The agent in the pane's foreground job, whatever wraps it and whatever it is called.
pub fn detect(profiles: &Profiles, pane: &PaneAddress) -> Option<Session> {
    detect_among(&profiles.iter().collect::<Vec<_>>(), pane)
}

/// The same where we know which agent has been started.
pub fn detect_as(profile: &Arc<Profile>, pane: &PaneAddress) -> Option<Session> {
    detect_among(&[profile], pane)
}

fn detect_among(profiles: &[&Arc<Profile>], pane: &PaneAddress) -> Option<Session> {
    let mut job = Process::foreground(pane.pid);
    job.retain(|process| !process.is_shell());
    // The outermost, since one agent may run another as a tool.
    let (profile, process) = job.iter().find_map(|process| {
        let is = |profile: &&Arc<Profile>| {
            has_its_name(profile, process) || announces_itself(profile, process)
        };
        Some((profiles.iter().copied().find(is)?, process))
    })?;
    let arguments = || command_line(process).1.join("\n");
    if profile.headless.as_ref().is_some_and(|headless| headless.is_match(&arguments())) {
        return None;
    }
    // A launcher of the same name is not the agent itself.
    let itself = job.iter().find(|process| announces_itself(profile, process));
    Some(session(profile, pane, itself.unwrap_or(process), true))
}

/// The pane's foreground program, taken to be what `profile` describes. Never a shell.
pub fn assume(profile: &Profile, pane: &PaneAddress) -> Option<Session> {
    let job = Process::foreground(pane.pid);
    let process = job.iter().find(|process| !process.is_shell())?;
    Some(session(profile, pane, process, false))
}

fn announces_itself(profile: &Profile, process: &Process) -> bool {
    profile.process.is_some() && profile.transcript.is_kept_by(process)
}

pub fn has_its_name(profile: &Profile, process: &Process) -> bool {
    let is_named =
        |pattern: &Pattern| command_line(process).0.iter().any(|name| pattern.is_match(name));
    profile.process.as_ref().is_some_and(is_named)
}

/// The names that a process goes by, and its arguments.
fn command_line(process: &Process) -> (Vec<String>, Vec<String>) {
    let executable = process.executable().unwrap_or_default();
    let interpreted = INTERPRETERS.iter().any(|name| executable.ends_with(Path::new(name)));
    let mut words = process.arguments().into_iter();
    let mut names = vec![executable.to_string_lossy().into_owned()];
    names.extend(words.next());
    if interpreted {
        names.extend(words.find(|word| !word.starts_with('-')));
    }
    (names, words.collect())
}

fn session(profile: &Profile, pane: &PaneAddress, process: &Process, detected: bool) -> Session {
    let folder = process.folder().unwrap_or_default();
    Session {
        pane: pane.clone(),
        process: process.id,
        profile: profile.name.clone(),
        detected,
        // Only for display and for guessing a path, so it can afford to be lossy.
        folder: folder.to_string_lossy().into_owned().into(),
        records: profile.transcript.root(process).filter(|_| detected),
    }
}
