//! A network of loopback alone, on which the stand-in model server is all there is.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{Rig, Signal, built, json_lines, signal, until_some};
use crate::model::{Request, Served};

/// The model server, which also holds the network namespace open.
pub struct Model {
    server: Child,
    dir: PathBuf,
    port: String,
}

impl Model {
    pub(super) fn start(rig: &Rig, name: &str) -> Self {
        let mut command = rig.program("unshare");
        command.args(["-rn", "sh", "-c", r#"ip link set lo up && exec "$0" "$1""#]);
        Self::run(rig, name, command)
    }

    /// One on this machine's own loopback, for the daemon to call. No agent is given its address.
    pub fn for_daemon(rig: &Rig) -> Self {
        Self::run(rig, "for-daemon", rig.program("env"))
    }

    /// Has every request follow these directives, with `text` as the file `answer`.
    pub fn script(&self, directives: &str, text: &str) {
        fs::write(self.dir.join("answer"), text).unwrap();
        fs::write(self.dir.join("script"), directives).unwrap();
    }

    /// Has each prompt that holds `words` follow these directives, for prompts that ackmux writes.
    pub fn react_to(&self, words: &str, directives: &str) {
        let file = self.dir.join("reactions");
        let earlier = fs::read_to_string(&file).unwrap_or_default();
        fs::write(file, format!("{earlier}{words}\t{directives}\n")).unwrap();
    }

    /// Every request, whatever it was for.
    pub fn calls(&self) -> Vec<Request> {
        json_lines(&self.dir.join("requests.jsonl"))
    }

    /// The tokens of every streamed answer.
    pub fn served(&self) -> Vec<Served> {
        json_lines(&self.dir.join("served.jsonl"))
    }

    fn run(rig: &Rig, name: &str, mut command: Command) -> Self {
        let dir = rig.path(&format!("model-{name}"));
        fs::create_dir_all(&dir).unwrap();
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

    /// The folder with the log of requests, and the files that release a held answer.
    pub fn folder(&self) -> &Path {
        &self.dir
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The start of a command line that runs in its namespace.
    pub fn jail(&self) -> Vec<String> {
        let jail = format!("nsenter -t {} -U -n --preserve-credentials", self.server.id());
        jail.split(' ').map(str::to_owned).collect()
    }

    /// The requests of the conversation itself.
    pub fn requests(&self) -> Vec<Request> {
        let mut requests = self.calls();
        requests.retain(|request| request.turn);
        requests
    }

    /// What the user said to it, in order. An agent repeats a prompt that got no answer.
    pub fn prompts(&self) -> Vec<String> {
        let requests = self.requests().into_iter();
        requests
            .filter_map(|mut request| Some(request.prompts.pop()?.trim_end().to_owned()))
            .collect()
    }

    /// Takes a release back.
    pub fn hold(&self, name: &str) {
        fs::remove_file(self.dir.join(name)).unwrap();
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
            if ours.is_some() && network(pid) == ours {
                signal(pid, Signal::KILL);
            }
        }
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
