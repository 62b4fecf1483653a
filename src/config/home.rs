//! Where ackmux keeps its settings, its state and its worktrees.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::model::{ErrorKind, JobId, MergeId, RequestId, Result, digest};

/// The longest socket path that both Linux and macOS accept.
const MAX_SOCKET_PATH: usize = 103;

/// The folders and files of one daemon.
#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    state: PathBuf,
    data: PathBuf,
    socket: PathBuf,
}

impl Home {
    /// Finds the folders from `$ACKMUX_HOME` or the XDG variables, and creates the private ones.
    pub fn open() -> Result<Self> {
        Self::open_at(
            std::env::var_os("ACKMUX_HOME").filter(|home| !home.is_empty()).map(PathBuf::from),
        )
    }

    /// As `open`, with `home` in place of `$ACKMUX_HOME`.
    pub fn open_at(home: Option<PathBuf>) -> Result<Self> {
        Self::find(home).map_err(|error| {
            ErrorKind::Config
                .because(format!("cannot use the state folder: {error}"))
                .hint("set ACKMUX_HOME to a folder that you can write to")
                .with_sandbox_hint(&error)
        })
    }

    fn find(home: Option<PathBuf>) -> io::Result<Self> {
        let (config, state, data) = match home {
            Some(home) => {
                let home = std::path::absolute(home)?;
                (home.clone(), home.join("state"), home)
            }
            None => {
                let xdg = etcetera::choose_base_strategy().map_err(io::Error::other)?;
                let state = xdg.state_dir().unwrap_or_else(|| xdg.data_dir());
                (
                    xdg.config_dir().join("ackmux"),
                    state.join("ackmux"),
                    xdg.data_dir().join("ackmux"),
                )
            }
        };
        make_private(&state)?;
        let state = state.canonicalize()?;
        let mut socket = state.join("daemon.sock");
        if socket.as_os_str().len() > MAX_SOCKET_PATH {
            // Do not use $TMPDIR: every client must compute the same path, whatever its
            // environment.
            let dir = PathBuf::from(format!("/tmp/ackmux-{}", own_uid()));
            make_private(&dir)?;
            socket = dir.join(digest(state.as_os_str().as_bytes(), 12));
        }
        Ok(Self { config, state, data, socket })
    }

    pub fn config_dir(&self) -> &Path {
        &self.config
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    pub fn profiles_dir(&self) -> PathBuf {
        self.config.join("profiles")
    }

    pub fn state_dir(&self) -> &Path {
        &self.state
    }

    pub fn store_file(&self) -> PathBuf {
        self.state.join("store.db")
    }

    /// An empty file that shows that this state folder has had a store, so that a lost store is
    /// noticed.
    pub fn store_marker_file(&self) -> PathBuf {
        self.state.join("had-store")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.state.join("daemon.lock")
    }

    /// `ACKMUX_HOME` as an absolute path, if that variable is set.
    pub fn home_override(&self) -> Option<&Path> {
        std::env::var_os("ACKMUX_HOME").filter(|value| !value.is_empty()).map(|_| &*self.config)
    }

    /// Worktrees are kept outside the state folder, because they hold the user's work.
    pub fn worktrees_dir(&self) -> PathBuf {
        self.data.join("worktrees")
    }

    /// The folder that holds each spawned agent's `LaunchCommand`, and the environment of each job
    /// and merge.
    pub fn launch_commands_dir(&self) -> PathBuf {
        self.state.join("recipes")
    }

    pub fn launch_command_file(&self, token: &RequestId) -> PathBuf {
        self.launch_commands_dir().join(format!("{token}.json"))
    }

    /// The file that holds the environment of whoever delegated the job.
    pub fn job_file(&self, job: &JobId) -> PathBuf {
        self.launch_commands_dir().join(format!("job-{job}.json"))
    }

    /// The file that holds the environment of whoever requested the merge.
    pub fn merge_file(&self, merge: &MergeId) -> PathBuf {
        self.launch_commands_dir().join(format!("merge-{merge}.json"))
    }

    /// The folder for the files that people send from a chat.
    pub fn files_dir(&self) -> PathBuf {
        self.state.join("files")
    }

    /// Resolves a path from the settings, which may begin with `~` or be relative to the settings
    /// folder.
    pub fn resolve_path(&self, path: &Path) -> PathBuf {
        self.config.join(super::expand_tilde(path))
    }

    pub fn token_file(&self) -> PathBuf {
        self.state.join("http-token")
    }

    pub fn read_token_file(&self) -> PathBuf {
        self.state.join("http-read-token")
    }

    pub fn supervisor_file(&self) -> PathBuf {
        self.state.join("supervisor.lock")
    }

    pub fn crash_loop_file(&self) -> PathBuf {
        self.state.join("crash-loop.json")
    }

    pub fn log_file(&self) -> PathBuf {
        self.state.join("daemon.log")
    }

    pub fn socket(&self) -> &Path {
        &self.socket
    }
}

fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Makes sure that `dir` exists and that only this user can enter it.
fn make_private(dir: &Path) -> io::Result<()> {
    let make = || {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let (entry, target) = (fs::symlink_metadata(dir)?, fs::metadata(dir)?);
        if entry.uid() != own_uid() || target.uid() != own_uid() {
            return Err(io::Error::other("it belongs to another user"));
        }
        if target.mode() & 0o077 != 0 {
            fs::set_permissions(dir, Permissions::from_mode(0o700))?;
        }
        Ok(())
    };
    make().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", dir.display())))
}

/// Resolves the path of a tmux socket. Each tmux server must have exactly one name, or a pane could
/// get two writers.
pub fn canonical_socket(socket: PathBuf) -> PathBuf {
    let socket = std::path::absolute(&socket).unwrap_or(socket);
    // If a spawn is about to start the server, the socket and even its folder may not exist yet. So
    // resolve the longest part of the path that does exist.
    let through = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(socket.strip_prefix(start).ok()?)
                .components()
                .collect(),
        )
    };
    socket.ancestors().find_map(through).unwrap_or(socket)
}
