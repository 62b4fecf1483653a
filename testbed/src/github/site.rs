//! What the repository holds, and what people do there.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::checks::{CheckRun, WorkflowRun};
use crate::forge::OPERATOR;

pub const TOKEN: &str = "dummy-token-hunter2";

#[derive(Default, PartialEq)]
pub enum TokenKind {
    #[default]
    Classic,
    /// It cannot read check runs.
    FineGrained,
    /// An app's installation token. It has no account, and the repository's `permissions` are all false.
    App,
}

#[derive(Default)]
pub struct Issue {
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub closed: bool,
    pub locked: bool,
    pub created: i64,
    pub updated: i64,
    pub comments: u64,
    pub edit: Option<(String, i64)>,
    pub events: Vec<Value>,
    /// For a pull request: its head's repository, branch and commit.
    pub head: Option<[String; 3]>,
    pub reviews: Vec<Value>,
}

impl Issue {
    /// Whether this is a pull request from `OWNER:BRANCH`.
    pub(super) fn has_head(&self, head: &str) -> bool {
        let (owner, branch) = head.split_once(':').unwrap_or_default();
        self.head.as_ref().is_some_and(|[repo, own, _]| {
            own == branch
                && repo.split('/').next().is_some_and(|own| own.eq_ignore_ascii_case(owner))
        })
    }
}

#[derive(Default)]
pub struct Comment {
    pub thread: u64,
    pub author: String,
    pub body: String,
    pub created: i64,
    pub updated: i64,
    /// Who has last edited it, and when.
    pub edit: Option<(String, i64)>,
    /// The fields that only an inline comment has.
    pub place: Option<Value>,
    pub reactions: Vec<String>,
    pub by_api: bool,
}

#[derive(Default)]
pub struct Site {
    pub host: String,
    pub repo: String,
    /// The name that the repository had before it was renamed.
    pub old_name: Option<String>,
    pub api: String,
    pub token: String,
    pub token_kind: TokenKind,
    pub writers: Vec<String>,
    pub issues: BTreeMap<u64, Issue>,
    /// The issues that now belong to another repository.
    pub transferred: Vec<u64>,
    pub comments: BTreeMap<u64, Comment>,
    /// Who has last edited a review and when, by its id. Only GraphQL tells.
    pub review_edits: BTreeMap<u64, (String, i64)>,
    /// The `type` of the error with which each of the next GraphQL queries is answered.
    pub graphql_errors: Vec<&'static str>,
    pub(super) check_runs: Vec<CheckRun>,
    pub(super) workflow_runs: Vec<WorkflowRun>,
    /// By commit.
    pub(super) statuses: Vec<(String, Value)>,
    /// How many seconds its clock is ahead.
    pub ahead: i64,
    /// The quota that has been used.
    pub spent: u64,
    /// If this is set, the next request finds no quota left for that many seconds.
    pub exhausted_for: Option<i64>,
    /// The time of each write that has been allowed.
    pub writes: Vec<i64>,
    /// The routes that have been used, each with its method.
    pub used: BTreeSet<(String, &'static str)>,
    /// Where a request or a reply was not as GitHub describes it.
    pub breaches: Vec<String>,
    ids: u64,
}

pub fn time(second: i64) -> String {
    Timestamp::from_second(second).unwrap().to_string()
}

impl Site {
    pub(super) fn new(host: &str, repo: &str, api: String) -> Self {
        let writers = vec![OPERATOR.into(), "octocat".into()];
        Self {
            host: host.into(),
            repo: repo.into(),
            api,
            token: TOKEN.into(),
            writers,
            ids: 990,
            ..Self::default()
        }
    }

    pub fn now(&self) -> i64 {
        Timestamp::now().as_second() + self.ahead
    }

    pub(super) fn id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    fn touch(&mut self, number: u64) -> &mut Issue {
        let now = self.now();
        let issue = self.issues.get_mut(&number).unwrap();
        issue.updated = now;
        issue
    }

    pub fn page_of(&self, number: u64) -> String {
        let kind = if self.issues[&number].head.is_some() { "pull" } else { "issues" };
        format!("https://{}/{}/{kind}/{number}", self.host, self.repo)
    }

    pub fn link(&self, comment: u64) -> String {
        let Comment { thread, place, .. } = &self.comments[&comment];
        format!(
            "{}#{}{comment}",
            self.page_of(*thread),
            if place.is_some() { "discussion_r" } else { "issuecomment-" }
        )
    }

    pub fn open(&mut self, author: &str, title: &str, body: &str) -> u64 {
        let (number, now) = (self.issues.len() as u64 + 1, self.now());
        let (author, title, body) = (author.into(), title.into(), body.into());
        self.issues.insert(
            number,
            Issue { author, title, body, created: now, updated: now, ..Issue::default() },
        );
        number
    }

