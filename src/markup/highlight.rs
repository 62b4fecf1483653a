//! Splits source code into tokens that the web page colours.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};
use utoipa::ToSchema;

use crate::model::string_enum;

/// A longer line stays plain, because the time to parse a line can grow faster than its length.
const MAX_LINE_BYTES: usize = 500;
/// The lines that are left after this time stay plain.
pub const TIME_LIMIT: Duration = Duration::from_secs(3);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

string_enum! {
    pub enum TokenKind { Plain, Comment, String, Constant, Keyword, Type, Function, Inserted, Deleted }
}

/// The TextMate scopes that have a colour. The first that matches counts.
static KINDS: LazyLock<[(Scope, TokenKind); 15]> = LazyLock::new(|| {
    [
        ("comment", TokenKind::Comment),
        ("string", TokenKind::String),
        ("constant", TokenKind::Constant),
        ("keyword.operator", TokenKind::Plain),
        ("keyword", TokenKind::Keyword),
        ("storage", TokenKind::Keyword),
        ("entity.name.function", TokenKind::Function),
        ("support.function", TokenKind::Function),
        ("variable.function", TokenKind::Function),
        ("entity", TokenKind::Type),
        ("support.type", TokenKind::Type),
        ("support.class", TokenKind::Type),
        ("markup.heading", TokenKind::Keyword),
        ("markup.inserted", TokenKind::Inserted),
        ("markup.deleted", TokenKind::Deleted),
    ]
    .map(|(scope, kind)| (Scope::new(scope).expect("it is a scope"), kind))
});

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Token {
    kind: TokenKind,
    text: String,
}

/// Returns the tokens of each line. The daemon must call `highlight` instead, which runs this
/// function in a child process, because a grammar's memory is never freed.
pub fn tokens_of_lines(language: &str, code: &str) -> Vec<Vec<Token>> {
    let extension = language.rsplit('.').next().unwrap_or_default();
    let syntax =
        [language, extension].into_iter().find_map(|name| SYNTAXES.find_syntax_by_token(name));
    let (mut parser, mut scopes) = (syntax.map(ParseState::new), ScopeStack::new());
    let deadline = Instant::now() + TIME_LIMIT;
    let tokens_of = |line: &str| {
        let may_parse = line.len() <= MAX_LINE_BYTES && Instant::now() < deadline;
        let parser = parser.as_mut().filter(|_| may_parse);
        let tokens = parser.and_then(|parser| parse_line(parser, &mut scopes, line));
        tokens.unwrap_or_else(|| vec![Token { kind: TokenKind::Plain, text: line.to_owned() }])
    };
    code.split('\n').map(tokens_of).collect()
}

fn parse_line(parser: &mut ParseState, scopes: &mut ScopeStack, line: &str) -> Option<Vec<Token>> {
    let line = format!("{line}\n");
    let changes = parser.parse_line(&line, &SYNTAXES).ok()?;
    let mut tokens = Vec::<Token>::new();
    for (text, change) in ScopeRegionIterator::new(&changes, &line) {
        scopes.apply(change).ok()?;
        let (text, kind) = (text.trim_end_matches('\n'), kind_of(scopes));
        match tokens.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.kind == kind => last.text.push_str(text),
            _ => tokens.push(Token { kind, text: text.to_owned() }),
        }
    }
    Some(tokens)
}

/// The innermost scope that has a colour decides.
fn kind_of(scopes: &ScopeStack) -> TokenKind {
    let kind = |scope: &Scope| KINDS.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    scopes.as_slice().iter().rev().find_map(kind).map_or(TokenKind::Plain, |(_, kind)| *kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_is_found_by_its_name_or_a_file_name_in_any_case() {
        for language in ["python", "Python", "py", "setup.PY"] {
            let lines = tokens_of_lines(language, "import os  # why");
            assert_eq!(lines[0][0], Token { kind: TokenKind::Keyword, text: "import".into() });
            assert_eq!(lines[0][2], Token { kind: TokenKind::Comment, text: "# why".into() });
        }
    }

    #[test]
    fn the_tokens_add_up_to_the_code() {
        let code = format!("x = \"é\"\r\n\n\t{}\n'''open\n", "1 + ".repeat(500));
        for language in ["py", "no such language", ""] {
            let line = |tokens: Vec<Token>| tokens.into_iter().map(|token| token.text).collect();
            let lines: Vec<String> =
                tokens_of_lines(language, &code).into_iter().map(line).collect();
            assert_eq!(lines.join("\n"), code);
        }
    }
}
