//! Translates a function block by block, and joins the blocks up.
//!
//! One block of the input may become several. So phis get their inputs last, from the edges that were really made.

use super::convention::{Argument, Pieces};
use super::emitter::{Emitter, Number, Upper, Vector};
use super::memory::Address;
use crate::data::Symbols;
use crate::error::{Error, Result};
use crate::ir::lir::{Block, BlockData, Function, INCOMING, Kind, Node, Terminator, Unroll, Value};
use crate::model::Model;
use rustc_hash::FxHashMap;
use tdl_tables::{Convention, Goal, Op, Reg};
use tdlc_ir as ir;
use tdlc_ir::{BlockId, Body, CastOp, Flags, GlobalId, InstructionId, Module, Opcode};

/// The product of the widest integers takes three quarters of this on a 32-bit target, and under a second.
const MOST_NODES_PER_INSTRUCTION: usize = 1 << 16;

pub struct Translator<'a> {
    pub emit: Emitter<'a>,
    pub module: &'a Module<'a>,
    pub body: &'a Body,
    pub header: &'a ir::Function,
    pub signature: Signature,
    /// The block of the input that is being translated.
    pub current: BlockId,
    /// Set once a call has taken the place of the block's terminator.
    pub ended: bool,
    /// Which label the last inline assembly has reached, if it has any.
    pub reached_label: Option<Value>,
    /// The exception and its selector that the last call may have given.
    pub unwound: Option<[Value; 2]>,
    /// Those of each `invoke`, with its landing pad and its own block; and the phis that they go to.
    pub thrown: Vec<(BlockId, Block, [Value; 2])>,
    pub landing_pads: Vec<(BlockId, [Value; 2])>,
    /// For each value of the input, where its parts are in `parts`.
    pub spans: Vec<Span>,
    pub parts: Vec<Value>,
    /// How often each instruction's result is used, once that has been asked.
    pub use_counts: std::cell::OnceCell<Vec<u32>>,
    /// For each value, whether its bits may get into memory or to a callee, once that has been asked.
    pub escapes: std::cell::OnceCell<Vec<bool>>,
    pub types: FxHashMap<tdlc_ir::MetadataId, Option<std::num::NonZeroU16>>,
    /// For each new block, the block of the input that it is part of.
    origins: Vec<BlockId>,
    /// The phis that live in memory, because several indirect branches lead to their block.
    demoted: Vec<(InstructionId, Address)>,
    /// The phis of vectors that live in registers, and those of the current block whose lanes are yet to be taken out.
    vector_phis: FxHashMap<InstructionId, Vector>,
    unscattered: Vec<InstructionId>,
}

/// A run of parts.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub upper: Upper,
}

impl Span {
    pub const ABSENT: Span = Span { start: u32::MAX, end: u32::MAX, upper: Upper { zeros: false, signs: false } };

    /// Its part, if it has exactly one.
    pub fn only(self, parts: &[Value]) -> Option<Value> {
        parts.get(self.start as usize).copied().filter(|_| self.end - self.start == 1)
    }

    pub fn since(start: usize, parts: &[Value]) -> Span {
        Span { start: start as u32, end: parts.len() as u32, upper: Upper::default() }
    }
}

/// How the function meets its caller.
/// How the function itself is called.
pub struct Signature {
    pub convention: &'static Convention,
    pub result: Option<Argument>,
    pub result_pieces: Pieces,
    /// Where the result goes, if no rule places it.
    pub hidden_result: Option<Value>,
    /// The address that the caller gave for the result, and the register in which the convention hands it back.
    pub returned_address: Option<(Value, Reg)>,
    /// What `va_start` writes.
    pub va_fields: Vec<Value>,
}

