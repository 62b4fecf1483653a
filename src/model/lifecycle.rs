//! What the life cycle of a session is asked, and what it answers.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::RequestId;

/// The variables of a process. They may hold secrets, so they do not print.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Environment(pub Vec<(OsString, OsString)>);

impl Environment {
    /// The daemon starts with this, since glibc would keep a heap for each of its threads.
    pub const ONE_HEAP: (&str, &str) = ("GLIBC_TUNABLES", "glibc.malloc.arena_max=1");

    /// That of this process, without what is only for the daemon.
    pub fn current() -> Self {
        let (own, setting) = Self::ONE_HEAP;
        Self(std::env::vars_os().filter(|(name, value)| name != own || value != setting).collect())
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.remove(|known| known == name);
        self.0.push((name.into(), value.as_ref().to_owned()));
    }

    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        self.0.retain(|(name, _)| !unwanted(&name.to_string_lossy()));
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} variables", self.0.len())
    }
}

/// How a spawned agent is started. It is kept in a file that only the user can read.
#[derive(Clone, Serialize, Deserialize)]
pub struct LaunchCommand {
    pub command: Vec<OsString>,
    /// As they were first given, and as they are for this start.
    pub first_args: Vec<OsString>,
    pub args: Vec<OsString>,
    pub env: Environment,
    pub folder: PathBuf,
}

/// A session to be spawned.
#[derive(Clone, Serialize, Deserialize)]
pub struct SpawnRequest {
    /// Minted by whoever asks, so that asking again is no second spawn.
    pub token: RequestId,
    pub name: String,
    pub socket: PathBuf,
    pub agent: String,
    pub folder: PathBuf,
    pub args: Vec<OsString>,
    /// The branch of a worktree of its own, and a line for `sh` to run there first.
    pub worktree: Option<String>,
    pub setup: Option<String>,
    /// A new branch starts at the remote's default branch, and not at what is checked out.
    pub upstream: bool,
    pub protect: bool,
    #[serde(flatten)]
    pub start: StartOptions,
}

impl SpawnRequest {
    /// A request with no arguments, no worktree, no protection and the default start options. Set
    /// any other field with `SpawnRequest { worktree, ..SpawnRequest::new(..) }`.
    pub fn new(
        token: RequestId,
        name: String,
        socket: PathBuf,
        agent: String,
        folder: PathBuf,
    ) -> Self {
        Self {
            token,
            name,
            socket,
            agent,
            folder,
            args: Vec::new(),
            worktree: None,
            setup: None,
            upstream: false,
            protect: false,
            start: StartOptions::default(),
        }
    }
}

/// What holds for one start of an agent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StartOptions {
    /// The caller's. Without a caller, the daemon's own serves.
    pub env: Option<Environment>,
    pub trust: bool,
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
}

string_enum! {
    pub enum Readiness {
        Ready,
        /// A dialog stands before its input box.
        Blocked,
    }
}

string_enum! {
    /// What has become of a resumed session's conversation.
    #[schema(as = Continuity)]
    pub enum ConversationState {
        Kept,
        /// There was none, or a new one was asked for.
        Fresh,
        /// It was asked for, and nothing shows whether it is back.
        Unconfirmed,
    }
}

string_enum! {
    /// The last thing that it took to end an agent.
    #[schema(as = Ending)]
    #[schemars(rename = "Ending")]
    pub enum StopMethod { AlreadyExited, ExitCommand, Sigterm, Sigkill }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Stopped {
    pub session: String,
    pub how: StopMethod,
    /// Why the exit command was not enough.
    pub why: Option<String>,
    /// How many processes that it had left behind were ended too.
    pub leftovers: usize,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct RemoveOptions {
    pub force: bool,
    pub keep_worktree: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Removed {
    pub session: String,
    /// How many queued messages have failed with it.
    pub failed: u32,
    #[schema(value_type = Option<String>)]
    pub worktree: Option<PathBuf>,
    pub worktree_removed: bool,
    /// What has become of the branch of a worktree that was removed.
    #[serde(default)]
    pub branch: Option<BranchOutcome>,
    /// The work that `force` has destroyed, in words.
    #[serde(default)]
    pub discarded: Option<String>,
}

string_enum! {
    /// Why a worktree's branch was deleted or kept.
    pub enum BranchReason {
        /// Another branch has all of its commits.
        Contained,
        /// Another branch has all of its changes, squashed or rebased.
        Merged,
        OwnCommits,
        NotMadeBySpawn,
        GitFailed,
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct BranchOutcome {
    pub name: String,
    /// Its last commit, from which a deleted branch can be made again.
    pub commit: String,
    pub deleted: bool,
    pub reason: BranchReason,
    /// A local or remote branch that has the work of a deleted one.
    pub found_in: Option<String>,
}

impl fmt::Display for BranchOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, commit, .. } = self;
        let other = self.found_in.as_deref().unwrap_or("another branch");
        match self.deleted {
            true => write!(f, "deleted the branch {name} (was {commit:.10}): "),
            false => write!(f, "kept the branch {name}: "),
        }?;
        match self.reason {
            BranchReason::Contained => write!(f, "all its commits are on {other}"),
            BranchReason::Merged => {
                write!(f, "all its changes are on {other}, squashed or rebased")
            }
            BranchReason::OwnCommits => write!(f, "it has commits that are on no other branch"),
            BranchReason::NotMadeBySpawn => write!(f, "it was there before the spawn"),
            BranchReason::GitFailed => write!(f, "git could not check or delete it"),
        }
    }
}

/// The conversation of a session that has exited, and whose name a spawn has taken.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct EarlierConversation {
    pub agent: String,
    /// The agent's own id for the conversation.
    pub id: String,
    /// A command line that goes back to the conversation, under another name.
    pub command: String,
}

impl fmt::Display for EarlierConversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { agent, id, command } = self;
        write!(
            f,
            "the earlier session of that name leaves its {agent} conversation {id} behind; \
             `{command}` goes back to it"
        )
    }
}
