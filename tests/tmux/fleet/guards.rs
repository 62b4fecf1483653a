use async_nats::{Client, ConnectOptions, HeaderMap};
use serde_json::{Value, json};
use testbed::hub::{Hub, password};
use testbed::rig::{Rig, until};
use tokio::runtime::Runtime;

use super::pair;

/// A host's credentials in other hands than ackmux's.
struct Raw(Client, Runtime);

impl Raw {
    fn new(hub: &Hub, host: &str) -> Self {
        ackmux::http_client::install_tls_provider();
        let options = ConnectOptions::with_user_and_password(host.into(), password(host));
        let runtime = Runtime::new().unwrap();
        Self(
            runtime
                .block_on(options.add_root_certificates(hub.certificate()).connect(hub.url()))
                .unwrap(),
            runtime,
        )
    }

    fn ask(&self, subject: &str, body: Value) -> Option<Value> {
        let mut headers = HeaderMap::new();
        headers.insert("Ackmux-Part", "word 1 1");
        let answer =
            self.0.request_with_headers(subject.to_owned(), headers, body.to_string().into());
        self.1.block_on(answer).ok().map(|answer| serde_json::from_slice(&answer.payload).unwrap())
    }
}

fn letter(id: &str) -> Value {
    let purport = json!({"kind": "deliver", "target": "api", "text": id, "manner": {}});
    json!({"id": id, "expires_at": "2999-01-01T00:00:00Z", "purport": purport})
}

#[test]
fn no_host_can_pose_as_another_or_touch_what_is_not_its_own() {
    let (hub, laptop, far) = pair();
    let (agent, lab) = (far.stand_in("api"), Raw::new(&hub, "lab"));
    assert_eq!(lab.ask("ackmux.box.laptop.letter", letter("posed")), None);
    assert_eq!(lab.ask("ackmux.box.laptop.call", json!({"kind": "clock"})), None);
    assert_eq!(
        lab.ask("$JS.API.STREAM.PURGE.ackmux-box", json!({})).unwrap()["error"]["code"],
        404
    );
    // Nor by having box, or the server, answer on such a subject.
    let answered =
        lab.0.publish_with_reply("ackmux.box.lab.call", "ackmux.box.laptop.letter", "".into());
    lab.1.block_on(answered).unwrap();

    assert_eq!(lab.ask("ackmux.box.lab.letter", letter("unaccepted")).unwrap()["seq"], 1);
    let refusal = far.await_event("fleet.refusal", "refused");
    assert!(refusal["why"].as_str().unwrap().contains("lab is not in `accept`"), "{refusal}");
    assert_eq!(
        lab.ask("ackmux.box.lab.call", json!({"kind": "roster", "fresh": false})).unwrap()["Err"]["kind"],
        "refused"
    );

    agent.fault(testbed::fault::Fault::Work(true));
    let (own, accepted) = (far.post("api", "own", &[]), Raw::new(&hub, "laptop"));
    accepted.ask("ackmux.box.laptop.letter", letter(&own)).unwrap();
    let recall =
        json!({"id": own, "expires_at": "2999-01-01T00:00:00Z", "purport": {"kind": "recall"}});
    until("the refusal", || far.outcomes("fleet.refusal").len() == 2);
    accepted.ask("ackmux.box.laptop.letter", recall).unwrap();
    accepted.ask("ackmux.box.laptop.letter", json!("no letter")).unwrap();
    let late = json!({"kind": "ask", "until": "2001-01-01T00:00:00Z", "request": {"target": "api", "wish": "explain"}});
    assert!(accepted.ask("ackmux.box.laptop.call", late).unwrap().to_string().contains("too late"));
    let honest = laptop.post("box/api", "honest", &[]);
    laptop.await_receipt(&honest, "queued", "busy");
    agent.fault(testbed::fault::Fault::Work(false));
    laptop.verdict(0, &honest);
    assert_eq!(agent.prompts(), ["own", "honest"]);
}

#[test]
fn a_letter_that_a_running_server_has_lost_is_not_overtaken() {
    let (hub, laptop, far) = pair();
    let (agent, admin) = (far.stand_in("api"), Raw::new(&hub, "box"));
    far.kill_daemon();
    laptop.post("box/api", "first", &[]);
    until("the purge", || {
        admin.ask("$JS.API.STREAM.PURGE.ackmux-box", json!({})).unwrap()["purged"] == 1
    });
    let second = laptop.post("box/api", "second", &[]);
    far.join();
    laptop.verdict(0, &second);
    assert_eq!(agent.prompts(), ["first", "second"]);
}

#[test]
fn a_server_that_is_not_safe_or_not_ours_is_refused_with_the_cause() {
    let rig = Rig::default();
    rig.run(&["list", "--fleet"]).exits(1).says("no [fleet] table");
    assert_eq!(rig.events(&["--kind", "fleet"]), [] as [Value; 0]);
    for (lines, words) in [
        ("url = 'nats://hub.example'\npassword_file = 'p'", "beyond loopback"),
        ("url = 'tls://hub.example'", "beyond loopback"),
        ("url = 'nats://me:sesame@127.0.0.1'", "cannot hold a login"),
        ("url = 'http://127.0.0.1'", "looks like"),
        ("url = 'nats://127.0.0.1'\naccept = ['*']", "line 4: a host's name is"),
    ] {
        rig.configure("config.toml", &format!("[fleet]\nhost = 'box'\n{lines}"));
        assert!(!rig.run(&["daemon", "reload"]).exits(1).says(words).stderr.contains("sesame"));
    }

    let (hub, _laptop, _far) = pair();
    rig.configure("config.toml", "");
    hub.enrol(&rig, "box", &[]);
    let settings = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    for (from, to, words) in [
        ("", "", "another daemon is connected as the host box"),
        ("host = 'box'", "host = 'lab'", "authorization violation"),
        ("ca_file", "# ca_file", "certificate"),
    ] {
        rig.configure("config.toml", &settings.replace(from, to));
        rig.run(&["daemon", "stop"]);
        assert!(!rig.run(&["doctor"]).exits(1).says(words).stdout.contains("sesame"));
    }
    let log = std::fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
    assert!(
        ![log, rig.run(&["events"]).stdout, rig.run(&["config"]).stdout]
            .concat()
            .contains("sesame")
    );
}

#[test]
fn a_host_does_not_pass_one_host_s_request_on_to_another() {
    let ((hub, laptop, far), lab) = (pair(), Rig::default());
    hub.enrol(&lab, "lab", &["box"]);
    let _agents = [lab.stand_in("api"), far.stand_in("web")];
    lab.join();
    far.run(&["read", "lab/api", "--screen"]).exits(0);
    laptop.run(&["read", "lab/api", "--screen"]).exits(1).says("laptop is not in `accept`");
    for target in ["box/lab/api", "box/box/box/lab/api"] {
        laptop.run(&["read", target, "--screen"]).exits(1).says("on another host");
        laptop.run(&["send", target, "hello"]).exits(1).says("no session or pane is named");
    }
}
