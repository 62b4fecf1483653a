//! The words with which a person groups sessions, for `--tag`.

use super::{ErrorKind, Result};

const MAX_TAGS: usize = 20;
const MAX_TAG_CHARS: usize = 40;

/// Returns the tags in lower case, sorted and each once, or says what is wrong with one.
pub fn normalized(tags: &[String]) -> Result<Vec<String>> {
    let mut tags: Vec<_> = tags.iter().map(|tag| tag.to_lowercase()).collect();
    tags.sort();
    tags.dedup();
    let is_valid = |tag: &&String| {
        (1..=MAX_TAG_CHARS).contains(&tag.chars().count())
            && tag.chars().all(|c| c.is_alphanumeric() || "-_.:/".contains(c))
    };
    match tags.iter().find(|tag| !is_valid(tag)) {
        Some(tag) => Err(ErrorKind::Usage.because(format!(
            "{tag:?} is not a valid tag: a tag is 1 to {MAX_TAG_CHARS} letters, digits and characters of -_.:/"
        ))),
        None if tags.len() > MAX_TAGS => Err(ErrorKind::Usage.because(format!("give at most {MAX_TAGS} tags"))),
        None => Ok(tags),
    }
}
