//! Storing a new message.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::locate::{Located, Lookup, PaneCache};
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::{Caller, CallerPane, SendMessage, Target};
use crate::model::text::clean;
use crate::model::{
    AttachedFile, ErrorKind, Message, MessageId, Origin, Receipt, Result, SendOptions, SessionId,
    key,
};
use crate::runtime::time_until;
use crate::session::{PaneListing, check_message};

pub const OPERATIONS: &[Operation] = &[Operation::of::<SendMessage>()];

/// The text of a message that has files and no text of its own.
const TEXT_FOR_FILES: &str = "Please look at this.";
const LATEST_DUE: Duration = Duration::from_hours(10 * 365 * 24);

impl Handle for SendMessage {
    fn needs(&self) -> Vec<Permission> {
        let dismisses = self.options.dismiss_dialog.then_some(Permission::Answer);
        [Permission::Send].into_iter().chain(dismisses).collect()
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<Receipt>> {
        service.send(&call.caller, self, None).await
    }
}

impl Service {
    /// Stores a message for each recipient. Without `origin`, the origin is the caller's pane.
    pub(super) async fn send(
        &self,
        caller: &Caller,
        mut request: SendMessage,
        origin: Option<Origin>,
    ) -> Result<Vec<Receipt>> {
        AttachedFile::check_limits(&request.files)?;
        if !request.files.is_empty() && request.options.command {
            return Err(ErrorKind::Usage.because("a command cannot have attached files"));
        } else if !request.files.is_empty() && request.text.trim().is_empty() {
            request.text = TEXT_FOR_FILES.to_owned();
        }
        let (text, changes) = clean(&request.text)?;
        let key_bytes = request.key.as_deref().map(|key| key::without_owner(key).len());
        if key_bytes.is_some_and(|bytes| !(1..=key::MAX_BYTES).contains(&bytes)) {
            return Err(ErrorKind::Usage.because("a key is 1 to 256 bytes"));
        }
        // A client that asks again gets its receipts, even if the target has gone since.
        let earlier: Vec<_> =
            request.to.iter().filter_map(|to| self.store().receipt(&to.id).ok()).collect();
        if !earlier.is_empty() {
            return Ok(earlier);
        }
        if request.due_at.is_some_and(|due_at| due_at > from_now(LATEST_DUE)) {
            return Err(
                ErrorKind::Usage.because("a message can be scheduled at most 10 years ahead")
            );
        }
        self.check_recipients(&mut request).await?;

        if let [only] = &request.to[..] {
            self.directory.capture_likely_recipient(&request.socket, &only.target);
        }
        let panes = PaneCache::new(request.tmux_timeout);
        let mut sessions: Vec<(SessionId, Vec<String>, MessageId)> = Vec::new();
        for to in &request.to {
            let (session, warnings) =
                self.recipient(caller, &request, &to.target, &text, &panes).await?;
            if to.session.is_some_and(|wanted| wanted != session) {
                return Err(ErrorKind::Refused.because(format!(
                    "another session now has the name {}; the message was written for the earlier session",
                    to.target
                )));
            }
            // If two targets select the same session, that session gets only one message.
            if sessions.iter().all(|(other, ..)| *other != session) {
                sessions.push((session, warnings, to.id.clone()));
            }
        }
        let origin = match origin {
            Some(origin) => origin,
            None => {
                let origin = self.origin(caller, request.caller_pane.clone(), panes.listed());
                let origin = tokio::time::timeout(panes.time_left(), origin).await;
                origin.unwrap_or(Origin::Local { sender: None })
            }
        };
        let delay = request.due_at.map(time_until).unwrap_or_default();
        let expires_at = from_now(request.expires.saturating_add(delay));
        let message = |(session, warnings, id)| Message {
            id,
            changes: changes.clone(),
            warnings,
            options: request.options,
            key: request.key.clone(),
            due_at: request.due_at.map(|due_at| due_at.max(Timestamp::now())),
            files: request.files.clone(),
            ..Message::new(session, text.clone(), origin.clone(), expires_at)
        };
        let messages: Vec<_> = sessions.into_iter().map(message).collect();
        self.dispatcher.enqueue(&messages).await
    }

