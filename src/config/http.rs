//! The settings for HTTP. `docs/http.md` explains each.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    pub listen: SocketAddr,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    /// Where the second token is, which can only read.
    pub read_token_env: Option<String>,
    pub read_token_file: Option<PathBuf>,
    /// Names by which it may be called, besides this machine's own.
    pub hosts: Vec<String>,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8478).into(),
            token_env: None,
            token_file: None,
            read_token_env: None,
            read_token_file: None,
            hosts: Vec::new(),
        }
    }
}

impl HttpSettings {
    pub(super) fn fault(&self) -> Option<&'static str> {
        let is_sound = self.read_token_env.as_deref().is_none_or(super::secret::is_variable);
        (!is_sound).then_some("[http]: `read_token_env` is the name of a variable, not the token")
    }
}
