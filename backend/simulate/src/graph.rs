//! The values that a block computes, as a graph that is simplified while it grows.
//!
//! A meaning is written for every operand and spells each flag out in full. With the operands known most of it is
//! constant, and the rest repeats itself, so constants are folded and equal nodes are shared.

use crate::micro::{Code, Slot, compute};
use crate::wide::Call;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tdl_tables::{Op, Type};

/// An index into [`Graph::nodes`].
pub(crate) type Id = u32;

pub(crate) const ZERO: Id = 0;
pub(crate) const ONE: Id = 1;

/// A value of up to 128 bits: its low and its high word.
pub(crate) type Value = [Id; 2];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Constant(u64),
    /// What a register's slot holds when the block starts.
    Initial(Slot),
    Pure {
        code: Code,
        detail: u8,
        operands: [Id; 3],
    },
    Call {
        code: Code,
        call: Call,
        operands: [Value; 4],
    },
    /// An access or an event of the block's instruction number `step`, which happens if `guard` is one.
    Effect {
        code: Code,
        detail: u8,
        operands: [Id; 3],
        guard: Id,
        step: u16,
        event: u16,
    },
}

impl Node {
    pub fn operands(&self) -> SmallVec<[Id; 8]> {
        match *self {
            Node::Constant(_) | Node::Initial(_) => SmallVec::new(),
            Node::Pure { operands, .. } => SmallVec::from_slice(&operands),
            Node::Call { operands, .. } => SmallVec::from_slice(operands.as_flattened()),
            Node::Effect { operands: [a, b, c], guard, .. } => SmallVec::from_slice(&[a, b, c, guard]),
        }
    }
}

pub(crate) struct Graph {
    /// Each comes after its operands, and effects are in their order.
    pub nodes: Vec<Node>,
    /// For each node, how many low bits may be ones.
    widths: Vec<u8>,
    shared: FxHashMap<Node, Id>,
}

fn ones(bits: u8) -> u64 {
    Type::int(bits).mask()
}

impl Graph {
    pub fn new() -> Graph {
        let mut graph = Graph { nodes: Vec::new(), widths: Vec::new(), shared: FxHashMap::default() };
        _ = (graph.constant(0), graph.constant(1));
        graph
    }

