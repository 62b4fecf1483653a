//! The stand-in's files: Claude Code's status file and transcript, and its own log of the truth.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};
use testbed::fault::Truth;

pub struct Records {
    truth: PathBuf,
    transcript: PathBuf,
    status_file: Option<PathBuf>,
    identity: Value,
    status: &'static str,
    /// Records that have not been written yet, while they are held.
    held: Option<Vec<Value>>,
    pub new_format: bool,
}

impl Records {
    pub fn new(home: &Path, status: bool, resumed: Option<String>) -> io::Result<Self> {
        let root =
            std::env::var_os("CLAUDE_CONFIG_DIR").map_or(home.join(".claude"), PathBuf::from);
        let folder = std::env::current_dir()?
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let (project, sessions) = (root.join("projects").join(folder), root.join("sessions"));
        fs::create_dir_all(&project)?;
        fs::create_dir_all(&sessions)?;
        let pid = std::process::id();
        // ackmux reads `procStart` only on Linux, and other systems have no /proc.
        let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
        let start = stat.rsplit(") ").next().and_then(|fields| fields.split(' ').nth(19));
        let id = resumed.unwrap_or(format!("stand-in-{pid}"));
        Ok(Self {
            truth: home.join("truth.jsonl"),
            transcript: project.join(format!("{id}.jsonl")),
            status_file: status.then(|| sessions.join(format!("{pid}.json"))),
            identity: json!({"pid": pid, "procStart": start, "sessionId": id}),
            status: "",
            held: None,
            new_format: false,
        })
    }

    pub fn truth(&self, truth: &Truth) -> io::Result<()> {
        append(&self.truth, &json!(truth))
    }

    pub fn set_status(&mut self, status: &'static str) -> io::Result<()> {
        let Some(file) = self.status_file.as_ref().filter(|_| status != self.status) else {
            return Ok(());
        };
        self.status = status;
        self.identity["status"] = json!(status);
        self.identity["statusUpdatedAt"] = json!(Timestamp::now().as_millisecond());
        let fresh = file.with_extension("new");
        fs::write(&fresh, self.identity.to_string())?;
        fs::rename(fresh, file)
    }

    pub fn hold(&mut self, hold: bool) -> io::Result<()> {
        let held = std::mem::replace(&mut self.held, hold.then(Vec::new));
        held.iter().flatten().try_for_each(|record| append(&self.transcript, record))
    }

    pub fn prompt(&mut self, text: &str) -> io::Result<()> {
        self.truth(&Truth::Prompt(text.to_owned()))?;
        self.add(json!({"type": "user", "origin": {"kind": "human"}, "message": {"content": text}}))
    }

    pub fn enqueue(&mut self, text: &str) -> io::Result<()> {
        self.add(json!({"type": "queue-operation", "operation": "enqueue", "content": text}))
    }

    pub fn answer(&mut self, text: &str) -> io::Result<()> {
        let content = json!([{"type": "text", "text": text}]);
        let id = Timestamp::now().to_string();
        let message = json!({"id": id, "content": content, "stop_reason": "end_turn"});
        self.add(json!({"type": "assistant", "message": message}))?;
        self.add(json!({"type": "system", "subtype": "turn_duration"}))
    }

    fn add(&mut self, mut record: Value) -> io::Result<()> {
        record["timestamp"] = json!(format!("{:.3}", Timestamp::now()));
        if self.new_format {
            record = json!({"version": 2, "entry": record});
        }
        match &mut self.held {
            Some(held) => held.push(record),
            None => append(&self.transcript, &record)?,
        }
        Ok(())
    }
}

fn append(path: &Path, line: &Value) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    file.write_all(format!("{line}\n").as_bytes())
}
