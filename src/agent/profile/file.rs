//! Turns one of the user's files into a profile, or says on which line and key the file is wrong.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::load::built_in_table;
use super::{Profile, Profiles};
use crate::agent::transcript::Format;
use crate::config::{invalid_file, parse_toml, read_text};
use crate::model::{Error, Result};

/// Why a table is not a profile.
#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    /// The key that is wrong, or a table that holds that key.
    key: Vec<String>,
    message: String,
}

impl Fault {
    fn at(key: &str, message: &str) -> Self {
        Self { key: vec![key.to_owned()], message: message.to_owned() }
    }
}

pub(super) struct ProfileFile {
    path: PathBuf,
    text: String,
    table: Table,
}

impl ProfileFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?.unwrap_or_default();
        Ok(Self { path: path.to_owned(), table: parse_toml(path, &text)?, text })
    }

    /// The file's keys override those of the built-in profile that the file extends, or else of the
    /// built-in profile `name`.
    pub fn to_profile(&self, name: &str) -> Result<Profile> {
        let profile = merged(name, self.table.clone()).and_then(|table| to_profile(name, table));
        profile.map_err(|fault| self.locate(name, &fault))
    }

    /// Finds the line and the key of a fault.
    ///
    /// Inside a table that has a `style`, the parser reports only the table. So this leaves out
    /// each of the table's keys in turn, and takes the key without which the fault is gone.
    fn locate(&self, name: &str, fault: &Fault) -> Error {
        let mut keys = Vec::new();
        if let Ok(table) = DeTable::parse(&self.text) {
            list_keys(table.get_ref(), &[], &mut keys);
        }
        let is_cause = |key: &[String]| {
            let mut table = self.table.clone();
            remove(&mut table, key);
            merged(name, table).and_then(|table| to_profile(name, table)).err().as_ref()
                != Some(fault)
        };
        let mut inside: Vec<_> =
            keys.iter().filter(|(key, _)| key.starts_with(&fault.key)).collect();
        // Leaving out a `style` or a whole table hides the fault of any key in it, so try those last.
        let is_style = |key: &[String]| key.last().is_some_and(|last| last == "style");
        let is_table = |key: &[String]| {
            keys.iter().any(|(other, _)| other.len() > key.len() && other.starts_with(key))
        };
        inside.sort_by_key(|(key, _)| (is_table(key), is_style(key), std::cmp::Reverse(key.len())));
        let around = keys.iter().filter(|(key, _)| fault.key.starts_with(key));
        let around = around.max_by_key(|(key, _)| key.len());
        let missing =
            fault.message.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        let (key, offset) = match missing {
            Some(field) => {
                let key = fault.key.iter().map(String::as_str).chain([field]);
                (key.collect::<Vec<_>>().join("."), around.map(|(_, offset)| *offset))
            }
            None => match inside.into_iter().find(|(key, _)| is_cause(key)).or(around) {
                Some((key, offset)) => (key.join("."), Some(*offset)),
                None => (fault.key.join("."), None),
            },
        };
        let line = self.text[..offset.unwrap_or(0)].matches('\n').count() + 1;
        let has_base = self.table.contains_key("extends") || Profiles::is_built_in(name);
        let advice = match missing.is_some() && !has_base {
            true => {
                "; add `extends = \"generic\"` at the top, which fills in the keys that the file leaves out"
            }
            false => "",
        };
        invalid_file(&self.path, format!("line {line}, `{key}`: {}{advice}", fault.message))
    }
}

/// Lists every key of a table and of its inner tables, each with its offset in the file.
fn list_keys(table: &DeTable, outer: &[String], keys: &mut Vec<(Vec<String>, usize)>) {
    for (name, value) in table {
        let key = [outer, &[name.get_ref().to_string()]].concat();
        if let DeValue::Table(inner) = value.get_ref() {
            list_keys(inner, &key, keys);
        }
        keys.push((key, name.span().start));
    }
}

fn remove(table: &mut Table, key: &[String]) {
    match key {
        [last] => drop(table.remove(last)),
        [first, rest @ ..] if let Some(Value::Table(inner)) = table.get_mut(first) => {
            remove(inner, rest)
        }
        _ => {}
    }
}

fn merged(name: &str, mut overrides: Table) -> Result<Table, Fault> {
    let mut table = match overrides.remove("extends") {
        None => built_in_table(name).unwrap_or_default(),
        Some(base) => (base.as_str().and_then(|base| built_in_table(&base.to_lowercase())))
            .ok_or_else(|| {
                Fault::at("extends", &format!("must be one of {}", Profiles::built_in().names()))
            })?,
    };
    if let Some(Value::String(other)) = overrides.get("transcript") {
        let other = if other == "none" { "generic" } else { other };
        let format = built_in_table(other).and_then(|mut other| other.remove("transcript"));
        let wrong = || {
            Fault::at("transcript", "must be a table, \"none\" or the name of a built-in profile")
        };
        table.insert("transcript".to_owned(), format.ok_or_else(wrong)?);
        overrides.remove("transcript");
    }
    merge(&mut table, overrides);
    Ok(table)
}

/// A table with another `style` replaces the whole table, because each style has its own keys.
fn merge(base: &mut Table, overrides: Table) {
    for (key, value) in overrides {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more))
                if more.get("style").is_none_or(|style| inner.get("style") == Some(style)) =>
            {
                merge(inner, more);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

pub(super) fn to_profile(name: &str, table: Table) -> Result<Profile, Fault> {
    let transcript = table.get("transcript").map(ToString::to_string);
    let profile: Profile = serde_path_to_error::deserialize(table.clone()).map_err(|error| {
        let name = |segment: &serde_path_to_error::Segment| match segment {
            serde_path_to_error::Segment::Map { key } => Some(key.clone()),
            _ => None,
        };
        Fault {
            key: error.path().iter().map_while(name).collect(),
            message: one_line(error.inner().message()),
        }
    })?;
    if let Format::Jsonl(format) = &profile.transcript
        && let Some(message) = format.owner_fault()
    {
        return Err(Fault {
            key: vec!["transcript".into(), "owner".into()],
            message: message.into(),
        });
    }
    Ok(Profile {
        name: name.to_owned(),
        transcript_hash: BuildHasherDefault::<DefaultHasher>::default().hash_one(transcript),
        table,
        ..profile
    })
}

/// Rewords a parser's message for one line. An error in a regular expression has several lines, of
/// which the last says what is wrong.
fn one_line(message: &str) -> String {
    match message.rsplit_once("\nerror: ") {
        Some((_, cause)) => format!("not a valid regular expression: {cause}"),
        None if message.ends_with("expected a duration") => {
            format!("{message}, such as \"2s\", in quotes")
        }
        None => message.replace('\n', " "),
    }
}
