//! Tries every kind of caller against every operation, on a real service layer with an empty store.
//!
//! No request names anything that exists, so an allowed call fails harmlessly or returns nothing. The tests only
//! tell a `forbidden` error from every other result.

use std::collections::BTreeSet;
use std::sync::Arc;

use ackmux::api::Caller;
use ackmux::chat::Bridges;
use ackmux::config::Home;
use ackmux::model::{ChatKind, Device, DeviceAccess, ErrorKind, RequestId, SessionId};
use ackmux::runtime::{Context, SettingsFiles};
use ackmux::service::{self, Service};
use ackmux::session::SessionParts;
use ackmux::store::Store;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Who may make a request, besides the user, the full HTTP token and a device with full access.
#[derive(Clone, Copy)]
struct Who {
    read_token: bool,
    chat: bool,
    /// The words that an agent needs in `[mcp] allow`, or `None` if it never may.
    agent: Option<&'static [&'static str]>,
    /// The words that another host needs in `[fleet] allow`, or `None` if it never may.
    host: Option<&'static [&'static str]>,
}

const ANYONE: Who = Who { read_token: true, chat: true, agent: Some(&[]), host: Some(&[]) };
const SENDERS: Who = Who { read_token: false, ..ANYONE };
const USER_ONLY: Who = Who { read_token: false, chat: false, agent: None, host: None };
const DELEGATORS: Who = Who { agent: Some(&[]), host: Some(&["jobs"]), ..USER_ONLY };

const fn with_words(words: &'static [&'static str]) -> Who {
    Who { agent: Some(words), host: Some(words), ..SENDERS }
}

/// An agent with these words, and nobody else.
const fn agent_with(words: &'static [&'static str]) -> Who {
    Who { agent: Some(words), ..USER_ONLY }
}

const MCP_WORDS: [&str; 12] = [
    "spawn", "stop", "answer", "check", "diff", "merge", "pr", "prune", "up", "down", "trust",
    "schedule",
];
const FLEET_WORDS: [&str; 7] = ["answer", "interrupt", "spawn", "resume", "stop", "jobs", "check"];

