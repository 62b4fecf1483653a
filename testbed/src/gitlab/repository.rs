//! What people do in the project.

use serde_json::{Value, json};

use super::json::{time, user};
use super::site::{DEVELOPER, FORK_ID, PROJECT_ID, REPORTER};
use super::{Gitlab, Job, Site};
use crate::forge::{Repository, Thread, Tracked};

impl Tracked for Gitlab {
    fn block(&self) -> String {
        format!("[[gitlab]]\nrepo = '{}'\nurl = '{}'", self.path(), self.url())
    }

    fn token(&self) -> String {
        self.site().token.clone()
    }

    fn path(&self) -> String {
        self.site().path.clone()
    }
}

impl Site {
    /// Changes an item, and returns the event that records the change.
    fn event(&mut self, thread: Thread, actor: &str, more: &Value) -> Value {
        let (id, now) = (self.id(), self.change(thread).updated);
        let mut event = json!({"id": id, "user": user(actor), "created_at": time(now), "resource_type": "Issue"});
        json_patch::merge(&mut event, more);
        event
    }
}

impl Repository for Gitlab {
    fn open(&self, author: &str, title: &str, body: &str) -> u64 {
        self.site().add(Thread::Issue, author, title, body).number()
    }

    fn label(&self, issue: u64, actor: &str, on: bool) {
        let mut site = self.site();
        let more = json!({"label": {"id": 1, "name": "ackmux"}, "action": if on { "add" } else { "remove" }});
        let event = site.event(issue.into(), actor, &more);
        let item = site.item(issue.into());
        item.labelled = on;
        item.label_events.push(event);
    }

    fn set_closed(&self, thread: Thread, actor: &str, closed: bool) {
        let mut site = self.site();
        let event = site.event(
            thread,
            actor,
            &json!({"state": if closed { "closed" } else { "reopened" }}),
        );
        let item = site.item(thread);
        item.closed = closed;
        item.state_events.push(event);
    }

    fn retitle(&self, issue: u64, actor: &str, title: &str) {
        let mut site = self.site();
        let old = std::mem::replace(&mut site.change(issue.into()).title, title.to_owned());
        site.add_system_note(
            issue.into(),
            actor,
            &format!("changed title from **{old}** to **{title}**"),
        );
    }

    fn rewrite(&self, issue: u64, editor: &str, body: &str) {
        let mut site = self.site();
        site.change(issue.into()).description = body.to_owned();
        site.add_system_note(issue.into(), editor, "changed the description");
    }

    fn delete(&self, issue: u64) {
        self.site().items.remove(&issue.into());
    }

    fn add_comment(&self, thread: Thread, author: &str, body: &str) -> u64 {
        self.site().add_note(thread, author, body).0
    }

    fn edit(&self, comment: u64, editor: &str, body: &str) {
        self.pass_second();
        let mut site = self.site();
        let note = site.change_note(comment);
        (note.body, note.editor) = (body.to_owned(), Some(editor.to_owned()));
    }

    fn delete_comment(&self, comment: u64) {
        self.site().notes.remove(&comment);
    }

    fn pull(&self, author: &str, branch: &str, in_fork: bool) -> Thread {
        self.site().add_merge_request(
            author,
            "A change",
            if in_fork { FORK_ID } else { PROJECT_ID },
            branch,
        )
    }

    fn push(&self, pull: Thread) -> String {
        let mut site = self.site();
        let commit = format!("{:040x}", site.id());
        site.change(pull).commit.clone_from(&commit);
        site.add_system_note(pull, "octocat", "added 1 commit");
        commit
    }

    fn inline(&self, pull: Thread, author: &str, line: u64, body: &str) -> u64 {
        let mut site = self.site();
        let position = json!({
            "head_sha": site.item(pull).commit, "position_type": "text", "old_path": "a.rs", "new_path": "a.rs",
            "old_line": null, "new_line": line, "line_range": null,
        });
        let (id, note) = site.add_note(pull, author, body);
        note.position = Some(position);
        id
    }

    fn reply(&self, comment: u64, author: &str, body: &str) -> u64 {
        let mut site = self.site();
        let parent = &site.notes[&comment];
        let (thread, place) = (parent.thread, (parent.discussion, parent.position.clone()));
        let (id, note) = site.add_note(thread, author, body);
        (note.discussion, note.position) = place;
        id
    }

    /// A review's summary is an ordinary note, and its verdict is a system note.
    fn request_changes(&self, pull: Thread, author: &str, body: &str) {
        let mut site = self.site();
        site.add_note(pull, author, body);
        site.add_system_note(pull, author, "requested changes");
    }

    fn end_check(&self, pull: Thread, name: &str, passed: bool, output: &str) {
        self.site().add_job(
            pull,
            Job {
                name: name.to_owned(),
                failed: !passed,
                log: output.to_owned(),
                ..Job::default()
            },
        );
    }

    fn set_writer(&self, user: &str, can_write: bool) {
        self.site().members.insert(user.to_owned(), if can_write { DEVELOPER } else { REPORTER });
    }

    fn replace_token(&self) {
        let site: &mut Site = &mut self.site();
        site.revoked.push(site.token.clone());
        site.token.push_str("-new");
    }

    fn rename_repository(&self) {
        let site: &mut Site = &mut self.site();
        site.old_path = Some(std::mem::replace(&mut site.path, "Octo/Renamed".to_owned()));
    }

    fn pass_second(&self) {
        self.site().ahead += 1_000;
    }

    fn pass_hour(&self) {
        self.site().ahead += 3_600_000;
    }

    fn page_of(&self, thread: Thread) -> String {
        self.site().page_of(thread)
    }

    /// GitLab's API gives no link to a note, and its pages ignore the case of a project's path.
    fn link(&self, comment: u64) -> String {
        let site = self.site();
        format!("{}#note_{comment}", site.page_of(site.notes[&comment].thread).to_lowercase())
    }

    fn reactions(&self, comment: u64) -> Vec<String> {
        self.site().notes[&comment].emoji.clone()
    }

    fn posts(&self, thread: Thread) -> Vec<String> {
        self.site()
            .notes_of(thread)
            .filter(|(_, note)| note.by_api)
            .map(|(_, note)| note.body.clone())
            .collect()
    }

    fn pull_titles(&self) -> Vec<String> {
        self.site().items.range(Thread::Pull(0)..).map(|(_, item)| item.title.clone()).collect()
    }
}
