//! Formats a description: indentation, the spaces between tokens, blank lines, and lines that are too long.
//!
//! A description is read like a manual, and its author knows best where a line should end and which rows make a table.
//! So line breaks stay, and so does padding that lines a token up with one in a nearby line.

use crate::tokens::{Role, Token, tokens};
use tdl_language::{Diagnostic, Diagnostics, Source, syntax_errors, tree};

const WIDTH: usize = 120;
const INDENT: usize = 2;
/// How many lines away a token may be from the one that it lines up with.
const TABLE_REACH: usize = 3;
/// Each round breaks every long line once, and a break may undo an alignment.
const MOST_ROUNDS: usize = 64;
const CLAUSES: [&str; 7] = ["where", "when", "requires", "clobbers", "alias", "needs", "table"];

/// The formatted text, or the mistakes in the file's syntax.
pub fn format(source: Source) -> Result<String, Diagnostics> {
    let source = source.cleaned();
    let mut list = syntax_errors(&source.text);
    if list.is_empty() {
        match settled(&source.text) {
            Some(text) if text == source.text || means_the_same(&source.text, &text) => return Ok(text),
            _ => list.push(Diagnostic::new(Default::default(), "formatting would change what this file means")),
        }
    }
    Err(Diagnostics { sources: vec![source], list })
}

fn settled(text: &str) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..MOST_ROUNDS {
        let next = round(&tokens(&text)?);
        if next == text {
            break;
        }
        text = next;
    }
    Some(text)
}

/// Spaces matter in a few places, so the result is held against the original.
fn means_the_same(before: &str, after: &str) -> bool {
    let nodes = |text| Some(tree(text)?.into_inner().flatten().map(|pair| pair.as_rule()).collect::<Vec<_>>());
    let words = |text| Some(tokens(text)?.iter().map(|token| token.text).collect::<Vec<_>>());
    nodes(before) == nodes(after) && words(before) == words(after)
}

fn width(text: &str) -> usize {
    text.chars().count()
}

/// Where each token of a line starts and ends, counted from the line's first.
fn columns(line: &[Token]) -> Vec<(usize, usize)> {
    let mut end = 0;
    let place = |(index, token): (usize, &Token)| {
        let start = if index == 0 { 0 } else { end + token.gap.len() };
        end = start + width(token.text);
        (start, end)
    };
    line.iter().enumerate().map(place).collect()
}

fn wants_space(before: &Token, token: &Token) -> bool {
    match (before.role, token.role) {
        (Role::Comment, _) | (_, Role::Comment) => true,
        (Role::Open { .. } | Role::Prefix | Role::Tight, _) => false,
        (_, Role::Separator | Role::Close | Role::Tight | Role::Open { applied: true }) => false,
        _ => true,
    }
}

/// One line of the text as it stands.
struct Line<'a> {
    tokens: &'a [Token<'a>],
    columns: Vec<(usize, usize)>,
    indent: usize,
    follows_blank: bool,
}

fn round(tokens: &[Token]) -> String {
    let lines = tokens.chunk_by(|_, next| !next.gap.contains('\n')).map(|tokens| Line {
        tokens,
        columns: columns(tokens),
        indent: tokens[0].gap.rsplit('\n').next().map_or(0, str::len),
        follows_blank: tokens[0].gap.matches('\n').count() > 1,
    });
    let lines: Vec<Line> = lines.collect();
    let (mut text, mut nesting, mut last_indent) = (String::new(), Nesting::default(), 0);
    for (row, line) in lines.iter().enumerate() {
        let (first, above) = (&line.tokens[0], lines[..row].last());
        let starts_block = above.and_then(|above| above.tokens.last()).is_none_or(opens_block);
        if line.follows_blank && !starts_block && first.role != Role::CloseBlock {
            text.push('\n');
        }
        // A comment is indented as the code that it is about.
        let code = lines[row..].iter().flat_map(|line| line.tokens).find(|token| token.role != Role::Comment);
        let hanging = above.and_then(|above| hangs_by(line, above)).map(|shift| last_indent + shift);
        let usual = nesting.indent(first, code);
        let indent = hanging.filter(|&hanging| hanging > usual + 2 * INDENT).unwrap_or(usual);
        let gaps: Vec<usize> = (0..line.tokens.len()).map(|index| gap(&lines, row, index)).collect();
        let cut = break_point(line.tokens, &gaps, indent);
        for (index, token) in line.tokens.iter().enumerate() {
            text.extend(std::iter::repeat_n(' ', if index == 0 { indent } else { gaps[index] }));
            let ends_tall_block = index > 0 && nesting.closes_tall_block(token);
            text.extend((cut == Some(index) || ends_tall_block).then_some('\n'));
            text += token.text;
            nesting.pass(token, indent, index + 1 == line.tokens.len());
        }
        text.push('\n');
        last_indent = indent;
    }
    text
}

fn opens_block(token: &Token) -> bool {
    matches!(token.role, Role::OpenBlock { .. })
}