/// Returns at least one request for each operation, and one more for each field that changes who may make it.
fn requests(dir: &TempDir) -> Vec<(&'static str, Value, Who)> {
    let (socket, folder) = (dir.path().join("no-tmux"), dir.path().join("no-folder"));
    let with = |base: &Value, more: Value| {
        let mut all = base.as_object().unwrap().clone();
        all.extend(more.as_object().unwrap().clone());
        Value::Object(all)
    };
    let long = |request: Value| json!({"token": RequestId::generate(), "request": request});
    let target = json!({"socket": socket, "target": "nobody"});
    let send = json!({"socket": socket, "to": [{"target": "nobody", "id": "m"}], "text": "hi", "expires": "1h"});
    let start = json!({"trust": false, "timeout": null});
    let spawn = with(
        &start,
        json!({
            "token": "t", "name": "new", "socket": socket, "agent": "no-agent", "folder": folder, "args": [],
            "upstream": false, "protect": false,
        }),
    );
    let resume = |fresh| long(json!({"target": target, "fresh": fresh, "start": start}));
    let stop = |dismiss| long(json!({"target": target, "dismiss_dialog": dismiss}));
    let job =
        json!({"id": "j", "target": target, "brief": "work", "max_time": null, "max_quiet": null});
    let merge = |options| json!({"id": "g", "target": target, "options": options});
    let job_spawn = json!({"socket": socket, "agent": "no-agent", "folder": folder, "trust": false, "args": []});
    let spec = json!({"path": "spec.md", "root": folder, "follows_agent": false});
    let nowhere = json!({"machine": ackmux::model::Environment::default()});
    let checkers = Who { agent: Some(&["check"]), host: Some(&["jobs", "check"]), ..USER_ONLY };
    vec![
        ("/own/send", send.clone(), SENDERS),
        ("/own/send", with(&send, json!({"dismiss_dialog": true})), with_words(&["answer"])),
        ("/own/send", with(&send, json!({"agent": "generic"})), USER_ONLY),
        ("/own/resend", json!({"of": "m", "id": "n"}), USER_ONLY),
        ("/own/status", json!({"id": "m", "goal": "verdict", "hold": "0s"}), ANYONE),
        ("/own/cancel", json!("m"), USER_ONLY),
        ("/own/seen", json!({}), SENDERS),
        ("/own/queue", json!(null), ANYONE),
        ("/own/recent", json!(1), ANYONE),
        (
            "/own/events",
            json!({"filter": ackmux::model::EventFilter::default(), "discover": false, "hold": "0s"}),
            ANYONE,
        ),
        ("/own/list", json!({"socket": socket, "all": false}), ANYONE),
        ("/own/list/everywhere", json!({}), ANYONE),
        ("/own/fleet", json!(false), ANYONE),
        ("/own/find", target.clone(), ANYONE),
        ("/own/explain", target.clone(), ANYONE),
        ("/own/explain", with(&target, json!({"agent": "generic"})), USER_ONLY),
        ("/own/read", with(&target, json!({"screen": true})), ANYONE),
        ("/own/wait", json!({"whom": {"Target": target}, "until": [], "hold": "0s"}), ANYONE),
        ("/own/read/mark", json!({"turn": {"last_of": target}}), SENDERS),
        ("/own/text", json!("m"), ANYONE),
        ("/own/log", json!({"target": target, "range": {"after": ""}, "hold": "0s"}), ANYONE),
        ("/own/search", json!({"words": ["a"], "records": "known_sessions", "most": 1}), ANYONE),
        ("/own/search", json!({"words": ["a"], "records": nowhere, "most": 1}), USER_ONLY),
        ("/own/usage", json!({"records": {"session": target}, "by": "day"}), ANYONE),
        ("/own/usage", json!({"records": nowhere, "by": "day"}), USER_ONLY),
        ("/own/select", json!({"socket": socket, "selection": {"all": "running"}}), ANYONE),
        ("/own/tags", json!({"target": target, "add": [], "remove": []}), USER_ONLY),
        (
            "/own/schedules/add",
            json!({"id": "s", "target": target, "text": "hi", "command": false, "recurrence": {"every_seconds": 60}}),
            agent_with(&["schedule"]),
        ),
        ("/own/schedules/list", json!(null), ANYONE),
        ("/own/schedules/remove", json!("s"), agent_with(&["schedule"])),
        ("/own/peek", json!({"session": 1, "known": ""}), ANYONE),
        (
            "/own/answer",
            with(&target, json!({"choice": {"dismiss": true}})),
            with_words(&["answer"]),
        ),
        ("/own/interrupt", target.clone(), Who { agent: None, ..with_words(&["interrupt"]) }),
        ("/own/submit", target.clone(), USER_ONLY),
        ("/own/spawn", long(json!({"order": spawn})), with_words(&["spawn"])),
        ("/own/adopt", json!({"target": target, "name": "new", "protect": false}), USER_ONLY),
        ("/own/rename", json!({"target": target, "name": "new"}), USER_ONLY),
        ("/own/resume", resume(false), Who { agent: None, ..with_words(&["resume"]) }),
        ("/own/resume", resume(true), Who { agent: None, ..with_words(&["resume", "stop"]) }),
        ("/own/stop", stop(false), with_words(&["stop"])),
        ("/own/stop", stop(true), with_words(&["stop", "answer"])),
        (
            "/own/remove",
            long(json!({"name": "nobody", "removal": {"force": false, "keep_worktree": true}})),
            USER_ONLY,
        ),
        ("/own/protect", json!({"name": "nobody", "on": true}), USER_ONLY),
        ("/own/triage", long(json!({"target": target, "steps": []})), USER_ONLY),
        ("/own/projects/show", json!({"folder": folder}), agent_with(&["trust"])),
        ("/own/projects/trust", json!({"folder": folder, "hash": ""}), agent_with(&["trust"])),
        ("/own/projects/revoke", json!({"folder": folder}), agent_with(&["trust"])),
        (
            "/own/projects/up",
            long(json!({"folder": folder, "socket": socket, "start": start})),
            agent_with(&["up"]),
        ),
        ("/own/projects/down", long(json!({"folder": folder})), agent_with(&["down"])),
        ("/own/path", target.clone(), ANYONE),
        ("/own/worktree", target.clone(), USER_ONLY),
        (
            "/own/diff",
            json!({"target": target, "stat": true, "paths": []}),
            Who { read_token: true, ..agent_with(&["diff"]) },
        ),
        ("/own/pull-request", long(json!({"target": target, "options": {}})), agent_with(&["pr"])),
        ("/own/prune", long(json!({"targets": [], "remove": false})), ANYONE),
        ("/own/prune", long(json!({"targets": [], "remove": true})), agent_with(&["prune"])),
        ("/own/merges/start", merge(json!({})), agent_with(&["merge"])),
        ("/own/merges/start", merge(json!({"check": "true"})), agent_with(&["merge", "check"])),
        ("/own/merges/start", merge(json!({"no_check": true})), agent_with(&["merge", "check"])),
        ("/own/merges/show", json!({"id": "g", "hold": "0s"}), ANYONE),
        ("/own/merges/list", json!(1), ANYONE),
        ("/own/merges/cancel", target.clone(), agent_with(&["merge"])),
        ("/own/merges/seen", json!({"id": "g"}), agent_with(&["merge"])),
        ("/own/jobs/run", job.clone(), DELEGATORS),
        ("/own/jobs/run", with(&job, json!({"check": "true"})), checkers),
        ("/own/jobs/run", with(&job, json!({"spec": spec})), checkers),
        (
            "/own/jobs/run",
            with(&job, json!({"spawn": job_spawn})),
            Who { agent: Some(&["spawn"]), host: Some(&["jobs", "spawn"]), ..USER_ONLY },
        ),
        ("/own/jobs/list", json!(1), ANYONE),
        ("/own/jobs/show", json!({"id": "j", "hold": "0s"}), ANYONE),
        ("/own/jobs/watch", json!({"id": "j", "known": ""}), ANYONE),
        ("/own/jobs/brief", json!("j"), ANYONE),
        ("/own/jobs/parties", json!("j"), ANYONE),
        ("/own/jobs/seen", json!({"id": "j", "state": "error", "waited": false}), DELEGATORS),
        ("/own/jobs/cancel", json!("j"), DELEGATORS),
        ("/own/jobs/approve", json!("j"), Who { agent: None, ..DELEGATORS }),
        ("/own/jobs/report", json!({"id": "j", "text": "half done", "error": false}), DELEGATORS),
        ("/own/drift/check", long(json!({"root": folder, "spec": "spec.md"})), USER_ONLY),
        ("/own/drift/project", json!({"id": "none", "paths": {"spec": "spec.md"}}), USER_ONLY),
        ("/own/drift/spend", json!(null), ANYONE),
        ("/own/tickets", json!(null), ANYONE),
        ("/own/github/status", json!(null), ANYONE),
        ("/own/github/check", long(json!({"config": "", "repo": "octo/app"})), USER_ONLY),
        (
            "/own/reply",
            json!({"token": "t", "text": "hi", "folder": folder, "hold": "0s"}),
            USER_ONLY,
        ),
        ("/own/replay", json!(null), USER_ONLY),
        ("/own/chat/status", json!(null), ANYONE),
        (
            "/own/chat/probe",
            long(json!({"service": "slack", "config": "", "listen": "0s"})),
            USER_ONLY,
        ),
        ("/own/origins/send", json!({"origin": "mail", "message": send}), USER_ONLY),
        (
            "/own/origins/updates",
            json!({"origin": "mail", "hold": std::time::Duration::ZERO}),
            ANYONE,
        ),
        ("/own/origins/ack", json!({"origin": "mail", "through": 1}), USER_ONLY),
        ("/own/peers/name", json!({"pid": std::process::id()}), ANYONE),
        ("/own/peers/repeat", json!({"to": target, "key": "k", "text": "hi"}), ANYONE),
        (
            "/own/peers/admit",
            json!({"token": "t", "to": {"Target": target}, "sends": true, "waits": false}),
            SENDERS,
        ),
        ("/own/peers/release", json!("t"), SENDERS),
        ("/own/overview", json!({"known": "", "hold": "0s", "looking": true}), ANYONE),
        ("/own/spawn/choices", json!(null), USER_ONLY),
        ("/own/web/start", json!({"access": "full", "expires": "0s"}), USER_ONLY),
        ("/own/web/stop", json!(null), USER_ONLY),
        ("/own/web/devices", json!(null), USER_ONLY),
        ("/own/web/revoke", json!("all"), USER_ONLY),
        ("/own/web/test-push", json!(null), USER_ONLY),
        ("/own/daemon/reload", json!(null), USER_ONLY),
    ]
}

