//! What each route answers.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::json::{commit_status, trace, user};
use super::site::{Job, Pipeline, Site, USERS};
use crate::forge::{OPERATOR, Thread};

const PAGES: &str = "page per_page";
const FILTERS: &str = "page per_page state labels updated_after order_by sort source_branch";

/// Each route under `/api/v4`, with its method and the parameters that GitLab's docs give it. `:kind`
/// stands for `issues` or `merge_requests`.
pub const ROUTES: [(&str, &str, &str); 19] = [
    ("GET", "user", ""),
    ("GET", "users", "page per_page username"),
    ("GET", "projects/:id", ""),
    ("GET", "projects/:id/labels/:name", ""),
    ("GET", "projects/:id/members/all/:user_id", ""),
    ("GET", "projects/:id/:kind", FILTERS),
    ("GET", "projects/:id/:kind/:iid", ""),
    ("GET", "projects/:id/:kind/:iid/notes", PAGES),
    ("GET", "projects/:id/:kind/:iid/discussions", PAGES),
    ("GET", "projects/:id/:kind/:iid/resource_label_events", PAGES),
    ("GET", "projects/:id/:kind/:iid/resource_state_events", PAGES),
    ("GET", "projects/:id/pipelines/:pipeline_id/jobs", "page per_page scope scope[]"),
    ("GET", "projects/:id/jobs/:job_id/trace", ""),
    ("GET", "projects/:id/repository/commits/:sha", ""),
    ("GET", "projects/:id/repository/commits/:sha/statuses", PAGES),
    (
        "POST",
        "projects/:id/merge_requests",
        "source_branch target_branch title description target_project_id",
    ),
    ("POST", "projects/:id/:kind/:iid/notes", "body"),
    ("POST", "projects/:id/:kind/:iid/award_emoji", "name"),
    ("POST", "projects/:id/:kind/:iid/notes/:note_id/award_emoji", "name"),
];

/// Some of GitLab's quick actions.
const QUICK_ACTIONS: [&str; 6] = ["/close", "/merge", "/approve", "/label", "/assign", "/title"];

pub struct Call<'a> {
    pub method: &'a str,
    pub route: &'a str,
    pub project: u64,
    /// The route's placeholders, and the parameters of the query and of the body.
    pub parameters: HashMap<String, String>,
}

pub enum Answer {
    One(u16, Value),
    /// A whole list, of which the caller gets one page.
    List(Vec<Value>),
    Text(String),
}

pub fn not_found(what: &str) -> Answer {
    Answer::One(404, json!({"message": format!("404 {what} Not Found")}))
}

fn bad_request(text: String) -> Answer {
    Answer::One(400, json!({"error": text}))
}

