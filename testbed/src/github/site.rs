//! What the repository holds, and what people do there.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::serve::{Mishap, Request};

pub const TOKEN: &str = "dummy-token-hunter2";
/// Whose the token is.
pub const OPERATOR: &str = "operator";

#[derive(Default)]
pub struct Issue {
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub closed: bool,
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
    /// A file and a line.
    pub place: Option<(String, u64)>,
    pub reactions: Vec<String>,
    pub by_api: bool,
}

#[derive(Default)]
pub struct Site {
    pub host: String,
    pub repo: String,
    pub api: String,
    pub writers: Vec<String>,
    pub issues: BTreeMap<u64, Issue>,
    pub comments: BTreeMap<u64, Comment>,
    /// Who has last edited a review and when, by its id. Only GraphQL tells.
    pub review_edits: BTreeMap<u64, (String, i64)>,
    /// The `type` of the error with which each of the next GraphQL queries is answered.
    pub graphql_errors: Vec<&'static str>,
    /// By commit.
    pub check_runs: Vec<(String, Value)>,
    pub statuses: Vec<(String, Value)>,
    /// How many seconds its clock is ahead.
    pub ahead: i64,
    /// The quota that has been used.
    pub spent: u64,
    /// The method and the end of the path that each waits for.
    pub mishaps: Vec<(&'static str, &'static str, Mishap)>,
    pub log: Vec<Request>,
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
        Self { host: host.into(), repo: repo.into(), api, writers, ids: 990, ..Self::default() }
    }

    pub fn now(&self) -> i64 {
        Timestamp::now().as_second() + self.ahead
    }

    fn id(&mut self) -> u64 {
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
        self.comments.get_mut(&id).unwrap().place = Some((file.into(), line));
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

    pub fn check(&mut self, commit: &str, name: &str, conclusion: &str, text: &str) {
        let output = json!({"title": name, "summary": "It has run", "text": text});
        let run = json!({"name": name, "status": "completed", "conclusion": conclusion, "html_url": "https://ci.example/1", "output": output});
        self.check_runs.push((commit.into(), run));
    }

    pub fn status(&mut self, commit: &str, context: &str, state: &str) {
        let status = json!({"context": context, "state": state, "description": "It has run", "target_url": null});
        self.statuses.push((commit.into(), status));
    }
}
