//! The routes under `/v1`, on TCP, with curl.

use std::io::{BufRead, BufReader, Write, read_to_string};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use testbed::fault::{Fault, Menu, Step};
use testbed::github::Github;
use testbed::rig::{Rig, Running, until, until_some};

pub struct Http<'a> {
    rig: &'a Rig,
    address: String,
    token: String,
}

pub fn serving() -> Rig {
    let rig = Rig::default();
    rig.settings("[http]\nlisten = '127.0.0.1:0'");
    rig
}

impl<'a> Http<'a> {
    pub fn of(rig: &'a Rig) -> Self {
        let address = until_some("the port", || {
            Some(rig.json(0, &["daemon", "start"])["http"].as_str()?.to_owned())
        });
        let token = std::fs::read_to_string(rig.home.join("state/http-token")).unwrap();
        Self { rig, address, token: token.trim().to_owned() }
    }

    fn curl(&self, path: &str, flags: &[&str]) -> Command {
        let mut curl = self.rig.program("curl");
        curl.args(["-sN", "--oauth2-bearer", &self.token])
            .args(flags)
            .arg(format!("http://{}{path}", self.address));
        curl
    }

    /// The status, which is 0 for no answer, and the body.
    pub fn ask(&self, path: &str, flags: &[&str]) -> (u16, String) {
        let run =
            Running(self.curl(path, flags).args(["-w", "%{stderr}%{http_code}"]).spawn().unwrap())
                .finish();
        (run.stderr.parse().unwrap(), run.stdout)
    }

