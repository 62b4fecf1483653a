//! `doctor`'s check that no other user can read a secret.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::config::{Config, Home};
use crate::model::text::quoted;
use crate::model::{Check, ErrorKind, Grade};

/// A variable counts as a secret if its name contains one of these words.
const SECRET_WORDS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];

/// Returns a warning for each file that holds a secret and is open to the group or to everyone.
pub fn checks(home: &Home, config: &Config) -> Vec<Check> {
    let mut variables = config.agents.values().flat_map(|agent| agent.env.keys());
    let is_secret =
        |name: &String| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    let mut files = config.secret_files();
    files.extend(variables.any(is_secret).then(|| home.config_file()));
    files.sort();
    files.dedup();
    let warning = |file: PathBuf| {
        let mode = file.metadata().ok()?.permissions().mode() & 0o777;
        let file = file.to_string_lossy();
        let error = ErrorKind::Config
            .because(format!(
                "{file} holds a secret, and its mode {mode:04o} is open to other users"
            ))
            .hint(format!("run `chmod 600 {}`", quoted(&file)));
        (mode & 0o066 != 0).then(|| Check::of("secrets", Grade::Warning, Err(error)))
    };
    files.into_iter().filter_map(warning).collect()
}
