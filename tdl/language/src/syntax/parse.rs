//! From text to statements.

use super::*;
use pest::Parser as _;
use pest::error::{ErrorVariant, InputLocation};

mod grammar {
    #[derive(pest_derive::Parser)]
    #[grammar = "grammar.pest"]
    pub struct Grammar;
}

pub use grammar::Rule as Node;
pub type Pair<'a> = pest::iterators::Pair<'a, Node>;
pub(super) type Parsed<T> = Result<T, SyntaxError>;

const VERSION: &str = "1";

pub fn parse(file: u32, text: &str) -> Parsed<Block> {
    let at = |offset: usize| {
        let length = text[offset..].chars().next().filter(|next| *next != '\n').map_or(0, char::len_utf8);
        Span { file, start: offset as u32, end: (offset + length) as u32 }
    };
    if text.len() > crate::MAX_FILE_BYTES {
        return Err(SyntaxError(at(0), "this file is too large".into()));
    }
    if let Some(offset) = nesting::too_deep(text) {
        return Err(SyntaxError(at(offset), "this is nested too deeply".into()));
    }
    let mut pairs = grammar::Grammar::parse(Node::file, text).map_err(|error| {
        let (InputLocation::Pos(offset) | InputLocation::Span((offset, _))) = error.location;
        let message = match &error.variant {
            ErrorVariant::ParsingError { positives, .. } => expected(positives),
            ErrorVariant::CustomError { message } => message.clone(),
        };
        SyntaxError(at(offset), message)
    })?;
    let builder = Builder { file, depth: 0.into() };
    let mut children = Children::of(pairs.next().expect("a file has one node"));
    let Some(version) = children.take(Node::version) else {
        return Err(SyntaxError(at(0), format!("a description starts with `tdl {VERSION};`")));
    };
    let number = Children::of(version).next();
    if number.as_str() != VERSION {
        return Err(SyntaxError(builder.span(&number), format!("only version {VERSION} of the language is known")));
    }
    Ok(Block { span: at(0), statements: builder.statements(children)? })
}

/// The grammar's own tree, of a text without mistakes of syntax.
pub fn tree(text: &str) -> Option<Pair<'_>> {
    parse(0, text).ok()?;
    grammar::Grammar::parse(Node::file, text).ok()?.next()
}

fn expected(nodes: &[Node]) -> String {
    let mut words = Vec::new();
    for node in nodes {
        let word = match node {
            Node::semicolon => "`;`",
            Node::block => "`{`",
            Node::block_end => "`}`",
            Node::assign => "`=`",
            Node::comma => "`,`",
            Node::clause | Node::clause_word | Node::assembler_only => "a clause",
            Node::operator | Node::greater | Node::call | Node::index | Node::member | Node::when => "an operator",
            Node::name | Node::identifier | Node::binder | Node::parameter | Node::parent => "a name",
            Node::text | Node::escape | Node::predicate | Node::hole | Node::optional => "the rest of the string",
            Node::EOI | Node::simple | Node::keyword | Node::statement_word | Node::version => "a statement",
            Node::generic | Node::name_text | Node::hole_name => continue,
            _ => "an expression",
        };
        if !words.contains(&word) {
            words.push(word);
        }
    }
    match words.split_last() {
        None => "this is not expected here".into(),
        Some((last, [])) => format!("expected {last}"),
        Some((last, others)) => format!("expected {} or {last}", others.join(", ")),
    }
}

/// The nodes under one node, read from first to last.
pub(super) struct Children<'a>(pub std::iter::Peekable<pest::iterators::Pairs<'a, Node>>);

impl<'a> Children<'a> {
    pub fn of(pair: Pair<'a>) -> Self {
        Children(pair.into_inner().peekable())
    }

    pub fn next(&mut self) -> Pair<'a> {
        self.0.next().expect("the grammar requires this node")
    }

    pub fn take(&mut self, node: Node) -> Option<Pair<'a>> {
        self.0.next_if(|pair| pair.as_rule() == node)
    }
}

pub(super) struct Builder {
    pub file: u32,
    /// Of the expression being built, which recursive passes will walk.
    pub depth: std::cell::Cell<usize>,
}

impl Builder {
    pub fn span(&self, pair: &Pair) -> Span {
        let start = pair.as_span().start();
        Span { file: self.file, start: start as u32, end: (start + pair.as_str().trim_end().len()) as u32 }
    }

