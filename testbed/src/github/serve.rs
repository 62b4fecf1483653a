//! What all routes share: the token, tags, links, the quota and mishaps.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimePrinter;
use serde_json::{Value, json};

use super::contract::Contract;
use super::routes::{Call, ROUTES};
use super::site::{Site, TOKEN};

const QUOTA: u64 = 5_000;

/// Each happens once.
#[derive(Clone, Copy, PartialEq)]
pub enum Mishap {
    Status(u16),
    /// That status, with `Retry-After` in seconds.
    SlowDown(u16, u64),
    /// No quota is left for that many seconds.
    Exhausted(i64),
    /// It has no effect, and no answer.
    Hang,
    /// It has its effect, and no answer.
    HangAfter,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub route: String,
    pub url: String,
    /// 0 if it got no answer.
    pub status: u16,
    pub at: Instant,
}

pub fn router(site: Arc<Mutex<Site>>, contract: Option<Contract>) -> Router {
    let contract = Arc::new(contract);
    Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let response = site.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).respond(
                method.as_str(),
                &uri,
                &headers,
                &body,
                (*contract).as_ref(),
            );
            match response {
                Some(response) => response,
                None => std::future::pending().await,
            }
        },
    )
}

/// The route that a path under the repository takes, and what stands for its placeholder.
fn route_of<'a>(method: &str, path: &'a str) -> Option<(&'static str, &'a str)> {
    ROUTES.iter().filter(|(known, _)| *known == method).find_map(|(_, route)| {
        let Some((before, rest)) = route.split_once('{') else {
            return (path == *route).then_some((*route, ""));
        };
        let name = path.strip_prefix(before)?.strip_suffix(rest.split_once('}')?.1)?;
        (!name.contains('/')).then_some((*route, name))
    })
}

impl Site {
    fn respond(
        &mut self,
        method: &str,
        uri: &Uri,
        headers: &HeaderMap,
        body: &Value,
        contract: Option<&Contract>,
    ) -> Option<Response<Body>> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        let mut url = url::Url::parse(&self.api).unwrap().join(&uri.to_string()).unwrap();
        let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let root = url::Url::parse(&format!("{}/repos/{}", self.api, self.repo))
            .unwrap()
            .path()
            .to_lowercase();
        let (route, name) =
            uri.path().strip_prefix(&root).and_then(|path| route_of(method, path)).unzip();
        let full_route = route
            .map_or(uri.path().to_owned(), |route| format!("/repos/{{owner}}/{{repo}}{route}"));
        let awaited =
            self.mishaps.iter().position(|(on, end, _)| *on == method && uri.path().ends_with(end));
        let mishap = awaited.map(|at| self.mishaps.remove(at).2);
        let (mut response, mut reset) = (Response::builder(), (self.now() / 3600 + 1) * 3600);
        let refusal = |status, message: &str| Some((status, json!({"message": message}), false));
        let answer = match mishap {
            _ if header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
                refusal(401, "Bad credentials")
            }
            _ if header("user-agent").is_none() => refusal(403, "A User-Agent is required"),
            Some(Mishap::Hang) => None,
            Some(Mishap::Status(status)) => refusal(status, &format!("It has failed for {TOKEN}")),
            Some(Mishap::SlowDown(status, seconds)) => {
                response = response.header("retry-after", seconds);
                refusal(status, "You have exceeded a secondary rate limit")
            }
            Some(Mishap::Exhausted(seconds)) => {
                reset = self.now() + seconds;
                refusal(403, "API rate limit exceeded")
            }
            _ if uri.path()
                == if root.starts_with("/api") { "/api/graphql" } else { "/graphql" } =>
            {
                self.graphql(body)
            }
            _ => route.zip(name).and_then(|(route, name)| {
                let mut answer = self.answer(&Call { method, route, name, query: &query, body })?;
                if let Some(contract) = contract {
                    self.breaches.extend(contract.check(
                        method,
                        &full_route,
                        &query,
                        body,
                        answer.0,
                        &mut answer.1,
                    ));
                }
                Some(answer)
            }),
        };
        let (mut status, reply, more) = answer.or_else(|| refusal(404, "Not Found"))?;
        let (mut reply, mut hasher) = (reply.to_string(), DefaultHasher::new());
        reply.hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        if method == "GET" && status == 200 && header("if-none-match") == Some(&etag) {
            (status, reply) = (304, String::new());
        } else if more {
            let page = query.get("page").map_or(1, |page| page.parse().unwrap()) + 1;
            let others = query
                .iter()
                .filter(|(name, _)| *name != "page")
                .collect::<std::collections::BTreeMap<_, _>>();
            url.query_pairs_mut()
                .clear()
                .extend_pairs(others)
                .append_pair("page", &page.to_string());
            response = response.header("link", format!("<{url}>; rel=\"next\""));
        }
        self.spent += u64::from(status != 304);
        let hangs = matches!(mishap, Some(Mishap::Hang | Mishap::HangAfter));
        let logged = if hangs { 0 } else { status };
        self.log.push(Request {
            method: method.into(),
            route: full_route,
            url: uri.to_string(),
            status: logged,
            at: Instant::now(),
        });
        let remaining = if matches!(mishap, Some(Mishap::Exhausted(_))) {
            0
        } else {
            QUOTA.saturating_sub(self.spent)
        };
        let date = DateTimePrinter::new()
            .timestamp_to_rfc9110_string(&Timestamp::from_second(self.now()).unwrap());
        let response = response
            .status(status)
            .header("date", date.unwrap())
            .header("etag", etag)
            .header("content-type", "application/json")
            .header("x-ratelimit-limit", QUOTA)
            .header("x-ratelimit-remaining", remaining)
            .header("x-ratelimit-reset", reset);
        (!hangs).then(|| response.body(reply.into()).unwrap())
    }
}
