//! What all routes share: the token, the project's path, the parameters and the pages.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::response::Builder;
use axum::http::{HeaderMap, Method, Response, Uri};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use super::routes::{Answer, Call, ROUTES, not_found};
use super::site::{FORK_ID, FORK_PATH, PROJECT_ID, Site};

pub fn router(site: Arc<Mutex<Site>>) -> Router {
    Router::new().fallback(
        async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut site = site.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let answer = site
                .dispatch(method.as_str(), &uri, &headers, &body)
                .unwrap_or_else(|refusal| refusal);
            site.respond(&uri, answer)
        },
    )
}

/// What stands for each of a route's placeholders, if the path takes that route.
fn placeholders(route: &str, path: &str) -> Option<HashMap<String, String>> {
    let mut found = HashMap::new();
    for (pattern, segment) in route.split('/').zip(path.split('/')) {
        match pattern.strip_prefix(':') {
            Some("kind") if !matches!(segment, "issues" | "merge_requests") => return None,
            Some(name) => _ = found.insert(name.to_owned(), segment.replace("%2F", "/")),
            None if pattern == segment => {}
            None => return None,
        }
    }
    (route.split('/').count() == path.split('/').count()).then_some(found)
}

fn query(uri: &Uri) -> HashMap<String, String> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

impl Site {
    fn dispatch(
        &mut self,
        method: &str,
        uri: &Uri,
        headers: &HeaderMap,
        body: &Map<String, Value>,
    ) -> Result<Answer, Answer> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        let token = header("private-token")
            .or(header("authorization").and_then(|value| value.strip_prefix("Bearer ")));
        if self.revoked.iter().any(|revoked| token == Some(revoked)) {
            let description = "Token was revoked. You have to re-authorize from the user.";
            return Err(Answer::One(
                401,
                json!({"error": "invalid_token", "error_description": description}),
            ));
        } else if token != Some(&self.token) {
            return Err(Answer::One(401, json!({"message": "401 Unauthorized"})));
        } else if uri.path() == "/api/graphql" {
            return Ok(Answer::One(200, self.graphql(&body.clone().into())));
        }
        let path = uri.path().strip_prefix("/api/v4/").unwrap_or_default();
        let routes = ROUTES.into_iter().filter(|(known, ..)| *known == method);
        let Some(((method, route, known), mut parameters)) =
            routes.into_iter().find_map(|entry| Some((entry, placeholders(entry.1, path)?)))
        else {
            self.breaches.push(format!("there is no route {method} {uri}"));
            return Err(Answer::One(404, json!({"error": "404 Not Found"})));
        };
        self.used.insert((method, route));
        let project = match parameters.get("id") {
            Some(id) => self.project(id, method, uri)?,
            None => PROJECT_ID,
        };
        let text = |(name, value): (&String, &Value)| {
            (name.clone(), value.as_str().map_or(value.to_string(), str::to_owned))
        };
        for (name, value) in query(uri).into_iter().chain(body.iter().map(text)) {
            // GitLab's links to further pages repeat the project's id.
            if name != "id" && !known.split(' ').any(|known| known == name) {
                self.breaches.push(format!("{method} {route} has no parameter {name}"));
            }
            parameters.entry(name).or_insert(value);
        }
        self.answer(&Call { method, route, project, parameters })
    }

    /// The project that an id or a path names.
    fn project(&self, id: &str, method: &str, uri: &Uri) -> Result<u64, Answer> {
        let is = |path: &str| path.eq_ignore_ascii_case(id);
        if is(&self.path) || is(&PROJECT_ID.to_string()) {
            Ok(PROJECT_ID)
        } else if is(FORK_PATH) || is(&FORK_ID.to_string()) {
            Ok(FORK_ID)
        } else if !self.old_path.as_deref().is_some_and(is) {
            Err(not_found("Project"))
        } else if method == "GET" {
            let moved =
                uri.to_string().replacen(&id.replace('/', "%2F"), &PROJECT_ID.to_string(), 1);
            Err(Answer::One(301, json!(format!("{}{moved}", self.url))))
        } else {
            Err(Answer::One(
                405,
                json!({"message": "Non GET methods are not allowed for moved projects"}),
            ))
        }
    }

    fn respond(&self, uri: &Uri, answer: Answer) -> Response<Body> {
        let response = Response::builder()
            .header("date", crate::http_date(self.now() / 1000))
            .header("ratelimit-limit", 2_000)
            .header("ratelimit-remaining", 1_999)
            .header("ratelimit-reset", self.now() / 1000 + 60);
        let (response, body) = match answer {
            Answer::Text(text) => {
                return response.header("content-type", "text/plain").body(text.into()).unwrap();
            }
            Answer::One(301, place) => {
                (response.status(301).header("location", place.as_str().unwrap()), place)
            }
            Answer::One(status, body) => (response.status(status), body),
            Answer::List(all) => self.page(uri, response, all),
        };
        response.header("content-type", "application/json").body(body.to_string().into()).unwrap()
    }

    fn page(&self, uri: &Uri, response: Builder, all: Vec<Value>) -> (Builder, Value) {
        let mut query = query(uri);
        let number =
            |name, usual: usize| query.get(name).map_or(usual, |text| text.parse().unwrap());
        let (size, page) = (number("per_page", 20).min(100), number("page", 1));
        let mut response =
            response.header("x-page", page).header("x-per-page", size).header("x-total", all.len());
        if all.len() > size * page {
            query.insert("page".to_owned(), (page + 1).to_string());
            query.insert("id".to_owned(), self.path.clone());
            let query =
                form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
            let link = format!("<{}{}?{query}>; rel=\"next\"", self.url, uri.path());
            response = response.header("x-next-page", page + 1).header("link", link);
        }
        (response, all.into_iter().skip(size * (page - 1)).take(size).collect())
    }
}
