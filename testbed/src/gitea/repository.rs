//! What people do in the repository, through Gitea's own API.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Gitea, MadeComment, OWNER};
use crate::forge::{OPERATOR, Repository, Thread, Tracked};
use crate::rig::until;

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn items(list: Value) -> Vec<Value> {
    serde_json::from_value::<Option<_>>(list).unwrap().unwrap_or_default()
}

impl Gitea {
    fn remember(&self, thread: Thread, comment: &Value, line: Option<u64>) -> u64 {
        let (id, link) = (comment["id"].as_u64().unwrap(), text(&comment["html_url"]));
        self.state.lock().unwrap().comments.insert(id, MadeComment { thread, link, line });
        id
    }

    fn head(&self, pull: Thread) -> Value {
        self.get(&format!("pulls/{}", pull.number()))["head"].take()
    }
}

impl Repository for Gitea {
    fn open(&self, author: &str, title: &str, body: &str) -> u64 {
        self.on_repo(author, "POST", "issues", &json!({"title": title, "body": body}))["number"]
            .as_u64()
            .unwrap()
    }

    fn label(&self, issue: u64, actor: &str, on: bool) {
        match on {
            true => self.on_repo(
                actor,
                "POST",
                &format!("issues/{issue}/labels"),
                &json!({"labels": [1]}),
            ),
            false => {
                self.on_repo(actor, "DELETE", &format!("issues/{issue}/labels/1"), &Value::Null)
            }
        };
    }

    fn set_closed(&self, thread: Thread, actor: &str, closed: bool) {
        let state = if closed { "closed" } else { "open" };
        self.on_repo(
            actor,
            "PATCH",
            &format!("issues/{}", thread.number()),
            &json!({"state": state}),
        );
    }

    fn retitle(&self, issue: u64, actor: &str, title: &str) {
        self.on_repo(actor, "PATCH", &format!("issues/{issue}"), &json!({"title": title}));
    }

    fn rewrite(&self, issue: u64, editor: &str, body: &str) {
        self.on_repo(editor, "PATCH", &format!("issues/{issue}"), &json!({"body": body}));
    }

    fn delete(&self, issue: u64) {
        self.on_repo(OWNER, "DELETE", &format!("issues/{issue}"), &Value::Null);
    }

    fn add_comment(&self, thread: Thread, author: &str, body: &str) -> u64 {
        let path = format!("issues/{}/comments", thread.number());
        self.remember(thread, &self.on_repo(author, "POST", &path, &json!({"body": body})), None)
    }

    fn edit(&self, comment: u64, editor: &str, body: &str) {
        self.pass_second();
        self.on_repo(
            editor,
            "PATCH",
            &format!("issues/comments/{comment}"),
            &json!({"body": body}),
        );
    }

    fn delete_comment(&self, comment: u64) {
        self.on_repo(OWNER, "DELETE", &format!("issues/comments/{comment}"), &Value::Null);
    }

    fn pull(&self, author: &str, branch: &str, in_fork: bool) -> Thread {
        let (repo, head) = match in_fork {
            true => (
                text(&self.on_repo(author, "POST", "forks", &json!({}))["full_name"]),
                format!("{author}:{branch}"),
            ),
            false => (self.path(), branch.to_owned()),
        };
        // A new fork has a copy of each branch.
        self.try_call(author, "DELETE", &format!("repos/{repo}/branches/{branch}"), &Value::Null);
        let content = BASE64_STANDARD
            .encode((1..=9).map(|line| format!("line {line}\n")).collect::<String>());
        let file = json!({"content": content, "branch": "main", "new_branch": branch});
        self.call(author, "POST", &format!("repos/{repo}/contents/a.rs"), &file);
        let pull = self.on_repo(
            author,
            "POST",
            "pulls",
            &json!({"title": "A change", "head": head, "base": "main"}),
        );
        Thread::Pull(pull["number"].as_u64().unwrap())
    }

