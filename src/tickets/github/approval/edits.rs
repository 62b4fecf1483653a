//! Finding out who last edited an issue, a comment or a review. GitHub shows edited text under the
//! author's name, and only its GraphQL API names the editor.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{ErrorKind, Result};
use crate::tickets::github::poll::Poll;
use crate::tickets::{CommentPermission, TrackerEvent, TrackerEventKind};

const FIELDS: &str = "body lastEditedAt editor { __typename login }";

pub enum LastEdit {
    Known(Edited),
    Deleted,
    /// The server has no GraphQL, or the token may not use it.
    Unavailable,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edited {
    pub body: String,
    pub last_edited_at: Option<Timestamp>,
    editor: Option<Actor>,
}

#[derive(Deserialize)]
struct Actor {
    #[serde(rename = "__typename", default)]
    kind: String,
    login: String,
}

impl Edited {
    /// The editor's login as the REST API spells it, or an empty string for a deleted account.
    pub fn editor(&self) -> String {
        match &self.editor {
            Some(Actor { kind, login }) if kind == "Bot" => format!("{login}[bot]"),
            Some(Actor { login, .. }) => login.clone(),
            None => String::new(),
        }
    }
}

impl Poll<'_> {
    /// Decides whether a comment or a review may steer the agent. If the editor has to be checked,
    /// the event's text is replaced by the text that came with the editor's name, because the text
    /// may have been edited again in between.
    pub(in crate::tickets::github) async fn permission(
        &mut self,
        event: &mut TrackerEvent,
    ) -> Result<CommentPermission> {
        let Some((author, _)) = event.said.author_and_body() else {
            return Ok(CommentPermission::Allowed);
        };
        if !self.may_steer(author).await? {
            return Ok(CommentPermission::AuthorNotAllowed);
        }
        let Some(id) = &event.edit_lookup_id else {
            return Ok(CommentPermission::Allowed);
        };
        let query =
            format!("query($id: ID!) {{ node(id: $id) {{ ... on Comment {{ {FIELDS} }} }} }}");
        let last = match self.last_edit(&query, json!({"id": id}), "/data/node").await? {
            LastEdit::Known(last) => last,
            LastEdit::Deleted => return Ok(CommentPermission::Deleted),
            // Without GraphQL, nothing shows whether a review was edited. Refusing here would
            // refuse every review.
            LastEdit::Unavailable if matches!(event.said, TrackerEventKind::Review { .. }) => {
                return Ok(CommentPermission::Allowed);
            }
            LastEdit::Unavailable => return Ok(CommentPermission::EditorUnknown),
        };
        let (was_edited, editor) = (last.last_edited_at.is_some(), last.editor());
        if was_edited && editor.is_empty() {
            return Ok(CommentPermission::EditorUnknown);
        } else if was_edited && !self.may_steer(&editor).await? {
            return Ok(CommentPermission::EditorMayNotSteer(editor));
        }
        match &mut event.said {
            TrackerEventKind::Comment { body, edited, .. } => {
                (*body, *edited) = (last.body, was_edited)
            }
            TrackerEventKind::Review { body, .. } => *body = last.body,
            TrackerEventKind::Checks { .. } => {}
        }
        Ok(CommentPermission::Allowed)
    }

    pub(super) async fn last_edit_of_issue(&self, number: u64) -> Result<LastEdit> {
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!) \
             {{ repository(owner: $owner, name: $name) {{ issue(number: $number) {{ {FIELDS} }} }} }}"
        );
        let repo = &self.api.settings.repo;
        let variables = json!({"owner": repo.owner, "name": repo.name, "number": number});
        self.last_edit(&query, variables, "/data/repository/issue").await
    }

    /// Runs a GraphQL query for the last edit. A temporary failure, such as a rate limit, fails the
    /// poll, so that the next poll asks again.
    async fn last_edit(&self, query: &str, variables: Value, pointer: &str) -> Result<LastEdit> {
        let request = json!({"query": query, "variables": variables});
        let answer = match self.api.query::<Value>(&request).await {
            Err(error) if error.kind == ErrorKind::Refused => None,
            answer => answer?,
        };
        let Some(answer) = answer else {
            return Ok(LastEdit::Unavailable);
        };
        if let Some(Ok(edited)) = answer.pointer(pointer).map(Edited::deserialize) {
            return Ok(LastEdit::Known(edited));
        }
        // GraphQL reports its failures with status 200.
        match answer["errors"][0]["type"].as_str() {
            Some("NOT_FOUND") => Ok(LastEdit::Deleted),
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => Ok(LastEdit::Unavailable),
            None if answer["errors"].is_null() => Ok(LastEdit::Unavailable),
            kind => Err(ErrorKind::Service.because(format!(
                "GitHub did not say who has edited a text: its GraphQL API answered {:.40}",
                kind.unwrap_or("with an error")
            ))),
        }
    }
}
