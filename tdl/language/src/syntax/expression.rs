//! From the grammar's flat runs of operands and operators to expression trees.

use super::parse::{Builder, Children, Node, Pair, Parsed, giving};
use super::*;

/// Bounds the height of a tree by the operators on the way down to each of its leaves.
const MAX_OPERATORS: usize = 400;

impl Builder {
    pub(super) fn expressions(&self, pair: Pair) -> Parsed<Vec<Expression>> {
        pair.into_inner().filter(|pair| pair.as_rule() != Node::comma).map(|pair| self.expression(pair)).collect()
    }

    pub(super) fn expression(&self, pair: Pair) -> Parsed<Expression> {
        let span = self.span(&pair);
        let mut parts = Children::of(pair);
        let outer = self.depth.get();
        self.depth.set(outer + parts.0.len());
        if self.depth.get() > MAX_OPERATORS {
            return Err(SyntaxError(span, "this expression is too long; name its parts with `let`".into()));
        }
        let lambda = parts.take(Node::lambda);
        let body = self.binary(&mut parts, 0)?;
        self.depth.set(outer);
        let Some(lambda) = lambda else { return Ok(body) };
        let function = Function { parameters: self.parameters(Children::of(lambda).next())?, body: giving(body) };
        Ok(Expression { span, kind: ExpressionKind::Lambda(Rc::new(function)) })
    }

    fn binary(&self, parts: &mut Children, loosest: u8) -> Parsed<Expression> {
        let mut left = self.operand(parts)?;
        while let Some((operator, level)) = parts.0.peek().map(|pair| operator(pair.as_str())) {
            if level < loosest {
                break;
            }
            parts.next();
            let right = self.binary(parts, level + 1)?;
            let span = left.span.to(right.span);
            left = Expression { span, kind: ExpressionKind::Binary(operator, Box::new(left), Box::new(right)) };
        }
        Ok(left)
    }

    fn operand(&self, parts: &mut Children) -> Parsed<Expression> {
        if let Some(prefix) = parts.take(Node::prefix) {
            let operator = match prefix.as_str() {
                "-" => Unary::Negate,
                "~" => Unary::Complement,
                _ => Unary::Not,
            };
            let inner = self.operand(parts)?;
            let span = self.span(&prefix).to(inner.span);
            return Ok(Expression { span, kind: ExpressionKind::Unary(operator, Box::new(inner)) });
        }
        let mut value = self.primary(parts.next())?;
        while let Some(suffix) = parts.0.next_if(|pair| !matches!(pair.as_rule(), Node::operator | Node::greater)) {
            let span = value.span.to(self.span(&suffix));
            let inner = Box::new(value);
            let kind = match suffix.as_rule() {
                Node::call => ExpressionKind::Call(inner, self.expressions(suffix)?),
                Node::member => ExpressionKind::Member(inner, self.name(Children::of(suffix).next())?),
                _ => {
                    let slices = suffix.into_inner().map(Children::of).map(|mut ends| {
                        let high = self.expression(ends.next())?;
                        Ok((high, ends.0.next().map(|pair| self.expression(pair)).transpose()?))
                    });
                    ExpressionKind::Index(inner, slices.collect::<Parsed<_>>()?)
                }
            };
            value = Expression { span, kind };
        }
        Ok(value)
    }

    pub(super) fn primary(&self, pair: Pair) -> Parsed<Expression> {
        let span = self.span(&pair);
        let kind = match pair.as_rule() {
            Node::number => number(pair.as_str()).ok_or_else(|| SyntaxError(span, "this is not a number".into()))?,
            Node::string => ExpressionKind::String(self.parts(pair)?),
            Node::list => ExpressionKind::List(self.expressions(pair)?),
            Node::conditional => self.conditional(pair)?,
            Node::tuple => {
                let mut parts = pair.clone().into_inner();
                match (parts.next(), parts.next()) {
                    (Some(only), None) => self.expression(only)?.kind,
                    _ => ExpressionKind::Tuple(self.expressions(pair)?),
                }
            }
            _ => {
                let mut parts = Children::of(pair);
                let name = self.name(parts.next())?;
                match parts.take(Node::generic) {
                    Some(generic) => ExpressionKind::Generic(name, self.arguments(Children::of(generic))?),
                    None => ExpressionKind::Name(name),
                }
            }
        };
        Ok(Expression { span, kind })
    }

    pub(super) fn conditional(&self, pair: Pair) -> Parsed<ExpressionKind> {
        let mut parts = Children::of(pair);
        let mut arms = Vec::new();
        while parts.take(Node::if_word).is_some() {
            arms.push((self.expression(parts.next())?, self.block(parts.next())?));
        }
        Ok(ExpressionKind::If(arms, parts.0.next().map(|pair| self.block(pair)).transpose()?))
    }

    pub(super) fn name(&self, pair: Pair) -> Parsed<Name> {
        Ok(Name { span: self.span(&pair), parts: self.parts(pair)? })
    }

    fn parts(&self, pair: Pair) -> Parsed<Vec<Part>> {
        let parts = pair.into_inner().map(|pair| {
            Ok(match pair.as_rule() {
                Node::expression => Part::Hole(self.expression(pair)?),
                Node::predicate => Part::Predicate(self.parts(pair)?),
                Node::escape => Part::Text(pair.as_str()[1..].replace('n', "\n").replace('t', "\t").into()),
                Node::hole => {
                    let mut parts = Children::of(pair);
                    let value = self.expression(parts.next())?;
                    match parts.take(Node::optional) {
                        Some(optional) => Part::UnlessZero(value, self.parts(optional)?),
                        None => Part::Hole(value),
                    }
                }
                _ => Part::Text(pair.as_str().into()),
            })
        });
        parts.collect()
    }
}

fn number(text: &str) -> Option<ExpressionKind> {
    let text = text.replace('_', "");
    let (digits, digit_bits) = match text.split_at_checked(2) {
        Some(("0b", digits)) => (digits, 1),
        Some(("0x", digits)) => (digits, 4),
        _ => return Some(ExpressionKind::Number(text.parse().ok()?, None)),
    };
    let width = u8::try_from(digits.len() * digit_bits).ok().filter(|width| *width <= 128)?;
    Some(ExpressionKind::Number(u128::from_str_radix(digits, 1 << digit_bits).ok()? as i128, Some(width)))
}

/// An operator and how tightly it binds.
fn operator(text: &str) -> (Binary, u8) {
    let sign = match text.as_bytes().last() {
        Some(b's') => Some(Sign::Signed),
        Some(b'u') => Some(Sign::Unsigned),
        _ => None,
    };
    match text {
        ".." | "..=" => (Binary::Range { inclusive: text == "..=" }, 0),
        "||" => (Binary::LogicalOr, 1),
        "&&" => (Binary::LogicalAnd, 2),
        "==" => (Binary::Equal, 3),
        "!=" => (Binary::NotEqual, 3),
        "in" => (Binary::In, 3),
        "++" => (Binary::Concatenate, 4),
        "|" => (Binary::Or, 5),
        "^" => (Binary::Xor, 6),
        "&" => (Binary::And, 7),
        "<<" => (Binary::ShiftLeft, 8),
        ">>" | ">>s" | ">>u" => (Binary::ShiftRight(sign), 8),
        "+" => (Binary::Add, 9),
        "-" => (Binary::Subtract, 9),
        "*" => (Binary::Multiply, 10),
        "/" => (Binary::Divide, 10),
        "%" => (Binary::Remainder, 10),
        _ => (Binary::Order { less: text.starts_with('<'), or_equal: text.contains('='), sign }, 3),
    }
}
