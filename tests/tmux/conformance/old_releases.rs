//! The oldest release of each agent that is tested. One case covers what people do most.

use serde_json::json;
use testbed::rig::{Kind, Rig, tool};

use super::text::{body, deliver};
use crate::TOUCH;

pub fn texts_an_approval_and_an_interruption_have_proof(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    for text in ["hello", "one\ntwo", &body(4_096)] {
        let (receipt, prompt) = deliver(&agent, text);
        assert_eq!((prompt.as_str(), &receipt["turn"]), (text, &json!("completed")));
        assert!(receipt["reply"].as_str().unwrap().starts_with("heard: "), "{receipt}");
    }
    for text in ["!touch ran", "/init", "exit"] {
        assert_eq!(deliver(&agent, text).1.trim_start_matches([' ', '\\']), text);
    }

    rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    rig.run(&["answer", "api", kind.approval[2]]).exits(0);
    rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
    let id = rig.post("api", "<<hold never>>", &[]);
    rig.await_receipt(&id, "queued", "dialog");
    assert!(!agent.folder.join("ran").exists());
    rig.run(&["answer", "api", kind.approval[1]]).exits(0);
    assert_eq!(rig.verdict(0, &id)["proof"], "transcript");
    assert!(agent.folder.join("ran").exists());
    agent.await_prompts(9);
    assert_eq!(rig.json(0, &["interrupt", "api"])["interrupted"], true);
    assert_eq!(rig.json(5, &["status", &id, "--reply", "--timeout", "60s"])["turn"], "interrupted");

    // The install script names each folder after its release.
    let profile = ackmux::agent::Profiles::built_in().get(kind.profile).unwrap();
    let is_installed = |version| {
        tool(kind.program).to_str().unwrap().contains(&format!("/{}-{version}/", kind.program))
    };
    assert!(profile.tested.iter().any(is_installed), "`tested` does not name this release");
}
