//! Creates and removes the panes of named sessions. Each such pane has its session's tag as a pane
//! option.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use super::guard::{equal, is_same_pane, quote_as_octal};
use super::listing::Separators;
use super::{PaneListing, Tmux, TmuxError, run_client};
use crate::model::{Environment, PaneAddress, PaneId};

const TAG_OPTION: &str = "@ackmux_owner";
/// A session option that is set on each tmux session that ackmux has opened.
const OPENED_OPTION: &str = "@ackmux_opened";
/// Runs in a new pane until the pane is tagged. Exits by itself if the daemon dies before that.
const PLACEHOLDER: [&str; 3] = ["/bin/sh", "-c", "sleep 20 || read line"];
const SIZE: [&str; 4] = ["-x", "200", "-y", "50"];
/// The timeout for a call that may start a server, which first runs the user's configuration.
const START_UP_TIMEOUT: Duration = Duration::from_secs(15);
const LAST_ROWS: usize = 60;

/// The environment variables that a tmux server gets when ackmux starts the server. The server
/// passes its environment to every later pane, so a caller's secrets must stay out.
const SERVER_VARIABLES: [&str; 9] =
    ["ACKMUX_HOME", "HOME", "USER", "LOGNAME", "PATH", "SHELL", "LANG", "TZ", "TMUX_TMPDIR"];

/// A pane that is at least this wide is split into left and right, and any other into top and
/// bottom. Each half then has the 80 columns that agents are designed for.
const SIDE_BY_SIDE_WIDTH: u32 = 161;

/// Where a new pane opens.
#[derive(Clone, Copy, PartialEq)]
pub enum PanePlace {
    OwnSession,
    /// In a new window of this pane's tmux session. Without `index`, tmux picks a free one.
    Window {
        beside: PaneId,
        index: Option<u32>,
    },
    Split(PaneId),
}

impl Tmux {
    /// Runs a command, with no shell, in a new pane. Starts the server if necessary. `name` is for
    /// a new tmux session or window, and must be a [`slug`](crate::model::slug). The new pane does
    /// not take the focus, so that a person's next keys do not go to the agent.
    ///
    /// A user's hook may split, select or rename as soon as the session exists, so only the pane's
    /// id is a safe target. The first tmux call returns that id. The second call tags the pane,
    /// makes the pane remain after its command exits, and starts the command.
    pub async fn open(
        &self,
        place: PanePlace,
        name: &str,
        folder: &Path,
        command: &[String],
        tag: &str,
        env: &Environment,
    ) -> Result<PaneListing, TmuxError> {
        // tmux creates the socket's folder only for a socket that is given by name (`-L`).
        let dir = self.socket.parent().unwrap_or(&self.socket);
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .map_err(TmuxError::Spawn)?;
        let separators = Separators::generate();
        let format = separators.format(&[]);
        let folder = escape_semicolon(&folder.to_string_lossy().replace('#', "##"));
        let mut env = env.clone();
        env.remove(|name| {
            !(SERVER_VARIABLES.contains(&name)
                || name.starts_with("LC_")
                || name.starts_with("XDG_"))
        });
        let mut client = self.client(&[]);
        client.env_clear().envs(env.0).current_dir("/");
        client.args(self.opening_command(place, name).await?);
        client.args(["-d", "-P", "-F", &format, "-c", &folder, "--"]).args(PLACEHOLDER);
        if place == PanePlace::OwnSession {
            // With `destroy-unattached` on, the session would not last until the second call.
            let session = format!("={name}:");
            client.args([";", "set-option", "-q", "-t", &session, "destroy-unattached", "off"]);
        }
        let pane = self
            .parse_listing(
                &separators,
                &run_client(client, &[], START_UP_TIMEOUT, &self.socket).await?,
            )?
            .address;

        let id = pane.id.to_string();
        let command: Vec<_> = command.iter().map(|argument| quote_as_octal(argument)).collect();
        let pane_filter = equal("#{pane_id}", &id);
        let mark = [
            format!("set-option -p -t {id} {TAG_OPTION} {tag}"),
            format!("set-option -p -t {id} remain-on-exit on"),
        ];
        let set_up_session = [
            format!("set-option -t {id} destroy-unattached off"),
            format!("set-option -t {id} {OPENED_OPTION} 1"),
            // 3.2a ignores the size of a session that has no client, so resize the window. A resize
            // also locks the size, which the next command undoes.
            format!("resize-window -t {id} {}", SIZE.join(" ")),
            format!("set-option -w -u -t {id} window-size"),
        ];
        let set_up_session = if place == PanePlace::OwnSession { &set_up_session[..] } else { &[] };
        let run = [
            format!("respawn-pane -k -t {id} -- {}", command.join(" ")),
            format!(
                "list-panes -t {id} -f {} -F {}",
                quote_as_octal(&pane_filter),
                quote_as_octal(&format)
            ),
        ];
        let start = [&mark, set_up_session, &run].concat();
        let mut client = self.client(&["-N"]);
        client.args(["if-shell", "-F", "-t", &id, &is_same_pane(&pane), &start.join(" ; ")]);
        self.parse_listing(
            &separators,
            &run_client(client, &[], START_UP_TIMEOUT, &self.socket).await?,
        )
    }

