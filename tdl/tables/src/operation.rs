//! The types and operations that meanings, patterns and the backend's own low-level IR share.

/// A bit vector of 1 to 128 bits, read as an integer, as an IEEE float, or as lanes of either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Type {
    pub bits: u8,
    pub float: bool,
    /// Zero unless it is a vector. The first lane is the least significant.
    pub lanes: u8,
}

impl Type {
    /// The type of an operation without a result.
    pub const NONE: Type = Type::int(0);
    pub const I1: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const I128: Type = Type::int(128);
    pub const F16: Type = Type::float(16);
    pub const F32: Type = Type::float(32);
    pub const F64: Type = Type::float(64);
    pub const F128: Type = Type::float(128);

    pub const fn int(bits: u8) -> Type {
        Type::scalar(bits, false)
    }

    pub const fn float(bits: u8) -> Type {
        Type::scalar(bits, true)
    }

    pub const fn scalar(bits: u8, float: bool) -> Type {
        Type { bits, float, lanes: 0 }
    }

    /// The vector of such lanes that has so many bits.
    pub const fn vector(lane: Type, bits: u8) -> Type {
        Type { bits, float: lane.float, lanes: bits / lane.bits }
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        self.lanes != 0
    }

    /// That of a scalar is itself.
    pub fn lane(self) -> Type {
        Type::scalar(self.bits / self.lanes.max(1), self.float)
    }

    pub fn as_integers(self) -> Type {
        Type { float: false, ..self }
    }

    #[inline]
    pub fn bytes(self) -> u32 {
        u32::from(self.bits).div_ceil(8)
    }

    /// The canonical form of a constant of at most 64 bits: its sign extension from this width.
    #[inline]
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64u32.saturating_sub(self.bits.into()) & 63;
        value << unused >> unused
    }

    /// Ones in the bits of this type, up to 64.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64u32.saturating_sub(self.bits.into()) & 63)
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.is_vector() {
            write!(out, "v{}", self.lanes)?;
        }
        write!(out, "{}{}", if self.float { 'f' } else { 'i' }, self.lane().bits)
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $op:ident $name:literal $operands:literal,)*) => {
        /// An operation. Unless it says otherwise, its operands and its result have one type.
        ///
        /// A comparison gives 0 or 1: as `i1` in a meaning, and in the narrowest integer type that has a register
        /// class (the *boolean type*) in a pattern. A shift's amount has the type of the shifted value; in a meaning
        /// too large an amount shifts every bit out, while the code being compiled never depends on such a result.
        ///
        /// On vectors it works lane by lane, and a comparison gives lanes of zeros or of ones. `zext` and `sext` double
        /// the width of the lower half of the lanes; `select` chooses a whole vector.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op {
            $($(#[$doc])* $op,)*
        }

        impl Op {
            pub const ALL: &'static [Op] = &[$(Op::$op,)*];

            /// What a description calls it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Op::$op => $name,)*
                }
            }

            pub fn operand_count(self) -> usize {
                match self {
                    $(Op::$op => $operands,)*
                }
            }
        }
    };
}

