//! Claude Code's files: `sessions/PID.json` for its status, and `projects/FOLDER/ID.jsonl` for
//! each conversation.

mod record;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use serde::Deserialize;

use super::{Activity, Entry, Place, Position, Record, Status, Transcript, lines};
use crate::model::{ProcessId, Session};
use crate::process::{self, Liveness, Process};

pub fn root(process: &Process) -> Option<PathBuf> {
    let default = || Some(process.path_variable("HOME")?.join(".claude"));
    process.path_variable("CLAUDE_CONFIG_DIR").or_else(default)
}

pub fn is_kept_by(process: &Process) -> bool {
    root(process).is_some_and(|root| StatusFile::of(&root, process.id).is_some())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StatusFile {
    pid: i32,
    proc_start: String,
    session_id: String,
    status: Option<String>,
    waiting_for: Option<String>,
    status_updated_at: Option<i64>,
    job_id: Option<String>,
    /// Set once the conversation has moved to a background process, which the pane then shows.
    parked_job_id: Option<String>,
}

impl StatusFile {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    fn process(&self) -> Option<ProcessId> {
        let (pid, start) = (self.pid, self.proc_start.parse().ok()?);
        Some(ProcessId { pid, start })
    }

    fn of(root: &Path, process: ProcessId) -> Option<Self> {
        let file = Self::read(&root.join(format!("sessions/{}.json", process.pid)))?;
        (file.process() == Some(process)).then_some(file)
    }

    fn all(root: &Path) -> impl Iterator<Item = Self> {
        files(&root.join("sessions"), "json").filter_map(|path| Self::read(&path))
    }
}

fn files(dir: &Path, extension: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| path.extension().is_some_and(|found| found == extension))
}

pub struct Claude {
    root: PathBuf,
    process: ProcessId,
    /// Where conversations of the agent's folder most likely are.
    project: PathBuf,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    paths: HashMap<String, PathBuf>,
    /// The last conversation that the status file named. It is gone while it is being rewritten,
    /// and once the agent has quit.
    conversation: Option<String>,
}

impl Claude {
    pub fn new(session: &Session) -> Option<Self> {
        let root = session.records.clone()?;
        let mangle = |unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii_alphanumeric() => char::from(byte),
            _ => '-',
        };
        let name: String = session.folder.to_string_lossy().encode_utf16().map(mangle).collect();
        Some(Self {
            project: root.join("projects").join(name),
            root,
            process: session.process,
            memory: Mutex::default(),
        })
    }

    fn memory(&self) -> std::sync::MutexGuard<'_, Memory> {
        self.memory.lock().expect("no panic holds this lock")
    }

    fn status_file(&self) -> Option<StatusFile> {
        // A launcher that was detected before it had started the agent is the agent's parent.
        let of_child = || {
            let job = Process::foreground(self.process.pid);
            job.iter().find_map(|process| StatusFile::of(&self.root, process.id))
        };
        let mut file = StatusFile::of(&self.root, self.process).or_else(of_child)?;
        if file.parked_job_id.is_some() {
            file = StatusFile::all(&self.root)
                .find(|job| job.job_id == file.parked_job_id && is_live(job))?;
        }
        self.memory().conversation = Some(file.session_id.clone());
        Some(file)
    }

    fn has_named(&self, conversation: &str) -> bool {
        self.memory().conversation.as_deref() == Some(conversation)
    }

    /// The conversation that the agent has named, or else all of its folder that no other
    /// running agent has.
    fn candidates(&self) -> Vec<String> {
        if let Some(conversation) = self.conversation() {
            return vec![conversation];
        } else if process::liveness(self.process) == Liveness::Dead {
            return Vec::new();
        }
        let live = StatusFile::all(&self.root).filter(is_live);
        let taken: Vec<_> = live.map(|file| file.session_id).collect();
        let id = |path: PathBuf| Some(path.file_stem()?.to_str()?.to_owned());
        let ids = files(&self.project, "jsonl").filter_map(id);
        ids.filter(|id| !taken.contains(id)).collect()
    }

    /// Looks in every project, since a long or linked folder's name is not as we would guess it.
    fn path(&self, conversation: &str) -> Option<PathBuf> {
        let known = self.memory().paths.get(conversation).cloned();
        known.filter(|path| path.exists()).or_else(|| {
            let projects = fs::read_dir(self.root.join("projects")).into_iter().flatten();
            let dirs =
                [self.project.clone()].into_iter().chain(projects.flatten().map(|dir| dir.path()));
            let path =
                dirs.map(|dir| dir.join(format!("{conversation}.jsonl"))).find(|p| p.exists())?;
            self.memory().paths.insert(conversation.to_owned(), path.clone());
            Some(path)
        })
    }
}

