//! What each release has stored and offered must keep working. `tests/released/VERSION/` holds what
//! `record` took from that release, and the other modules test today's code against every such folder.

mod interfaces;
mod json;
mod record;
mod schema;
mod store;

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

fn recordings_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

/// The folder of one release's recorded files.
struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let all: Vec<_> = entries(&recordings_dir()).into_iter().map(Self).collect();
        assert!(!all.is_empty());
        all
    }

    fn json<T: DeserializeOwned>(&self, file: &str) -> T {
        serde_json::from_slice(&fs::read(self.0.join(file)).unwrap()).unwrap()
    }
}

fn entries(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// Every file under `dir`, at any depth.
fn files_under(dir: &Path) -> Vec<PathBuf> {
    let files = |path: PathBuf| if path.is_dir() { files_under(&path) } else { vec![path] };
    entries(dir).into_iter().flat_map(files).collect()
}

fn write_file(path: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}

/// Each table of a store with each of its columns, and whether the column holds text.
fn columns(db: &rusqlite::Connection) -> Vec<(String, String, bool)> {
    let sql =
        "SELECT t.name, c.name, c.type = 'TEXT' FROM sqlite_schema t, pragma_table_info(t.name) c
               WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'";
    let mut query = db.prepare(sql).unwrap();
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)));
    rows.unwrap().map(Result::unwrap).collect()
}

/// Reads released JSON as today's type `T`, writes it back, and checks that nothing was lost.
#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned>(released: &Value) {
    let name = std::any::type_name::<T>();
    let read: T = serde_json::from_value(released.clone())
        .unwrap_or_else(|error| panic!("{name} cannot read {released}: {error}"));
    let written = serde_json::json!(read);
    assert!(keeps(released, &written), "{name} read\n{released}\nand wrote\n{written}");
}

/// Whether `today` holds every field of `released` with the same value. It may hold more fields.
fn keeps(released: &Value, today: &Value) -> bool {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => released
            .iter()
            .all(|(key, value)| today.get(key).is_some_and(|today| keeps(value, today))),
        (Value::Array(released), Value::Array(today)) => {
            released.len() == today.len()
                && released.iter().zip(today).all(|(released, today)| keeps(released, today))
        }
        _ => released == today,
    }
}

#[test]
fn a_lost_or_changed_field_is_noticed_and_a_new_field_is_not() {
    use serde_json::json;
    let released = json!({"pane": {"id": 1}, "words": ["a"], "proof": null});
    assert!(keeps(&released, &json!({"pane": {"id": 1, "new": 2}, "words": ["a"], "proof": null})));
    assert!(!keeps(&released, &json!({"pane": {"id": 2}, "words": ["a"], "proof": null})));
    assert!(!keeps(&released, &json!({"pane": {"id": 1}, "words": [], "proof": null})));
    assert!(!keeps(&released, &json!({"pane": {"id": 1}, "words": ["a"]})));
}
