//! The local names that are in force at a place, for an editor. They are read from the syntax alone, as one place in
//! a class or loop is evaluated many times or never.

use std::ops::Range;
use tdl_language::{Node, tree};

pub struct Local<'a> {
    pub name: &'a str,
    pub declared_at: Range<usize>,
}

/// The parameters, operands, variables and local `let`s around an offset, innermost last. There are none in a text
/// that does not parse.
pub fn locals_at(text: &str, offset: usize) -> Vec<Local<'_>> {
    let mut locals = Vec::new();
    let mut around = tree(text);
    while let Some(outer) = around.take() {
        let is_file = outer.as_rule() == Node::file;
        for child in outer.into_inner().take_while(|child| child.as_span().start() <= offset) {
            let declaring = match child.as_rule() {
                Node::let_ | Node::function if !is_file => child.clone().into_inner().next(),
                Node::binder | Node::parameters | Node::lambda | Node::variables | Node::parents => Some(child.clone()),
                _ => None,
            };
            let mut pending = Vec::from_iter(declaring);
            while let Some(pair) = pending.pop() {
                let span = pair.as_span();
                match pair.as_rule() {
                    Node::identifier | Node::name => {
                        locals.push(Local { name: span.as_str(), declared_at: span.start()..span.end() });
                    }
                    Node::parent => pending.extend(pair.into_inner().skip(1)),
                    Node::narrow => {}
                    _ => pending.extend(pair.into_inner()),
                }
            }
            if offset <= child.as_span().end() {
                around = Some(child);
            }
        }
    }
    locals
}
