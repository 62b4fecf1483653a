//! Conversations, usage, schedules and several sessions at once, under `/v1` and in MCP.

use jiff::Timestamp;
use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until};

use super::http::Http;
use super::mcp::Client;
use crate::history::{append, each, reply};

#[test]
fn the_routes_read_conversations_and_act_on_several_sessions() {
    let rig = Rig::default();
    rig.settings("[http]\nlisten = '127.0.0.1:0'");
    let (api, web) = (rig.spawn("api", &[]), rig.spawn("web", &["--tag", "team"]));
    let http = Http::of(&rig);
    let get = |path: &str| http.json(200, path, &[]);
    assert_eq!(
        http.post("/v1/sessions/api/tags", json!({"add": ["team"]}))["tags"],
        json!(["team"])
    );
    web.fault(Fault::Linger(true));
    let body =
        json!({"text": "red fox", "files": [{"name": "a.txt", "content": "aGk="}]}).to_string();
    let send = || {
        http.json(
            200,
            "/v1/batch/messages?tags=team",
            &["-H", "Idempotency-Key: k", "--json", &body],
        )
    };
    let receipts = send();
    assert_eq!((each(&receipts, "session"), &send()), (json!(["api", "web"]), &receipts));
    assert_eq!(
        get(&format!("/v1/messages/{}/text", receipts[0]["id"].as_str().unwrap()))["text"],
        "red fox"
    );
    let waited = get("/v1/batch/wait?all=true&until=idle&any=true&wait=30")["results"].take();
    assert_eq!(each(&each(&waited, "result"), "reached"), json!([true, false]));

    until("the mark", || rig.session("api")["unread"] == true);
    let page = get("/v1/sessions/api/log?last=1");
    assert_eq!(each(&page["entries"], "kind"), json!(["reply"]));
    let earlier =
        get(&format!("/v1/sessions/api/log?before={}", page["earlier"].as_str().unwrap()));
    assert_eq!(earlier["entries"][0]["receipt"]["attachments"][0]["bytes"], 2);
    http.post("/v1/sessions/api/seen", json!({}));
    assert_eq!(rig.session("api")["unread"], false);
    append(&api, &reply("a", "fox red", "claude-sonnet-4-5", 7, Timestamp::now()));
    let more =
        get(&format!("/v1/sessions/api/log?wait=30&after={}", page["next"].as_str().unwrap()));
    assert_eq!(each(&more["entries"], "text"), json!(["fox red"]));
    assert_eq!(each(&get("/v1/search?q=%22fox+red%22")["hits"], "session"), json!(["api"]));
    assert_eq!(get("/v1/usage?by=model&session=api")["rows"][0]["input_tokens"], 7);

    let later = http.post("/v1/messages", json!({"target": "api", "text": "later", "delay": 3600}));
    assert_eq!(later["reason"], "scheduled");
    let schedule =
        http.post("/v1/schedules", json!({"target": "api", "text": "tick", "cron": "@yearly"}));
    assert_eq!(get("/v1/schedules"), json!([schedule]));
    http.json(
        200,
        &format!("/v1/schedules/{}", schedule["id"].as_str().unwrap()),
        &["-X", "DELETE"],
    );
    http.json(400, "/v1/schedules", &["--json", r#"{"target": "api", "text": "tick"}"#]);

    web.await_state("working");
    http.json(400, "/v1/batch/stop", &["--json", "{}"]);
    let replies = get("/v1/batch/reply?targets=api,nobody")["results"].take();
    assert_eq!(
        json!([replies[0]["error"], replies[1]["error"]["kind"]]),
        json!([null, "not_found"])
    );
    for action in ["interrupt", "stop", "resume", "stop", "remove"] {
        let results =
            http.post(&format!("/v1/batch/{action}?tags=team"), json!({}))["results"].take();
        assert_eq!(each(&results, "error"), json!([null, null]), "{action}");
    }
    assert_eq!(rig.json(0, &["list"]), json!([]));
}

#[test]
fn an_agent_reads_conversations_and_reaches_several_others_through_mcp() {
    let rig = Rig::default();
    rig.settings("[mcp]\nallow = ['answer', 'schedule']");
    let [lead, api, web] = ["lead", "api", "web"].map(|name| rig.stand_in(name));
    let client = Client::under(&lead);
    let call = |tool, arguments| client.call(tool, arguments).unwrap();
    web.fault(Fault::Linger(true));
    let sent = call("send_several", json!({"all": true, "text": "red fox"}));
    assert_eq!(
        (each(&sent["messages"], "session"), &sent["errors"]),
        (json!(["api", "web"]), &json!([]))
    );
    let waited = call("wait_several", json!({"targets": ["api", "web"], "any": true}));
    assert_eq!(
        json!([each(&waited["reached"], "name"), each(&waited["others"], "name")]),
        json!([["api"], ["web"]])
    );
    assert_eq!(
        each(&call("log", json!({"target": "api"}))["entries"], "kind"),
        json!(["prompt", "reply"])
    );
    assert_eq!(
        call("search", json!({"query": "fox", "target": "api"}))["hits"][0]["session"],
        "api"
    );
    append(&api, &reply("a", "done", "mine", 7, Timestamp::now()));
    let row = call("usage", json!({"target": "api"}))["rows"][0].take();
    assert_eq!(json!([row["name"], row["input_tokens"], row["cost_usd"]]), json!(["api", 7, null]));

    // A link does not lead out of the agent's own folder.
    std::fs::write(lead.folder.join("notes.txt"), "notes").unwrap();
    std::os::unix::fs::symlink(rig.home.join("config.toml"), lead.folder.join("link")).unwrap();
    client.refuses(
        "send",
        json!({"target": "api", "text": "look", "attach": ["link"]}),
        "your own folder",
    );
    let sent = call(
        "send",
        json!({"target": "api", "text": "look", "attach": ["notes.txt"], "reply": true, "key": "k"}),
    );
    assert!(sent["attachments"][0].as_str().unwrap().contains("arrived as its path"), "{sent}");
    std::fs::write(lead.folder.join("notes.txt"), "other").unwrap();
    client.refuses("send", json!({"target": "api", "text": "look", "attach": ["notes.txt"], "reply": true, "key": "k"}), "key");
    let twice = call("send_several", json!({"targets": ["web", web.id], "text": "once"}));
    assert_eq!(
        (each(&twice["messages"], "session"), &twice["errors"]),
        (json!(["web"]), &json!([]))
    );
    assert_eq!(
        call("send", json!({"target": "api", "text": "later", "delay_seconds": 3600}))["reason"],
        "scheduled"
    );
    let schedule =
        call("schedule_add", json!({"target": "lead", "text": "tick", "every_seconds": 3600}));
    assert_eq!(call("schedule_list", json!({}))["schedules"], json!([schedule]));
    call("schedule_remove", json!({"id": schedule["id"]}));

    api.fault(Fault::Dialog(
        Step::Now,
        Menu::list("Do you want to proceed?", &["Yes, and don't ask again", "Yes", "No"]),
    ));
    let dialog = api.await_state("blocked")["dialog"]["id"].take();
    assert_eq!(
        call("answer", json!({"target": "api", "dialog": dialog, "approve": true}))["labels"],
        json!(["Yes"])
    );
    assert_eq!((api.answers(), lead.prompts()), (vec!["Yes".to_owned()], vec![]));
}
