//! What all routes share: the token, tags, links, redirects and the rate limits.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Response, Uri};
use serde_json::{Value, json};

use super::contract::Contract;
use super::routes::{Answer, Call, ROUTES};
use super::site::{Site, TokenKind};
use crate::forge::OPERATOR;

const QUOTA: u64 = 5_000;
/// How many things an account may create in an hour.
const HOURLY_WRITES: usize = 500;
/// The repository's path by its id, which a rename does not change.
const BY_ID: &str = "/repositories/1";

pub fn router(site: Arc<Mutex<Site>>, contract: Option<Contract>) -> Router {
    let contract = Arc::new(contract);
    Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let mut site = site.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            site.respond(method.as_str(), &uri, &headers, &body, (*contract).as_ref())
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

fn refusal(status: u16, message: &str) -> Option<Answer> {
    Some((status, json!({"message": message}), false))
}

impl Site {
    fn respond(
        &mut self,
        method: &str,
        uri: &Uri,
        headers: &HeaderMap,
        body: &Value,
        contract: Option<&Contract>,
    ) -> Response<Body> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        if let Some(job) = uri.path().strip_prefix("/files/") {
            self.breaches.extend(
                header("authorization").map(|_| "the file server has got the token".to_owned()),
            );
            return Response::new(self.log_of(job.parse().unwrap()).unwrap().into());
        }
        let mut url = url::Url::parse(&self.api).unwrap().join(&uri.to_string()).unwrap();
        let query: HashMap<_, _> = url.query_pairs().into_owned().collect();
        let exhausted_for = self.exhausted_for.take();
        let answer = if header("authorization") != Some(&format!("Bearer {}", self.token)) {
            refusal(401, "Bad credentials")
        } else if header("user-agent").is_none() {
            refusal(403, "A User-Agent is required")
        } else if exhausted_for.is_some() {
            refusal(403, "API rate limit exceeded")
        } else {
            self.dispatch(method, uri, &query, body, contract)
        };
        let (mut status, reply, more) = answer.or_else(|| refusal(404, "Not Found")).unwrap();
        let mut response = Response::builder();
        if (300..400).contains(&status) {
            response = response.header("location", reply["url"].as_str().unwrap());
        }
        let (mut reply, mut hasher) = (reply.to_string(), DefaultHasher::new());
        reply.hash(&mut hasher);
        let etag = format!("W/\"{:x}\"", hasher.finish());
        if method == "GET" && status == 200 && header("if-none-match") == Some(&etag) {
            (status, reply) = (304, String::new());
        } else if more {
            let page = query.get("page").map_or(1, |page| page.parse().unwrap()) + 1;
            let others: BTreeMap<_, _> = query.iter().filter(|(name, _)| *name != "page").collect();
            url.query_pairs_mut()
                .clear()
                .extend_pairs(others)
                .append_pair("page", &page.to_string());
            response = response.header("link", format!("<{url}>; rel=\"next\""));
        }
        self.spent += u64::from(status != 304);
        let (remaining, reset) = match exhausted_for {
            Some(seconds) => (0, self.now() + seconds),
            None => (QUOTA.saturating_sub(self.spent), (self.now() / 3600 + 1) * 3600),
        };
        let response = response
            .status(status)
            .header("date", crate::http_date(self.now()))
            .header("etag", etag)
            .header("content-type", "application/json")
            .header("x-ratelimit-limit", QUOTA)
            .header("x-ratelimit-remaining", remaining)
            .header("x-ratelimit-reset", reset);
        response.body(reply.into()).unwrap()
    }

    /// `None` is 404.
    fn dispatch(
        &mut self,
        method: &str,
        uri: &Uri,
        query: &HashMap<String, String>,
        body: &Value,
        contract: Option<&Contract>,
    ) -> Option<Answer> {
        let is_enterprise = self.api.ends_with("/api/v3");
        if uri.path() == if is_enterprise { "/api/graphql" } else { "/graphql" } {
            return self.graphql(body);
        }
        let path = uri.path().strip_prefix(if is_enterprise { "/api/v3" } else { "" })?;
        let under = |name: &str| {
            let rest = path.strip_prefix(&format!("/repos/{}", name.to_lowercase()));
            rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if path == "/user" && self.token_kind == TokenKind::App {
            return refusal(403, "Resource not accessible by integration");
        } else if path == "/user" {
            return Some((200, json!({"login": OPERATOR}), false));
        } else if let Some(login) = path.strip_prefix("/users/") {
            let exists =
                [OPERATOR, "octocat", "friend", "stranger"].contains(&&*login.to_lowercase());
            return exists.then(|| (200, json!({"login": login}), false));
        } else if let Some(rest) = self.old_name.as_deref().and_then(under) {
            let query = uri.query().map_or(String::new(), |query| format!("?{query}"));
            let moved = json!({"message": "Moved Permanently", "url": format!("{}{BY_ID}{rest}{query}", self.api)});
            return Some((if method == "GET" { 301 } else { 307 }, moved, false));
        }
        let (route, name) = route_of(method, under(&self.repo).or(path.strip_prefix(BY_ID))?)?;
        self.used.insert((method.to_owned(), route));
        if method == "POST" {
            let now = self.now();
            if self.writes.iter().filter(|time| now - **time < 3600).count() >= HOURLY_WRITES {
                return refusal(
                    403,
                    "You have exceeded a secondary rate limit and have been temporarily blocked from content creation",
                );
            }
            self.writes.push(now);
        }
        let mut answer = self.answer(&Call { method, route, name, query, body })?;
        if let Some(contract) = contract.filter(|_| answer.0 < 300) {
            let route = format!("/repos/{{owner}}/{{repo}}{route}");
            self.breaches.extend(contract.check(
                method,
                &route,
                query,
                body,
                answer.0,
                &mut answer.1,
            ));
        }
        Some(answer)
    }
}
