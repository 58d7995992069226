//! Evaluates an expression when only some bits of its operands are known.
//!
//! The search for operands sets one bit at a time, and must learn early that a choice cannot lead to the bits at hand.

use tdl_tables::{Expr, Op, Type, apply};

/// Some bits of a number. `value` is zero outside `known`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Partial {
    pub known: u64,
    pub value: u64,
}

impl Partial {
    pub fn exactly(value: u64) -> Partial {
        Partial { known: u64::MAX, value }
    }

    fn new(known: u64, value: u64) -> Partial {
        Partial { known, value: value & known }
    }

    pub fn is_whole(self) -> bool {
        self.known == u64::MAX
    }

    pub fn conflicts(self, other: Partial) -> bool {
        (self.value ^ other.value) & self.known & other.known != 0
    }

    /// What both say, unless they disagree.
    pub fn and_also(self, other: Partial) -> Option<Partial> {
        (!self.conflicts(other)).then_some(Partial { known: self.known | other.known, value: self.value | other.value })
    }

    fn zeros(self) -> u64 {
        self.known & !self.value
    }

    fn zero_extended(self, ty: Type) -> Partial {
        Partial { known: self.known | !ty.mask(), value: self.value & ty.mask() }
    }

    pub fn sign_extended(self, ty: Type) -> Partial {
        Partial { known: ty.wrap(self.known as i64) as u64, value: ty.wrap(self.value as i64) as u64 }
    }

    /// The least and the greatest that it can be, once the bits of `flip` are inverted.
    fn bounds(self, flip: u64) -> (u64, u64) {
        let least = (self.value ^ flip) & self.known;
        (least, least | !self.known)
    }
}

/// What is known of an expression's bits, zero-extended.
pub(super) fn evaluate(expression: &Expr, operands: &[Partial]) -> Partial {
    let ty = expression.ty();
    let value = match *expression {
        _ if ty.bits > 64 => return Partial::default(),
        Expr::Constant(_, value) => Partial::exactly(value as u64),
        Expr::Operand(_, index) => operands[usize::from(index)],
        Expr::Apply(_, op, arguments @ [first, ..]) => {
            let mut values = [Partial::exactly(0); 4];
            for (value, argument) in values.iter_mut().zip(arguments) {
                *value = evaluate(argument, operands);
            }
            if values.iter().all(|value| value.is_whole()) {
                let exact = apply(op, ty, first.ty(), values.map(|value| value.value.into()));
                exact.map_or(Partial::default(), |value| Partial::exactly(value as u64))
            } else {
                operation(op, first.ty(), values).unwrap_or_default()
            }
        }
        _ => Partial::default(),
    };
    value.zero_extended(ty)
}

fn operation(op: Op, from: Type, [a, b, c, _]: [Partial; 4]) -> Option<Partial> {
    let both = a.known & b.known;
    // Carries only go upwards, so arithmetic is known as far up as both sides are.
    let low = both & !both.wrapping_add(1);
    let amount = Some(b.value).filter(|&amount| b.is_whole() && amount < 64);
    let sign = 1 << (from.bits.clamp(1, 64) - 1);
    let less = |a: Partial, b: Partial, flip, answer: bool| match (a.bounds(flip), b.bounds(flip)) {
        ((_, most), (least, _)) if most < least => Some(Partial::exactly(answer.into())),
        ((least, _), (_, most)) if least >= most => Some(Partial::exactly((!answer).into())),
        _ => None,
    };
    Some(match op {
        _ if from.bits > 64 => return None,
        Op::And => Partial::new(both | a.zeros() | b.zeros(), a.value & b.value),
        Op::Or => Partial::new(both | a.value | b.value, a.value | b.value),
        Op::Xor => Partial::new(both, a.value ^ b.value),
        Op::Add => Partial::new(low, a.value.wrapping_add(b.value)),
        Op::Sub => Partial::new(low, a.value.wrapping_sub(b.value)),
        Op::Mul => Partial::new(low, a.value.wrapping_mul(b.value)),
        Op::Shl => Partial::new(!(!a.known << amount?), a.value << amount?),
        Op::LShr => Partial::new(!(!a.known >> amount?), a.value >> amount?),
        Op::AShr => {
            let a = a.sign_extended(from);
            Partial::new((a.known as i64 >> amount?) as u64, (a.value as i64 >> amount?) as u64)
        }
        Op::ZExt | Op::Trunc | Op::Bitcast => a,
        Op::SExt => a.sign_extended(from),
        Op::SExt8 => a.sign_extended(Type::I8),
        Op::SExt16 => a.sign_extended(Type::I16),
        Op::ByteSwap | Op::BitReverse | Op::RotR if b.is_whole() => {
            let moved = |bits: u64| apply(op, from, from, [(bits & from.mask()).into(), b.value.into(), 0, 0]);
            Partial::new(moved(a.known)? as u64, moved(a.value)? as u64)
        }
        Op::Abs if a.value & sign != 0 => return operation(Op::Sub, from, [Partial::exactly(0), a, c, c]),
        Op::Abs if a.zeros() & sign != 0 => a,
        Op::Select if a.value != 0 => b,
        Op::Select if a.is_whole() => c,
        Op::Select => Partial::new(b.known & c.known & !(b.value ^ c.value), b.value),
        Op::Ctz if a.value.trailing_zeros() < a.known.trailing_ones() => {
            Partial::exactly(a.value.trailing_zeros().into())
        }
        Op::Eq | Op::Ne if a.conflicts(b) => Partial::exactly((op == Op::Ne).into()),
        Op::Ult | Op::Uge => less(a, b, 0, op == Op::Ult)?,
        Op::Ugt | Op::Ule => less(b, a, 0, op == Op::Ugt)?,
        Op::Slt | Op::Sge => less(a, b, sign, op == Op::Slt)?,
        Op::Sgt | Op::Sle => less(b, a, sign, op == Op::Sgt)?,
        _ => return None,
    })
}
