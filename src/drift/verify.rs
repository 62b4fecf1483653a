//! Parses the model's answer, and checks that each quote is really in the cited file.

use serde::Deserialize;

use super::NoVerdict;
use super::inputs::Inputs;
use crate::model::{Citation, DriftReport, DriftVerdict, NoVerdictReason};

/// How many bytes of a long line an excerpt keeps on each side of its quote.
const CONTEXT_BYTES: usize = 200;

#[derive(Deserialize)]
struct Answer {
    verdict: DriftVerdict,
    rationale: String,
    citations: Vec<ClaimedQuote>,
}

#[derive(Deserialize)]
struct ClaimedQuote {
    file: String,
    quote: String,
}

pub fn report(answer: &str, inputs: &Inputs) -> Result<DriftReport, NoVerdict> {
    let schema_error = |why: String| {
        (
            NoVerdictReason::SchemaFail,
            format!("the answer is not the JSON that was asked for: {why}"),
        )
    };
    let answer = answer.trim();
    let fenced = answer.strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let json = fenced
        .map_or(answer, |inside| inside.trim_start_matches(|c: char| c.is_ascii_alphabetic()));
    let Answer { verdict, rationale, citations } = match json.trim_start().starts_with('{') {
        true => serde_json::from_str(json).map_err(|error| schema_error(error.to_string()))?,
        false => return Err(schema_error("expected one JSON object".to_owned())),
    };
    if verdict == DriftVerdict::ManualReviewRequired {
        return Err(schema_error(format!("a model may not give the verdict {verdict}")));
    }
    let find = |claim: &ClaimedQuote| {
        let (path, source) =
            inputs.sources().find(|(path, _)| *path == claim.file.trim_start_matches("./"))?;
        locate(path, &source.text, &claim.quote)
    };
    let found: Vec<_> = citations.iter().filter_map(find).collect();
    if found.is_empty() && !citations.is_empty() {
        let why = format!("none of the model's {} quote(s) is in its file", citations.len());
        return Err((NoVerdictReason::FailedCitationVerification, why));
    }
    Ok(DriftReport {
        verdict,
        reason: None,
        rationale,
        dropped_citations: citations.len() - found.len(),
        citations: found,
        cached: false,
        checked_at: jiff::Timestamp::now(),
        model: None,
        files: Vec::new(),
    })
}

/// Finds a quote in a file. Any run of white space matches any other run, because a model may wrap
/// and indent a quote differently.
fn locate(file: &str, text: &str, quote: &str) -> Option<Citation> {
    let (mut squeezed, mut offsets) = (String::new(), Vec::new());
    for (at, c) in text.char_indices().map(|(at, c)| (at, if c.is_whitespace() { ' ' } else { c }))
    {
        if c != ' ' || !squeezed.ends_with(' ') {
            squeezed.push(c);
            offsets.extend(at..at + c.len_utf8());
        }
    }
    let wanted = quote.split_whitespace().collect::<Vec<_>>().join(" ");
    let found = squeezed.find(&wanted).filter(|_| !wanted.is_empty())?;
    let (start, end) = (offsets[found], offsets[found + wanted.len() - 1] + 1);
    let from = text[..start]
        .rfind('\n')
        .map_or(0, |at| at + 1)
        .max(text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES)));
    let to = text[end..]
        .find('\n')
        .map_or(text.len(), |at| end + at)
        .min(text.floor_char_boundary(end + CONTEXT_BYTES));
    let line = |offset: usize| text[..offset].matches('\n').count() + 1;
    Some(Citation {
        file: file.to_owned(),
        line: line(start),
        end_line: line(end),
        quote: text[start..end].to_owned(),
        excerpt: text[from..to].to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rewrapped_quote_is_found_and_shown_as_in_the_file() {
        let text = "é\nfn\u{a0}café(\n\ta: u8,\n) {}\n";
        let found = locate("f", text, " café( a: u8").unwrap();
        assert_eq!((found.line, found.end_line, &*found.quote), (2, 3, "café(\n\ta: u8"));
        assert_eq!(found.excerpt, "fn\u{a0}café(\n\ta: u8,");
        assert_eq!(locate("f", text, "fn café").unwrap().quote, "fn\u{a0}café");
        assert!(["", " \n", "CAFÉ", "a:u8"].iter().all(|quote| locate("f", text, quote).is_none()));
    }
}