    /// Refuses an empty target. The client splits targets at commas, so this also joins them again
    /// if the commas are part of one session's name.
    async fn check_recipients(&self, request: &mut SendMessage) -> Result<()> {
        let parts: Vec<_> = request.to.iter().map(|to| &*to.target).collect();
        let whole = parts.join(",");
        if parts.len() > 1 && self.store().named_session(&whole)?.is_some() {
            self.directory.check_not_a_list(&request.socket, &whole, &parts).await?;
            request.to.truncate(1);
            request.to[0].target = whole;
        } else if parts.iter().any(|part| part.is_empty()) {
            return Err(ErrorKind::Usage
                .because("a target is empty")
                .hint("`ackmux list` shows the agents"));
        }
        Ok(())
    }

    /// Returns the session that one of the targets selects, with any warnings about this text for
    /// that session.
    async fn recipient(
        &self,
        caller: &Caller,
        request: &SendMessage,
        target: &str,
        text: &str,
        panes: &PaneCache,
    ) -> Result<(SessionId, Vec<String>)> {
        let (socket, agent) = (request.socket.clone(), request.agent.clone());
        let mut target =
            Target { socket, target: target.to_owned(), agent, folder: request.folder.clone() };
        if let Some(remote) = self.resolve_host_and_role(caller, &mut target).await? {
            return Ok((self.placeholder_session_id(&remote)?, Vec::new()));
        }
        let error = match self.find_here(&target, Lookup::Send(panes)).await {
            Ok(live) => {
                let may_be_elsewhere = !live.run.detected && !request.files.is_empty();
                let (id, mut warnings) =
                    self.check_text(&Located::Local(live), text, request.options)?;
                warnings.extend(may_be_elsewhere.then(|| {
                    "the files are written on this machine, so an agent behind ssh or in a container cannot open them".to_owned()
                }));
                return Ok((id, warnings));
            }
            Err(error) => error,
        };
        // The target was not found. A caller takes that error to mean "safe to send again", which
        // is wrong if a message with the same key was delivered before the agent exited. In that
        // case use the exited session, so that the key returns the first receipt.
        match (
            self.directory.stored_sessions_named(&target.socket, &target.target)?.pop(),
            &request.key,
        ) {
            (Some(last), Some(key))
                if error.kind != ErrorKind::Ambiguous
                    && self.store().message_with_key(last, key)?.is_some() =>
            {
                Ok((last, Vec::new()))
            }
            _ => Err(error),
        }
    }

    /// Refuses a text that the session's agent cannot take. Returns the session's id, and warnings
    /// for the sender. Another host checks the text itself, when the message arrives there.
    pub(super) fn check_text(
        &self,
        session: &Located,
        text: &str,
        options: SendOptions,
    ) -> Result<(SessionId, Vec<String>)> {
        let warnings = match session {
            Located::Local(live) => check_message(live, text, options)?,
            Located::Remote(_) => Vec::new(),
        };
        Ok((self.id_of(session)?, warnings))
    }

    /// Returns where the notices about a caller's message or job go. `panes` saves a call to tmux
    /// if they are the panes of the caller's own server.
    pub(super) async fn origin(
        &self,
        caller: &Caller,
        pane: Option<CallerPane>,
        panes: &[PaneListing],
    ) -> Origin {
        let sender = match (caller, pane) {
            (Caller::Host(host), _) => return Origin::Host { name: host.clone() },
            (_, None) => None,
            (_, Some(pane))
                if panes.first().is_some_and(|any| any.address.socket == pane.socket) =>
            {
                self.directory.sender(panes, pane.server_pid, pane.pane)
            }
            (_, Some(pane)) => {
                let panes = self.directory.panes(&pane.socket).await.unwrap_or_default();
                self.directory.sender(&panes, pane.server_pid, pane.pane)
            }
        };
        Origin::Local { sender }
    }
}

pub fn from_now(duration: Duration) -> Timestamp {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    Timestamp::now() + duration.min(CENTURY)
}
