//! Reads a spec and its files. Every path must stay under its root, and the files must stay within
//! the configured limits.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{NoVerdict, Subject, front_matter};
use crate::config::DriftSettings;
use crate::model::{FileHash, NoVerdictReason, digest};

/// The most files in the cache.
const MAX_CACHED_FILES: usize = 64;
/// A file is cached only once it is this old. A file system's timestamps can be this coarse, so a
/// newer file could change without a new timestamp.
const MIN_CACHE_AGE_SECONDS: i64 = 3;

pub struct Source {
    /// The text, with every line ending converted to LF and without a byte-order mark.
    pub text: String,
    sha256: String,
}

pub struct Inputs {
    root: PathBuf,
    pub spec: (String, Arc<Source>),
    /// Each file's path and content. The content is `None` if the file does not exist.
    pub files: Vec<(String, Option<Arc<Source>>)>,
}

/// The cache key for one state of a file. The key includes the inode's change time, which no
/// program can set back.
type CacheKey = ([u64; 3], [i64; 4]);

#[derive(Default)]
pub struct InputReader(Mutex<HashMap<CacheKey, Arc<Source>>>);

fn cache_key(file: &Metadata) -> CacheKey {
    (
        [file.dev(), file.ino(), file.size()],
        [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()],
    )
}

fn outside_root_error(path: &str) -> NoVerdict {
    (NoVerdictReason::PathJailFail, format!("{path} leads out of the root"))
}

/// Makes a path relative to `root`, and fails if the path leads out of the root. Only the path's
/// text is checked here; `Dir` checks symbolic links.
fn relative(root: &Path, path: &str) -> Result<String, NoVerdict> {
    let roots = [root.to_owned(), root.canonicalize().unwrap_or_default()];
    let inside = roots
        .iter()
        .find_map(|root| Path::new(path).strip_prefix(root).ok())
        .unwrap_or(Path::new(path));
    let (mut depth, mut plain) = (0_usize, PathBuf::new());
    for part in inside.components().filter(|part| *part != Component::CurDir) {
        let below = match part {
            Component::Normal(_) => Some(depth + 1),
            Component::ParentDir => depth.checked_sub(1),
            _ => None,
        };
        depth = below.ok_or_else(|| outside_root_error(path))?;
        plain.push(part);
    }
    Ok(plain.to_string_lossy().into_owned())
}

impl InputReader {
    pub fn gather(&self, subject: &Subject, limits: &DriftSettings) -> Result<Inputs, NoVerdict> {
        let Subject { root, spec_root, spec, files } = *subject;
        let under_root = |files: &[String]| {
            files.iter().map(|file| relative(root, file)).collect::<Result<BTreeSet<_>, _>>()
        };
        let (name, mut paths) = (relative(spec_root, spec)?, under_root(files)?);
        let empty = |why: String| (NoVerdictReason::EmptySpec, why);
        let open = |root: &Path| {
            Dir::open_ambient_dir(root, cap_std::ambient_authority())
                .map_err(|error| empty(format!("cannot open the root {}: {error}", root.display())))
        };
        let dir = open(root)?;
        let source =
            self.read(&open(spec_root)?, &name, limits).map_err(|(reason, why)| match reason {
                NoVerdictReason::UnreadableFile => empty(why),
                reason => (reason, why),
            })?;
        let source = source
            .ok_or_else(|| empty(format!("there is no {spec} under {}", spec_root.display())))?;
        if front_matter::body(&source.text).trim().is_empty() {
            return Err(empty(format!("{spec} is empty")));
        }
        if paths.is_empty() {
            let listed = front_matter::files(&source.text);
            paths = under_root(&listed.map_err(|why| {
                empty(format!("the front matter of {spec} cannot be read: {why}"))
            })?)?;
        }
        if paths.len() > limits.max_files {
            return Err((
                NoVerdictReason::OverBudget,
                format!(
                    "the spec has {} files, and `max_files` is {}",
                    paths.len(),
                    limits.max_files
                ),
            ));
        }
        let files = paths
            .into_iter()
            .map(|path| self.read(&dir, &path, limits).map(|source| (path, source)));
        Ok(Inputs {
            root: root.to_owned(),
            spec: (name, source),
            files: files.collect::<Result<_, _>>()?,
        })
    }

