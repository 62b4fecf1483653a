//! Hosts, each a rig of its own, on a real NATS server with the configuration in the docs.

mod guards;
mod messages;
mod outages;
mod sessions;

use serde_json::Value;
use testbed::hub::Hub;
use testbed::rig::{Rig, until_some};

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

/// Waits for its row in `list --fleet`.
fn listed(rig: &Rig, name: &str) -> Value {
    until_some(name, || {
        let all = rig.json(0, &["list", "--fleet"]);
        all.as_array().unwrap().iter().find(|session| session["name"] == name).cloned()
    })
}
