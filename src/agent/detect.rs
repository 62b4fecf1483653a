//! Finding the agent among the processes of a pane.

use std::sync::Arc;

use super::command_line::CommandLine;
use super::{Profile, Profiles};
use crate::model::{AgentRun, PaneAddress};
use crate::process::Process;

/// Finds the agent in the pane's foreground job, even if the agent runs under a wrapper or under
/// another name.
pub fn detect(profiles: &Profiles, pane: &PaneAddress) -> Option<AgentRun> {
    detect_among(&profiles.iter().collect::<Vec<_>>(), pane)
}

/// Like [`detect`], but looks only for the agent that `profile` describes.
pub fn detect_as(profile: &Arc<Profile>, pane: &PaneAddress) -> Option<AgentRun> {
    detect_among(&[profile], pane)
}

fn detect_among(profiles: &[&Arc<Profile>], pane: &PaneAddress) -> Option<AgentRun> {
    // Take the outermost agent, because an agent may run another agent as a tool.
    let (profile, job, index) = Process::foreground_jobs(pane.pid).find_map(|mut job| {
        job.retain(|process| !process.is_shell());
        let (profile, index) = job.iter().enumerate().find_map(|(index, process)| {
            let command_line = CommandLine::parser(process);
            let matches = |profile: &&Arc<Profile>| {
                matches_any_name(profile, &command_line(profile).names())
                    || has_status_file(profile, process)
            };
            Some((profiles.iter().copied().find(matches)?, index))
        })?;
        Some((profile, job, index))
    })?;
    let process = &job[index];
    let arguments = || CommandLine::of(profile, process).arguments.join("\n");
    if profile.headless.as_ref().is_some_and(|headless| headless.is_match(&arguments())) {
        return None;
    }
    // A launcher can have the agent's name, so prefer the process that has the status file.
    let with_status_file = job.iter().find(|process| has_status_file(profile, process));
    Some(agent_run(profile, pane, with_status_file.unwrap_or(process), true))
}

/// Treats the pane's foreground program as the agent that `profile` describes, with no detection.
/// Never picks a shell, or a relay such as `script`, which would pass the keys on to a shell.
pub fn assume_foreground_is_agent(profile: &Profile, pane: &PaneAddress) -> Option<AgentRun> {
    let job = Process::innermost_job(pane.pid);
    let process = job.iter().find(|process| !process.is_shell())?;
    Some(agent_run(profile, pane, process, false))
}

/// Whether the agent's status file names the process, which identifies the agent under any name.
pub(super) fn has_status_file(profile: &Profile, process: &Process) -> bool {
    profile.process.is_some() && profile.transcript.has_status_file(process)
}

/// Whether the process's name matches the profile's `process` pattern.
pub fn has_agent_name(profile: &Profile, process: &Process) -> bool {
    matches_any_name(profile, &CommandLine::of(profile, process).names())
}

pub(super) fn matches_any_name(profile: &Profile, names: &[String]) -> bool {
    profile.process.as_ref().is_some_and(|pattern| names.iter().any(|name| pattern.is_match(name)))
}

fn agent_run(profile: &Profile, pane: &PaneAddress, process: &Process, detected: bool) -> AgentRun {
    let folder = process.folder().unwrap_or_default();
    AgentRun {
        pane: pane.clone(),
        process: process.id,
        profile: profile.name.clone(),
        detected,
        // The folder is only displayed and used to guess a path, so a lossy conversion is good
        // enough.
        folder: folder.to_string_lossy().into_owned().into(),
        records: profile.transcript.root(process).filter(|_| detected),
    }
}