/// Translates a function into operations on the target's own types, whether or not the target has those operations.
pub fn legalise(module: &Module, id: GlobalId, body: &Body, model: &Model, symbols: &Symbols) -> Result<Function> {
    let source = module[id].offset;
    if body.types.layout().pointer_bits != model.word.bits.into() {
        return Err(Error::new(source, "the data layout's pointers are not as wide as the target's"));
    }
    let mut function = Function::new(source);
    function.reserve(2 * body.instruction_count() + 16);
    function.blocks.resize_with(body.block_count(), Default::default);
    for &(address, block) in &body.address_taken {
        function[Block(block.0)].symbol = Some(symbols.block_address(address));
    }
    let has_call_with = |flag| {
        let mut opcodes = (0..body.instruction_count() as u32).map(|index| body[InstructionId(index)].opcode);
        opcodes.any(|opcode| matches!(opcode, Opcode::Call(call) if body.call(call).flags.contains(flag)))
    };
    function.frame.calls.unmergeable = has_call_with(ir::FunctionFlags::NOMERGE);
    function.frame.calls.uncopyable = has_call_with(ir::FunctionFlags::NODUPLICATE);
    let mut translator = Translator::new(&mut function, module, id, body, model, symbols)?;
    translator.bounded(translator.header.parameters.len(), Translator::enter)?;
    for &block in body.reverse_post_order() {
        translator.block(block)?;
    }
    translator.connect_phis();
    translator.connect_landing_pads();
    translator.note_variables();
    translator.emit.check()?;
    function.frame.entry.sees_caller = model.goal != Goal::MinSize || sees_caller(&function, model);
    Ok(function)
}

fn sees_caller(function: &Function, model: &Model) -> bool {
    let looks = |node: &Node| match node.kind {
        Kind::Slot(slot, _) => slot == INCOMING,
        Kind::Parameter(register) => model.units(register).intersects(model.link | model.preserved),
        Kind::ReadRegister(_) | Kind::WriteRegister(_) => true,
        _ => false,
    };
    let must_jump = |data: &BlockData| matches!(data.terminator, Terminator::TailCall { required: true, .. });
    function.nodes.iter().any(looks) || function.blocks.iter().any(must_jump)
}

