//! What each route answers.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::site::{Comment, Site, TokenKind, time};
use crate::forge::OPERATOR;

/// Each is under `/repos/{owner}/{repo}`.
pub const ROUTES: [(&str, &str); 25] = [
    ("GET", ""),
    ("GET", "/labels/{name}"),
    ("GET", "/collaborators/{username}/permission"),
    ("GET", "/issues"),
    ("GET", "/issues/comments"),
    ("GET", "/issues/{issue_number}"),
    ("GET", "/issues/{issue_number}/events"),
    ("GET", "/issues/{issue_number}/comments"),
    ("GET", "/pulls"),
    ("GET", "/pulls/comments"),
    ("GET", "/pulls/comments/{comment_id}"),
    ("GET", "/pulls/{pull_number}"),
    ("GET", "/pulls/{pull_number}/comments"),
    ("GET", "/pulls/{pull_number}/reviews"),
    ("GET", "/commits/{ref}/check-runs"),
    ("GET", "/commits/{ref}/status"),
    ("GET", "/check-runs/{check_run_id}/annotations"),
    ("GET", "/actions/runs"),
    ("GET", "/actions/runs/{run_id}/jobs"),
    ("GET", "/actions/jobs/{job_id}/logs"),
    ("POST", "/pulls"),
    ("POST", "/issues/{issue_number}/comments"),
    ("POST", "/issues/{issue_number}/reactions"),
    ("POST", "/issues/comments/{comment_id}/reactions"),
    ("POST", "/pulls/comments/{comment_id}/reactions"),
];

pub struct Call<'a> {
    pub method: &'a str,
    pub route: &'a str,
    /// What stands for the route's one placeholder.
    pub name: &'a str,
    pub query: &'a HashMap<String, String>,
    pub body: &'a Value,
}

/// The status, the body, and whether a page follows. The body of a redirect has its `url`.
pub type Answer = (u16, Value, bool);

impl Call<'_> {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn page<T>(&self, items: Vec<T>, show: impl Fn(T) -> Value) -> Answer {
        let number =
            |name, usual: usize| self.get(name).map_or(usual, |text| text.parse().unwrap());
        let (size, page) = (number("per_page", 30).min(100), number("page", 1));
        let more = items.len() > size * page;
        (200, items.into_iter().skip(size * (page - 1)).take(size).map(show).collect(), more)
    }

    /// Filters and sorts by when each was created and updated.
    fn feed(&self, mut items: Vec<(u64, i64, i64)>, newest_first: bool) -> Vec<u64> {
        let since =
            self.get("since").map_or(0, |since| since.parse::<Timestamp>().unwrap().as_second());
        items.retain(|(_, _, updated)| *updated >= since);
        let by_update = self.get("sort") == Some("updated");
        items
            .sort_by_key(|&(id, created, updated)| (if by_update { updated } else { created }, id));
        let direction = self.get("sort").and(self.get("direction"));
        if direction.map_or(newest_first, |direction| direction == "desc") {
            items.reverse();
        }
        items.into_iter().map(|(id, ..)| id).collect()
    }
}

