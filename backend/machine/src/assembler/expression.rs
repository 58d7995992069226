//! Expressions, with the precedence that the GNU assembler gives their operators.

use super::reader::Reader;
use super::scan::{Cursor, number};
use crate::assembled::{Meaning, Value};
use tdl_tables::ModifierId;

const MAX_DEPTH: u32 = 64;

/// Each with how tightly it binds. One that begins another comes after it.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 20] = [
    ("||", 1), ("&&", 2), ("<<", 6), (">>", 6), ("==", 3), ("!=", 3), ("<>", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", SUM), ("-", SUM), ("|", 5), ("&", 5), ("^", 5), ("!", 5), ("*", 6), ("/", 6), ("%", 6),
];

/// An instruction's operand has nothing looser outside brackets, as its syntax may use those signs.
const SUM: u8 = 4;

impl Value {
    fn apply(self, operator: &str, right: Value) -> Option<Value> {
        let one_of = |a: Option<usize>, b: Option<usize>| (a.is_none() || b.is_none()).then_some(a.or(b));
        let plain = self.divisor == 1 && right.divisor == 1 && right.modifier.is_none();
        match (operator, self.constant(), right.constant()) {
            (_, Some(a), Some(b)) => Some(Value::number(match operator {
                "+" => a.wrapping_add(b),
                "-" => a.wrapping_sub(b),
                "*" => a.wrapping_mul(b),
                "/" => a.checked_div(b)?,
                "%" => a.checked_rem(b)?,
                "|" => a | b,
                "&" => a & b,
                "^" => a ^ b,
                "!" => a | !b,
                "||" => (a != 0 || b != 0).into(),
                "&&" => (a != 0 && b != 0).into(),
                "==" => -i64::from(a == b),
                "!=" | "<>" => -i64::from(a != b),
                "<" => -i64::from(a < b),
                "<=" => -i64::from(a <= b),
                ">" => -i64::from(a > b),
                ">=" => -i64::from(a >= b),
                "<<" => a.checked_shl(b.try_into().ok()?).unwrap_or(0),
                _ => (a as u64).checked_shr(b.try_into().ok()?).unwrap_or(0) as i64,
            })),
            ("+", ..) if plain => {
                let (plus, minus) = (one_of(self.plus, right.plus)?, one_of(self.minus, right.minus)?);
                Some(Value { plus, minus, addend: self.addend.wrapping_add(right.addend), ..self })
            }
            ("-", ..) if plain => self.apply(
                "+",
                Value { plus: right.minus, minus: right.plus, addend: right.addend.wrapping_neg(), ..right },
            ),
            ("/", _, Some(divisor @ 1..)) if plain && self.minus.is_some() => Some(Value { divisor, ..self }),
            _ => None,
        }
    }
}

