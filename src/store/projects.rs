//! The projects that the user has trusted.

use std::path::{Path, PathBuf};

use rusqlite::params;

use super::Store;
use super::columns::{all, change, json, one};
use crate::model::{NamedSession, Result};

pub struct ProjectRow {
    /// Unique among the projects. The names of the team's sessions start with it.
    pub name: String,
    /// The hash of the file that the user has trusted, or `None` if the trust has been revoked.
    pub hash: Option<String>,
}

impl Store {
    pub fn project(&self, top: &Path) -> Result<Option<ProjectRow>> {
        let sql = "SELECT name, hash FROM projects WHERE top = ?1";
        let convert = |row: &rusqlite::Row| Ok(ProjectRow { name: row.get(0)?, hash: row.get(1)? });
        self.read(|db| one(db, sql, [top.to_string_lossy()], convert))
    }

    /// The top folder of each project that is trusted.
    pub fn trusted_projects(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT top FROM projects WHERE hash NOT NULL ORDER BY name";
        self.read(|db| all(db, sql, [], |row| row.get::<_, String>(0).map(PathBuf::from)))
    }

    /// Records the hash of a project's file. A new project gets `name`, or if another project has
    /// that name, the first free one of `name-2`, `name-3` and so on.
    pub fn trust_project(&self, top: &Path, name: &str, hash: &str) -> Result<()> {
        self.write(|tx| {
            let taken: Vec<String> = all(tx, "SELECT name FROM projects", [], |row| row.get(0))?;
            let mut names = crate::model::numbered_names(name);
            let name = names.find(|name| !taken.contains(name));
            let sql = "INSERT INTO projects VALUES (?1, ?2, ?3)
                       ON CONFLICT (top) DO UPDATE SET hash = ?3";
            change(tx, sql, params![top.to_string_lossy(), name, hash]).map(drop)
        })
    }

    /// Returns false if the project was not trusted.
    pub fn revoke_trust(&self, top: &Path) -> Result<bool> {
        let sql = "UPDATE projects SET hash = NULL WHERE top = ?1 AND hash NOT NULL";
        self.write(|tx| change(tx, sql, [top.to_string_lossy()]))
    }

    /// The sessions that have this role, in the team of any project.
    pub fn team_members_with_role(&self, role: &str) -> Result<Vec<NamedSession>> {
        let sql = "SELECT charter FROM charters WHERE charter ->> '$.team.role' = ?1";
        self.read(|db| all(db, sql, [role], |row| json(row, "charter")))
    }
}