impl Site {
    /// `None` is 404.
    pub(super) fn answer(&mut self, call: &Call) -> Option<Answer> {
        let number = call.name.parse().unwrap_or(0);
        let is_inline = call.route.starts_with("/pulls");
        Some(match (call.method, call.route) {
            (_, route) if route.starts_with("/issues/{") && self.transferred.contains(&number) => {
                let url = format!(
                    "{}/repositories/2{}",
                    self.api,
                    route.replace("{issue_number}", call.name)
                );
                (
                    if call.method == "GET" { 301 } else { 307 },
                    json!({"message": "Moved Permanently", "url": url}),
                    false,
                )
            }
            ("GET", "") => (200, self.repository(&self.repo), false),
            ("GET", "/labels/{name}") => (
                200,
                call.name.eq_ignore_ascii_case("ackmux").then(|| json!({"name": "AckMux"}))?,
                false,
            ),
            ("GET", "/collaborators/{username}/permission") => {
                let writes =
                    self.writers.iter().any(|writer| writer.eq_ignore_ascii_case(call.name));
                (200, json!({"permission": if writes { "write" } else { "read" }}), false)
            }
            ("GET", "/issues" | "/pulls") => {
                let state = call.get("state").unwrap_or("open");
                let listed = self.issues.iter().filter(|(_, issue)| {
                    (state == "all" || (state == "closed") == issue.closed)
                        && (call.route == "/issues" || issue.head.is_some())
                        && call.get("head").is_none_or(|head| issue.has_head(head))
                        && call.get("labels").is_none_or(|label| {
                            issue.labels.iter().any(|has| has.eq_ignore_ascii_case(label))
                        })
                });
                let numbers = call.feed(
                    listed.map(|(number, issue)| (*number, issue.created, issue.updated)).collect(),
                    true,
                );
                call.page(numbers, |number| self.issue(number, is_inline))
            }
            ("GET", "/issues/{issue_number}/events") => {
                call.page(self.issues.get(&number)?.events.clone(), |event| event)
            }
            ("GET", "/pulls/{pull_number}/reviews") => {
                call.page(self.issues.get(&number)?.reviews.clone(), |review| review)
            }
            ("GET", "/pulls/{pull_number}" | "/issues/{issue_number}") => (
                200,
                self.issues.contains_key(&number).then(|| self.issue(number, is_inline))?,
                false,
            ),
            ("GET", "/pulls/comments/{comment_id}") => (
                200,
                self.comments.contains_key(&number).then(|| self.comment_json(number))?,
                false,
            ),
            ("GET", route) if !route.ends_with("/comments") => self.answer_about_checks(call)?,
            ("GET", _) if !call.name.is_empty() && !self.issues.contains_key(&number) => {
                return None;
            }
            ("GET", _) => {
                let listed = self.comments.iter().filter(|(_, comment)| {
                    comment.place.is_some() == is_inline
                        && (call.name.is_empty() || comment.thread == number)
                });
                let ids = call.feed(
                    listed.map(|(id, comment)| (*id, comment.created, comment.updated)).collect(),
                    false,
                );
                call.page(ids, |id| self.comment_json(id))
            }
            (_, "/pulls") => self.create_pull(call.body)?,
            (_, "/issues/{issue_number}/comments") => {
                if self.issues.get(&number)?.locked && self.token_kind == TokenKind::App {
                    let message = "Unable to create comment because issue is locked.";
                    return Some((403, json!({"message": message}), false));
                }
                let Some(body) =
                    call.body["body"].as_str().filter(|body| body.chars().count() <= 65_536)
                else {
                    return Some((422, json!({"message": "Validation Failed"}), false));
                };
                let id = self.comment(number, OPERATOR, body);
                self.comments.get_mut(&id)?.by_api = true;
                (201, self.comment_json(id), false)
            }
            (_, "/issues/{issue_number}/reactions") => {
                (201, self.issues.get(&number).map(|_| call.body.clone())?, false)
            }
            _ => {
                let comment = self
                    .comments
                    .get_mut(&number)
                    .filter(|comment| comment.place.is_some() == is_inline)?;
                let content = call.body["content"].as_str()?.to_owned();
                let new = !comment.reactions.contains(&content);
                comment.reactions.extend(new.then_some(content));
                (if new { 201 } else { 200 }, call.body.clone(), false)
            }
        })
    }

    fn create_pull(&mut self, request: &Value) -> Option<Answer> {
        let (owner, name) = self.repo.split_once('/')?;
        let head = request["head"].as_str()?;
        let (owner, branch) = head.split_once(':').unwrap_or((owner, head));
        let (head, repo) = (format!("{owner}:{branch}"), format!("{owner}/{name}"));
        if self.issues.values().any(|issue| !issue.closed && issue.has_head(&head)) {
            let message = format!("A pull request already exists for {head}.");
            let errors = json!([{"resource": "PullRequest", "code": "custom", "message": message}]);
            return Some((422, json!({"message": "Validation Failed", "errors": errors}), false));
        }
        let number = self.pull(OPERATOR, &repo, branch);
        self.issues.get_mut(&number)?.title = request["title"].as_str()?.to_owned();
        Some((201, self.issue(number, true), false))
    }

