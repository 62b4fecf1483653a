//! The ways in which real providers differ from the plain protocol.

use serde_json::json;

use super::{Lab, answer};

fn lab(provider: &str, lines: &str) -> Lab {
    let lab = Lab::bare();
    lab.write("key", "hunter2");
    lab.rig.settings(&format!(
        "[llm]\nprovider = '{provider}'\nurl = '{}/v1'\nmodel = 'm'\nkey_file = {:?}\n{lines}",
        lab.model.url(),
        lab.root.join("key")
    ));
    lab
}

#[test]
fn a_prompt_that_the_server_has_cut_gives_no_verdict() {
    for provider in ["openai", "anthropic"] {
        let lab = lab(provider, "");
        // The first prompt is several times the context, and the second is only a little over it.
        for (lines, context) in [(1_900, 5_000), (480, 4_096)] {
            lab.write("src/a.rs", "let total = add(first, second) + offset;\n".repeat(lines));
            let script = format!("<<context {context}>> <<read answer>>");
            lab.model.script(&script, &answer("no-drift", &[]));
            let why = lab.doubts("provider-error", &["spec.md"]);
            assert!(why.contains(&format!("only {}", context - 1)), "{why}");
            assert!(why.contains("num_ctx"), "{why}");
            lab.model.script("<<context 32768>> <<read answer>>", &answer("no-drift", &[]));
            assert_eq!(lab.drift(0, &["spec.md"])["cached"], false);
        }
    }
}

#[test]
fn a_model_that_runs_out_of_tokens_or_time_is_reported_with_the_setting() {
    let thought = json!({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]});
    let stopped =
        json!({"content": [{"type": "thinking", "thinking": "…"}], "stop_reason": "max_tokens"});
    for (provider, reply) in [("openai", thought), ("anthropic", stopped)] {
        let lab = lab(provider, "max_output_tokens = 500");
        lab.model.script("<<raw answer>>", &reply.to_string());
        let why = lab.doubts("provider-error", &["spec.md"]);
        assert!(why.contains("`max_output_tokens`") && why.contains("500"), "{why}");
    }
    let lab = lab("openai", "timeout = '200ms'");
    lab.model.script("<<hold never>>", "");
    assert!(lab.doubts("timeout", &["spec.md"]).contains("`timeout` under [llm]"));
}

#[test]
fn a_server_that_refuses_max_tokens_is_asked_once_more_with_the_other_name() {
    let lab = lab("openai", "");
    let both = "<<unsupported max_tokens>> <<unsupported max_completion_tokens>>";
    lab.model.script(both, "");
    assert!(lab.doubts("provider-error", &["spec.md"]).contains("max_completion_tokens"));
    assert_eq!(lab.calls(), 2);
    lab.model.script("<<unsupported messages>>", "");
    lab.doubts("provider-error", &["spec.md"]);
    assert_eq!(lab.calls(), 3);
    lab.model.script("<<unsupported max_tokens>> <<read answer>>", &answer("no-drift", &[]));
    lab.drift(0, &["spec.md"]);
    assert_eq!(lab.calls(), 5);
}
