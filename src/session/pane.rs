//! Reads from and prints to a pane for the layers above, which may not use `tmux/` themselves.

use std::path::Path;

use crate::model::{PaneAddress, Result};
use crate::process::Process;
use crate::runtime::Context;
use crate::tmux::Clients;
use crate::watch::LiveSession;

/// Returns what the pane of an exited agent still shows, or `None` if the pane is gone.
pub async fn last_screen(live: &LiveSession) -> Result<Option<String>> {
    let tmux = live.tmux();
    let there = tmux
        .panes()
        .await
        .is_ok_and(|panes| panes.iter().any(|pane| pane.address == live.run.pane));
    Ok(if there { Some(tmux.last_screen(live.run.pane.id).await?) } else { None })
}

/// Shows a line to whoever is looking at a pane, if the pane still exists.
pub async fn show_line(context: &Context, address: &PaneAddress, line: &str) -> Result<()> {
    if !crate::process::exists(address.server_pid) {
        return Ok(());
    }
    let tmux = context.tmux(&address.socket);
    let panes = tmux.panes().await?;
    if !panes.iter().any(|pane| pane.address == *address && !pane.dead) {
        return Ok(());
    }
    let captures = tmux.capture(&[address.id]).await?;
    let Some((pane, _)) = captures.first() else {
        return Ok(());
    };
    tmux.flash(pane, line).await?;
    // Print only at a shell, because the line would garble any other program's screen.
    let at_shell = Process::innermost_job(address.pid).first().is_some_and(Process::is_shell);
    let agent = crate::agent::detect(&context.settings().profiles, address);
    if at_shell
        && agent.is_none()
        && !pane.alternate_screen
        && let Err(error) = pane.print(line)
    {
        tracing::warn!("cannot print a notice in {}: {error}", address.id);
    }
    Ok(())
}

/// Whether any client is attached to the agent's tmux session.
pub async fn is_attended(live: &LiveSession) -> Result<bool> {
    Ok(live.tmux().has_attached_client(live.run.pane.id).await?)
}

/// Returns how many clients a tmux server has, and the panes that people are looking at.
pub async fn clients(context: &Context, socket: &Path) -> Result<Clients> {
    Ok(context.tmux(socket).clients().await?)
}
