//! `doctor`'s checks of the versions of git and of the agents, both installed and running.

use std::collections::BTreeMap;
use std::path::Path;

use futures_util::future::join_all;
use semver::Version;

use crate::agent::version::{self, UnknownVersion};
use crate::agent::{Profile, Profiles};
use crate::api::{Client, ListSessions, SessionInfo};
use crate::git::{self, Git};
use crate::model::{Check, Environment, ErrorKind, Grade, Result, SessionState};
use crate::process;

/// Returns one check for each agent command that is on the path.
pub async fn installed_agents(profiles: &Profiles) -> Vec<Check> {
    let mut by_command = BTreeMap::<&str, Vec<&Profile>>::new();
    // A profile with no process pattern may launch any program, which `doctor` must not run.
    for profile in profiles.iter().filter(|profile| profile.process.is_some()) {
        if let Some(command) = &profile.launch.command {
            by_command.entry(command).or_default().push(profile);
        }
    }
    let checks = by_command.iter().filter_map(|(command, profiles)| {
        let program = version::find_on_path(command)?;
        Some(async move {
            let version = version::of_program(&program).await;
            let profile = closest(profiles, version.as_ref().ok());
            let location = format!("at {}", program.display());
            Check::of("installed", Grade::Warning, compare(profile, &version, &location))
        })
    });
    let mut checks = join_all(checks).await;
    if checks.is_empty() {
        let commands = by_command.into_keys().collect::<Vec<_>>().join(", ");
        let missing = ErrorKind::Config
            .because(format!("no agent is on the path; looked for {commands}"))
            .hint("only `spawn` needs an agent on the path; an agent that runs in a pane is found anyway");
        checks.push(Check::of("installed", Grade::Warning, Err(missing)));
    }
    checks
}

/// Returns one check for each agent release that runs in this machine's panes.
pub async fn running_agents(client: &Client, socket: &Path, profiles: &Profiles) -> Vec<Check> {
    let list = ListSessions { socket: socket.to_owned(), all: true };
    // The check named `agents` reports a failure of this call.
    let sessions: Vec<SessionInfo> = client.call(&list).await.unwrap_or_default();
    let is_live = |session: &&SessionInfo| session.state != SessionState::Exited;
    let local = sessions.iter().filter(is_live).filter(|session| session.host.is_none());
    let found = join_all(local.filter_map(|session| {
        let profile = profiles.iter().find(|profile| profile.name == session.agent)?;
        profile.process.as_ref()?;
        let id = process::identify(session.pid)?;
        Some(async move { (profile, version::of_process(profile, id).await, &session.name) })
    }));
    let mut releases = Vec::<(&Profile, _, Vec<&str>)>::new();
    for (profile, version, name) in found.await {
        match releases.iter_mut().find(|known| known.0.name == profile.name && known.1 == version) {
            Some((_, _, names)) => names.push(name),
            None => releases.push((profile, version, vec![name])),
        }
    }
    let check = |(profile, version, names): (&Profile, _, Vec<&str>)| {
        let location = format!("in {}", names.join(", "));
        Check::of("running", Grade::Warning, compare(profile, &version, &location))
    };
    releases.into_iter().map(check).collect()
}

/// SessionFilter profiles that share a command, returns the profile that was tested on the nearest major
/// version. In a tie, the profile named after the command wins over a user's variants.
fn closest<'a>(profiles: &[&'a Profile], version: Option<&Version>) -> &'a Profile {
    let rank = |profile: &&Profile| {
        let distance = version.map(|version| {
            nearest_tested_major(profile, version).map_or(u64::MAX, |m| m.abs_diff(version.major))
        });
        (distance, profile.launch.command.as_ref() != Some(&profile.name))
    };
    profiles.iter().copied().min_by_key(rank).expect("a command has a profile")
}

fn nearest_tested_major(profile: &Profile, version: &Version) -> Option<u64> {
    profile.tested.iter().map(|tested| tested.major).min_by_key(|m| m.abs_diff(version.major))
}

/// Describes one release in a line. Returns an error if the release is not known to work.
fn compare(
    profile: &Profile,
    version: &Result<Version, UnknownVersion>,
    location: &str,
) -> Result<String> {
    let name = &profile.name;
    let version = match version {
        Ok(version) => version,
        Err(why) => {
            let summary = format!("{name} {location}, of an unknown version: {why}");
            return match why {
                UnknownVersion::Ended | UnknownVersion::OutOfReach => Ok(summary),
                UnknownVersion::Upgraded => Err(ErrorKind::Config
                    .because(summary)
                    .hint("restart the agent to run the release that is installed")),
                UnknownVersion::Failed(_) | UnknownVersion::NotPrinted => {
                    Err(ErrorKind::Config.because(summary))
                }
            };
        }
    };
    let release = format!("{name} {version} {location}");
    // One profile may cover several major versions, each with an oldest and a newest tested
    // release.
    let Some(major) = nearest_tested_major(profile, version) else {
        return Ok(format!("{release}; its profile names no tested version"));
    };
    let of_major = || profile.tested.iter().filter(|tested| tested.major == major);
    let (oldest, newest) = of_major().min().zip(of_major().max()).expect("that major was tested");
    let tested =
        if oldest == newest { newest.to_string() } else { format!("{oldest} and {newest}") };
    if version < oldest {
        Err(ErrorKind::Config
            .because(format!("{release} is older than the tested {tested}"))
            .hint("if messages stay queued or end as `unknown`, upgrade the agent"))
    } else if version > newest {
        Err(ErrorKind::Config.because(format!("{release} is newer than the tested {tested}")).hint(
            "this release may well work; if messages stay queued or end as `unknown`, `ackmux explain NAME` says why",
        ))
    } else {
        Ok(format!("{release}; tested with {tested}"))
    }
}

pub async fn git() -> Check {
    let (major, minor) = git::OLDEST_VERSION;
    let needed = format!("worktrees and tickets need git {major}.{minor} or later");
    let result =
        Git::new(Environment::current()).version().await.and_then(|version| match major_and_minor(
            &version,
        ) {
            Some(found) if found >= git::OLDEST_VERSION => Ok(format!("version {version}")),
            Some(_) => Err(ErrorKind::Git.because(format!("version {version} is too old"))),
            None => Err(ErrorKind::Git.because(format!("{version:?} is not a git version"))),
        });
    Check::of("git", Grade::Warning, result.map_err(|error| error.hint(needed)))
}

/// Returns the first two numbers in a text such as `3.3a` or `2.39.5 (Apple Git-154)`.
pub fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers =
        version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
    numbers.next().zip(numbers.next())
}