fn is_live(file: &StatusFile) -> bool {
    file.process().is_some_and(|id| process::liveness(id) != Liveness::Dead)
}

impl Transcript for Claude {
    fn status(&self) -> Option<Status> {
        let file = self.status_file()?;
        let activity = match file.status?.as_str() {
            // `shell` is idle with a background command still running.
            "idle" | "shell" => Activity::Idle,
            "busy" => Activity::Busy,
            "waiting" => Activity::Waiting { on: file.waiting_for.unwrap_or_default() },
            other => Activity::Other(other.to_owned()),
        };
        let stamp = file.status_updated_at.unwrap_or_default();
        Some(Status { activity, stamp })
    }

    fn conversation(&self) -> Option<String> {
        self.status_file();
        self.memory().conversation.clone()
    }

    fn tip(&self) -> Position {
        let end = |id: String| {
            let size = self.path(&id).and_then(|path| path.metadata().ok());
            let (offset, named) = (size.map_or(0, |metadata| metadata.len()), self.has_named(&id));
            (id, Place { offset, named })
        };
        Position(self.candidates().into_iter().map(end).collect())
    }

    fn read(&self, position: &mut Position, each: &mut dyn FnMut(Entry)) -> io::Result<()> {
        let present = self.candidates();
        if self.memory().conversation.is_some() {
            // What was only a candidate is some other agent's, now that this one has named its own.
            position.0.retain(|id, place| place.named || present.contains(id));
        }
        let earlier = position.0.keys().filter(|id| !present.contains(id)).cloned();
        for conversation in earlier.chain(present.clone()).collect::<Vec<_>>() {
            let Place { offset, named } = position.0.entry(conversation.clone()).or_default();
            *named |= self.has_named(&conversation);
            let Some(path) = self.path(&conversation) else {
                continue;
            };
            lines::forwards(&path, offset, |offset, line| {
                let Some(line) = record::Line::parse(line) else {
                    return;
                };
                let key = line.uuid.clone().unwrap_or_else(|| format!("{conversation}:{offset}"));
                for record in line.records() {
                    each(Entry {
                        conversation: conversation.clone(),
                        key: key.clone(),
                        at: line.at(),
                        record,
                    });
                }
            })?;
        }
        Ok(())
    }

    fn last_reply(&self) -> io::Result<Option<String>> {
        let Some(path) = self.location() else {
            return Ok(None);
        };
        let mut answer: Option<(String, String)> = None;
        lines::backwards(&path, |line| {
            for record in record::Line::parse(line).iter().flat_map(record::Line::records) {
                match (record, &mut answer) {
                    (Record::Answer { text, .. }, _) if text.is_empty() => {}
                    (Record::Answer { id, text, .. }, None) => answer = Some((id, text)),
                    (Record::Answer { id, text, .. }, Some((same, rest))) if id == *same => {
                        *rest = format!("{text}\n\n{rest}");
                    }
                    (Record::Answer { .. } | Record::Prompt { .. }, Some(_)) => {
                        return ControlFlow::Break(());
                    }
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(answer.map(|(_, text)| text))
    }

    fn location(&self) -> Option<PathBuf> {
        self.path(&self.conversation()?)
    }
}
