//! The settings and profiles that the daemon is using.

use std::sync::Arc;

use crate::agent::{Profile, Profiles};
use crate::config::{Config, Home, invalid_file};
use crate::model::Result;

/// The parsed contents of `config.toml` and `profiles/`.
pub struct Settings {
    pub config: Config,
    pub profiles: Profiles,
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        let settings =
            Self { config: Config::load(home)?, profiles: Profiles::load(&home.profiles_dir())? };
        for name in settings.config.agents.keys() {
            settings.profile_of(name).map_err(|error| {
                let names = settings.profiles.names();
                invalid_file(
                    &home.config_file(),
                    format!("[agents.{name}]: {error}; set `profile` to one of {names}"),
                )
            })?;
        }
        for block in &settings.config.github {
            settings.profile_of(&block.agent).map_err(|error| {
                invalid_file(&home.config_file(), format!("[[github]] {}: {error}", block.repo))
            })?;
        }
        Ok(settings)
    }

    /// The profile for an agent's name, which is either an `[agents.NAME]` table or a profile.
    pub fn profile_of(&self, agent: &str) -> Result<Arc<Profile>> {
        self.profiles.get(&self.config.profile_name(agent))
    }
}
