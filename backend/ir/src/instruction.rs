//! Instructions and their operands.

use crate::ids::keywords;
use crate::{CallId, ConstantId, InstructionId, List, MetadataId, TypeId};

/// An operand. [`Body::value_index`](crate::Body::value_index) numbers all values densely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// The function's parameter with this index.
    Argument(u32),
    Instruction(InstructionId),
    /// A constant in [`Body::constants`](crate::Body::constants). The address of a global is one.
    Constant(ConstantId),
}

/// One instruction. Its operands are [`Body::operands`](crate::Body::operands).
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub flags: Flags,
    /// The type of the result, or [`TypeId::VOID`].
    pub ty: TypeId,
    /// Where it starts in the text, for errors.
    pub offset: u32,
    /// The `!dbg` attachment.
    pub debug_location: Option<MetadataId>,
    pub(crate) operands: List,
}

/// What an instruction does. Each comment begins with the operands, in order.
///
/// The targets of a terminator are its block's [`successors`](crate::Body::successors).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    /// `[left, right]`.
    Binary(BinaryOp),
    /// `[value]`.
    FNeg,
    /// `[value]`.
    Cast(CastOp),
    /// `[left, right]`.
    ICmp(IntPredicate),
    /// `[left, right]`.
    FCmp(FloatPredicate),
    /// `[condition, if true, if false]`.
    Select,
    /// `[value]`.
    Freeze,
    /// One for each incoming edge; see [`Body::phi_inputs`](crate::Body::phi_inputs).
    Phi(List),
    /// `[count]`, which is `i32 1` if the text gives none. The alignment is in bytes.
    Alloca { allocated: TypeId, align: u32 },
    /// `[address]`.
    Load(Access),
    /// `[value, address]`.
    Store(Access),
    /// `[base, indices...]`; see [`Body::address_steps`](crate::Body::address_steps).
    GetElementPtr { source: TypeId },
    /// `[address, value]`. The result is the old value.
    AtomicRmw(AtomicOp, Access),
    /// `[address, expected, new]`. The result is `{ old value, i1 succeeded }`.
    CmpXchg { access: Access, failure: Ordering },
    /// No operands.
    Fence(Ordering),
    /// `[aggregate]`; see [`Body::indices`](crate::Body::indices).
    ExtractValue(List),
    /// `[aggregate, member]`; see [`Body::indices`](crate::Body::indices).
    InsertValue(List),
    /// `[vector, index]`.
    ExtractElement,
    /// `[vector, lane, index]`.
    InsertElement,
    /// `[first, second]`. The mask is [`Body::indices`](crate::Body::indices), with `u32::MAX` for a poison lane.
    ShuffleVector(List),
    /// `[arguments...]`. The callee is in [`Body::call`](crate::Body::call).
    Call(CallId),
    /// `[address of the va_list]`.
    VaArg,
    /// `[value]`, or none.
    Return,
    /// No operands; one successor.
    Jump,
    /// `[condition]`; the successors are `[if true, if false]`.
    Branch,
    /// `[value, cases...]`, the cases being distinct integer constants; the successors are `[default, cases...]`.
    Switch,
    /// `[address]`; the successors are the possible targets.
    IndirectBranch,
    /// The second half of a `callbr`, whose first is the call of inline assembly just before it. Its first successor is
    /// where that runs on, and the others are its labels.
    AssemblyBranch,
    /// The second half of an `invoke`, whose first is the call just before it. The successors are `[normal, unwind]`.
    Unwind,
    /// `[clauses...]`, each a constant: a type to catch, or an array of the only types that may pass.
    LandingPad { cleanup: bool },
    /// `[exception]`.
    Resume,
    /// No operands.
    Unreachable,
}

impl Opcode {
    /// Whether it ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        use Opcode::*;
        matches!(
            self,
            Return | Jump | Branch | Switch | IndirectBranch | AssemblyBranch | Unwind | Resume | Unreachable
        )
    }
}

/// How memory is accessed. `volatile` is among the [`Flags`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// In bytes; the type's own if the text gives none.
    pub align: u32,
    /// `None` unless atomic.
    pub ordering: Option<Ordering>,
}

