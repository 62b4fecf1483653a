//! `ackmux pr`: pushes a session's branch, and opens a pull request for it.

use super::Ctx;
use super::exit::Exit;
use super::output::{line, note, stderr_line};
use crate::api::review::OpenPullRequest;
use crate::model::{Environment, PullRequestOptions, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The name of a session that has a worktree
    name: String,
    /// The pull request's title [default: the subject of the session's first commit]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// The pull request's description [default: the rest of the commits' messages]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// The branch that is to get the work [default: the session's base]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Open the pull request as a draft
    #[arg(long)]
    draft: bool,
}

pub async fn run(ctx: &Ctx, Args { name, title, body, into, draft }: Args) -> Result<Exit> {
    let activity = format!("opening a pull request for {name}");
    let request = OpenPullRequest {
        target: ctx.target(name, None),
        options: PullRequestOptions { title, body, into, draft },
        env: Some(Environment::current()),
    };
    let pull = ctx.call_with_spinner(&request, &activity).await?;
    ctx.out.show(&pull, || {
        line(pull.url.as_str());
        if !pull.created {
            stderr_line("pushed; the branch had this pull request already");
        }
        if pull.ticket.is_some() {
            stderr_line(&format!("new comments, reviews and failed checks go to {}", pull.session));
        }
        pull.warnings.iter().for_each(|warning| note(warning));
    });
    Ok(Exit::Done)
}