impl<'a> Translator<'a> {
    pub fn new(
        function: &'a mut Function,
        module: &'a Module<'a>,
        id: GlobalId,
        body: &'a Body,
        model: &'a Model,
        symbols: &'a Symbols,
    ) -> Result<Translator<'a>> {
        let header = module[id].function().ok_or_else(|| Error::new(function.source, "only a function has a body"))?;
        /// A wide product done inline is some twenty instructions longer than its libcall.
        const MOST_INLINE_PRODUCTS: usize = 40;
        let mut emit = Emitter::new(function, model, symbols);
        if !emit.has_wide_multiply() {
            let all = body.reverse_post_order().iter().flat_map(|&block| body.instructions(block));
            let products = all.filter(|&id| body[id].opcode == tdlc_ir::Opcode::Binary(tdlc_ir::BinaryOp::Mul));
            emit.many_products = products.count() > MOST_INLINE_PRODUCTS;
        }
        Ok(Translator {
            emit,
            module,
            body,
            header,
            signature: Signature::new(model.convention),
            current: BlockId(0),
            ended: false,
            reached_label: None,
            unwound: None,
            thrown: Vec::new(),
            landing_pads: Vec::new(),
            spans: vec![Span::ABSENT; body.value_count()],
            parts: Vec::with_capacity(body.value_count()),
            origins: (0..body.block_count() as u32).map(BlockId).collect(),
            demoted: Vec::new(),
            vector_phis: Default::default(),
            unscattered: Vec::new(),
            use_counts: Default::default(),
            escapes: Default::default(),
            types: Default::default(),
        })
    }

    /// Translates one instruction, or the parameters.
    #[inline]
    fn bounded(&mut self, operands: usize, translate: impl FnOnce(&mut Self)) -> Result<()> {
        let before = self.emit.build.function.nodes.len();
        translate(self);
        if self.emit.build.function.nodes.len() - before > MOST_NODES_PER_INSTRUCTION + 8 * operands {
            let limit = format!("it takes more than the limit of {MOST_NODES_PER_INSTRUCTION} operations on registers");
            self.emit.fail(format!("this is too wide for the target: {limit}"));
        }
        self.emit.check()
    }

    fn block(&mut self, block: BlockId) -> Result<()> {
        let body = self.body;
        (self.current, self.ended) = (block, false);
        self.emit.shared_calls.clear();
        self.emit.build.block = Block(block.0);
        self.emit.build.function[Block(block.0)].nodes.reserve(body.instructions(block).len());
        for id in body.instructions(block) {
            self.emit.build.source = body[id].offset;
            while !matches!(body[id].opcode, Opcode::Phi(_) | Opcode::LandingPad { .. })
                && let Some(phi) = self.unscattered.pop()
            {
                let lanes = self.emit.scatter(&self.vector_phis[&phi]);
                self.define(phi, &lanes);
            }
            match body[id].opcode {
                Opcode::Phi(_) => self.bounded(self.body.operands(id).len(), |this| this.phi(id))?,
                Opcode::LandingPad { .. } => self.landing_pad(id),
                // Its size is that of its text.
                Opcode::Switch => self.terminator(id),
                opcode if opcode.is_terminator() => {
                    self.bounded(self.body.operands(id).len(), |this| this.terminator(id))?
                }
                _ => self.bounded(self.body.operands(id).len(), |this| this.instruction(id))?,
            }
            self.emit.check()?;
            if self.ended {
                break;
            }
        }
        self.origins.resize(self.emit.build.function.blocks.len(), block);
        Ok(())
    }

    fn phis(&self, block: BlockId) -> impl Iterator<Item = InstructionId> + Clone {
        self.body.instructions(block).take_while(|&id| matches!(self.body[id].opcode, Opcode::Phi(_)))
    }

    /// Whether several indirect branches lead to a block, so that it cannot tell which was taken.
    fn is_shared_target(&self, block: BlockId) -> bool {
        let is_indirect = |&&from: &&BlockId| self.body[self.body.terminator(from)].opcode == Opcode::IndirectBranch;
        let mut sources = self.body.predecessors(block).iter().filter(is_indirect);
        sources.next().is_some_and(|first| sources.any(|other| other != first))
    }

    /// Where an indirect branch to a block goes. One with phis hands its address to a new block before it, which has room
    /// for their moves.
    fn indirect_target(&mut self, to: Block) -> Block {
        if self.phis(BlockId(to.0)).next().is_none() || self.is_shared_target(BlockId(to.0)) {
            return to;
        }
        let function = &mut *self.emit.build.function;
        let (edge, symbol) = (function.add_block(), function[to].symbol.take());
        (function[edge].terminator, function[edge].symbol) = (Terminator::Jump(to), symbol);
        function[edge].source = self.body[self.body.terminator(BlockId(to.0))].offset;
        edge
    }

    fn phi(&mut self, id: InstructionId) {
        let body = self.body;
        let ty = body[id].ty;
        if !body.address_taken.is_empty() && self.is_shared_target(self.current) {
            let place = self.emit.temporary(body.types.size(ty) as u32, body.types.align(ty));
            self.demoted.push((id, place));
            let parts = self.load(ty, place);
            return self.define(id, &parts);
        }
        if let (Some(ty), Some(count)) = (self.register_type(ty), body.types.lanes(ty)) {
            let registers = (0..count.div_ceil(ty.lanes.into())).map(|_| self.emit.build.phi(ty)).collect();
            self.vector_phis.insert(id, Vector { ty, count: count as usize, registers });
            return self.unscattered.push(id);
        }
        let start = self.parts.len();
        for member in self.members(ty) {
            let part = self.emit.shape(member.scalar).0;
            self.parts.extend(member.parts().map(|_| self.emit.build.phi(part)));
        }
        self.spans[body.value_index(ir::Value::Instruction(id))] = Span::since(start, &self.parts);
    }

    fn connect_phis(&mut self) {
        let body = self.body;
        let mut edges = Vec::new();
        for (from, data) in (0..).map(Block).zip(&self.emit.build.function.blocks) {
            let originals = data.terminator.successors().iter().filter(|to| to.index() < body.block_count());
            edges.extend(originals.filter(|to| self.phis(BlockId(to.0)).next().is_some()).map(|&to| (to, from)));
        }
        edges.sort_unstable();
        edges.dedup();
        self.demoted.sort_unstable_by_key(|entry| entry.0);
        let mut by_origin = vec![ir::Value::Argument(0); if edges.is_empty() { 0 } else { body.block_count() }];
        for edges in edges.chunk_by(|a, b| a.0 == b.0) {
            let ids = body.instructions(BlockId(edges[0].0.0));
            for id in ids.take_while(|&id| matches!(body[id].opcode, Opcode::Phi(_))) {
                body.phi_inputs(id).for_each(|(from, value)| by_origin[from.index()] = value);
                self.emit.build.source = body[id].offset;
                let demoted = self.demoted.binary_search_by_key(&id, |entry| entry.0).map(|at| self.demoted[at].1);
                let vector = self.vector_phis.remove(&id);
                let phis = vector
                    .as_ref()
                    .map_or_else(|| self.parts_of(ir::Value::Instruction(id)), |it| it.registers.clone());
                for &(_, from) in edges {
                    self.emit.build.block = from;
                    self.emit.shared_calls.clear();
                    let inputs = self.parts_of(by_origin[self.origins[from.index()].index()]);
                    let inputs = if let Some(Vector { ty, .. }) = vector {
                        self.emit.gather(ty, &inputs).registers
                    } else {
                        inputs
                    };
                    match demoted {
                        Ok(place) => self.store(body[id].ty, &inputs, place),
                        Err(_) => phis.iter().zip(inputs).for_each(|(&phi, input)| {
                            self.emit.build.function.inputs_mut(phi).push((from, input));
                        }),
                    }
                }
                if self.emit.build.function.blocks.len() > self.origins.len() {
                    return self.emit.fail("a wide division in a constant input of a phi is not supported");
                }
            }
        }
    }

    /// A boolean that will only be tested.
    pub fn condition(&mut self, value: ir::Value) -> Value {
        // Testing all of a C `bool` is cheaper than testing its lowest bit.
        if let ir::Value::Instruction(id) = value
            && self.body[id].opcode == Opcode::Cast(CastOp::Trunc)
            && self.body[id].flags.contains(Flags::NUW)
        {
            let whole: Number = self.number(self.body.operands(id)[0]);
            if whole.parts.len() == 1 && self.emit.is_extended(&whole, false) {
                return self.emit.compare_with(Op::Ne, &whole, 0);
            }
        }
        self.value(value)
    }

    fn terminator(&mut self, id: InstructionId) {
        let body = self.body;
        let (operands, successors) = (body.operands(id), body.successors(self.current));
        let target = |index: usize| Block(successors[index].0);
        let hints = body.loop_hints(id);
        let block = self.emit.build.block;
        self.emit.build.function[block].unroll = match hints.unroll {
            None if hints.no_runtime_unroll => Unroll::NoRuntime,
            None => Unroll::Unspecified,
            Some(ir::Unroll::Disable) => Unroll::Disable,
            Some(ir::Unroll::Enable) => Unroll::Enable,
            Some(ir::Unroll::Full) => Unroll::Full,
            Some(ir::Unroll::Count(count)) => Unroll::Count(count),
        };
        let terminator = match body[id].opcode {
            Opcode::Return => Terminator::Return(self.leave(operands.first().copied())),
            Opcode::Jump => Terminator::Jump(target(0)),
            Opcode::Branch if target(0) == target(1) => Terminator::Jump(target(0)),
            Opcode::Branch => {
                let likelihood = match body.branch_weights(id) {
                    Some(&[yes, no]) => likelihood(yes.into(), no.into()),
                    _ => None,
                };
                Terminator::Branch {
                    condition: self.condition(operands[0]),
                    targets: [target(0), target(1)],
                    likelihood,
                }
            }
            Opcode::Unwind => self.branch_on_exception(),
            Opcode::Resume => {
                self.resume(operands[0]);
                Terminator::Unreachable
            }
            Opcode::Switch => return self.switch(id),
            Opcode::AssemblyBranch => return self.branch_to_label(self.reached_label, successors),
            Opcode::IndirectBranch => {
                let blocks = &self.emit.build.function.blocks;
                let mut targets: Vec<_> = (0..successors.len()).map(target).collect();
                targets.retain(|target| blocks[target.index()].symbol.is_some());
                targets.sort_unstable();
                targets.dedup();
                targets.iter_mut().for_each(|to| *to = self.indirect_target(*to));
                match targets.is_empty() {
                    true => Terminator::Unreachable,
                    false => Terminator::Indirect { address: self.value(operands[0]), targets },
                }
            }
            _ => Terminator::Unreachable,
        };
        self.emit.build.terminate(terminator);
    }
}

/// The first weight's share of 256.
pub fn likelihood(yes: u64, no: u64) -> Option<u8> {
    (256 * yes).checked_div(yes + no).map(|share| share.clamp(1, 255) as u8)
}