    pub fn add(&mut self, node: Node, width: u8) -> Id {
        *self.shared.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.widths.push(width);
            self.nodes.len() as Id - 1
        })
    }

    pub fn constant(&mut self, value: u64) -> Id {
        self.add(Node::Constant(value), 64 - value.leading_zeros() as u8)
    }

    pub fn wide_constant(&mut self, ty: Type, value: u128) -> Value {
        let value = tdl_tables::truncate(ty, value);
        [self.constant(value as u64), self.constant((value >> 64) as u64)]
    }

    fn known(&self, id: Id) -> Option<u64> {
        if let Node::Constant(value) = self.nodes[id as usize] { Some(value) } else { None }
    }

    fn width(&self, id: Id) -> u8 {
        self.widths[id as usize]
    }

    /// An operation on values of `bits` bits, at most 64.
    pub fn binary(&mut self, code: Code, bits: u8, a: Id, b: Id) -> Id {
        let commutes = matches!(code, Code::Add | Code::Mul | Code::And | Code::Or | Code::Xor | Code::Eq | Code::Ne);
        let (a, b) = if commutes && self.known(a).is_some() { (b, a) } else { (a, b) };
        let (left, right) = (self.width(a), self.width(b));
        let width = match (code, self.known(a), self.known(b)) {
            (_, Some(a), Some(b)) => return self.constant(compute(code, 64 - bits, a, b, || 0)),
            (Code::And | Code::Mul, _, Some(0)) => return ZERO,
            (Code::Add | Code::Sub | Code::Or | Code::Xor, _, Some(0)) => return a,
            (Code::Shl | Code::LShr | Code::AShr | Code::RotR, _, Some(0)) => return a,
            (Code::And, _, Some(mask)) if mask.trailing_ones() >= left.into() => return a,
            (Code::Ne, _, Some(0)) | (Code::Eq, _, Some(1)) if left == 1 => return a,
            (Code::And, ..) => left.min(right),
            (Code::Or | Code::Xor, ..) => left.max(right),
            (Code::Add, ..) => bits.min(left.max(right) + 1),
            (Code::LShr, _, amount) => left.saturating_sub(amount.unwrap_or(0).min(64) as u8),
            (Code::SExt, ..) => right,
            (Code::Eq | Code::Ne | Code::Ult | Code::Ule | Code::Slt | Code::Sle, ..) => 1,
            _ => bits,
        };
        self.add(Node::Pure { code, detail: 64 - bits, operands: [a, b, ZERO] }, width)
    }

    pub fn with_constant(&mut self, code: Code, bits: u8, a: Id, b: u64) -> Id {
        let b = self.constant(b);
        self.binary(code, bits, a, b)
    }

    pub fn both(&mut self, a: Id, b: Id) -> Id {
        self.binary(Code::And, 1, a, b)
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.binary(Code::Xor, 1, a, ONE)
    }

    pub fn select(&mut self, condition: Id, if_true: Id, if_false: Id) -> Id {
        match self.known(condition) {
            Some(0) => if_false,
            None if if_true != if_false => {
                let node = Node::Pure { code: Code::Select, detail: 0, operands: [condition, if_true, if_false] };
                self.add(node, self.width(if_true).max(self.width(if_false)))
            }
            _ => if_true,
        }
    }

    /// An address as the two terms of a sum, which an access adds by itself.
    pub fn terms(&self, address: Id, bits: u8) -> [Id; 2] {
        match self.nodes[address as usize] {
            Node::Pure { code: Code::Add, detail, operands: [a, b, _] } if detail == 64 - bits => [a, b],
            _ => [address, ZERO],
        }
    }

    /// Bits `from..from + bits` of a value.
    pub fn slice(&mut self, [low, high]: Value, from: u8, bits: u8) -> Value {
        let [low, high] = match u64::from(from) {
            0 => [low, high],
            from @ 64.. => [self.with_constant(Code::LShr, 64, high, from - 64), ZERO],
            from => {
                let below = self.with_constant(Code::LShr, 64, low, from);
                let above = self.with_constant(Code::Shl, 64, high, 64 - from);
                [self.binary(Code::Or, 64, below, above), self.with_constant(Code::LShr, 64, high, from)]
            }
        };
        let high = if bits > 64 { self.with_constant(Code::And, 64, high, ones(bits - 64)) } else { ZERO };
        [self.with_constant(Code::And, 64, low, ones(bits)), high]
    }

    /// `into`, whose bits there are zero, with `part` from bit `at` up.
    pub fn deposit(&mut self, into: Value, [low, high]: Value, at: u8) -> Value {
        let moved = match u64::from(at) {
            0 => [low, high],
            at @ 64.. => [ZERO, self.with_constant(Code::Shl, 64, low, at - 64)],
            at => {
                let fits = u64::from(self.width(low)) + at <= 64;
                let carried = if fits { ZERO } else { self.with_constant(Code::LShr, 64, low, 64 - at) };
                let above = self.with_constant(Code::Shl, 64, high, at);
                [self.with_constant(Code::Shl, 64, low, at), self.binary(Code::Or, 64, above, carried)]
            }
        };
        [0, 1].map(|word| self.binary(Code::Or, 64, into[word], moved[word]))
    }

    /// Any operation but a load, for which [`Call::is_defined`] holds.
    pub fn apply(&mut self, call: Call, operands: [Value; 4]) -> Value {
        let [a, b, c, _] = operands;
        let has_lanes = tdl_tables::takes_lanes_apart(call.op, call.ty, call.from);
        match call.op {
            _ if has_lanes => {}
            Op::ZExt | Op::Bitcast | Op::Split => return a,
            Op::Trunc | Op::View => return self.slice(a, 0, call.ty.bits),
            Op::Join => return self.deposit(a, b, call.from.bits),
            Op::Select => return [0, 1].map(|word| self.select(a[0], b[word], c[word])),
            _ => {}
        }
        if call.ty.bits.max(call.from.bits) <= 64
            && !has_lanes
            && let Some(result) = self.narrow(call, operands.map(|operand| operand[0]))
        {
            return [result, ZERO];
        }
        let known =
            operands.map(|[low, high]| Some(u128::from(self.known(high)?) << 64 | u128::from(self.known(low)?)));
        if let [Some(a), Some(b), Some(c), Some(d)] = known {
            return self.wide_constant(call.ty, call.value([a, b, c, d]).unwrap_or(0));
        }
        let mut word = |code, width| self.add(Node::Call { code, call, operands }, width);
        let bits = call.ty.bits;
        [word(Code::Low, bits.min(64)), if bits > 64 { word(Code::High, bits - 64) } else { ZERO }]
    }

    /// The operation in micro-operations, if it is a common one.
    fn narrow(&mut self, Call { op, ty, from }: Call, [a, b, c, d]: [Id; 4]) -> Option<Id> {
        let (code, a, b) = match op {
            Op::Add => (Code::Add, a, b),
            Op::Sub => (Code::Sub, a, b),
            Op::Mul => (Code::Mul, a, b),
            Op::And => (Code::And, a, b),
            Op::Or => (Code::Or, a, b),
            Op::Xor => (Code::Xor, a, b),
            Op::Shl => (Code::Shl, a, b),
            Op::LShr => (Code::LShr, a, b),
            Op::AShr => (Code::AShr, a, b),
            Op::RotR if ty.bits.is_power_of_two() => {
                (Code::RotR, a, self.with_constant(Code::And, 64, b, u64::from(ty.bits) - 1))
            }
            Op::ByteSwap => (Code::ByteSwap, a, ZERO),
            Op::Eq => (Code::Eq, a, b),
            Op::Ne => (Code::Ne, a, b),
            Op::Ult => (Code::Ult, a, b),
            Op::Ule => (Code::Ule, a, b),
            Op::Ugt => (Code::Ult, b, a),
            Op::Uge => (Code::Ule, b, a),
            Op::Slt => (Code::Slt, a, b),
            Op::Sle => (Code::Sle, a, b),
            Op::Sgt => (Code::Slt, b, a),
            Op::Sge => (Code::Sle, b, a),
            Op::FNeg => (Code::Xor, a, self.constant(1 << (ty.bits - 1))),
            Op::FAbs => (Code::And, a, self.constant(ty.mask() >> 1)),
            Op::SExt => return Some(self.with_constant(Code::SExt, from.bits, a, ty.mask())),
            Op::SExt8 => return Some(self.with_constant(Code::SExt, 8, a, ty.mask())),
            Op::SExt16 => return Some(self.with_constant(Code::SExt, 16, a, ty.mask())),
            Op::UMulWide | Op::SMulWide | Op::UMulAddWide | Op::SMulAddWide => {
                let is_signed = matches!(op, Op::SMulWide | Op::SMulAddWide);
                let [a, b] = [a, b]
                    .map(|it| if is_signed { self.with_constant(Code::SExt, from.bits, it, u64::MAX) } else { it });
                let (product, addend) =
                    (self.binary(Code::Mul, ty.bits, a, b), self.deposit([c, ZERO], [d, ZERO], from.bits));
                return Some(self.binary(Code::Add, ty.bits, product, addend[0]));
            }
            _ => return None,
        };
        Some(self.binary(code, from.bits, a, b))
    }
}