/// How far a line that goes on with a list is indented from the one above, if it starts under a token of that.
fn hangs_by(line: &Line, above: &Line) -> Option<usize> {
    let shift = line.indent.checked_sub(above.indent)?;
    let goes_on = above.tokens.last()?.text == "," && !matches!(line.tokens[0].role, Role::Close | Role::Comment);
    let is_under = above.columns.iter().any(|place| place.0 == shift);
    (goes_on && is_under && !line.tokens[0].gap.contains('\t')).then_some(shift)
}

/// The number of spaces before a token.
fn gap(lines: &[Line], row: usize, index: usize) -> usize {
    let (line, token) = (&lines[row], &lines[row].tokens[index]);
    if index == 0 || !wants_space(&line.tokens[index - 1], token) {
        return 0;
    }
    let (start, end) = line.columns[index];
    let near = row.saturating_sub(TABLE_REACH)..lines.len().min(row + TABLE_REACH + 1);
    let mut others =
        near.filter(|&other| other != row).flat_map(|other| lines[other].tokens.iter().zip(&lines[other].columns));
    let is_number = |token: &Token| token.text.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-');
    let lines_up = |(other, place): (&Token, &(usize, usize))| {
        place.0 == start && !other.gap.is_empty() && (other.role == token.role || token.role != Role::Infix)
            || place.1 == end && is_number(other) && is_number(token)
    };
    let is_padded = token.gap.len() > 1 && !token.gap.contains('\t');
    if is_padded && (token.role == Role::Comment || others.any(lines_up)) { token.gap.len() } else { 1 }
}

/// The brackets that are open.
#[derive(Default)]
struct Nesting {
    open: Vec<Level>,
    /// The indentation of the line on which the current statement started.
    statement: usize,
    /// That of the last bracket to close.
    closed: Option<usize>,
}

struct Level {
    /// The indentation of its closing bracket.
    indent: usize,
    is_block: bool,
    /// Whether its opening bracket ends a line, so that its closing one should start a line.
    is_tall: bool,
    outer_statement: usize,
}

impl Nesting {
    fn indent(&self, first: &Token, code: Option<&Token>) -> usize {
        let continues = code.is_some_and(|code| !code.starts_statement && code.role != Role::CloseBlock);
        match self.open.last() {
            _ if first.text == "else" && self.closed == Some(self.statement) => self.statement,
            Some(level) if matches!(first.role, Role::Close | Role::CloseBlock) => level.indent,
            Some(level) if !level.is_block || !continues => level.indent + INDENT,
            None if !continues => 0,
            _ if matches!(first.role, Role::OpenBlock { of_expression: false }) => self.statement,
            _ => self.statement + INDENT,
        }
    }

    fn closes_tall_block(&self, token: &Token) -> bool {
        token.role == Role::CloseBlock && self.open.last().is_some_and(|level| level.is_tall)
    }

    fn pass(&mut self, token: &Token, indent: usize, is_tall: bool) {
        if token.starts_statement && token.role != Role::CloseBlock {
            self.statement = indent;
        }
        let level = |indent, is_block| Level { indent, is_block, is_tall, outer_statement: self.statement };
        match token.role {
            Role::Open { .. } => self.open.push(level(indent, false)),
            Role::OpenBlock { of_expression: true } => self.open.push(level(indent, true)),
            Role::OpenBlock { of_expression: false } => self.open.push(level(self.statement, true)),
            Role::Close | Role::CloseBlock => {
                let level = self.open.pop();
                self.closed = level.as_ref().map(|level| level.indent);
                self.statement = level.map_or(0, |level| level.outer_statement);
            }
            _ => {}
        }
    }
}

/// The token before which a line that is too long is best cut: the last that fits of the outermost, loosest joints.
fn break_point(line: &[Token], gaps: &[usize], indent: usize) -> Option<usize> {
    let code = line.iter().rposition(|token| token.role != Role::Comment)?;
    let (mut column, mut depth, mut joints) = (indent, 0, Vec::new());
    for (index, token) in line[..=code].iter().enumerate() {
        let looseness = match (index.checked_sub(1).map(|before| &line[before]), token.text) {
            (None, _) => None,
            (Some(before), _) if opens_block(before) || before.text == ";" && depth <= 0 => Some(0),
            (_, "=" | "=>" | ":") if token.role == Role::Infix => Some(1),
            (_, word) if token.role == Role::Keyword && CLAUSES.contains(&word) => Some(1),
            (Some(before), _) if before.text == "," => Some(2),
            _ => (token.role == Role::Infix).then_some(3),
        };
        // A cut near the start would gain little.
        let is_early = column < WIDTH / 4 && looseness != Some(0);
        let inside = depth - i32::from(token.starts_statement && token.role != Role::CloseBlock);
        let rank = |looseness| (is_early, inside, looseness, std::cmp::Reverse(index));
        joints.extend(looseness.filter(|_| column <= WIDTH).map(rank));
        column += gaps[index] + width(token.text);
        match token.role {
            Role::Open { .. } | Role::OpenBlock { .. } => depth += 1,
            Role::Close | Role::CloseBlock => depth -= 1,
            _ => {}
        }
    }
    joints.into_iter().min().filter(|_| column > WIDTH).map(|joint| joint.3.0)
}
