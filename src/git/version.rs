//! The installed version of git, and the oldest version that ackmux supports.

use std::time::Duration;

use super::Git;
use crate::model::{ErrorKind, Result};
use crate::process::Run;

/// The first version of git with `rev-parse --path-format`. ackmux uses one newer command,
/// `merge-tree --write-tree`, but that command is allowed to fail.
pub const OLDEST_VERSION: (u32, u32) = (2, 31);

impl Git {
    /// Returns the version as git prints it, such as `2.39.5 (Apple Git-154)`.
    pub async fn version(&self) -> Result<String> {
        let (command, deadline) = (["git".into(), "--version".into()], Duration::from_secs(10));
        let run = Run { command: &command, env: Some(&self.env), deadline, ..Run::default() };
        let cannot_run = |why: &str| ErrorKind::Git.because(format!("cannot run git: {why}"));
        let finished = run.finish().await.map_err(|error| cannot_run(&error.to_string()))?;
        match finished.failure() {
            Some(failure) => Err(cannot_run(finished.stderr.lines().next().unwrap_or(&failure))),
            None => Ok(finished.stdout.trim().trim_start_matches("git version ").to_owned()),
        }
    }
}
