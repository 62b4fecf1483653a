//! Detects that the store has been lost, which otherwise looks like a first start.

use std::fs;

use crate::config::Home;
use crate::model::{Error, ErrorKind, Result};
use crate::store::{self, Store};

/// Opens the store. Also returns a warning if the store is empty although an earlier daemon had a
/// store.
pub fn open_store(home: &Home) -> Result<(Store, Option<Error>)> {
    let path = home.store_file();
    // A database file that was copied without its write-ahead log has a header but no tables.
    let has_header = fs::metadata(&path).is_ok_and(|file| file.len() > 0);
    let has_recipes =
        fs::read_dir(home.launch_commands_dir()).is_ok_and(|mut files| files.next().is_some());
    let had_store = has_header || has_recipes || home.store_marker_file().exists();
    let lost = (had_store && store::format(&path)? == 0).then(|| {
        let path = path.display();
        ErrorKind::Store
            .because(format!(
                "{path} was missing or empty when the daemon started, so earlier messages, jobs and names of sessions are forgotten"
            ))
            .hint("if you have a copy, run `ackmux daemon stop` and put the copy back, with its store.db-wal if it has one")
    });
    let store = Store::open(&path)?;
    // A full disk must not keep the daemon from starting.
    let _ = fs::write(home.store_marker_file(), "");
    Ok((store, lost))
}
