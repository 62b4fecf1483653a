//! Named points at which a test can pause or kill the daemon.
//!
//! With the `test-hooks` feature, `$ACKMUX_TEST_HOOKS` names a folder. A file `POINT.kill` in that
//! folder kills the process once, and `POINT.panic` panics once. A file `POINT.pause` is renamed to
//! `POINT.paused`, and the task then waits until the test removes that file.

use rustix::process::{Signal, getpid, kill_process};

/// Reads an environment variable that a test has set. Always returns `None` without the
/// `test-hooks` feature.
pub fn variable(name: &str) -> Option<std::ffi::OsString> {
    cfg!(feature = "test-hooks").then(|| std::env::var_os(name)).flatten()
}

pub async fn at(point: impl std::fmt::Display) {
    let Some(dir) = variable("ACKMUX_TEST_HOOKS") else {
        return;
    };
    let file = |suffix| std::path::Path::new(&dir).join(format!("{point}.{suffix}"));
    if std::fs::remove_file(file("kill")).is_ok() {
        kill_process(getpid(), Signal::KILL).expect("a process can kill itself");
    }
    assert!(std::fs::remove_file(file("panic")).is_err(), "a test has asked for a panic");
    let paused = file("paused");
    if std::fs::rename(file("pause"), &paused).is_ok() {
        while paused.exists() {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    }
}
