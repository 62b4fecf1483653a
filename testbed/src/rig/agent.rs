//! A real agent, offline: a scratch home, a dummy key, and the stand-in model server.

use std::fs;
use std::ops::Deref;

use serde_json::{Value, json};

use super::kinds::{Kind, Site};
use super::{Launch, Model, Pane, Rig, tool, until, until_some};

pub struct Agent<'a> {
    pane: Pane<'a>,
    pub model: Model,
    pub kind: &'static Kind,
    launch: Launch,
}

impl Rig {
    /// Starts an agent in a folder that it trusts, and waits for its box.
    pub fn agent(&self, kind: &'static Kind, launch: impl Into<Launch>) -> Agent<'_> {
        let agent = self.start_agent(kind, launch.into(), &json!({}), true);
        agent.await_text(kind.ready);
        agent
    }

    /// Returns at once, before it has drawn anything. `settings` go into its own settings file.
    pub fn start_agent(
        &self,
        kind: &'static Kind,
        mut launch: Launch,
        settings: &Value,
        trusted: bool,
    ) -> Agent<'_> {
        let model = self.set_up(kind, &mut launch, settings, trusted);
        let pane = start(self, kind, &launch, &model);
        // It ends with its model server, and a test may then start another on the same tmux server.
        self.tmux(&["set-option", "-s", "exit-empty", "off"]);
        Agent { pane, model, kind, launch }
    }

    /// Starts a model server, writes the agent's settings, and gives `launch` its home and variables.
    pub(super) fn set_up(
        &self,
        kind: &Kind,
        launch: &mut Launch,
        settings: &Value,
        trusted: bool,
    ) -> Model {
        let model = Model::start(self, &launch.name);
        let (home, folder) = self.folders(launch);
        let moved = launch.env.iter().find(|(name, _)| name == kind.records_variable);
        let (moved, folder) = (moved.map(|(_, dir)| dir.into()), folder.canonicalize().unwrap());
        let program = tool(kind.program);
        let path = self.search_path();
        let site = Site { program, home, moved, folder, path, url: model.url(), trusted, settings };
        let mut env = (kind.set_up)(&site);
        env.retain(|(name, _)| launch.env.iter().all(|(given, _)| given != name));
        let env = env.into_iter();
        launch.env.extend(env.map(|(name, value)| (name.to_owned(), value)));
        launch.home = Some(site.home);
        model
    }
}

pub(super) fn start<'a>(rig: &'a Rig, kind: &Kind, launch: &Launch, model: &Model) -> Pane<'a> {
    let program = tool(kind.program);
    rig.launch(launch, &model.jail(), &[&[program.to_str().unwrap()], kind.arguments].concat())
}

impl<'a> Deref for Agent<'a> {
    type Target = Pane<'a>;

    fn deref(&self) -> &Pane<'a> {
        &self.pane
    }
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let screen =
                self.rig.tmux_at(&self.rig.socket, &["capture-pane", "-p", "-t", &self.id]);
            eprintln!("--- {}\n{}", self.name, String::from_utf8_lossy(&screen.stdout).trim_end());
            eprintln!("{}", self.rig.run(&["explain", &self.id]).stdout);
        }
    }
}

impl<'a> Agent<'a> {
    /// A second pane with the same home, folder and model server.
    pub fn neighbour(&self, name: &str) -> Pane<'a> {
        self.neighbour_with(name, self.kind, &[])
    }

    /// The same with more arguments, or with another release of the agent.
    pub fn neighbour_with(&self, name: &str, kind: &Kind, arguments: &[&str]) -> Pane<'a> {
        let launch = Launch { name: name.to_owned(), ..self.launch.clone() };
        let launch = arguments.iter().fold(launch, |launch, argument| launch.arg(argument));
        let pane = start(self.pane.rig, kind, &launch, &self.model);
        pane.await_text(kind.ready);
        pane
    }

    /// The process that reads the terminal, under any launchers.
    pub fn reader(&self) -> i32 {
        let link = |pid: i32, name| fs::read_link(format!("/proc/{pid}/{name}")).ok();
        // Between its fork and its exec, any helper such as git looks like a copy of its parent,
        // but has only one thread.
        let has_threads = |pid: i32| {
            fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|threads| threads.count() > 1)
        };
        let relaunched = |parent, child| {
            link(parent, "exe").is_some_and(|program| program.ends_with("node"))
                && has_threads(child)
                && link(child, "fd/0") == link(parent, "fd/0")
                && link(child, "exe")
                    .is_some_and(|exe| exe.ends_with("node") || exe.ends_with(self.kind.profile))
        };
        let child = |&pid: &i32| {
            let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
            children.split(' ').flat_map(str::parse).find(|&child| relaunched(pid, child))
        };
        let outermost = self.await_state("idle")["pid"].as_i64().map(|pid| pid as i32);
        std::iter::successors(outermost, child).last().unwrap()
    }

    pub fn prompts(&self) -> Vec<String> {
        self.model.prompts()
    }

    /// Waits until the model has had `count` prompts.
    #[track_caller]
    pub fn await_prompts(&self, count: usize) -> Vec<String> {
        until_some("the model's requests", || Some(self.prompts()).filter(|all| all.len() >= count))
    }

    /// How often the model has been given `text`, as a prompt or in mid-turn.
    pub fn heard(&self, text: &str) -> usize {
        let requests = self.model.requests();
        requests.iter().flat_map(|request| &request.all).filter(|said| said.contains(text)).count()
    }
}

impl Pane<'_> {
    /// Submits a line to an agent without ackmux, as a person would.
    #[track_caller]
    pub fn say(&self, line: &str) {
        let row = || self.cursor_row();
        let end = line.rsplit(' ').next().unwrap();
        let end = &end[end.len().saturating_sub(2)..];
        self.paste(line);
        until("the line", || row().contains(end));
        // An Enter that follows a paste too closely is a newline, or closes a list of completions.
        let mut before = String::new();
        until("a still box", || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            std::mem::replace(&mut before, row()) == before
        });
        self.keys("\r");
    }
}
