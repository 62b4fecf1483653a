//! Which tmux server is meant, and which pane the command runs in.

use std::env;
use std::path::{Path, PathBuf};

use crate::api::CallerPane;
use crate::config::canonical_socket;

/// As in tmux: `-S`, then `-L`, then `$TMUX`, then the default.
pub fn socket(name: Option<&str>, path: Option<&Path>) -> PathBuf {
    let named = |name: &str| {
        let root = env::var_os("TMUX_TMPDIR").filter(|dir| Path::new(dir).is_dir());
        let uid = rustix::process::getuid().as_raw();
        Path::new(&root.unwrap_or("/tmp".into())).join(format!("tmux-{uid}/{name}"))
    };
    let chosen = path.map(Path::to_owned).or_else(|| name.map(named));
    canonical_socket(chosen.or_else(|| Some(enclosing()?.0)).unwrap_or_else(|| named("default")))
}

pub fn caller() -> Option<CallerPane> {
    let (socket, server_pid) = enclosing()?;
    Some(CallerPane {
        socket: canonical_socket(socket),
        server_pid,
        pane: env::var("TMUX_PANE").ok()?.parse().ok()?,
    })
}

/// Whether this runs under that server, in a pane or from a key binding.
pub fn is_inside(socket: &Path) -> bool {
    enclosing().is_some_and(|(enclosing, _)| canonical_socket(enclosing) == socket)
}

/// `$TMUX` is the socket, the server's pid and the session's number.
fn enclosing() -> Option<(PathBuf, i32)> {
    let value = env::var("TMUX").ok()?;
    let mut fields = value.rsplitn(3, ',').skip(1);
    let pid = fields.next()?.parse().ok()?;
    Some((fields.next()?.into(), pid))
}