/// A service layer whose loops do not run, so it never connects to the NATS server in its settings.
struct Daemon {
    service: Arc<Service>,
    dir: TempDir,
}

impl Daemon {
    fn allowing(mcp: &[&str], fleet: &[&str]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::open_at(Some(dir.path().to_owned())).unwrap();
        let settings = format!(
            "[mcp]\nallow = {mcp:?}\n[fleet]\nurl = 'nats://127.0.0.1:1'\nhost = 'box'\naccept = ['laptop']\nallow = {fleet:?}"
        );
        std::fs::write(home.config_file(), settings).unwrap();
        let (files, settings) = SettingsFiles::open(&home).unwrap();
        let context = Arc::new(Context::new(Store::open(&home.store_file()).unwrap(), settings));
        let socket = dir.path().join("no-tmux");
        let parts = SessionParts::open(context, home, socket).unwrap();
        Self { service: Service::new(parts, files, Arc::<Bridges>::default()), dir }
    }

    async fn allows(&self, caller: &Caller, path: &str, body: &Value) -> bool {
        let operation = service::operations().find(|operation| operation.path == path).unwrap();
        let reply = operation
            .call(Arc::clone(&self.service), caller.clone(), body.to_string().as_bytes())
            .await;
        !reply.is_err_and(|error| {
            assert!(!error.message.starts_with("cannot read the request"), "{path}: {error}");
            error.kind == ErrorKind::Forbidden
        })
    }

