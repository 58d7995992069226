//! Cuts a file into tokens for the formatter. The grammar's own tree says what each `<`, `-` and `{` is.

use rustc_hash::{FxHashMap, FxHashSet};
use tdl_language::{Node, tree};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// A name, number or string, with any holes in it.
    Word,
    Keyword,
    /// It has a space on each side.
    Infix,
    /// It has no space on either side.
    Tight,
    /// It clings to what follows.
    Prefix,
    Separator,
    /// `applied` is for the bracket of a call, an index or generic arguments, which clings to what precedes.
    Open {
        applied: bool,
    },
    Close,
    /// `of_expression` is for the block of an `if` that gives a value.
    OpenBlock {
        of_expression: bool,
    },
    CloseBlock,
    Comment,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub role: Role,
    /// The blanks before it.
    pub gap: &'a str,
    pub starts_statement: bool,
}

#[derive(Default)]
struct Marks {
    /// The end and the role of the token that starts at each offset.
    tokens: FxHashMap<usize, (usize, Role)>,
    statements: FxHashSet<usize>,
}

/// The text must parse.
pub fn tokens(text: &str) -> Option<Vec<Token<'_>>> {
    let marks = marks(text)?;
    let mut tokens: Vec<Token> = Vec::new();
    let mut end = 0;
    while let Some(blanks) = text[end..].find(|letter: char| !letter.is_ascii_whitespace()) {
        let (gap, start) = (&text[end..end + blanks], end + blanks);
        let role;
        (end, role) = marks.tokens.get(&start).copied().unwrap_or_else(|| {
            let (length, role) = unmarked(&text[start..]);
            (start + length, role)
        });
        tokens.push(Token { text: &text[start..end], role, gap, starts_statement: marks.statements.contains(&start) });
    }
    Some(tokens)
}

fn unmarked(rest: &str) -> (usize, Role) {
    let word = rest.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').unwrap_or(rest.len());
    match rest.as_bytes() {
        [b'/', b'/', ..] => (rest.lines().next().unwrap_or(rest).trim_end().len(), Role::Comment),
        [b'/', b'*', ..] => (rest[2..].find("*/").map_or(rest.len(), |at| at + 4), Role::Comment),
        [b'=', b'>', ..] => (2, Role::Infix),
        [b'=' | b':', ..] => (1, Role::Infix),
        [b',' | b';', ..] => (1, Role::Separator),
        [b'(' | b'<', ..] => (1, Role::Open { applied: true }),
        [b')' | b']' | b'>', ..] => (1, Role::Close),
        [b'}', ..] => (1, Role::CloseBlock),
        _ if word == 0 => (rest.chars().next().map_or(1, char::len_utf8), Role::Tight),
        _ => (word, Role::Keyword),
    }
}

fn marks(text: &str) -> Option<Marks> {
    let mut marks = Marks::default();
    let mut pending = vec![(tree(text)?, false)];
    while let Some((pair, in_expression)) = pending.pop() {
        let (node, start, end) = (pair.as_rule(), pair.as_span().start(), pair.as_span().end());
        let mut mark = |start: usize, end: usize, role| marks.tokens.insert(start, (end, role));
        let children: Vec<_> = pair.clone().into_inner().collect();
        // The punctuation that follows a child has no node of its own.
        let colon_after = |child: usize| {
            let from = children.get(child)?.as_span().end();
            Some(from + text[from..children.get(child + 1)?.as_span().start()].find(':')?)
        };
        match node {
            Node::name | Node::string | Node::number | Node::identifier => {
                mark(start, end, Role::Word);
                continue;
            }
            Node::operator if pair.as_str().starts_with("..") => mark(start, end, Role::Tight),
            Node::operator | Node::greater | Node::assign => mark(start, end, Role::Infix),
            Node::prefix => mark(start, end, Role::Prefix),
            Node::lambda => mark(start, start + 1, Role::Prefix).or(mark(end - 1, end, Role::Separator)),
            // Between compound ends, it needs its spaces.
            Node::slice if children.iter().any(|end| end.clone().into_inner().len() > 1) => None,
            Node::slice => colon_after(0).and_then(|at| mark(at, at + 1, Role::Tight)),
            Node::argument => {
                colon_after(children.len().saturating_sub(2)).and_then(|at| mark(at, at + 1, Role::Separator))
            }
            Node::index => mark(start, start + 1, Role::Open { applied: true }),
            Node::list | Node::tuple => mark(start, start + 1, Role::Open { applied: false }),
            Node::binder if pair.as_str().starts_with('(') => mark(start, start + 1, Role::Open { applied: false }),
            Node::block => mark(start, start + 1, Role::OpenBlock { of_expression: in_expression }),
            _ => None,
        };
        let holds_statements = matches!(node, Node::file | Node::block);
        if holds_statements {
            marks.statements.extend(children.iter().map(|child| child.as_span().start()));
        }
        let inside = matches!(node, Node::expression | Node::narrow) || (node == Node::conditional && in_expression);
        pending.extend(children.into_iter().map(|child| (child, inside)));
    }
    Some(marks)
}
