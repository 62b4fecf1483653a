//! Describing a session for the front ends.

use super::Service;
use crate::api::{SessionInfo, SessionOrigin};
use crate::model::{InputState, NamedSession, Notice, Result, SessionId, SessionState, Worktree};
use crate::store::SessionRow;

impl Service {
    pub(super) fn session_info(&self, id: SessionId) -> Result<SessionInfo> {
        Ok(self.describe(self.store().require_session(id)?, &self.store().unseen_notices()?))
    }

    pub(super) fn describe(&self, row: SessionRow, notices: &[Notice]) -> SessionInfo {
        let snapshot = self.watcher.get(row.id).map(|live| live.latest());
        let snapshot = snapshot.as_deref();
        let input = match snapshot.and_then(|snapshot| snapshot.parsed.input.as_ref()) {
            None => InputState::NotVisible,
            Some(input) if input.empty => InputState::Empty,
            Some(_) if row.sending => InputState::Ours,
            Some(_) => InputState::Draft,
        };
        let named_session = row.named_session.as_ref();
        let worktree = named_session.and_then(NamedSession::worktree);
        let tmux_session =
            snapshot.and_then(|snapshot| Some(snapshot.pane.as_ref()?.session.clone()));
        let resuming = snapshot.is_none() && is_resuming(&row);
        let title = || {
            let pane = snapshot?.pane.as_ref().filter(|_| row.run.records.is_none())?;
            // tmux gives a new pane the machine's name as its title.
            let is_default = rustix::system::uname().nodename().to_bytes() == pane.title.as_bytes();
            Some(pane.title.clone()).filter(|title| !title.is_empty() && !is_default)
        };
        SessionInfo {
            topic: row.topic.clone().or_else(title),
            usage: self.history.summary(&row),
            unread: row.unread,
            finished_at: row.finished_at,
            state: snapshot.map_or(
                if resuming { SessionState::Starting } else { SessionState::Exited },
                |snapshot| snapshot.state,
            ),
            input,
            dialog: snapshot.and_then(|snapshot| snapshot.dialog.clone()),
            limit: snapshot.and_then(|snapshot| snapshot.limit),
            attach: tmux_session.as_ref().map(|name| row.run.pane.attach_command(name)),
            tmux_session,
            reason: named_session
                .filter(|_| snapshot.is_none())
                .map(NamedSession::wait_reason)
                .or(row.waiting)
                .filter(|_| row.pending > 0),
            notices: notices
                .iter()
                .filter(|notice| notice.session_id == Some(row.id))
                .cloned()
                .collect(),
            named_by: named_session.map(|named_session| {
                if named_session.site.is_some() {
                    SessionOrigin::Spawned
                } else {
                    SessionOrigin::Adopted
                }
            }),
            lifecycle: named_session.map(|named_session| named_session.lifecycle),
            protected: named_session.is_some_and(|named_session| named_session.protected),
            worktree: worktree.map(|worktree| worktree.path.clone()),
            branch: worktree.map(|worktree| worktree.branch.clone()),
            base: worktree.and_then(Worktree::base_name).map(str::to_owned),
            changes: self.diff_stats.latest(row.id),
            id: row.id,
            name: row.name,
            agent: row.run.profile,
            since: row.since,
            pane: row.run.pane.id,
            socket: row.run.pane.socket,
            pid: row.run.process.pid,
            folder: row.run.folder,
            queued: row.pending,
            host: None,
            location: row.location,
            tags: row.tags,
        }
    }
}

/// Returns whether a queued message is about to start the session's agent again.
pub fn is_resuming(row: &SessionRow) -> bool {
    row.pending > 0 && row.named_session.as_ref().is_some_and(NamedSession::resumes_by_itself)
}
