//! `ackmux doctor`: checks the set-up, mostly without the daemon, which may be the problem.

use std::ffi::OsString;
use std::path::Path;

use serde::Serialize;

use super::exit::Exit;
use super::output::{Output, age, checks};
use super::versions;
use crate::agent::Profiles;
use crate::api::{Client, ListSessions, SessionInfo};
use crate::config::{Config, Home};
use crate::daemon::CrashLoop;
use crate::model::text::quoted;
use crate::model::{Check, Error, ErrorKind, Grade, Result, SessionState};
use crate::runtime::Settings;
use crate::store;
use crate::tmux::{Tmux, TmuxError};

const OLDEST_TMUX: (u32, u32) = (3, 2);
/// Less free space than this is an error. It is room for a few of the largest messages.
const MIN_FREE_BYTES: u64 = 16 << 20;

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    checks: Vec<Check>,
}

impl Report {
    fn add(&mut self, name: &'static str, failure: Grade, result: Result<String>) {
        self.checks.push(Check::of(name, failure, result));
    }
}

pub async fn run(socket: &Path, out: Output) -> Exit {
    let mut report = Report::default();
    match Home::open() {
        Ok(home) => run_checks(&mut report, &home, socket).await,
        Err(error) => report.add("state", Grade::Error, Err(error)),
    }
    report.ok = report.checks.iter().all(|check| check.status != Grade::Error);
    out.show(&report, || checks(&report.checks));
    if report.ok { Exit::Done } else { Exit::Failed }
}

async fn run_checks(report: &mut Report, home: &Home, socket: &Path) {
    let settings = Settings::load(home);
    let described = settings.as_ref().map_err(Error::clone).map(|settings| {
        let file = home.config_file();
        let absent = if file.exists() { "" } else { " (absent, so the defaults apply)" };
        format!("{}{absent}; profiles: {}", file.display(), settings.profiles.names())
    });
    report.add("settings", Grade::Error, described);
    for error in settings.iter().flat_map(|settings| settings.profiles.broken().values()) {
        report.add("settings", Grade::Error, Err(error.clone()));
    }
    report.add("state", Grade::Error, space(home));
    report.add("store", Grade::Error, store::check(&home.store_file()));

    let settings_valid = settings.is_ok();
    let (config, profiles) = settings.map_or_else(
        |_| (Config::default(), Profiles::built_in()),
        |settings| (settings.config, settings.profiles),
    );
    report.checks.extend(super::secrets::checks(home, &config));
    if let Err(error) = programs(&config) {
        report.add("programs", Grade::Warning, Err(error));
    }
    let tmux = Tmux::new(&config.tmux, socket);
    report.add("tmux", Grade::Error, version(&tmux).await);
    let panes = tmux.panes().await;
    let grade =
        if matches!(panes, Err(TmuxError::NoServer(_))) { Grade::Warning } else { Grade::Error };
    let panes = panes.map(|panes| format!("{} has {} pane(s)", socket.display(), panes.len()));
    report.add("server", grade, panes.map_err(Error::from));
    report.checks.push(versions::git().await);
    report.checks.extend(versions::installed_agents(&profiles).await);

    let client = Client::new(home.clone(), socket);
    // Read the record of a crash loop first, since a daemon that we start may clear the record.
    let crashes = CrashLoop::read(home);
    let gave_up = crashes.is_some() && matches!(client.daemon().await, Ok(None));
    if let Some(crashes) = crashes {
        report.add(
            "restarts",
            if gave_up { Grade::Error } else { Grade::Warning },
            Err(crash_loop(&crashes, home, gave_up)),
        );
    }
    // Starting a daemon with broken settings would only repeat the error about the settings.
    if gave_up || (!settings_valid && matches!(client.daemon().await, Ok(None))) {
        return;
    }
    let daemon = client.ensure_daemon().await;
    let running = daemon.is_ok();
    if daemon.as_ref().is_ok_and(|info| info.supervisor_pid.is_none()) {
        let orphan = ErrorKind::Daemon
            .because("the supervisor is not running, so nothing would restart the daemon");
        report.add(
            "restarts",
            Grade::Warning,
            Err(orphan.hint("run `ackmux daemon stop`, then `ackmux daemon start`")),
        );
    }
    let listen = config
        .http
        .as_ref()
        .map(|http| http.listen)
        .or(daemon.as_ref().ok().and_then(|info| info.http));
    if let Some(error) = daemon.as_ref().ok().and_then(|info| info.http_error.clone()) {
        report.add("http", Grade::Error, Err(error));
    } else if listen.is_some_and(|listen| !listen.ip().is_loopback()) {
        let open = ErrorKind::Config.because(
            "the HTTP API listens beyond this machine with no TLS, so its token can be overheard",
        );
        report.add(
            "http",
            Grade::Warning,
            Err(open.hint("listen on loopback, behind a TLS proxy or an ssh tunnel")),
        );
    }
    if let Ok(info) = &daemon {
        for (grade, problem) in
            [(Grade::Error, &info.store_error), (Grade::Warning, &info.store_lost)]
        {
            problem.iter().for_each(|problem| report.add("store", grade, Err(problem.clone())));
        }
    }
    report.add("daemon", Grade::Error, daemon.map(|info| super::daemon::describe(&info)));
    if running {
        report.add("agents", Grade::Warning, agents(&client, socket).await);
        report.checks.extend(versions::running_agents(&client, socket, &profiles).await);
        report.checks.extend(super::tickets::checks(&client, home, &config).await);
        report.checks.extend(super::chat::checks(&client, &config).await);
        report.checks.extend(super::fleet::checks(&client, &config).await);
    }
}

