//! A project's file, `.ackmux.toml`. `docs/projects.md` explains each setting.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::{CommandLine, line_of, parse_toml, read_text};
use crate::model::text::clean;
use crate::model::{Error, ErrorKind, MergeStrategy, Result, digest};

pub const PROJECT_FILE: &str = ".ackmux.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_SESSIONS: usize = 100;
const MAX_ROLE_BYTES: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tables {
    agent: Option<Spanned<String>>,
    worktree: ProjectWorktree,
    sessions: BTreeMap<Spanned<String>, TeamSession>,
}

/// The table `[worktree]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectWorktree {
    pub setup: Option<CommandLine>,
    pub teardown: Option<CommandLine>,
    pub check: Option<Spanned<String>>,
    pub base: Option<Spanned<String>>,
    pub merge_strategy: MergeStrategy,
    pub link: Vec<Spanned<String>>,
}

/// One table `[sessions.ROLE]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TeamSession {
    pub agent: Option<Spanned<String>>,
    pub args: Vec<String>,
    pub prompt: Option<Spanned<String>>,
    worktree: Option<Spanned<WorktreeChoice>>,
    pub cwd: Option<Spanned<PathBuf>>,
    pub tags: Option<Spanned<Vec<String>>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected the name of a branch in quotes, or true")]
enum WorktreeChoice {
    Branch(String),
    /// With `true`, the branch has the session's name.
    Enabled(bool),
}

impl TeamSession {
    /// The branch of the session's worktree, if it has one, and where the file says so.
    pub fn branch(&self, role: &str) -> Option<Spanned<String>> {
        let choice = self.worktree.as_ref()?;
        let branch = match choice.get_ref() {
            WorktreeChoice::Branch(branch) => branch,
            WorktreeChoice::Enabled(true) => role,
            WorktreeChoice::Enabled(false) => return None,
        };
        Some(Spanned::new(choice.span(), branch.to_owned()))
    }
}

/// A project's file that has been read, and has no mistake that the file alone shows.
pub struct ProjectFile {
    pub path: PathBuf,
    /// The file's text, without a byte-order mark, and with LF at the end of each line.
    pub text: String,
    pub agent: Option<Spanned<String>>,
    pub worktree: ProjectWorktree,
    /// Each session's role and settings, in the order of the file.
    pub sessions: Vec<(Spanned<String>, TeamSession)>,
}

impl ProjectFile {
    /// Reads the file in the folder `top`. Returns `None` if there is no such file.
    pub fn read(top: &Path) -> Result<Option<Self>> {
        let path = top.join(PROJECT_FILE);
        // In a cloned repository, the file may be a link to a device that never ends.
        if path.metadata().is_ok_and(|file| !file.is_file() || file.len() > MAX_FILE_BYTES) {
            return Err(ErrorKind::Config
                .because(format!("{} is not a plain file of at most 1 MiB", path.display())));
        }
        let file =
            read_text(&path).and_then(|text| text.map(|text| Self::parse(path, &text)).transpose());
        // `doctor` does not look at a project's file, so the hint about `doctor` is left out.
        file.map_err(|error| Error { hints: Vec::new(), ..error }.hint("fix the file"))
    }

    fn parse(path: PathBuf, text: &str) -> Result<Self> {
        // A CR inside a string of several lines would reach `sh` as part of a command.
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let Tables { agent, worktree, sessions } = parse_toml(&path, &text)?;
        let mut sessions = Vec::from_iter(sessions);
        sessions.sort_by_key(|(role, _)| role.span().start);
        let file = Self { path, text, agent, worktree, sessions };
        file.check_worktree().and_then(|()| file.check_sessions()).map(|()| file)
    }

    pub fn hash(&self) -> String {
        digest(&self.text, 32)
    }

    /// The error for a mistake at this place in the file.
    pub fn mistake(&self, place: Range<usize>, cause: impl std::fmt::Display) -> Error {
        let line = line_of(&self.text, place.start);
        ErrorKind::Config.because(format!("{}: line {line}: {cause}", self.path.display()))
    }

