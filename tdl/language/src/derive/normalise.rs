//! From a manual's formula to the canonical form of the backend's IR.
//!
//! A formula slices, extends and concatenates bit vectors of any width, while the IR has only the types of register
//! classes. So a value of another width is carried in the low bits of a register (`low`), and is extended there
//! (`extend`) only where its upper bits matter, as the backend does with the code that it compiles.

use super::tree::{apply, bit, constant, halves};
use tdl_tables::Expr::{Apply, Constant};
use tdl_tables::{Expr, Op, Target, Type};

/// The types that values can live in.
pub struct Types {
    /// Narrowest first.
    all: Vec<Type>,
    pub boolean: Type,
}

impl Types {
    pub fn of(target: &Target) -> Types {
        let allocated = target.classes.iter().filter(|class| !class.orders.is_empty());
        let mut all: Vec<Type> = allocated.map(|class| class.ty).collect();
        all.sort();
        all.dedup();
        let boolean = all.iter().copied().find(|ty| !ty.float).unwrap_or(target.word());
        Types { all, boolean }
    }

    pub fn has_class(&self, ty: Type) -> bool {
        if ty.is_vector() { self.all.iter().any(|class| class.bits == ty.bits) } else { self.all.contains(&ty) }
    }
}

/// Each method gives `None` for what the IR cannot spell.
#[derive(Clone, Copy)]
pub struct Normaliser<'a> {
    pub types: &'a Types,
    /// The operands that stand for constants, as a mask of their indices.
    pub immediates: u32,
    /// Off in a rewrite, which may well define a comparison as the negation of its inverse.
    pub inverts_comparisons: bool,
}

