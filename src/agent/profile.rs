//! Profiles: the patterns and timings of one agent, built in and overridable key by key.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;
use toml::{Table, Value};

use super::transcript::Format;
use crate::config::{broken, read_toml};
use crate::model::{ErrorKind, Result};

const BUILT_IN: [(&str, &str); 2] = [
    ("claude", include_str!("../../profiles/claude.toml")),
    ("generic", include_str!("../../profiles/generic.toml")),
];

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        Regex::new(&pattern).map(Self)
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

/// What a pattern that a profile may leave out matches in `text`.
pub(super) fn found<'a>(pattern: &Option<Pattern>, text: &'a str) -> Option<&'a str> {
    Some(pattern.as_ref()?.find(text)?.as_str())
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    pub transcript: Option<Format>,
    pub process: Option<Pattern>,
    pub steer: bool,
    pub input: Input,
    #[serde(default)]
    pub signs: Signs,
    pub dialog: Dialogs,
    pub text: Text,
    #[serde(default)]
    pub record: Record,
    pub keys: Keys,
    pub timing: Timing,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "style", rename_all = "snake_case")]
pub enum Input {
    Ruled(Ruled),
    Line(Line),
}

/// A box between two horizontal rules.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ruled {
    pub rule: Pattern,
    pub glyph: String,
    #[serde(default)]
    pub other_glyphs: Vec<String>,
    pub more_above: Option<Pattern>,
    pub more_below: Option<Pattern>,
    pub elsewhere: Option<Pattern>,
    pub hint_after: Option<Pattern>,
    pub plain_hints: Option<Pattern>,
}

/// A prompt on the cursor's line.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub prompt: Pattern,
    pub continuation: Option<Pattern>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signs {
    pub working_footer: Option<Pattern>,
    pub working_above: Option<Pattern>,
    pub limited: Option<Pattern>,
    pub completion: Option<Pattern>,
    pub escape_is_modal: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialogs {
    pub signatures: Vec<Pattern>,
    pub keyed_option: Option<Pattern>,
    pub menu: Option<MenuStyle>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MenuStyle {
    pub edge: Pattern,
    pub divider: Pattern,
    pub pointer: char,
    pub hint: Pattern,
    pub more: Option<Pattern>,
    pub unfocused: Option<Pattern>,
    pub free_text: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {
    pub command: Pattern,
    #[serde(default)]
    pub escapes: Vec<Escape>,
    #[serde(default)]
    pub suffix: String,
    pub bracketed: bool,
    pub pieces: Option<Pieces>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escape {
    pub when: Pattern,
    pub prefix: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pieces {
    pub length: usize,
    pub newlines: usize,
    pub split: Pattern,
    pub min_rows: usize,
    pub max_bytes: usize,
    pub lead_in: String,
    pub placeholder: Pattern,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    pub wrapper: Option<Pattern>,
    pub rewrites: Vec<(Pattern, String)>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    pub erase_first: String,
    pub erase_row: String,
    pub erase_batch: usize,
    pub backspace: String,
    pub up: String,
    pub down: String,
    pub escape: String,
}

impl Keys {
    /// Keys that remove up to `rows` rows, and so never outlast the text.
    pub fn erase(&self, rows: usize) -> String {
        self.erase_first.clone() + &self.erase_row.repeat(rows.min(self.erase_batch))
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    /// How long a screen must stay the same to count as idle, where nothing else says so.
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    /// How long a dialog must have had the focus before it gets a key.
    #[serde(with = "humantime_serde")]
    pub dialog: Duration,
    /// From seeing the text to submitting it.
    #[serde(with = "humantime_serde")]
    pub submit_gap: Duration,
    /// From each submit to the next, while the text stays in the box.
    pub resubmit: Vec<humantime_serde::Serde<Duration>>,
    /// How long input may take to show before a probe follows it.
    #[serde(with = "humantime_serde")]
    pub see: Duration,
    /// How long an emptied box is watched for a record before the text counts as withdrawn.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// How long an idle agent may take to record text that has left its box.
    #[serde(with = "humantime_serde")]
    pub record: Duration,
    /// The same for an agent that is not idle, and for an expired message that is stuck.
    #[serde(with = "humantime_serde")]
    pub give_up: Duration,
}

#[derive(Debug)]
pub struct Profiles(BTreeMap<String, Arc<Profile>>);

impl Profiles {
    /// The built-in profiles, and each `NAME.toml` in `dir` laid over the one it names or extends.
    pub fn load(dir: &Path) -> Result<Self> {
        let mut profiles = Self::built_in();
        let entries = match std::fs::read_dir(dir) {
            Ok(entries) => entries,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(profiles),
            Err(error) => return Err(broken(dir, error)),
        };
        for entry in entries {
            let path = entry.map_err(|error| broken(dir, error))?.path();
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let file = file.to_lowercase();
            let Some(name) = file.strip_suffix(".toml").filter(|n| !n.starts_with('.')) else {
                continue;
            };
            let mut overrides: Table = read_toml(&path)?.unwrap_or_default();
            let mut table = match overrides.remove("extends") {
                None => built_in(name).unwrap_or_default(),
                Some(base) => (base.as_str().and_then(built_in))
                    .ok_or_else(|| broken(&path, "`extends` must name a built-in profile"))?,
            };
            merge(&mut table, overrides);
            let added = profiles.add(name, table);
            added.map_err(|error| broken(&path, error.to_string().trim().replace('\n', " ")))?;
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
