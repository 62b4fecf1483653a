//! Appends a table to the user's settings file, and leaves the rest of the file as it was written.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::Ctx;
use crate::api::Reload;
use crate::config::{Config, Home, invalid_file, read_text};
use crate::model::{ErrorKind, Result};

pub struct SettingsEdit {
    pub file: PathBuf,
    before: String,
    addition: String,
    /// True if the settings already have this table, so nothing is added.
    pub already_present: bool,
}

impl SettingsEdit {
    pub fn new(
        home: &Home,
        header: &str,
        table: &impl Serialize,
        already_present: impl FnOnce(&Config) -> bool,
    ) -> Result<Self> {
        let file = home.config_file();
        let before = read_text(&file)?.unwrap_or_default();
        let already_present = already_present(&Config::parse(&file, &before)?);
        let lines =
            toml::to_string(table).map_err(|error| ErrorKind::Usage.because(error.to_string()))?;
        let addition = if already_present { String::new() } else { format!("\n{header}\n{lines}") };
        let edit = Self { file, before, addition, already_present };
        Config::parse(&edit.file, &edit.text())
            .map_err(|error| ErrorKind::Usage.because(format!("with those flags, {error}")))?;
        Ok(edit)
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.addition)
    }

    /// Appends the table to the file, and makes the daemon reload its settings.
    pub async fn save(&self, ctx: &Ctx) -> Result<()> {
        let append = || {
            self.file.parent().map(std::fs::create_dir_all).transpose()?;
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(&self.file)?
                .write_all(self.addition.as_bytes())
        };
        append().map_err(|error| invalid_file(&self.file, error))?;
        ctx.client.call(&Reload).await
    }
}

pub fn absolute(path: PathBuf) -> Result<PathBuf> {
    std::path::absolute(path).map_err(|error| ErrorKind::Usage.because(error.to_string()))
}
