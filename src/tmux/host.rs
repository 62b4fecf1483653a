//! Making and removing the panes of named sessions. Each carries its session's mark.

use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::time::Duration;

use super::guard::{equal, is_pane, octal};
use super::listing::Layout;
use super::{PaneListing, Tmux, TmuxError, reply};
use crate::model::{Environment, PaneAddress, PaneId};

const OWNER: &str = "@ackmux_owner";
/// A session option, on the sessions that ackmux has opened.
const OPENED: &str = "@ackmux_opened";
/// Holds a new pane until it is marked, and ends by itself if the daemon dies before that.
const PLACEHOLDER: [&str; 3] = ["/bin/sh", "-c", "sleep 20 || read line"];
const SIZE: [&str; 4] = ["-x", "200", "-y", "50"];
/// A new server first runs the user's configuration.
const START_UP: Duration = Duration::from_secs(15);
const LAST_ROWS: usize = 60;

/// What a server that we start passes on to every later pane, where no secret of a caller's belongs.
const FOR_THE_SERVER: [&str; 9] =
    ["ACKMUX_HOME", "HOME", "USER", "LOGNAME", "PATH", "SHELL", "LANG", "TZ", "TMUX_TMPDIR"];

impl Tmux {
    /// Runs a command, with no shell, in a new session, and starts the server if need be.
    ///
    /// A user's hook may split, select or rename as soon as the session is there, so only the pane's
    /// id is sure to mean it. The id is known after one call. The command starts in a second call,
    /// once the pane is marked and will stay when the command exits.
    pub async fn open(
        &self,
        name: &str,
        folder: &Path,
        command: &[String],
        mark: &str,
        env: &Environment,
    ) -> Result<PaneListing, TmuxError> {
        // tmux makes the folder only for a socket that it is given by name.
        let dir = self.socket.parent().unwrap_or(&self.socket);
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .map_err(TmuxError::Spawn)?;
        let layout = Layout::mint();
        let format = layout.format(&[]);
        let folder = word(&folder.to_string_lossy().replace('#', "##"));
        let mut env = env.clone();
        env.remove(|name| {
            !(FOR_THE_SERVER.contains(&name) || name.starts_with("LC_") || name.starts_with("XDG_"))
        });
        let mut client = self.client(&[]);
        client.env_clear().envs(env.0).current_dir("/");
        client
            .args(["new-session", "-d", "-P", "-F", &format, "-s", name, "-c", &folder])
            .args(SIZE);
        client.arg("--").args(PLACEHOLDER);
        // With `destroy-unattached` on, the session would not last until the second call.
        let session = format!("={name}:");
        client.args([";", "set-option", "-q", "-t", &session, "destroy-unattached", "off"]);
        let pane = self.place(&layout, &reply(client, &[], START_UP, &self.socket).await?)?.address;

        let id = pane.id.to_string();
        let command: Vec<_> = command.iter().map(|argument| octal(argument)).collect();
        let only = equal("#{pane_id}", &id);
        let start = [
            format!("set-option -p -t {id} {OWNER} {mark}"),
            format!("set-option -p -t {id} remain-on-exit on"),
            format!("set-option -t {id} destroy-unattached off"),
            format!("set-option -t {id} {OPENED} 1"),
            // 3.2a ignores the size of a session that has no client. A resize also fixes the size.
            format!("resize-window -t {id} {}", SIZE.join(" ")),
            format!("set-option -w -u -t {id} window-size"),
            format!("respawn-pane -k -t {id} -- {}", command.join(" ")),
            format!("list-panes -t {id} -f {} -F {}", octal(&only), octal(&format)),
        ];
        let mut client = self.client(&["-N"]);
        client.args(["if-shell", "-F", "-t", &id, &is_pane(&pane), &start.join(" ; ")]);
        self.place(&layout, &reply(client, &[], START_UP, &self.socket).await?)
    }

