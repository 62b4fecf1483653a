//! One repository on GitHub, Gitea or GitLab behind one interface, so that one test serves all three.
//! ackmux reaches the repository through a `Proxy`, and the test acts on it directly.

mod proxy;

use std::ops::Deref;

pub use proxy::{HttpFault, Proxy, Request, fetch};

use crate::gitea::Gitea;
use crate::github::Github;
use crate::gitlab::Gitlab;
use crate::rig::{until, until_some};

/// The account whose token ackmux has. It and `octocat` have write permission. The users `friend` and
/// `stranger` have none.
pub const OPERATOR: &str = "operator";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Github,
    Gitea,
    Gitlab,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thread {
    Issue(u64),
    Pull(u64),
}

impl Thread {
    pub fn number(self) -> u64 {
        let (Self::Issue(number) | Self::Pull(number)) = self;
        number
    }
}

impl From<u64> for Thread {
    fn from(number: u64) -> Self {
        Self::Issue(number)
    }
}

/// What ackmux's settings need to know of a repository.
pub trait Tracked {
    /// A block for `config.toml`, without `dir` and the token.
    fn block(&self) -> String;
    fn token(&self) -> String;
    /// Such as `Octo/Foo.js`.
    fn path(&self) -> String;
}

/// What people can do and see in a repository. A comment is named by its id.
pub trait Repository: Tracked {
    fn open(&self, author: &str, title: &str, body: &str) -> u64;
    fn label(&self, issue: u64, actor: &str, on: bool);
    fn set_closed(&self, thread: Thread, actor: &str, closed: bool);
    fn retitle(&self, issue: u64, actor: &str, title: &str);
    fn rewrite(&self, issue: u64, editor: &str, body: &str);
    fn delete(&self, issue: u64);

    fn add_comment(&self, thread: Thread, author: &str, body: &str) -> u64;
    /// Edits a comment in a later second than that of its creation.
    fn edit(&self, comment: u64, editor: &str, body: &str);
    fn delete_comment(&self, comment: u64);

    /// Opens a pull request that adds the file `a.rs`. With `in_fork`, the branch is in the author's fork.
    fn pull(&self, author: &str, branch: &str, in_fork: bool) -> Thread;
    /// Adds a commit to a pull request, and returns that commit.
    fn push(&self, pull: Thread) -> String;
    /// Comments on a line of `a.rs`.
    fn inline(&self, pull: Thread, author: &str, line: u64, body: &str) -> u64;
    /// Answers an inline comment.
    fn reply(&self, comment: u64, author: &str, body: &str) -> u64;
    fn request_changes(&self, pull: Thread, author: &str, body: &str);
    /// Ends a check of a pull request's latest commit.
    fn end_check(&self, pull: Thread, name: &str, passed: bool, output: &str);

    fn set_writer(&self, user: &str, can_write: bool);
    /// Revokes the token. `token` then returns a new one.
    fn replace_token(&self);
    fn rename_repository(&self);
    /// Returns when the server's clock shows a later second.
    fn pass_second(&self);
    /// Makes all that has happened so far an hour old.
    fn pass_hour(&self);

    fn page_of(&self, thread: Thread) -> String;
    fn link(&self, comment: u64) -> String;
    fn reactions(&self, comment: u64) -> Vec<String>;
    /// The bodies of the comments that ackmux has posted.
    fn posts(&self, thread: Thread) -> Vec<String>;
    /// The titles of all pull requests.
    fn pull_titles(&self) -> Vec<String>;
}

enum Server {
    Github(Github),
    Gitea(Gitea),
    Gitlab(Gitlab),
}

pub struct Forge {
    pub kind: Kind,
    pub proxy: Proxy,
    server: Server,
}

impl Deref for Forge {
    type Target = dyn Repository;

    fn deref(&self) -> &Self::Target {
        match &self.server {
            Server::Github(github) => github,
            Server::Gitea(gitea) => gitea,
            Server::Gitlab(gitlab) => gitlab,
        }
    }
}

