//! The body of one function: verified SSA in a few flat arenas.
//!
//! Unreachable blocks stay in it, and as in LLVM their uses need not be dominated. Walk
//! [`Body::reverse_post_order`], and ignore the phi inputs from blocks that are not [reachable](Body::is_reachable).

use crate::fold::sign_extend;
use crate::{
    BlockAddressId, BlockId, CallId, CallingConvention, Constant, Constants, Folded, FunctionFlags, GlobalId,
    Instruction, InstructionId, Intrinsic, List, MetadataId, Opcode, ParameterAttributes, Symbol, Type, TypeId, Types,
    Value,
};

/// A function's code. It borrows nothing from the module.
#[derive(Clone, Debug)]
pub struct Body {
    /// The function whose body this is.
    pub function: GlobalId,
    /// The module's types, and those first seen here.
    pub types: Types,
    /// The constants that operands refer to.
    pub constants: Constants,
    /// The type of each [`Value::Argument`].
    pub parameters: Vec<TypeId>,
    /// The blocks that a `blockaddress` anywhere in the module names.
    pub address_taken: Vec<(BlockAddressId, BlockId)>,
    /// Where variables live. No instruction stands for these, so that `-g` never changes code.
    pub debug_declares: Vec<DebugDeclare>,
    /// Each `#dbg_value` and `#dbg_assign` record.
    pub debug_values: Vec<DebugValue>,
    /// The `!DIAssignID`s that instructions have.
    pub debug_stores: Vec<MetadataId>,
    pub unread: Vec<crate::Unread>,
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) operands: Vec<Value>,
    /// Successors, and the blocks of phis.
    pub(crate) targets: Vec<BlockId>,
    pub(crate) predecessors: Vec<BlockId>,
    /// Member indices, shuffle masks and branch weights.
    pub(crate) numbers: Vec<u32>,
    pub(crate) calls: Vec<Call>,
    /// Only for the calls that have any.
    pub(crate) argument_attributes: Vec<ParameterAttributes>,
    pub(crate) branch_weights: Vec<(InstructionId, List)>,
    pub(crate) loop_hints: Vec<(InstructionId, LoopHints)>,
    pub(crate) type_tags: Vec<(InstructionId, MetadataId)>,
    pub(crate) reverse_post_order: Vec<BlockId>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Block {
    pub(crate) instructions: List,
    pub(crate) successors: List,
    pub(crate) predecessors: List,
    /// Set for reachable blocks; the entry's is itself.
    pub(crate) dominator: Option<BlockId>,
}

/// What a call has besides its arguments. `tail` and its kin are among the instruction's flags.
#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    /// The [`Type::Function`] that the call uses. In C without prototypes it can differ from the callee's own.
    pub function_type: TypeId,
    /// How many of the arguments are declared parameters.
    pub fixed_arguments: u32,
    pub variadic: bool,
    pub convention: CallingConvention,
    /// The call's own attributes, together with those of a direct callee.
    pub flags: FunctionFlags,
    /// The string attributes of a trap, or of an indirect call, where they stand in for those of its callee.
    pub strings: Option<crate::FunctionAttributes>,
    pub result: ParameterAttributes,
    pub(crate) arguments: List,
}

/// What is called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A global, by name: a function or an alias, or rarely a variable.
    Direct(GlobalId),
    /// An intrinsic and its declaration. Unless it is `Other`, the signature has been checked.
    Intrinsic(Intrinsic, GlobalId),
    Indirect(Value),
    InlineAsm(Box<InlineAsm>),
}

/// An inline assembly expression, with escapes decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineAsm {
    pub text: Vec<u8>,
    /// Their numbers of inputs and outputs match the call.
    pub constraints: String,
    pub side_effect: bool,
    pub align_stack: bool,
}

/// A `#dbg_declare` record, or a call of `llvm.dbg.declare`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DebugDeclare {
    pub address: Value,
    /// A `!DILocalVariable`.
    pub variable: MetadataId,
    /// A `!DIExpression`.
    pub expression: MetadataId,
    pub location: Option<MetadataId>,
}