    pub fn block(&self, pair: Pair) -> Parsed<Block> {
        Ok(Block { span: self.span(&pair), statements: self.statements(Children::of(pair))? })
    }

    fn statements(&self, children: Children) -> Parsed<Vec<Statement>> {
        let statements = children.0.filter(|pair| !matches!(pair.as_rule(), Node::block_end | Node::EOI));
        statements.map(|pair| self.statement(pair)).collect()
    }

    fn statement(&self, pair: Pair) -> Parsed<Statement> {
        let (span, node) = (self.span(&pair), pair.as_rule());
        if node == Node::conditional {
            let value = Expression { span, kind: self.conditional(pair)? };
            return Ok(Statement { span, kind: StatementKind::Expression { value, terminated: false } });
        }
        let keyword = pair.as_str().bytes().take_while(u8::is_ascii_alphabetic).count();
        let head = Span { end: span.start + keyword as u32, ..span };
        let parts = &mut Children::of(pair);
        let kind = match node {
            Node::include => StatementKind::Include(self.primary(parts.next())?),
            Node::let_ => StatementKind::Let(self.binder(parts.next()), self.expression(parts.next())?),
            Node::function => {
                let (name, parameters) = (self.name(parts.next())?, self.parameters(parts.next())?);
                StatementKind::Function(name, Rc::new(Function { parameters, body: self.outcome(parts.next())? }))
            }
            Node::class => {
                let name = self.name(parts.next())?;
                let parameters = parts.take(Node::parameters).map_or(Ok(Vec::new()), |pair| self.parameters(pair))?;
                StatementKind::Class(name, Rc::new(Class { parameters, body: self.body(parts)? }))
            }
            Node::def => {
                StatementKind::Def(parts.take(Node::name).map(|pair| self.name(pair)).transpose()?, self.body(parts)?)
            }
            Node::extend => StatementKind::Extend(self.name(parts.next())?, self.body(parts)?),
            Node::foreach => {
                let (binder, list) = (self.binder(parts.next()), self.expression(parts.next())?);
                StatementKind::Foreach(binder, list, self.block(parts.next())?)
            }
            Node::requires => StatementKind::Requires(self.expressions(parts.next())?, self.optional_block(parts)?),
            Node::meaning => StatementKind::Meaning(Rc::new(self.block(parts.next())?)),
            Node::jump => StatementKind::Jump(self.expression(parts.next())?),
            Node::pass => StatementKind::Pass(Rc::new(Pass {
                result: parts.next().as_str() == "result",
                tests: self.expressions(parts.next())?,
                actions: self.expressions(parts.next())?,
            })),
            Node::form => StatementKind::Form(Rc::new(self.form(head, parts)?)),
            Node::rule => StatementKind::Rule(self.rule(head, parts, &["where", "when", "requires"])?),
            Node::rewrite => StatementKind::Rewrite(self.rule(head, parts, &["needs", "when", "requires"])?),
            Node::libcall => StatementKind::Libcall(Rc::new(Libcall {
                span: head,
                signature: self.expression(parts.next())?,
                clauses: self.clauses(parts, &["needs", "when", "requires"])?,
                name: self.expression(parts.next())?,
                fields: self.optional_block(parts)?,
            })),
            _ => return Ok(Statement { span, kind: self.simple(parts)? }),
        };
        Ok(Statement { span: head, kind })
    }

    fn simple(&self, parts: &mut Children) -> Parsed<StatementKind> {
        let target = self.expression(parts.next())?;
        let when = parts.take(Node::when).map_or(Ok(Vec::new()), |pair| self.expressions(Children::of(pair).next()))?;
        let Some(assign) = parts.take(Node::assign) else {
            return Ok(StatementKind::Expression { value: target, terminated: parts.take(Node::semicolon).is_some() });
        };
        let value = self.expression(parts.next())?;
        Ok(StatementKind::Assign(Rc::new(Assignment { target, when, appends: assign.as_str() == "+=", value })))
    }

    fn form(&self, span: Span, parts: &mut Children) -> Parsed<Form> {
        let Some(syntax) = parts.take(Node::expression) else {
            let clauses = self.clauses(parts, &["where", "requires", "clobbers", "table", "assembler_only"])?;
            return Ok(Form { span, clauses, body: FormBody::Sequence(self.block(parts.next())?) });
        };
        let syntax = self.expression(syntax)?;
        let clauses = self.clauses(parts, &["where", "requires", "clobbers", "table", "assembler_only", "alias"])?;
        Ok(Form { span, clauses, body: FormBody::Encoded { syntax, bits: self.expression(parts.next())? } })
    }