impl Call<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    fn required(&self, name: &str) -> Result<&str, Answer> {
        self.get(name).ok_or_else(|| bad_request(format!("{name} is missing")))
    }

    fn parsed<T: std::str::FromStr>(&self, name: &str) -> Result<T, Answer> {
        self.required(name)?.parse().map_err(|_| bad_request(format!("{name} is invalid")))
    }

    /// A parameter that takes one of `values`. The first is its default.
    fn choice(&self, name: &str, values: &[&'static str]) -> Result<&'static str, Answer> {
        let given = self.get(name).unwrap_or(values[0]);
        let value = values.iter().find(|value| **value == given).copied();
        value.ok_or_else(|| bad_request(format!("{name} does not have a valid value")))
    }

    fn kind(&self) -> fn(u64) -> Thread {
        if self.get("kind") == Some("issues") { Thread::Issue } else { Thread::Pull }
    }
}

impl Site {
    pub(super) fn answer(&mut self, call: &Call) -> Result<Answer, Answer> {
        let one = |value| Answer::One(200, value);
        Ok(match (call.method, call.route.trim_start_matches("projects/:id/")) {
            (_, "user") => one(user(OPERATOR)),
            (_, "users") => {
                let is_named = |name: &&str| {
                    call.get("username").is_none_or(|wanted| wanted.eq_ignore_ascii_case(name))
                };
                Answer::List(USERS.into_iter().filter(is_named).map(user).collect())
            }
            (_, "projects/:id") => one(self.project_json(call.project)),
            (_, "labels/:name") if call.get("name") == Some("ackmux") => {
                one(json!({"id": 1, "name": "ackmux"}))
            }
            (_, "labels/:name") => not_found("Label"),
            (_, "members/all/:user_id") => {
                let name = USERS.get(call.parsed::<usize>("user_id")?).copied().unwrap_or_default();
                let level = self.members.get(name).ok_or(not_found("Member"))?;
                let mut member = user(name);
                member["access_level"] = json!(level);
                one(member)
            }
            (_, ":kind") => self.list(call)?,
            ("POST", "merge_requests") => self.create_merge_request(call)?,
            (_, route) if route.starts_with(":kind") => self.answer_about_item(call)?,
            _ => self.answer_about_pipelines(call).ok_or(not_found("Resource"))?,
        })
    }

    fn list(&self, call: &Call) -> Result<Answer, Answer> {
        let state = call.choice("state", &["all", "opened", "closed"])?;
        let by_update = call.choice("order_by", &["created_at", "updated_at"])? == "updated_at";
        let after = match call.get("updated_after") {
            Some(_) => call.parsed::<Timestamp>("updated_after")?.as_millisecond(),
            None => 0,
        };
        let mut listed = Vec::from_iter(self.items.range(call.kind()(0)..=call.kind()(u64::MAX)));
        listed.retain(|(_, item)| {
            (state == "all" || item.closed == (state == "closed"))
                && item.updated >= after
                && call.get("labels").is_none_or(|label| item.labelled && label == "ackmux")
                && call.get("source_branch").is_none_or(|branch| item.branch == branch)
        });
        listed.sort_by_key(|(_, item)| if by_update { item.updated } else { item.created });
        if call.choice("sort", &["desc", "asc"])? == "desc" {
            listed.reverse();
        }
        Ok(Answer::List(
            listed.into_iter().map(|(thread, _)| self.item_json(*thread, false)).collect(),
        ))
    }

    fn answer_about_item(&mut self, call: &Call) -> Result<Answer, Answer> {
        let thread = call.kind()(call.parsed("iid")?);
        let item = self.items.get(&thread).ok_or(not_found("Issue"))?;
        Ok(match (call.method, call.route.rsplit('/').next().unwrap()) {
            (_, ":iid") => Answer::One(200, self.item_json(thread, true)),
            (_, "resource_label_events") => Answer::List(item.label_events.clone()),
            (_, "resource_state_events") => Answer::List(item.state_events.clone()),
            ("GET", "notes") => {
                let mut notes: Vec<_> =
                    self.notes_of(thread).map(|(id, _)| self.note_json(id)).collect();
                notes.reverse();
                Answer::List(notes)
            }
            (_, "discussions") => {
                let mut all = BTreeMap::<_, Vec<_>>::new();
                self.notes_of(thread).for_each(|(id, note)| {
                    all.entry(note.discussion).or_default().push(self.note_json(id))
                });
                let show = |(id, notes): (u64, Vec<Value>)| json!({"id": format!("{id:040x}"), "individual_note": notes[notes.len() - 1]["type"].is_null(), "notes": notes});
                Answer::List(all.into_iter().map(show).collect())
            }
            (_, "notes") => {
                self.check_for_quick_actions(call.required("body")?);
                let (id, note) = self.add_note(thread, OPERATOR, call.required("body")?);
                note.by_api = true;
                Answer::One(201, self.note_json(id))
            }
            _ => self.award(call, thread)?,
        })
    }

    fn award(&mut self, call: &Call, thread: Thread) -> Result<Answer, Answer> {
        let (name, id) = (call.required("name")?.to_owned(), self.id());
        let emoji = match call.get("note_id") {
            None => &mut self.item(thread).emoji,
            Some(_) => {
                let note = call.parsed("note_id")?;
                self.notes
                    .get(&note)
                    .filter(|note| note.thread == thread)
                    .ok_or(not_found("Note"))?;
                &mut self.change_note(note).emoji
            }
        };
        if emoji.contains(&name) {
            return Err(not_found("Award Emoji Name has already been taken"));
        }
        emoji.push(name.clone());
        Ok(Answer::One(201, json!({"id": id, "name": name, "user": user(OPERATOR)})))
    }

    fn check_for_quick_actions(&mut self, text: &str) {
        let is_action = |line: &&str| QUICK_ACTIONS.contains(&line.split(' ').next().unwrap());
        self.breaches
            .extend(text.lines().filter(is_action).map(|line| format!("GitLab would run {line}")));
    }

    fn create_merge_request(&mut self, call: &Call) -> Result<Answer, Answer> {
        let (branch, title) = (call.required("source_branch")?, call.required("title")?);
        call.required("target_branch")?;
        self.check_for_quick_actions(call.get("description").unwrap_or_default());
        if title.chars().count() > 255 {
            return Err(Answer::One(
                400,
                json!({"message": {"title": ["is too long (maximum is 255 characters)"]}}),
            ));
        }
        let mut open = self
            .items
            .iter()
            .filter(|(_, item)| !item.closed && item.source_project == call.project);
        if let Some((thread, _)) = open.find(|(_, item)| item.branch == branch) {
            let text = format!(
                "Another open merge request already exists for this source branch: !{}",
                thread.number()
            );
            return Err(Answer::One(409, json!({"message": [text]})));
        }
        let thread = self.add_merge_request(OPERATOR, title, call.project, branch);
        Ok(Answer::One(201, self.item_json(thread, true)))
    }

    fn answer_about_pipelines(&self, call: &Call) -> Option<Answer> {
        let mut pipelines = self.items.values().filter_map(|item| item.pipeline.as_ref());
        if let Some(id) = call.get("job_id") {
            let job = pipelines
                .flat_map(|pipeline| &pipeline.jobs)
                .find(|job| job.id.to_string() == id)?;
            return Some(Answer::Text(trace(job)));
        }
        let is_named = |pipeline: &&Pipeline| {
            call.get("sha") == Some(&pipeline.commit)
                || call.get("pipeline_id") == Some(&pipeline.id.to_string())
        };
        let Pipeline { commit, merged, jobs, .. } = pipelines.find(is_named)?;
        Some(match call.route.rsplit('/').next()? {
            "statuses" => Answer::List(jobs.iter().map(commit_status).collect()),
            "jobs" => {
                let scope = call.get("scope").or(call.get("scope[]"));
                let is_listed = |job: &&Job| {
                    !job.external && scope.is_none_or(|scope| job.failed == (scope == "failed"))
                };
                Answer::List(jobs.iter().filter(is_listed).map(|job| self.job_json(job)).collect())
            }
            _ => {
                let parents = Vec::from_iter(["0".repeat(40)].iter().chain(merged).cloned());
                Answer::One(200, json!({"id": commit, "parent_ids": parents}))
            }
        })
    }

    /// The one GraphQL query that it knows. GraphQL reports a failure with status 200.
    pub(super) fn graphql(&mut self, request: &Value) -> Value {
        if std::mem::take(&mut self.next_query_times_out) {
            return json!({"data": {"note": null}, "errors": [{"message": "Timeout on Query.note"}]});
        }
        if !self.has_note_query {
            return json!({"errors": [{"message": "Field 'note' doesn't exist on type 'Query'"}]});
        }
        let id = request["variables"]["id"]
            .as_str()
            .and_then(|id| id.strip_prefix("gid://gitlab/Note/"));
        let note = id.and_then(|id| self.notes.get(&id.parse().ok()?)).map(|note| {
            json!({"body": note.body, "lastEditedBy": note.editor.as_ref().map(|editor| json!({"username": editor}))})
        });
        json!({"data": {"note": note}})
    }
}
