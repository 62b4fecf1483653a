//! Loads the built-in profiles, and the user's profiles, which override the built-in profiles key
//! by key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Table;

use super::Profile;
use super::file::{ProfileFile, to_profile};
use crate::config::invalid_file;
use crate::model::{Error, ErrorKind, Result};

const BUILT_IN: [(&str, &str); 9] = [
    ("aider", include_str!("../../../profiles/aider.toml")),
    ("claude", include_str!("../../../profiles/claude.toml")),
    ("codex", include_str!("../../../profiles/codex.toml")),
    ("copilot", include_str!("../../../profiles/copilot.toml")),
    ("gemini", include_str!("../../../profiles/gemini.toml")),
    ("generic", include_str!("../../../profiles/generic.toml")),
    ("opencode", include_str!("../../../profiles/opencode.toml")),
    ("pi", include_str!("../../../profiles/pi.toml")),
    ("qwen", include_str!("../../../profiles/qwen.toml")),
];

#[derive(Debug, Default)]
pub struct Profiles {
    usable: BTreeMap<String, Arc<Profile>>,
    /// The user's files that cannot be used, by the name of their profile.
    broken: BTreeMap<String, Error>,
}

impl Profiles {
    /// Loads the built-in profiles, and then each `NAME.toml` in `dir`. A broken file is left out,
    /// and [`Self::broken`] reports it.
    pub fn load(dir: &Path) -> Result<Self> {
        let mut profiles = Self::built_in();
        for (name, path) in user_files(dir)? {
            match ProfileFile::read(&path).and_then(|file| file.to_profile(&name)) {
                Ok(profile) => drop(profiles.usable.insert(name, Arc::new(profile))),
                Err(error) => drop(profiles.broken.insert(name, error)),
            }
        }
        Ok(profiles)
    }

    pub fn built_in() -> Self {
        let load = |(name, _): (&str, _)| {
            let profile = to_profile(name, built_in_table(name).unwrap_or_default());
            (name.to_owned(), Arc::new(profile.expect("built-in profiles are valid")))
        };
        Self { usable: BUILT_IN.map(load).into(), ..Self::default() }
    }

    /// For each broken file, goes on using the version of its profile that is in `earlier`.
    pub fn keep_working_versions(&mut self, earlier: &Self) {
        let working = self.broken.keys().filter_map(|name| earlier.usable.get_key_value(name));
        self.usable.extend(working.map(|(name, profile)| (name.clone(), Arc::clone(profile))));
    }

    pub fn get(&self, name: &str) -> Result<Arc<Profile>> {
        let lower = name.to_lowercase();
        self.usable.get(&lower).cloned().ok_or_else(|| {
            self.broken.get(&lower).cloned().unwrap_or_else(|| {
                ErrorKind::Usage
                    .because(format!("there is no profile named {name:?}"))
                    .hint(format!("the profiles are: {}", self.names()))
            })
        })
    }

    /// Returns the name of each profile whose file cannot be used, with the reason.
    pub fn broken(&self) -> &BTreeMap<String, Error> {
        &self.broken
    }

    pub fn is_built_in(name: &str) -> bool {
        BUILT_IN.iter().any(|(known, _)| *known == name)
    }

    pub fn names(&self) -> String {
        self.usable.keys().cloned().collect::<Vec<_>>().join(", ")
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Profile>> {
        self.usable.values()
    }
}

/// Lists the profile files in `dir`, each with the name of its profile.
pub fn user_files(dir: &Path) -> Result<Vec<(String, PathBuf)>> {
    let entries = match std::fs::read_dir(dir) {
        Ok(entries) => entries,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(invalid_file(dir, error)),
    };
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.map_err(|error| invalid_file(dir, error))?.path();
        let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if let Some(name) = file.strip_suffix(".toml").filter(|name| !name.starts_with('.')) {
            files.push((name.to_owned(), path));
        }
    }
    files.sort();
    Ok(files)
}

