//! `ackmux github`, `ackmux gitea` and `ackmux gitlab`: add a repository to the settings. Only a few of
//! their flags differ.

use std::path::PathBuf;

use serde::Serialize;
use url::Url;

use super::exit::Exit;
use super::output::{self, hint, line, note, stderr_line};
use super::settings::{SettingsEdit, absolute};
use super::{Ctx, tickets};
use crate::api::tickets::CheckRepo;
use crate::config::{Home, Repo};
use crate::model::{Check, ErrorKind, Grade, Result, TrackerKind};

#[derive(clap::Subcommand)]
pub enum Verb<Own: clap::Args> {
    /// Check the token, the label and the clone, and add the repository to the settings
    Add {
        #[command(flatten)]
        own: Own,
        #[command(flatten)]
        shared: Box<SharedFlags>,
    },
    /// Show the tickets, the last successful poll and the API quota
    Status,
}

#[derive(clap::Args)]
pub struct GithubFlags {
    /// OWNER/NAME, HOST/OWNER/NAME, or the repository's URL
    repo: String,
    /// The environment variable that holds the token [default: GH_TOKEN, then `gh auth token`]
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
}

#[derive(clap::Args)]
pub struct GiteaFlags {
    /// The repository's URL, or OWNER/NAME with --url
    repo: String,
    /// The server's address, such as https://codeberg.org
    #[arg(long)]
    url: Option<Url>,
    /// The environment variable that holds the token [default: GITEA_TOKEN]
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
}

#[derive(clap::Args)]
pub struct GitlabFlags {
    /// GROUP/NAME, with any subgroups in between, or the project's URL
    repo: String,
    /// The server's address [default: that of the project's URL, or https://gitlab.com]
    #[arg(long)]
    url: Option<Url>,
    /// The environment variable that holds the token [default: GITLAB_TOKEN]
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
}

/// The flags whose help differs between the trackers.
#[derive(Serialize)]
pub struct OwnFlags {
    repo: String,
    url: Option<Url>,
    token_env: Option<String>,
}

impl From<GithubFlags> for OwnFlags {
    fn from(GithubFlags { repo, token_env }: GithubFlags) -> Self {
        Self { repo, url: None, token_env }
    }
}

impl From<GiteaFlags> for OwnFlags {
    fn from(GiteaFlags { repo, url, token_env }: GiteaFlags) -> Self {
        Self { repo, url, token_env }
    }
}

impl From<GitlabFlags> for OwnFlags {
    fn from(GitlabFlags { repo, url, token_env }: GitlabFlags) -> Self {
        Self { repo, url, token_env }
    }
}

#[derive(clap::Args, Serialize)]
pub struct SharedFlags {
    /// A local clone of the repository
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// The agent to start: a profile, or the NAME of an [agents.NAME] table in the settings
    #[arg(long, default_value = "claude")]
    agent: String,
    /// The issue label that starts an agent
    #[arg(long, default_value = "ackmux")]
    label: String,
    /// A user who may instruct the agents [default: anyone with write permission]
    #[arg(long = "user", value_name = "LOGIN", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    users: Vec<String>,
    /// Answer the agent's folder-trust dialog in this repository's worktrees
    #[arg(long)]
    trust: bool,
    /// Use this API address instead of the host's default
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// Read the token from this file
    #[arg(long, value_name = "FILE", conflicts_with = "token_env")]
    token_file: Option<PathBuf>,
    #[arg(skip)]
    socket: PathBuf,
}

#[derive(Serialize)]
struct Added {
    repo: String,
    ok: bool,
    /// False if a check failed, or if the repository was already in the settings.
    added: bool,
    checks: Vec<Check>,
}

/// The block that is added to the settings.
#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    own: &'a OwnFlags,
    #[serde(flatten)]
    shared: &'a SharedFlags,
}

pub async fn run(
    ctx: &Ctx,
    home: &Home,
    tracker: TrackerKind,
    verb: Verb<impl clap::Args + Into<OwnFlags>>,
) -> Result<Exit> {
    match verb {
        Verb::Add { own, shared } => add(ctx, home, tracker, own.into(), *shared).await,
        Verb::Status => tickets::status(ctx, tracker).await,
    }
}

async fn add(
    ctx: &Ctx,
    home: &Home,
    tracker: TrackerKind,
    mut own: OwnFlags,
    mut flags: SharedFlags,
) -> Result<Exit> {
    let repo = Repo::new(tracker, &own.repo, own.url.as_ref())
        .map_err(|cause| ErrorKind::Usage.because(cause))?;
    (own.repo, own.url) = match tracker {
        TrackerKind::Github => (repo.to_string(), None),
        _ => (repo.path.clone(), Some(repo.site.clone())),
    };
    (flags.dir, flags.socket) = (absolute(flags.dir)?, ctx.socket.clone());
    flags.token_file = flags.token_file.map(absolute).transpose()?;
    let (header, block) = (format!("[[{tracker}]]"), Block { own: &own, shared: &flags });
    let edit = SettingsEdit::new(home, &header, &block, |config| {
        config.tracked_repos().any(|other| other.repo.project() == repo.project())
    })?;
    let (file, already_present) = (&edit.file, edit.already_present);
    let request = CheckRepo { config: edit.text(), tracker, repo: repo.to_string() };
    let checks: Vec<Check> = ctx.call_with_spinner(&request, &format!("checking {repo}")).await?;
    let ok = checks.iter().all(|check| check.status != Grade::Error);
    if ok {
        edit.save(ctx).await?;
    }
    let added = Added { repo: repo.to_string(), ok, added: ok && !already_present, checks };
    ctx.out.show(&added, || {
        output::checks(&added.checks);
        if already_present {
            note(&format!(
                "{repo} is in {} already; ackmux checked those settings, and your flags were not used: edit the file to change them",
                file.display()
            ));
        } else if ok {
            line(&format!("added {repo} to {}", file.display()));
            hint(&format!(
                "give an issue the label {:?}, and `ackmux tickets` follows it",
                flags.label
            ));
            hint("only a running daemon polls; `ackmux service install` keeps one running");
        } else {
            stderr_line(&format!("nothing was added for the repository {} on {}", repo.path, repo.site));
        }
    });
    Ok(if ok { Exit::Done } else { Exit::Failed })
}
