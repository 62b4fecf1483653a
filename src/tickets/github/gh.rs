//! Opens a pull request through GitHub's program `gh`, for a repository that is not in the settings.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use url::Url;

use crate::git::Pushed;
use crate::model::text::last_lines;
use crate::model::{Environment, ErrorKind, Result};
use crate::process::{Finished, Run};
use crate::tickets::tracker::PullDraft;

const GH_DEADLINE: Duration = Duration::from_mins(2);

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
pub async fn open_pull(
    folder: &Path,
    env: &Environment,
    branch: &Pushed,
    new: &PullDraft<'_>,
) -> Result<(Url, bool)> {
    let pushed = format!("the branch {} is pushed, but no pull request was opened", branch.branch);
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
                .hint("add the repository with `ackmux github add`, `ackmux gitea add` or `ackmux gitlab add`, or install GitHub's `gh`")
        })
    };
    // The command fails if the branch has no pull request.
    let viewed = gh(&["view", "--json", "url,closed,headRefOid"], "").await?;
    if let Ok(Viewed { url, closed, head_ref_oid }) = serde_json::from_str(&viewed.stdout)
        && (!closed || head_ref_oid == branch.commit)
    {
        return Ok((url, false));
    }
    let (base, title) = (format!("--base={}", new.base), format!("--title={}", new.title));
    let mut arguments = vec!["create", &base, &title, "--body-file=-"];
    arguments.extend(new.draft.then_some("--draft"));
    let created = gh(&arguments, new.body).await?;
    let url = created.stdout.lines().next_back().and_then(|line| line.trim().parse().ok());
    url.filter(|_| created.failure().is_none()).map(|url| (url, true)).ok_or_else(|| {
        ErrorKind::Service
            .because(format!("{pushed}: `gh pr create` has failed"))
            .with_screen(last_lines(&created.stderr))
    })
}
