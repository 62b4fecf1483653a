//! Makes a new worktree ready for work, and cleans up before it is removed: its ignored files, its
//! ports, and its set-up and tear-down commands. A session's worktree and the temporary worktree of
//! a merge are treated alike.

use std::collections::HashSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::Project;
use crate::config::{CommandLine, Config};
use crate::git::Git;
use crate::model::text::{last_lines, uncoloured};
use crate::model::{Environment, ErrorKind, Result, Worktree};
use crate::process::Run;
use crate::store::Store;

/// Above the ports that development servers usually take, and below those that Linux hands out for
/// outgoing connections.
const PORT_RANGE: Range<u16> = 20_000..32_000;

/// The variables that describe a session to its agent and to its worktree's commands.
const VARIABLES: [&str; 6] = [
    "ACKMUX_NAME",
    "ACKMUX_MAIN_CHECKOUT",
    "ACKMUX_BRANCH",
    "ACKMUX_BASE",
    "ACKMUX_PORT",
    "ACKMUX_PORT_COUNT",
];

/// The steps for one worktree, from the project's file and from the settings.
pub struct WorktreeSetup<'a> {
    project: &'a Project,
    setup: Option<CommandLine>,
    timeout: Duration,
}

impl<'a> WorktreeSetup<'a> {
    /// The set-up command is that of `spawn --setup`, or else the project's, or else the one in the
    /// settings.
    pub fn new(project: &'a Project, config: &Config, worktree: &Worktree) -> Self {
        let of_project = project.file().and_then(|file| file.worktree.setup.clone());
        let setup = worktree.setup.clone().map(CommandLine::One).or(of_project);
        let setup = setup.or_else(|| config.worktree.setup.clone());
        Self { project, setup, timeout: config.worktree.setup_timeout }
    }

    /// Links and copies the main checkout's ignored files. Returns warnings.
    pub async fn add_ignored_files(&self, git: &Git, folder: &Path) -> Result<Vec<String>> {
        let Some(main) = self.project.top.as_deref().filter(|main| *main != folder) else {
            return Ok(Vec::new());
        };
        let links = self.project.file().into_iter().flat_map(|file| &file.worktree.link);
        let links: Vec<_> = links.map(|link| link.get_ref().as_str()).collect();
        git.add_ignored_files(main, folder, &links).await
    }

    /// Returns false if there is no set-up command.
    pub async fn run_setup(&self, folder: &Path, env: &Environment) -> Result<bool> {
        self.run("setup", self.setup.as_ref(), folder, env).await
    }

    /// Returns false if there is no tear-down command.
    pub async fn run_teardown(&self, folder: &Path, env: &Environment) -> Result<bool> {
        let teardown = self.project.file().and_then(|file| file.worktree.teardown.as_ref());
        self.run("teardown", teardown.filter(|_| folder.exists()), folder, env).await
    }

    async fn run(
        &self,
        setting: &str,
        command: Option<&CommandLine>,
        folder: &Path,
        env: &Environment,
    ) -> Result<bool> {
        let Some(command) = command.map(CommandLine::as_script).filter(|words| !words.is_empty())
        else {
            return Ok(false);
        };
        let failed = |why: String| {
            ErrorKind::Start.because(format!("the worktree's {setting} failed: {why}"))
        };
        let run = Run {
            command: &command,
            folder: Some(folder),
            env: Some(env),
            deadline: self.timeout,
            ..Run::default()
        };
        let finished = run.finish().await.map_err(|error| failed(error.to_string()))?;
        let Some(failure) = finished.failure() else {
            return Ok(true);
        };
        let lines: Vec<_> = finished.stdout.lines().chain(finished.stderr.lines()).collect();
        Err(failed(failure).with_screen(last_lines(&uncoloured(&lines.join("\n")))))
    }
}

/// Sets the variables that describe a session. Removes those that do not apply, since the caller
/// may be another agent, whose own values would be wrong here.
pub fn set_session_variables(
    env: &mut Environment,
    name: &str,
    main: Option<&Path>,
    worktree: Option<&Worktree>,
) {
    let port = worktree.and_then(|worktree| worktree.first_port);
    let values = [
        Some(name.into()),
        main.map(|main| main.as_os_str().to_owned()),
        worktree.map(|worktree| worktree.branch.clone().into()),
        worktree.and_then(Worktree::base_name).map(Into::into),
        port.map(|port| port.to_string().into()),
        port.map(|_| Worktree::PORTS.to_string().into()),
    ];
    env.remove(|known| VARIABLES.contains(&known));
    for (name, value) in VARIABLES.into_iter().zip(values) {
        value.into_iter().for_each(|value| env.set(name, value));
    }
}

/// Returns the first port of a block that no worktree has reserved, and on which nothing listens.
pub fn free_port_block(store: &Store) -> Result<u16> {
    let of_sessions =
        store.named_sessions()?.into_iter().filter_map(|named| named.worktree()?.first_port);
    let of_merges = store.open_merges()?.into_iter().filter_map(|(_, control)| control.first_port);
    let reserved: HashSet<_> = of_sessions.chain(of_merges).collect();
    let mut blocks: Vec<_> = PORT_RANGE.step_by(Worktree::PORTS.into()).collect();
    // Another user's daemon, or one with another state folder, has reservations of its own. A
    // random order makes a clash with those unlikely.
    fastrand::shuffle(&mut blocks);
    let is_free = |first: &u16| {
        !reserved.contains(first) && !(*first..first + Worktree::PORTS).any(is_in_use)
    };
    blocks.into_iter().find(is_free).ok_or_else(|| {
        ErrorKind::Limit
            .because("no block of ports is left for another worktree")
            .hint("`ackmux prune` lists the sessions that are no longer needed")
    })
}

fn is_in_use(port: u16) -> bool {
    [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].into_iter().any(|address| {
        TcpListener::bind((address, port))
            .is_err_and(|error| error.kind() == io::ErrorKind::AddrInUse)
    })
}