    /// Returns `None` if the file does not exist.
    fn read(
        &self,
        dir: &Dir,
        path: &str,
        limits: &DriftSettings,
    ) -> Result<Option<Arc<Source>>, NoVerdict> {
        let unreadable = |error: io::Error| {
            (NoVerdictReason::UnreadableFile, format!("cannot read {path}: {error}"))
        };
        // Without this flag, opening a named pipe would block the check for ever.
        let unblocked = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let file = match dir.open_with(path, OpenOptions::new().read(true).custom_flags(unblocked))
        {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                return Ok(None);
            }
            // An error with no OS error code comes from cap-std, and means that the path leaves the
            // root.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied
                    && error.raw_os_error().is_none() =>
            {
                return Err(outside_root_error(path));
            }
            file => file.map_err(unreadable)?,
        };
        let (metadata, max_bytes) =
            (file.metadata().map_err(unreadable)?, u64::from(limits.max_file_bytes));
        let too_big = || {
            (
                NoVerdictReason::OverBudget,
                format!("{path} is over `max_file_bytes`, which is {max_bytes}"),
            )
        };
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other("it is not a file")));
        } else if metadata.len() > max_bytes {
            return Err(too_big());
        }
        let cache = || self.0.lock();
        if let Some(source) = cache().get(&cache_key(&metadata)) {
            return Ok(Some(Arc::clone(source)));
        }
        let (cacheable, mut raw) = (
            metadata.ctime() + MIN_CACHE_AGE_SECONDS < Timestamp::now().as_second(),
            String::new(),
        );
        if file.take(max_bytes + 1).read_to_string(&mut raw).map_err(unreadable)? as u64 > max_bytes
        {
            return Err(too_big());
        }
        let text = raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let source = Arc::new(Source { text, sha256: digest(raw, 32) });
        if cacheable {
            let mut cache = cache();
            if cache.len() >= MAX_CACHED_FILES {
                cache.clear();
            }
            cache.insert(cache_key(&metadata), Arc::clone(&source));
        }
        Ok(Some(source))
    }
}

impl Inputs {
    /// Returns the spec and the files that exist.
    pub fn sources(&self) -> impl Iterator<Item = (&str, &Source)> {
        let files =
            self.files.iter().filter_map(|(path, source)| Some((&**path, source.as_deref()?)));
        [(&*self.spec.0, &*self.spec.1)].into_iter().chain(files)
    }

    pub fn hashes(&self) -> Vec<FileHash> {
        let hash = |path: &String, source: Option<&Source>| FileHash {
            file: path.clone(),
            sha256: source.map(|source| source.sha256.clone()),
        };
        let files = self.files.iter().map(|(path, source)| hash(path, source.as_deref()));
        [hash(&self.spec.0, Some(&self.spec.1))].into_iter().chain(files).collect()
    }

    /// Checks that there are files to judge, and that the inputs are within the limits.
    pub fn check_sufficient(&self, limits: &DriftSettings) -> Result<(), NoVerdict> {
        let tokens: usize = self.sources().map(|(_, source)| tokens(&source.text)).sum();
        let long =
            self.sources().find(|(_, source)| source.text.lines().count() > limits.max_file_lines);
        if let Some((path, _)) = long {
            Err((
                NoVerdictReason::OverBudget,
                format!("{path} is over `max_file_lines`, which is {}", limits.max_file_lines),
            ))
        } else if tokens > limits.max_tokens {
            Err((
                NoVerdictReason::OverBudget,
                format!(
                    "the spec and its files come to about {tokens} tokens, and `max_tokens` is {}",
                    limits.max_tokens
                ),
            ))
        } else if self.files.is_empty() {
            Err((
                NoVerdictReason::NoFiles,
                "no files are given, and the spec's front matter lists none under `files`"
                    .to_owned(),
            ))
        } else if self.files.iter().all(|(_, source)| source.is_none()) {
            let paths: Vec<_> = self.files.iter().map(|(path, _)| &**path).collect();
            Err((
                NoVerdictReason::DeletedFiles,
                format!(
                    "none of {paths:?} is under the root {}; choose another root with --root",
                    self.root.display()
                ),
            ))
        } else {
            Ok(())
        }
    }
}

/// Estimates the number of tokens without any model's tokenizer. Four ASCII characters count as one
/// token, and so does each other character.
fn tokens(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<usize>().div_ceil(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_cached_until_it_changes_even_if_its_mtime_stays_the_same() {
        let root = tempfile::tempdir().unwrap();
        let (path, reader) = (root.path().join("a"), InputReader::default());
        let dir = Dir::open_ambient_dir(&root, cap_std::ambient_authority()).unwrap();
        let read = || reader.read(&dir, "a", &DriftSettings::default()).unwrap().unwrap();
        std::fs::write(&path, "one").unwrap();
        testbed::rig::until("the file to be cached", || Arc::ptr_eq(&read(), &read()));
        let mtime = path.metadata().unwrap().modified().unwrap();
        std::fs::write(&path, "two").unwrap();
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(mtime).unwrap();
        assert_eq!(read().text, "two");
    }
}
