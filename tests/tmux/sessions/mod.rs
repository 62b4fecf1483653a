//! The life cycle, with the stand-in agent.

mod adopt;
mod attach;
mod names;
mod removal;
mod rename;
mod resume;
mod spawn;
mod stop;
mod worktrees;

use std::path::Path;

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, Running, until_some};

pub const TRUST: &str = "Yes, I trust this folder";

pub fn trust_dialog() -> Fault {
    Fault::Dialog(Step::Now, Menu::list("Trust this folder?", &["No, exit", TRUST]))
}

/// The words of a process's `cmdline` or `environ`.
pub fn proc_words(pid: i32, file: &str) -> Vec<String> {
    let bytes = std::fs::read(format!("/proc/{pid}/{file}")).unwrap();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

pub fn names(rig: &Rig) -> Vec<String> {
    let all = rig.json(0, &["list"]);
    all.as_array()
        .unwrap()
        .iter()
        .map(|session| session["name"].as_str().unwrap().to_owned())
        .collect()
}

pub fn await_pid(file: &Path) -> i32 {
    until_some("a pid", || std::fs::read_to_string(file).ok()?.strip_suffix('\n')?.parse().ok())
}

pub fn git(rig: &Rig, folder: &Path, line: &str) -> String {
    let mut git = rig.program("git");
    git.current_dir(folder)
        .args(["-c", "user.name=t", "-c", "user.email=t@example.com"])
        .args(line.split(' '));
    Running(git.spawn().unwrap()).finish().exits(0).stdout.trim().to_owned()
}
