//! The failed jobs of a merge request's pipeline, with their logs.

use serde::Deserialize;

use super::path_of;
use crate::model::{LinkedPull, Result};
use crate::tickets::FailedCheck;
use crate::tickets::client::Api;

#[derive(Deserialize)]
struct MergeRequest {
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    /// The pipeline of a merge request from a fork may run in the fork.
    project_id: u64,
    sha: String,
    #[serde(rename = "ref")]
    reference: String,
    status: State,
    web_url: String,
    yaml_errors: Option<String>,
}

/// A job that reaches its time limit is `failed`.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Failed,
    #[serde(other)]
    Other,
}

/// A job, or a status that another CI service has set.
#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: State,
    #[serde(default)]
    allow_failure: bool,
    #[serde(alias = "target_url")]
    web_url: Option<String>,
    #[serde(alias = "description")]
    failure_reason: Option<String>,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

/// Returns nothing until the pipeline of `pull.commit` has ended and failed.
pub async fn failures(api: &Api, pull: &LinkedPull) -> Result<Vec<FailedCheck>> {
    let MergeRequest { head_pipeline } = api.get(api.url(&path_of(pull.number), &[])).await?;
    let Some(pipeline) = head_pipeline.filter(|pipeline| pipeline.status == State::Failed) else {
        return Ok(Vec::new());
    };
    let (project, id) = (pipeline.project_id.to_string(), pipeline.id.to_string());
    let url = |segments: &[&str], query: Option<&str>| {
        let mut url = api.server_url(&[&["projects", &project], segments].concat());
        url.set_query(query);
        url
    };
    // For a while after a push, the pipeline is still that of the commit before. A "merged results"
    // pipeline runs on a commit of its own, whose parent is the branch's commit.
    if pipeline.sha != pull.commit {
        let commit = url(&["repository", "commits", &pipeline.sha], None);
        let is_merge = pipeline.reference.starts_with("refs/merge-requests/")
            && !pipeline.reference.ends_with("/head");
        if !is_merge || !api.get::<Commit>(commit).await?.parent_ids.contains(&pull.commit) {
            return Ok(Vec::new());
        }
    }
    let mut failures = Vec::new();
    let jobs = url(&["pipelines", &id, "jobs"], Some("scope[]=failed&per_page=100"));
    for (at, (job, mut failure)) in failed_jobs(api.all(jobs).await?).enumerate() {
        if at < FailedCheck::MAX_LOGS {
            failure.set_log(api.log_end(url(&["jobs", &job.to_string(), "trace"], None)).await);
        }
        failures.push(failure);
    }
    if failures.is_empty() {
        let statuses =
            url(&["repository", "commits", &pipeline.sha, "statuses"], Some("per_page=100"));
        failures.extend(failed_jobs(api.all(statuses).await?).map(|(_, failure)| failure));
    }
    // A pipeline whose file is invalid fails with no job.
    if failures.is_empty() {
        let (link, output) = (pipeline.web_url, pipeline.yaml_errors.unwrap_or_default());
        failures.push(FailedCheck {
            name: "pipeline".to_owned(),
            link,
            output,
            log: String::new(),
        });
    }
    Ok(failures)
}

/// The jobs that have made their pipeline fail, each with its id.
fn failed_jobs(jobs: Vec<Job>) -> impl Iterator<Item = (u64, FailedCheck)> {
    jobs.into_iter().filter(|job| job.status == State::Failed && !job.allow_failure).map(|job| {
        let (link, output) =
            (job.web_url.unwrap_or_default(), job.failure_reason.unwrap_or_default());
        (job.id, FailedCheck { name: job.name, link, output, log: String::new() })
    })
}