    #[track_caller]
    pub fn json(&self, status: u16, path: &str, flags: &[&str]) -> Value {
        let (answered, body) = self.ask(path, flags);
        assert_eq!(answered, status, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.json(200, path, &["--json", &body.to_string()])
    }
}

const HELLO: &str = r#"{"target": "api", "text": "hello"}"#;

#[test]
fn only_a_request_with_the_token_for_this_host_from_no_page_is_heard() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    assert_eq!(rig.json(0, &["daemon", "start"])["http"], Value::Null);
    rig.settings("[http]\nlisten = '127.0.0.1:0'");
    rig.json(0, &["daemon", "reload"]);
    let http = Http::of(&rig);
    assert_eq!(
        rig.home.join("state/http-token").metadata().unwrap().permissions().mode() & 0o077,
        0
    );
    for (status, header) in [
        (401, "Authorization: None"),
        (401, &*format!("Authorization: Bearer {}", &http.token[1..])),
        (403, "Host: rebound.example"),
        (403, "Origin: https://page.example"),
        (403, "Origin: null"),
    ] {
        assert_eq!(
            http.json(status, "/v1/messages", &["-H", header, "--json", HELLO])["error"]["kind"],
            "refused"
        );
    }
    http.json(401, "/metrics", &["-H", "Authorization: None"]);
    http.json(200, "/healthz", &["-H", "Authorization: None"]);
    http.json(404, "/own/daemon/stop", &["--json", "null"]);
    http.json(400, "/v1/messages", &["--json", r#"{"target": "api", "txt": "hello"}"#]);
    std::fs::write(rig.path("big"), vec![b' '; 20 << 20]).unwrap();
    assert_eq!(http.json(422, "/v1/messages", &["--json", "@big"])["error"]["kind"], "limit");
    assert_eq!(agent.truth(), []);
    let log = std::fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    assert!(
        ![log, rig.run(&["config"]).stdout, rig.run(&["doctor"]).stdout]
            .concat()
            .contains(&http.token)
    );
}

/// Many HTTP libraries send the whole request before they read. This body is too big for the
/// kernel's buffers, so the client is still sending when the daemon refuses it.
#[test]
fn a_client_that_is_still_sending_its_body_gets_the_refusal() {
    let rig = serving();
    let Http { address, token, .. } = Http::of(&rig);
    let body = vec![b' '; 48 << 20];
    for (status, token) in [(422, token.as_str()), (401, "wrong")] {
        let mut client = TcpStream::connect(&address).unwrap();
        let head = format!(
            "POST /v1/messages HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        client.write_all(head.as_bytes()).unwrap();
        client.write_all(&body).unwrap();
        let reply = read_to_string(client).unwrap();
        assert!(reply.starts_with(&format!("HTTP/1.1 {status} ")), "{reply}");
    }
}

#[test]
fn a_program_spawns_sends_answers_delegates_and_stops() {
    let rig = serving();
    rig.use_stand_ins_for_spawns();
    let (agent, http) = (rig.stand_in("api"), Http::of(&rig));
    let id = http.post("/v1/messages", json!({"target": "api", "text": "hello"}))["id"].take();
    let receipt =
        http.json(200, &format!("/v1/messages/{}?wait=30&reply=true", id.as_str().unwrap()), &[]);
    assert_eq!(
        (&receipt["proof"], &receipt["reply"]),
        (&json!("transcript"), &json!("heard: hello"))
    );

    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let blocked = http.json(200, "/v1/sessions/%250/wait?until=blocked&wait=30", &[]);
    let held = http.post("/v1/messages", json!({"target": "api", "text": "held"}))["id"].take();
    let metrics = http.ask("/metrics", &[]).1;
    for row in [
        "sessions{state=\"blocked\"} 1",
        "messages{state=\"queued\"} 1",
        "messages{state=\"delivered\"} 1",
    ] {
        assert!(metrics.contains(&format!("\nackmux_{row}\n")), "{metrics}");
    }
    assert_eq!(
        http.post(&format!("/v1/messages/{}/cancel", held.as_str().unwrap()), json!({}))["state"],
        "cancelled"
    );
    http.post(
        "/v1/sessions/api/answer",
        json!({"labels": ["No"], "dialog": blocked["dialog"]["id"]}),
    );
    assert_eq!(
        (agent.answers(), agent.prompts()),
        (vec!["No".to_owned()], vec!["hello".to_owned()])
    );

    assert_eq!(
        http.post("/v1/sessions", json!({"name": "a/b", "agent": "claude", "cwd": agent.folder}))["state"],
        "idle"
    );
    let job = http.post("/v1/jobs", json!({"target": "a/b", "brief": "tidy up", "check": "true"}))
        ["id"]
        .take();
    assert_eq!(
        http.json(200, &format!("/v1/jobs/{}?wait=30", job.as_str().unwrap()), &[])["state"],
        "completed"
    );
    http.post("/v1/sessions/a%2Fb/stop", json!({}));
    http.json(200, "/v1/sessions/a%2Fb", &["-X", "DELETE"]);
    assert_eq!(http.json(200, "/v1/sessions", &[]).as_array().unwrap().len(), 1);
}

#[test]
fn each_operation_of_the_document_has_a_route_and_each_type_a_schema() {
    let rig = serving();
    let (_agent, http) = (rig.stand_in("api"), Http::of(&rig));
    let document = http.json(200, "/v1/openapi.json", &[]);
    assert_eq!(document["components"]["schemas"]["EventKind"]["enum"][0], "message.queued");
    for (path, methods) in
        document["paths"].as_object().unwrap().iter().filter(|(path, _)| !path.ends_with("stream"))
    {
        for method in methods.as_object().unwrap().keys() {
            let (status, body) =
                http.ask(&path.replace(['{', '}'], ""), &["-X", &method.to_uppercase()]);
            assert!(
                status != 405 && status < 500 && !body.contains("no such route"),
                "{method} {path}: {body}"
            );
        }
    }
    let text = document.to_string();
    let references: Vec<_> =
        text.split("\"#/").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 50);
    references
        .iter()
        .for_each(|path| assert!(document.pointer(&format!("/{path}")).is_some(), "{path}"));
}

#[test]
fn a_repeat_of_an_idempotency_key_has_no_second_effect_even_across_a_crash() {
    let rig = serving();
    let agent = rig.stand_in("api");
    let once = ["-H", "Idempotency-Key: one", "--json", HELLO];
    let (http, armed) = (Http::of(&rig), rig.kill_at("stored"));
    assert_eq!((http.ask("/v1/messages", &once).0, armed.exists()), (0, false));
    let http = Http::of(&rig);
    let first = http.json(200, "/v1/messages", &once);
    rig.json(0, &["wait", "api"]);
    assert_eq!(http.json(200, "/v1/messages", &once), first);
    http.json(
        422,
        "/v1/messages",
        &["-H", "Idempotency-Key: one", "--json", &HELLO.replace("hello", "other")],
    );
    rig.json(0, &["send", "api", "last"]);
    assert_eq!(agent.prompts(), ["hello", "last"]);

    let answer = ["-H", "Idempotency-Key: two", "--json", r#"{"labels": ["Yes"]}"#];
    for _ in 0..2 {
        agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
        agent.await_state("blocked");
        http.json(200, "/v1/sessions/api/answer", &answer);
    }
    assert_eq!(agent.answers(), ["Yes"]);
}

#[test]
fn the_read_only_token_is_refused_on_every_route_that_changes_something() {
    let rig = serving();
    let (agent, full) = (rig.stand_in("api"), Http::of(&rig));
    let file = rig.home.join("state/http-read-token");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let reader =
        Http { token: std::fs::read_to_string(file).unwrap().trim().to_owned(), ..Http::of(&rig) };
    let first = ["-H", "Idempotency-Key: k", "--json", HELLO];
    let id = full.json(200, "/v1/messages", &first)["id"].take();
    let id = id.as_str().unwrap();
    assert_eq!(reader.json(200, &format!("/v1/messages/{id}?wait=30"), &[])["state"], "delivered");
    assert_eq!(reader.json(200, "/v1/sessions", &[])[0]["name"], "api");
    assert_eq!(reader.ask("/metrics", &[]).0, 200);
    reader.json(403, "/v1/messages", &first);

    let body = |operation: &str| match operation {
        "send" | "send_from_origin" => json!({"target": "api", "text": "more"}),
        "spawn" => json!({"name": "new", "agent": "claude", "cwd": rig.path("")}),
        "run_job" => json!({"target": "api", "brief": "work"}),
        "drift_check" => json!({"spec": "spec.md"}),
        "trust_project" => json!({"folder": rig.path(""), "hash": ""}),
        "revoke_trust" | "up" | "down" => json!({"folder": rig.path("")}),
        "batch_send" => json!({"text": "more"}),
        "add_schedule" => json!({"target": "api", "text": "more", "every_seconds": 1}),
        "pair" => json!({"code": "wrong", "name": "reader"}),
        "acknowledge" => json!({"through": 1}),
        _ => json!({}),
    };
    let (document, mut refused) = (reader.json(200, "/v1/openapi.json", &[]), 0);
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path = path.replace("{target}", "api").replace("{id}", id).replace("{origin}", "mail");
        let path = if path.starts_with("/v1/batch/") { path + "?all=true" } else { path };
        for (method, operation) in
            methods.as_object().unwrap().iter().filter(|(method, _)| *method != "get")
        {
            if path == "/v1/highlight" {
                // This route changes nothing. It is a POST only because its input is long.
                reader.post(&path, json!({"language": "rs", "text": "fn"}));
                continue;
            }
            let body = body(operation["operationId"].as_str().unwrap()).to_string();
            let reply = reader.json(403, &path, &["-X", &method.to_uppercase(), "--json", &body]);
            assert_eq!(reply["error"]["kind"], "forbidden", "{path}");
            refused += 1;
        }
    }
    assert_eq!((refused, agent.prompts()), (35, vec!["hello".to_owned()]));

    rig.settings(&format!("read_token_file = {:?}", rig.home.join("state/http-token")));
    rig.json(0, &["daemon", "reload"]);
    let error = until_some("the error", || {
        rig.json(0, &["daemon", "status"])["http_error"]["message"].as_str().map(str::to_owned)
    });
    assert!(error.contains("the two tokens under [http] are the same"), "{error}");
}

#[test]
fn a_page_follows_the_screen_lists_messages_and_marks_a_failure_as_seen() {
    let rig = serving();
    let (agent, http) = (rig.stand_in("api"), Http::of(&rig));
    let mut screen = http.json(200, "/v1/sessions/api/screen/live", &[]);
    assert!(screen["capture"].as_str().unwrap().contains("stand-in agent"), "{screen}");
    rig.json(0, &["send", "api", "hello"]);
    until("the reply on the screen", || {
        let path =
            format!("/v1/sessions/api/screen/live?known={}", screen["digest"].as_str().unwrap());
        screen = http.json(200, &path, &[]);
        screen["capture"].as_str().unwrap().contains("heard: hello")
    });

    agent.fault(Fault::Work(true));
    agent.await_state("working");
    let expired = rig.post("api", "too late", &["--expires", "1s"]);
    until("the notice", || rig.session("api")["notices"][0]["message"] == *expired);
    let recent = http.json(200, "/v1/sessions/api/messages", &[]);
    let rows =
        recent.as_array().unwrap().iter().map(|row| [&row["start"], &row["receipt"]["state"]]);
    assert_eq!(
        json!(rows.collect::<Vec<_>>()),
        json!([["too late", "failed"], ["hello", "delivered"]])
    );
    http.json(400, "/v1/notices/seen", &["--json", &json!({"message": [expired]}).to_string()]);
    http.post("/v1/notices/seen", json!({"messages": [expired]}));
    assert_eq!(http.json(200, "/v1/messages", &[]), json!([]));
    http.json(404, "/v1/sessions/nobody/messages", &[]);
}

#[test]
fn the_status_of_the_bridges_has_each_chat_service_and_repository() {
    let (rig, github) = (Rig::default(), Github::start("github.com", "octo/app"));
    rig.track(&github, "");
    rig.settings("[http]\nlisten = '127.0.0.1:0'");
    let http = Http::of(&rig);
    let bridges = until_some("the first poll", || {
        Some(http.json(200, "/v1/bridges", &[]))
            .filter(|bridges| bridges["github"]["repos"][0]["last_good_poll"].is_string())
    });
    assert_eq!(
        (&bridges["github"]["repos"][0]["repo"], &bridges["chat"]),
        (&json!("octo/app"), &json!([]))
    );
}

#[test]
fn the_stream_of_events_goes_on_from_the_last_that_was_seen() {
    let rig = serving();
    let _agent = rig.stand_in("api");
    let delivered = || {
        let id = rig.json(0, &["send", "api", "hello"])["id"].take();
        rig.events(&["--message", id.as_str().unwrap(), "--kind", "message.delivered"]).remove(0)
    };
    let (seen, missed) = (delivered(), delivered());
    rig.kill_daemon();
    let last = format!("Last-Event-ID: {}", seen["seq"]);
    let mut curl = Http::of(&rig)
        .curl("/v1/events/stream?kind=message.delivered", &["-m", "60", "-H", &last])
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(curl.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter(|line| line.contains(": "));
    let mut expect = |event: Value| {
        let [id, name, data] = [(); 3].map(|()| lines.next().unwrap());
        assert_eq!((id, &*name), (format!("id: {}", event["seq"]), "event: message.delivered"));
        assert_eq!(serde_json::from_str::<Value>(&data["data: ".len()..]).unwrap(), event);
    };
    expect(missed);
    expect(delivered());

    rig.configure("config.toml", "");
    rig.json(0, &["daemon", "reload"]);
    until("the stream to be ended", || curl.try_wait().unwrap().is_some());
}
