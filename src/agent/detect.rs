//! Finding the agent among the processes of a pane.

use std::path::Path;

use super::{Profile, Profiles};
use crate::model::{PaneAddress, Session};
use crate::process::Process;

const INTERPRETERS: [&str; 4] = ["node", "nodejs", "bun", "deno"];

/// The agent in the pane's foreground job, whatever wraps it and whatever it is called.
pub fn detect(profiles: &Profiles, pane: &PaneAddress) -> Option<Session> {
    let job = Process::foreground(pane.pid);
    let find = |test: fn(&Profile, &Process) -> bool| {
        let programs = job.iter().filter(|process| !process.is_shell());
        programs.into_iter().find_map(|process| {
            let profile = profiles.iter().find(|profile| test(profile, process))?;
            Some(session(profile, pane, process, true))
        })
    };
    find(announces_itself).or_else(|| find(has_its_name))
}

/// The pane's foreground program, taken to be what `profile` describes. Never a shell.
pub fn assume(profile: &Profile, pane: &PaneAddress) -> Option<Session> {
    let job = Process::foreground(pane.pid);
    let process = job.iter().find(|process| !process.is_shell())?;
    Some(session(profile, pane, process, false))
}

fn announces_itself(profile: &Profile, process: &Process) -> bool {
    let format = profile.transcript.filter(|_| profile.process.is_some());
    format.is_some_and(|format| format.is_kept_by(process))
}

fn has_its_name(profile: &Profile, process: &Process) -> bool {
    let Some(pattern) = &profile.process else {
        return false;
    };
    let executable = process.executable().unwrap_or_default();
    let interpreted = INTERPRETERS.iter().any(|name| executable.ends_with(Path::new(name)));
    let arguments = process.arguments();
    let mut names = arguments.iter().take(if interpreted { 2 } else { 1 });
    pattern.is_match(&executable.to_string_lossy()) || names.any(|name| pattern.is_match(name))
}

fn session(profile: &Profile, pane: &PaneAddress, process: &Process, detected: bool) -> Session {
    let format = profile.transcript.filter(|_| detected);
    let folder = process.folder().unwrap_or_default();
    Session {
        pane: pane.clone(),
        process: process.id,
        profile: profile.name.clone(),
        detected,
        // Only for display and for guessing a path, so it can afford to be lossy.
        folder: folder.to_string_lossy().into_owned().into(),
        records: format.and_then(|format| format.root(process)),
    }
}
