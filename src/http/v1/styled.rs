//! Routes that return a conversation, a screen or code as styled text, for the web page.

use std::collections::BTreeMap;

use axum::Json;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Api, Body, NoQuery, Path, Query, Reply};
use super::{history, sessions};
use crate::api::v1::{LogQuery, ScreenQuery, TargetPath};
use crate::markup::{self, Node, ScreenRun, Token};
use crate::model::{ErrorKind, LogKind, LogPage};

const MAX_CODE_BYTES: usize = 128 << 10;

#[derive(Serialize, ToSchema)]
pub struct StyledLogPage {
    #[serde(flatten)]
    page: LogPage,
    /// The parsed Markdown of each reply, by the `id` of its entry.
    markdown: BTreeMap<String, Vec<Node>>,
}

/// Read a page of a session's conversation, with the Markdown of its replies parsed
#[utoipa::path(get, path = "/v1/sessions/{target}/log/styled", tag = "web", operation_id = "styled_log",
    params(TargetPath, LogQuery), responses((status = 200, body = StyledLogPage)))]
pub async fn log(api: Api, path: Path<TargetPath>, query: Query<LogQuery>) -> Reply<StyledLogPage> {
    let Json(page) = history::log(api, path, query).await?;
    let replies = page.entries.iter().filter(|entry| entry.kind == LogKind::Reply);
    let markdown = replies.map(|entry| (entry.id.clone(), markup::markdown(&entry.text))).collect();
    Ok(Json(StyledLogPage { page, markdown }))
}

#[derive(Serialize, ToSchema)]
pub struct StyledScreen {
    /// Identifies this screen. Pass it as `known` to wait for the next one.
    digest: String,
    /// Several blank lines in a row are given as one.
    lines: Vec<Vec<ScreenRun>>,
}

/// Follow the screen, with its colour codes parsed. It returns as `…/screen/live` does
#[utoipa::path(get, path = "/v1/sessions/{target}/screen/styled", tag = "web", operation_id = "styled_screen",
    params(TargetPath, ScreenQuery), responses((status = 200, body = StyledScreen)))]
pub async fn screen(
    api: Api,
    path: Path<TargetPath>,
    query: Query<ScreenQuery>,
) -> Reply<StyledScreen> {
    let Json(screen) = sessions::live_screen(api, path, query).await?;
    Ok(Json(StyledScreen { lines: markup::screen_runs(&screen.capture), digest: screen.digest }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Code {
    /// A language's name, or a file's name.
    language: String,
    /// At most 128 KiB.
    text: String,
}

#[derive(Serialize, ToSchema)]
pub struct HighlightedCode {
    lines: Vec<Vec<Token>>,
}

/// Split source code into tokens. This changes nothing, so a read-only caller may use it
#[utoipa::path(post, path = "/v1/highlight", tag = "web", operation_id = "highlight",
    request_body = Code, responses((status = 200, body = HighlightedCode)))]
pub async fn highlight(_: Api, _: NoQuery, Body(code): Body<Code>) -> Reply<HighlightedCode> {
    if code.text.len() > MAX_CODE_BYTES {
        return Err(ErrorKind::Limit.because("at most 128 KiB of code can be highlighted at once"));
    }
    let lines = markup::highlight(&code.language, &code.text).await;
    let failed = |error| ErrorKind::Daemon.because(format!("cannot highlight the code: {error}"));
    Ok(Json(HighlightedCode { lines: lines.map_err(failed)? }))
}
