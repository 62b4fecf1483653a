use std::io::{Read, Write};
use std::net::TcpStream;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use testbed::github::Github;
use testbed::rig::{Rig, tool, until, until_some};

use super::{REPO, fake, heard, start, start_ticket};

const SECRET: &str = "a secret";

fn listen(rig: &Rig) {
    std::fs::write(rig.path("secret"), format!("{SECRET}\n")).unwrap();
    rig.settings(&format!(
        "[github_webhook]\nlisten = '127.0.0.1:0'\nsecret_file = {:?}",
        rig.path("secret")
    ));
}

fn address(rig: &Rig) -> String {
    until_some("the listener", || {
        Some(rig.json(0, &["github", "status"])["webhook"].as_str()?.to_owned())
    })
}

/// The answer's status, if there is one.
fn deliver(address: &str, event: &str, secret: &str, body: &str) -> Option<u16> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    let (signature, length) = (hex::encode(mac.finalize().into_bytes()), body.len());
    let mut stream = TcpStream::connect(address).unwrap();
    // It may answer before it has read all.
    let _ = stream.write_all(format!(
        "POST / HTTP/1.1\r\nhost: x\r\nx-github-event: {event}\r\nx-hub-signature-256: sha256={signature}\r\ncontent-length: {length}\r\n\r\n{body}"
    ).as_bytes());
    let mut start = [0; 12];
    stream.read_exact(&mut start).ok()?;
    str::from_utf8(&start[9..]).unwrap().parse().ok()
}

fn commented(github: &Github, author: &str, body: &str) -> (u64, String) {
    let mut site = github.site();
    let id = site.comment(1, author, body);
    (id, json!({"action": "created", "comment": site.comment_json(id), "repository": site.repository(REPO)}).to_string())
}

#[test]
fn a_signed_event_is_stored_first_and_is_one_message_however_it_comes() {
    let (rig, github) = (Rig::default(), fake());
    listen(&rig);
    let agent = start_ticket(&rig, &github, "poll = '1h'");
    let address = address(&rig);
    let (forged, event) = commented(&github, "octocat", "forged");
    github.site().comments.remove(&forged);
    assert_eq!(deliver(&address, "issue_comment", "another secret", &event), Some(401));
    assert_eq!(deliver(&address, "issue_comment", "another secret", "not JSON"), Some(401));
    assert_eq!(deliver(&address, "issue_comment", SECRET, "not JSON"), Some(400));
    assert_eq!(deliver(&address, "issue_comment", SECRET, &" ".repeat((2 << 20) + 1)), Some(413));
    assert_eq!(rig.outcomes("ticket.webhook"), [""; 0]);

    let (_, stranger) = commented(&github, "stranger", "a stranger's");
    let (id, event) = commented(&github, "octocat", "by both");
    for event in [&stranger, &event, &event] {
        assert_eq!(deliver(&address, "issue_comment", SECRET, event), Some(202));
    }
    github.await_reaction(id, "rocket");

    // No list has this one yet.
    let (id, event) = commented(&github, "octocat", "by webhook alone");
    github.site().comments.remove(&id);
    rig.kill_at("hooked");
    assert_eq!(deliver(&address, "issue_comment", SECRET, &event), None);
    until("the stored event", || heard(&agent).len() == 2);
    assert_eq!(heard(&agent), ["by both", "by webhook alone"]);
}

#[test]
fn github_s_published_examples_are_understood() {
    let file = tool("github-webhooks").join("api.github.com/index.json");
    let events: Vec<Value> = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let (rig, github) = (Rig::default(), Github::start("github.com", "Codertocat/Hello-World"));
    {
        // They are from May 2019, on issue 1 and pull request 2.
        let mut site = github.site();
        site.ahead = 1_546_300_800 - site.now();
        site.writers.push("Codertocat".into());
        site.ticket("Mend it");
    }
    listen(&rig);
    start(&rig, &github, "");
    let agent = rig.ticket_agent("github:codertocat/hello-world#1");
    let branch = super::status(&rig)["items"][0]["branch"].as_str().unwrap().to_owned();
    github.site().pull("operator", "Codertocat/Hello-World", &branch);
    let (address, mut stored) = (address(&rig), 0);
    for event in &events {
        for example in event["examples"].as_array().unwrap() {
            let status =
                deliver(&address, event["name"].as_str().unwrap(), SECRET, &example.to_string());
            assert!(matches!(status, Some(200 | 202)), "{status:?} for {}", event["name"]);
            stored += usize::from(status == Some(202));
        }
    }
    assert!(stored > 70, "{stored}");
    super::settle(&rig, &github);
    let prompts = agent.prompts();
    let count = |words| prompts.iter().filter(|prompt| prompt.contains(words)).count();
    assert_eq!([count("#issuecomment-492700400"), count("\"README.md\"")], [1, 1], "{prompts:#?}");
}
