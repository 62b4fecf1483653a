//! Patterns for the paths of an agent's files, such as `projects/*/chats/{id}.jsonl`.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde::Deserialize;

use crate::agent::transcript::format::OneOrMany;

/// A path from the transcript's root. `*` stands for any part of one name. So do `{id}` and
/// `{pid}`, which also say that this part is the conversation's id or the process's id.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePattern {
    source: String,
    /// The folders before the first wildcard.
    pub base: PathBuf,
    /// A glob for each name after `base`.
    pub levels: Vec<glob::Pattern>,
    /// Matches a path from `base`, with the groups `id` and `pid`.
    groups: Regex,
}

impl TryFrom<String> for FilePattern {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.contains("**") || source.starts_with(['/', '~', '$']) || source.is_empty() {
            return Err("give a path from `transcript.root`, with one `*` for each folder".into());
        }
        let names: Vec<_> = source.split('/').collect();
        let fixed = names.iter().position(|name| name.contains(['*', '{']));
        let (base, rest) = names.split_at(fixed.unwrap_or(names.len() - 1));
        let level = |name: &&str| glob::Pattern::new(&to_glob(name, &[]));
        let groups = regex::escape(&rest.join("/"))
            .replace(r"\*", "[^/]*")
            .replace(r"\{id\}", "(?<id>[^/]+)")
            .replace(r"\{pid\}", "(?<pid>[0-9]+)");
        Ok(Self {
            base: base.iter().collect(),
            levels: rest.iter().map(level).collect::<Result<_, _>>().map_err(|e| e.to_string())?,
            groups: Regex::new(&format!("^{groups}$"))
                .map_err(|_| "`{id}` and `{pid}` may each stand only once")?,
            source,
        })
    }
}

/// Turns a pattern into a glob. A placeholder that has no value in `values` matches anything.
fn to_glob(pattern: &str, values: &[(&str, &str)]) -> String {
    let literals: Vec<_> = pattern.split('*').map(glob::Pattern::escape).collect();
    let mut glob = literals.join("*");
    for placeholder in ["{id}", "{pid}"] {
        let value = values.iter().find(|(name, _)| *name == placeholder);
        let value = value.map_or("?*".to_owned(), |(_, value)| glob::Pattern::escape(value));
        glob = glob.replace(placeholder, &value);
    }
    glob
}

impl FilePattern {
    pub fn has(&self, placeholder: &str) -> bool {
        self.source.contains(placeholder)
    }

    /// Lists the files under `root` that match, with the placeholders set to `values`.
    pub fn find(&self, root: &Path, values: &[(&str, &str)]) -> Vec<PathBuf> {
        let root = glob::Pattern::escape(&root.to_string_lossy());
        let found = glob::glob(&format!("{root}/{}", to_glob(&self.source, values)));
        found.into_iter().flatten().flatten().collect()
    }

    /// Whether a path from `base` matches.
    pub fn matches(&self, path: &str) -> bool {
        self.groups.is_match(path)
    }

    /// Returns what `{id}` or `{pid}` stands for in a path from `base`. `group` is `id` or `pid`.
    pub fn part<'a>(&self, group: &str, path: &'a str) -> Option<&'a str> {
        Some(self.groups.captures(path)?.name(group)?.as_str())
    }
}

/// The patterns of `transcript.files`. There is at least one.
#[derive(Debug, Deserialize)]
#[serde(try_from = "OneOrMany")]
pub struct FilePatterns(pub Vec<FilePattern>);

impl TryFrom<OneOrMany> for FilePatterns {
    type Error = String;

    fn try_from(patterns: OneOrMany) -> Result<Self, String> {
        let patterns = patterns.into_list().into_iter().map(FilePattern::try_from);
        let patterns: Vec<_> = patterns.collect::<Result<_, _>>()?;
        let with_id = patterns.iter().filter(|pattern| pattern.has("{id}")).count();
        match patterns.len() {
            0 => Err("give at least one pattern".into()),
            all if with_id != 0 && with_id != all => {
                Err("either every pattern has `{id}`, or none has".into())
            }
            _ => Ok(Self(patterns)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_characters_in_a_root_or_an_id_are_only_text() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("a [b]");
        std::fs::create_dir_all(root.join("logs/app")).unwrap();
        for name in ["s_1.jsonl", "s_*.jsonl", "other.jsonl"] {
            std::fs::write(root.join("logs/app").join(name), "").unwrap();
        }
        let pattern = FilePattern::try_from("logs/*/s_{id}.jsonl".to_owned()).unwrap();
        assert_eq!(pattern.find(&root, &[]).len(), 2);
        assert_eq!(pattern.find(&root, &[("{id}", "*")]), [root.join("logs/app/s_*.jsonl")]);
        assert_eq!(pattern.part("id", "app/s_1.jsonl"), Some("1"));
        assert!(!pattern.matches("app/deeper/s_1.jsonl"));
    }
}