operations! {
    /// Patterns have no subtraction of a constant: it is an addition.
    Add "add" 2,
    /// Negation is `0 - x`.
    Sub "sub" 2,
    Mul "mul" 2,
    UDiv "udiv" 2,
    SDiv "sdiv" 2,
    URem "urem" 2,
    SRem "srem" 2,
    UMulHigh "umul_high" 2,
    SMulHigh "smul_high" 2,
    /// Zero extension within a register is an `and` with a mask.
    And "and" 2,
    Or "or" 2,
    /// Complement is `x ^ -1`.
    Xor "xor" 2,
    Shl "shl" 2,
    LShr "lshr" 2,
    AShr "ashr" 2,
    /// The amount is taken modulo the width. A rotation to the left is one to the right by the negated amount.
    RotR "rotr" 2,
    UMin "umin" 2,
    UMax "umax" 2,
    SMin "smin" 2,
    SMax "smax" 2,
    Abs "abs" 1,
    /// Gives the width for zero, as `ctz` does.
    Clz "clz" 1,
    Ctz "ctz" 1,
    Popcount "popcount" 1,
    ByteSwap "byte_swap" 1,
    BitReverse "bit_reverse" 1,
    /// Extends the sign of the low 8 bits over the rest of the value.
    SExt8 "sext8" 1,
    SExt16 "sext16" 1,
    ZExt "zext" 1,
    SExt "sext" 1,
    Trunc "trunc" 1,
    /// Between an integer and a float of one width. In a pattern, where no class has that width, the integer is the
    /// next wider one, whose upper bits are arbitrary.
    Bitcast "bitcast" 1,
    /// `condition, if_true, if_false`.
    Select "select" 3,

    Eq "eq" 2,
    Ne "ne" 2,
    Ult "ult" 2,
    Uge "uge" 2,
    Ugt "ugt" 2,
    Ule "ule" 2,
    Slt "slt" 2,
    Sge "sge" 2,
    Sgt "sgt" 2,
    Sle "sle" 2,
    FOeq "foeq" 2,
    FUne "fune" 2,
    FOne "fone" 2,
    FUeq "fueq" 2,
    FOlt "folt" 2,
    FUge "fuge" 2,
    FOgt "fogt" 2,
    FUle "fule" 2,
    FOle "fole" 2,
    FUgt "fugt" 2,
    FOge "foge" 2,
    FUlt "fult" 2,
    FOrd "ford" 2,
    FUno "funo" 2,
    /// Compares two-word numbers: `a_low, a_high, b_low, b_high`.
    UltWide "ult_wide" 4,
    UgeWide "uge_wide" 4,
    SltWide "slt_wide" 4,
    SgeWide "sge_wide" 4,

    /// `a_low, a_high, b_low, b_high` to `low, high`.
    AddWide "add_wide" 4,
    SubWide "sub_wide" 4,
    /// `a, b` to the `low, high` of the whole product.
    UMulWide "umul_wide" 2,
    SMulWide "smul_wide" 2,
    /// `a, b, c_low, c_high` to the `low, high` of `a * b + c`.
    UMulAddWide "umul_add_wide" 4,
    SMulAddWide "smul_add_wide" 4,
    /// `low, high, amount` to `low, high`, for an amount below two words.
    ShlWide "shl_wide" 3,
    LShrWide "lshr_wide" 3,
    AShrWide "ashr_wide" 3,
    /// A float of two words to the `low, high` words of its bits.
    Split "split" 1,
    /// `low, high` to a float of two words.
    Join "join" 2,

    /// The same bits at another type. Beyond those of its operand they are zero in a meaning, and arbitrary in a pattern.
    View "view" 1,
    /// A vector with the low bits of an integer in every lane.
    Splat "splat" 1,
    /// `vector, index` to that lane, extended with zeros. The index is a word.
    Lane "lane" 2,
    /// `vector, integer, index`.
    WithLane "with_lane" 3,
    /// `a, b, low, high`, on lanes of bytes. Each byte of the two `i64` numbers one of `a` and then of `b`.
    Shuffle "shuffle" 4,
    /// `table, indices, otherwise`, on lanes of bytes. A lane whose index is out of range comes from `otherwise`.
    Lookup "lookup" 3,
    /// As `zext`, of the upper half of the lanes.
    ZExtHigh "zext_high" 1,
    SExtHigh "sext_high" 1,
    /// Gives the sum of all lanes in the first, and zeros in the others.
    AddAcross "add_across" 1,
    UMinAcross "umin_across" 1,
    UMaxAcross "umax_across" 1,
    SMinAcross "smin_across" 1,
    SMaxAcross "smax_across" 1,


    FAdd "fadd" 2,
    FSub "fsub" 2,
    FMul "fmul" 2,
    FDiv "fdiv" 2,
    FNeg "fneg" 1,
    FAbs "fabs" 1,
    FSqrt "fsqrt" 1,
    /// `a * b + c`, rounded once.
    FMulAdd "fma" 3,
    /// Of a number and a NaN, gives the number.
    FMin "fmin" 2,
    FMax "fmax" 2,
    FFloor "floor" 1,
    FCeil "ceil" 1,
    FTrunc "round_to_zero" 1,
    /// Rounds halves away from zero.
    FRound "round" 1,
    FRoundEven "round_to_even" 1,
    /// To a wider or a narrower float.
    FConvert "fconvert" 1,
    /// Rounds towards zero. In a meaning it saturates, and a NaN gives zero.
    FloatToSigned "float_to_signed" 1,
    FloatToUnsigned "float_to_unsigned" 1,
    SignedToFloat "signed_to_float" 1,
    UnsignedToFloat "unsigned_to_float" 1,

    /// Reads a value of its type from an address. A meaning uses only this load, at any whole number of bytes.
    Load "load" 1,
    LoadU8 "load_u8" 1,
    LoadS8 "load_s8" 1,
    LoadU16 "load_u16" 1,
    LoadS16 "load_s16" 1,
    LoadU32 "load_u32" 1,
    LoadS32 "load_s32" 1,
    /// `value, address`. Stores and the operations below appear in patterns and lowerings, not in meanings.
    Store "store" 2,
    Store8 "store8" 2,
    Store16 "store16" 2,
    Store32 "store32" 2,
    /// Jumps to the rule's [`Argument::Target`](crate::Argument::Target) if its operand, a boolean, is 1.
    Branch "branch" 1,
    Trap "trap" 0,
    DebugTrap "debug_trap" 0,
    Fence "fence" 0,
    ThreadPointer "thread_pointer" 0,
    /// `thread_pointer, symbol` to the address of this thread's copy of the symbol.
    ThreadAddress "thread_address" 2,
    /// A symbol to its address, as the global offset table holds it.
    GotAddress "got_address" 1,
    /// A thread's variable to its offset from the thread pointer, as the global offset table holds it.
    GotThreadOffset "got_thread_offset" 1,
    /// The same, as the loader finds it for a library that it may load late.
DynamicThreadOffset "dynamic_thread_offset" 1,
/// For such a library: a thread's variable to the address of its words in that table, which `__tls_get_addr` takes.
GotThreadIndex "got_thread_index" 1,
/// A writable variable to its address, where data does not move with the code.
    DataAddress "data_address" 1,
    /// A function or a label to a pointer to it, where code is not addressed by the byte.
    CodeAddress "code_address" 1,
    /// `destination, source, bytes`. This and the next three are only ever libcalls.
    MemCopy "memcpy" 3,
    MemMove "memmove" 3,
    /// `destination, byte, bytes`.
    MemSet "memset" 3,
    /// `destination, bytes`.
    MemClear "memclear" 2,
}