impl Reader<'_> {
    pub(super) fn expression(&mut self, cursor: &mut Cursor) -> Result<Value, String> {
        self.binary(cursor, 1, 0)
    }

    /// An instruction's operand, in which a distance is a number.
    pub(super) fn operand_value(&mut self, cursor: &mut Cursor) -> Option<Value> {
        let value = self.binary(cursor, SUM, 0).ok()?;
        if value.minus.is_none() {
            return Some(value);
        }
        let number = self.known_now(Value { modifier: None, ..value }).ok()?;
        Some(Value { modifier: value.modifier, ..Value::number(number) })
    }

    pub(super) fn constant(&mut self, cursor: &mut Cursor) -> Result<i64, String> {
        let (start, value) = (*cursor, self.expression(cursor)?);
        self.fold(value).inspect_err(|_| *cursor = start)
    }

    fn binary(&mut self, cursor: &mut Cursor, loosest: u8, depth: u32) -> Result<Value, String> {
        let mut left = self.unary(cursor, depth)?;
        loop {
            let start = *cursor;
            let Some(&(operator, level)) =
                OPERATORS.iter().find(|entry| cursor.eat(entry.0)).filter(|it| it.1 >= loosest)
            else {
                *cursor = start;
                return Ok(left);
            };
            let right = self.binary(cursor, level + 1, depth)?;
            left = self.apply(left, operator, right).inspect_err(|_| *cursor = start)?;
        }
    }

    /// Names stay in a value as long as the linker could make sense of it, and are otherwise worked out.
    fn apply(&mut self, left: Value, operator: &str, right: Value) -> Result<Value, String> {
        if let Some(value) = left.apply(operator, right) {
            return Ok(value);
        }
        let refused = |why: String| format!("`{operator}` cannot be applied to these values{why}");
        let is_sum = matches!(operator, "+" | "-");
        let is_place = |value: Value| value.plus.is_some() && value.minus.is_none();
        if matches!(operator, "==" | "!=" | "<>" | "<" | "<=" | ">" | ">=") && is_place(left) && is_place(right) {
            let distance = self.apply(left, "-", right)?;
            return self.apply(distance, operator, Value::number(0));
        }
        let mut settled = |value: Value| match value {
            _ if is_sum && is_place(value) => Ok(value),
            _ => self.known_now(value).map(Value::number).map_err(|why| refused(format!(": {why}"))),
        };
        settled(left)?.apply(operator, settled(right)?).ok_or_else(|| refused(String::new()))
    }

    fn unary(&mut self, cursor: &mut Cursor, depth: u32) -> Result<Value, String> {
        if depth > MAX_DEPTH {
            return Err("the expression is nested too deeply".into());
        }
        let modifiers = self.target.modifiers.iter().enumerate();
        let modifiers = modifiers.filter_map(|(index, text)| Some((ModifierId(index as u8), text.split_once("{}")?)));
        // One modifier may begin as another does.
        let starts = modifiers.clone().filter(|(_, (before, _))| !before.is_empty() && cursor.clone().eat(before));
        if let Some((id, (before, after))) = starts.min_by_key(|(_, (before, _))| std::cmp::Reverse(before.len())) {
            cursor.eat(before);
            let value = self.binary(cursor, SUM, depth + 1)?;
            return cursor.expect(after).map(|()| Value { modifier: Some(id), ..value });
        }
        for (sign, operator, left) in [("-", "-", 0), ("+", "+", 0), ("~", "^", -1)] {
            if cursor.eat(sign) {
                let value = self.unary(cursor, depth + 1)?;
                return self.apply(Value::number(left), operator, value);
            }
        }
        if cursor.eat("!") {
            let value = self.unary(cursor, depth + 1)?;
            return Ok(Value::number((self.fold(value)? == 0).into()));
        }
        if cursor.eat("(") {
            let value = self.binary(cursor, 1, depth + 1)?;
            return cursor.expect(")").map(|()| value);
        }
        if cursor.eat("'") {
            let byte = cursor.character().ok_or("expected a character")?;
            cursor.take(b"'");
            return Ok(Value::number(byte.into()));
        }
        if cursor.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            return self.number_or_label(cursor.word());
        }
        let is_quoted = cursor.peek() == Some(b'"');
        let name = cursor.name().map_err(|_| "expected a value")?;
        if !is_quoted && self.is_only_a_register(&name) {
            return Err(format!("`{}` is a register", name.escape_ascii()));
        }
        let index = if name == b"." { self.here() } else { self.name(&name) };
        if let Some(text) = self.deferred.get(&index).cloned() {
            let mut inner = Cursor(&text);
            self.uses_name = true;
            self.spend(1, text.len())?;
            return self.binary(&mut inner, 1, depth + 1).and_then(|value| inner.expect_end().map(|()| value));
        }
        let meaning = self.names[index].meaning;
        self.uses_name |= meaning != Meaning::Undefined;
        match meaning {
            Meaning::Constant(value) => return Ok(Value::number(value)),
            Meaning::Undefined if let Some(value) = self.later_constant(index) => return Ok(Value::number(value)),
            _ => {}
        }
        let suffix = modifiers
            .into_iter()
            .find(|(_, (before, after))| before.is_empty() && !after.is_empty() && cursor.take(after.as_bytes()));
        Ok(Value { modifier: suffix.map(|entry| entry.0), ..Value::name(index) })
    }

    fn number_or_label(&mut self, word: &[u8]) -> Result<Value, String> {
        match word {
            [digits @ .., b'f'] if digits.iter().all(u8::is_ascii_digit) => Ok(Value::name(self.next_numbered(digits))),
            [digits @ .., b'b'] if digits.iter().all(u8::is_ascii_digit) => {
                let last = self.numbered.get(digits).and_then(|labels| labels.last);
                last.map(Value::name).ok_or_else(|| format!("no label `{}` comes before this", digits.escape_ascii()))
            }
            _ => number(word).map(Value::number).ok_or_else(|| format!("`{}` is not a number", word.escape_ascii())),
        }
    }
}
