//! The intrinsics that the backend knows, classified once so that no pass compares names.

macro_rules! intrinsics {
    ($($variant:ident = $name:literal $signature:literal,)*) => {
        /// A function named `llvm.*`. Its operands are those of LLVM's language reference.
        ///
        /// The pointer of a lifetime marker is its last operand: before LLVM 22 a size comes first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic {
            $($variant,)*
            /// Any other, such as a target's own. Its name is that of its declaration.
            Other,
        }

        impl Intrinsic {
            /// The name, without `llvm.` and without type suffixes; empty for `Other`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* Self::Other => "" }
            }

            pub fn from_name(name: &str) -> Intrinsic {
                match name { $($name => Self::$variant,)* _ => Self::Other }
            }

            /// The allowed signatures, in the notation that the verifier explains.
            pub(crate) fn signatures(self) -> &'static str {
                match self { $(Self::$variant => $signature,)* Self::Other => "" }
            }
        }
    };
}

impl Intrinsic {
    /// How many operands it has, if they and its result are all floats of one type.
    pub fn float_operands(self) -> Option<usize> {
        self.signatures().strip_prefix("f:").filter(|rest| rest.bytes().all(|it| it == b'=')).map(str::len)
    }

    /// Classifies a global's name; `None` unless it starts with `llvm.`.
    pub(crate) fn classify(name: &[u8]) -> Option<Intrinsic> {
        let mut name = std::str::from_utf8(name.strip_prefix(b"llvm.")?).unwrap_or("");
        while let Some((stem, _)) = name.rsplit_once('.').filter(|(_, suffix)| is_type_suffix(suffix)) {
            name = stem;
        }
        // These had a prefix before LLVM 19 or 22.
        let former = name.strip_prefix("experimental.").map(Intrinsic::from_name).filter(|&it| it != Intrinsic::Other);
        Some(former.unwrap_or_else(|| Intrinsic::from_name(name)))
    }
}

fn is_type_suffix(suffix: &str) -> bool {
    matches!(suffix.as_bytes(), [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..] | b"bf16")
}