    /// GraphQL reports a failure with status 200.
    pub(super) fn graphql(&mut self, request: &Value) -> Option<Answer> {
        let failure = |kind: &str, data: Value| {
            let errors = json!([{"type": kind, "message": "The query has failed"}]);
            Some((200, json!({"data": data, "errors": errors}), false))
        };
        if let Some(kind) = self.graphql_errors.pop() {
            return failure(kind, Value::Null);
        }
        let data = match request["variables"]["id"].as_str() {
            Some(id) => match self.node(id) {
                Some(node) => json!({"node": node}),
                None => return failure("NOT_FOUND", json!({"node": null})),
            },
            None => {
                let issue = self.issues.get(&request["variables"]["number"].as_u64()?)?;
                json!({"repository": {"issue": edited(&issue.body, issue.edit.as_ref())}})
            }
        };
        Some((200, json!({"data": data}), false))
    }

    /// A comment or a review, by its `node_id`.
    fn node(&self, node_id: &str) -> Option<Value> {
        let id = node_id.split_once('_')?.1.parse().ok()?;
        if let Some(comment) = self.comments.get(&id) {
            return Some(edited(&comment.body, comment.edit.as_ref()));
        }
        let mut reviews = self.issues.values().flat_map(|issue| &issue.reviews);
        let review = reviews.find(|review| review["id"] == id)?;
        Some(edited(review["body"].as_str()?, self.review_edits.get(&id)))
    }

    pub fn repository(&self, name: &str) -> Value {
        let may = self.token_kind != TokenKind::App;
        json!({"full_name": name, "html_url": format!("https://{}/{name}", self.host), "permissions": {"pull": may, "push": may}})
    }

    fn issue(&self, number: u64, as_pull: bool) -> Value {
        let issue = &self.issues[&number];
        let mut shown = json!({
            "number": number, "html_url": self.page_of(number), "user": {"login": issue.author},
            "state": if issue.closed { "closed" } else { "open" }, "title": issue.title, "body": issue.body,
            "labels": issue.labels.iter().map(|name| json!({"name": name})).collect::<Value>(),
            "created_at": time(issue.created), "updated_at": time(issue.updated),
        });
        let more = match &issue.head {
            Some([repo, branch, commit]) if as_pull => {
                let head = json!({"ref": branch, "sha": commit, "repo": self.repository(repo)});
                json!({"head": head, "base": {"ref": "main", "sha": "0", "repo": self.repository(&self.repo)}})
            }
            Some(_) => {
                json!({"comments": issue.comments, "pull_request": {"html_url": self.page_of(number)}})
            }
            None => json!({"comments": issue.comments}),
        };
        json_patch::merge(&mut shown, &more);
        shown
    }

    pub fn comment_json(&self, id: u64) -> Value {
        let Comment { thread, author, body, created, updated, place, .. } = &self.comments[&id];
        let mut shown = json!({
            "id": id, "node_id": format!("IC_{id}"), "html_url": self.link(id), "user": {"login": author}, "body": body,
            "created_at": time(*created), "updated_at": time(*updated),
        });
        let url = |kind| format!("{}/repos/{}/{kind}/{thread}", self.api, self.repo);
        let more = match place {
            Some(place) => {
                shown["pull_request_url"] = url("pulls").into();
                place.clone()
            }
            None => json!({"issue_url": url("issues")}),
        };
        json_patch::merge(&mut shown, &more);
        shown
    }
}

/// The fields of GraphQL's `Comment` interface. There, an app's login has no `[bot]`.
fn edited(body: &str, edit: Option<&(String, i64)>) -> Value {
    let actor = |login: &str| match login.strip_suffix("[bot]") {
        Some(app) => json!({"__typename": "Bot", "login": app}),
        None => json!({"__typename": "User", "login": login}),
    };
    let (editor, at) = edit.map(|(editor, at)| (actor(editor), time(*at))).unzip();
    json!({"body": body, "lastEditedAt": at, "editor": editor})
}
