//! GitLab's protocol. GitLab calls a comment a note, and has no list of a whole project's notes.

mod pipelines;
mod wire;

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use self::wire::{Discussion, IdOnly, LabelEvent, Member, Note, StateEvent, login};
use super::client::{Api, format_time};
use super::poll::Feeds;
use super::tracker::{
    Checks, FeedRules, Head, Issue, IssueEdits, IssueEvent, LastEdit, Pull, PullDraft, Tracker,
};
use super::{TrackerEvent, emoji_name};
use crate::model::{ErrorKind, LinkedPull, Reaction, Result, Thread};

/// The lowest access level that can push.
const DEVELOPER: u64 = 30;

/// The names that GitLab gives to the accounts of access tokens, and to service accounts.
static BOT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^((project|group)_\d+_bot|service_account_)").unwrap());
/// A line such as `/merge` or `/assign @me`.
static QUICK_ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^([ \t]*)(/\w+(\s|$))").unwrap());

pub struct Gitlab {
    api: Api,
}

/// The path of an issue or a merge request, under its project.
fn path_of(thread: Thread) -> String {
    match thread {
        Thread::IssueOrPull(number) => format!("issues/{number}"),
        Thread::MergeRequest(number) => format!("merge_requests/{number}"),
    }
}

/// Puts an invisible character before each line that GitLab might take for a quick action. GitLab would
/// otherwise run an agent's line `/merge` with the token's rights. It also removes each carriage return
/// before it looks for such lines.
fn without_quick_actions(text: &str) -> String {
    let text = text.replace('\r', "");
    QUICK_ACTION.replace_all(&text, "$1\u{2060}$2").into_owned()
}

impl Gitlab {
    pub fn new(api: Api) -> Self {
        Self { api }
    }

    fn list_under(&self, thread: Thread, name: &str) -> Url {
        self.api.list(&format!("{}/{name}", path_of(thread)), &[])
    }

    fn changed(&self, path: &str, since: Timestamp) -> Url {
        let since = format_time(since);
        self.api
            .list(path, &[("updated_after", &since), ("order_by", "updated_at"), ("sort", "desc")])
    }

    async fn user(&self, login: &str) -> Result<Option<IdOnly>> {
        let mut url = self.api.server_url(&["users"]);
        url.query_pairs_mut().append_pair("username", login);
        Ok(self.api.get::<Vec<_>>(url).await?.pop())
    }

    /// The id of the project that has a branch.
    async fn source_project(&self, head: &Head<'_>) -> Result<u64> {
        let url = match &head.fork {
            Some(fork) => self.api.server_url(&["projects", fork]),
            None => self.api.url("", &[]),
        };
        Ok(self.api.get::<IdOnly>(url).await?.id)
    }
}

impl Tracker for Gitlab {
    type Issue = wire::Issue;
    type Pull = wire::MergeRequest;
    /// A new note changes its issue's `updated_at` only if that time is over a minute old. So an issue
    /// must be read for more than a minute after its last change.
    const FEED_RULES: FeedRules =
        FeedRules { overlap: SignedDuration::from_secs(120), max_items_before_moving: 0 };

    fn api(&self) -> &Api {
        &self.api
    }

    fn labelled_issues(&self) -> Url {
        let label = &*self.api.settings().label;
        let query =
            [("state", "opened"), ("labels", label), ("order_by", "created_at"), ("sort", "asc")];
        self.api.list("issues", &query)
    }

    fn changed_issues(&self, since: Timestamp) -> Url {
        self.changed("issues", since)
    }

    fn changed_pulls(&self, since: Timestamp) -> Url {
        self.changed("merge_requests", since)
    }

    async fn history(&self, issue: Thread) -> Result<Vec<IssueEvent>> {
        let labels = self.api.all(self.list_under(issue, "resource_label_events")).await?;
        let states = self.api.all(self.list_under(issue, "resource_state_events")).await?;
        let labels = labels.into_iter().filter_map(LabelEvent::into_event);
        let mut events: Vec<_> =
            labels.chain(states.into_iter().filter_map(StateEvent::into_event)).collect();
        events.sort_by_key(|event| event.at);
        Ok(events)
    }

    fn thread_url(&self, thread: Thread) -> Url {
        self.api.url(&path_of(thread), &[])
    }

    async fn comments(&self, thread: Thread, _: Timestamp) -> Result<Vec<TrackerEvent>> {
        let discussions: Vec<Discussion> =
            self.api.all(self.list_under(thread, "discussions")).await?;
        let page = format!("{}/-/{}", self.api.repo().page(), path_of(thread));
        let page: Url = page.parse().expect("the repository's address has been checked");
        Ok(discussions
            .into_iter()
            .flat_map(|discussion| discussion.into_events(thread, &page))
            .collect())
    }

