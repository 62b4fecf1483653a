//! A real Gitea on loopback, with SQLite, four users and one repository.

mod repository;

use std::collections::BTreeMap;
use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use axum::body::Body;
use axum::http::Request;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::forge::{OPERATOR, Repository, Thread, Tracked, fetch};
use crate::rig::{tool, until};

/// The user who owns the repository, and is the server's admin.
const OWNER: &str = "Octo";
const PASSWORD: &str = "dummy-password";

pub struct Gitea {
    dir: tempfile::TempDir,
    /// An address of its own, so that no other test takes its port while it is down.
    address: String,
    server: Mutex<Option<Child>>,
    state: Mutex<State>,
    runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
struct State {
    name: String,
    token: String,
    /// The comments that the test has made, by id.
    comments: BTreeMap<u64, MadeComment>,
}

struct MadeComment {
    thread: Thread,
    link: String,
    /// Set for an inline comment.
    line: Option<u64>,
}

impl Gitea {
    /// `site` is the address that the server calls its own, if it is behind a proxy.
    pub fn start(site: Option<&str>) -> Self {
        let dir = tempfile::Builder::new().prefix("ackmux-gitea-").tempdir().unwrap();
        let ip = format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
        let (address, folder) = (format!("{ip}:13000"), dir.path().display());
        let site = site.map_or(format!("http://{address}"), str::to_owned);
        // The weak hash of passwords only saves time.
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\nWORK_PATH = {folder}\n\
             [server]\nHTTP_ADDR = {ip}\nHTTP_PORT = 13000\nROOT_URL = {site}/\nLOCAL_ROOT_URL = http://{address}/\n\
             OFFLINE_MODE = true\nDISABLE_SSH = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$10$32\n\
             [webhook]\nALLOWED_HOST_LIST = loopback\n\
             [indexer]\nISSUE_INDEXER_TYPE = db\n\
             [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error\n"
        );
        fs::write(dir.path().join("app.ini"), settings).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let state = Mutex::new(State { name: "Foo.js".to_owned(), ..State::default() });
        let gitea = Self { dir, address, server: Mutex::default(), state, runtime };
        let admin = format!(
            "admin user create --admin --must-change-password=false --username {OWNER} --password {PASSWORD} --email octo@example.com"
        );
        for arguments in ["migrate", &admin] {
            let output = gitea.command().args(arguments.split(' ')).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        gitea.run();
        gitea.populate();
        gitea
    }

    fn command(&self) -> Command {
        let mut command = Command::new(tool("gitea"));
        command
            .env_clear()
            .env("HOME", self.dir.path())
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.arg("--config").arg(self.dir.path().join("app.ini")).stdin(Stdio::null());
        command
    }

    /// Starts the server, and waits until it answers.
    pub fn run(&self) {
        let server =
            self.command().arg("web").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        *self.server.lock().unwrap() = Some(server);
        until("Gitea", || self.try_call(OWNER, "GET", "version", &Value::Null).is_some());
    }

    /// Ends the server with SIGKILL.
    pub fn kill(&self) {
        if let Some(mut server) = self.server.lock().unwrap().take() {
            server.kill().unwrap();
            server.wait().unwrap();
        }
    }

    fn populate(&self) {
        for user in [OPERATOR, "octocat", "friend", "stranger"] {
            let email = format!("{user}@example.com");
            let account = json!({"username": user, "password": PASSWORD, "email": email, "must_change_password": false});
            self.call(OWNER, "POST", "admin/users", &account);
        }
        let repository = json!({"name": "Foo.js", "auto_init": true, "default_branch": "main"});
        self.call(OWNER, "POST", "user/repos", &repository);
        self.on_repo(OWNER, "POST", "labels", &json!({"name": "AckMux", "color": "#ffffff"}));
        // Only an admin of the repository may ask who can write.
        self.grant(OPERATOR, "admin");
        self.set_writer("octocat", true);
        self.create_token();
    }

    pub fn grant(&self, user: &str, permission: &str) {
        self.on_repo(
            OWNER,
            "PUT",
            &format!("collaborators/{user}"),
            &json!({"permission": permission}),
        );
    }

    /// Gives the operator a token with only the scopes that the docs name.
    fn create_token(&self) {
        self.create_token_with("ackmux", &["write:issue", "write:repository", "read:user"]);
    }

    pub fn create_token_with(&self, name: &str, scopes: &[&str]) {
        let request = json!({"name": name, "scopes": scopes});
        let token = self.call(OPERATOR, "POST", &format!("users/{OPERATOR}/tokens"), &request);
        self.state.lock().unwrap().token = token["sha1"].as_str().unwrap().to_owned();
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The address from which a user can clone and to which they can push.
    pub fn remote(&self, user: &str) -> String {
        format!("http://{user}:{PASSWORD}@{}/{}.git", self.address, self.path())
    }

    /// Has the server send every event to `url`.
    pub fn add_webhook(&self, url: &str, secret: &str) {
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let events = ["issues", "issue_comment", "pull_request", "pull_request_review", "status"];
        self.on_repo(
            OWNER,
            "POST",
            "hooks",
            &json!({"type": "gitea", "active": true, "events": events, "config": config}),
        );
    }

    /// Attaches a file to a comment, as its author.
    pub fn attach(&self, comment: u64, author: &str, name: &str) {
        let part = format!(
            "--x\r\ncontent-disposition: form-data; name=\"attachment\"; filename=\"{name}\"\r\n\r\ntext\r\n--x--\r\n"
        );
        let path = format!("repos/{}/issues/comments/{comment}/assets", self.path());
        assert_eq!(
            self.request(author, "POST", &path, "multipart/form-data; boundary=x", part).unwrap().0,
            201
        );
    }

    fn try_call(&self, user: &str, method: &str, path: &str, body: &Value) -> Option<(u16, Value)> {
        self.request(user, method, path, "application/json", body.to_string())
    }

    fn request(
        &self,
        user: &str,
        method: &str,
        path: &str,
        kind: &str,
        body: String,
    ) -> Option<(u16, Value)> {
        let login = BASE64_STANDARD.encode(format!("{user}:{PASSWORD}"));
        let request = Request::builder()
            .method(method)
            .uri(format!("/api/v1/{path}"))
            .header("host", &self.address)
            .header("authorization", format!("Basic {login}"))
            .header("content-type", kind)
            .body(Body::from(body));
        let response = self.runtime.block_on(fetch(&self.address, request.unwrap()))?;
        Some((
            response.status().as_u16(),
            serde_json::from_slice(response.body()).unwrap_or_default(),
        ))
    }

    /// Calls the API as a user, and checks that the call succeeds.
    #[track_caller]
    fn call(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        let (status, answer) = self.try_call(user, method, path, body).expect("Gitea is running");
        assert!(status < 300, "{method} {path} as {user}: {status} {answer}");
        answer
    }

    /// As `call`, with a path under the repository.
    #[track_caller]
    pub fn on_repo(&self, user: &str, method: &str, path: &str, body: &Value) -> Value {
        self.call(user, method, format!("repos/{}/{path}", self.path()).trim_end_matches('/'), body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.on_repo(OWNER, "GET", path, &Value::Null)
    }

    /// Merges a pull request and deletes its branch, as soon as Gitea has checked for conflicts.
    pub fn merge(&self, pull: Thread) {
        let path = format!("repos/{}/pulls/{}/merge", self.path(), pull.number());
        let request = json!({"Do": "merge", "delete_branch_after_merge": true});
        until("the merge", || self.try_call("octocat", "POST", &path, &request).unwrap().0 == 200);
    }
}

impl Tracked for Gitea {
    fn block(&self) -> String {
        format!("[[gitea]]\nrepo = '{}'\nurl = '{}'", self.path(), self.url())
    }

    fn token(&self) -> String {
        self.state.lock().unwrap().token.clone()
    }

    fn path(&self) -> String {
        format!("{OWNER}/{}", self.state.lock().unwrap().name)
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.kill();
    }
}
