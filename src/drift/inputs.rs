//! Reading a spec and its files, from under one root and within the limits.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use jiff::Timestamp;

use super::{Doubt, Subject, front_matter};
use crate::config::DriftSettings;
use crate::model::{FileHash, NoVerdictReason, digest};

/// How many files are remembered.
const KEPT: usize = 64;
/// A file system's clock may be this coarse, so a file that is younger can change unseen.
const SETTLED_SECONDS: i64 = 3;

pub struct Source {
    /// With LF for any line ending, and no byte-order mark.
    pub text: String,
    sha256: String,
}

pub struct Inputs {
    root: PathBuf,
    pub spec: (String, Arc<Source>),
    /// `None` for one that is gone.
    pub files: Vec<(String, Option<Arc<Source>>)>,
}

/// The time of the last change is in it, which no program can set back.
type Stamp = ([u64; 3], [i64; 4]);

#[derive(Default)]
pub struct Reader(Mutex<HashMap<Stamp, Arc<Source>>>);

fn stamp(file: &Metadata) -> Stamp {
    (
        [file.dev(), file.ino(), file.size()],
        [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()],
    )
}

fn escapes(path: &str) -> Doubt {
    (NoVerdictReason::PathJailFail, format!("{path} leads out of the root"))
}

/// A path as it is under the root, if its spelling stays there. Links are for `Dir` to judge.
fn relative(root: &Path, path: &str) -> Result<String, Doubt> {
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
        depth = below.ok_or_else(|| escapes(path))?;
        plain.push(part);
    }
    Ok(plain.to_string_lossy().into_owned())
}

impl Reader {
    pub fn gather(&self, subject: &Subject, limits: &DriftSettings) -> Result<Inputs, Doubt> {
        let Subject { root, spec_root, spec, files } = *subject;
        let under = |files: &[String]| {
            files.iter().map(|file| relative(root, file)).collect::<Result<BTreeSet<_>, _>>()
        };
        let (name, mut paths) = (relative(spec_root, spec)?, under(files)?);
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
            paths = under(&listed.map_err(|why| {
                empty(format!("the front matter of {spec} cannot be read: {why}"))
            })?)?;
        }
        if paths.len() > limits.max_files {
            return Err((
                NoVerdictReason::OverBudget,
                format!("it has {} files, and `max_files` is {}", paths.len(), limits.max_files),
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

    /// `None` if it is not there.
    fn read(
        &self,
        dir: &Dir,
        path: &str,
        limits: &DriftSettings,
    ) -> Result<Option<Arc<Source>>, Doubt> {
        let unreadable = |error: io::Error| {
            (NoVerdictReason::UnreadableFile, format!("cannot read {path}: {error}"))
        };
        // A pipe would otherwise hold the check up for ever.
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
            // That refusal is cap-std's own, and not the system's.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied
                    && error.raw_os_error().is_none() =>
            {
                return Err(escapes(path));
            }
            file => file.map_err(unreadable)?,
        };
        let (metadata, most) =
            (file.metadata().map_err(unreadable)?, u64::from(limits.max_file_bytes));
        let too_big = || {
            (
                NoVerdictReason::OverBudget,
                format!("{path} is over `max_file_bytes`, which is {most}"),
            )
        };
        if !metadata.is_file() {
            return Err(unreadable(io::Error::other("it is not a file")));
        } else if metadata.len() > most {
            return Err(too_big());
        }
        let kept = || self.0.lock().expect("no panic holds this lock");
        if let Some(source) = kept().get(&stamp(&metadata)) {
            return Ok(Some(Arc::clone(source)));
        }
        let (settled, mut raw) =
            (metadata.ctime() + SETTLED_SECONDS < Timestamp::now().as_second(), String::new());
        if file.take(most + 1).read_to_string(&mut raw).map_err(unreadable)? as u64 > most {
            return Err(too_big());
        }
        let text = raw.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let source = Arc::new(Source { text, sha256: digest(raw, 32) });
        if settled {
            let mut kept = kept();
            if kept.len() >= KEPT {
                kept.clear();
            }
            kept.insert(stamp(&metadata), Arc::clone(&source));
        }
        Ok(Some(source))
    }
}

impl Inputs {
    /// The spec, and the files that are there.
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

    /// Whether they are enough for a verdict, and not too much.
    pub fn check_sufficient(&self, limits: &DriftSettings) -> Result<(), Doubt> {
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
                    "it comes to about {tokens} tokens, and `max_tokens` is {}",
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
                    "none of {paths:?} is under the root {}; --root names another",
                    self.root.display()
                ),
            ))
        } else {
            Ok(())
        }
    }
}

/// An estimate that needs no one model's tokenizer: four ASCII characters, or one of any other.
fn tokens(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<usize>().div_ceil(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_at_rest_is_not_read_again_until_it_changes_even_with_its_mtime_kept() {
        let root = tempfile::tempdir().unwrap();
        let (path, reader) = (root.path().join("a"), Reader::default());
        let dir = Dir::open_ambient_dir(&root, cap_std::ambient_authority()).unwrap();
        let read = || reader.read(&dir, "a", &DriftSettings::default()).unwrap().unwrap();
        std::fs::write(&path, "one").unwrap();
        testbed::rig::until("it to be remembered", || Arc::ptr_eq(&read(), &read()));
        let mtime = path.metadata().unwrap().modified().unwrap();
        std::fs::write(&path, "two").unwrap();
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(mtime).unwrap();
        assert_eq!(read().text, "two");
    }
}