impl From<Github> for Forge {
    fn from(github: Github) -> Self {
        let proxy = Proxy::default();
        proxy.forward_to(&github.site().api);
        Self { kind: Kind::Github, proxy, server: Server::Github(github) }
    }
}

impl Tracked for Forge {
    fn block(&self) -> String {
        (**self).block().replace(&self.proxy.upstream(), &self.proxy.address)
    }

    fn token(&self) -> String {
        (**self).token()
    }

    fn path(&self) -> String {
        (**self).path()
    }
}

impl Forge {
    pub fn start(kind: Kind) -> Self {
        if kind == Kind::Github {
            return Github::start("github.com", "Octo/Foo.js").into();
        }
        let proxy = Proxy::default();
        let site = format!("http://{}", proxy.address);
        let (upstream, server) = if kind == Kind::Gitea {
            let gitea = Gitea::start(Some(&site));
            (gitea.url(), Server::Gitea(gitea))
        } else {
            let gitlab = Gitlab::start(Some(&site));
            (gitlab.url(), Server::Gitlab(gitlab))
        };
        proxy.forward_to(&upstream);
        Self { kind, proxy, server }
    }

    pub fn github(&self) -> &Github {
        let Server::Github(github) = &self.server else { panic!("this is not GitHub") };
        github
    }

    pub fn gitea(&self) -> &Gitea {
        let Server::Gitea(gitea) = &self.server else { panic!("this is not Gitea") };
        gitea
    }

    pub fn gitlab(&self) -> &Gitlab {
        let Server::Gitlab(gitlab) = &self.server else { panic!("this is not GitLab") };
        gitlab
    }

    /// ackmux's command for this tracker.
    pub fn verb(&self) -> String {
        format!("{:?}", self.kind).to_lowercase()
    }

    /// The name of a thread's ticket.
    pub fn item(&self, thread: impl Into<Thread>) -> String {
        let (thread, path) = (thread.into(), self.path().to_lowercase());
        let server = match &self.server {
            Server::Github(github) => format!("{}/", github.site().host).replace("github.com/", ""),
            _ => format!("{}/", self.proxy.address),
        };
        let sign =
            if matches!((self.kind, thread), (Kind::Gitlab, Thread::Pull(_))) { '!' } else { '#' };
        format!("{}:{server}{path}{sign}{}", self.verb(), thread.number())
    }

    /// An issue that someone with write permission has opened and labelled.
    pub fn ticket(&self, body: &str) -> u64 {
        let number = self.open("octocat", "A title", body);
        self.label(number, "octocat", true);
        number
    }

    pub fn comment(&self, thread: impl Into<Thread>, author: &str, body: &str) -> u64 {
        self.add_comment(thread.into(), author, body)
    }

    pub fn close(&self, thread: impl Into<Thread>, actor: &str, closed: bool) {
        self.set_closed(thread.into(), actor, closed);
    }

    /// The posts of ackmux that hold `words`.
    pub fn posted(&self, thread: impl Into<Thread>, words: &str) -> Vec<String> {
        self.posts(thread.into()).into_iter().filter(|body| body.contains(words)).collect()
    }

    #[track_caller]
    pub fn await_post(&self, thread: impl Into<Thread>, words: &str) -> String {
        let thread = thread.into();
        until_some(&format!("{words:?} on {thread:?}"), || self.posted(thread, words).pop())
    }

    #[track_caller]
    pub fn await_reaction(&self, comment: u64, content: &str) {
        until(&format!("{content} on {comment}"), || {
            self.reactions(comment).iter().any(|has| has == content)
        });
    }

    /// Waits for a whole poll that begins after this call, and returns its reads.
    #[track_caller]
    pub fn await_poll(&self) -> Vec<Request> {
        let from = self.proxy.log().len();
        until_some("a poll", || {
            let log = self.proxy.log().split_off(from);
            let first = log.iter().position(Request::begins_poll)?;
            let length = log[first + 1..].iter().position(Request::begins_poll)?;
            let poll = log[first..=first + length].iter().filter(|request| request.method == "GET");
            Some(poll.cloned().collect())
        })
    }
}
