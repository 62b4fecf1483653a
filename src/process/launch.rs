//! Stores an agent's launch command in a file, and starts the agent from that file.
//!
//! Any user can read tmux's command line, and tmux's environment comes from whoever started the
//! server. So a pane runs ackmux, which reads the file and replaces itself with the agent.

use std::convert::Infallible;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::LaunchCommand;

/// The variables that describe a terminal. The agent must get the pane's values, and not the
/// caller's.
const TERMINAL_VARIABLES: [&str; 7] =
    ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES"];

/// Returns the path of the ackmux program. After an upgrade, the path leads to the new version.
pub fn own_program() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        let path = std::env::current_exe().unwrap_or_else(|_| "ackmux".into());
        let replaced = path.to_str().and_then(|path| path.strip_suffix(" (deleted)"));
        replaced.map_or_else(|| path.clone(), PathBuf::from)
    });
    &PATH
}

/// Replaces the file atomically. Only the user can read the new file.
pub fn write_private_json(path: &Path, recipe: &impl Serialize) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    std::fs::create_dir_all(dir)?;
    let file = tempfile::NamedTempFile::new_in(dir)?;
    std::fs::write(&file, serde_json::to_vec(recipe)?)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

pub fn read_private_json<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    // Leave out the parser's message, which could quote a secret.
    let damaged = |_| io::Error::other(format!("{} is damaged", path.display()));
    serde_json::from_slice(&std::fs::read(path)?).map_err(damaged)
}

/// Replaces this process with the agent that the file at `path` describes.
pub fn launch(path: &Path) -> io::Result<Infallible> {
    let LaunchCommand { command, args, mut env, folder, .. } = read_private_json(path)?;
    let failed = |what: String| move |error| io::Error::other(format!("cannot {what}: {error}"));
    // Enter the folder here, because tmux silently falls back to another folder.
    std::env::set_current_dir(&folder).map_err(failed(format!("enter {}", folder.display())))?;
    env.remove(|name| TERMINAL_VARIABLES.contains(&name));
    let terminal =
        TERMINAL_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let (program, first) =
        command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let error =
        Command::new(program).args(first).args(args).env_clear().envs(env.0).envs(terminal).exec();
    Err(failed(format!("run {}", program.display()))(error))
}
