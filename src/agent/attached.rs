//! Adds a message's attached files to its text, and recognises them in the input box and in the
//! transcript.
//!
//! An agent may show and record a picture as a placeholder, such as `[Image #1]`. ackmux puts the
//! typed path back in place of each placeholder, and then compares the text as any other.

use serde::{Deserialize, Serialize};

use super::{PreparedText, Profile};
use crate::model::AttachmentForm;

/// An attached file that has been written where the agent can read it. It is part of the stored
/// progress of a delivery.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlacedFile {
    pub path: String,
    pub is_picture: bool,
}

/// For each file, what is typed to attach it as a picture. `None` for a file that is only named.
pub(super) fn typed_pictures(profile: &Profile, files: &[PlacedFile]) -> Vec<Option<String>> {
    let typed = |file: &PlacedFile| {
        let rule = profile.attachments.picture.as_ref().filter(|_| file.is_picture)?;
        // Inside a text, a path would end at its first space.
        let is_usable = rule.own_paste || !file.path.contains(char::is_whitespace);
        is_usable.then(|| rule.typed.replace("{path}", &file.path))
    };
    files.iter().map(typed).collect()
}

/// Returns the text with the path of each file that is not typed as a picture.
pub(super) fn with_paths(profile: &Profile, text: &str, files: &[PlacedFile]) -> String {
    let gap = if profile.text.bracketed { "\n\n" } else { " " };
    let named =
        files.iter().zip(typed_pictures(profile, files)).filter(|(_, typed)| typed.is_none());
    named
        .fold(text.to_owned(), |text, (file, _)| format!("{text}{gap}Attached file: {}", file.path))
}

impl PreparedText {
    /// Returns the texts that result from replacing the placeholders in `shown` with the typed paths
    /// of pictures, from the most replaced to none. `simplify` removes white space as `shown` has.
    ///
    /// Only the last placeholders are replaced, because the sender's text may have such words too.
    pub(super) fn with_pictures_as_typed(
        &self,
        shown: &str,
        simplify: impl Fn(&str) -> String,
    ) -> Vec<String> {
        let placeholder =
            self.profile.attachments.picture.as_ref().and_then(|rule| rule.placeholder.as_ref());
        let mut hidden: Vec<_> =
            self.pictures.iter().flatten().map(|typed| simplify(typed)).collect();
        hidden.retain(|typed| !shown.contains(typed));
        let places: Vec<_> = match placeholder.filter(|_| !hidden.is_empty()) {
            Some(placeholder) => placeholder.find_iter(shown).map(|found| found.range()).collect(),
            None => Vec::new(),
        };
        let replaced = |pictures: &[String]| {
            let mut text = shown.to_owned();
            for (place, typed) in places.iter().rev().zip(pictures.iter().rev()) {
                text.replace_range(place.clone(), typed);
            }
            text
        };
        // The agent may not have drawn the last pictures yet, or have scrolled past the first.
        let counts = (1..=places.len().min(hidden.len())).rev();
        let parts = counts.flat_map(|count| [&hidden[..count], &hidden[hidden.len() - count..]]);
        parts.map(replaced).chain([shown.to_owned()]).collect()
    }

    /// Says how each file has arrived, from the text of the message's record and the number of
    /// pictures in that record. If the record has fewer pictures than the agent took, it does not
    /// say which they are, so each is `Unknown`.
    pub fn attachment_forms(&self, record: &str, recorded_pictures: u32) -> Vec<AttachmentForm> {
        let own_paste =
            self.profile.attachments.picture.as_ref().is_some_and(|rule| rule.own_paste);
        let has_path = |typed: &str| record.contains(typed);
        // A path that was pasted alone and is still text has not become a picture.
        let was_taken = |typed: &&String| !(own_paste && has_path(typed));
        let has_all =
            self.pictures.iter().flatten().filter(was_taken).count() <= recorded_pictures as usize;
        let form = |picture: &Option<String>| match picture.as_ref().filter(was_taken) {
            Some(_) if has_all => AttachmentForm::Picture,
            Some(_) if recorded_pictures > 0 => AttachmentForm::Unknown,
            Some(typed) if !has_path(typed) => AttachmentForm::Missing,
            _ => AttachmentForm::Path,
        };
        self.pictures.iter().map(form).collect()
    }

    /// Says how each file has arrived if the message has no record. Only a record can show whether
    /// a file that was typed as a picture has become one.
    pub fn attachment_forms_without_record(&self) -> Vec<AttachmentForm> {
        let form = |picture: &Option<String>| match picture {
            Some(_) => AttachmentForm::Unknown,
            None => AttachmentForm::Path,
        };
        self.pictures.iter().map(form).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::AttachmentForm::{Missing, Path, Picture, Unknown};
    use super::*;
    use crate::agent::Profiles;

    fn prepare(agent: &str, text: &str) -> PreparedText {
        let file = |path: &str| PlacedFile { path: path.into(), is_picture: path.ends_with("png") };
        let (profile, files) = (
            Profiles::built_in().get(agent).unwrap(),
            ["/f/a.png", "/f/n.txt", "/f/b.png"].map(file),
        );
        PreparedText::for_release(&profile, text, &files, false, 40, None)
    }

    #[test]
    fn a_record_must_account_for_every_picture() {
        let prepared = prepare("codex", "like [Image #7]");
        let start = "like [Image #7]\n\nAttached file: /f/n.txt";
        for (end, pictures, forms) in [
            ("[Image #1] [Image #2]", 2, Some([Picture, Path, Picture])),
            ("/f/a.png [Image #1]", 1, Some([Path, Path, Picture])),
            ("[Image #1] [Image #2]", 1, Some([Unknown, Path, Unknown])),
            ("[Image #1] [Image #2]", 0, Some([Missing, Path, Missing])),
            ("[Image #1]", 1, None),
            ("", 0, None),
            ("[Image #1] [Image #2] [Image #3]", 3, None),
        ] {
            let record = format!("{start} {end}");
            let found = prepared
                .is_recorded_as(&record)
                .then(|| prepared.attachment_forms(&record, pictures));
            assert_eq!(found, forms.map(Vec::from), "{end}");
        }
    }

    #[test]
    fn a_mention_counts_as_a_picture_only_if_the_record_has_one() {
        let prepared = prepare("gemini", "mail a@b");
        let record = "mail a\\@b\n\nAttached file: /f/n.txt @/f/a.png @/f/b.png";
        assert_eq!(prepared.pieces.concat().trim(), record);
        assert!(prepared.is_recorded_as(record));
        assert_eq!(prepared.attachment_forms(record, 2), [Picture, Path, Picture]);
        assert_eq!(prepared.attachment_forms(record, 0), [Path; 3]);
    }
}
