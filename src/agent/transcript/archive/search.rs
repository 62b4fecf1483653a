//! Finds the entries that hold some words.
//!
//! ackmux keeps no index and no copy of a conversation. A search looks for the words in the raw
//! bytes of each line, and parses only the lines that have them all.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::ops::ControlFlow;

use regex::{Regex, RegexBuilder, bytes};

use super::{Archive, Source};
use crate::model::text::one_line;
use crate::model::{ErrorKind, LogEntry, Result, Skipped};

const MAX_WORDS: usize = 16;
const MAX_WORD_CHARS: usize = 200;
/// How much of a long line is shown: this much in all, and this much before the first word.
const LINE_CHARS: usize = 200;
const BYTES_BEFORE_WORD: usize = 60;

/// The words of a search. An entry must hold all of them, in any letter case and any order.
pub struct Words {
    in_text: Vec<Regex>,
    /// Matches wherever JSON may hold the word, with the longest word first.
    in_json: Vec<bytes::Regex>,
}

/// Returns a pattern for a character in the forms that JSON can give it, also JSON inside a string.
fn json_pattern(c: char) -> String {
    let itself = regex::escape(c.encode_utf8(&mut [0; 4]));
    match c {
        '"' | '\\' | '/' => format!(r"\\*{itself}"),
        '<' | '>' | '&' | '\'' | '\u{7f}'.. => {
            format!(r"(?:{itself}|(?:\\+u[0-9a-f]{{4}}){{1,2}})")
        }
        _ => itself,
    }
}

impl Words {
    /// A word with spaces in it is a phrase.
    pub fn new(words: &[String]) -> Result<Self> {
        let mut words: Vec<_> = words.iter().map(|word| one_line(word, usize::MAX)).collect();
        words.retain(|word| !word.is_empty());
        if words.is_empty() {
            return Err(ErrorKind::Usage.because("give a word to search for"));
        } else if words.len() > MAX_WORDS
            || words.iter().any(|word| word.chars().count() > MAX_WORD_CHARS)
        {
            return Err(ErrorKind::Usage.because(format!(
                "a search takes at most {MAX_WORDS} words or phrases, of {MAX_WORD_CHARS} characters each"
            )));
        }
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let in_text = |word: &String| {
            let pattern = regex::escape(word).replace(' ', r"\s+");
            RegexBuilder::new(&pattern).case_insensitive(true).build()
        };
        // A phrase's parts are looked for apart, because a plain word is the fastest to find.
        let mut parts: Vec<_> = words.iter().flat_map(|word| word.split(' ')).collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        let in_json = |part: &str| {
            let pattern: String = part.chars().map(json_pattern).collect();
            bytes::RegexBuilder::new(&pattern).case_insensitive(true).build()
        };
        let unusable = |error| ErrorKind::Usage.because(format!("cannot search for that: {error}"));
        Ok(Self {
            in_text: words.iter().map(in_text).collect::<Result<_, _>>().map_err(unusable)?,
            in_json: parts.into_iter().map(in_json).collect::<Result<_, _>>().map_err(unusable)?,
        })
    }

    /// If the entry holds every word, returns its line that has the most of them.
    fn best_line(&self, entry: &LogEntry) -> Option<String> {
        let with_tool = entry.tool.as_ref().map(|tool| format!("{tool}: {}", entry.text));
        let text = with_tool.as_ref().unwrap_or(&entry.text);
        let found = self.in_text.iter().map(|word| Some(word.find(text)?.start()));
        let line_at = |at: usize| {
            let start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
            (text[start..].lines().next().unwrap_or_default(), at - start)
        };
        let words_in = |line: &str| self.in_text.iter().filter(|word| word.is_match(line)).count();
        let (line, at) = found
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .map(line_at)
            .max_by_key(|(line, at)| (words_in(line), std::cmp::Reverse(*at)))?;
        Some(match at.checked_sub(BYTES_BEFORE_WORD).filter(|_| line.len() > LINE_CHARS) {
            Some(start @ 1..) => {
                format!("…{}", one_line(&line[line.ceil_char_boundary(start)..], LINE_CHARS))
            }
            _ => one_line(line, LINE_CHARS),
        })
    }
}

#[derive(Default)]
pub struct Found {
    /// The entries that hold the words, each with the best line in place of its text.
    pub entries: VecDeque<LogEntry>,
    pub skipped: Skipped,
}

impl Archive {
    /// Returns the last `most` entries of a source that hold the words.
    pub fn search(&self, source: &Source, words: &Words, most: usize) -> io::Result<Found> {
        let (mut found, mut ids) = (Found::default(), HashSet::new());
        let may_match = |line: &[u8]| words.in_json.iter().all(|word| word.is_match(line));
        found.skipped = self.read_entries(source, &mut 0, &may_match, &mut |_, entries| {
            for entry in entries {
                if let Some(text) = words.best_line(&entry)
                    && ids.insert(entry.id.clone())
                {
                    found.entries.push_back(LogEntry { text, input: None, ..entry });
                }
                if found.entries.len() > most
                    && let Some(oldest) = found.entries.pop_front()
                {
                    ids.remove(&oldest.id);
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_however_json_has_escaped_it() {
        for (word, json) in [
            ("Größe", r"GR\u00d6\u00dfE"),
            ("größe", "GRÖßE"),
            ("😀", r"\ud83d\ude00"),
            (r#""a/b""#, r#"\\\"a\/b\\\""#),
            (r"C:\dir", r"C:\\dir"),
            ("<b>.*", r"\u003cb\u003e.*"),
            ("two words", r"two\nwords"),
        ] {
            let words = Words::new(&[word.to_owned()]).unwrap();
            assert!(words.in_json.iter().all(|part| part.is_match(json.as_bytes())), "{word}");
            assert!(!words.in_json[0].is_match(b"<b>other"), "{word}");
        }
    }
}
