//! What is known of the bits of each value, through its operands and through phis.

use super::bits::{Known, of_operation};
use super::{Extension, Function, Kind, Node, Value};
use tdl_tables::Op;

impl Function {
    #[inline]
    pub fn known(&self, value: Value) -> Known {
        self.known[value.index()]
    }

    /// Whether it is certain to be 0 or 1.
    #[inline]
    pub fn is_boolean(&self, value: Value) -> bool {
        !self[value].ty.float && self.known(value).max(self[value].ty) <= 1
    }

    /// Works out again what is known of a value.
    #[inline]
    pub fn update_known(&mut self, value: Value) {
        self.known[value.index()] = self.infer(&self[value]);
    }

    /// Drops all that was known, and works it out again in one pass over the blocks, which come in dominance order.
    pub fn recompute_known(&mut self, order: &[super::Block]) {
        for (known, node) in self.known.iter_mut().zip(&self.nodes) {
            if !node.floats() {
                *known = Known::NOTHING;
            }
        }
        for &block in order {
            for position in 0..self[block].nodes.len() {
                self.update_known(self[block].nodes[position]);
            }
        }
    }

    /// Finds what holds of every value that phis and selects pass among themselves, by assuming the best of each
    /// and retreating. What is known of other values is taken as it stands.
    pub fn solve_phis(&mut self, order: &[super::Block]) {
        /// Real code settles in two or three.
        const MAX_ROUNDS: usize = 8;
        const EVERYTHING: Known = Known { zeros: u64::MAX, ones: u64::MAX, sign_bits: u8::MAX };
        let passes_on = |value: &Value| {
            let node = &self[*value];
            matches!(node.kind, Kind::Phi(_) | Kind::Op(Op::Select))
                && !node.ty.float
                && node.extension == Extension::None
        };
        let merges: Vec<Value> =
            order.iter().flat_map(|&block| &self[block].nodes).copied().filter(passes_on).collect();
        merges.iter().for_each(|value| self.known[value.index()] = EVERYTHING);
        let has_settled = (0..MAX_ROUNDS).any(|_| {
            let changes = merges.iter().filter(|&&value| {
                let known = self.infer(&self[value]);
                std::mem::replace(&mut self.known[value.index()], known) != known
            });
            changes.count() == 0
        });
        for value in merges {
            if !has_settled || self.known(value) == EVERYTHING {
                self.known[value.index()] = Known::NOTHING;
            }
        }
    }

    pub(super) fn infer(&self, node: &Node) -> Known {
        let ty = node.ty;
        if ty.float || ty.bits == 0 || ty.bits > 64 {
            return Known::NOTHING;
        }
        let of = |value: Value| self.known(self.resolve(value));
        match (node.kind, node.extension) {
            (_, Extension::Zero(bits)) => Known::below(ty, bits.into()),
            (_, Extension::Sign(bits)) => Known::sign_extended(ty, bits.into()),
            (Kind::Constant(value), _) => Known::new(ty, !value as u64, value as u64, 1),
            (Kind::Alias, _) => of(node.operand(0)),
            (Kind::Memory(op @ (Op::LoadU8 | Op::LoadU16 | Op::LoadU32), _), _) => {
                Known::below(ty, 8 * op.access_bytes(ty))
            }
            (Kind::Memory(op @ (Op::LoadS8 | Op::LoadS16 | Op::LoadS32), _), _) => {
                Known::sign_extended(ty, 8 * op.access_bytes(ty))
            }
            (Kind::Phi(index), _) => {
                let inputs = self.phis[index as usize].iter().map(|&(_, input)| of(input));
                inputs.reduce(Known::either).unwrap_or(Known::NOTHING)
            }
            (Kind::Op(op), _) if op.is_comparison() => Known::below(ty, 1),
            (Kind::Op(Op::Select), _) => of(node.operand(1)).either(of(node.operand(2))),
            (Kind::Op(op), _) if !node.operands().is_empty() => {
                let from = self[node.operand(0)].ty;
                let right = node.operands().get(1).map_or(Known::NOTHING, |&right| of(right));
                if from.float { Known::NOTHING } else { of_operation(op, ty, from, of(node.operand(0)), right) }
            }
            _ => Known::NOTHING,
        }
    }
}
