//! A commit's failed checks. GitHub has two kinds: check runs, which include the jobs of GitHub Actions,
//! and commit statuses. A token may be able to read only one kind.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::Instant;

use super::Github;
use super::wire::PullRequest;
use crate::model::{Error, ErrorKind, LinkedPull, Result};
use crate::tickets::FailedCheck;
use crate::tickets::poll::Feeds;
use crate::tickets::tracker::Checks;

/// How long a list that GitHub has refused is not asked for. Each refused request costs quota.
const REFUSAL_LASTS: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum List {
    CheckRuns,
    WorkflowRuns,
    Statuses,
}

/// The lists that GitHub has refused, each with the time and the error.
#[derive(Default)]
pub struct Refusals(Mutex<HashMap<List, (Instant, Error)>>);

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Conclusion {
    #[serde(rename = "failure", alias = "timed_out", alias = "error", alias = "startup_failure")]
    Failed,
    /// A job of GitHub Actions that reaches its time limit also ends as `cancelled`.
    #[serde(rename = "cancelled")]
    Cancelled,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<Conclusion>,
    html_url: Option<String>,
    output: Output,
    app: Option<App>,
    check_suite: Option<CheckSuite>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
    #[serde(default)]
    annotations_count: u64,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct CheckSuite {
    id: u64,
}

#[derive(Deserialize)]
struct Annotation {
    path: String,
    start_line: u64,
    annotation_level: Option<AnnotationLevel>,
    message: Option<String>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum AnnotationLevel {
    Failure,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct WorkflowRuns {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    name: Option<String>,
    workflow_id: u64,
    check_suite_id: Option<u64>,
    conclusion: Option<Conclusion>,
    html_url: String,
}

impl WorkflowRun {
    fn is_replaced(&self, all: &[Self]) -> bool {
        all.iter().any(|other| other.workflow_id == self.workflow_id && other.id > self.id)
    }
}

#[derive(Deserialize)]
struct Jobs {
    jobs: Vec<Job>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<Conclusion>,
    html_url: Option<String>,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: Conclusion,
    description: Option<String>,
    target_url: Option<String>,
}

/// A check that has not passed, with the ids under which GitHub has more about it.
struct Unpassed {
    check: FailedCheck,
    conclusion: Conclusion,
    annotated_run: Option<u64>,
    job: Option<u64>,
}

impl Unpassed {
    /// Returns `None` for a check that has passed or is still running.
    fn new(name: String, link: Option<String>, conclusion: Option<Conclusion>) -> Option<Self> {
        let conclusion = conclusion.filter(|conclusion| *conclusion != Conclusion::Other)?;
        let output = match conclusion {
            Conclusion::Cancelled => "It was cancelled, or it has timed out.\n",
            _ => "",
        };
        let (link, output) = (link.unwrap_or_default(), output.to_owned());
        let check = FailedCheck { name, link, output, log: String::new() };
        Some(Self { check, conclusion, annotated_run: None, job: None })
    }

    fn is_cancelled(&self) -> bool {
        self.conclusion == Conclusion::Cancelled
    }
}

impl Github {
    pub(super) async fn read_checks(
        &self,
        feeds: &mut Feeds<'_>,
        pull: &LinkedPull,
        with_cancelled: bool,
    ) -> Result<Checks> {
        let (mut unpassed, mut warning) = (Vec::new(), None);
        match self.unless_refused(List::CheckRuns, self.check_runs(feeds, pull)).await? {
            Ok(runs) => unpassed.extend(runs),
            Err(refusal) => {
                let jobs = self.unless_refused(List::WorkflowRuns, self.jobs(feeds, pull)).await?;
                warning = Some(check_runs_warning(refusal, jobs.is_ok()));
                unpassed.extend(jobs.unwrap_or_default());
            }
        }
        match self.unless_refused(List::Statuses, self.statuses(feeds, pull)).await? {
            Ok(statuses) => unpassed.extend(statuses),
            Err(refusal) => {
                let message = format!("failed commit statuses are not seen: {refusal}");
                warning = warning.or(Some(Error { message, ..refusal }));
            }
        }
        // A push often cancels the runs of the commit before it.
        if unpassed.iter().any(Unpassed::is_cancelled)
            && !(with_cancelled && self.is_head(pull).await?)
        {
            unpassed.retain(|check| !check.is_cancelled());
        }
        unpassed.sort_by_key(Unpassed::is_cancelled);
        for check in unpassed.iter_mut().take(FailedCheck::MAX_LOGS) {
            self.add_details(check).await;
        }
        let (cancelled, failed): (Vec<_>, Vec<_>) =
            unpassed.into_iter().partition(Unpassed::is_cancelled);
        let checks = |all: Vec<Unpassed>| all.into_iter().map(|unpassed| unpassed.check).collect();
        Ok(Checks { failed: checks(failed), cancelled: checks(cancelled), warning })
    }

    /// Reads a list, unless GitHub has lately refused it. The inner error is such a refusal.
    async fn unless_refused<T>(
        &self,
        list: List,
        read: impl Future<Output = Result<T>>,
    ) -> Result<Result<T>> {
        let earlier = self.refusals.0.lock().get(&list).cloned();
        if let Some((_, refusal)) = earlier.filter(|(time, _)| time.elapsed() < REFUSAL_LASTS) {
            return Ok(Err(refusal));
        }
        match read.await {
            Err(refusal) if refusal.kind == ErrorKind::Refused => {
                self.refusals.0.lock().insert(list, (Instant::now(), refusal.clone()));
                Ok(Err(refusal))
            }
            result => result.map(Ok),
        }
    }

    async fn is_head(&self, pull: &LinkedPull) -> Result<bool> {
        let url = self.api.url(&format!("pulls/{}", pull.number.number()), &[]);
        Ok(self.api.get::<PullRequest>(url).await?.head.sha == pull.commit)
    }

    fn workflow_runs_url(&self, pull: &LinkedPull) -> url::Url {
        self.api.list("actions/runs", &[("head_sha", &pull.commit)])
    }

    async fn check_runs(&self, feeds: &mut Feeds<'_>, pull: &LinkedPull) -> Result<Vec<Unpassed>> {
        let url = self.api.list(&format!("commits/{}/check-runs", pull.commit), &[]);
        let runs = feeds.if_changed(url, |page: CheckRuns| page.check_runs).await?;
        let is_cancelled = |run: &CheckRun| run.conclusion == Some(Conclusion::Cancelled);
        // A newer run of a workflow may have cancelled a job, and have no check run of its own yet.
        let mut workflows = Vec::new();
        if runs.iter().any(is_cancelled) {
            let read = self.api.get::<WorkflowRuns>(self.workflow_runs_url(pull));
            let page = self.unless_refused(List::WorkflowRuns, read).await?;
            workflows = page.map(|page| page.workflow_runs).unwrap_or_default();
        }
        let is_replaced = |run: &CheckRun| {
            let suite = run.check_suite.as_ref().map(|suite| suite.id);
            match workflows
                .iter()
                .find(|workflow| suite.is_some() && workflow.check_suite_id == suite)
            {
                Some(workflow) => workflow.is_replaced(&workflows),
                None => runs.iter().any(|other| other.name == run.name && other.id > run.id),
            }
        };
        let unpassed = |run: &CheckRun| {
            let mut unpassed =
                Unpassed::new(run.name.clone(), run.html_url.clone(), run.conclusion)?;
            let Output { title, summary, text, annotations_count } = &run.output;
            let parts = [title, summary, text].into_iter().flatten();
            unpassed.check.output.extend(parts.flat_map(|part| [part, "\n"]));
            let is_job =
                run.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"));
            // A job has the same id as its check run.
            unpassed.job = is_job.then_some(run.id);
            unpassed.annotated_run = (*annotations_count > 0).then_some(run.id);
            Some(unpassed)
        };
        Ok(runs
            .iter()
            .filter(|run| !is_cancelled(run) || !is_replaced(run))
            .filter_map(unpassed)
            .collect())
    }

    /// The jobs of GitHub Actions, for a token that cannot read check runs. A job shows here only when
    /// its whole workflow has ended.
    async fn jobs(&self, feeds: &mut Feeds<'_>, pull: &LinkedPull) -> Result<Vec<Unpassed>> {
        let runs = feeds
            .if_changed(self.workflow_runs_url(pull), |page: WorkflowRuns| page.workflow_runs)
            .await?;
        let mut unpassed = Vec::new();
        for run in &runs {
            let (name, link) = (run.name.clone().unwrap_or_default(), Some(run.html_url.clone()));
            let Some(whole) = Unpassed::new(name, link, run.conclusion)
                .filter(|whole| !whole.is_cancelled() || !run.is_replaced(&runs))
            else {
                continue;
            };
            let Jobs { jobs } =
                self.api.get(self.api.list(&format!("actions/runs/{}/jobs", run.id), &[])).await?;
            let of_job = |Job { id, name, conclusion, html_url }| {
                Some(Unpassed { job: Some(id), ..Unpassed::new(name, html_url, conclusion)? })
            };
            let jobs: Vec<_> = jobs.into_iter().filter_map(of_job).collect();
            // A workflow whose file is invalid fails with no job.
            unpassed.extend(if jobs.is_empty() { vec![whole] } else { jobs });
        }
        Ok(unpassed)
    }

    async fn statuses(&self, feeds: &mut Feeds<'_>, pull: &LinkedPull) -> Result<Vec<Unpassed>> {
        let url = self.api.list(&format!("commits/{}/status", pull.commit), &[]);
        let unpassed = |status: Status| {
            let mut unpassed =
                Unpassed::new(status.context, status.target_url, Some(status.state))?;
            unpassed.check.output.extend(status.description);
            Some(unpassed)
        };
        let statuses = feeds.if_changed(url, |page: Statuses| page.statuses).await?;
        Ok(statuses.into_iter().filter_map(unpassed).collect())
    }

    /// Adds the annotations and the log. A job of GitHub Actions has no other output.
    async fn add_details(&self, Unpassed { check, annotated_run, job, .. }: &mut Unpassed) {
        if let Some(run) = annotated_run {
            let url = self.api.list(&format!("check-runs/{run}/annotations"), &[]);
            let mut annotations: Vec<Annotation> = self.api.get(url).await.unwrap_or_default();
            annotations.sort_by_key(|note| note.annotation_level != Some(AnnotationLevel::Failure));
            check.output.extend(annotations.into_iter().map(
                |Annotation { path, start_line, message, .. }| {
                    format!("{path}:{start_line}: {}\n", message.unwrap_or_default())
                },
            ));
        }
        if let Some(job) = job {
            let command =
                format!("gh run view --repo {} --job {job} --log-failed", self.api.repo());
            check.output.insert_str(0, &format!("`{command}` prints the whole log.\n"));
            let log =
                self.api.log_end(self.api.url(&format!("actions/jobs/{job}/logs"), &[])).await;
            check.set_log(log.map(up_to_last_error));
        }
    }
}

/// Cuts off the steps that clean up after a failed job.
fn up_to_last_error(mut log: String) -> String {
    if let Some(error) = log.rfind("##[error]")
        && let Some(length) = log[error..].find('\n')
    {
        log.truncate(error + length);
    }
    log
}

fn check_runs_warning(refusal: Error, sees_jobs: bool) -> Error {
    let (unseen, hint) = match sees_jobs {
        true => (
            "from apps other than GitHub Actions",
            "use a classic token or an app's to see those too",
        ),
        false => ("from GitHub Actions and other apps", "give it read access to Actions"),
    };
    ErrorKind::Refused
        .because(format!("failed checks {unseen} are not seen: {refusal}"))
        .hint(format!("a fine-grained token cannot be given access to checks; {hint}"))
}
