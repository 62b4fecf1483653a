//! Adding a table to the user's settings, and leaving the rest as they wrote it.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::Ctx;
use crate::api::Reload;
use crate::config::{Config, Home, broken, read_text};
use crate::model::{ErrorKind, Result};

pub struct Draft {
    pub file: PathBuf,
    before: String,
    addition: String,
    /// The settings have it already, so nothing is added.
    pub known: bool,
}

impl Draft {
    pub fn new(
        home: &Home,
        header: &str,
        table: &impl Serialize,
        known: impl FnOnce(&Config) -> bool,
    ) -> Result<Self> {
        let file = home.config_file();
        let before = read_text(&file)?.unwrap_or_default();
        let known = known(&Config::parse(&file, &before)?);
        let lines =
            toml::to_string(table).map_err(|error| ErrorKind::Usage.because(error.to_string()))?;
        let addition = if known { String::new() } else { format!("\n{header}\n{lines}") };
        let draft = Self { file, before, addition, known };
        Config::parse(&draft.file, &draft.text())
            .map_err(|error| ErrorKind::Usage.because(format!("with those flags, {error}")))?;
        Ok(draft)
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.addition)
    }

    /// Writes it, and has the daemon read it.
    pub async fn save(&self, ctx: &Ctx) -> Result<()> {
        let append = || {
            self.file.parent().map(std::fs::create_dir_all).transpose()?;
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(&self.file)?
                .write_all(self.addition.as_bytes())
        };
        append().map_err(|error| broken(&self.file, error))?;
        ctx.client.call(&Reload).await
    }
}

pub fn absolute(path: PathBuf) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| ErrorKind::Usage.because(error.to_string()))
}
