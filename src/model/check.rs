//! The result of one check of the set-up, as `ackmux doctor` and the `setup` commands print it.

use serde::{Deserialize, Serialize};

use super::{Error, Result};

string_enum! {
    pub enum Grade { Ok, Warning, Error }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: Grade,
    pub detail: String,
    pub hints: Vec<String>,
}

impl Check {
    /// Makes a check from `result`. An error gets the grade `failure`.
    pub fn of(name: &str, failure: Grade, result: Result<String>) -> Self {
        let (status, detail, mut hints) = match result {
            Ok(detail) => (Grade::Ok, detail, Vec::new()),
            Err(Error { message, hints, .. }) => (failure, message, hints),
        };
        hints.retain(|hint| hint != Error::DOCTOR_HINT);
        Self { name: name.to_owned(), status, detail, hints }
    }
}
