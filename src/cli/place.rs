//! Which tmux server is meant, and which pane the command runs in.

use std::env;
use std::path::{Path, PathBuf};

use crate::api::Caller;

/// As in tmux: `-S`, then `-L`, then `$TMUX`, then the default.
pub fn socket(name: Option<&str>, path: Option<&Path>) -> PathBuf {
    let named = |name: &str| {
        let root = env::var_os("TMUX_TMPDIR").filter(|dir| Path::new(dir).is_dir());
        let uid = rustix::process::getuid().as_raw();
        Path::new(&root.unwrap_or("/tmp".into())).join(format!("tmux-{uid}/{name}"))
    };
    let chosen = path.map(Path::to_owned).or_else(|| name.map(named));
    canonical(chosen.or_else(|| Some(enclosing()?.0)).unwrap_or_else(|| named("default")))
}

pub fn caller() -> Option<Caller> {
    let (socket, server_pid) = enclosing()?;
    Some(Caller {
        socket: canonical(socket),
        server_pid,
        pane: env::var("TMUX_PANE").ok()?.parse().ok()?,
    })
}

/// Whether this runs under that server, in a pane or from a key binding.
pub fn is_inside(socket: &Path) -> bool {
    enclosing().is_some_and(|(enclosing, _)| canonical(enclosing) == socket)
}

/// `$TMUX` is the socket, the server's pid and the session's number.
fn enclosing() -> Option<(PathBuf, i32)> {
    let value = env::var("TMUX").ok()?;
    let mut fields = value.rsplitn(3, ',').skip(1);
    let pid = fields.next()?.parse().ok()?;
    Some((fields.next()?.into(), pid))
}

/// One server must have one name, or a pane could get two writers.
fn canonical(socket: PathBuf) -> PathBuf {
    let socket = std::path::absolute(&socket).unwrap_or(socket);
    // A server that a spawn is about to start has no socket yet, and may have no folder.
    let through = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(socket.strip_prefix(start).ok()?)
                .components()
                .collect(),
        )
    };
    socket.ancestors().find_map(through).unwrap_or(socket)
}
