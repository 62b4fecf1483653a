//! Settings that name a secret.

use std::path::Path;

use secrecy::SecretString;

use super::from_home;
use crate::model::{ErrorKind, Result};

/// What the file holds, or else the variable, if that is set.
pub fn secret(variable: Option<&str>, file: Option<&Path>) -> Result<Option<SecretString>> {
    let Some(file) = file.map(from_home) else {
        return Ok(variable.and_then(|name| trimmed(&std::env::var(name).ok()?)));
    };
    let broken = |why: String| ErrorKind::Config.because(format!("{}: {why}", file.display()));
    let text = std::fs::read_to_string(&file).map_err(|error| broken(error.to_string()))?;
    trimmed(&text).map(Some).ok_or_else(|| broken("it is empty".to_owned()))
}

fn trimmed(text: &str) -> Option<SecretString> {
    Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty()).map(Into::into)
}
