//! Goes on after a mistake of syntax, which the parser itself cannot.
//!
//! The top-level statement that holds the mistake is blanked out and the file is parsed again. Statements are told
//! apart by indentation, since the brackets are just what may be wrong.

use super::{Block, SyntaxError, parse};
use crate::Diagnostic;

const MAX_MISTAKES: usize = 20;
const KEYWORDS: &str = "include let fn class def extend foreach if requires rule rewrite libcall";

/// The statements that can be read, unless the mistakes are too many or concern the whole file.
pub fn parse_around_mistakes(file: u32, text: &str) -> (Option<Block>, Vec<SyntaxError>) {
    let mut text = std::borrow::Cow::Borrowed(text);
    let mut mistakes: Vec<SyntaxError> = Vec::new();
    while mistakes.len() < MAX_MISTAKES {
        let mut mistake = match parse(file, &text) {
            Ok(block) => return (Some(block), mistakes),
            Err(mistake) => mistake,
        };
        let at = mistake.0.start as usize;
        let starts = statement_starts(&text);
        // A mistake at the very start of a statement is that the one before has not ended.
        let next = starts.partition_point(|&start| start < at);
        let Some(&start) = starts[..next].last() else {
            mistakes.push(mistake);
            break;
        };
        let end = starts.get(next).copied().unwrap_or(text.len());
        if at == end {
            let last = (start + text[start..end].trim_end().len()) as u32;
            (mistake.0.start, mistake.0.end) = (last, last);
        }
        mistakes.push(mistake);
        text.to_mut().replace_range(start..end, &" ".repeat(end - start));
        if end < text.len() {
            text.to_mut().replace_range(end - 1..end, "\n");
        }
    }
    (None, mistakes)
}

pub fn syntax_errors(text: &str) -> Vec<Diagnostic> {
    let mistakes = parse_around_mistakes(0, text).1.into_iter();
    mistakes.map(|SyntaxError(span, message)| Diagnostic::new(span, message)).collect()
}

fn statement_starts(text: &str) -> Vec<usize> {
    let lines = text.match_indices('\n').map(|(offset, _)| offset + 1);
    let is_start = |&start: &usize| {
        let word = text[start..].split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next();
        KEYWORDS.split(' ').any(|keyword| Some(keyword) == word)
    };
    lines.filter(is_start).collect()
}
