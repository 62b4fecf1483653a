//! Loads the built-in profiles, and the user's profiles, which override the built-in profiles key
//! by key.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use toml::{Table, Value};

use super::Profile;
use crate::config::{invalid_file, read_toml};
use crate::model::{ErrorKind, Result};

const BUILT_IN: [(&str, &str); 5] = [
    ("claude", include_str!("../../../profiles/claude.toml")),
    ("codex", include_str!("../../../profiles/codex.toml")),
    ("gemini", include_str!("../../../profiles/gemini.toml")),
    ("generic", include_str!("../../../profiles/generic.toml")),
    ("opencode", include_str!("../../../profiles/opencode.toml")),
];

#[derive(Debug)]
pub struct Profiles(BTreeMap<String, Arc<Profile>>);

impl Profiles {
    /// Loads the built-in profiles, and then each `NAME.toml` in `dir`. A file's keys override
    /// those of the built-in profile that the file extends, or else of the built-in profile `NAME`.
    pub fn load(dir: &Path) -> Result<Self> {
        let mut profiles = Self::built_in();
        let entries = match std::fs::read_dir(dir) {
            Ok(entries) => entries,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(profiles),
            Err(error) => return Err(invalid_file(dir, error)),
        };
        for entry in entries {
            let path = entry.map_err(|error| invalid_file(dir, error))?.path();
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let file = file.to_lowercase();
            let Some(name) = file.strip_suffix(".toml").filter(|n| !n.starts_with('.')) else {
                continue;
            };
            let mut overrides: Table = read_toml(&path)?.unwrap_or_default();
            let mut table = match overrides.remove("extends") {
                None => built_in(name).unwrap_or_default(),
                Some(base) => (base.as_str().and_then(built_in))
                    .ok_or_else(|| invalid_file(&path, "`extends` must name a built-in profile"))?,
            };
            merge(&mut table, overrides);
            let added = profiles.add(name, table);
            added.map_err(|error| {
                invalid_file(&path, error.to_string().trim().replace('\n', " "))
            })?;
        }
        Ok(profiles)
    }

    pub fn built_in() -> Self {
        let mut profiles = Self(BTreeMap::new());
        for (name, _) in BUILT_IN {
            let added = profiles.add(name, built_in(name).unwrap_or_default());
            added.expect("built-in profiles are valid");
        }
        profiles
    }

    fn add(&mut self, name: &str, table: Table) -> Result<(), toml::de::Error> {
        let mut profile: Profile = table.try_into()?;
        name.clone_into(&mut profile.name);
        self.0.insert(name.to_owned(), Arc::new(profile));
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<Arc<Profile>> {
        self.0.get(&name.to_lowercase()).cloned().ok_or_else(|| {
            ErrorKind::Usage
                .because(format!("there is no profile named {name:?}"))
                .hint(format!("the profiles are: {}", self.names()))
        })
    }

    pub fn names(&self) -> String {
        self.0.keys().cloned().collect::<Vec<_>>().join(", ")
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Profile>> {
        self.0.values()
    }
}

fn built_in(name: &str) -> Option<Table> {
    let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(text.parse().expect("built-in profiles are TOML"))
}

fn merge(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) => merge(inner, more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(file: &str, text: &str) -> Result<Profiles> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(file), text).unwrap();
        Profiles::load(dir.path())
    }

    #[test]
    fn an_override_changes_one_key_and_keeps_the_rest() {
        let profiles = load("Claude.TOML", "[timing]\nsee = '9s'").unwrap();
        let timing = &profiles.get("claude").unwrap().timing;
        assert_eq!((timing.see.as_secs(), timing.record.as_secs()), (9, 10));
    }

    #[test]
    fn a_new_profile_can_extend_a_built_in_one() {
        let profiles = load("aider.toml", "extends = 'generic'\ntext.bracketed = true").unwrap();
        assert!(profiles.get("aider").unwrap().text.bracketed);
        assert!(!profiles.get("generic").unwrap().text.bracketed);
    }

    #[test]
    fn a_bad_pattern_names_its_file_and_key() {
        let error = load("claude.toml", "signs.limited = '('").unwrap_err().message;
        assert!(error.contains("claude.toml") && error.contains("signs.limited"), "{error}");
    }
}