impl Op {
    /// Whether its first two operands may be exchanged.
    #[inline]
    pub fn commutes(self) -> bool {
        use Op::*;
        self.swapped() == Some(self)
            || matches!(self, Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | UMin | UMax | SMin | SMax)
            || matches!(self, UMulWide | SMulWide | UMulAddWide | SMulAddWide | FAdd | FMul | FMulAdd)
    }

    /// Whether it is one of those that only vectors have use for.
    #[inline]
    pub fn is_of_lanes(self) -> bool {
        (Op::View..=Op::SMaxAcross).contains(&self)
    }

    /// The operation that applies this one to all the lanes of a vector.
    pub fn across(self) -> Option<Op> {
        use Op::*;
        Some(match self {
            Add => AddAcross,
            UMin => UMinAcross,
            UMax => UMaxAcross,
            SMin => SMinAcross,
            SMax => SMaxAcross,
            _ => return None,
        })
    }

    /// Whether its last operand is a symbol that only the linker sees, and that is never in a register.
    #[inline]
    pub fn names_symbol(self) -> bool {
        (Op::ThreadAddress..=Op::CodeAddress).contains(&self)
    }

    #[inline]
    pub fn is_comparison(self) -> bool {
        (Op::Eq..=Op::SgeWide).contains(&self)
    }

    /// The comparison that gives the opposite answer.
    #[inline]
    pub fn inverse(self) -> Option<Op> {
        // Each is declared beside its inverse.
        self.is_comparison().then(|| Op::ALL[Op::Eq as usize + ((self as usize - Op::Eq as usize) ^ 1)])
    }

    /// The comparison that gives the same answer with its two operands exchanged.
    #[inline]
    pub fn swapped(self) -> Option<Op> {
        use Op::*;
        Some(match self {
            Eq | Ne | FOeq | FUne | FOne | FUeq | FOrd | FUno => self,
            Ult => Ugt,
            Ugt => Ult,
            Ule => Uge,
            Uge => Ule,
            Slt => Sgt,
            Sgt => Slt,
            Sle => Sge,
            Sge => Sle,
            FOlt => FOgt,
            FOgt => FOlt,
            FOle => FOge,
            FOge => FOle,
            FUlt => FUgt,
            FUgt => FUlt,
            FUle => FUge,
            FUge => FUle,
            _ => return None,
        })
    }

    /// Whether it gives a low and a high word. In an [`Expr`](crate::Expr) they are one value of twice the width;
    /// elsewhere its type is that of each word.
    #[inline]
    pub fn has_two_results(self) -> bool {
        (Op::AddWide..=Op::Split).contains(&self)
    }

    #[inline]
    pub fn is_load(self) -> bool {
        (Op::Load..=Op::LoadS32).contains(&self)
    }

    #[inline]
    pub fn is_store(self) -> bool {
        (Op::Store..=Op::Store32).contains(&self)
    }

    /// How many bytes a load or store of a value of type `ty` touches.
    #[inline]
    pub fn access_bytes(self, ty: Type) -> u32 {
        match self {
            Op::LoadU8 | Op::LoadS8 | Op::Store8 => 1,
            Op::LoadU16 | Op::LoadS16 | Op::Store16 => 2,
            Op::LoadU32 | Op::LoadS32 | Op::Store32 => 4,
            _ => ty.bytes(),
        }
    }
}
