//! Real agents that reach each other over MCP.

use serde_json::json;
use testbed::rig::{CODEX, Launch, Rig, until};

#[test]
fn claude_code_asks_codex_and_codex_writes_back() {
    let rig = Rig::default();
    rig.json(0, &["daemon", "start"]);
    let server = json!({"command": rig.path("bin/ackmux"), "args": ["mcp"], "env": {"ACKMUX_HOME": rig.home}});
    // As `codex mcp add` writes it: no setting approves the tools.
    let settings = json!({"mcp_servers": {"ackmux": server}});
    let codex = rig.start_agent(&CODEX, "api".into(), &settings, true);
    let launch = Launch::from("lead")
        .env("ENABLE_TOOL_SEARCH", "false")
        .arg(&format!("--mcp-config={}", json!({"mcpServers": {"ackmux": server}})));
    let claude = rig.claude_with(launch, &json!({"permissions": {"allow": ["mcp__ackmux"]}}));
    codex.await_text(CODEX.ready);
    until("Claude Code to have the tools", || {
        rig.json(0, &["send", "lead", "hello", "--reply"]);
        claude.model.requests().pop().unwrap().tools.iter().any(|tool| tool == "mcp__ackmux__send")
    });

    let call = |arguments| format!("<<tool mcp__ackmux__send {arguments}>>");
    let ask = call(json!({"target": "api", "text": "are the tests green?", "reply": true}));
    let reply =
        rig.json(0, &["send", "lead", &ask, "--reply", "--timeout", "60s"])["reply"].to_string();
    assert!(reply.contains("delivered") && reply.contains("heard: [ackmux]"), "{reply}");
    let prompts = codex.prompts();
    assert!(
        prompts.len() == 1
            && prompts[0].contains("the agent \"lead\"")
            && prompts[0].ends_with("green?"),
        "{prompts:?}"
    );

    // Its tools run under a server that all its panes share.
    rig.json(
        0,
        &[
            "send",
            "api",
            &call(json!({"target": "lead", "text": "they are"})),
            "--reply",
            "--timeout",
            "60s",
        ],
    );
    until("its message", || claude.prompts().last().unwrap().ends_with("they are"));
    assert!(
        claude.prompts().pop().unwrap().contains("the agent \"api\""),
        "{:?}",
        claude.prompts()
    );
}
