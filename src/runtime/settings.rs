//! The settings and profiles that the daemon is using.

use std::sync::Arc;

use crate::agent::{Profile, Profiles};
use crate::config::{Config, Home, invalid_file};
use crate::model::{Error, Result};

/// The parsed contents of `config.toml` and `profiles/`.
pub struct Settings {
    pub config: Config,
    pub profiles: Profiles,
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        let settings =
            Self { config: Config::load(home)?, profiles: Profiles::load(&home.profiles_dir())? };
        // A broken profile is reported by itself, and must not keep the other settings from loading.
        let is_broken = |agent: &str| {
            settings
                .profiles
                .broken()
                .contains_key(&settings.config.profile_name(agent).to_lowercase())
        };
        for name in settings.config.agents.keys().filter(|name| !is_broken(name)) {
            settings.profile_of(name).map_err(|error| {
                let names = settings.profiles.names();
                invalid_file(
                    &home.config_file(),
                    format!("[agents.{name}]: {error}; set `profile` to one of {names}"),
                )
            })?;
        }
        for block in
            settings.config.tracked_repos().filter(|block| !is_broken(&block.settings.agent))
        {
            settings
                .profile_of(&block.settings.agent)
                .map_err(|error| invalid_file(&home.config_file(), format!("{block}: {error}")))?;
        }
        Ok(settings)
    }

    /// Describes the profile files that cannot be used, if there are any.
    pub fn profile_error(&self) -> Option<Error> {
        let mut error = self.profiles.broken().values().next()?.clone();
        let messages: Vec<_> =
            self.profiles.broken().values().map(|error| &*error.message).collect();
        error.message = messages.join("\n");
        Some(error.hint(
            "the daemon keeps its old settings for a broken profile, and the other profiles work",
        ))
    }

    /// The profile for an agent's name, which is either an `[agents.NAME]` table or a profile.
    pub fn profile_of(&self, agent: &str) -> Result<Arc<Profile>> {
        self.profiles.get(&self.config.profile_name(agent))
    }
}
