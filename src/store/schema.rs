//! Opening the database, and bringing its schema up to date.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use crate::model::{ErrorKind, Result};

/// The schema's version is the number of these that have run. A released one is never edited.
const MIGRATIONS: [&str; 6] = [
    include_str!("migrations/0001_initial.sql"),
    include_str!("migrations/0002_tickets.sql"),
    include_str!("migrations/0003_jobs.sql"),
    include_str!("migrations/0004_chat.sql"),
    include_str!("migrations/0005_http.sql"),
    include_str!("migrations/0006_fleet.sql"),
];

/// The version of the store at `path`, 0 if there is none yet. It changes nothing.
fn version(path: &Path) -> Result<usize> {
    if !path.exists() {
        return Ok(0);
    }
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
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

/// Describes the store at `path`, if it is sound. It changes nothing.
pub fn check(path: &Path) -> Result<String> {
    let version @ 1.. = version(path)? else {
        return Ok("there is none yet".to_owned());
    };
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let result: String = connection.pragma_query_value(None, "quick_check", |row| row.get(0))?;
    match result.as_str() {
        "ok" => Ok(format!("{}, format {version}", path.display())),
        _ => Err(ErrorKind::Store
            .because(format!("{} is damaged: {result}", path.display()))
            .hint("stop the daemon and move the file away to start afresh")),
    }
}

pub fn open(path: &Path) -> Result<Connection> {
    let version = version(path)?;
    let mut connection = Connection::open(path)?;
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.pragma_update(None, "synchronous", "full")?;
    connection.pragma_update(None, "foreign_keys", true)?;
    connection.set_prepared_statement_cache_capacity(64);
    for (migration, number) in MIGRATIONS.iter().zip(1_u32..).skip(version) {
        let tx = connection.transaction()?;
        tx.execute_batch(migration)?;
        tx.pragma_update(None, "user_version", number)?;
        tx.commit()?;
    }
    Ok(connection)
}
