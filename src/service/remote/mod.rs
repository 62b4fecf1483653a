//! Operations across hosts: `forward` asks another host, `serve` answers one, and `jobs` follows
//! the jobs that this host has delegated to others.

mod forward;
mod jobs;
mod serve;

use std::fmt;

use serde::de::DeserializeOwned;

use super::Service;
use crate::api::fleet::{RemoteCall, RemoteOp};
use crate::model::{Error, ErrorKind, HostName, Result};

/// A target on another host.
#[derive(Clone)]
pub struct RemoteTarget {
    pub host: HostName,
    pub name: String,
}

impl fmt::Display for RemoteTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.name)
    }
}

impl RemoteTarget {
    /// Returns the error for an operation that works only on the session's own host.
    pub fn local_only_error(&self) -> Error {
        ErrorKind::Refused
            .because(format!("{self} is on another host, which this command does not reach"))
            .hint(format!("run it on {}", self.host))
    }

    /// Returns the error for a request that uses `--agent` with a target on another host.
    pub fn agent_flag_error(&self) -> Error {
        ErrorKind::Usage.because("--agent cannot be used with a target on another host").hint(
            format!(
                "`ackmux adopt` on {} gives the program a name that other hosts can use",
                self.host
            ),
        )
    }

    async fn ask<T: DeserializeOwned>(&self, service: &Service, op: RemoteOp) -> Result<T> {
        service.ask_host(&self.host, RemoteCall { target: self.name.clone(), op }).await
    }
}

impl Service {
    /// Asks another host to do something now. The error is `Unconfirmed` if that host may have
    /// acted.
    async fn ask_host<T: DeserializeOwned>(&self, host: &HostName, call: RemoteCall) -> Result<T> {
        match self.fleet.ask(host, &call).await {
            // Release 0.1.0 answers a request that it does not know with a usage error.
            Err(error)
                if error.kind == ErrorKind::Usage
                    && !call.op.is_in_first_release()
                    && self.fleet.runs_first_release(host).await =>
            {
                Err(ErrorKind::Refused
                    .because(format!(
                        "the host {host} runs ackmux 0.1.0, which cannot do that for another host"
                    ))
                    .hint(format!("upgrade ackmux on {host}, or run the command there")))
            }
            reply => reply,
        }
    }
}
