//! Finds the operands that give a form certain bits.
//!
//! A description states only the way from operands to bits, by any expression: a sign and a magnitude, a sum of two
//! operands, the length of a list. Most fields are plain slices, and are copied back. The bits that remain are searched
//! for, sign first and then from the lowest up, which is the order in which arithmetic settles them. A choice is
//! dropped as soon as a field or the guard contradicts it, so the search hardly ever goes back more than a step.

use super::partial::{Partial, evaluate};
use crate::encode::immediate_at;
use crate::forms::list_mask;
use tdl_tables::{Encoding, Expr, Field, Form, Immediate, MAX_OPERANDS, Operand, OperandKind, Target, Type};

/// The most choices that one search may try. No built-in form takes a tenth of this.
const CHOICES: u32 = 20_000;

/// Each operand as the fields read it.
type Encoded = [Partial; MAX_OPERANDS];

struct Search<'a> {
    target: &'a Target,
    operands: &'a [Operand],
    form: &'a Form,
    fields: &'a [Field],
    bits: u128,
    /// Those settled so far, as an [`Inst`](crate::Inst) has them.
    values: [i64; MAX_OPERANDS],
    choices_left: u32,
}

pub(super) fn operands_of(
    target: &Target,
    operands: &[Operand],
    form: &Form,
    encoding: &Encoding,
    bits: u128,
) -> Option<[i64; MAX_OPERANDS]> {
    let mut encoded = Encoded::default();
    for field in encoding.fields {
        if let Expr::Operand(ty, index) = field.value {
            let slice = wanted(field, bits);
            let slice = Partial { known: slice.known & ty.mask(), value: slice.value & ty.mask() };
            encoded[usize::from(index)] = encoded[usize::from(index)].and_also(slice)?;
        }
    }
    for &(output, input) in form.ties {
        let shared = encoded[usize::from(output)].and_also(encoded[usize::from(input)])?;
        (encoded[usize::from(output)], encoded[usize::from(input)]) = (shared, shared);
    }
    let values = [0; MAX_OPERANDS];
    let mut search = Search { target, operands, form, fields: encoding.fields, bits, values, choices_left: CHOICES };
    search.operand(0, encoded).then_some(search.values)
}

/// What the bits say of a field's value.
fn wanted(field: &Field, bits: u128) -> Partial {
    let moved = |bits: u128| ((bits >> field.at) as u64).checked_shl(field.from.into()).unwrap_or(0);
    Partial { known: moved(field.mask()), value: moved(bits & field.mask()) }
}

