//! What the project holds, and how GitLab changes it. All times are milliseconds.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::forge::{OPERATOR, Thread};

pub const PROJECT_ID: u64 = 42;
/// The id of the project's one fork, which is `FORK_PATH`.
pub const FORK_ID: u64 = 43;
pub const FORK_PATH: &str = "stranger/fork";
/// A user's id is their place in this list.
pub const USERS: [&str; 6] =
    ["ghost", OPERATOR, "octocat", "friend", "stranger", "project_42_bot_0a1b"];
pub const REPORTER: u64 = 20;
pub const DEVELOPER: u64 = 30;

/// An issue or a merge request.
#[derive(Default)]
pub struct Item {
    pub author: String,
    pub title: String,
    pub description: String,
    pub labelled: bool,
    pub closed: bool,
    pub created: i64,
    pub updated: i64,
    pub label_events: Vec<Value>,
    pub state_events: Vec<Value>,
    /// The ids of its notes.
    pub notes: Vec<u64>,
    pub emoji: Vec<String>,
    pub source_project: u64,
    pub branch: String,
    pub commit: String,
    pub pipeline: Option<Pipeline>,
}

pub struct Note {
    pub thread: Thread,
    /// The id of the first note in its discussion.
    pub discussion: u64,
    pub author: String,
    pub body: String,
    pub created: i64,
    pub updated: i64,
    pub editor: Option<String>,
    pub system: bool,
    pub internal: bool,
    pub position: Option<Value>,
    pub emoji: Vec<String>,
    pub by_api: bool,
}

#[derive(Default)]
pub struct Pipeline {
    pub id: u64,
    pub commit: String,
    /// For a "merged results" pipeline, the branch's commit. `commit` is then GitLab's own merge.
    pub merged: Option<String>,
    pub jobs: Vec<Job>,
}

#[derive(Default)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub failed: bool,
    pub allow_failure: bool,
    /// Whether this is the status of another CI service, which the list of jobs leaves out.
    pub external: bool,
    pub log: String,
}

#[derive(Default)]
pub struct Site {
    pub url: String,
    pub path: String,
    pub old_path: Option<String>,
    pub token: String,
    pub revoked: Vec<String>,
    /// Each member's access level.
    pub members: BTreeMap<String, u64>,
    pub items: BTreeMap<Thread, Item>,
    pub notes: BTreeMap<u64, Note>,
    /// Whether GraphQL has the query `note`, which came with GitLab 15.9.
    pub has_note_query: bool,
    /// Whether the next GraphQL query takes too long.
    pub next_query_times_out: bool,
    /// How far its clock is ahead.
    pub ahead: i64,
    /// The routes that have been used, each with its method.
    pub used: BTreeSet<(&'static str, &'static str)>,
    pub breaches: Vec<String>,
    ids: u64,
}

impl Site {
    pub(super) fn new(url: String) -> Self {
        let members = [
            (OPERATOR, DEVELOPER),
            ("octocat", DEVELOPER),
            ("friend", REPORTER),
            (USERS[5], DEVELOPER),
        ];
        Self {
            url,
            path: "Octo/Tools/Foo.js".to_owned(),
            token: "dummy-token-hunter2".to_owned(),
            members: members.map(|(user, level)| (user.to_owned(), level)).into(),
            has_note_query: true,
            ids: 990,
            ..Self::default()
        }
    }

    pub fn now(&self) -> i64 {
        Timestamp::now().as_millisecond() + self.ahead
    }

    /// The time of a change, which is later than that of the change before.
    fn tick(&mut self) -> i64 {
        self.ahead += 1;
        self.now()
    }

    pub fn id(&mut self) -> u64 {
        self.ids += 1;
        self.ids
    }

    pub fn item(&mut self, thread: Thread) -> &mut Item {
        self.items.get_mut(&thread).unwrap()
    }

    /// Returns an item whose own fields are about to change.
    pub(super) fn change(&mut self, thread: Thread) -> &mut Item {
        let now = self.tick();
        let item = self.item(thread);
        item.updated = now;
        item
    }

    pub(super) fn add(
        &mut self,
        kind: fn(u64) -> Thread,
        author: &str,
        title: &str,
        description: &str,
    ) -> Thread {
        let last = self.items.range(kind(0)..=kind(u64::MAX)).next_back();
        let (thread, now) = (kind(last.map_or(1, |(thread, _)| thread.number() + 1)), self.tick());
        let [author, title, description] = [author, title, description].map(str::to_owned);
        self.items.insert(
            thread,
            Item { author, title, description, created: now, updated: now, ..Item::default() },
        );
        thread
    }

    pub(super) fn add_merge_request(
        &mut self,
        author: &str,
        title: &str,
        project: u64,
        branch: &str,
    ) -> Thread {
        let (thread, commit) =
            (self.add(Thread::Pull, author, title, ""), format!("{:040x}", self.id()));
        let item = self.item(thread);
        (item.source_project, item.branch, item.commit) = (project, branch.to_owned(), commit);
        thread
    }

    /// A note changes its item's `updated_at` only if that time is over a minute old.
    pub fn add_note(&mut self, thread: Thread, author: &str, body: &str) -> (u64, &mut Note) {
        let (id, now) = (self.id(), self.tick());
        let item = self.item(thread);
        item.notes.push(id);
        if now - item.updated > 60_000 {
            item.updated = now;
        }
        let note = Note {
            thread,
            discussion: id,
            author: author.to_lowercase(),
            body: body.replace('\r', "").trim().to_owned(),
            created: now,
            updated: now,
            editor: None,
            system: false,
            internal: false,
            position: None,
            emoji: Vec::new(),
            by_api: false,
        };
        (id, self.notes.entry(id).or_insert(note))
    }

    pub fn add_system_note(&mut self, thread: Thread, actor: &str, body: &str) {
        self.add_note(thread, actor, body).1.system = true;
    }

    /// Returns a note that is about to change. A new reaction counts as a change.
    pub fn change_note(&mut self, id: u64) -> &mut Note {
        let now = self.tick();
        let note = self.notes.get_mut(&id).unwrap();
        note.updated = now;
        note
    }

    pub(super) fn notes_of(&self, thread: Thread) -> impl Iterator<Item = (u64, &Note)> {
        self.items[&thread].notes.iter().filter_map(|id| Some((*id, self.notes.get(id)?)))
    }

    /// Adds a job to the pipeline of a merge request's latest commit.
    pub fn add_job(&mut self, thread: Thread, job: Job) -> &mut Pipeline {
        let (job, id) = (Job { id: self.id(), ..job }, self.id());
        let Item { pipeline, commit, .. } = self.item(thread);
        pipeline.take_if(|pipeline| pipeline.commit != *commit);
        let pipeline = pipeline.get_or_insert_with(|| Pipeline {
            id,
            commit: commit.clone(),
            ..Pipeline::default()
        });
        pipeline.jobs.push(job);
        pipeline
    }

    pub fn page_of(&self, thread: Thread) -> String {
        let kind = if matches!(thread, Thread::Pull(_)) { "merge_requests" } else { "issues" };
        format!("{}/{}/-/{kind}/{}", self.url, self.path, thread.number())
    }
}