    fn rule(&self, span: Span, parts: &mut Children, allowed: &[&str]) -> Parsed<Rc<Rule>> {
        Ok(Rc::new(Rule {
            span,
            variables: self.arguments(Children::of(parts.next()))?,
            pattern: self.expression(parts.next())?,
            clauses: self.clauses(parts, allowed)?,
            body: self.outcome(parts.next())?,
        }))
    }

    fn clauses(&self, parts: &mut Children, allowed: &[&str]) -> Parsed<Clauses> {
        let mut clauses = Clauses::default();
        while let Some(clause) = parts.take(Node::clause) {
            let mut clause = Children::of(clause);
            let word = clause.next();
            if !allowed.contains(&word.as_str()) {
                return Err(SyntaxError(self.span(&word), format!("`{}` does not apply here", word.as_str())));
            }
            let mut items = clause.take(Node::expressions).map_or(Ok(Vec::new()), |pair| self.expressions(pair))?;
            match word.as_str() {
                "where" => clauses.restrictions.extend(items),
                "when" | "requires" => clauses.conditions.extend(items),
                "clobbers" => clauses.clobbers.extend(items),
                "alias" => clauses.aliases.extend(items),
                "needs" => clauses.needs.extend(items),
                "table" if items.len() == 1 && clauses.table.is_none() => clauses.table = items.pop(),
                "table" => return Err(SyntaxError(self.span(&word), "a form has one table format".into())),
                _ => clauses.assembler_only = true,
            }
        }
        Ok(clauses)
    }

    /// A block, or an expression as the block that gives it.
    fn outcome(&self, pair: Pair) -> Parsed<Block> {
        if pair.as_rule() == Node::block { self.block(pair) } else { Ok(giving(self.expression(pair)?)) }
    }

    fn optional_block(&self, parts: &mut Children) -> Parsed<Option<Block>> {
        parts.take(Node::block).map(|pair| self.block(pair)).transpose()
    }

    fn body(&self, parts: &mut Children) -> Parsed<Body> {
        let parents = parts.next().into_inner().map(|pair| {
            let span = self.span(&pair);
            let mut parts = Children::of(pair);
            Ok(Parent { span, name: self.name(parts.next())?, arguments: self.arguments(parts)? })
        });
        Ok(Body { parents: parents.collect::<Parsed<_>>()?, block: self.optional_block(parts)? })
    }

    pub fn parameters(&self, pair: Pair) -> Parsed<Vec<Parameter>> {
        let parameters = pair.into_inner().map(Children::of).map(|mut parts| {
            let binder = self.binder(parts.next());
            Ok(Parameter { binder, default: parts.0.next().map(|pair| self.expression(pair)).transpose()? })
        });
        parameters.collect()
    }

    fn binder(&self, pair: Pair) -> Binder {
        let span = self.span(&pair);
        let mut parts = Children::of(pair);
        match parts.take(Node::identifier) {
            Some(name) => Binder::Name(name.as_str().into(), span),
            None => Binder::Tuple(parts.0.map(|pair| self.binder(pair)).collect(), span),
        }
    }

    pub fn arguments(&self, children: Children) -> Parsed<Vec<Argument>> {
        let arguments = children.0.map(|pair| {
            let span = self.span(&pair);
            let mut parts = Children::of(pair);
            let qualifier = match parts.take(Node::qualifier).map(|pair| pair.as_str()) {
                None => Qualifier::None,
                Some("out") => Qualifier::Out,
                Some("inout") => Qualifier::InOut,
                Some("const") => Qualifier::Const,
                Some(_) => Qualifier::EarlyOut,
            };
            let value = self.expression(parts.next())?;
            let name = parts.take(Node::name).map(|pair| self.name(pair)).transpose()?;
            if name.is_none() && qualifier != Qualifier::None {
                return Err(SyntaxError(span, "this needs a name, as in `out GPR d`".into()));
            }
            let ty = parts.0.next().map(|pair| self.expression(pair)).transpose()?;
            Ok(Argument { span, qualifier, value, name, ty })
        });
        arguments.collect()
    }
}

pub(super) fn giving(value: Expression) -> Block {
    let span = value.span;
    Block { span, statements: vec![Statement { span, kind: StatementKind::Expression { value, terminated: false } }] }
}
