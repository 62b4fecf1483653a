//! Serves the web page's files, which are compiled into the program from `web/page/`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use include_dir::{Dir, DirEntry, include_dir};

use super::App;
use crate::model::digest;

static SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/web/page");

const SERVICE_WORKER: &str = "/service-worker.js";

/// The page may load and call only its own origin, and cannot turn a string into markup or script.
/// Pictures from `blob:` are the previews of attached files.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' blob:; connect-src 'self'; manifest-src 'self'; worker-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types service-worker";

const SECURITY_HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", CONTENT_SECURITY_POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

struct Page {
    /// Each file's content, by its path in a URL.
    files: BTreeMap<String, Bytes>,
    /// Changes when any file or the policy does. It is the `ETag` of every file.
    version: String,
}

static PAGE: LazyLock<Page> = LazyLock::new(|| {
    let mut files = BTreeMap::new();
    add_files(&SOURCE, &mut files);
    let contents: Vec<&[u8]> = files.values().map(|content| &content[..]).collect();
    let version = digest([&contents.concat(), CONTENT_SECURITY_POLICY.as_bytes()].concat(), 8);

    // The browser would otherwise find the modules one level of imports at a time.
    let modules = files.keys().filter(|path| path.ends_with(".js") && *path != SERVICE_WORKER);
    let links: String =
        modules.map(|path| format!("<link rel=\"modulepreload\" href=\"{path}\">\n")).collect();
    let index = files.remove("/index.html").expect("the page has an index");
    files.insert("/".to_owned(), fill_in(&index, "<!-- modules -->", &links));

    let paths: Vec<_> = files.keys().filter(|path| *path != SERVICE_WORKER).cloned().collect();
    let worker = fill_in(&files[SERVICE_WORKER], "%PATHS%", &paths.join(" "));
    files.insert(SERVICE_WORKER.to_owned(), fill_in(&worker, "%VERSION%", &version));
    Page { files, version }
});

fn add_files(folder: &'static Dir, files: &mut BTreeMap<String, Bytes>) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(folder) => add_files(folder, files),
            DirEntry::File(file) => {
                let path = format!("/{}", file.path().display());
                // An editor's backup file is no part of the page.
                if content_type(&path).is_some() {
                    files.insert(path, Bytes::from_static(file.contents()));
                }
            }
        }
    }
}

fn fill_in(file: &[u8], placeholder: &str, value: &str) -> Bytes {
    String::from_utf8_lossy(file).replace(placeholder, value).into()
}

fn content_type(path: &str) -> Option<&'static str> {
    Some(match path.rsplit('.').next()? {
        "/" | "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "webmanifest" => "application/manifest+json",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        _ => return None,
    })
}

pub fn has_file(path: &str) -> bool {
    PAGE.files.contains_key(path)
}

pub fn routes() -> Router<Arc<App>> {
    PAGE.files.iter().fold(Router::new(), |router, (path, content)| {
        router.route(path, get(async move |headers: HeaderMap| file(path, content, &headers)))
    })
}

fn file(path: &str, content: &Bytes, request: &HeaderMap) -> Response {
    let tag = format!("W/\"{}\"", PAGE.version);
    let caching = [(CACHE_CONTROL, "no-cache"), (ETAG, &tag)];
    if request.get(IF_NONE_MATCH).is_some_and(|known| *known == tag) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    let kind = [(CONTENT_TYPE, content_type(path).unwrap_or_default())];
    (caching, kind, content.clone()).into_response()
}

/// Adds the headers to every response on TCP, so that none can be framed, sniffed or kept on disk.
pub async fn add_security_headers(mut response: Response) -> Response {
    // A browser keeps the headers of its copy, and they would be most of this response.
    if response.status() == StatusCode::NOT_MODIFIED {
        return response;
    }
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