    async fn assert_allows(&self, caller: &Caller, expected: impl Fn(Who) -> bool) {
        for (path, body, who) in requests(&self.dir) {
            assert_eq!(
                self.allows(caller, path, &body).await,
                expected(who),
                "{caller:?} on {path} {body}"
            );
        }
    }
}

fn device(access: DeviceAccess) -> Caller {
    let (id, name, now) = ("d".to_owned(), "phone".to_owned(), jiff::Timestamp::now());
    Caller::Device(Device { id, name, access, paired_at: now, seen_at: now })
}

fn host(name: &str) -> Caller {
    Caller::Host(name.parse().unwrap())
}

/// Returns no word, every word, and for each word both that word alone and all the others.
fn settings_to_try<'a>(words: &[&'a str]) -> Vec<Vec<&'a str>> {
    let without = |word| words.iter().copied().filter(|other| *other != word).collect();
    let each = words.iter().flat_map(|&word| [vec![word], without(word)]);
    [Vec::new(), words.to_vec()].into_iter().chain(each).collect()
}

fn has_all(allow: &[&str], needed: Option<&[&str]>) -> bool {
    needed.is_some_and(|needed| needed.iter().all(|word| allow.contains(word)))
}

#[test]
fn every_operation_has_a_path_of_its_own_and_is_tried_here() {
    let mut paths: Vec<_> = service::operations().map(|operation| operation.path).collect();
    paths.sort_unstable();
    let tried: BTreeSet<_> =
        requests(&tempfile::tempdir().unwrap()).into_iter().map(|(path, ..)| path).collect();
    assert_eq!(paths, Vec::from_iter(tried));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_settings_do_not_change_what_the_user_a_token_a_device_or_a_chat_may_do() {
    let chat = Caller::Chat { service: ChatKind::Telegram, user: "7".to_owned() };
    for daemon in [Daemon::allowing(&[], &[]), Daemon::allowing(&MCP_WORDS, &FLEET_WORDS)] {
        daemon.assert_allows(&Caller::User, |_| true).await;
        daemon.assert_allows(&Caller::Token, |_| true).await;
        daemon.assert_allows(&Caller::ReadToken, |who| who.read_token).await;
        daemon.assert_allows(&device(DeviceAccess::Full), |_| true).await;
        daemon.assert_allows(&device(DeviceAccess::ReadOnly), |who| who.read_token).await;
        daemon.assert_allows(&chat, |who| who.chat).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_may_do_what_mcp_allow_names() {
    for allow in settings_to_try(&MCP_WORDS) {
        let daemon = Daemon::allowing(&allow, &FLEET_WORDS);
        for agent in [Caller::Agent(None), Caller::Agent(Some(SessionId(1)))] {
            daemon.assert_allows(&agent, |who| has_all(&allow, who.agent)).await;
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn another_host_may_do_what_fleet_allow_names() {
    for allow in settings_to_try(&FLEET_WORDS) {
        let daemon = Daemon::allowing(&MCP_WORDS, &allow);
        daemon.assert_allows(&host("laptop"), |who| has_all(&allow, who.host)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn another_host_reaches_only_the_jobs_that_it_has_delegated() {
    let daemon = Daemon::allowing(&[], &FLEET_WORDS);
    let (_, mut job, _) =
        requests(&daemon.dir).into_iter().find(|(_, body, _)| body["spawn"].is_object()).unwrap();
    job["spawn"]["agent"] = "claude".into();
    assert!(daemon.allows(&host("laptop"), "/own/jobs/run", &job).await);
    let mut follower = job.clone();
    (follower["id"], follower["after"], follower["spawn"]) = ("k".into(), "j".into(), Value::Null);
    for (path, body) in [
        ("/own/jobs/run", job),
        ("/own/jobs/run", follower),
        ("/own/jobs/watch", json!({"id": "j", "known": ""})),
        ("/own/jobs/approve", json!("j")),
    ] {
        assert!(!daemon.allows(&host("lab"), path, &body).await, "{path}");
        assert!(daemon.allows(&host("laptop"), path, &body).await, "{path}");
    }
    for stranger in [host("lab"), Caller::Agent(None)] {
        assert!(!daemon.allows(&stranger, "/own/jobs/cancel", &json!("j")).await);
    }
}
