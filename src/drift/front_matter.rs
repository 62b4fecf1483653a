//! Parses a spec's front matter, which lists the files that the spec depends on.

use serde::Deserialize;

#[derive(Default, Deserialize)]
struct FrontMatter {
    #[serde(alias = "Files", alias = "FILES")]
    files: Option<Files>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`files` is a path, or a list of paths")]
enum Files {
    One(String),
    Many(Vec<String>),
}

/// Splits a text into the front matter's fence, the front matter, and the body. Returns `None` if
/// the text has no front matter.
fn split(text: &str) -> Option<(&str, &str, &str)> {
    let (first, rest) = text.trim_start_matches('\n').split_once('\n')?;
    let fence = Some(first.trim_end()).filter(|fence| matches!(*fence, "---" | "+++"))?;
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == fence {
            return Some((fence, &rest[..length], &rest[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

pub fn body(text: &str) -> &str {
    split(text).map_or(text, |(_, _, body)| body)
}

/// Returns the files that the front matter lists. Front matter is YAML between `---` lines, or TOML
/// between `+++` lines.
pub fn files(text: &str) -> Result<Vec<String>, String> {
    let matter: Option<FrontMatter> = match split(text) {
        None => None,
        Some(("+++", lines, _)) => {
            toml::from_str(lines).map_err(|error| error.message().to_owned())?
        }
        Some((_, lines, _)) => serde_saphyr::from_str(&format!("\n{lines}"))
            .map_err(|error| error.to_string().lines().next().unwrap_or("").to_owned())?,
    };
    Ok(match matter.unwrap_or_default().files {
        None => Vec::new(),
        Some(Files::One(file)) => vec![file],
        Some(Files::Many(files)) => files,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_lists_are_parsed_from_yaml_and_toml() {
        for text in [
            "---\ntitle: x\nfiles:\n  - a.rs\n  - \"b c.rs\" # why\n---\nText",
            "\n--- \nFiles: [a.rs, b c.rs]\n---",
            "+++\nfiles = ['a.rs', 'b c.rs']\n+++\n",
        ] {
            assert_eq!(files(text).unwrap(), ["a.rs", "b c.rs"], "{text}");
        }
        for text in ["Text\n---\nfiles: a\n---", "---\n---\nText", "---\nfiles:\n---\n"] {
            assert_eq!(files(text).unwrap(), [""; 0], "{text}");
        }
        assert!(files("---\nfiles: {a: b}\n---\n").unwrap_err().contains("list of paths"));
    }
}