impl<'a> Normaliser<'a> {
    pub fn new(types: &'a Types, immediates: u32) -> Normaliser<'a> {
        Normaliser { types, immediates, inverts_comparisons: true }
    }

    pub fn is_immediate(&self, operand: u8) -> bool {
        self.immediates & bit(operand) != 0
    }

    pub fn has_class(&self, ty: Type) -> bool {
        self.types.has_class(ty)
    }

    /// The canonical form of a value, a boolean or an effect. One with two results gets the type of each.
    pub fn normalise(&self, expr: &Expr) -> Option<Expr> {
        match self.simplify(expr) {
            Apply(_, Op::Store, &[value, address]) => self.store(value, self.value(&address)?),
            Apply(_, Op::Branch, [condition]) => Some(apply(Type::NONE, Op::Branch, &[self.boolean(condition)?])),
            Apply(ty, Op::View, [inner]) if inner.ty().is_vector() && inner.ty().bits == ty.bits => self.value(inner),
            Apply(Type::NONE, op, operands) => self.each(Type::NONE, op, operands),
            simple @ Apply(_, op, _) if op.has_two_results() => self.pair(&simple),
            simple => self.value(&simple).or_else(|| self.pair(&simple)),
        }
    }

    fn each(&self, ty: Type, op: Op, operands: &[Expr]) -> Option<Expr> {
        let operands: Option<Vec<Expr>> = operands.iter().map(|operand| self.value(operand)).collect();
        Some(self.node(ty, op, &operands?))
    }

    /// A simplified expression whose own type has a class, or is `i1`.
    fn value(&self, expr: &Expr) -> Option<Expr> {
        let ty = expr.ty();
        if ty == Type::I1 {
            return self.boolean(expr);
        }
        if !self.has_class(ty) {
            return None;
        }
        let Apply(_, op, operands) = *expr else { return Some(*expr) };
        match (op, operands) {
            // A register holds any vector of its width.
            (Op::View, &[Expr::Operand(own, index)])
                if own.bits == ty.bits && ty.is_vector() && !self.is_immediate(index) =>
            {
                Some(Expr::Operand(ty, index))
            }
            (Op::Shuffle, &[a, b, low, high]) => Some(apply(ty, op, &[self.value(&a)?, self.value(&b)?, low, high])),
            // An immediate that chooses among vectors gives a rule for each of its values.
            (Op::Select, _) if ty.is_vector() => None,
            _ if ty.is_vector() => self.each(ty, op, operands),
            (Op::Trunc, [inner]) => self.low(inner, ty),
            _ if self.is_fixed(expr) => Some(*expr),
            _ if op.has_two_results() => None,
            (Op::ZExt | Op::SExt, [inner]) => self.extend(inner, ty, op == Op::SExt),
            (Op::Bitcast, [inner]) if !self.has_class(inner.ty()) => {
                if let Some(container) = self.container(inner).filter(|_| !inner.ty().float) {
                    return Some(apply(ty, op, &[self.low(inner, container)?]));
                }
                let (low, high) = halves(inner)?;
                self.each(ty, Op::Join, &[low, high])
            }
            (Op::SignedToFloat | Op::UnsignedToFloat, [inner]) => {
                Some(self.node(ty, op, &[self.extend(inner, self.container(inner)?, op == Op::SignedToFloat)?]))
            }
            _ => self.each(ty, op, operands),
        }
    }

    /// An `i1` as 0 or 1 in the boolean type.
    fn boolean(&self, expr: &Expr) -> Option<Expr> {
        let ty = self.types.boolean;
        match *expr {
            _ if expr.ty() != Type::I1 => self.value(expr),
            _ if self.is_fixed(expr) => Some(self.node(ty, Op::ZExt, &[*expr])),
            Expr::Operand(_, index) => Some(Expr::Operand(ty, index)),
            Expr::Register(_, register) => Some(Expr::Register(ty, register)),
            Apply(_, Op::Trunc, [inner]) => {
                let masked = self.with_constant(Op::And, self.low(inner, self.container(inner)?)?, 1);
                Some(self.node(ty, Op::Ne, &[masked, constant(masked.ty(), 0)]))
            }
            Apply(_, op, [left, right]) if op.is_comparison() => self.compare(op, left, right),
            Apply(_, op, operands) if op.is_comparison() || matches!(op, Op::And | Op::Or | Op::Xor | Op::Select) => {
                self.each(ty, op, operands)
            }
            _ => None,
        }
    }

    fn compare(&self, op: Op, left: &Expr, right: &Expr) -> Option<Expr> {
        let boolean = self.types.boolean;
        if left.ty().float || self.has_class(left.ty()) {
            return self.each(boolean, op, &[*left, *right]);
        }
        if let Some(ty) = self.container(left) {
            let signed = (Op::Slt..=Op::Sle).contains(&op);
            return Some(self.node(boolean, op, &[self.extend(left, ty, signed)?, self.extend(right, ty, signed)?]));
        }
        let ((a_low, a_high), (b_low, b_high)) = (halves(left)?, halves(right)?);
        let wide = match op {
            Op::Ult => Op::UltWide,
            Op::Uge => Op::UgeWide,
            Op::Slt => Op::SltWide,
            Op::Sge => Op::SgeWide,
            Op::Ugt | Op::Ule | Op::Sgt | Op::Sle => return self.compare(op.swapped()?, right, left),
            _ => return None,
        };
        self.each(boolean, wide, &[a_low, a_high, b_low, b_high])
    }

    /// The type of register that an integer is carried in: that of the register it was cut from, if there is one.
    fn container(&self, expr: &Expr) -> Option<Type> {
        let ty = expr.ty();
        let source = match *expr {
            _ if self.has_class(ty) => return Some(ty),
            Apply(_, Op::Select, [_, first, _]) => self.container(first),
            Apply(_, op, [first, ..]) if op != Op::Load && !op.is_comparison() => self.container(first),
            _ => None,
        };
        source.into_iter().chain(self.types.all.iter().copied()).find(|class| !class.float && class.bits >= ty.bits)
    }

    fn resize(&self, expr: Expr, ty: Type, extension: Op) -> Expr {
        self.node(ty, if expr.ty().bits > ty.bits { Op::Trunc } else { extension }, &[expr])
    }

    /// A value of type `ty` that agrees with an integer in the bits that both have.
    fn low(&self, expr: &Expr, ty: Type) -> Option<Expr> {
        use Op::*;
        let bits = expr.ty().bits;
        let is_ring = matches!(expr, Apply(_, Add | Sub | Mul | And | Or | Xor, _));
        if self.is_fixed(expr) && !(is_ring && bits > ty.bits) {
            return Some(self.resize(*expr, ty, SExt));
        }
        if self.has_class(expr.ty()) || bits == 1 && !matches!(expr, Apply(_, Trunc, _)) {
            return Some(self.resize(self.value(expr)?, ty, ZExt));
        }
        let Apply(_, op, operands) = *expr else { return None };
        let operands = match (op, operands) {
            (ZExt | SExt, [inner]) if inner.ty().bits < ty.bits => return self.extend(inner, ty, op == SExt),
            (ZExt | SExt | Trunc, [inner]) => return self.low(inner, ty),
            (Select, [condition, a, b]) => {
                return Some(self.node(ty, op, &[self.boolean(condition)?, self.low(a, ty)?, self.low(b, ty)?]));
            }
            (_, [a, b]) if is_ring => [self.low(a, ty)?, self.low(b, ty)?],
            _ if bits > ty.bits => return self.word_of_product(expr, ty),
            (Bitcast, [inner]) => return Some(apply(ty, op, &[self.value(inner)?])),
            (Load, _) => return self.extend(expr, ty, false),
            (ByteSwap | BitReverse, [inner]) => {
                let turned = self.node(ty, op, &[self.low(inner, ty)?]);
                return Some(self.with_constant(LShr, turned, (ty.bits - bits).into()));
            }
            (Shl, [a, b]) => [self.low(a, ty)?, self.extend(b, ty, false)?],
            (AShr, [a, b]) => [self.extend(a, ty, true)?, self.extend(b, ty, false)?],
            (LShr | UDiv | URem | UMin | UMax, [a, b]) => [self.extend(a, ty, false)?, self.extend(b, ty, false)?],
            (SDiv | SRem | SMin | SMax, [a, b]) => [self.extend(a, ty, true)?, self.extend(b, ty, true)?],
            _ => return None,
        };
        Some(self.node(ty, op, &operands))
    }

    /// The low word of a two-word expression that is a whole product, or one shifted down by a word.
    fn word_of_product(&self, expr: &Expr, ty: Type) -> Option<Expr> {
        let (product, high) = match *expr {
            Apply(_, Op::LShr | Op::AShr, &[product, Constant(_, shift)]) if shift == ty.bits.into() => (product, true),
            _ => (*expr, false),
        };
        let Apply(word, op, operands) = self.pair(&product)? else { return None };
        let op = match op {
            _ if word != ty => return None,
            Op::UMulWide | Op::SMulWide if !high => Op::Mul,
            Op::UMulWide => Op::UMulHigh,
            Op::SMulWide => Op::SMulHigh,
            _ => return None,
        };
        Some(self.node(ty, op, operands))
    }

    /// An integer extended to `ty`, which is no narrower.
    fn extend(&self, expr: &Expr, ty: Type, signed: bool) -> Option<Expr> {
        let (bits, extension) = (expr.ty().bits, if signed { Op::SExt } else { Op::ZExt });
        match *expr {
            _ if expr.ty() == ty => self.value(expr),
            _ if self.is_fixed(expr) => Some(self.node(ty, extension, &[*expr])),
            Apply(_, Op::ZExt, [inner]) => self.extend(inner, ty, false),
            Apply(_, Op::SExt, [inner]) if signed => self.extend(inner, ty, true),
            Apply(_, Op::Load, address) => {
                let loads =
                    [(8, Op::LoadU8, Op::LoadS8), (16, Op::LoadU16, Op::LoadS16), (32, Op::LoadU32, Op::LoadS32)];
                let load = loads.into_iter().find(|load| load.0 == bits)?;
                self.each(ty, if signed { load.2 } else { load.1 }, address)
            }
            Apply(_, Op::Trunc, [inner]) if inner.ty() == ty && !signed => {
                Some(self.extend_in_place(self.value(inner)?, bits, false))
            }
            _ if self.has_class(expr.ty()) => Some(self.node(ty, extension, &[self.value(expr)?])),
            _ if bits == 1 && !matches!(expr, Apply(_, Op::Trunc, _)) => {
                let value = self.resize(self.boolean(expr)?, ty, Op::ZExt);
                Some(if signed { self.node(ty, Op::Sub, &[constant(ty, 0), value]) } else { value })
            }
            _ => {
                let carried = self.low(expr, self.container(expr)?.min(ty))?;
                Some(self.node(ty, extension, &[self.extend_in_place(carried, bits, signed)]))
            }
        }
    }

    fn extend_in_place(&self, value: Expr, bits: u8, signed: bool) -> Expr {
        let unused = i64::from(value.ty().bits) - i64::from(bits);
        match (signed, bits) {
            (false, ..64) => self.with_constant(Op::And, value, Type::int(bits).mask() as i64),
            (false, _) => self.with_constant(Op::LShr, self.with_constant(Op::Shl, value, unused), unused),
            (true, 8) => self.node(value.ty(), Op::SExt8, &[value]),
            (true, 16) => self.node(value.ty(), Op::SExt16, &[value]),
            (true, _) => self.with_constant(Op::AShr, self.with_constant(Op::Shl, value, unused), unused),
        }
    }

    fn store(&self, value: Expr, address: Expr) -> Option<Expr> {
        let source = match value {
            Apply(_, Op::Trunc, &[inner]) if self.has_class(inner.ty()) => inner.ty(),
            _ if self.has_class(value.ty()) => {
                return Some(apply(Type::NONE, Op::Store, &[self.value(&value)?, address]));
            }
            _ => self.container(&value)?,
        };
        let op = match value.ty() {
            Type::I8 => Op::Store8,
            Type::I16 => Op::Store16,
            Type::I32 => Op::Store32,
            _ => return None,
        };
        let carried = match value {
            Apply(_, Op::Trunc, [inner]) => self.low(inner, source)?,
            _ => self.low(&value, source)?,
        };
        Some(apply(Type::NONE, op, &[carried, address]))
    }

    /// A simplified expression of two words as an operation with two results.
    fn pair(&self, expr: &Expr) -> Option<Expr> {
        use Op::*;
        let Apply(ty, op, operands) = *expr else { return None };
        let word = Type::int(ty.bits / 2);
        if ty.float || !self.has_class(word) {
            return None;
        }
        match (op, operands) {
            _ if op.has_two_results() => self.each(word, op, operands),
            (Bitcast, _) => self.each(word, Split, operands),
            (Mul, [Apply(_, kind @ (ZExt | SExt), [a]), Apply(_, other, [b])]) if kind == other => {
                let fits = a.ty() == word && b.ty() == word;
                self.each(word, if *kind == ZExt { UMulWide } else { SMulWide }, &[*a, *b]).filter(|_| fits)
            }
            (Add | Sub, [a, b]) => match (halves(a), halves(b)) {
                (Some(a), Some(b)) => self.each(word, if op == Add { AddWide } else { SubWide }, &[a.0, a.1, b.0, b.1]),
                (None, Some(addend)) if op == Add => self.accumulate(a, addend),
                (Some(addend), None) if op == Add => self.accumulate(b, addend),
                _ => None,
            },
            _ => None,
        }
    }

    fn accumulate(&self, product: &Expr, (low, high): (Expr, Expr)) -> Option<Expr> {
        let Apply(word, op @ (Op::UMulWide | Op::SMulWide), &[a, b]) = self.pair(product)? else { return None };
        let op = if op == Op::UMulWide { Op::UMulAddWide } else { Op::SMulAddWide };
        Some(apply(word, op, &[a, b, self.value(&low)?, self.value(&high)?]))
    }
}
