//! The syntax tree. What evaluation keeps for later, such as a form or a function, is shared by `Rc`.

mod expression;
mod nesting;
mod parse;
mod recover;

use crate::Span;
pub use parse::{Node, parse, tree};
pub use recover::{parse_around_mistakes, syntax_errors};
use std::rc::Rc;

pub type Text = Rc<str>;

/// A mistake in a file's syntax.
pub struct SyntaxError(pub Span, pub String);

pub struct Block {
    pub span: Span,
    pub statements: Vec<Statement>,
}

pub struct Statement {
    pub span: Span,
    pub kind: StatementKind,
}

pub enum StatementKind {
    Include(Expression),
    Let(Binder, Expression),
    Function(Name, Rc<Function>),
    Class(Name, Rc<Class>),
    Def(Option<Name>, Body),
    Extend(Name, Body),
    Foreach(Binder, Expression, Block),
    Requires(Vec<Expression>, Option<Block>),
    Meaning(Rc<Block>),
    Form(Rc<Form>),
    Rule(Rc<Rule>),
    Rewrite(Rc<Rule>),
    Libcall(Rc<Libcall>),
    Pass(Rc<Pass>),
    Assign(Rc<Assignment>),
    Jump(Expression),
    /// Without a semicolon, and last in its block, it is the block's value.
    Expression {
        value: Expression,
        terminated: bool,
    },
}

pub enum Binder {
    Name(Text, Span),
    Tuple(Vec<Binder>, Span),
}

pub struct Parameter {
    pub binder: Binder,
    pub default: Option<Expression>,
}

pub struct Function {
    pub parameters: Vec<Parameter>,
    pub body: Block,
}

pub struct Class {
    pub parameters: Vec<Parameter>,
    pub body: Body,
}

pub struct Body {
    pub parents: Vec<Parent>,
    pub block: Option<Block>,
}

pub struct Parent {
    pub span: Span,
    pub name: Name,
    pub arguments: Vec<Argument>,
}

/// A value between angle brackets. With a name, it declares an operand or a variable.
pub struct Argument {
    pub span: Span,
    pub qualifier: Qualifier,
    pub value: Expression,
    pub name: Option<Name>,
    pub ty: Option<Expression>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Qualifier {
    None,
    Out,
    EarlyOut,
    InOut,
    Const,
}

pub struct Assignment {
    pub target: Expression,
    pub when: Vec<Expression>,
    pub appends: bool,
    pub value: Expression,
}

#[derive(Default)]
pub struct Clauses {
    pub restrictions: Vec<Expression>,
    pub conditions: Vec<Expression>,
    pub clobbers: Vec<Expression>,
    pub aliases: Vec<Expression>,
    pub needs: Vec<Expression>,
    pub table: Option<Expression>,
    pub assembler_only: bool,
}

pub struct Form {
    pub span: Span,
    pub clauses: Clauses,
    pub body: FormBody,
}

pub enum FormBody {
    Encoded { syntax: Expression, bits: Expression },
    Sequence(Block),
}

pub struct Rule {
    pub span: Span,
    pub variables: Vec<Argument>,
    pub pattern: Expression,
    pub clauses: Clauses,
    pub body: Block,
}

pub struct Libcall {
    pub span: Span,
    pub signature: Expression,
    pub clauses: Clauses,
    pub name: Expression,
    pub fields: Option<Block>,
}

/// An `argument` or `result` line of a calling convention.
pub struct Pass {
    pub result: bool,
    pub tests: Vec<Expression>,
    pub actions: Vec<Expression>,
}

pub struct Name {
    pub span: Span,
    pub parts: Vec<Part>,
}

/// A piece of a name or a string.
pub enum Part {
    Text(Text),
    Hole(Expression),
    Predicate(Vec<Part>),
    UnlessZero(Expression, Vec<Part>),
}

pub struct Expression {
    pub span: Span,
    pub kind: ExpressionKind,
}

pub enum ExpressionKind {
    /// With its width, if it is binary or hexadecimal.
    Number(i128, Option<u8>),
    String(Vec<Part>),
    Name(Name),
    Generic(Name, Vec<Argument>),
    List(Vec<Expression>),
    Tuple(Vec<Expression>),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<Expression>, Box<Expression>),
    Call(Box<Expression>, Vec<Expression>),
    Index(Box<Expression>, Vec<(Expression, Option<Expression>)>),
    Member(Box<Expression>, Name),
    Lambda(Rc<Function>),
    /// Each `if` and `else if`, and the `else`.
    If(Vec<(Expression, Block)>, Option<Block>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Complement,
    Not,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binary {
    Range { inclusive: bool },
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    In,
    Order { less: bool, or_equal: bool, sign: Option<Sign> },
    Concatenate,
    Or,
    Xor,
    And,
    ShiftLeft,
    ShiftRight(Option<Sign>),
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Expression {
    /// The name that this is, if it has no holes.
    pub fn word(&self) -> Option<&Text> {
        match &self.kind {
            ExpressionKind::Name(Name { parts, .. }) => match &parts[..] {
                [Part::Text(text)] => Some(text),
                _ => None,
            },
            _ => None,
        }
    }
}
