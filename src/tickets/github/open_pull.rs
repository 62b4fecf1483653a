//! Opens a pull request on GitHub, unless its branch has one: through the API for a repository in
//! the settings, and through `gh` for any other.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::http::Api;
use super::wire::{PullRequest, State};
use crate::config::GithubSettings;
use crate::model::text::last_lines;
use crate::model::{Environment, ErrorKind, LinkedPull, Result};
use crate::process::{Finished, Run};
use crate::tickets::pull_request::{NewPull, OpenedPull};

const GH_DEADLINE: Duration = Duration::from_mins(2);
/// GitHub refuses a longer title or description.
const MAX_TITLE_CHARS: usize = 256;
const MAX_BODY_CHARS: usize = 65_536;

fn shortened(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars).collect()
}

pub async fn with_api(settings: GithubSettings, new: &NewPull<'_>) -> Result<OpenedPull> {
    // If the branch went to a fork on the same host, the pull request must name that fork's owner.
    let address = new.pushed.address.to_lowercase().replace(':', "/");
    let owner = address
        .trim_end_matches('/')
        .rsplit('/')
        .nth(1)
        .filter(|_| address.contains(&settings.repo.host));
    let head = format!("{}:{}", owner.unwrap_or(&settings.repo.owner), new.pushed.branch);
    let api = Api::new(settings, Arc::default());
    let find = async || -> Result<(Option<PullRequest>, _)> {
        let page = api
            .page::<Vec<PullRequest>>(api.list("pulls", &[("head", &head), ("state", "all")]), None)
            .await?;
        let mut pulls = page.body.unwrap_or_default();
        // A closed pull request of other commits may be from an earlier branch of the same name.
        pulls.retain(|pull| pull.state == State::Open || pull.head.sha == new.pushed.commit);
        Ok((pulls.into_iter().min_by_key(|pull| pull.state != State::Open), page.date))
    };
    let (found, date) = find().await?;
    let created = found.is_none();
    let pull = match found {
        Some(pull) => pull,
        None => {
            let request = json!({
                "title": shortened(&api.without_token(new.title).await?, MAX_TITLE_CHARS),
                "body": shortened(&api.without_token(new.body).await?, MAX_BODY_CHARS),
                "head": head,
                "base": new.base,
                "draft": new.draft,
            });
            match api.create(api.url("pulls", &[]), &request).await {
                Ok(pull) => pull,
                // GitHub may have opened the pull request although its answer was an error.
                Err(error) => find().await.ok().and_then(|(found, _)| found).ok_or_else(|| {
                    error.hint(format!("the branch is pushed; check that GitHub has the base branch {}, and run `ackmux pr` again", new.base))
                })?,
            }
        }
    };
    let PullRequest { number, html_url: url, state, .. } = pull;
    // Just after a push, GitHub may still report the branch's previous commit.
    let pull =
        LinkedPull { number, url, commit: new.pushed.commit.clone(), open: state == State::Open };
    // GitHub's times have whole seconds.
    Ok(OpenedPull { pull, created, since: date - SignedDuration::from_secs(1) })
}

/// The fields that are asked of `gh pr view`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Viewed {
    url: Url,
    closed: bool,
    head_ref_oid: String,
}

/// Returns the pull request's address, and whether it is new. `gh` finds the repository and the
/// branch from `folder`, and has its own login.
pub async fn with_gh(folder: &Path, env: &Environment, new: &NewPull<'_>) -> Result<(Url, bool)> {
    let pushed =
        format!("the branch {} is pushed, but no pull request was opened", new.pushed.branch);
    let gh = async |arguments: &[&str], input: &str| -> Result<Finished> {
        let command: Vec<OsString> = ["gh", "pr"].iter().chain(arguments).map(Into::into).collect();
        let run = Run {
            command: &command,
            input: input.as_bytes(),
            folder: Some(folder),
            env: Some(env),
            deadline: GH_DEADLINE,
            ..Run::default()
        };
        run.finish().await.map_err(|error| {
            ErrorKind::Config
                .because(format!("{pushed}: the repository has no tracker in the settings, and gh cannot be run: {error}"))
                .hint("add the repository with `ackmux github add OWNER/REPO`, or install GitHub's `gh`")
        })
    };
    // The command fails if the branch has no pull request.
    let viewed = gh(&["view", "--json", "url,closed,headRefOid"], "").await?;
    if let Ok(Viewed { url, closed, head_ref_oid }) = serde_json::from_str(&viewed.stdout)
        && (!closed || head_ref_oid == new.pushed.commit)
    {
        return Ok((url, false));
    }
    let (base, title) = (
        format!("--base={}", new.base),
        format!("--title={}", shortened(new.title, MAX_TITLE_CHARS)),
    );
    let mut arguments = vec!["create", &base, &title, "--body-file=-"];
    arguments.extend(new.draft.then_some("--draft"));
    let created = gh(&arguments, &shortened(new.body, MAX_BODY_CHARS)).await?;
    let url = created.stdout.lines().next_back().and_then(|line| line.trim().parse().ok());
    url.filter(|_| created.failure().is_none()).map(|url| (url, true)).ok_or_else(|| {
        ErrorKind::Service
            .because(format!("{pushed}: `gh pr create` has failed"))
            .with_screen(last_lines(&created.stderr))
    })
}
