//! Restores the characters that a Telegram client has turned into formatting. A client removes
//! paired `__`, `**`, `~~`, `||` and backticks from the text, so `__init__.py` arrives as
//! `init.py` with an entity.

use serde_json::Value;

use crate::chat::content::items;

/// The characters before and after a text of this style. `style` is an entity, or a piece of a
/// rich message: both have the same words in `type`.
pub fn marks(style: &Value) -> Option<(String, String)> {
    let both = |mark: &str| Some((mark.to_owned(), mark.to_owned()));
    match style["type"].as_str()? {
        "bold" => both("**"),
        "italic" => both("__"),
        "strikethrough" => both("~~"),
        "spoiler" => both("||"),
        "code" => both("`"),
        "pre" => {
            let language = style["language"].as_str().unwrap_or_default();
            Some((format!("```{language}\n"), "\n```".to_owned()))
        }
        // The entity of a URL that was typed out has no `url`.
        "text_link" | "url" => Some(("[".to_owned(), format!("]({})", style["url"].as_str()?))),
        _ => None,
    }
}

/// An entity with marks. `start` and `end` count UTF-16 units.
struct Marked {
    start: u64,
    end: u64,
    before: String,
    after: String,
    is_quote: bool,
}

impl Marked {
    fn of(entity: &Value) -> Option<Self> {
        let is_quote = entity["type"].as_str()?.ends_with("blockquote");
        let (before, after) = if is_quote { ("> ".into(), String::new()) } else { marks(entity)? };
        let start = entity["offset"].as_u64()?;
        let end = start.checked_add(entity["length"].as_u64()?)?;
        Some(Self { start, end, before, after, is_quote })
    }
}

pub fn as_typed(text: &str, entities: &Value) -> String {
    let mut marked: Vec<_> = items(entities).filter_map(Marked::of).collect();
    // Entities nest, so of two that begin together the longer is the outer one.
    marked.sort_by_key(|entity| (entity.start, std::cmp::Reverse(entity.end), !entity.is_quote));
    let mut marked = marked.into_iter().peekable();
    let (mut typed, mut open, mut at) = (String::new(), Vec::<Marked>::new(), 0);
    for character in text.chars() {
        while let Some(entity) = marked.next_if(|entity| entity.start <= at) {
            typed += &entity.before;
            open.push(entity);
        }
        typed.push(character);
        at += character.len_utf16() as u64;
        while let Some(entity) = open.pop_if(|entity| entity.end <= at) {
            typed += &entity.after;
        }
        if character == '\n' && open.iter().any(|entity| entity.is_quote) {
            typed += "> ";
        }
    }
    typed.extend(open.iter().rev().map(|entity| &*entity.after));
    typed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn entities_may_nest_touch_or_point_past_the_text() {
        for (text, entities, typed) in [
            ("ab", vec![("italic", 0, 1), ("bold", 0, 2)], "**__a__b**"),
            ("ab", vec![("code", 0, 1), ("bold", 1, 1)], "`a`**b**"),
            ("a\nb\nc", vec![("expandable_blockquote", 0, 3)], "> a\n> b\nc"),
            ("ls", vec![("pre", 0, 2)], "```\nls\n```"),
            ("a.example", vec![("url", 0, 9)], "a.example"),
            ("🚀a", vec![("bold", 1, 99), ("code", 7, 1), ("code", u64::MAX, 1)], "🚀**a**"),
        ] {
            let entity = |(kind, offset, length): (&str, u64, u64)| json!({"type": kind, "offset": offset, "length": length});
            assert_eq!(as_typed(text, &entities.into_iter().map(entity).collect()), typed);
        }
    }
}
