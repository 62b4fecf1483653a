//! A real NATS server on loopback, with TLS and an account for each host.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::rig::{Rig, tool, until};

/// Those of `docs/examples/nats.conf`.
pub const HOSTS: [&str; 3] = ["laptop", "box", "lab"];

pub struct Hub {
    dir: tempfile::TempDir,
    /// An address of its own, so that no other test takes its port while it is down.
    address: String,
    hosts: Vec<String>,
    server: Option<Child>,
}

pub fn password(host: &str) -> String {
    format!("sesame-of-{host}")
}

fn example() -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/examples/nats.conf"))
        .unwrap()
}

impl Default for Hub {
    /// With the configuration in the docs.
    fn default() -> Self {
        Self::new(&example(), HOSTS.map(str::to_owned).into())
    }
}

impl Hub {
    /// The same for any hosts.
    pub fn of(hosts: Vec<String>) -> Self {
        let account = |me: &String| {
            let import =
                |to| json!({"service": {"account": to, "subject": format!("ackmux.{to}.{me}.*")}});
            let account = json!({
                "jetstream": "enabled",
                "users": [{"user": me, "password": password(me)}],
                "exports": [{"service": format!("ackmux.{me}.*.*"), "account_token_position": 3}],
                "imports": hosts.iter().filter(|to| *to != me).map(import).collect::<Vec<_>>(),
            });
            format!("{me}: {account:#}\n")
        };
        let (example, accounts) = (example(), hosts.iter().map(account).collect::<String>());
        Self::new(
            &format!("{}accounts {{\n{accounts}}}\n", example.split("accounts {").next().unwrap()),
            hosts,
        )
    }

    fn new(configuration: &str, hosts: Vec<String>) -> Self {
        let dir = tempfile::Builder::new().prefix("ackmux-hub-").tempdir().unwrap();
        let ip = format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        fs::write(dir.path().join("nats.conf"), configuration).unwrap();
        let mut openssl = Command::new("openssl");
        openssl.args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub -keyout key.pem -out cert.pem".split(' '));
        openssl.args([
            "-addext",
            &format!("subjectAltName=IP:{ip}"),
            "-addext",
            "basicConstraints=CA:FALSE",
        ]);
        assert!(openssl.current_dir(&dir).output().unwrap().status.success());
        let mut hub = Self { dir, address: format!("{ip}:14222"), hosts, server: None };
        hub.start();
        hub
    }

    pub fn url(&self) -> String {
        format!("tls://{}", self.address)
    }

    pub fn certificate(&self) -> PathBuf {
        self.dir.path().join("cert.pem")
    }

    pub fn pid(&self) -> i32 {
        self.server.as_ref().unwrap().id().cast_signed()
    }

    pub fn start(&mut self) {
        let mut server = Command::new(tool("nats-server"));
        server.env_clear().current_dir(&self.dir).args(["-c", "nats.conf"]).stderr(Stdio::null());
        server.envs([
            ("NATS_LISTEN", &*self.address),
            ("NATS_STORE", "data"),
            ("NATS_CERT", "cert.pem"),
            ("NATS_KEY", "key.pem"),
        ]);
        server.envs(
            self.hosts
                .iter()
                .map(|host| (format!("{}_PASSWORD", host.to_uppercase()), password(host))),
        );
        self.server = Some(server.spawn().unwrap());
        until("the NATS server", || TcpStream::connect(&self.address).is_ok());
    }

    /// With SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    /// Kills it, and removes all that it has stored.
    pub fn wipe(&mut self) {
        self.kill();
        fs::remove_dir_all(self.dir.path().join("data")).unwrap();
    }

    /// Gives a rig a `[fleet]` table, last in its settings, that accepts these hosts.
    pub fn enrol(&self, rig: &Rig, host: &str, accept: &[&str]) {
        fs::write(rig.path("password"), format!("{}\r\n", password(host))).unwrap();
        rig.settings(&format!(
            "[fleet]\nurl = '{}'\nhost = '{host}'\npassword_file = '~/password'\nca_file = {}\naccept = {}",
            self.url(),
            json!(self.certificate()),
            json!(accept)
        ));
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Rig {
    /// Starts the daemon if need be, and waits until it has a new connection.
    pub fn join(&self) {
        until("the connection", || {
            self.run(&["daemon", "start"]).exits(0);
            let events = self.events(&["--kind", "fleet.link"]);
            let started = self.json(0, &["daemon", "status"])["started_at"].take();
            let time =
                |at: &serde_json::Value| at.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
            events.last().is_some_and(|event| {
                event["outcome"] == "connected" && time(&event["at"]) >= time(&started)
            })
        });
    }
}