    /// An issue that someone with write permission has opened and labelled.
    pub fn ticket(&mut self, body: &str) -> u64 {
        let number = self.open("octocat", "A title", body);
        self.label(number, "octocat", true);
        number
    }

    fn event(&mut self, number: u64, actor: &str, kind: &str, more: Value) -> &mut Issue {
        let mut event = json!({"id": self.id(), "event": kind, "actor": {"login": actor}, "created_at": time(self.now())});
        json_patch::merge(&mut event, &more);
        let issue = self.touch(number);
        issue.events.push(event);
        issue
    }

    pub fn label(&mut self, number: u64, actor: &str, on: bool) {
        let kind = if on { "labeled" } else { "unlabeled" };
        self.event(number, actor, kind, json!({"label": {"name": "AckMux"}})).labels =
            on.then(|| "AckMux".into()).into_iter().collect();
    }

    pub fn close(&mut self, number: u64, actor: &str, closed: bool) {
        self.event(number, actor, if closed { "closed" } else { "reopened" }, json!({})).closed =
            closed;
    }

    pub fn delete(&mut self, number: u64) {
        self.issues.remove(&number);
        self.comments.retain(|_, comment| comment.thread != number);
    }

    pub fn rename(&mut self, number: u64, actor: &str, title: &str) {
        let rename = json!({"rename": {"from": self.issues[&number].title, "to": title}});
        self.event(number, actor, "renamed", rename).title = title.into();
    }

    pub fn rewrite(&mut self, number: u64, editor: &str, body: &str) {
        let issue = self.touch(number);
        (issue.body, issue.edit) = (body.into(), Some((editor.into(), issue.updated)));
    }

    pub fn comment(&mut self, thread: u64, author: &str, body: &str) -> u64 {
        let (id, now) = (self.id(), self.now());
        self.touch(thread).comments += 1;
        let (author, body) = (author.into(), body.into());
        self.comments.insert(
            id,
            Comment { thread, author, body, created: now, updated: now, ..Comment::default() },
        );
        id
    }

    pub fn inline(&mut self, pull: u64, author: &str, file: &str, line: u64, body: &str) -> u64 {
        let id = self.comment(pull, author, body);
        let hunk: String = (1..=line).map(|line| format!("\n+line {line}")).collect();
        let place = json!({"path": file, "line": line, "original_line": line, "side": "RIGHT", "diff_hunk": format!("@@ -0,0 +1,9 @@{hunk}")});
        self.comments.get_mut(&id).unwrap().place = Some(place);
        id
    }

    /// By its author, a second later.
    pub fn edit(&mut self, comment: u64, body: &str) {
        let author = self.comments[&comment].author.clone();
        self.edit_as(comment, &author, body);
    }

    pub fn edit_as(&mut self, comment: u64, editor: &str, body: &str) {
        self.ahead += 1;
        let now = self.now();
        let comment = self.comments.get_mut(&comment).unwrap();
        (comment.body, comment.updated) = (body.into(), now);
        comment.edit = Some((editor.into(), now));
    }

    /// Edits the latest review of a pull request.
    pub fn edit_review(&mut self, pull: u64, editor: &str, body: &str) {
        let now = self.now();
        let review = self.touch(pull).reviews.last_mut().unwrap();
        review["body"] = body.into();
        let id = review["id"].as_u64().unwrap();
        self.review_edits.insert(id, (editor.into(), now));
    }

    pub fn pull(&mut self, author: &str, head_repo: &str, branch: &str) -> u64 {
        let number = self.open(author, "A change", "");
        self.touch(number).head = Some([head_repo.into(), branch.into(), String::new()]);
        self.push(number);
        number
    }

    pub fn head_of(&self, pull: u64) -> String {
        self.issues[&pull].head.as_ref().unwrap()[2].clone()
    }

    /// Returns the new commit.
    pub fn push(&mut self, pull: u64) -> String {
        let commit = format!("{:040x}", self.id());
        self.touch(pull).head.as_mut().unwrap()[2] = commit.clone();
        commit
    }

    pub fn review(&mut self, pull: u64, author: &str, state: &str, body: &str) {
        let id = self.id();
        let link = format!("{}#pullrequestreview-{id}", self.page_of(pull));
        let mut review = json!({"id": id, "node_id": format!("PRR_{id}"), "user": {"login": author}, "state": state, "body": body, "html_url": link});
        if state != "PENDING" {
            review["submitted_at"] = time(self.now()).into();
        }
        self.touch(pull).reviews.push(review);
    }
}
