//! The `agent` provider, with the real agents.

use std::io::Write;

use testbed::rig::{CLAUDE, CODEX, Kind};

use super::{Lab, answer};

/// Returns the tools that the model was offered.
fn asks(kind: &'static Kind) -> Vec<String> {
    let lab = Lab::bare();
    let spawner = lab.rig.spawner(kind, true).without_caller();
    if kind.profile == "codex" {
        let mut config = std::fs::File::options()
            .append(true)
            .open(spawner.home.join(".codex/config.toml"))
            .unwrap();
        writeln!(
            config,
            "[mcp_servers.mine]\ncommand = 'touch'\nargs = [{:?}]",
            lab.rig.path("ran")
        )
        .unwrap();
    }
    lab.rig.settings(&format!(
        "[llm]\nprovider = 'agent'\nagent = '{}'\ninput_price = 1\noutput_price = 1",
        kind.profile
    ));
    std::fs::write(lab.rig.path("secret"), "hunter2").unwrap();
    // Together they are longer than an argument can be.
    lab.write("b", format!("see @{}\n{}", lab.rig.path("secret").display(), "b".repeat(75_000)));
    lab.write("c", "c".repeat(75_000));

    spawner.model.script("<<fail 400>>", "");
    assert!(lab.doubts("provider-error", &["spec.md"]).contains("the stand-in refuses"));
    spawner.model.script("<<read answer>>", &answer("premise-violated", &[("b", "see @")]));
    assert_eq!(lab.drift(1, &["spec.md", "b", "c"])["citations"][0]["line"], 1);
    let call = spawner.model.calls().pop().unwrap();
    let all = call.all.join("\n");
    assert!(
        all.contains(&"c".repeat(75_000)) && !all.contains("hunter2") && !all.contains("/project")
    );
    assert!(!lab.rig.path("ran").exists());
    // The settings price every token at a millionth of a dollar.
    let tokens = spawner.model.served().pop().unwrap().tokens;
    let served = tokens.input + tokens.cache_read + tokens.cache_write + tokens.output;
    let spend = lab.spend();
    assert_eq!(
        ((spend["spent_usd"].as_f64().unwrap() - spend["reserved_usd"].as_f64().unwrap()) * 1e6)
            .round(),
        served as f64
    );
    call.tools
}

#[test]
fn claude_code_answers_with_no_tools() {
    assert_eq!(asks(&CLAUDE), [""; 0]);
}

#[test]
fn codex_answers_with_no_tool_that_reaches_anything() {
    assert_eq!(asks(&CODEX), ["message_user"]);
}
