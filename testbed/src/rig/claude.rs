//! The real Claude Code, offline: a scratch home, a dummy key, and a network of loopback alone,
//! on which the stand-in model server is all there is.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{Launch, Pane, Rig, Signal, built, json_lines, signal, tool, until, until_some};
use crate::model::Request;

const KEY_END: &str = "00000000000000000000";

/// The model server, which also holds the network namespace open.
pub struct Model {
    server: Child,
    dir: PathBuf,
    port: String,
}

impl Model {
    fn start(rig: &Rig, name: &str) -> Self {
        let dir = rig.path(&format!("model-{name}"));
        fs::create_dir_all(&dir).unwrap();
        let mut command = rig.program("unshare");
        command.args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$0" "$1""#]);
        command
            .arg(built("stand-in-model"))
            .arg(&dir)
            .stdout(Stdio::null())
            .stderr(Stdio::inherit());
        let mut server = command.spawn().expect("unshare is installed");
        let port = until_some("the model server", || {
            assert!(
                server.try_wait().unwrap().is_none(),
                "the tests need user and network namespaces"
            );
            Some(fs::read_to_string(dir.join("port")).ok()?.strip_suffix('\n')?.to_owned())
        });
        Self { server, dir, port }
    }

    /// The requests of the conversation itself.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests: Vec<Request> = json_lines(&self.dir.join("requests.jsonl"));
        requests.retain(|request| request.tools);
        requests
    }

    /// Lets `<<hold NAME>>` go on.
    pub fn release(&self, name: &str) {
        fs::write(self.dir.join(name), "").unwrap();
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // All that is in the namespace is ours, also what the agent has sent to the background.
        let network = |pid: i32| fs::read_link(format!("/proc/{pid}/ns/net")).ok();
        let ours = network(self.server.id().cast_signed())
            .filter(|ours| Some(ours) != network(std::process::id().cast_signed()).as_ref());
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            if ours.is_some() && network(pid) == ours && !std::thread::panicking() {
                signal(pid, Signal::KILL);
            }
        }
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

pub struct Claude<'a> {
    pane: Pane<'a>,
    pub model: Model,
    config: PathBuf,
}

impl Rig {
    /// Starts Claude Code in a folder that it trusts, and waits for its box.
    pub fn claude(&self, launch: impl Into<Launch>) -> Claude<'_> {
        self.claude_with(launch, &json!({}))
    }

    /// `settings` is its `settings.json`.
    pub fn claude_with(&self, launch: impl Into<Launch>, settings: &Value) -> Claude<'_> {
        let claude = self.start_claude(launch.into(), settings, true);
        claude.await_text("❯\u{a0}");
        claude.await_status("idle");
        claude
    }

    pub fn untrusting_claude(&self, launch: impl Into<Launch>) -> Claude<'_> {
        let claude = self.start_claude(launch.into(), &json!({}), false);
        claude.await_text("I trust this folder");
        claude
    }

    /// Returns at once, before it has drawn anything.
    pub fn start_claude(&self, launch: Launch, settings: &Value, trusted: bool) -> Claude<'_> {
        let model = Model::start(self, &launch.name);
        let (home, folder) = self.folders(&launch);
        let moved = launch.env.iter().find(|(name, _)| name == "CLAUDE_CONFIG_DIR");
        let moved = moved.map(|(_, dir)| PathBuf::from(dir));
        let config = moved.clone().unwrap_or(home.join(".claude"));
        let folder = folder.canonicalize().unwrap().display().to_string();
        let state = json!({
            "hasCompletedOnboarding": true,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [KEY_END]},
            "projects": {folder: {"hasTrustDialogAccepted": trusted}},
        });
        fs::create_dir_all(&config).unwrap();
        fs::write(moved.unwrap_or(home).join(".claude.json"), state.to_string()).unwrap();
        fs::write(config.join("settings.json"), settings.to_string()).unwrap();

        let launch = launch
            .env("ANTHROPIC_BASE_URL", &format!("http://127.0.0.1:{}", model.port))
            .env("ANTHROPIC_API_KEY", &format!("sk-ant-dummy-{KEY_END}"))
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let jail = format!("nsenter -t {} -U -n --preserve-credentials", model.server.id());
        let jail: Vec<_> = jail.split(' ').map(str::to_owned).collect();
        let program = tool("claude");
        let pane = self.launch(
            &launch,
            &jail,
            &[program.to_str().unwrap(), "--permission-mode", "manual"],
        );
        // It ends with its model server, and a test may then start another on the same tmux server.
        self.tmux(&["set-option", "-s", "exit-empty", "off"]);
        Claude { pane, model, config }
    }
}

impl<'a> Deref for Claude<'a> {
    type Target = Pane<'a>;

    fn deref(&self) -> &Pane<'a> {
        &self.pane
    }
}

impl Claude<'_> {
    /// What the user said to the model, in order. An agent repeats a prompt that got no answer.
    pub fn prompts(&self) -> Vec<String> {
        let requests = self.model.requests().into_iter();
        requests.filter_map(|mut request| request.prompts.pop()).collect()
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

    /// Its own status file.
    pub fn status(&self) -> Option<Value> {
        let files = fs::read_dir(self.config.join("sessions")).ok()?.flatten();
        let mut statuses = files
            .filter_map(|file| serde_json::from_slice::<Value>(&fs::read(file.path()).ok()?).ok());
        statuses.find(|status| status["kind"] == "interactive")
    }

    #[track_caller]
    pub fn await_status(&self, word: &str) {
        until(&format!("Claude to be {word}"), || {
            self.status().is_some_and(|status| status["status"] == word)
        });
    }

    pub fn transcript(&self) -> Option<PathBuf> {
        let name = format!("{}.jsonl", self.status()?["sessionId"].as_str()?);
        let projects = fs::read_dir(self.config.join("projects")).ok()?.flatten();
        projects.map(|project| project.path().join(&name)).find(|path| path.exists())
    }

    /// Submits a line without ackmux, as a person would.
    #[track_caller]
    pub fn say(&self, line: &str) {
        self.paste(&format!("{line} "));
        let start: String = line.chars().take(12).collect();
        self.await_text(&format!("❯\u{a0}{start}"));
        self.keys("\r");
    }
}