    async fn failed_checks(&self, _: &mut Feeds<'_>, pull: &LinkedPull, _: bool) -> Result<Checks> {
        Ok(Checks { failed: pipelines::failures(&self.api, pull).await?, ..Checks::default() })
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        if BOT.is_match(login) {
            return Ok(false);
        }
        let Some(user) = self.user(login).await? else {
            return Ok(false);
        };
        // `all` includes the members of the project's groups.
        let member = self.api.find(self.api.url(&format!("members/all/{}", user.id), &[])).await?;
        Ok(member.is_some_and(|Member { access_level }| access_level >= DEVELOPER))
    }

    /// A reaction or a resolved discussion also changes a note's `updated_at`. Only GraphQL shows whether
    /// the text was edited.
    async fn last_edit(&self, id: &str) -> Result<LastEdit> {
        let query = "query($id: NoteID!) { note(id: $id) { body lastEditedBy { username } } }";
        let request =
            json!({"query": query, "variables": {"id": format!("gid://gitlab/Note/{id}")}});
        let answer = self.api.graphql(&request).await?.unwrap_or_default();
        // Another error, as from a release without this query, would come again in each poll.
        let error = answer["errors"][0]["message"].as_str().unwrap_or_default().to_lowercase();
        if error.contains("timeout") || error.contains("timed out") {
            return Err(ErrorKind::Timeout
                .because("GitLab's GraphQL API took too long to say who has edited a note"));
        }
        let note = &answer["data"]["note"];
        Ok(match note["body"].as_str().filter(|_| answer["errors"].is_null()) {
            Some(body) => {
                let editor = note["lastEditedBy"]["username"].as_str().map(str::to_owned);
                LastEdit::Known { body: body.to_owned(), editor }
            }
            None => LastEdit::AuthorOrWriter,
        })
    }

    /// GitLab writes a system note for each change of the title or the description. Its wording differs
    /// between releases, so the author of any system note counts as a possible editor.
    async fn issue_edits(&self, issue: &Issue, since: Timestamp) -> Result<Option<IssueEdits>> {
        let notes: Vec<Note> = self.api.all(self.list_under(issue.number, "notes")).await?;
        let changes = notes.into_iter().filter(|note| note.system && note.created_at >= since);
        let possible_editors = changes.map(|note| login(note.author)).collect();
        Ok(Some(IssueEdits { body: issue.body.clone(), possible_editors }))
    }

    async fn post_comment(&self, thread: Thread, body: &str) -> Result<()> {
        let url = self.api.url(&path_of(thread), &["notes"]);
        self.api.write(url, &json!({"body": without_quick_actions(body)})).await
    }

    async fn react(&self, target: &str, reaction: Reaction) -> Result<()> {
        let url = self.api.url(target, &["award_emoji"]);
        match self.api.write(url, &json!({"name": emoji_name(reaction)})).await {
            // GitLab answers a repeat with 404.
            Err(error)
                if error.kind == ErrorKind::NotFound
                    && error.message.contains("already been taken") =>
            {
                Ok(())
            }
            result => result,
        }
    }

    async fn pulls_from(&self, head: &Head<'_>) -> Result<Vec<Pull>> {
        let source = Some(self.source_project(head).await?);
        let url = self.api.list("merge_requests", &[("source_branch", head.branch)]);
        let all: Vec<Self::Pull> = self.api.all(url).await?;
        Ok(all
            .into_iter()
            .filter(|pull| pull.source_project_id == source)
            .map(Into::into)
            .collect())
    }

    async fn create_pull(&self, head: &Head<'_>, new: &PullDraft<'_>) -> Result<Pull> {
        let source = self.source_project(head).await?.to_string();
        let target: IdOnly = self.api.get(self.api.url("", &[])).await?;
        let request = json!({
            "title": format!("{}{}", if new.draft { "Draft: " } else { "" }, new.title),
            "description": without_quick_actions(new.body),
            "source_branch": head.branch,
            "target_branch": new.base,
            "target_project_id": target.id,
        });
        // A merge request is created in the project that has its branch.
        let url = self.api.server_url(&["projects", &source, "merge_requests"]);
        Ok(self.api.create::<Self::Pull>(url, &request).await?.into())
    }

    async fn has_user(&self, login: &str) -> Result<bool> {
        Ok(self.user(login).await?.is_some())
    }

    async fn has_label(&self) -> Result<bool> {
        let url = self.api.url("labels", &[&self.api.settings().label]);
        Ok(self.api.find::<IgnoredAny>(url).await?.is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_stays_a_quick_action_and_paths_stay_as_they_are() {
        assert_eq!(
            without_quick_actions(
                "/merge\n/Close\r\n/\rlabel ~a\n/usr/bin/env\nsay /close\n/approve"
            ),
            "\u{2060}/merge\n\u{2060}/Close\n\u{2060}/label ~a\n/usr/bin/env\nsay /close\n\u{2060}/approve"
        );
    }
}
