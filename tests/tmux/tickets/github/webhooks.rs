use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use testbed::forge::Forge;
use testbed::github::Github;
use testbed::rig::{Rig, tool, until};

use super::{REPO, fake};
use crate::tickets::{
    SECRET, heard, listen, post_webhook, settle, start, start_ticket, status, webhook_address,
};

/// The answer's status, if there is one.
fn deliver(address: &str, event: &str, secret: &str, body: &str) -> Option<u16> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    let signature = hex::encode(mac.finalize().into_bytes());
    post_webhook(
        address,
        &format!("x-github-event: {event}\r\nx-hub-signature-256: sha256={signature}"),
        body,
    )
}

fn commented(forge: &Forge, author: &str, body: &str) -> (u64, String) {
    let mut site = forge.github().site();
    let id = site.comment(1, author, body);
    (id, json!({"action": "created", "comment": site.comment_json(id), "repository": site.repository(REPO)}).to_string())
}

#[test]
fn a_signed_event_is_stored_first_and_is_one_message_however_it_comes() {
    let (rig, forge) = (Rig::default(), fake());
    listen(&rig, "github");
    let agent = start_ticket(&rig, &forge, "poll = '1h'");
    let address = webhook_address(&rig, "github");
    let (forged, event) = commented(&forge, "octocat", "forged");
    forge.github().site().comments.remove(&forged);
    assert_eq!(deliver(&address, "issue_comment", "another secret", &event), Some(401));
    assert_eq!(deliver(&address, "issue_comment", "another secret", "not JSON"), Some(401));
    assert_eq!(deliver(&address, "issue_comment", SECRET, "not JSON"), Some(400));
    assert_eq!(deliver(&address, "issue_comment", SECRET, &" ".repeat((2 << 20) + 1)), Some(413));
    assert_eq!(rig.outcomes("ticket.webhook"), ["refused"]);

    let (_, stranger) = commented(&forge, "stranger", "a stranger's");
    let (id, event) = commented(&forge, "octocat", "by both");
    for event in [&stranger, &event, &event] {
        assert_eq!(deliver(&address, "issue_comment", SECRET, event), Some(202));
    }
    forge.await_reaction(id, "rocket");

    // No list has this one yet.
    let (id, event) = commented(&forge, "octocat", "by webhook alone");
    forge.github().site().comments.remove(&id);
    rig.kill_at("hooked");
    assert_eq!(deliver(&address, "issue_comment", SECRET, &event), None);
    until("the stored event", || heard(&agent).len() == 2);
    assert_eq!(heard(&agent), ["by both", "by webhook alone"]);
}

#[test]
fn github_s_published_examples_are_understood() {
    let file = tool("github-webhooks").join("api.github.com/index.json");
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let (rig, forge) =
        (Rig::default(), Forge::from(Github::start("github.com", "Codertocat/Hello-World")));
    {
        // They are from May 2019, on issue 1 and pull request 2.
        let mut site = forge.github().site();
        site.ahead = 1_546_300_800 - site.now();
        site.writers.push("Codertocat".into());
        site.ticket("Mend it");
    }
    listen(&rig, "github");
    start(&rig, &forge, "");
    let agent = rig.ticket_agent("github:codertocat/hello-world#1");
    let branch = status(&rig, &forge)["items"][0]["branch"].as_str().unwrap().to_owned();
    forge.github().site().pull("operator", "Codertocat/Hello-World", &branch);
    let (address, mut stored) = (webhook_address(&rig, "github"), 0);
    for event in &events {
        for example in event["examples"].as_array().unwrap() {
            let status =
                deliver(&address, event["name"].as_str().unwrap(), SECRET, &example.to_string());
            assert!(matches!(status, Some(200 | 202)), "{status:?} for {}", event["name"]);
            stored += usize::from(status == Some(202));
        }
    }
    assert!(stored > 70, "{stored}");
    settle(&rig, &forge);
    let prompts = agent.prompts();
    let count = |words| prompts.iter().filter(|prompt| prompt.contains(words)).count();
    assert_eq!([count("#issuecomment-492700400"), count("\"README.md\"")], [1, 1], "{prompts:#?}");
}
