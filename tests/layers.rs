//! Holds the layers that `docs/architecture.md` describes.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// A module may use only the modules in earlier rows. Modules in one row never use each other.
const LAYERS: &[&[&str]] = &[
    &["model"],
    &["config", "retry", "hooks"],
    &["tmux", "process", "store", "file_events", "http_client", "listener"],
    &["git", "llm", "ntfy", "markup"],
    &["agent"],
    &["runtime"],
    &["watch", "drift", "history"],
    &["delivery"],
    &["session"],
    &["job", "health", "notify", "tickets", "fleet", "diff_stats", "schedule", "api"],
    &["merge"],
    &["service"],
    &["http", "chat", "push"],
    &["daemon"],
    &["mcp", "dashboard"],
    &["cli"],
];

const CLIENT: &[&str] = &["model", "config", "retry", "hooks", "api"];

/// Stricter limits: the files under a path may use only these modules. The longest path that matches counts.
const ONLY: &[(&str, &[&str])] = &[
    ("api/", &["model", "config", "hooks", "process"]),
    ("http/", &["model", "config", "listener", "markup", "runtime", "api", "service"]),
    ("mcp/", CLIENT),
    ("dashboard/", &["model", "config", "retry", "hooks", "markup", "api"]),
    ("cli/", CLIENT),
    // The decisions of a delivery have no I/O, so that a simulation can run them.
    ("delivery/machine.rs", &["model", "agent"]),
    ("delivery/state.rs", &["model", "agent"]),
    ("delivery/matcher/", &["model", "agent"]),
];

/// The commands that must work without the daemon, or that run one of the other front ends.
const UNLIMITED: &[&str] = &[
    "cli/mod.rs",
    "cli/attach.rs",
    "cli/config.rs",
    "cli/daemon.rs",
    "cli/diff.rs",
    "cli/doctor.rs",
    "cli/profile.rs",
    "cli/versions.rs",
];

/// Each of these libraries is used only under these paths.
const LIBRARIES: &[(&str, &[&str])] = &[
    // An agent may keep its transcripts in a database of its own, and Messages has one too.
    ("rusqlite", &["store/", "agent/transcript/sqlite/", "chat/imessage/"]),
    ("async_nats", &["fleet/"]),
    ("axum", &["http/", "listener.rs", "tickets/webhook.rs"]),
    ("rmcp", &["mcp/"]),
];

/// Returns each source file's path under `src/`, and its code without the comments.
fn sources() -> Vec<(String, String)> {
    fn files(dir: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned(), code.join("\n"))
    };
    let is_module = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "rs")
            && !["lib.rs", "main.rs"].iter().any(|name| *path == root.join(name))
    };
    files(&root).into_iter().filter(is_module).map(read).collect()
}

fn row(module: &str) -> Option<usize> {
    LAYERS.iter().position(|row| row.contains(&module))
}

/// Returns a line for each rule that one file breaks.
fn breaches(path: &str, code: &str) -> Vec<String> {
    let module = path.split(['/', '.']).next().unwrap();
    let Some(own_row) = row(module) else {
        return vec![format!("{path}: add `{module}` to a layer")];
    };
    let limit =
        ONLY.iter().filter(|(prefix, _)| path.starts_with(prefix) && !UNLIMITED.contains(&path));
    let limit = limit.max_by_key(|(prefix, _)| prefix.len());
    let mut found = Vec::new();
    for used in Regex::new(r"\bcrate::(\w+|\{)").unwrap().captures_iter(code) {
        let used = &used[1];
        let is_below = row(used).is_some_and(|row| row < own_row);
        let is_within_limit = limit.is_none_or(|(_, modules)| modules.contains(&used));
        // Above `session/`, code reaches tmux only through that module.
        let skips_session =
            used == "tmux" && Some(own_row) > row("session") && !UNLIMITED.contains(&path);
        if used != module && (!is_below || !is_within_limit || skips_session) {
            found.push(format!("{path} may not use crate::{used}"));
        }
    }
    // This many `super`s lead to the crate's root, and so around the check above.
    let depth = path.matches('/').count() + usize::from(!path.ends_with("mod.rs"));
    let outside_tests = code.split("#[cfg(test)]").next().unwrap();
    if outside_tests.contains(&"super::".repeat(depth)) {
        found.push(format!("{path} reaches another module through `super`; write `crate::`"));
    }
    for (library, places) in LIBRARIES {
        if code.contains(&format!("{library}::"))
            && !places.iter().any(|place| path.starts_with(place))
        {
            found.push(format!("{path} may not use {library}"));
        }
    }
    if ["model", "config"].contains(&module) && code.contains("tokio::") {
        found.push(format!("{path} may not use tokio"));
    }
    found
}

#[test]
fn each_module_uses_only_the_layers_below_it() {
    let sources = sources();
    for module in LAYERS.iter().copied().flatten() {
        assert!(
            sources.iter().any(|(path, _)| path.starts_with(module)),
            "there is no module {module}"
        );
    }
    let found: Vec<_> = sources.iter().flat_map(|(path, code)| breaches(path, code)).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn each_kind_of_breach_is_found() {
    for (path, code) in [
        ("store/jobs.rs", "use crate::session::Directory;"),
        ("job/mod.rs", "crate::health::submission()"),
        ("job/mod.rs", "use crate::{model, cli};"),
        ("job/steps.rs", "use super::super::cli;"),
        ("service/send.rs", "use crate::tmux::Tmux;"),
        ("service/send.rs", "use axum::Json;"),
        ("cli/send.rs", "use crate::store::Store;"),
        ("delivery/machine.rs", "use crate::store::Store;"),
        ("model/job.rs", "tokio::spawn(work)"),
        ("unheard_of.rs", ""),
    ] {
        assert_eq!(breaches(path, code).len(), 1, "{path}: {code}");
    }
}
