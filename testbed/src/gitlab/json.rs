//! GitLab's objects as its API shows them.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::site::{FORK_ID, FORK_PATH, Job, PROJECT_ID, Pipeline, Site, USERS};
use crate::forge::Thread;

pub fn time(millisecond: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(millisecond).unwrap())
}

pub fn user(name: &str) -> Value {
    let id =
        USERS.iter().position(|user| user.eq_ignore_ascii_case(name)).expect("the user exists");
    json!({"id": id, "username": USERS[id], "name": name, "state": "active", "avatar_url": null})
}

fn status(failed: bool) -> &'static str {
    if failed { "failed" } else { "success" }
}

impl Site {
    pub fn project_json(&self, id: u64) -> Value {
        let path = if id == FORK_ID { FORK_PATH } else { &self.path };
        json!({"id": id, "path_with_namespace": path, "web_url": format!("{}/{path}", self.url), "default_branch": "main"})
    }

    /// Only the route for one merge request shows its pipeline.
    pub(super) fn item_json(&self, thread: Thread, with_pipeline: bool) -> Value {
        let item = &self.items[&thread];
        let mut shown = json!({
            "id": 7_000 + thread.number(), "iid": thread.number(), "project_id": PROJECT_ID, "title": item.title,
            "description": Some(&item.description).filter(|text| !text.is_empty()),
            "state": if item.closed { "closed" } else { "opened" }, "author": user(&item.author),
            "labels": Vec::from_iter(item.labelled.then_some("ackmux")), "web_url": self.page_of(thread),
            "user_notes_count": self.notes_of(thread).filter(|(_, note)| !note.system).count(),
            "created_at": time(item.created), "updated_at": time(item.updated),
        });
        if let Thread::Pull(number) = thread {
            let more = json!({
                "source_branch": item.branch, "target_branch": "main", "sha": item.commit,
                "source_project_id": item.source_project, "target_project_id": PROJECT_ID,
            });
            json_patch::merge(&mut shown, &more);
            if with_pipeline {
                let show = |Pipeline { id, commit, merged, jobs }: &Pipeline| {
                    json!({
                        "id": id, "project_id": PROJECT_ID, "sha": commit, "yaml_errors": null,
                        "ref": if merged.is_some() { format!("refs/merge-requests/{number}/merge") } else { item.branch.clone() },
                        "status": status(jobs.iter().any(|job| job.failed && !job.allow_failure)),
                        "web_url": format!("{}/{}/-/pipelines/{id}", self.url, self.path),
                    })
                };
                shown["head_pipeline"] = item.pipeline.as_ref().map(show).into();
            }
        }
        shown
    }

    pub(super) fn note_json(&self, id: u64) -> Value {
        let note = &self.notes[&id];
        let kind = match (&note.position, note.discussion == id) {
            (Some(_), _) => Some("DiffNote"),
            (None, is_first) => (!is_first).then_some("DiscussionNote"),
        };
        let mut shown = json!({
            "id": id, "type": kind, "body": note.body, "author": user(&note.author), "system": note.system,
            "created_at": time(note.created), "updated_at": time(note.updated), "noteable_iid": note.thread.number(),
            "noteable_type": if matches!(note.thread, Thread::Pull(_)) { "MergeRequest" } else { "Issue" },
            "resolvable": kind.is_some(), "confidential": note.internal, "internal": note.internal,
        });
        if let Some(position) = &note.position {
            shown["position"] = position.clone();
        }
        shown
    }

    pub(super) fn job_json(&self, job: &Job) -> Value {
        json!({
            "id": job.id, "name": job.name, "stage": "test", "status": status(job.failed), "allow_failure": job.allow_failure,
            "failure_reason": job.failed.then_some("script_failure"), "web_url": format!("{}/{}/-/jobs/{}", self.url, self.path, job.id),
        })
    }
}

pub fn commit_status(job: &Job) -> Value {
    json!({
        "id": job.id, "name": job.name, "status": status(job.failed), "allow_failure": job.allow_failure,
        "target_url": job.external.then_some("https://ci.example/1"), "description": job.external.then_some(&job.log),
    })
}

/// A job's log, with the sections and colours that a runner adds.
pub fn trace(job: &Job) -> String {
    let (clear, red, plain) = ("\x1b[0K", "\x1b[31;1m", "\x1b[0;m");
    format!(
        "{}section_start:1700000000:step_script\r{clear}$ make test\n{red}{}{plain}\n\
         section_end:1700000009:step_script\r{clear}{red}ERROR: Job failed: exit code 1\n{plain}\n",
        "Downloading a dependency\n".repeat(20_000),
        job.log
    )
}
