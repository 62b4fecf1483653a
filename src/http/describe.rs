//! A session as front ends see it.

use super::App;
use crate::api::{Parentage, SessionInfo};
use crate::model::{Charter, InputState, Notice, Result, SessionId, SessionState};
use crate::store::SessionRow;

impl App {
    pub(super) fn info(&self, id: SessionId) -> Result<SessionInfo> {
        Ok(self.describe(self.sessions.row(id)?, &self.sessions.store().unseen_notices()?))
    }

    pub(super) fn describe(&self, row: SessionRow, notices: &[Notice]) -> SessionInfo {
        let sight = self.sessions.watcher.get(row.id).map(|watched| watched.sight());
        let sight = sight.as_deref();
        let input = match sight.and_then(|sight| sight.reading.input.as_ref()) {
            None => InputState::NotVisible,
            Some(input) if input.empty => InputState::Empty,
            Some(_) if row.sending => InputState::Ours,
            Some(_) => InputState::Draft,
        };
        let charter = row.charter.as_ref();
        let tmux_session = sight.and_then(|sight| Some(sight.pane.as_ref()?.session.clone()));
        let resuming = sight.is_none() && is_resuming(&row);
        SessionInfo {
            state: sight.map_or(
                if resuming { SessionState::Starting } else { SessionState::Exited },
                |sight| sight.state,
            ),
            input,
            dialog: sight.and_then(|sight| sight.dialog.clone()),
            limit: sight.and_then(|sight| sight.limit),
            attach: tmux_session.as_ref().map(|name| row.session.pane.attach_command(name)),
            tmux_session,
            reason: charter
                .filter(|_| sight.is_none())
                .map(Charter::awaits)
                .or(row.waiting)
                .filter(|_| row.pending > 0),
            notices: notices
                .iter()
                .filter(|notice| notice.session_id == Some(row.id))
                .cloned()
                .collect(),
            origin: charter.map(|charter| {
                if charter.site.is_some() { Parentage::Spawned } else { Parentage::Adopted }
            }),
            course: charter.map(|charter| charter.course),
            protected: charter.is_some_and(|charter| charter.protected),
            worktree: charter.and_then(|charter| Some(charter.worktree()?.path.clone())),
            id: row.id,
            name: row.name,
            agent: row.session.profile,
            since: row.since,
            pane: row.session.pane.id,
            socket: row.session.pane.socket,
            pid: row.session.process.pid,
            folder: row.session.folder,
            queued: row.pending,
            host: None,
            location: row.location,
        }
    }
}

/// Whether a session whose agent has exited is on its way back.
pub fn is_resuming(row: &SessionRow) -> bool {
    row.pending > 0 && row.charter.as_ref().is_some_and(Charter::resumes_by_itself)
}
