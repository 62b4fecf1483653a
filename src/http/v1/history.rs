//! Routes for conversations, searches and usage.

use super::extract::{Api, NoBody, Path, Query, Reply};
use super::seconds;
use crate::api::history::{DEFAULT_HITS, Records, Search, ShowLog, ShowUsage, words_of};
use crate::api::v1::{LogQuery, SearchQuery, SocketQuery, TargetPath, UsageQuery};
use crate::api::{MarkRead, ReadTurn};
use crate::model::{ErrorKind, LogPage, LogRange, Result, SearchResult, UsageGroup, UsageReport};

const DEFAULT_ENTRIES: u32 = 50;

/// Read a page of a session's conversation. With `after` and `wait`, follow the conversation
#[utoipa::path(get, path = "/v1/sessions/{target}/log", tag = "conversations", operation_id = "log",
    params(TargetPath, LogQuery),
    responses((status = 200, body = LogPage)))]
pub async fn log(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<LogQuery>,
) -> Reply<LogPage> {
    let range = match (query.after, query.last, query.before) {
        (None, last, before) => LogRange::Last { count: last.unwrap_or(DEFAULT_ENTRIES), before },
        (Some(after), None, None) => LogRange::After(after),
        _ => {
            return Err(ErrorKind::Usage.because("`after` cannot be given with `last` or `before`"));
        }
    };
    let target = api.target(path.target, query.socket)?.into();
    api.reply(ShowLog {
        target,
        conversation: query.conversation,
        range,
        hold: seconds(query.wait),
    })
    .await
}

/// Record that a person has seen the session's last turn, so that it is no longer `unread`
#[utoipa::path(post, path = "/v1/sessions/{target}/seen", tag = "conversations", operation_id = "mark_read",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = serde_json::Value)))]
pub async fn mark_read(
    api: Api,
    Path(path): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
    _: NoBody,
) -> Reply<()> {
    let turn = ReadTurn::LastOf(api.target(path.target, query.socket)?.into());
    api.reply(MarkRead { turn, caller: None }).await
}

/// Find words in the conversations
#[utoipa::path(get, path = "/v1/search", tag = "conversations", operation_id = "search",
    params(SearchQuery),
    responses((status = 200, body = SearchResult)))]
pub async fn search(api: Api, Query(query): Query<SearchQuery>) -> Reply<SearchResult> {
    let records = records(&api, query.session, query.all, query.socket)?;
    api.reply(Search {
        words: words_of(&query.q),
        records,
        most: query.limit.unwrap_or(DEFAULT_HITS),
    })
    .await
}

/// Sum up tokens and their cost
#[utoipa::path(get, path = "/v1/usage", tag = "conversations", operation_id = "usage",
    params(UsageQuery),
    responses((status = 200, body = UsageReport)))]
pub async fn usage(api: Api, Query(query): Query<UsageQuery>) -> Reply<UsageReport> {
    let records = records(&api, query.session, query.all, query.socket)?;
    let by = query.by.unwrap_or(UsageGroup::Session);
    api.reply(ShowUsage { records, by, since: query.since, zone: query.zone }).await
}

fn records(
    api: &Api,
    session: Option<String>,
    all: bool,
    socket: Option<std::path::PathBuf>,
) -> Result<Records> {
    if all && session.is_some() {
        return Err(ErrorKind::Usage.because("give `session` or `all`, but not both"));
    }
    Ok(Records::choose(session.map(|session| api.target(session, socket)).transpose()?, all, None))
}
