//! Works out where an agent keeps its records, from the environment of the agent's process.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::format::OneOrMany;

/// Paths such as `$HOME/.codex`, in which a whole component may be an environment variable. The
/// first path whose variables are all set applies.
#[derive(Debug, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct RootPaths(Vec<String>);

impl From<OneOrMany> for RootPaths {
    fn from(paths: OneOrMany) -> Self {
        Self(paths.into_list())
    }
}

impl RootPaths {
    /// A relative path starts at `folder`. A variable that holds an absolute path replaces the
    /// components before it.
    pub fn expand(
        &self,
        folder: &Path,
        variable: impl Fn(&str) -> Option<OsString>,
    ) -> Option<PathBuf> {
        let append = |path: PathBuf, component: std::path::Component| {
            let component = component.as_os_str().to_str()?;
            Some(match component.strip_prefix('$') {
                Some(name) => path.join(variable(name.trim_matches(['{', '}']))?),
                None if component == "~" => path.join(variable("HOME")?),
                None => path.join(component),
            })
        };
        self.0.iter().find_map(|path| Path::new(path).components().try_fold(folder.into(), append))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_path_whose_variables_are_set_applies() {
        let paths = RootPaths(vec!["$DATA/agent/${FILE}".into(), "~/.agent".into()]);
        for (variables, expected) in [
            (&[("HOME", "/h"), ("DATA", "/d")][..], Some("/h/.agent")),
            (&[("DATA", "data"), ("FILE", "a.db")], Some("/app/data/agent/a.db")),
            (&[("DATA", "/d"), ("FILE", "/b.db")], Some("/b.db")),
            (&[], None),
        ] {
            let variable = |name: &str| {
                variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.into())
            };
            assert_eq!(paths.expand(Path::new("/app"), variable), expected.map(PathBuf::from));
        }
    }
}