    /// Returns the start of the tmux command that opens a pane in this place.
    async fn opening_command(
        &self,
        place: PanePlace,
        name: &str,
    ) -> Result<Vec<String>, TmuxError> {
        let ask = async |pane: PaneId, format| {
            let answer =
                self.run(&["display-message", "-p", "-t", &pane.to_string(), format], &[]).await;
            answer.map(|answer| answer.trim().to_owned())
        };
        let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        Ok(match place {
            PanePlace::OwnSession => words(&[&["new-session", "-s", name], &SIZE[..]].concat()),
            PanePlace::Window { beside, index } => {
                let index = index.map(|index| index.to_string()).unwrap_or_default();
                let target = format!("{}:{index}", ask(beside, "#{session_id}").await?);
                words(&["new-window", "-t", &target, "-n", name])
            }
            PanePlace::Split(pane) => {
                let is_wide = ask(pane, "#{pane_width}")
                    .await?
                    .parse()
                    .is_ok_and(|width: u32| width >= SIDE_BY_SIDE_WIDTH);
                words(&["split-window", if is_wide { "-h" } else { "-v" }, "-t", &pane.to_string()])
            }
        })
    }

    /// Runs a command in a dead pane. tmux refuses if the pane is alive.
    pub async fn reopen(&self, id: PaneId, command: &[String]) -> Result<PaneListing, TmuxError> {
        let (separators, id) = (Separators::generate(), id.to_string());
        let (format, pane_filter) = (separators.format(&[]), equal("#{pane_id}", &id));
        let command: Vec<_> = command.iter().map(|argument| escape_semicolon(argument)).collect();
        let mut arguments = vec!["respawn-pane", "-t", &id, "--"];
        arguments.extend(command.iter().map(String::as_str));
        arguments.extend([";", "list-panes", "-t", &id, "-f", &pane_filter, "-F", &format]);
        self.parse_listing(&separators, &self.run(&arguments, &[]).await?)
    }

    fn parse_listing(
        &self,
        separators: &Separators,
        output: &str,
    ) -> Result<PaneListing, TmuxError> {
        let parse = |record| PaneListing::parse(&self.socket, &mut separators.fields(record));
        let listing = output.split(&separators.record).find_map(parse);
        listing.ok_or_else(|| {
            TmuxError::Command("server exited before it reported the new pane's id".to_owned())
        })
    }

    pub async fn tag(&self, pane: &PaneAddress, tag: &str) -> Result<(), TmuxError> {
        let id = pane.id.to_string();
        let set = format!("set-option -p -t {id} {TAG_OPTION} {tag}");
        self.run(&["if-shell", "-F", "-t", &id, &is_same_pane(pane), &set], &[]).await.map(drop)
    }

