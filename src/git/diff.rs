//! Compares a worktree with the commit at which the session's own work begins.
//!
//! `git diff` leaves out new files unless the index has them, and may rewrite the index. So the
//! comparison uses a copy of the index, to which the new files are added.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use tempfile::TempDir;

use super::{Git, cannot_run, command_line, layout};
use crate::model::{ChangedFile, CommitSummary, ErrorKind, FileStatus, Result, Worktree};

/// Options that keep the user's settings from changing output that a program reads.
const FOR_PROGRAMS: [&str; 6] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--find-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

/// A comparison that is ready to be run.
pub struct WorktreeDiff {
    /// Runs with the copy of the index.
    git: Git,
    folder: PathBuf,
    scratch: TempDir,
    /// The commit with which the worktree is compared.
    pub from: String,
}

impl Git {
    pub async fn diff(&self, worktree: &Worktree) -> Result<WorktreeDiff> {
        Self::check_exists(worktree)?;
        let folder = &worktree.path;
        let cannot_copy =
            |error| ErrorKind::Git.because(format!("cannot copy the worktree's index: {error}"));
        let scratch = tempfile::tempdir().map_err(cannot_copy)?;
        let index = scratch.path().join("index");
        let git_dir = match layout::private_git_dir(worktree) {
            Some(git_dir) => git_dir,
            None => self.run(folder, ["rev-parse", "--absolute-git-dir"]).await?.into(),
        };
        copy_index(&git_dir.join("index"), &index).map_err(cannot_copy)?;
        let mut git = self.clone();
        git.env.set("GIT_INDEX_FILE", index);
        let (new_files, from) = tokio::try_join!(
            git.paths(folder, ["ls-files", "--others", "--exclude-standard", "-z"]),
            async { self.fork_point(worktree, &self.bases(worktree).await?).await },
        )?;
        if !new_files.is_empty() {
            // `git add --intent-to-add` would search the whole worktree again.
            let add = [
                "-c",
                "index.skipHash=true",
                "update-index",
                "--no-split-index",
                "-z",
                "--index-info",
            ];
            git.output(folder, add, &index_entries(&new_files, &from)).await?;
        }
        Ok(WorktreeDiff { git, folder: folder.clone(), scratch, from })
    }
}

/// The copy keeps the time of the index, from which git tells which of its entries may be stale.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let (mut original, mut copy) = (File::open(from)?, File::create(to)?);
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

/// Returns the input for `git update-index --index-info`. Such an entry has no size or time, so git
/// reads the file itself, and never looks at the entry's object. Any `object` will do.
fn index_entries(files: &[PathBuf], object: &str) -> Vec<u8> {
    let entry = |file: &PathBuf| {
        let path = file.as_os_str().as_bytes();
        // Git lists a nested repository as a folder, and shows it as it shows a submodule.
        let (mode, path) =
            path.strip_suffix(b"/").map_or(("100644", path), |path| ("160000", path));
        [format!("{mode} {object}\t").as_bytes(), path, b"\0"].concat()
    };
    files.iter().flat_map(entry).collect()
}

impl WorktreeDiff {
    fn arguments(&self, options: &[&str], paths: &[String]) -> Vec<OsString> {
        // With `autoRefreshIndex` off, git would list a file whose time alone has changed.
        let start = ["-c", "diff.autoRefreshIndex=true", "-c", "index.skipHash=true", "diff"];
        let words = start.iter().chain(options).copied().chain([&*self.from, "--"]);
        words.chain(paths.iter().map(String::as_str)).map(Into::into).collect()
    }

    /// Runs `git diff` on this process's terminal, with the user's pager, colours and settings.
    pub async fn show(&self, options: &[&str], paths: &[String]) -> Result<ExitStatus> {
        let words = command_line(&self.folder, self.arguments(options, paths));
        let mut command = tokio::process::Command::new(&words[0]);
        command.args(&words[1..]).env_clear().envs(self.git.env.0.clone());
        command.status().await.map_err(|error| cannot_run(&error))
    }

    /// Lists the changed files, among `paths` if that list is not empty.
    pub async fn files(&self, paths: &[String]) -> Result<Vec<ChangedFile>> {
        let options = [&FOR_PROGRAMS[..], &["--raw", "--numstat", "-z"]].concat();
        let output = self.git.run(&self.folder, self.arguments(&options, paths)).await?;
        Ok(parse_files(&output))
    }

    /// Returns at most `max_bytes` of the unified diff, and whether there is more.
    pub async fn patch(&self, paths: &[String], max_bytes: usize) -> Result<(String, bool)> {
        let file = self.scratch.path().join("patch");
        let output = format!("--output={}", file.display());
        let options = [&FOR_PROGRAMS[..], &[&output]].concat();
        self.git.run(&self.folder, self.arguments(&options, paths)).await?;
        let mut patch = Vec::new();
        let read = File::open(file)
            .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut patch));
        read.map_err(|error| ErrorKind::Git.because(format!("cannot read the diff: {error}")))?;
        let is_truncated = patch.len() > max_bytes;
        patch.truncate(max_bytes);
        Ok((String::from_utf8_lossy(&patch).into_owned(), is_truncated))
    }

    /// Lists the session's own commits, oldest first.
    pub async fn commits(&self) -> Result<Vec<CommitSummary>> {
        let range = format!("{}..HEAD", self.from);
        let log = ["log", "--no-show-signature", "--reverse", "--format=%H %s", &range, "--"];
        let log = self.git.run(&self.folder, log).await?;
        let commits = log.lines().filter_map(|line| line.split_once(' '));
        Ok(commits
            .map(|(id, subject)| CommitSummary { id: id.into(), subject: subject.into() })
            .collect())
    }
}

/// Parses the output of `--raw --numstat -z`, which has all the statuses and then all the counts.
fn parse_files(output: &str) -> Vec<ChangedFile> {
    let (mut files, mut counts) = (Vec::new(), HashMap::new());
    let mut fields = output.split_terminator('\0');
    while let Some(field) = fields.next() {
        let mut next = || fields.next().unwrap_or_default();
        if field.starts_with(':') {
            let status = match field.rsplit(' ').next().and_then(|letters| letters.chars().next()) {
                Some('A') => FileStatus::Added,
                Some('D') => FileStatus::Deleted,
                Some('R') => FileStatus::Renamed,
                _ => FileStatus::Modified,
            };
            let old_path = (status == FileStatus::Renamed).then(|| next().to_owned());
            files.push(ChangedFile {
                path: next().to_owned(),
                old_path,
                status,
                added: None,
                deleted: None,
            });
        } else if let [added, deleted, path] = Vec::from_iter(field.splitn(3, '\t'))[..] {
            // For a renamed file, the old and the new path follow as fields of their own.
            let path = if path.is_empty() { (next(), next()).1 } else { path };
            counts.insert(path, (added.parse().ok(), deleted.parse().ok()));
        }
    }
    for file in &mut files {
        (file.added, file.deleted) = counts.get(&*file.path).copied().unwrap_or((Some(0), Some(0)));
    }
    files
}