bitflags::bitflags! {
    /// The keywords that qualify an instruction. Each name is the keyword in capitals.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const INBOUNDS = 1 << 0;
        const NUSW = 1 << 1;
        const NUW = 1 << 2;
        const NSW = 1 << 3;
        const EXACT = 1 << 4;
        const DISJOINT = 1 << 5;
        const NNEG = 1 << 6;
        const SAMESIGN = 1 << 7;
        const NNAN = 1 << 8;
        const NINF = 1 << 9;
        const NSZ = 1 << 10;
        const ARCP = 1 << 11;
        const CONTRACT = 1 << 12;
        const AFN = 1 << 13;
        const REASSOC = 1 << 14;
        /// All of the seven fast-math flags.
        const FAST = 0x7f << 8;
        /// A `cmpxchg` that may fail spuriously.
        const WEAK = 1 << 15;
        const VOLATILE = 1 << 16;
        /// `syncscope("singlethread")`.
        const SINGLETHREAD = 1 << 17;
        const TAIL = 1 << 18;
        const MUSTTAIL = 1 << 19;
        const NOTAIL = 1 << 20;
    }
}

keywords! {
    /// An operation on two integers or floats of one type, or lane by lane on vectors of them.
    BinaryOp {
        Add = b"add", Sub = b"sub", Mul = b"mul", UDiv = b"udiv", SDiv = b"sdiv", URem = b"urem", SRem = b"srem",
        Shl = b"shl", LShr = b"lshr", AShr = b"ashr", And = b"and", Or = b"or", Xor = b"xor",
        FAdd = b"fadd", FSub = b"fsub", FMul = b"fmul", FDiv = b"fdiv", FRem = b"frem",
    }
}

impl BinaryOp {
    /// Whether it works on floats.
    pub fn is_float(self) -> bool {
        use BinaryOp::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FRem)
    }
}

keywords! {
    /// A conversion. In IR with typed pointers, `Bitcast` also goes from `ptr` to `ptr`.
    CastOp {
        Trunc = b"trunc", ZExt = b"zext", SExt = b"sext", FpTrunc = b"fptrunc", FpExt = b"fpext",
        FpToUi = b"fptoui", FpToSi = b"fptosi", UiToFp = b"uitofp", SiToFp = b"sitofp",
        PtrToInt = b"ptrtoint", IntToPtr = b"inttoptr", Bitcast = b"bitcast",
        AddrSpaceCast = b"addrspacecast",
    }
}

keywords! {
    /// A comparison of integers or pointers.
    IntPredicate {
        Eq = b"eq", Ne = b"ne", Ugt = b"ugt", Uge = b"uge", Ult = b"ult", Ule = b"ule",
        Sgt = b"sgt", Sge = b"sge", Slt = b"slt", Sle = b"sle",
    }
}

keywords! {
    /// A comparison of floats. As a number, its bits say when it holds: 1 equal, 2 greater, 4 less, 8 unordered.
    FloatPredicate {
        False = b"false", Oeq = b"oeq", Ogt = b"ogt", Oge = b"oge", Olt = b"olt", Ole = b"ole", One = b"one",
        Ord = b"ord", Uno = b"uno", Ueq = b"ueq", Ugt = b"ugt", Uge = b"uge", Ult = b"ult", Ule = b"ule",
        Une = b"une", True = b"true",
    }
}

keywords! {
    /// The ordering of an atomic operation.
    Ordering {
        Unordered = b"unordered", Monotonic = b"monotonic", Acquire = b"acquire", Release = b"release",
        AcqRel = b"acq_rel", SeqCst = b"seq_cst",
    }
}

keywords! {
    /// The operation of an `atomicrmw`.
    AtomicOp {
        Xchg = b"xchg", Add = b"add", Sub = b"sub", And = b"and", Nand = b"nand", Or = b"or", Xor = b"xor",
        Max = b"max", Min = b"min", UMax = b"umax", UMin = b"umin",
        FAdd = b"fadd", FSub = b"fsub", FMax = b"fmax", FMin = b"fmin", FMaximum = b"fmaximum", FMinimum = b"fminimum",
        UIncWrap = b"uinc_wrap", UDecWrap = b"udec_wrap", USubCond = b"usub_cond", USubSat = b"usub_sat",
    }
}