    fn push(&self, pull: Thread) -> String {
        let file = json!({"content": "", "branch": self.head(pull)["ref"]});
        let made =
            self.on_repo("octocat", "POST", &format!("contents/{}", fastrand::u64(..)), &file);
        text(&made["commit"]["sha"])
    }

    fn inline(&self, pull: Thread, author: &str, line: u64, body: &str) -> u64 {
        let path = format!("pulls/{}/reviews", pull.number());
        let comments = json!([{"path": "a.rs", "new_position": line, "body": body}]);
        let review =
            self.on_repo(author, "POST", &path, &json!({"event": "COMMENT", "comments": comments}));
        self.remember(pull, &self.get(&format!("{path}/{}/comments", review["id"]))[0], Some(line))
    }

    /// The API has no replies. Gitea's page shows a further comment on the same line as one.
    fn reply(&self, comment: u64, author: &str, body: &str) -> u64 {
        let MadeComment { thread, line, .. } = self.state.lock().unwrap().comments[&comment];
        self.inline(thread, author, line.unwrap(), body)
    }

    fn request_changes(&self, pull: Thread, author: &str, body: &str) {
        let review = json!({"event": "REQUEST_CHANGES", "body": body});
        self.on_repo(author, "POST", &format!("pulls/{}/reviews", pull.number()), &review);
    }

    fn end_check(&self, pull: Thread, name: &str, passed: bool, output: &str) {
        let status = json!({"context": name, "state": if passed { "success" } else { "failure" }, "description": output});
        self.on_repo(
            "octocat",
            "POST",
            &format!("statuses/{}", text(&self.head(pull)["sha"])),
            &status,
        );
    }

    fn set_writer(&self, user: &str, can_write: bool) {
        self.grant(user, if can_write { "write" } else { "read" });
    }

    fn replace_token(&self) {
        self.call(OPERATOR, "DELETE", &format!("users/{OPERATOR}/tokens/ackmux"), &Value::Null);
        self.create_token();
    }

    fn rename_repository(&self) {
        self.on_repo(OWNER, "PATCH", "", &json!({"name": "Renamed"}));
        self.state.lock().unwrap().name = "Renamed".to_owned();
    }

    fn pass_second(&self) {
        let second = Timestamp::now().as_second();
        until("the next second", || Timestamp::now().as_second() > second);
    }

    /// The server's clock cannot be set, so this changes the times in its database.
    fn pass_hour(&self) {
        let db = rusqlite::Connection::open(self.dir.path().join("gitea.db")).unwrap();
        for table in ["issue", "comment", "review"] {
            let sql = format!(
                "UPDATE {table} SET created_unix = created_unix - 3600, updated_unix = updated_unix - 3600"
            );
            db.execute(&sql, []).unwrap();
        }
    }

    fn page_of(&self, thread: Thread) -> String {
        text(&self.get(&format!("issues/{}", thread.number()))["html_url"])
    }

    fn link(&self, comment: u64) -> String {
        self.state.lock().unwrap().comments[&comment].link.clone()
    }

    fn reactions(&self, comment: u64) -> Vec<String> {
        let all = items(self.get(&format!("issues/comments/{comment}/reactions")));
        all.iter().map(|reaction| text(&reaction["content"])).collect()
    }

    fn posts(&self, thread: Thread) -> Vec<String> {
        let all = items(self.get(&format!("issues/{}/comments", thread.number())));
        let state = self.state.lock().unwrap();
        let posts = all
            .iter()
            .filter(|comment| !state.comments.contains_key(&comment["id"].as_u64().unwrap()));
        posts.map(|comment| text(&comment["body"])).collect()
    }

    fn pull_titles(&self) -> Vec<String> {
        items(self.get("pulls?state=all&sort=oldest"))
            .iter()
            .map(|pull| text(&pull["title"]))
            .collect()
    }
}