impl Search<'_> {
    /// Settles this operand and those after it.
    fn operand(&mut self, index: usize, encoded: Encoded) -> bool {
        let target = self.target;
        let Some(operand) = self.operands.get(index) else { return self.is_answer(&encoded) };
        match operand.kind {
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                let mut registers = (self.form.registers(index) & target[class].members).iter();
                registers.any(|register| self.choose(index, encoded, target[register].number.into(), register.0.into()))
            }
            OperandKind::Condition => {
                (0..).zip(target.conditions).any(|(id, it)| self.choose(index, encoded, it.number.into(), id))
            }
            OperandKind::List(class) => {
                let outside = Partial { known: !list_mask(target, class, self.form.registers(index)), value: 0 };
                self.narrow(index, encoded, outside)
            }
            kind => match immediate_at(target, self.form, index as u8) {
                Some(set) if !set.table.is_empty() => {
                    set.table.iter().any(|&(value, field)| self.choose(index, encoded, field.into(), value))
                }
                set => {
                    let ty = if let OperandKind::Immediate(ty) = kind { ty } else { target.word() };
                    self.number(index, encoded, set, ty)
                }
            },
        }
    }

    fn choose(&mut self, index: usize, mut encoded: Encoded, field: u64, value: i64) -> bool {
        if encoded[index].conflicts(Partial::exactly(field)) {
            return false;
        }
        (encoded[index], self.values[index]) = (Partial::exactly(field), value);
        self.is_possible(&encoded) && self.operand(index + 1, encoded)
    }

    /// Tries both signs, each with the high bits that the range and the type imply.
    fn number(&mut self, index: usize, encoded: Encoded, set: Option<&Immediate>, ty: Type) -> bool {
        let (min, max) = set.map_or((i64::MIN, i64::MAX), |set| (set.min, set.max));
        let (largest, low) = ((ty.mask() >> 1) as i64, set.map_or(0, |set| u64::from(set.multiple_of) - 1));
        // A linker may fill an unsigned field as wide as its type with more than a signed value can be.
        let max = if min < 0 && !self.is_distance(index) { max.min(largest) } else { max };
        let min = if self.is_distance(index) { min } else { min.max(!largest) };
        let above = |bound: i64| !u64::MAX.checked_shr(bound.leading_zeros()).unwrap_or(0);
        (max >= 0 && self.narrow(index, encoded, Partial { known: above(max) | low, value: 0 }))
            || (min < 0 && self.narrow(index, encoded, Partial { known: above(!min) | low, value: above(!min) & !low }))
    }

    fn is_distance(&self, index: usize) -> bool {
        !matches!(self.operands[index].kind, OperandKind::Immediate(_))
    }

    /// Adds to what is known of a number or a list, and goes on to its lowest unknown bit.
    fn narrow(&mut self, index: usize, mut encoded: Encoded, bits: Partial) -> bool {
        let Some(now) = encoded[index].and_also(bits) else { return false };
        encoded[index] = now;
        if !self.is_possible(&encoded) {
            return false;
        }
        if !now.is_whole() {
            let known = 1 << now.known.trailing_ones();
            return [0, known].into_iter().any(|value| self.narrow(index, encoded, Partial { known, value }));
        }
        let value = now.value as i64;
        let is_allowed = match immediate_at(self.target, self.form, index as u8) {
            // A linker does not mind `nonzero`.
            Some(set) => set.encode(value).is_some() || (value == 0 && set.nonzero && !set.relocations.is_empty()),
            None => value != 0 || !matches!(self.operands[index].kind, OperandKind::List(_)),
        };
        self.values[index] =
            if let OperandKind::Immediate(ty) = self.operands[index].kind { ty.wrap(value) } else { value };
        is_allowed && self.operand(index + 1, encoded)
    }

    fn is_possible(&mut self, encoded: &Encoded) -> bool {
        let Some(left) = self.choices_left.checked_sub(1) else { return false };
        self.choices_left = left;
        let mut computed = self.fields.iter().filter(|field| !matches!(field.value, Expr::Operand(..)));
        computed.all(|it| !evaluate(&it.value, encoded).sign_extended(it.value.ty()).conflicts(wanted(it, self.bits)))
            && self.form.guard.as_ref().is_none_or(|guard| {
                // A guard reads the value of an irregular immediate, not its field.
                let is_irregular =
                    |index| immediate_at(self.target, self.form, index).is_some_and(|it| !it.table.is_empty());
                let values: Encoded =
                    std::array::from_fn(
                        |index| if is_irregular(index as u8) { Partial::default() } else { encoded[index] },
                    );
                !evaluate(guard, &values).conflicts(Partial::exactly(1))
            })
    }

    /// Encodes the operands again, so that the answer does not rest on the partial evaluation.
    fn is_answer(&self, encoded: &Encoded) -> bool {
        let encoded = encoded.map(|operand| operand.value as i64);
        self.fields.iter().all(|field| {
            let value = field.value.evaluate(&encoded).unwrap_or(0) >> field.from.min(63);
            (u128::from(value as u64) << field.at ^ self.bits) & field.mask() == 0
        }) && self.form.ties.iter().all(|tie| self.values[usize::from(tie.0)] == self.values[usize::from(tie.1)])
            && self.form.guard.is_none_or(|guard| guard.evaluate(&self.values).is_some_and(|holds| holds != 0))
    }
}
