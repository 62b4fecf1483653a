//! Reloading the daemon's settings when `config.toml` or `profiles/` changes.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::Mutex;

use super::{Context, Settings};
use crate::config::Home;
use crate::model::{Error, Result};

/// Changed files are used only if they are still the same after this long. An editor empties a file
/// before it writes the file, and an empty file would be valid.
const SETTLE: Duration = Duration::from_millis(100);

/// Each file's path, with its bytes or the reason that it cannot be read. Bytes are compared
/// because modification times can be too coarse.
#[derive(PartialEq)]
struct Contents(Vec<(PathBuf, Result<Vec<u8>, std::io::ErrorKind>)>);

impl Contents {
    fn read(home: &Home) -> Self {
        let profiles = fs::read_dir(home.profiles_dir()).into_iter().flatten().flatten();
        let is_toml =
            |path: &PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        let mut paths: Vec<_> = profiles.map(|entry| entry.path()).filter(is_toml).collect();
        paths.sort();
        paths.push(home.config_file());
        let read = |path: PathBuf| {
            let bytes = fs::read(&path).map_err(|error| error.kind());
            (path, bytes)
        };
        Self(paths.into_iter().map(read).collect())
    }
}

pub struct SettingsFiles {
    home: Home,
    last_load: Mutex<LastLoad>,
}

struct LastLoad {
    contents: Contents,
    error: Option<Error>,
}

impl SettingsFiles {
    /// Loads the settings that the daemon starts with.
    pub fn open(home: &Home) -> Result<(Self, Settings)> {
        let (contents, settings) = (Contents::read(home), Settings::load(home)?);
        let last_load = Mutex::new(LastLoad { contents, error: settings.profile_error() });
        Ok((Self { home: home.clone(), last_load }, settings))
    }

    /// Loads the files if they have changed. Fails for as long as the files are invalid.
    pub async fn refresh(&self, context: &Context) -> Result<()> {
        let mut last = self.last_load.lock().await;
        let contents = Contents::read(&self.home);
        if contents != last.contents {
            tokio::time::sleep(SETTLE).await;
            let loaded = Settings::load(&self.home);
            if contents == Contents::read(&self.home) {
                *last = LastLoad { contents, error: apply(context, loaded) };
            }
        }
        last.error.clone().map_or(Ok(()), Err)
    }

    /// Loads the files even if they have not changed, so that tokens are read again too.
    pub async fn reload(&self, context: &Context) -> Result<()> {
        let mut last = self.last_load.lock().await;
        let contents = Contents::read(&self.home);
        *last = LastLoad { contents, error: apply(context, Settings::load(&self.home)) };
        last.error.clone().map_or(Ok(()), Err)
    }
}

/// Applies the loaded settings. If they are invalid, keeps the old settings and returns the error.
/// A broken profile keeps only its own old version.
fn apply(context: &Context, loaded: Result<Settings>) -> Option<Error> {
    match loaded {
        Ok(mut settings) => {
            tracing::info!("the settings were read again");
            settings.profiles.keep_working_versions(&context.settings().profiles);
            let error = settings.profile_error();
            context.replace_settings(settings);
            error
        }
        Err(error) => {
            tracing::warn!("the old settings stay in force: {error}");
            Some(error.hint("the daemon keeps its old settings"))
        }
    }
}
