//! The fake GitHub behind the interface that all trackers' tests share.

use serde_json::json;

use super::{Github, Site};
use crate::forge::{Repository, Thread, Tracked};

impl Tracked for Github {
    fn block(&self) -> String {
        let site = self.site();
        format!("[[github]]\nrepo = '{}/{}'\napi_url = '{}'", site.host, site.repo, site.api)
    }

    fn token(&self) -> String {
        self.site().token.clone()
    }

    fn path(&self) -> String {
        self.site().repo.clone()
    }
}

impl Repository for Github {
    fn open(&self, author: &str, title: &str, body: &str) -> u64 {
        self.site().open(author, title, body)
    }

    fn label(&self, issue: u64, actor: &str, on: bool) {
        self.site().label(issue, actor, on);
    }

    fn set_closed(&self, thread: Thread, actor: &str, closed: bool) {
        self.site().close(thread.number(), actor, closed);
    }

    fn retitle(&self, issue: u64, actor: &str, title: &str) {
        self.site().rename(issue, actor, title);
    }

    fn rewrite(&self, issue: u64, editor: &str, body: &str) {
        self.site().rewrite(issue, editor, body);
    }

    fn delete(&self, issue: u64) {
        self.site().delete(issue);
    }

    fn add_comment(&self, thread: Thread, author: &str, body: &str) -> u64 {
        self.site().comment(thread.number(), author, body)
    }

    fn edit(&self, comment: u64, editor: &str, body: &str) {
        self.site().edit_as(comment, editor, body);
    }

    fn delete_comment(&self, comment: u64) {
        self.site().comments.remove(&comment);
    }

    fn pull(&self, author: &str, branch: &str, in_fork: bool) -> Thread {
        let repo = if in_fork { format!("{author}/fork") } else { self.path() };
        Thread::Pull(self.site().pull(author, &repo, branch))
    }

    fn push(&self, pull: Thread) -> String {
        self.site().push(pull.number())
    }

    fn inline(&self, pull: Thread, author: &str, line: u64, body: &str) -> u64 {
        self.site().inline(pull.number(), author, "a.rs", line, body)
    }

    fn reply(&self, comment: u64, author: &str, body: &str) -> u64 {
        let site: &mut Site = &mut self.site();
        let (thread, mut place) =
            (site.comments[&comment].thread, site.comments[&comment].place.clone());
        place.as_mut().unwrap()["in_reply_to_id"] = json!(comment);
        let id = site.comment(thread, author, body);
        site.comments.get_mut(&id).unwrap().place = place;
        id
    }

    fn request_changes(&self, pull: Thread, author: &str, body: &str) {
        self.site().review(pull.number(), author, "CHANGES_REQUESTED", body);
    }

    fn end_check(&self, pull: Thread, name: &str, passed: bool, output: &str) {
        let mut site = self.site();
        let commit = site.head_of(pull.number());
        site.job(&commit, name, if passed { "success" } else { "failure" }, output);
    }

    fn set_writer(&self, user: &str, can_write: bool) {
        let writers = &mut self.site().writers;
        writers.retain(|writer| writer != user);
        writers.extend(can_write.then(|| user.to_owned()));
    }

    fn replace_token(&self) {
        self.site().token.push_str("-new");
    }

    fn rename_repository(&self) {
        let site: &mut Site = &mut self.site();
        site.old_name = Some(std::mem::replace(&mut site.repo, "Octo/Renamed".to_owned()));
    }

    fn pass_second(&self) {
        self.site().ahead += 1;
    }

    fn pass_hour(&self) {
        self.site().ahead += 3600;
    }

    fn page_of(&self, thread: Thread) -> String {
        self.site().page_of(thread.number())
    }

    fn link(&self, comment: u64) -> String {
        self.site().link(comment)
    }

    fn reactions(&self, comment: u64) -> Vec<String> {
        self.site().comments[&comment].reactions.clone()
    }

    fn posts(&self, thread: Thread) -> Vec<String> {
        let site = self.site();
        let posts = site
            .comments
            .values()
            .filter(|comment| comment.thread == thread.number() && comment.by_api);
        posts.map(|comment| comment.body.clone()).collect()
    }

    fn pull_titles(&self) -> Vec<String> {
        let site = self.site();
        site.issues
            .values()
            .filter(|issue| issue.head.is_some())
            .map(|pull| pull.title.clone())
            .collect()
    }
}
