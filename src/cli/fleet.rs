//! How the fleet stands, in words.

use super::output::age;
use crate::api::Client;
use crate::api::fleet::{FleetView, ShowFleet};
use crate::config::Config;
use crate::model::{Check, ErrorKind, Grade, Host};

const NOBODY: &str = "no other host is known: each shows only to those in its `accept`";

fn standing(host: &Host) -> String {
    match host.online {
        true => format!("{} is online", host.name),
        false => format!("{} is offline, and was last heard {} ago", host.name, age(host.heard_at)),
    }
}

/// What its sessions do not say.
pub fn remarks(view: &FleetView) -> Vec<String> {
    let has_none = |host: &&Host| {
        !view
            .sessions
            .iter()
            .filter_map(|session| session.host.as_ref())
            .any(|own| own.name == host.name)
    };
    let empty = view
        .hosts
        .iter()
        .filter(has_none)
        .map(|host| format!("{}, with no agents", standing(host)));
    let trouble = view.error.as_ref().map(ToString::to_string);
    trouble.or(view.hosts.is_empty().then(|| NOBODY.to_owned())).into_iter().chain(empty).collect()
}

pub async fn checks(client: &Client, config: &Config) -> Vec<Check> {
    let Some(settings) = &config.fleet else {
        return Vec::new();
    };
    let describe = |view: FleetView| match (view.host, view.error) {
        (None, _) => Err(ErrorKind::Config
            .because("the daemon has not read [fleet]")
            .hint("`ackmux daemon reload`")),
        (_, Some(error)) => Err(error),
        (Some(me), None) => {
            let hosts = view.hosts.iter().map(standing).collect::<Vec<_>>().join("; ");
            Ok(format!(
                "{me} on {}; {}",
                settings.url,
                if hosts.is_empty() { NOBODY } else { &hosts }
            ))
        }
    };
    let link = Check::of(
        "fleet",
        Grade::Error,
        client.call(&ShowFleet { fresh: true }).await.and_then(describe),
    );
    let open = (!settings.has_password() && settings.guests().next().is_some()).then(|| {
        let error =
            ErrorKind::Config.because("with no password, whoever reaches the server can send here");
        Check::of(
            "fleet",
            Grade::Warning,
            Err(error.hint("docs/fleet.md has a configuration with an account for each host")),
        )
    });
    [link].into_iter().chain(open).collect()
}