    /// Renames the tmux session that holds a pane. `name` must be a [`slug`](crate::model::slug).
    pub async fn rename_session(&self, pane: &PaneAddress, name: &str) -> Result<(), TmuxError> {
        let id = pane.id.to_string();
        let rename = format!("rename-session -t {id} -- {name}");
        self.run(&["if-shell", "-F", "-t", &id, &is_same_pane(pane), &rename], &[]).await.map(drop)
    }

    /// Lists the panes that have a named session's tag.
    pub async fn panes_with_tag(&self, tag: &str) -> Result<Vec<PaneListing>, TmuxError> {
        self.panes_where(&equal(&format!("#{{{TAG_OPTION}}}"), tag)).await
    }

    /// Lists the panes of the tmux sessions that ackmux has opened, including panes that a user or
    /// a hook has added.
    pub async fn in_opened_sessions(&self) -> Result<Vec<PaneListing>, TmuxError> {
        self.panes_where(&format!("#{{{OPENED_OPTION}}}")).await
    }

    async fn panes_where(&self, filter: &str) -> Result<Vec<PaneListing>, TmuxError> {
        match self.list(&["-f", filter]).await {
            Err(failure) if matches!(failure, TmuxError::NoServer(_)) || failure.is_exit() => {
                Ok(Vec::new())
            }
            other => other,
        }
    }

    /// Removes a pane, if it is dead.
    pub async fn close(&self, pane: &PaneAddress) -> Result<(), TmuxError> {
        let id = pane.id.to_string();
        let dead = format!("#{{&&:{},#{{pane_dead}}}}", is_same_pane(pane));
        self.run(&["if-shell", "-F", "-t", &id, &dead, &format!("kill-pane -t {id}")], &[])
            .await
            .map(drop)
    }

    /// Returns the last non-blank rows of a pane. The capture includes some history, because tmux's
    /// "Pane is dead" note scrolls the first row away.
    pub async fn last_screen(&self, id: PaneId) -> Result<String, TmuxError> {
        let text =
            self.run(&["capture-pane", "-p", "-J", "-S", "-5", "-t", &id.to_string()], &[]).await?;
        let rows: Vec<_> = text.lines().map(str::trim_end).filter(|row| !row.is_empty()).collect();
        Ok(rows[rows.len().saturating_sub(LAST_ROWS)..].join("\n"))
    }

    /// Whether any client, even a read-only client, is attached to a tmux session that contains the
    /// pane.
    pub async fn has_attached_client(&self, id: PaneId) -> Result<bool, TmuxError> {
        let pane_filter = equal("#{pane_id}", &id.to_string());
        let output = self
            .run(&["list-panes", "-a", "-f", &pane_filter, "-F", "#{session_attached}"], &[])
            .await?;
        Ok(output.is_empty() || output.lines().any(|clients| clients != "0"))
    }

    /// Switches the client that shows pane `from` to pane `to`.
    pub async fn switch(&self, from: Option<PaneId>, to: PaneId) -> Result<(), TmuxError> {
        let mut client = self.client(&["-N"]);
        // tmux finds the client by these two variables.
        client.envs(std::env::var_os("TMUX").map(|value| ("TMUX", value)));
        client.envs(from.map(|id| ("TMUX_PANE", id.to_string())));
        client.args(["switch-client", "-t", &to.to_string()]);
        run_client(client, &[], super::TIMEOUT, &self.socket).await.map(drop)
    }

    /// Returns the command for a tmux client that shows the pane in this terminal.
    pub fn attach_command(&self, id: PaneId, read_only: bool) -> std::process::Command {
        let mut client = std::process::Command::new(&self.program);
        client.env_remove("TMUX").args(["-N", "-S"]).arg(&self.socket);
        client.args(["attach-session", "-t", &id.to_string()]).args(read_only.then_some("-r"));
        client
    }
}

/// Escapes a final `;` in an argument, which tmux would otherwise take as the end of the command.
fn escape_semicolon(argument: &str) -> String {
    argument.strip_suffix(';').map_or_else(|| argument.to_owned(), |start| format!("{start}\\;"))
}
