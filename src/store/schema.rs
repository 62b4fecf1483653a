//! Opens the database, and brings its schema up to date.

use std::path::Path;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::files;
use crate::model::{Error, ErrorKind, Result};

/// The store's format is the number of these migrations that have run. Never edit a released
/// migration.
const MIGRATIONS: [&str; 10] = [
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_tickets.sql"),
    include_str!("migrations/0003_jobs.sql"),
    include_str!("migrations/0004_chat.sql"),
    include_str!("migrations/0005_http.sql"),
    include_str!("migrations/0006_fleet.sql"),
    include_str!("migrations/0007_indexes_and_counts.sql"),
    include_str!("migrations/0008_projects_and_merges.sql"),
    include_str!("migrations/0009_conversations_and_schedules.sql"),
    include_str!("migrations/0010_devices.sql"),
];

/// The format of the store at `path`, or 0 if there is no store yet. Changes nothing.
pub fn format(path: &Path) -> Result<usize> {
    if !path.exists() {
        return Ok(0);
    }
    let version: u32 = read_pragma(path, "user_version")?;
    let (version, known) = (version as usize, MIGRATIONS.len());
    if version > known {
        let path = path.display();
        return Err(ErrorKind::Store
            .because(format!(
                "{path} is from a newer ackmux (format {version}; this one reads up to {known})"
            ))
            .hint("upgrade ackmux, or set ACKMUX_HOME to another folder; the store is untouched"));
    }
    Ok(version)
}

/// Checks the store at `path` for damage, and describes the store. Changes nothing.
pub fn check(path: &Path) -> Result<String> {
    let version @ 1.. = format(path)? else {
        return Ok("no store has been created yet".to_owned());
    };
    match read_pragma::<String>(path, "quick_check")?.as_str() {
        "ok" => Ok(format!("{}, format {version}", path.display())),
        faults => Err(damaged(path, &faults.lines().take(2).collect::<Vec<_>>().join(" "))),
    }
}

fn read_pragma<T: rusqlite::types::FromSql>(path: &Path, name: &str) -> Result<T> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .and_then(|connection| connection.pragma_query_value(None, name, |row| row.get(0)))
        .map_err(|error| with_path_and_hint(path, error))
}

pub fn open(path: &Path) -> Result<Connection> {
    let version = format(path)?;
    files::make_private(path).map_err(|error| unusable(path, &error))?;
    connect(path, version).map_err(|error| with_path_and_hint(path, error))
}

fn connect(path: &Path, version: usize) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open(path)?;
    if version == 0 {
        // Lets the file shrink in steps. SQLite accepts this setting only before the first table is
        // created.
        connection.pragma_update(None, "auto_vacuum", "incremental")?;
    }
    connection.pragma_update(None, "journal_mode", "wal")?;
    sync_fully(&connection)?;
    // Overwrite deleted text, so that none is left in the file.
    connection.pragma_update(None, "secure_delete", true)?;
    connection.pragma_update(None, "foreign_keys", true)?;
    connection.set_prepared_statement_cache_capacity(64);
    for (migration, number) in MIGRATIONS.iter().zip(1_u32..).skip(version) {
        let tx = connection.transaction()?;
        tx.execute_batch(migration)?;
        tx.pragma_update(None, "user_version", number)?;
        tx.commit()?;
    }
    // The first read opens the write-ahead log, which must exist before `OpenFiles::note` looks at
    // it.
    connection.pragma_query_value(None, "user_version", |_| Ok(()))?;
    Ok(connection)
}

/// Makes each commit survive a power cut. On macOS a plain `fsync` leaves data in the drive's
/// cache.
fn sync_fully(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "synchronous", "full")?;
    connection.pragma_update(None, "fullfsync", true)
}

pub fn checkpoint(connection: &Connection) -> Result<()> {
    Ok(connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}

/// Makes the main file the whole store, so that a copy of that file alone loses nothing. A daemon
/// that has exited or was killed leaves its latest commits in the write-ahead log.
pub fn consolidate(path: &Path) -> Result<()> {
    if format(path)? == 0 {
        return Ok(());
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    sync_fully(&connection)?;
    checkpoint(&connection)
}

/// Adds the file's name and a remedy to an error from opening or checking the store.
fn with_path_and_hint(path: &Path, error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => damaged(path, &error),
        Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => unusable(path, &error),
        _ => {
            let error = Error::from(error);
            Error { message: format!("{}: {error}", path.display()), ..error }
        }
    }
}

fn damaged(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    ErrorKind::Store
        .because(format!("{} is damaged: {cause}", path.display()))
        .hint("run `ackmux daemon stop`, and move the file away together with its -wal and -shm files")
        .hint("then put a backup in its place, or start afresh: agents go on running, but queued messages and the names of sessions are lost")
}

fn unusable(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    ErrorKind::Store
        .because(format!("cannot open {}: {cause}", path.display()))
        .hint("the store must be a file that you can write to, on a disk with free space")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_commit_asks_the_drive_to_empty_its_cache() {
        let dir = tempfile::tempdir().unwrap();
        let connection = super::open(&dir.path().join("store.db")).unwrap();
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        assert_eq!(["synchronous", "fullfsync"].map(|name| pragma(name).unwrap()), [2, 1]);
    }
}
