//! A commit's check runs, workflow runs and statuses, and the routes that show them.

use serde_json::{Value, json};

use super::routes::{Answer, Call};
use super::site::{Site, TokenKind};

/// A check run. One with a `job` belongs to GitHub Actions.
pub struct CheckRun {
    id: u64,
    commit: String,
    name: String,
    conclusion: String,
    text: String,
    /// The id of the job's workflow run.
    job: Option<u64>,
}

pub struct WorkflowRun {
    id: u64,
    commit: String,
    name: String,
    conclusion: Option<String>,
}

impl Site {
    /// Ends a check of an app other than GitHub Actions.
    pub fn check(&mut self, commit: &str, name: &str, conclusion: &str, text: &str) {
        let [commit, name, conclusion, text] = [commit, name, conclusion, text].map(str::to_owned);
        let id = self.id();
        self.check_runs.push(CheckRun { id, commit, name, conclusion, text, job: None });
    }

    /// Queues a run of the workflow of this name. It has no check run until a job starts.
    pub fn queue_workflow(&mut self, commit: &str, name: &str) -> u64 {
        let id = self.id();
        self.workflow_runs.push(WorkflowRun {
            id,
            commit: commit.into(),
            name: name.into(),
            conclusion: None,
        });
        id
    }

    /// Ends a run of a workflow with one job, which has printed `log`.
    pub fn job(&mut self, commit: &str, name: &str, conclusion: &str, log: &str) {
        let run = self.queue_workflow(commit, name);
        self.workflow_runs.last_mut().unwrap().conclusion = Some(conclusion.to_owned());
        self.check(commit, name, conclusion, log);
        self.check_runs.last_mut().unwrap().job = Some(run);
    }

    pub fn status(&mut self, commit: &str, context: &str, state: &str) {
        let status = json!({"context": context, "state": state, "description": "It has run", "target_url": null});
        self.statuses.push((commit.into(), status));
    }

    /// A job's log, as the file server has it.
    pub(super) fn log_of(&self, job: u64) -> Option<String> {
        let job = self.check_runs.iter().find(|run| run.id == job && run.job.is_some())?;
        let set_up = std::iter::repeat_n("Downloading a dependency", 20_000);
        let clean_up = std::iter::repeat_n("Post job cleanup.", 300);
        let lines = set_up.chain(job.text.lines()).chain([last_words(job)]).chain(clean_up);
        Some(
            lines
                .map(|line| format!("2026-01-01T00:00:00.1234567Z \x1b[31m{line}\x1b[0m\n"))
                .collect(),
        )
    }

    pub(super) fn answer_about_checks(&self, call: &Call) -> Option<Answer> {
        let id = call.name.parse().unwrap_or(0);
        let under = |key: &str, (status, items, more): Answer| (status, json!({key: items}), more);
        Some(match call.route {
            "/commits/{ref}/check-runs" | "/check-runs/{check_run_id}/annotations"
                if self.token_kind == TokenKind::FineGrained =>
            {
                (403, json!({"message": "Resource not accessible by personal access token"}), false)
            }
            "/commits/{ref}/check-runs" => {
                let runs = self.check_runs.iter().filter(|run| run.commit == call.name);
                under("check_runs", call.page(runs.collect(), check_run_json))
            }
            "/check-runs/{check_run_id}/annotations" => {
                let run = self.check_runs.iter().find(|run| run.id == id)?;
                let message = last_words(run).trim_start_matches("##[error]");
                let annotation = json!({"path": ".github", "start_line": 12, "annotation_level": "failure", "message": message});
                call.page(vec![annotation], |annotation| annotation)
            }
            "/actions/runs" => {
                let runs = self
                    .workflow_runs
                    .iter()
                    .filter(|run| call.get("head_sha") == Some(&run.commit));
                let show = |run: &WorkflowRun| {
                    let first =
                        self.workflow_runs.iter().find(|other| other.name == run.name).unwrap();
                    json!({"id": run.id, "name": run.name, "workflow_id": first.id, "check_suite_id": run.id, "conclusion": run.conclusion, "html_url": "https://ci.example/1"})
                };
                under("workflow_runs", call.page(runs.rev().collect(), show))
            }
            "/actions/runs/{run_id}/jobs" => {
                let jobs = self.check_runs.iter().filter(|run| run.job == Some(id));
                let show = |job: &CheckRun| json!({"id": job.id, "name": job.name, "conclusion": job.conclusion, "html_url": "https://ci.example/1"});
                under("jobs", call.page(jobs.collect(), show))
            }
            // The file server has another origin, which `localhost` stands for.
            "/actions/jobs/{job_id}/logs" => {
                let server = url::Url::parse(&self.api).unwrap().port()?;
                (302, json!({"url": format!("http://localhost:{server}/files/{id}")}), false)
            }
            _ => {
                let statuses = self.statuses.iter().filter(|(commit, _)| commit == call.name);
                under("statuses", call.page(statuses.collect(), |(_, status)| status.clone()))
            }
        })
    }
}

fn last_words(job: &CheckRun) -> &'static str {
    match &*job.conclusion {
        "cancelled" => "##[error]The job has exceeded the maximum execution time of 5m0s",
        _ => "##[error]Process completed with exit code 1.",
    }
}

fn check_run_json(run: &CheckRun) -> Value {
    let (app, output) = match run.job {
        Some(_) => (
            "github-actions",
            json!({"title": null, "summary": null, "text": null, "annotations_count": 1}),
        ),
        None => (
            "other-ci",
            json!({"title": run.name, "summary": "It has run", "text": run.text, "annotations_count": 0}),
        ),
    };
    json!({
        "id": run.id, "name": run.name, "status": "completed", "conclusion": run.conclusion, "output": output,
        "html_url": "https://ci.example/1", "app": {"slug": app}, "check_suite": {"id": run.job.unwrap_or(run.id)},
    })
}
