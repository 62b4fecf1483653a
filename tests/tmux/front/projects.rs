//! Projects, review and merges through `/v1` and through MCP.

use serde_json::json;
use testbed::rig::until_some;

use super::http::Http;
use super::mcp::Client;
use crate::projects::rig;
use crate::sessions::names;

const FILE: &str =
    "agent = 'claude'\n[worktree]\ncheck = 'test -e work'\n[sessions.web]\nworktree = true";
const WORK: &str = "echo new > work; git add .; git commit -qm Work";

#[test]
fn a_program_takes_a_project_from_trust_to_merge_over_http() {
    let rig = rig();
    rig.settings("[http]\nlisten = '127.0.0.1:0'");
    let (repo, http) = (rig.repository("app"), Http::of(&rig));
    repo.write_project(FILE);
    let folder = json!({"folder": repo.top});
    http.json(409, "/v1/project/up", &["--json", &folder.to_string()]);
    let shown = http.json(200, &format!("/v1/project?folder={}", repo.top.display()), &[]);
    http.post("/v1/project/trust", json!({"folder": repo.top, "hash": shown["hash"]}));
    assert_eq!(http.post("/v1/project/up", folder.clone())[0]["action"], "started");
    let web = rig.stand_in_named("app-web");
    let beside = json!({"name": "spare", "cwd": repo.top, "worktree": "spare", "base": "web", "window": web.id});
    let spare = http.post("/v1/sessions", beside);
    assert_eq!((&spare["base"], &spare["tmux_session"]), (&json!("web"), &json!("app-web")));

    web.sh(WORK);
    assert_eq!(http.json(200, "/v1/sessions/web/path", &[])["folder"], json!(web.folder));
    assert!(
        http.json(200, "/v1/sessions/web/diff", &[])["patch"].as_str().unwrap().contains("+new")
    );
    assert!(http.ask("/v1/sessions/web/pr", &["--json", "{}"]).1.contains("no remote"));
    http.json(400, "/v1/sessions/web/merge", &["--json", r#"{"chek": "true"}"#]);
    let id = http.post("/v1/sessions/web/merge", json!({"strategy": "rebase", "keep": true}))["id"]
        .clone();
    let merged = http.json(200, &format!("/v1/merges/{}?wait=30", id.as_str().unwrap()), &[]);
    assert_eq!(
        (&merged["state"], &http.json(200, "/v1/merges", &[])[0]["id"]),
        (&json!("merged"), &id)
    );
    http.json(404, "/v1/sessions/web/merge/cancel", &["-XPOST"]);

    assert_eq!(http.post("/v1/project/down", folder.clone())[0]["action"], "stopped");
    assert_eq!(http.json(200, "/v1/prune", &[]).as_array().unwrap().len(), 2);
    http.json(400, "/v1/prune", &["--json", r#"{"sessions": []}"#]);
    http.post("/v1/prune", json!({"sessions": ["app-web"]}));
    assert_eq!((names(&rig), repo.log().len()), (vec!["spare".into()], 2));
    assert_eq!(http.post("/v1/project/revoke", folder)["revoked"], true);
}

#[test]
fn an_agent_does_the_same_over_mcp_as_far_as_allow_goes() {
    let rig = rig();
    let repo = rig.repository("app");
    repo.write_project(FILE);
    repo.json(0, &["spawn", "lead", "--agent", "claude"]);
    let lead = rig.stand_in_named("lead");
    let client = Client::under(&lead);
    let optional = ["path", "diff", "merge", "merge_cancel", "pr", "prune", "up", "down", "trust"];
    assert!(optional.iter().all(|tool| !client.tools().contains(&tool.to_string())));
    rig.settings("[mcp]\nallow = ['diff', 'merge', 'pr', 'prune', 'up', 'down', 'trust', 'spawn']");

    client.refuses("up", json!({}), "is not trusted");
    let shown = client.call("trust", json!({})).unwrap();
    assert_eq!(client.call("trust", json!({"hash": shown["hash"]})).unwrap()["trusted"], true);
    assert_eq!(client.call("up", json!({})).unwrap()["sessions"][0]["name"], "app-web");
    client.call("spawn", json!({"name": "spare", "worktree": "spare", "place": "split"})).unwrap();
    let (web, target) = (rig.stand_in_named("app-web"), json!({"target": "web"}));
    web.sh(WORK);
    assert_eq!(client.call("path", target.clone()).unwrap()["folder"], json!(web.folder));
    assert_eq!(client.call("diff", target.clone()).unwrap()["stat"]["added"], 1);
    client.refuses("pr", target.clone(), "no remote");
    client.refuses("merge", json!({"target": "web", "check": "true"}), "does not allow a check");
    client.refuses("merge_cancel", target.clone(), "is not being merged");
    assert_eq!(client.call("down", json!({})).unwrap()["sessions"][0]["action"], "stopped");

    let pause = rig.pause_at("merge_checked");
    assert_ne!(
        client.call("merge", json!({"target": "web", "timeout_seconds": 0})).unwrap()["state"],
        "merged"
    );
    drop(pause.reached());
    assert!(until_some("the notice", || lead.prompts().pop()).contains("merged app-web into main"));
    assert_eq!(client.call("prune", json!({})).unwrap()["sessions"][0]["removed"], false);
    client.call("prune", json!({"remove": ["spare"]})).unwrap();
    assert_eq!(names(&rig), ["lead"]);
}
