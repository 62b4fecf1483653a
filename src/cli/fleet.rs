//! Describes the fleet's hosts, for `list --fleet` and `doctor`.

use super::output::age;
use crate::api::Client;
use crate::api::fleet::{FleetView, ShowFleet};
use crate::config::Config;
use crate::model::{Check, ErrorKind, Grade, Host};

const NO_HOSTS: &str =
    "no other host is known: a host is visible only to the hosts in its `accept` list";

fn describe_host(host: &Host) -> String {
    match host.online {
        true => format!("{} is online", host.name),
        false => format!("{} is offline, and was last heard {} ago", host.name, age(host.heard_at)),
    }
}

/// Returns what a table of sessions cannot show: a connection error, or hosts that have no agents.
pub fn notes(view: &FleetView) -> Vec<String> {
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
        .map(|host| format!("{}, with no agents", describe_host(host)));
    let error = view.error.as_ref().map(ToString::to_string);
    error.or(view.hosts.is_empty().then(|| NO_HOSTS.to_owned())).into_iter().chain(empty).collect()
}

pub async fn checks(client: &Client, config: &Config) -> Vec<Check> {
    let Some(settings) = &config.fleet else {
        return Vec::new();
    };
    let describe = |view: FleetView| match (view.host, view.error) {
        (None, _) => Err(ErrorKind::Config
            .because("the daemon has not read [fleet]")
            .hint("run `ackmux daemon reload`")),
        (_, Some(error)) => Err(error),
        (Some(me), None) => {
            let hosts = view.hosts.iter().map(describe_host).collect::<Vec<_>>().join("; ");
            Ok(format!(
                "{me} on {}; {}",
                settings.url,
                if hosts.is_empty() { NO_HOSTS } else { &hosts }
            ))
        }
    };
    let link = Check::of(
        "fleet",
        Grade::Error,
        client.call(&ShowFleet { fresh: true }).await.and_then(describe),
    );
    let open =
        (!settings.has_password() && settings.accepted_hosts().next().is_some()).then(|| {
            let error = ErrorKind::Config.because(
                "with no password, anyone who can reach the NATS server can send to this host",
            );
            Check::of(
                "fleet",
                Grade::Warning,
                Err(error.hint("docs/fleet.md has a configuration with an account for each host")),
            )
        });
    [link].into_iter().chain(open).collect()
}
