//! Aggregates that a convention passes as the integer which has their bytes.

use super::convention::{Argument, Members};
use super::emitter::{Emitter, Number, Parts, Scalar};
use crate::ir::lir::Value;
use tdl_tables::{ArgumentKind, Op};

impl Emitter<'_> {
    /// The argument as an integer, if it is an aggregate. A result takes a power of two of bytes.
    pub fn packed(&self, argument: Argument, is_result: bool) -> Argument {
        if !matches!(argument.kind, ArgumentKind::Aggregate | ArgumentKind::FloatAggregate)
            || argument.members.is_empty()
        {
            return argument;
        }
        let bytes = if is_result && argument.bytes <= 8 { argument.bytes.next_power_of_two() } else { argument.bytes };
        Argument {
            align: argument.align,
            packed: Some(Box::new(argument.members)),
            ..self.argument_of(Scalar::int(8 * bytes), 1)
        }
    }

    /// Each member as an integer, and the bit of the whole at which it starts.
    fn places(&self, members: &Members, whole: u32) -> Vec<(u32, u32)> {
        let start = |offset: u32, bits: u32| {
            if self.model.target.big_endian { whole - 8 * offset - bits.next_multiple_of(8) } else { 8 * offset }
        };
        members.iter().map(|member| (member.bits(), start(member.offset, member.bits()))).collect()
    }

    /// The parts that travel, given those of the value.
    pub fn pack_aggregate(&mut self, argument: &Argument, parts: Parts) -> Parts {
        let Some(members) = &argument.packed else { return parts };
        let mut whole = self.constant(argument.members[0].scalar, 0);
        for (member, (_, start)) in members.iter().zip(self.places(members, whole.bits())) {
            let bits = self.pack(member.scalar, &parts[member.parts()]);
            let bits = self.resize(&bits, whole.bits(), false);
            let raised = self.shift_by(Op::Shl, &bits, start);
            whole = self.arithmetic(Op::Or, &whole, &raised);
        }
        whole.parts
    }

    /// The inverse of [`Emitter::pack_aggregate`].
    pub fn unpack_aggregate(&mut self, argument: &Argument, parts: &[Value]) -> Parts {
        let Some(members) = &argument.packed else { return parts.into() };
        let whole = Number::new(argument.members[0].scalar, parts.into());
        let places = members.iter().zip(self.places(members, whole.bits()));
        places
            .flat_map(|(member, (bits, start))| {
                let bits = self.extract(&whole, start, bits);
                self.unpack(member.scalar, &bits)
            })
            .collect()
    }
}