    /// Runs a command in a pane that is dead. tmux refuses one that is not.
    pub async fn reopen(&self, id: PaneId, command: &[String]) -> Result<PaneListing, TmuxError> {
        let (layout, id) = (Layout::mint(), id.to_string());
        let (format, only) = (layout.format(&[]), equal("#{pane_id}", &id));
        let command: Vec<_> = command.iter().map(|argument| word(argument)).collect();
        let mut arguments = vec!["respawn-pane", "-t", &id, "--"];
        arguments.extend(command.iter().map(String::as_str));
        arguments.extend([";", "list-panes", "-t", &id, "-f", &only, "-F", &format]);
        self.place(&layout, &self.run(&arguments, &[]).await?)
    }

    fn place(&self, layout: &Layout, output: &str) -> Result<PaneListing, TmuxError> {
        let parse = |record| PaneListing::parse(&self.socket, &mut layout.fields(record));
        let place = output.split(&layout.record).find_map(parse);
        place.ok_or_else(|| TmuxError::Command("server exited before it named the pane".to_owned()))
    }

    pub async fn mark(&self, pane: &PaneAddress, mark: &str) -> Result<(), TmuxError> {
        let id = pane.id.to_string();
        let set = format!("set-option -p -t {id} {OWNER} {mark}");
        self.run(&["if-shell", "-F", "-t", &id, &is_pane(pane), &set], &[]).await.map(drop)
    }

    /// The panes that carry a mark.
    pub async fn marked(&self, mark: &str) -> Result<Vec<PaneListing>, TmuxError> {
        self.panes_where(&equal(&format!("#{{{OWNER}}}"), mark)).await
    }

    /// The panes of the sessions that ackmux has opened, including those that a user or a hook has added.
    pub async fn in_opened_sessions(&self) -> Result<Vec<PaneListing>, TmuxError> {
        self.panes_where(&format!("#{{{OPENED}}}")).await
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
        let dead = format!("#{{&&:{},#{{pane_dead}}}}", is_pane(pane));
        self.run(&["if-shell", "-F", "-t", &id, &dead, &format!("kill-pane -t {id}")], &[])
            .await
            .map(drop)
    }

    /// The last rows of a pane that are not blank. tmux's note on a dead one scrolls the first away.
    pub async fn last_screen(&self, id: PaneId) -> Result<String, TmuxError> {
        let text =
            self.run(&["capture-pane", "-p", "-J", "-S", "-5", "-t", &id.to_string()], &[]).await?;
        let rows: Vec<_> = text.lines().map(str::trim_end).filter(|row| !row.is_empty()).collect();
        Ok(rows[rows.len().saturating_sub(LAST_ROWS)..].join("\n"))
    }

    /// Whether any client, even a read-only one, is attached where it could see the pane.
    pub async fn is_attended(&self, id: PaneId) -> Result<bool, TmuxError> {
        let only = equal("#{pane_id}", &id.to_string());
        let said =
            self.run(&["list-panes", "-a", "-f", &only, "-F", "#{session_attached}"], &[]).await?;
        Ok(said.is_empty() || said.lines().any(|clients| clients != "0"))
    }

    /// Moves the client that `from` is in to a pane.
    pub async fn switch(&self, from: Option<PaneId>, to: PaneId) -> Result<(), TmuxError> {
        let mut client = self.client(&["-N"]);
        // tmux finds the client by these.
        client.envs(std::env::var_os("TMUX").map(|value| ("TMUX", value)));
        client.envs(from.map(|id| ("TMUX_PANE", id.to_string())));
        client.args(["switch-client", "-t", &to.to_string()]);
        reply(client, &[], super::TIMEOUT, &self.socket).await.map(drop)
    }

    /// Turns this process into a client that shows a pane.
    pub fn attach(&self, id: PaneId, read_only: bool) -> TmuxError {
        use std::os::unix::process::CommandExt;

        let mut client = std::process::Command::new(&self.program);
        client.env_remove("TMUX").args(["-N", "-S"]).arg(&self.socket);
        client.args(["attach-session", "-t", &id.to_string()]).args(read_only.then_some("-r"));
        TmuxError::Spawn(client.exec())
    }
}

/// An argument that ends in `;` would end the command.
fn word(argument: &str) -> String {
    argument.strip_suffix(';').map_or_else(|| argument.to_owned(), |start| format!("{start}\\;"))
}