/// Checks that the programs named in the settings exist, judging by this command's own `PATH`.
fn programs(config: &Config) -> Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_on_path =
        |program: &OsString| std::env::split_paths(&path).any(|dir| dir.join(program).is_file());
    let commands = config.agents.iter().filter_map(|(name, agent)| {
        Some((
            format!("agents.{name}.command"),
            agent.command.as_ref()?.as_program().into_iter().next()?,
        ))
    });
    let named = config
        .notify
        .first()
        .map(|program| ("notify".to_owned(), program.into()))
        .into_iter()
        .chain(commands);
    let mut faults: Vec<_> = named
        .filter(|(_, program)| !is_on_path(program))
        .map(|(key, program)| format!("`{key}`: there is no program {program:?}"))
        .collect();
    faults.extend(
        (config.notify.is_empty() && !config.notify_on.is_empty())
            .then(|| "`notify_on` does nothing without `notify`".to_owned()),
    );
    match faults.is_empty() {
        true => Ok(()),
        false => Err(ErrorKind::Config.because(faults.join("; ")).hint(
            "a program with arguments is a list, such as [\"claude\", \"--model\", \"opus\"]",
        )),
    }
}

fn crash_loop(crashes: &CrashLoop, home: &Home, gave_up: bool) -> Error {
    let mut causes = crashes.causes.clone();
    causes.dedup();
    let summary = format!(
        "the supervisor gave up on a crash loop {} ago, after {} daemons in a row: {}",
        age(crashes.at),
        crashes.causes.len(),
        causes.join("; ")
    );
    let error =
        ErrorKind::Daemon.because(summary).hint(format!("see {}", home.log_file().display()));
    error.hint(match gave_up {
        true => "agents keep running, and messages stay stored; `ackmux daemon start` tries again",
        false => "this warning clears once the daemon has run for half a minute",
    })
}

fn space(home: &Home) -> Result<String> {
    let dir = home.state_dir().display();
    let disk = rustix::fs::statvfs(home.state_dir())
        .map_err(|error| ErrorKind::Store.because(format!("{dir}: {error}")))?;
    let free = disk.f_bavail * disk.f_frsize;
    let summary = format!("{dir} has {} MiB free", free >> 20);
    match free < MIN_FREE_BYTES {
        true => Err(ErrorKind::Store
            .because(summary)
            .hint("free some space; messages are refused when the disk is full")),
        false => Ok(summary),
    }
}

async fn version(tmux: &Tmux) -> Result<String> {
    let version = tmux.version().await?;
    match versions::major_and_minor(&version) {
        Some(found) if found < OLDEST_TMUX => Err(ErrorKind::Tmux
            .because(format!("version {version} is too old"))
            .hint("install 3.2a or later")),
        _ => Ok(format!("version {version}")),
    }
}

async fn agents(client: &Client, socket: &Path) -> Result<String> {
    let (socket, all) = (socket.to_owned(), true);
    let sessions: Vec<SessionInfo> = client.call(&ListSessions { socket, all }).await?;
    let live = sessions.iter().filter(|session| session.state != SessionState::Exited).count();
    let unseen: usize = sessions.iter().map(|session| session.notices.len()).sum();
    let summary = format!("{live} running, {unseen} notice(s) unseen");
    let unknown = sessions.iter().filter(|session| session.state == SessionState::Unknown);
    let mut hints: Vec<_> = unknown
        .map(|session| {
            format!("`ackmux explain {}` says why its state is unknown", quoted(&session.name))
        })
        .collect();
    hints.extend((unseen > 0).then(|| "`ackmux queue` lists the notices".to_owned()));
    match hints.is_empty() {
        true => Ok(summary),
        false => Err(hints.into_iter().fold(ErrorKind::Refused.because(summary), Error::hint)),
    }
}
