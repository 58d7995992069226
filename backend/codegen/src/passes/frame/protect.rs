//! The stack protector: a guard word above the slots, checked before the function leaves.

use crate::data::Symbols;
use crate::ir::lir::{Block, Call, Function, Kind, Memory, Route, Slot, Terminator};
use crate::model::{Builder, Model};
use tdl_tables::{Op, Type};
use tdlc_ir::{FunctionAttributes, FunctionFlags};

/// The plain protector is for buffers of at least this many bytes, unless the function says otherwise.
const BUFFER_BYTES: u64 = 8;

/// A slot that is left after optimisation has its address taken, so any slot calls for the strong protector.
pub fn protect_stack(function: &mut Function, attributes: &FunctionAttributes, model: &Model, symbols: &Symbols) {
    let has_slot = |least: u64| {
        function.frame.growth.dynamic
            || function.frame.slots.iter().any(|slot| matches!(*slot, Slot::Local { bytes, .. } if bytes >= least))
    };
    let (flags, size) = (attributes.flags, || attributes.string("stack-protector-buffer-size")?.parse().ok());
    let is_wanted = flags.contains(FunctionFlags::SSPREQ)
        || flags.contains(FunctionFlags::SSPSTRONG) && has_slot(0)
        || flags.contains(FunctionFlags::SSP) && has_slot(size().unwrap_or(BUFFER_BYTES));
    if !is_wanted || function.frame.entry.naked {
        return;
    }
    let (word, count) = (model.word, function.blocks.len() as u32);
    let slot = function.add_slot(word.bytes().into(), word.bytes());
    function.frame.guard = Some(slot);
    let memory = Memory { align_log2: word.bytes().ilog2() as u8, volatile: true, ..Memory::default() };
    let rest = function.split_after_parameters();
    let mut builder = Builder::new(function, model);
    let guard = symbols.runtime("__stack_chk_guard");
    let indirect = Symbols::indirect_address(&mut builder, guard, symbols.reach(guard));
    let (guard, copy) = (indirect.unwrap_or_else(|| builder.symbol(guard, 0)), builder.slot(slot, 0));
    let value = builder.load(Op::Load, word, guard, memory);
    builder.store(Op::Store, value, copy, memory);
    builder.function[Block(0)].nodes.extend(rest);

    let failure = builder.function.add_block();
    builder.block = failure;
    let callee = builder.symbol(symbols.runtime("__stack_chk_fail"), 0);
    let (arguments, results) = Default::default();
    builder.function.calls.push(Call {
        callee,
        arguments,
        results,
        pure: false,
        never_returns: true,
        route: Route::Usual,
    });
    builder.push(Kind::Call(builder.function.calls.len() as u32 - 1), Type::NONE, &[]);

    for block in (0..count).map(Block) {
        if matches!(builder.function[block].terminator, Terminator::Return(_) | Terminator::TailCall { .. }) {
            let (exit, leave) = (builder.function.add_block(), std::mem::take(&mut builder.function[block].terminator));
            (builder.block, builder.source) = (exit, builder.function[block].source);
            builder.terminate(leave);
            builder.block = block;
            let [expected, found] = [guard, copy].map(|address| builder.load(Op::Load, word, address, memory));
            let condition = builder.binary(Op::Eq, expected, found);
            builder.terminate(Terminator::Branch { condition, targets: [exit, failure], likelihood: None });
        }
    }
}
