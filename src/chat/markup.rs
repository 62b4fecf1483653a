//! Markdown as a list of styled spans. A long text is split while it is still spans, before a
//! service renders them, so a cut never falls inside the service's markup.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::model::text::printable;

/// The most spans in one part. Telegram drops the styles of a message that has more than a hundred.
const MAX_SPANS: usize = 45;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub strike: bool,
    pub code: bool,
    pub link: Option<String>,
    /// For a code block, the block's language, which may be empty.
    pub block: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub text: String,
    pub style: Style,
}

pub fn plain(text: &str) -> Span {
    Span { text: printable(text).into_owned(), style: Style::default() }
}

pub fn block(text: &str) -> Span {
    Span { style: Style { block: Some(String::new()), ..Style::default() }, ..plain(text) }
}

#[derive(Default)]
struct Writer {
    spans: Vec<Span>,
    styles: Vec<Style>,
    /// The next number of each open list, or `None` for bullets.
    lists: Vec<Option<u64>>,
    quotes: usize,
    /// How many newlines to write before the next text.
    gap: usize,
}

impl Writer {
    fn push(&mut self, text: &str, style: Style) {
        match self.spans.last_mut().filter(|last| last.style == style) {
            Some(last) => last.text += text,
            None if text.is_empty() => {}
            None => self.spans.push(Span { text: text.to_owned(), style }),
        }
    }

    fn write(&mut self, text: &str, style: Style) {
        let gap = std::mem::take(&mut self.gap);
        if gap > 0 {
            let newlines = if self.spans.is_empty() { 0 } else { gap };
            self.push(
                &("\n".repeat(newlines) + &"│ ".repeat(self.quotes.min(4))),
                Style::default(),
            );
        }
        self.push(text, style);
    }

    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    fn end_line(&mut self, gap: usize) {
        self.gap = self.gap.max(gap);
    }

    fn open(&mut self, tag: Tag) {
        let mut style = self.style();
        match tag {
            Tag::Strong => style.bold = true,
            Tag::Emphasis => style.italic = true,
            Tag::Strikethrough => style.strike = true,
            Tag::Heading { .. } => style.bold = true,
            // Only web links are kept, because a link with another scheme could mention a person.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let url = url::Url::parse(&dest_url)
                    .ok()
                    .filter(|url| matches!(url.scheme(), "http" | "https"));
                style.link = url.map(String::from).filter(|url| url.len() <= 2_000);
            }
            Tag::CodeBlock(kind) => {
                let language = if let CodeBlockKind::Fenced(info) = &kind { &**info } else { "" };
                let language =
                    language.chars().take_while(char::is_ascii_alphanumeric).take(20).collect();
                style = Style { block: Some(language), ..Style::default() };
                self.end_line(1);
            }
            Tag::BlockQuote(_) => {
                self.quotes += 1;
                self.end_line(2);
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self
                    .lists
                    .last_mut()
                    .and_then(Option::as_mut)
                    .map(|next| std::mem::replace(next, *next + 1));
                let marker = number.map_or("• ".to_owned(), |number| format!("{number}. "));
                self.end_line(1);
                self.write(
                    &("    ".repeat((self.lists.len() - 1).min(6)) + &marker),
                    Style::default(),
                );
            }
            _ => {}
        }
        self.styles.push(style);
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                self.spans
                    .last_mut()
                    .into_iter()
                    .for_each(|last| last.text.truncate(last.text.trim_end_matches('\n').len()));
                self.end_line(2);
            }
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::List(_) => {
                self.lists.pop();
                self.end_line(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::Paragraph | TagEnd::Heading(_) => self.end_line(2),
            _ => {}
        }
    }
}

pub fn from_markdown(markdown: &str) -> Vec<Span> {
    let (markdown, mut writer) = (printable(markdown), Writer::default());
    let mut in_table = false;
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    for (event, range) in Parser::new_ext(&markdown, options).into_offset_iter() {
        match event {
            // No service has tables. In a code block, the columns at least stay aligned.
            Event::Start(Tag::Table(_)) => {
                in_table = true;
                writer.write(markdown[range].trim_end(), block("").style);
                writer.end_line(2);
            }
            Event::End(TagEnd::Table) => in_table = false,
            _ if in_table => {}
            Event::Start(tag) => writer.open(tag),
            Event::End(tag) => writer.close(tag),
            Event::Code(text) => writer.write(&text, Style { code: true, ..writer.style() }),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                writer.write(&text, writer.style())
            }
            Event::SoftBreak | Event::HardBreak => writer.end_line(1),
            Event::Rule => {
                writer.write("———", Style::default());
                writer.end_line(2);
            }
            _ => {}
        }
    }
    writer.spans
}

fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

/// The longest prefix of `text` that has at most `room` UTF-16 units. The prefix ends between two
/// graphemes, unless a single grapheme is longer than a `whole` part.
fn longest_prefix(text: &str, room: usize, whole: usize) -> &str {
    let (mut used, mut end) = (0, 0);
    for piece in text.graphemes(true) {
        let pieces: Vec<_> = if utf16_len(piece) > whole {
            piece.split_inclusive(|_| true).collect()
        } else {
            vec![piece]
        };
        for piece in pieces {
            used += utf16_len(piece);
            if used > room {
                return &text[..end];
            }
            end += piece.len();
        }
    }
    text
}

/// Splits spans into parts of at most `limit` UTF-16 units. A part ends at the end of a line if
/// there is one in the part's second half, or else at the end of a word there.
pub fn split(spans: &[Span], limit: usize) -> Vec<Vec<Span>> {
    let (mut parts, mut part, mut used) = (Vec::new(), Vec::<Span>::new(), 0);
    for Span { text, style } in spans {
        let mut rest = text.as_str();
        while !rest.is_empty() {
            let mut taken = longest_prefix(rest, limit - used, limit);
            if taken.len() < rest.len() {
                let after = |separator| {
                    taken
                        .rfind(separator)
                        .map(|at| at + 1)
                        .filter(|&end| used + utf16_len(&taken[..end]) > limit / 2)
                };
                let before = (used > limit / 2).then_some(0);
                taken = &taken[..after('\n')
                    .or(before.filter(|_| style.block.is_some()))
                    .or_else(|| after(' '))
                    .or(before)
                    .unwrap_or(taken.len())];
            }
            (rest, used) = (&rest[taken.len()..], used + utf16_len(taken));
            part.extend(
                (!taken.is_empty()).then(|| Span { text: taken.to_owned(), style: style.clone() }),
            );
            if !rest.is_empty() || part.len() >= MAX_SPANS {
                parts.push(std::mem::take(&mut part));
                used = 0;
            }
        }
    }
    parts.push(part);
    // No service accepts a message that is only white space.
    parts.retain(|part| part.iter().any(|span| !span.text.trim().is_empty()));
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(spans: &[Span]) -> String {
        spans.iter().map(|span| &*span.text).collect()
    }

    #[test]
    fn markdown_keeps_its_shape() {
        let spans = from_markdown(
            "# Done\n\n1. a_b **c**\n   - d\n2. <e>\n\n> f\n> g\n\n```rust x\nh\n```\n|i|\n|-|\n\n[j](tg://user?id=1) _",
        );
        assert_eq!(
            text(&spans),
            "Done\n\n1. a_b c\n    • d\n2. <e>\n\n│ f\n│ g\n\nh\n\n|i|\n|-|\n\nj _"
        );
        assert!(
            spans
                .iter()
                .any(|span| span.text == "h" && span.style.block.as_deref() == Some("rust"))
        );
        assert!(spans.iter().all(|span| span.style.link.is_none()));
    }

    #[test]
    fn any_text_is_split_within_the_limit_and_loses_nothing_that_shows() {
        let pieces = [
            "a",
            "word ",
            "\n",
            "\n\n",
            "🚀",
            "👩‍👩‍👧",
            "\u{301}",
            "**",
            "`",
            "```\n",
            "> ",
            "- ",
            "_",
            "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let markdown: String =
                (0..random.usize(..120)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (spans, limit) = (from_markdown(&markdown), random.usize(2..60));
            let parts = split(&spans, limit);
            assert!(parts.iter().all(|part| utf16_len(&text(part)) <= limit), "{markdown:?}");
            let shown = |text: String| text.split_whitespace().collect::<String>();
            assert_eq!(shown(text(&parts.concat())), shown(text(&spans)), "{markdown:?}");
        }
    }
}
