//! Finds which tmux server a command means, and which pane the command runs in.

use std::env;
use std::path::{Path, PathBuf};

use crate::api::CallerPane;
use crate::api::selection::CallerProcess;
use crate::config::canonical_socket;
use crate::model::Environment;

/// Returns the tmux server's socket, chosen as tmux does: `-S`, `-L`, `$TMUX`, then the default.
pub fn socket(name: Option<&str>, path: Option<&Path>) -> PathBuf {
    let named = |name: &str| {
        let root = env::var_os("TMUX_TMPDIR").filter(|dir| Path::new(dir).is_dir());
        let uid = rustix::process::getuid().as_raw();
        Path::new(&root.unwrap_or("/tmp".into())).join(format!("tmux-{uid}/{name}"))
    };
    let chosen = path.map(Path::to_owned).or_else(|| name.map(named));
    canonical_socket(
        chosen.or_else(|| Some(enclosing_server()?.0)).unwrap_or_else(|| named("default")),
    )
}

pub fn caller() -> Option<CallerPane> {
    let (socket, server_pid) = enclosing_server()?;
    Some(CallerPane {
        socket: canonical_socket(socket),
        server_pid,
        pane: env::var("TMUX_PANE").ok()?.parse().ok()?,
    })
}

pub fn caller_process() -> CallerProcess {
    CallerProcess {
        pid: std::process::id().cast_signed(),
        pane: caller(),
        env: Environment::current(),
    }
}

/// Whether this command runs under that tmux server, in a pane or from a key binding.
pub fn is_inside(socket: &Path) -> bool {
    enclosing_server()
        .is_some_and(|(enclosing_server, _)| canonical_socket(enclosing_server) == socket)
}

/// Returns the socket and the server's pid from `$TMUX`, which is `SOCKET,PID,SESSION`.
fn enclosing_server() -> Option<(PathBuf, i32)> {
    let value = env::var("TMUX").ok()?;
    let mut fields = value.rsplitn(3, ',').skip(1);
    let pid = fields.next()?.parse().ok()?;
    Some((fields.next()?.into(), pid))
}