/// A `#dbg_value` or `#dbg_assign` record, which gives a variable a value from there on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DebugValue {
    pub before: InstructionId,
    /// What its expression computes with.
    pub operands: smallvec::SmallVec<[DebugOperand; 1]>,
    pub variable: MetadataId,
    pub expression: MetadataId,
    pub location: Option<MetadataId>,
    /// The `!DIAssignID` of the store that it stands for, and where that goes.
    pub store: Option<(MetadataId, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DebugOperand {
    /// An argument or an earlier instruction.
    Value(Value),
    /// A width of at most 64 bits, and those bits.
    Constant(u8, u64),
    Global(GlobalId),
    Unknown,
}

/// What an `!llvm.loop` attachment asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopHints {
    pub unroll: Option<Unroll>,
    /// `llvm.loop.unroll.runtime.disable`.
    pub no_runtime_unroll: bool,
}

/// A request about unrolling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    Disable,
    Enable,
    Full,
    Count(u32),
}

/// One term of the offset that a `getelementptr` adds to its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressStep {
    /// This many bytes, modulo the pointer's width.
    Offset(i64),
    /// `index`, sign-extended or truncated to the pointer's width, times `stride`.
    Scaled { index: Value, stride: u64 },
}

impl std::ops::Index<InstructionId> for Body {
    type Output = Instruction;

    #[inline]
    fn index(&self, id: InstructionId) -> &Instruction {
        &self.instructions[id.index()]
    }
}

impl Body {
    /// The number of blocks, reachable or not.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The number of instructions.
    pub fn instruction_count(&self) -> usize {
        self.instructions.len()
    }

    /// One more than the largest [`value_index`](Body::value_index).
    pub fn value_count(&self) -> usize {
        self.parameters.len() + self.instructions.len() + self.constants.count()
    }

    /// A dense number for a value: arguments, then instructions, then constants.
    #[inline]
    pub fn value_index(&self, value: Value) -> usize {
        match value {
            Value::Argument(index) => index as usize,
            Value::Instruction(id) => self.parameters.len() + id.index(),
            Value::Constant(id) => self.parameters.len() + self.instructions.len() + id.index(),
        }
    }

    /// The reachable blocks, the entry first, each before its successors except along back edges.
    pub fn reverse_post_order(&self) -> &[BlockId] {
        &self.reverse_post_order
    }

