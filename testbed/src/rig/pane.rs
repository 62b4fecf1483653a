//! Panes, and people at them.

use std::fs;
use std::path::PathBuf;

use super::{Rig, Run, Running, until};

/// How to start a program in a session of its own.
#[derive(Clone)]
pub struct Launch {
    pub name: String,
    pub width: u32,
    pub height: u32,
    /// Without it, one of its own.
    pub home: Option<PathBuf>,
    /// Its working folder, under its scratch home, or absolute.
    pub folder: String,
    pub env: Vec<(String, String)>,
    /// What stands before and after the program on its command line.
    pub wrapper: Vec<String>,
    pub args: Vec<String>,
    /// Start it by hand from a shell whose prompt is `❯`, as a person would.
    pub from_shell: bool,
}

impl From<&str> for Launch {
    fn from(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            width: 120,
            height: 40,
            home: None,
            folder: "app".to_owned(),
            env: Vec::new(),
            wrapper: Vec::new(),
            args: Vec::new(),
            from_shell: false,
        }
    }
}

impl Launch {
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { width, height, ..self }
    }

    pub fn folder(self, folder: &str) -> Self {
        let folder = folder.to_owned();
        Self { folder, ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn wrapper(self, words: &[&str]) -> Self {
        let wrapper = words.iter().map(ToString::to_string).collect();
        Self { wrapper, ..self }
    }

    pub fn arg(mut self, argument: &str) -> Self {
        self.args.push(argument.to_owned());
        self
    }

    /// Under a shell that does no job control, where it can be stopped and stay in the foreground.
    /// tmux would wake a stopped child of its own.
    pub fn stoppable(self) -> Self {
        self.wrapper(&["sh", "-c", "\"$0\" \"$@\"; true"])
    }

    pub fn by_hand(self) -> Self {
        Self { from_shell: true, ..self }
    }
}

pub struct Pane<'a> {
    pub rig: &'a Rig,
    pub id: String,
    pub name: String,
    /// Its scratch `HOME`.
    pub home: PathBuf,
    pub folder: PathBuf,
}

impl Rig {
    /// Makes the scratch home and working folder for a launch.
    pub(super) fn folders(&self, launch: &Launch) -> (PathBuf, PathBuf) {
        let home = launch.home.clone().unwrap_or(self.path(&format!("h-{}", launch.name)));
        let folder = home.join(&launch.folder);
        fs::create_dir_all(&home).unwrap();
        fs::create_dir_all(&folder).unwrap();
        (home, folder)
    }

    /// `jail` is a command that all of it, a shell included, runs inside.
    pub(super) fn launch(&self, launch: &Launch, jail: &[String], program: &[&str]) -> Pane<'_> {
        let (home, folder) = self.folders(launch);
        let mut env = vec![format!("HOME={}", home.display()), "PS1=❯ ".to_owned()];
        env.extend(launch.env.iter().map(|(name, value)| format!("{name}={value}")));
        let (wrapper, args) = (launch.wrapper.iter(), launch.args.iter());
        let words = wrapper.map(String::as_str).chain(program.iter().copied());
        let words: Vec<_> = words.chain(args.map(String::as_str)).collect();

        let (width, height) = (launch.width.to_string(), launch.height.to_string());
        let mut command = vec!["new-session", "-d", "-P", "-F", "#{pane_id}", "-s", &launch.name];
        command.extend(["-x", &width, "-y", &height, "-c", folder.to_str().unwrap()]);
        command.extend(jail.iter().map(String::as_str));
        command.push("env");
        command.extend(env.iter().map(String::as_str));
        command.extend(if launch.from_shell {
            &["bash", "--norc", "--noprofile"]
        } else {
            &words[..]
        });
        // 3.2a ignores the size of a session that has no client.
        command.extend([";", "resize-window", "-x", &width, "-y", &height]);
        let (id, name) = (self.tmux(&command), launch.name.clone());
        let pane = Pane { rig: self, id, name, home, folder };
        if launch.from_shell {
            pane.await_text("❯");
            pane.enter(&words.join(" "));
        }
        pane
    }

    /// Any program, with its arguments.
    pub fn pane(&self, launch: impl Into<Launch>, program: &[&str]) -> Pane<'_> {
        self.launch(&launch.into(), &[], program)
    }

    pub fn shell(&self, name: &str) -> Pane<'_> {
        self.pane(Launch::from(name).size(200, 40).by_hand(), &[])
    }
}