    fn check_worktree(&self) -> Result<()> {
        let ProjectWorktree { check, link, .. } = &self.worktree;
        if let Some(check) = check.as_ref().filter(|check| check.get_ref().trim().is_empty()) {
            return Err(self.mistake(check.span(), "the check is empty, and could never fail"));
        }
        for path in link {
            let mut parts = Path::new(path.get_ref())
                .components()
                .filter(|part| *part != Component::CurDir)
                .peekable();
            if parts.peek().is_none() || !parts.all(|part| matches!(part, Component::Normal(_))) {
                let cause = "a path in `link` must be relative, and stay inside the repository";
                return Err(self.mistake(path.span(), cause));
            }
            glob::Pattern::new(path.get_ref())
                .map_err(|error| self.mistake(path.span(), error.msg))?;
        }
        Ok(())
    }

    fn check_sessions(&self) -> Result<()> {
        if let Some((role, _)) = self.sessions.get(MAX_SESSIONS) {
            let cause = format!("a project can have at most {MAX_SESSIONS} sessions");
            return Err(self.mistake(role.span(), cause));
        }
        let mut branches = HashSet::new();
        for (role, session) in &self.sessions {
            let name = role.get_ref();
            let is_word = name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
            if !is_word || name.starts_with('-') || !(1..=MAX_ROLE_BYTES).contains(&name.len()) {
                let cause = format!(
                    "a session's name has only letters, digits, `_` and `-`, does not start with `-`, and is 1 to {MAX_ROLE_BYTES} bytes long"
                );
                return Err(self.mistake(role.span(), cause));
            }
            if let Some(prompt) = &session.prompt {
                clean(prompt.get_ref()).map_err(|error| self.mistake(prompt.span(), error))?;
            }
            if let Some(branch) = session.branch(name)
                && !branches.insert(branch.get_ref().clone())
            {
                let cause = format!("another session has the branch {branch} too");
                return Err(self.mistake(branch.span(), cause));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<ProjectFile> {
        ProjectFile::parse(PROJECT_FILE.into(), text)
    }

    #[test]
    fn a_file_saved_on_windows_has_the_same_commands_and_hash() {
        let text = "[worktree]\ncheck = '''\nmake\nmake test\n'''\n";
        let saved = parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
        assert_eq!(saved.hash(), parse(text).unwrap().hash());
        assert_eq!(saved.worktree.check.unwrap().get_ref(), "make\nmake test\n");
    }

    #[test]
    fn sessions_keep_the_order_of_the_file() {
        let file = parse("[sessions.web]\nworktree = true\n[sessions.api]\n").unwrap();
        let branch = |(role, session): &(Spanned<String>, TeamSession)| {
            session.branch(role.get_ref()).map(Spanned::into_inner)
        };
        assert_eq!(Vec::from_iter(file.sessions.iter().map(branch)), [Some("web".into()), None]);
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        for (text, expected) in [
            ("\n[worktree]\nSetup = 'x'", "line 3: unknown field `Setup`"),
            ("[worktree]\nmerge_strategy = 'fast'", "line 2: unknown variant `fast`"),
            ("[worktree]\ncheck = ' '", "line 2: the check is empty"),
            ("[worktree]\nlink = [\n'a',\n'../b']", "line 4: a path in `link`"),
            ("[worktree]\nlink = ['.']", "line 2: a path in `link`"),
            ("\n[sessions.'a/b']", "line 2: a session's name"),
            ("[sessions.a]\nprompt = ''", "line 2: the message is empty"),
            ("[sessions.a]\nworktree = 1", "line 2: expected the name of a branch"),
            ("[sessions.a]\nworktree = true\n[sessions.b]\nworktree = 'a'", "line 4: another"),
        ] {
            let message = parse(text).err().unwrap().message;
            assert!(message.contains(expected), "{message}");
        }
    }
}