    /// Whether a path leads from the entry to the block.
    #[inline]
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.blocks[block.index()].dominator.is_some()
    }

    /// The immediate dominator; `None` for the entry and for unreachable blocks.
    pub fn immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block.index()].dominator.filter(|&dominator| dominator != block)
    }

    /// A block's instructions: phis first, the terminator last.
    #[inline]
    pub fn instructions(
        &self,
        block: BlockId,
    ) -> impl DoubleEndedIterator<Item = InstructionId> + ExactSizeIterator + Clone + use<> {
        let list = self.blocks[block.index()].instructions;
        (list.start..list.end).map(InstructionId)
    }

    /// A block's last instruction.
    #[inline]
    pub fn terminator(&self, block: BlockId) -> InstructionId {
        InstructionId(self.blocks[block.index()].instructions.end - 1)
    }

    /// The targets of a block's terminator, in the order that [`Opcode`] gives. They may repeat.
    #[inline]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.blocks[block.index()].successors.of(&self.targets)
    }

    /// The source of each edge into a block, unreachable ones included, in ascending order. The entry has none.
    #[inline]
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        self.blocks[block.index()].predecessors.of(&self.predecessors)
    }

    /// An instruction's operands, in the order that [`Opcode`] gives.
    #[inline]
    pub fn operands(&self, id: InstructionId) -> &[Value] {
        self[id].operands.of(&self.operands)
    }

    /// The type of a value.
    #[inline]
    pub fn type_of(&self, value: Value) -> TypeId {
        match value {
            Value::Argument(index) => self.parameters[index as usize],
            Value::Instruction(id) => self[id].ty,
            Value::Constant(id) => self.constants.ty(id),
        }
    }

    /// The `!tbaa` attachment of an access.
    pub fn type_tag(&self, id: InstructionId) -> Option<MetadataId> {
        self.type_tags.binary_search_by_key(&id, |entry| entry.0).ok().map(|found| self.type_tags[found].1)
    }

    /// The constant that a value is, if any.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<Constant<'_>> {
        match value {
            Value::Constant(id) => Some(self.constants.get(id)),
            _ => None,
        }
    }

    /// A phi's inputs, one for each edge (so a block may repeat, with the same value). Empty for other instructions.
    pub fn phi_inputs(&self, id: InstructionId) -> impl ExactSizeIterator<Item = (BlockId, Value)> + Clone {
        let blocks = if let Opcode::Phi(blocks) = self[id].opcode { blocks } else { List::default() };
        blocks.of(&self.targets).iter().copied().zip(self.operands(id).iter().copied())
    }

    /// The path of an `extractvalue` or `insertvalue`, or the mask of a `shufflevector`.
    pub fn indices(&self, list: List) -> &[u32] {
        list.of(&self.numbers)
    }

    /// The details of a call.
    #[inline]
    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id.index()]
    }

    /// How an argument is passed: the call's own attributes, together with those of a direct callee's parameter.
    pub fn argument_attributes(&self, call: &Call, index: usize) -> ParameterAttributes {
        call.arguments.of(&self.argument_attributes).get(index).copied().unwrap_or_default()
    }

    /// The terms that a `getelementptr` with this source type and these indices adds to its base.
    pub fn address_steps(&self, source: TypeId, indices: &[Value]) -> impl Iterator<Item = AddressStep> {
        let mut outer = None;
        indices.iter().map(move |&index| {
            let known = if let Value::Constant(id) = index { self.constants.uniform_integer(id) } else { None };
            let (inner, stride) = match outer.map(|ty| (ty, self.types.get(ty))) {
                None => (source, self.types.size(source)),
                Some((_, Type::Array { element, .. })) => (element, self.types.size(element)),
                Some((_, Type::Vector { element, .. })) => (element, self.types.store_size(element)),
                Some((ty, _)) => {
                    let (field, offset) = self.types.member(ty, known.expect("a field's index is constant"));
                    outer = Some(field);
                    return AddressStep::Offset(offset as i64);
                }
            };
            outer = Some(inner);
            let bits = self.types.bits(self.types.scalar(self.type_of(index)));
            match known {
                Some(known) => AddressStep::Offset(sign_extend(known, bits).wrapping_mul(stride as i64)),
                None => AddressStep::Scaled { index, stride },
            }
        })
    }

    /// The global that a pointer is made from by a few `getelementptr`s.
    pub fn pointee(&self, mut pointer: Value) -> Option<GlobalId> {
        const MOST_STEPS: usize = 8;
        for _ in 0..MOST_STEPS {
            match pointer {
                Value::Instruction(id) if matches!(self[id].opcode, Opcode::GetElementPtr { .. }) => {
                    pointer = self.operands(id)[0];
                }
                Value::Constant(id) if matches!(self.types.get(self.constants.ty(id)), Type::Pointer(_)) => {
                    let Folded::Address { symbol: Symbol::Global(global), .. } =
                        self.constants.fold(&self.types, id)?
                    else {
                        break;
                    };
                    return Some(global);
                }
                _ => break,
            }
        }
        None
    }

    /// The `!prof` weights of a terminator, one for each successor, or the two of a `select`.
    pub fn branch_weights(&self, id: InstructionId) -> Option<&[u32]> {
        let found = self.branch_weights.binary_search_by_key(&id, |entry| entry.0).ok()?;
        Some(self.branch_weights[found].1.of(&self.numbers))
    }

    /// The `!llvm.loop` hints on the terminator of a loop's latch.
    pub fn loop_hints(&self, id: InstructionId) -> LoopHints {
        let found = self.loop_hints.binary_search_by_key(&id, |entry| entry.0);
        found.map_or(LoopHints::default(), |found| self.loop_hints[found].1)
    }
}

impl InlineAsm {
    /// How many labels it may jump to.
    pub fn label_count(&self) -> usize {
        self.constraints.split(',').filter(|&constraint| constraint == "!i").count()
    }
}