intrinsics! {
    // Markers and hints.
    LifetimeStart = "lifetime.start" "v:p|v:Ip",
    LifetimeEnd = "lifetime.end" "v:p|v:Ip",
    InvariantStart = "invariant.start" "p:Ip",
    InvariantEnd = "invariant.end" "v:pIp",
    LaunderInvariantGroup = "launder.invariant.group" "p:p",
    StripInvariantGroup = "strip.invariant.group" "p:p",
    Assume = "assume" "v:b",
    Expect = "expect" "i:==",
    ExpectWithProbability = "expect.with.probability" "i:==F",
    NoAliasScopeDecl = "experimental.noalias.scope.decl" "v:m",
    SideEffect = "sideeffect" "v:",
    DoNothing = "donothing" "v:",
    FakeUse = "fake.use" "v:",
    IsConstant = "is.constant" "b:a",
    ObjectSize = "objectsize" "n:pIII",
    Annotation = "annotation" "n:=ppn",
    PtrAnnotation = "ptr.annotation" "p:pppnp",
    VarAnnotation = "var.annotation" "v:pppnp",
    Prefetch = "prefetch" "v:pIII",
    // Memory and addresses.
    Memcpy = "memcpy" "v:ppnI",
    MemcpyInline = "memcpy.inline" "v:ppnI",
    Memmove = "memmove" "v:ppnI",
    Memset = "memset" "v:pcnI",
    MemsetInline = "memset.inline" "v:pcnI",
    PtrMask = "ptrmask" "P:=j",
    ThreadLocalAddress = "threadlocal.address" "p:p",
    ThreadPointer = "thread.pointer" "p:",
    LoadRelative = "load.relative" "p:pn",
    ClearCache = "clear_cache" "v:pp",
    // The frame and control.
    VaStart = "va_start" "v:p",
    VaEnd = "va_end" "v:p",
    VaCopy = "va_copy" "v:pp",
    StackSave = "stacksave" "p:",
    StackRestore = "stackrestore" "v:p",
    FrameAddress = "frameaddress" "p:I",
    ReturnAddress = "returnaddress" "p:I",
    UnwindInit = "eh.unwind.init" "v:",
    ReadCycleCounter = "readcyclecounter" "n:",
    ReadSteadyCounter = "readsteadycounter" "n:",
    SjLjSetjmp = "eh.sjlj.setjmp" "n:p",
    SjLjLongjmp = "eh.sjlj.longjmp" "v:p",
    Trap = "trap" "v:",
    DebugTrap = "debugtrap" "v:",
    UbsanTrap = "ubsantrap" "v:I",
    // Integers.
    Abs = "abs" "i:=I",
    SMin = "smin" "i:==",
    SMax = "smax" "i:==",
    UMin = "umin" "i:==",
    UMax = "umax" "i:==",
    SCmp = "scmp" "i:j~",
    UCmp = "ucmp" "i:j~",
    Bswap = "bswap" "i:=",
    BitReverse = "bitreverse" "i:=",
    Ctpop = "ctpop" "i:=",
    Ctlz = "ctlz" "i:=I",
    Cttz = "cttz" "i:=I",
    Fshl = "fshl" "i:===",
    Fshr = "fshr" "i:===",
    SAddSat = "sadd.sat" "i:==",
    UAddSat = "uadd.sat" "i:==",
    SSubSat = "ssub.sat" "i:==",
    USubSat = "usub.sat" "i:==",
    SShlSat = "sshl.sat" "i:==",
    UShlSat = "ushl.sat" "i:==",
    SMulFix = "smul.fix" "i:==I",
    UMulFix = "umul.fix" "i:==I",
    SMulFixSat = "smul.fix.sat" "i:==I",
    UMulFixSat = "umul.fix.sat" "i:==I",
    SDivFix = "sdiv.fix" "i:==I",
    UDivFix = "udiv.fix" "i:==I",
    SDivFixSat = "sdiv.fix.sat" "i:==I",
    UDivFixSat = "udiv.fix.sat" "i:==I",
    SAddWithOverflow = "sadd.with.overflow" "o:i~",
    UAddWithOverflow = "uadd.with.overflow" "o:i~",
    SSubWithOverflow = "ssub.with.overflow" "o:i~",
    USubWithOverflow = "usub.with.overflow" "o:i~",
    SMulWithOverflow = "smul.with.overflow" "o:i~",
    UMulWithOverflow = "umul.with.overflow" "o:i~",
    // Floats.
    GetRounding = "get.rounding" "n:",
    FAbs = "fabs" "f:=",
    CopySign = "copysign" "f:==",
    Canonicalize = "canonicalize" "f:=",
    ArithmeticFence = "arithmetic.fence" "f:=",
    Fma = "fma" "f:===",
    FMulAdd = "fmuladd" "f:===",
    MinNum = "minnum" "f:==",
    MaxNum = "maxnum" "f:==",
    Minimum = "minimum" "f:==",
    Maximum = "maximum" "f:==",
    MinimumNum = "minimumnum" "f:==",
    MaximumNum = "maximumnum" "f:==",
    Floor = "floor" "f:=",
    Ceil = "ceil" "f:=",
    Trunc = "trunc" "f:=",
    Rint = "rint" "f:=",
    NearbyInt = "nearbyint" "f:=",
    Round = "round" "f:=",
    RoundEven = "roundeven" "f:=",
    LRound = "lround" "i:g",
    LLRound = "llround" "i:g",
    LRint = "lrint" "i:g",
    LLRint = "llrint" "i:g",
    FpToSiSat = "fptosi.sat" "i:g",
    FpToUiSat = "fptoui.sat" "i:g",
    IsFpClass = "is.fpclass" "B:gI",
    ConvertToFp16 = "convert.to.fp16" "n:F",
    ConvertFromFp16 = "convert.from.fp16" "F:n",
    Sqrt = "sqrt" "f:=",
    Pow = "pow" "f:==",
    PowI = "powi" "f:=n",
    Exp = "exp" "f:=",
    Exp2 = "exp2" "f:=",
    Exp10 = "exp10" "f:=",
    Log = "log" "f:=",
    Log2 = "log2" "f:=",
    Log10 = "log10" "f:=",
    Sin = "sin" "f:=",
    Cos = "cos" "f:=",
    Tan = "tan" "f:=",
    ASin = "asin" "f:=",
    ACos = "acos" "f:=",
    ATan = "atan" "f:=",
    ATan2 = "atan2" "f:==",
    SinH = "sinh" "f:=",
    CosH = "cosh" "f:=",
    TanH = "tanh" "f:=",
    LdExp = "ldexp" "f:=j",
    FrExp = "frexp" "x:f",
    ModF = "modf" "t:f",
    SinCos = "sincos" "t:f",
    // Lanes in another order, and masks. Their types are checked as they are translated.
    Reverse = "vector.reverse" "a:=",
    Splice = "vector.splice" "a:==I",
    SpliceLeft = "vector.splice.left" "a:==I",
    SpliceRight = "vector.splice.right" "a:==I",
    InsertVector = "vector.insert" "a:=aI",
    ExtractVector = "vector.extract" "a:aI",
    Interleave2 = "vector.interleave2" "a:a~",
    Interleave3 = "vector.interleave3" "a:a~~",
    Interleave4 = "vector.interleave4" "a:a~~~",
    Deinterleave2 = "vector.deinterleave2" "a:a",
    Deinterleave3 = "vector.deinterleave3" "a:a",
    Deinterleave4 = "vector.deinterleave4" "a:a",
    StepVector = "stepvector" "i:",
    ActiveLaneMask = "get.active.lane.mask" "B:n~",
    CountTrailingLanes = "experimental.cttz.elts" "n:iI",
    LastActive = "experimental.vector.extract.last.active" "a:aB=",
    Compress = "experimental.vector.compress" "a:=B=",
    PartialReduceAdd = "vector.partial.reduce.add" "i:=i",
    PartialReduceFAdd = "vector.partial.reduce.fadd" "f:=f",
    MaskedLoad = "masked.load" "a:pB=|a:pIB=",
    MaskedStore = "masked.store" "v:apB|v:apIB",
    Gather = "masked.gather" "a:PB=|a:PIB=",
    Scatter = "masked.scatter" "v:aPB|v:aPIB",
    ExpandLoad = "masked.expandload" "a:pB=",
    CompressStore = "masked.compressstore" "v:apB",
    // Reductions of a vector.
    ReduceAdd = "vector.reduce.add" "n:V",
    ReduceMul = "vector.reduce.mul" "n:V",
    ReduceAnd = "vector.reduce.and" "n:V",
    ReduceOr = "vector.reduce.or" "n:V",
    ReduceXor = "vector.reduce.xor" "n:V",
    ReduceSMin = "vector.reduce.smin" "n:V",
    ReduceSMax = "vector.reduce.smax" "n:V",
    ReduceUMin = "vector.reduce.umin" "n:V",
    ReduceUMax = "vector.reduce.umax" "n:V",
    ReduceFAdd = "vector.reduce.fadd" "F:=V",
    ReduceFMul = "vector.reduce.fmul" "F:=V",
    ReduceFMin = "vector.reduce.fmin" "F:V",
    ReduceFMax = "vector.reduce.fmax" "F:V",
    ReduceFMinimum = "vector.reduce.fminimum" "F:V",
    ReduceFMaximum = "vector.reduce.fmaximum" "F:V",
}
