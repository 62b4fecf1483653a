//! Named points at which a test can pause or kill the daemon.
//!
//! With the `test-hooks` feature, `$ACKMUX_TEST_HOOKS` names a folder. A file `POINT.kill` there
//! kills the daemon once. A file `POINT.pause` is renamed to `POINT.paused`, and holds the task
//! until the test removes it.

#[cfg(not(feature = "test-hooks"))]
pub async fn at(_point: impl std::fmt::Display) {}

#[cfg(feature = "test-hooks")]
pub async fn at(point: impl std::fmt::Display) {
    use rustix::process::{Signal, getpid, kill_process};

    let Some(dir) = std::env::var_os("ACKMUX_TEST_HOOKS") else {
        return;
    };
    let file = |ending| std::path::Path::new(&dir).join(format!("{point}.{ending}"));
    if std::fs::remove_file(file("kill")).is_ok() {
        kill_process(getpid(), Signal::KILL).expect("a process can kill itself");
    }
    let paused = file("paused");
    if std::fs::rename(file("pause"), &paused).is_ok() {
        while paused.exists() {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
    }
}