pub(super) fn built_in_table(name: &str) -> Option<Table> {
    let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
    Some(text.parse().expect("built-in profiles are TOML"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::profile::Frame;
    use crate::agent::transcript::Format;

    fn load(file: &str, text: &str) -> Profiles {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(file), text).unwrap();
        Profiles::load(dir.path()).unwrap()
    }

    #[test]
    fn an_override_changes_one_key_and_keeps_the_rest() {
        let profiles = load("Claude.TOML", "\u{feff}[timing]\r\nsee = '9s'\r\n");
        let timing = &profiles.get("claude").unwrap().timing;
        assert_eq!((timing.see.as_secs(), timing.record.as_secs()), (9, 10));
    }

    #[test]
    fn a_new_profile_can_extend_a_built_in_one() {
        let profiles = load("aider.toml", "extends = 'generic'\ntext.bracketed = true");
        assert!(profiles.get("aider").unwrap().has_plain_prompt());
        assert!(profiles.get("aider").unwrap().text.bracketed);
        assert!(!profiles.get("generic").unwrap().text.bracketed);
    }

    #[test]
    fn a_table_with_another_style_replaces_the_built_in_table() {
        let profiles = load("claude.toml", "dialog.menu.frame = { style = 'boxed' }");
        let claude = profiles.get("claude").unwrap();
        assert!(matches!(claude.dialog.menu.as_ref().unwrap().frame, Frame::Boxed {}));
    }

    #[test]
    fn a_transcript_may_be_given_as_the_name_of_a_built_in_profile() {
        let format = |name: &str| {
            let text = format!("extends = 'gemini'\ntranscript = '{name}'");
            load("x.toml", &text).get("x").unwrap().transcript.clone()
        };
        assert!(matches!(format("none"), Format::None));
        assert!(matches!(format("claude"), Format::Claude));
        assert!(matches!(format("codex"), Format::Jsonl(_)));
        assert!(matches!(format("opencode"), Format::Sqlite(_)));
    }

    #[test]
    fn a_broken_file_is_named_with_its_line_and_key_and_the_rest_still_load() {
        for (text, place) in [
            ("steer = true\nsigns.limited = '('", "line 2, `signs.limited`"),
            ("[input]\nmargin = 2\n\nglyph = '('", "line 4, `input.glyph`"),
            ("[input]\nstyle = 'glyph'\ngliph = '>'", "line 3, `input.gliph`"),
            ("\n[input]\nstyle = 'round'", "line 3, `input.style`"),
            ("\n[input]\nstyle = 'ruled'\nglyph = '>'", "line 2, `input.rule`"),
            (
                "[transcript.prompt]\ntext = '$.a'\nwhen = 'a = 1'",
                "line 3, `transcript.prompt.when`",
            ),
            ("[transcript]\nroot = 'a'\nfiles = '**/a'", "line 3, `transcript.files`"),
            ("\n[text]\nescapes = [\n{ when = '(', prefix = '' }]", "line 3, `text.escapes`"),
            ("\ntranscript = 'nosuch'", "line 2, `transcript`"),
            ("\ntranscript.owner.file = 'lock.{id}'", "line 2, `transcript.owner.file`"),
            ("\nextends = 'nosuch'", "line 2, `extends`"),
            ("timing.see = '2s'\nstear = true", "line 2, `stear`"),
            ("\n\nsteer = ", "line 3"),
        ] {
            let profiles = load("codex.toml", text);
            let error = &profiles.broken()["codex"].message;
            assert!(error.contains("codex.toml") && error.contains(place), "{text:?}: {error}");
            assert_eq!(profiles.names(), Profiles::built_in().names());
        }
    }

    #[test]
    fn a_broken_new_profile_keeps_its_last_working_version_or_says_why_it_has_none() {
        let mut profiles = load("x.toml", "extends = 'generic'\nsteer = 1");
        assert!(profiles.get("x").unwrap_err().message.contains("line 2, `steer`"));
        profiles.keep_working_versions(&load("x.toml", "extends = 'generic'\nsteer = true"));
        assert!(profiles.get("x").unwrap().steer);
    }
}
