//! Gives a new worktree the ignored files of the main checkout: copies of those that
//! `.worktreeinclude` names, and links to those that the project's `link` names. Saves the
//! copies that were edited, before the worktree is removed.

use std::collections::HashSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{Git, command_line, folder_name, join_paths, split_paths};
use crate::model::{ErrorKind, Result, Worktree};

const INCLUDE_FILE: &str = ".worktreeinclude";
/// The largest edited copy that is saved. A larger file is a database or a build's output.
const MAX_SAVED_BYTES: u64 = 1 << 20;

impl Git {
    /// Links and copies the files. Never replaces a file that the worktree has. Returns a warning
    /// for each pattern in `links` that led to no link.
    pub async fn add_ignored_files(
        &self,
        main: &Path,
        worktree: &Path,
        links: &[&str],
    ) -> Result<Vec<String>> {
        let (mut added, mut warnings) = (Vec::new(), Vec::new());
        for pattern in links {
            let ignored = self.ignored(main, &matching(main, pattern)).await?;
            if ignored.is_empty() {
                warnings.push(format!(
                    "{pattern} was not linked, because {} has no such file or folder that git ignores",
                    main.display()
                ));
            }
            added.extend(add_each(ignored, worktree, |file, to| symlink(main.join(file), to))?);
        }
        if main.join(INCLUDE_FILE).is_file() {
            let patterns = format!("--exclude-from={INCLUDE_FILE}");
            let mut named =
                self.paths(main, ["ls-files", "--others", "--ignored", "-z", &patterns]).await?;
            // Git lists a nested repository as a folder, and such a repository is not copied.
            named.retain(|file| !file.as_os_str().as_bytes().ends_with(b"/"));
            let ignored = self.ignored(main, &named).await?;
            added.extend(add_each(ignored, worktree, |file, to| copy(&main.join(file), to))?);
        }
        self.ignore_in_worktree(worktree, &added).await?;
        Ok(warnings)
    }

    /// Saves the files that `.worktreeinclude` names and that were edited in the worktree, such as
    /// a `.env` with a new key. Returns a sentence that says where they are, if there are any.
    pub async fn save_edited_copies(&self, worktree: &Worktree) -> Result<Option<String>> {
        let Worktree { project: Some(main), prepared_at: Some(prepared_at), path, .. } = worktree
        else {
            return Ok(None);
        };
        if !main.join(INCLUDE_FILE).is_file() || Self::check_exists(worktree).is_err() {
            return Ok(None);
        }
        // With `--directory`, a folder that was copied whole, such as a cache, is not searched.
        let patterns = format!("--exclude-from={}", main.join(INCLUDE_FILE).display());
        let list = ["ls-files", "--others", "--ignored", "--directory", "-z", &patterns];
        let mut files = self.paths(path, list).await?;
        let is_edited = |file: &PathBuf| -> io::Result<bool> {
            let metadata = path.join(file).symlink_metadata()?;
            Ok(metadata.is_file()
                && metadata.len() <= MAX_SAVED_BYTES
                && Timestamp::try_from(metadata.modified()?).is_ok_and(|at| at > *prepared_at)
                && Some(fs::read(path.join(file))?) != fs::read(main.join(file)).ok())
        };
        files.retain(|file| is_edited(file).unwrap_or(false));
        let Some(first) = files.first() else {
            return Ok(None);
        };
        let now = Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f");
        let folder = worktree
            .repository
            .join(format!("ackmux/backup/{}-{now}", folder_name(&worktree.branch)));
        let save = |file: &PathBuf| {
            // Such files often hold secrets.
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder.join(file).with_file_name(""))?;
            copy(&path.join(file), &folder.join(file))
        };
        files.iter().try_for_each(save).map_err(|error| {
            ErrorKind::Git.because(format!(
                "cannot save the worktree's edited ignored files in {}: {error}",
                folder.display()
            ))
        })?;
        Ok(Some(format!(
            "{} ignored file(s) that were edited in the worktree, such as {}, are saved in {}",
            files.len(),
            first.display(),
            folder.display()
        )))
    }

    /// Returns those of `files` that git ignores in this checkout.
    async fn ignored(&self, checkout: &Path, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        // Without `./`, git would read a name that starts with `:` as a special pattern.
        let files: Vec<_> = files.iter().map(|file| Path::new(".").join(file)).collect();
        // The command exits with 1 if no file is ignored, so its exit code is not checked.
        let command = command_line(checkout, ["check-ignore", "--stdin", "-z"]);
        let ignored = split_paths(&self.finish(&command, &join_paths(&files)).await?.stdout);
        Ok(ignored.iter().map(|file| file.strip_prefix(".").unwrap_or(file).to_owned()).collect())
    }

    /// Makes git ignore the added files in the worktree too, so that an agent does not commit them.
    /// The usual case is a pattern such as `node_modules/`, which matches a folder but not a link.
    async fn ignore_in_worktree(&self, worktree: &Path, added: &[PathBuf]) -> Result<()> {
        let ignored: HashSet<_> = self.ignored(worktree, added).await?.into_iter().collect();
        let lines: Vec<u8> = added
            .iter()
            .filter(|file| !ignored.contains(*file))
            .flat_map(|file| exclude_line(file))
            .collect();
        if lines.is_empty() {
            return Ok(());
        }
        let locate = ["rev-parse", "--path-format=absolute", "--git-path", "info/exclude"];
        let file = PathBuf::from(self.run(worktree, locate).await?);
        let append = || {
            fs::create_dir_all(file.with_file_name(""))?;
            let heading =
                b"\n# Added by ackmux, which has linked or copied these into a worktree:\n";
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(&file)?
                .write_all(&[heading, &lines[..]].concat())
        };
        append().map_err(|error| {
            ErrorKind::Git.because(format!("cannot add to {}: {error}", file.display()))
        })
    }
}

