//! Finding out who last edited an issue, a comment or a review. Only GitHub's GraphQL API names the
//! editor.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{ErrorKind, Result};
use crate::tickets::client::Api;
use crate::tickets::tracker::{Issue, IssueEdits, LastEdit};

const FIELDS: &str = "body lastEditedAt editor { __typename login }";

enum Answer {
    Known(Edited),
    Deleted,
    /// The server has no GraphQL, or the token may not use it.
    Unavailable,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Edited {
    body: String,
    last_edited_at: Option<Timestamp>,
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
    fn editor(&self) -> String {
        match &self.editor {
            Some(Actor { kind, login }) if kind == "Bot" => format!("{login}[bot]"),
            Some(Actor { login, .. }) => login.clone(),
            None => String::new(),
        }
    }
}

pub async fn of_comment(api: &Api, node_id: &str) -> Result<LastEdit> {
    let query = format!("query($id: ID!) {{ node(id: $id) {{ ... on Comment {{ {FIELDS} }} }} }}");
    Ok(match ask(api, &query, json!({"id": node_id}), "/data/node").await? {
        Answer::Known(edited) => {
            let editor = edited.last_edited_at.map(|_| edited.editor());
            LastEdit::Known { body: edited.body, editor }
        }
        Answer::Deleted => LastEdit::Deleted,
        Answer::Unavailable => LastEdit::Unavailable,
    })
}

pub async fn of_issue(api: &Api, issue: &Issue, since: Timestamp) -> Result<Option<IssueEdits>> {
    let query = format!(
        "query($owner: String!, $name: String!, $number: Int!) \
         {{ repository(owner: $owner, name: $name) {{ issue(number: $number) {{ {FIELDS} }} }} }}"
    );
    let (owner, name) = api.repo().path.split_once('/').unwrap_or_default();
    let variables = json!({"owner": owner, "name": name, "number": issue.number.number()});
    let Answer::Known(edited) = ask(api, &query, variables, "/data/repository/issue").await? else {
        return Ok(None);
    };
    // GitHub names only the last editor, and the author may have edited before.
    let possible_editors = match edited.last_edited_at {
        Some(time) if time >= since => vec![issue.author.clone(), edited.editor()],
        _ => Vec::new(),
    };
    Ok(Some(IssueEdits { body: edited.body, possible_editors }))
}

/// Runs a query for the last edit. A temporary failure, such as a rate limit, fails the poll, so that
/// the next poll asks again.
async fn ask(api: &Api, query: &str, variables: Value, pointer: &str) -> Result<Answer> {
    let Some(answer) = api.graphql(&json!({"query": query, "variables": variables})).await? else {
        return Ok(Answer::Unavailable);
    };
    if let Some(Ok(edited)) = answer.pointer(pointer).map(Edited::deserialize) {
        return Ok(Answer::Known(edited));
    }
    // GraphQL reports its failures with status 200.
    match answer["errors"][0]["type"].as_str() {
        Some("NOT_FOUND") => Ok(Answer::Deleted),
        Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => Ok(Answer::Unavailable),
        None if answer["errors"].is_null() => Ok(Answer::Unavailable),
        kind => Err(ErrorKind::Service.because(format!(
            "GitHub did not say who has edited a text: its GraphQL API answered {:.40}",
            kind.unwrap_or("with an error")
        ))),
    }
}
