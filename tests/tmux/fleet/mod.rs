//! Hosts, each a rig of its own, on a real NATS server with the configuration in the docs.

mod guards;
mod jobs;
mod messages;
mod outages;
mod released;
mod sessions;

use serde_json::Value;
use testbed::hub::Hub;
use testbed::rig::{Rig, until, until_some};

/// `box` accepts `laptop`, and both are connected. `prepare` comes before their `[fleet]` tables.
fn pair_with(allow: &str, prepare: impl Fn(&Rig)) -> (Hub, Rig, Rig) {
    let (hub, laptop, far) = (Hub::default(), Rig::default(), Rig::default());
    [&laptop, &far].into_iter().for_each(prepare);
    hub.enrol(&laptop, "laptop", &[]);
    hub.enrol(&far, "box", &["laptop"]);
    far.settings(&format!("allow = [{allow}]"));
    laptop.join();
    far.join();
    laptop.await_event("fleet.host", "online");
    (hub, laptop, far)
}

fn pair() -> (Hub, Rig, Rig) {
    pair_with("", |_| ())
}

/// Replaces `allow` under `[fleet]`, and waits until the host has connected with the new settings.
fn allow(rig: &Rig, words: &str) {
    let connections = rig.outcomes("fleet.link").len();
    let settings = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    let old = settings.lines().find(|line| line.starts_with("allow = ")).unwrap();
    rig.configure("config.toml", &settings.replace(old, &format!("allow = [{words}]")));
    rig.run(&["daemon", "reload"]).exits(0);
    until("the new connection", || rig.outcomes("fleet.link").len() > connections);
}

/// Waits for its row in `list --fleet`.
fn listed(rig: &Rig, name: &str) -> Value {
    until_some(name, || {
        let all = rig.json(0, &["list", "--fleet"]);
        all.as_array().unwrap().iter().find(|session| session["name"] == name).cloned()
    })
}
