//! Does a short `memcmp` or `bcmp` in line.
//!
//! Where only equality matters, that is the `or` of the `xor`s of wide loads. Otherwise each block is read as one
//! big-endian number, and those are compared.

use super::emitter::{Number, Scalar};
use super::function::Translator;
use super::memory::Address;
use crate::data::linkage::is_local;
use tdl_tables::{Goal, Op};
use tdlc_ir as ir;
use tdlc_ir::{Callee, Constant, FunctionFlags, GlobalKind, InstructionId, IntPredicate, Opcode};

/// The most loads of each block: for size, for speed, and where no call may be made that other compilers would not.
const MOST_LOADS: [usize; 3] = [2, 4, 8];

impl<'a> Translator<'a> {
    /// The result of a call, if it is such a comparison and doing it here pays.
    pub fn compare_memory(&mut self, id: InstructionId, call: &ir::Call) -> Option<Number> {
        let (body, model) = (self.body, self.emit.model);
        let (&Callee::Direct(callee), &[left, right, bytes]) = (&call.callee, body.operands(id)) else { return None };
        let (name, callee) = (&*self.module[callee].name, &self.module[callee]);
        let is_standard = matches!(name, b"memcmp" | b"bcmp")
            && callee.is_declaration()
            && !call.flags.contains(FunctionFlags::NOBUILTIN)
            && [left, right].iter().all(|&it| matches!(body.types.get(body.type_of(it)), ir::Type::Pointer(0)))
            && matches!(body.types.get(body[id].ty), ir::Type::Integer(2..));
        let most = MOST_LOADS[if model.avoids_calls { 2 } else { usize::from(model.goal == Goal::Speed) }];
        let bytes = self.integer(bytes).filter(|_| is_standard && model.optimise)?;
        let bytes = u32::try_from(bytes).ok().filter(|&it| (1..=most as u32 * model.word.bytes()).contains(&it))?;

        let blocks = [(0, left), (1, right)].map(|(index, pointer)| {
            let place = Address::new(self.value(pointer), body.argument_attributes(call, index).align.unwrap_or(1));
            (self.emit.best_aligned(place), self.constant_bytes(pointer).and_then(|all| all.get(..bytes as usize)))
        });
        let align = blocks.iter().filter(|block| block.1.is_none()).map(|block| block.0.align()).min()?;
        let chunks = Some(self.emit.chunks(bytes, align, true)).filter(|chunks| chunks.len() <= most)?;
        let result = self.scalar(body[id].ty);
        if name == b"bcmp" || self.is_only_tested_for_zero(id) {
            let difference = self.difference(blocks, &chunks);
            let differs = Number::boolean(self.emit.compare_with(Op::Ne, &difference, 0));
            return Some(self.emit.resize(&differs, result.bits, false));
        }
        (model.avoids_calls || model.goal == Goal::Speed && chunks.len() == 1).then(|| {
            let [left, right] = blocks.map(|(place, _)| {
                let number = self.emit.load(Scalar::int(8 * bytes), place);
                if model.target.big_endian || bytes == 1 {
                    return number;
                }
                let padded = self.emit.resize(&number, (8 * bytes).next_multiple_of(16), false);
                self.emit.reverse(Op::ByteSwap, &padded)
            });
            self.emit.three_way(false, &left, &right, result.bits)
        })
    }

    /// A number that is zero exactly if the blocks are equal in these chunks.
    fn difference(&mut self, blocks: [(Address, Option<&[u8]>); 2], chunks: &[(u32, u32)]) -> Number {
        let emit = &mut self.emit;
        let ty = emit.shape(Scalar::int(8 * chunks[0].1)).0;
        let mut total = emit.constant(ty.into(), 0);
        for &(offset, size) in chunks {
            let [left, right] = blocks.map(|(place, constant)| match constant {
                Some(all) => {
                    let (bytes, shift_in) =
                        (all[offset as usize..][..size as usize].iter(), |sum, &it| sum << 8 | u128::from(it));
                    let bits =
                        if emit.model.target.big_endian { bytes.fold(0, shift_in) } else { bytes.rfold(0, shift_in) };
                    emit.constant(ty.into(), bits)
                }
                None => {
                    let place = emit.at(place, offset);
                    let chunk = emit.load_chunk(ty, size, place);
                    emit.whole(chunk)
                }
            });
            let difference = emit.arithmetic(Op::Xor, &left, &right);
            total = emit.arithmetic(Op::Or, &total, &difference);
        }
        total
    }

    /// The string that a pointer is the address of, if nothing can change or replace it.
    fn constant_bytes(&self, pointer: ir::Value) -> Option<&'a [u8]> {
        let Constant::Global(id) = self.body.constant(pointer)? else { return None };
        let GlobalKind::Variable(variable) = &self.module[id].kind else { return None };
        let is_fixed = variable.constant && !variable.externally_initialized && is_local(&self.module[id]);
        match self.module.constants.get(variable.initializer.filter(|_| is_fixed)?) {
            Constant::Packed(packed) if packed.element_bytes == 1 => Some(packed.bytes),
            _ => None,
        }
    }

    /// Whether a result's only use is the next instruction, which tests it for zero.
    fn is_only_tested_for_zero(&self, id: InstructionId) -> bool {
        let (body, next, result) = (self.body, InstructionId(id.0 + 1), ir::Value::Instruction(id));
        let count_uses = || {
            let mut uses = vec![0u32; body.instruction_count()];
            for operand in (0..uses.len() as u32).flat_map(|user| body.operands(InstructionId(user))) {
                if let ir::Value::Instruction(used) = operand {
                    uses[used.index()] += 1;
                }
            }
            uses
        };
        matches!(body[next].opcode, Opcode::ICmp(IntPredicate::Eq | IntPredicate::Ne))
            && matches!(*body.operands(next), [left, right] if left == result && self.integer(right) == Some(0))
            && self.use_counts.get_or_init(count_uses)[id.index()] == 1
    }
}
