//! Finding the agent among the processes of a pane.

use std::sync::Arc;

use super::command_line::CommandLine;
use super::{Profile, Profiles};
use crate::model::{AgentRun, PaneAddress};
use crate::process::Process;

/// The agent in the pane's foreground job, whatever wraps it and whatever it is called.
pub fn detect(profiles: &Profiles, pane: &PaneAddress) -> Option<AgentRun> {
    detect_among(&profiles.iter().collect::<Vec<_>>(), pane)
}

/// The same where we know which agent has been started.
pub fn detect_as(profile: &Arc<Profile>, pane: &PaneAddress) -> Option<AgentRun> {
    detect_among(&[profile], pane)
}

fn detect_among(profiles: &[&Arc<Profile>], pane: &PaneAddress) -> Option<AgentRun> {
    // The outermost, since one agent may run another as a tool.
    let (profile, job, index) = Process::foreground_jobs(pane.pid).find_map(|mut job| {
        job.retain(|process| !process.is_shell());
        let (profile, index) = job.iter().enumerate().find_map(|(index, process)| {
            let names = CommandLine::of(process).names();
            let is = |profile: &&Arc<Profile>| {
                is_named(profile, &names) || announces_itself(profile, process)
            };
            Some((profiles.iter().copied().find(is)?, index))
        })?;
        Some((profile, job, index))
    })?;
    let process = &job[index];
    let arguments = || CommandLine::of(process).arguments.join("\n");
    if profile.headless.as_ref().is_some_and(|headless| headless.is_match(&arguments())) {
        return None;
    }
    // A launcher of the same name is not the agent itself.
    let itself = job.iter().find(|process| announces_itself(profile, process));
    Some(session(profile, pane, itself.unwrap_or(process), true))
}

/// The pane's foreground program, taken to be what `profile` describes. Never a shell, and never a relay
/// such as `script`, which would pass the keys on to a shell.
pub fn assume(profile: &Profile, pane: &PaneAddress) -> Option<AgentRun> {
    let job = Process::innermost_job(pane.pid);
    let process = job.iter().find(|process| !process.is_shell())?;
    Some(session(profile, pane, process, false))
}

pub(super) fn announces_itself(profile: &Profile, process: &Process) -> bool {
    profile.process.is_some() && profile.transcript.is_kept_by(process)
}

pub fn has_its_name(profile: &Profile, process: &Process) -> bool {
    is_named(profile, &CommandLine::of(process).names())
}

pub(super) fn is_named(profile: &Profile, names: &[String]) -> bool {
    profile.process.as_ref().is_some_and(|pattern| names.iter().any(|name| pattern.is_match(name)))
}

fn session(profile: &Profile, pane: &PaneAddress, process: &Process, detected: bool) -> AgentRun {
    let folder = process.folder().unwrap_or_default();
    AgentRun {
        pane: pane.clone(),
        process: process.id,
        profile: profile.name.clone(),
        detected,
        // Only for display and for guessing a path, so it can afford to be lossy.
        folder: folder.to_string_lossy().into_owned().into(),
        records: profile.transcript.root(process).filter(|_| detected),
    }
}
