//! `ackmux profile`: lists, shows, drafts and checks profiles. It works without the daemon, and
//! never types into a pane.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::{checks, folder, hint, line, note, table};
use crate::agent::profile::user_files;
use crate::agent::{Profile, Profiles, Screen, authoring};
use crate::config::{Config, Home};
use crate::model::text::quoted;
use crate::model::{ErrorKind, Grade, PaneAddress, Result};
use crate::tmux::{self, Tmux};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the profiles, and say which of your files cannot be used
    List,
    /// Print a profile with all its keys, as your file and the built-in profile give them together
    Show {
        /// The profile's name
        name: String,
    },
    /// Write a first draft of a profile from a running agent's process, screen and files
    ///
    /// First type one prompt of a few words in the pane, wait for the reply, and leave the input box
    /// empty. The draft is saved as profiles/NAME.toml in the configuration folder.
    New {
        /// The new profile's name
        name: String,
        /// The agent's pane: a pane id such as %3, or session[:window[.pane]]
        #[arg(long, value_name = "PANE")]
        from: String,
    },
    /// Show what each part of a profile finds in a pane now, and which key to look at if it finds
    /// nothing
    ///
    /// Nothing is typed. The exit code is 1 if a part has an error.
    Check {
        /// The profile's name
        name: String,
        /// A pane id such as %3, or session[:window[.pane]]
        pane: String,
    },
}

pub async fn run(ctx: &Ctx, home: &Home, verb: Verb) -> Result<Exit> {
    let profiles = Profiles::load(&home.profiles_dir())?;
    match verb {
        Verb::List => list(ctx, home, &profiles),
        Verb::Show { name } => {
            let profile = as_written(&profiles, &name)?;
            ctx.out.show(&profile.table, || profile.table.to_string().lines().for_each(line));
            Ok(Exit::Done)
        }
        Verb::New { name, from } => new(ctx, home, &name.to_lowercase(), &from).await,
        Verb::Check { name, pane } => {
            let profile = as_written(&profiles, &name)?;
            let (address, screen) = capture(ctx, home, &pane).await?;
            let found = authoring::check(&profile, &address, &screen);
            let ok = found.iter().all(|check| check.status != Grade::Error);
            ctx.out.show(&json!({"ok": ok, "checks": found}), || checks(&found));
            Ok(if ok { Exit::Done } else { Exit::Failed })
        }
    }
}

/// Returns a profile, or the error in its file. A built-in profile does not stand in for a broken
/// file here, because the user wants to see the effect of that file.
fn as_written(profiles: &Profiles, name: &str) -> Result<std::sync::Arc<Profile>> {
    match profiles.broken().get(&name.to_lowercase()) {
        Some(error) => Err(error.clone()),
        None => profiles.get(name),
    }
}

#[derive(Serialize)]
struct Row {
    name: String,
    built_in: bool,
    file: Option<PathBuf>,
    /// Whether ackmux finds the agent without `--agent`.
    detected: bool,
    /// The `transcript.style`.
    transcript: Option<String>,
    /// Why the file cannot be used.
    error: Option<String>,
}

fn list(ctx: &Ctx, home: &Home, profiles: &Profiles) -> Result<Exit> {
    let files = user_files(&home.profiles_dir())?;
    let mut names: Vec<_> =
        profiles.iter().map(|profile| &profile.name).chain(profiles.broken().keys()).collect();
    names.sort();
    names.dedup();
    let row = |name: &String| {
        let profile = profiles.get(name).ok();
        Row {
            name: name.clone(),
            built_in: Profiles::is_built_in(name),
            file: files.iter().rfind(|(of, _)| of == name).map(|(_, file)| file.clone()),
            detected: profile.as_ref().is_some_and(|profile| profile.process.is_some()),
            transcript: profile.map(|profile| profile.transcript.to_string()),
            error: profiles.broken().get(name).map(|error| error.message.clone()),
        }
    };
    let rows: Vec<_> = names.into_iter().map(row).collect();
    let cells = |row: &Row| {
        let file = row
            .file
            .as_deref()
            .map(|file| folder(file) + if row.error.is_some() { " (broken)" } else { "" });
        let sources: Vec<_> =
            row.built_in.then(|| "built in".to_owned()).into_iter().chain(file).collect();
        let detected = if row.detected { "yes" } else { "no" };
        [
            row.name.clone(),
            detected.into(),
            row.transcript.clone().unwrap_or_default(),
            sources.join(", "),
        ]
    };
    ctx.out.show(&rows, || {
        table(["NAME", "DETECTED", "TRANSCRIPT", "FROM"], rows.iter().map(cells));
        rows.iter().filter_map(|row| row.error.as_deref()).for_each(note);
    });
    Ok(if profiles.broken().is_empty() { Exit::Done } else { Exit::Failed })
}

async fn new(ctx: &Ctx, home: &Home, name: &str, pane: &str) -> Result<Exit> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let folder_of_profiles = home.profiles_dir();
    if !is_word {
        return Err(
            ErrorKind::Usage.because("a profile's name is made of letters, digits, `-` and `_`")
        );
    } else if let Some((_, file)) =
        user_files(&folder_of_profiles)?.iter().find(|(known, _)| known == name)
    {
        return Err(ErrorKind::Refused
            .because(format!("{} already exists", file.display()))
            .hint("remove that file, or choose another name"));
    } else if Profiles::is_built_in(name) {
        return Err(ErrorKind::Refused.because(format!("{name} is a built-in profile")).hint(format!(
            "to change it, put only the keys that differ in {}; `ackmux profile show {name}` lists them all",
            folder_of_profiles.join(format!("{name}.toml")).display()
        )));
    }
    let (address, screen) = capture(ctx, home, pane).await?;
    let file = folder_of_profiles.join(format!("{name}.toml"));
    create(&file, &authoring::draft(name, &address, &screen)?).map_err(|error| {
        ErrorKind::Config.because(format!("cannot write {}: {error}", file.display()))
    })?;
    ctx.out.show(&json!({"name": name, "file": file}), || {
        line(&format!("wrote {}", folder(&file)));
        hint(&format!(
            "read its comments, then run `ackmux profile check {name} {}`",
            quoted(pane)
        ));
    });
    Ok(Exit::Done)
}

fn create(file: &Path, text: &str) -> std::io::Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::File::create_new(file)?.write_all(text.as_bytes())
}

async fn capture(ctx: &Ctx, home: &Home, target: &str) -> Result<(PaneAddress, Screen)> {
    let tmux = Tmux::new(&Config::load(home)?.tmux, &ctx.socket);
    let panes = tmux.panes().await?;
    let not_found = || {
        ErrorKind::NotFound
            .because(format!("no pane is named {target:?}"))
            .hint("`tmux list-panes -a` shows each pane's id, such as %3")
    };
    let id = match tmux::matching(&panes, target)[..] {
        [] => return Err(not_found()),
        [pane] => pane.address.id,
        ref several => {
            let ids: Vec<_> = several.iter().map(|pane| pane.address.id.to_string()).collect();
            return Err(ErrorKind::Ambiguous
                .because(format!("{target:?} could mean several panes: {}", ids.join(", ")))
                .hint("use one of those pane ids"));
        }
    };
    let (pane, text) = tmux.capture(&[id]).await?.pop().ok_or_else(not_found)?;
    let screen = Screen::parse(&text, pane.width, pane.cursor).with(&pane.title, pane.cursor_shown);
    Ok((pane.address.clone(), screen))
}