impl<'a> Pane<'a> {
    pub fn screen(&self) -> String {
        self.rig.tmux(&["capture-pane", "-p", "-J", "-t", &self.id])
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) {
        until(&format!("{text:?} on the screen"), || self.screen().contains(text));
    }

    pub fn cursor_row(&self) -> String {
        let cursor = ["display-message", "-p", "-t", &self.id, "#{cursor_y}", ";"];
        let both = self.rig.tmux(&[&cursor[..], &["capture-pane", "-p", "-t", &self.id]].concat());
        let mut lines = both.lines();
        let y = lines.next().unwrap().parse().unwrap();
        lines.nth(y).unwrap_or_default().to_owned()
    }

    pub fn format(&self, format: &str) -> String {
        self.rig.tmux(&["display-message", "-p", "-t", &self.id, format])
    }

    /// Raw bytes, from no client: as if they came from some other script.
    pub fn keys(&self, bytes: &str) {
        let paste = ["paste-buffer", "-d", "-b", "rig", "-s", bytes, "-t", &self.id];
        self.rig.tmux(&[&["set-buffer", "-b", "rig", "\n", ";"], &paste[..]].concat());
    }

    pub fn paste(&self, text: &str) {
        let paste = ["paste-buffer", "-p", "-d", "-b", "rig", "-t", &self.id];
        self.rig.tmux(&[&["set-buffer", "-b", "rig", "--", text, ";"], &paste[..]].concat());
    }

    /// A line for a shell.
    pub fn enter(&self, line: &str) {
        self.keys(&format!("{line}\r"));
    }

    /// Runs ackmux with the variables that a program in this pane has.
    pub fn runs(&self, arguments: &[&str]) -> Run {
        let server = format!("{},{},0", self.rig.socket.display(), self.rig.server_pid());
        let mut command = self.rig.command(arguments);
        Running(command.env("TMUX", server).env("TMUX_PANE", &self.id).spawn().unwrap()).finish()
    }

    /// Waits until ackmux sees it in that state.
    #[track_caller]
    pub fn await_state(&self, state: &str) -> serde_json::Value {
        super::until_some(&format!("{} to be {state}", self.name), || {
            let explained = self.rig.run(&["--json", "explain", &self.id]).json();
            (explained["state"] == state).then_some(explained)
        })
    }

    /// Attaches a real client, whose terminal is a pane of a second private server.
    pub fn attach(&self, read_only: bool) -> Person<'a> {
        let rig = self.rig;
        let clients = || rig.tmux(&["list-clients"]).lines().count();
        let before = clients();
        let height: u32 = self.format("#{window_height}").parse().unwrap();
        let (width, height) = (self.format("#{window_width}"), (height + 1).to_string());
        let mut command =
            vec!["new-session", "-d", "-P", "-F", "#{pane_id}", "-x", &width, "-y", &height];
        command.extend(["env", "-u", "TMUX", "tmux", "-u", "-S", rig.socket.to_str().unwrap()]);
        command.extend(["attach-session", "-t", &self.id]);
        command.extend(read_only.then_some("-r"));
        let terminal = rig.tmux_at(&rig.path("outer"), &command).stdout;
        until("the client to attach", || clients() > before);
        let terminal = String::from_utf8(terminal).unwrap().trim().to_owned();
        Person { rig, terminal }
    }
}

pub struct Person<'a> {
    rig: &'a Rig,
    terminal: String,
}

impl Person<'_> {
    pub fn types(&self, text: &str) {
        self.outer(&["send-keys", "-l", "-t", &self.terminal, "--", text]);
    }

    /// What the person sees, the status line included.
    pub fn sees(&self) -> String {
        self.outer(&["capture-pane", "-p", "-t", &self.terminal])
    }

    fn outer(&self, arguments: &[&str]) -> String {
        let output = self.rig.tmux_at(&self.rig.path("outer"), arguments);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}
