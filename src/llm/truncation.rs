//! Notices that a server has read only part of a prompt. Ollama drops what does not fit its
//! context, and answers as if it had read everything. Only the usage that it reports shows that.

use super::{Question, service_error};
use crate::model::Error;

/// Returns an error if `read` tokens cannot be the whole question. A server that counts no tokens
/// reports 0, which proves nothing.
pub fn error(question: &Question, read: u64) -> Option<Error> {
    let texts = [question.instructions, question.material];
    // A tokenizer does not join two words into one token, so there are at least this many tokens.
    let is_separator = |c: char| !c.is_alphanumeric() && c != '\'';
    let words = texts.iter().flat_map(|text| text.split(is_separator));
    let at_least = words.filter(|word| !word.is_empty()).count() as u64;
    let likely = texts.iter().map(|text| text.len() as u64).sum::<u64>() / 4;
    // A prompt that was cut fills the context to within a few tokens, and the usual sizes of a
    // context are powers of two.
    let fills_a_context = read >= 2_040
        && read.checked_next_power_of_two().is_some_and(|context| context - read <= 4);
    (read > 0 && (read < at_least || (fills_a_context && read < likely))).then(|| {
        service_error(format!(
            "the provider read only {read} tokens of a prompt of about {likely}, so its answer is not used; \
             give the model a larger context (for Ollama, `num_ctx` in a Modelfile or OLLAMA_CONTEXT_LENGTH)"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_packs_well_into_tokens_does_not_count_as_cut() {
        let material = format!("{}deeply indented\n", " ".repeat(60)).repeat(1_000);
        let question = Question { instructions: "", material: &material };
        let is_cut =
            [0, 1_999, 2_000, 3_000, 4_095, u64::MAX].map(|read| error(&question, read).is_some());
        assert_eq!(is_cut, [false, true, false, false, true, false]);
    }
}
