//! The two bearer tokens of the TCP listener: the full token, and the one that can only read.

use std::io::Write;
use std::path::Path;

use secrecy::{ExposeSecret, SecretString};
use subtle::ConstantTimeEq;

use crate::api::Caller;
use crate::config::{Home, HttpSettings, required_secret, secret};
use crate::model::{ErrorKind, Result, digest};

const SHORTEST_TOKEN: usize = 16;

pub struct Tokens {
    full: SecretString,
    read_only: SecretString,
}

impl Tokens {
    /// Reads each token from where the settings say. A token that they do not name is generated
    /// once, and kept in the state folder.
    pub fn load(home: &Home, settings: &HttpSettings) -> Result<Self> {
        let (variable, file) = (settings.token_env.as_deref(), settings.token_file.as_deref());
        let full = load("token", variable, file, &home.token_file())?;
        let (variable, file) =
            (settings.read_token_env.as_deref(), settings.read_token_file.as_deref());
        let read_only = load("read-only token", variable, file, &home.read_token_file())?;
        if full.expose_secret() == read_only.expose_secret() {
            return Err(ErrorKind::Config
                .because("the two tokens under [http] are the same, so the read-only token could do everything"));
        }
        Ok(Self { full, read_only })
    }

    /// Returns the caller that a bearer token stands for, or `None` for a wrong token.
    pub fn caller(&self, given: &str) -> Option<Caller> {
        let is = |token: &SecretString| {
            bool::from(given.as_bytes().ct_eq(token.expose_secret().as_bytes()))
        };
        match (is(&self.full), is(&self.read_only)) {
            (true, _) => Some(Caller::Token),
            (_, true) => Some(Caller::ReadToken),
            _ => None,
        }
    }

    /// Returns a value that changes when either token does, and that gives neither away.
    pub fn fingerprint(&self) -> String {
        digest(format!("{}\0{}", self.full.expose_secret(), self.read_only.expose_secret()), 32)
    }
}

fn load(
    name: &str,
    variable: Option<&str>,
    file: Option<&Path>,
    generated: &Path,
) -> Result<SecretString> {
    let token = match variable {
        Some(variable) => required_secret(variable, file)?,
        None => {
            if file.is_none() && !generated.exists() {
                generate(generated).map_err(|error| {
                    ErrorKind::Config
                        .because(format!("cannot write {}: {error}", generated.display()))
                })?;
            }
            secret(None, file.or(Some(generated)))?.expect("a file gives a secret or an error")
        }
    };
    if token.expose_secret().len() < SHORTEST_TOKEN {
        return Err(ErrorKind::Config.because(format!(
            "the {name} under [http] is shorter than {SHORTEST_TOKEN} characters"
        )));
    }
    Ok(token)
}

fn generate(file: &Path) -> std::io::Result<()> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(std::io::Error::other)?;
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    writeln!(new, "{}", hex::encode(bytes))?;
    new.as_file().sync_all()?;
    new.persist(file).map(drop).map_err(|error| error.error)
}
