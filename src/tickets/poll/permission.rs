//! Deciding whose words reach an agent. Only the labels and comments of an allowed user count.

use super::Poll;
use crate::model::Result;
use crate::tickets::tracker::{LastEdit, Tracker};
use crate::tickets::{CommentPermission, TrackerEvent, TrackerEventKind};

impl<T: Tracker> Poll<'_, T> {
    /// Whether the user is in `users`, or without that setting has write permission.
    pub(super) async fn is_allowed_user(&mut self, login: &str) -> Result<bool> {
        if login.is_empty() {
            return Ok(false);
        }
        if let Some(users) = &self.tracker.api().settings().users {
            return Ok(users.iter().any(|user| is_same_user(user, login)));
        }
        if let Some(can_write) = self.writers.get(login) {
            return Ok(*can_write);
        }
        let can_write = self.tracker.can_write(login).await?;
        self.writers.insert(login.to_owned(), can_write);
        Ok(can_write)
    }

    /// Decides whether a comment or a review may reach the agent. Trackers show an edited text under its
    /// author's name, so the editor is checked too. The event's text is replaced by the text from
    /// the same answer as the editor's name, so that the checked editor wrote what is delivered.
    pub(super) async fn permission(
        &mut self,
        event: &mut TrackerEvent,
    ) -> Result<CommentPermission> {
        let Some((author, _)) = event.kind.author_and_body() else {
            return Ok(CommentPermission::Allowed);
        };
        if !self.is_allowed_user(author).await? {
            return Ok(CommentPermission::AuthorNotAllowed);
        }
        let Some(id) = &event.edit_lookup_id else {
            return Ok(CommentPermission::Allowed);
        };
        let (latest, editor) = match self.tracker.last_edit(id).await? {
            LastEdit::Known { body, editor } => (body, editor),
            LastEdit::Deleted => return Ok(CommentPermission::Deleted),
            LastEdit::AuthorOrWriter if self.tracker.api().settings().users.is_none() => {
                return Ok(CommentPermission::Allowed);
            }
            // Nothing else shows whether a review was edited. Refusing here would refuse every review.
            LastEdit::Unavailable if matches!(event.kind, TrackerEventKind::Review { .. }) => {
                return Ok(CommentPermission::Allowed);
            }
            LastEdit::AuthorOrWriter | LastEdit::Unavailable => {
                return Ok(CommentPermission::EditorUnknown);
            }
        };
        match &editor {
            Some(editor) if editor.is_empty() => return Ok(CommentPermission::EditorUnknown),
            Some(editor) if !self.is_allowed_user(editor).await? => {
                return Ok(CommentPermission::EditorNotAllowed(editor.clone()));
            }
            _ => {}
        }
        match &mut event.kind {
            TrackerEventKind::Comment { body, edited, .. } => {
                (*body, *edited) = (latest, editor.is_some());
            }
            TrackerEventKind::Review { body, .. } => *body = latest,
            TrackerEventKind::Checks { .. } => {}
        }
        Ok(CommentPermission::Allowed)
    }
}

/// Whether an entry of `users` names this login.
pub fn is_same_user(listed: &str, login: &str) -> bool {
    listed.trim_start_matches('@').eq_ignore_ascii_case(login)
}