/// Returns the paths under `main` that match a glob pattern, relative to `main`.
fn matching(main: &Path, pattern: &str) -> Vec<PathBuf> {
    let top = glob::Pattern::escape(&main.to_string_lossy());
    let found = glob::glob(&format!("{top}/{}", pattern.trim_end_matches('/')));
    let relative = |path: PathBuf| Some(path.strip_prefix(main).ok()?.components().collect());
    found.into_iter().flatten().flatten().filter_map(relative).collect()
}

/// Calls `add` with each file and its place in the worktree. Returns the files that were added.
fn add_each(
    files: Vec<PathBuf>,
    worktree: &Path,
    add: impl Fn(&Path, &Path) -> io::Result<()>,
) -> Result<Vec<PathBuf>> {
    let try_add = |file: &Path| {
        let to = worktree.join(file);
        // A folder on the way may be a link, and writing through it would leave the worktree.
        let is_in_the_way =
            |up: &Path| worktree.join(up).symlink_metadata().is_ok_and(|up| !up.is_dir());
        if to.symlink_metadata().is_ok() || file.ancestors().skip(1).any(is_in_the_way) {
            return Ok(false);
        }
        fs::create_dir_all(to.with_file_name(""))?;
        add(file, &to).map(|()| true)
    };
    tokio::task::block_in_place(|| {
        let mut added = Vec::new();
        for file in files {
            let was_added = try_add(&file).map_err(|error: io::Error| {
                ErrorKind::Start.because(format!(
                    "cannot give the worktree the file {}: {error}",
                    file.display()
                ))
            })?;
            added.extend(was_added.then_some(file));
        }
        Ok(added)
    })
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::read_link(from) {
        Ok(target) => symlink(target, to),
        // `fs::copy` makes a reflink if the file system can: on Linux through `copy_file_range`,
        // and on macOS through `fclonefileat`.
        Err(_) => fs::copy(from, to).map(drop),
    }
}

/// Returns a line for `info/exclude` that matches only this file.
fn exclude_line(file: &Path) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b'\n' | b'\r' => vec![b'?'],
        b'*' | b'?' | b'[' | b'\\' | b' ' => vec![b'\\', byte],
        _ => vec![byte],
    };
    b"/".iter()
        .copied()
        .chain(file.as_os_str().as_bytes().iter().flat_map(escape))
        .chain(*b"\n")
        .collect()
}
