use serde_json::json;
use testbed::rig::until;

use super::{Lab, answer};

#[test]
fn spend_is_settled_from_each_provider_s_usage_or_stays_at_its_reservation() {
    for (provider, key) in [("openai", "Bearer hunter2"), ("anthropic", "hunter2")] {
        let lab = Lab::bare();
        lab.rig.settings(&format!(
            "[llm]\nprovider = '{provider}'\nurl = '{}/v1'\nmodel = 'm'\nkey_file = {:?}\ninput_price = 3\noutput_price = 15",
            lab.model.url(),
            lab.root.join("key")
        ));
        assert!(lab.doubts("provider-error", &["spec.md"]).contains("project/key"));
        lab.write("key", "hunter2\n");
        lab.drift(0, &["spec.md"]);
        assert_eq!(lab.model.calls()[0].key.as_deref(), Some(key));
        assert_eq!(
            (lab.spend()["spent_usd"].clone(), lab.spend()["reserved_usd"].clone()),
            (json!(0.0045), json!(0.0))
        );

        lab.write("src/a.rs", "changed");
        lab.model.script("<<raw answer>>", r#"{"stop_reason": "max_tokens", "content": []}"#);
        lab.doubts("provider-error", &["spec.md"]);
        let spend = lab.spend();
        assert!(
            spend["reserved_usd"].as_f64() > Some(4_096.0 * 15e-6) && spend["calls"] == 2,
            "{spend}"
        );
    }
}

#[test]
fn the_ceiling_holds_under_concurrent_checks_and_a_crash() {
    let lab = Lab::new("[drift]\ndaily_budget_usd = 0.04");
    lab.model.script("<<hold go>> <<read answer>>", &answer("no-drift", &[]));
    lab.rig.kill_at("reserved");
    let start = |name: usize| {
        lab.write(&name.to_string(), name.to_string());
        lab.rig.start(&["drift", "spec.md", &name.to_string(), "--root", "project"])
    };
    let mut checks = vec![start(0)];
    until("the call after the crash", || lab.calls() == 1);
    checks.extend((1..8).map(start));
    until("the refusals", || {
        checks.iter_mut().flat_map(|check| check.0.try_wait().unwrap()).count() == 5
    });
    lab.model.release("go");
    let runs: Vec<_> = checks.into_iter().map(|check| check.finish()).collect();
    assert_eq!(
        runs.iter().filter(|run| run.code == Some(4) && run.stdout.contains("over-budget")).count(),
        5
    );
    assert_eq!((lab.calls(), lab.spend()["spent_usd"].clone()), (3, json!(0.04)));
    // What is cached costs nothing.
    assert_eq!(lab.drift(0, &["spec.md", "0"])["cached"], true);
    lab.rig.run(&["drift", "spend"]).exits(0).says("$0.0400 of $0.04 in 4 call(s)");
}

#[test]
fn a_price_of_zero_needs_no_budget() {
    let lab = Lab::new(
        "input_price = 9\noutput_price = 9\nprices.m = { input = 0, output = 0 }\n[drift]\ndaily_budget_usd = 0",
    );
    lab.drift(0, &["spec.md"]);
    assert_eq!(lab.spend()["spent_usd"], 0.0);
}
