//! How each type of the tables is baked. The patterns are exhaustive, so a new field or variant is a compile error
//! here until its name is added.

use crate::bake::{Bake, Statics};
use std::fmt::Write;
use tdl_tables::*;

/// Writes a constructor with the fields that are in scope under these names.
macro_rules! construct {
    ($statics:ident, $out:ident, $path:expr, $(($($item:ident)*))? $({$($field:ident)*})?) => {{
        $out.push_str($path);
        $(
            $out.push('(');
            $($item.bake($statics, $out); $out.push(',');)*
            $out.push(')');
        )?
        $(
            $out.push('{');
            $($out.push_str(concat!(stringify!($field), ":")); $field.bake($statics, $out); $out.push(',');)*
            $out.push('}');
        )?
    }};
}

macro_rules! implement {
    ($name:ident, |$value:ident, $statics:ident, $out:ident| $body:expr) => {
        impl Bake for $name {
            fn type_name() -> String {
                stringify!($name).into()
            }

            fn bake(&self, $statics: &mut Statics, $out: &mut String) {
                let $value = self;
                $body
            }
        }
    };
}

macro_rules! structs {
    ($($name:ident $(($($item:ident)*))? $({$($field:ident)*})?;)*) => {$(
        implement!($name, |value, statics, out| {
            let $name $(($($item),*))? $({$($field),*})? = value;
            construct!(statics, out, stringify!($name), $(($($item)*))? $({$($field)*})?)
        });
    )*};
}

macro_rules! enums {
    ($($name:ident: $($variant:ident $(($($item:ident)*))? $({$($field:ident)*})?)|*;)*) => {$(
        implement!($name, |value, statics, out| match value {$(
            $name::$variant $(($($item),*))? $({$($field),*})? => {
                let path = concat!(stringify!($name), "::", stringify!($variant));
                construct!(statics, out, path, $(($($item)*))? $({$($field)*})?)
            }
        )*});
    )*};
}

macro_rules! plain_enums {
    ($($name:ident)*) => {$(
        implement!($name, |value, _statics, out| {
            let _ = write!(out, "{}::{value:?}", stringify!($name));
        });
    )*};
}

plain_enums!(Use Op Goal ArgumentKind TableBase Absent);

// These are packed, so their fields cannot be borrowed.
implement!(RegSet, |value, statics, out| {
    let RegSet(bits) = *value;
    construct!(statics, out, "RegSet", (bits))
});

implement!(Features, |value, statics, out| {
    let Features(bits) = *value;
    construct!(statics, out, "Features", (bits))
});

structs! {
    Reg(index); ClassId(index); ConventionId(index); ImmediateId(index); ConditionId(index); InstructionId(index);
    ModifierId(index); RelocationId(index);

    Target {
        firmware
        name data_layout word_bits big_endian encoding_unit code_alignment code_memory features cpus triples abis tunings pipelines registers
        classes frame conventions immediates conditions instructions prefixes rules lowerings modifiers relocations elf
        assembly
    };
    Origin { file line };
    Firmware { intrinsics atomic_bits handlers guards long_calls unsupported harmless macros };
    Guard {
        attributes requires entry label tail_call_registers signing signing_rule signing_letter signs_leaves transfer clears stack_bytes symbol_prefix handler_return vector_section
    };
    IntrinsicRule { name origin requires goals parameters guard steps results values };

    Requires { all none };
    Feature { name implies parts };
    Cpu { name features };
    Triple { pattern cpu features };
    Tuning { taken_branch misaligned_access unroll_count unroll_threshold unroll_always_below unroll_live_out_limit };

    Register { name aliases number bits parts units overlaps constant resting cost_per_use dwarf };
    RegisterClass { name ty members names clears_rest orders requires };
    Order { requires goals registers waived };
    Frame {
        stack_pointer link_register program_counter frame_pointer frame_pointer_offset base_pointer reserved
        veneer_clobbers
    };

    Convention {
        name requires callee_saved preserved_bits stack_alignment slot_bytes home_bytes banks arguments results returns_address variadic
        va_list result_registers packs_aggregates
    };
    Bank { name lists descending };
    Pipeline {
        name cpus issue_width units classes late not_forwarded finishes_in_order overtaking issues_first issues_alone
        taken_branch unroll_threshold unroll_count
    };
    ClassTiming { latency unit busy starts_cycle ends_cycle in_order };
    StackStep { bytes gap reversed };
    MemoryTwin { instruction input output bytes base offset };
    CodeMemory { space unit_bits data_origin section pointer };
    Pass { test action };
    Test { kinds min_bytes max_bytes min_alignment unnamed contents };
    Contents { min_members min_member_bytes max_member_bytes of_floats of_vectors odd_lanes structure };

    Instruction {
        name origin operands meaning forms cycles alignment intrinsic delay_slots result_delay skips runs_at timing uses stack in_memory reads writes effects role commutes flag_setter
        predicable routine
    };
    Effects { loads stores jumps opaque };
    Operand { name kind };
    Form { origin requires accepts ties guard clobbers bytes body table assembler_only };
    Encoding { syntax aliases fixed fields };
    Field { value from width at };
    Immediate { name min max multiple_of nonzero table pc_relative region_bits relocations names unsigned };
    PcRelative { bias align };
    TableFormat { entry_bytes inline align base signed bias shift };
    Condition { name aliases number holds inverse reads };
    Prefix { instruction covers };

    Access { store bytes signed value second base offset index update };
    Index { register shift signed };
    Update { result before };
    Multiple { store list base below update };
    Group { store registers size returns zeroes };
    Copied { to from };
    FlagSetter { instruction zero_tests same_as };

    Rule { origin requires goals pattern guard steps gives };
    Step { instruction arguments };
    Lowering { origin requires goals signature needs how };
    Signature { op result operand };
    Libcall { name convention arguments results result test test_bits alignment };

    Relocation { name number modifier value relaxable low_part completes parts application };
    Application { datum adds at_field fills got origin absent absolute becomes };
    Linking { abi_choices symbol_aliases global_pointer runtime_features routines referenced routine_walkers long_double_bits complex_member_bits complex_word_bytes };
    AbiChoice { stated_by values warns };
    Elf { machine flags rela code_address_bits mapping_symbols maps_lone_data absolute relative thread_offset relaxation attributes eh_frame unwind_index linking };
    UnwindIndex {
        section section_type overflow_section relocation marker short_routine long_routine finish add subtract add_far
        from_register pop_masks pop_runs start_directive opcodes_directive cannot_directive end_directive handler_directives
    };
    Relaxation { requires marker align differences };
    Attributes { section section_type vendor directive tags compiler_tags names };
    Assembly { comment header function_header enter_features leave_features immediate_prefix memory_operand constraints operand_modifiers fills_slots around_inline directives extensions pseudos substitutes adds_prefixes aligns_data optional section_flags lengthens_branches size_suffixes };
    Constraint { code requires kind };
}

enums! {
    Action: SkipToEven(a) | Consecutive(a) | BackFill(a) | Split(a) | Close(a) | Fixed(a) | Indirect | Members | Stack
        | Lanes | EachLane | Aligned(a) | Widen(a) | Fill(a);
    Directive: Set(a) | Cpu | Features | Push | Pop | FunctionAlias | Bits(a) | UnwindSave | UnwindReserve
        | UnwindBase | Unwind;
    VaList: Pointer(a) | Fields(a);
    VaField: Stack | SaveEnd(a) | SaveOffset(a);

    Expr: Constant(a b) | Operand(a b) | Register(a b) | Here(a) | Next(a) | Apply(a b c);
    Statement: SetOperand(a b) | SetRegister(a b) | Store { address value } | LoadList { list address }
        | StoreList { list address } | Jump(a) | If(a b) | Trap | Opaque;

    OperandKind: Input(a) | Output(a) | EarlyOutput(a) | Immediate(a) | Literal(a) | Label | Callee | Table | Condition
        | List(a);
    Accepts: Registers(a) | Immediate(a) | Any;
    Body: Encoded(a) | Sequence(a);
    Piece: Text(a) | Operand(a) | Computed(a) | Predicate(a) | UnlessZero(a b);

    Role: Other | Nop | Push | Pop | Copy { to from } | Constant { to value } | AddImmediate { to from amount subtracts }
        | Add { to left right } | Compare { left right } | Access(a) | Multiple(a) | Jump { target }
        | Branch { target inverse } | Call { target } | TailCall { target } | JumpIndirect { target }
        | CallIndirect { target } | SecondCall { target link } | Return | Dispatch { index table }
        | LoopEnd { counter wraps } | LoopStart { counter count end }
        | Group(a) | CopyPair(a b) | ReadRegister { register } | WriteRegister { register };
    GroupSize: Fixed(a) | Operand(a);
    Inverse: None | Condition(a) | Instruction(a);
    Shift: Fixed(a) | Operand(a);
    Base: Operand(a) | Fixed(a);

    Gives: Nothing | Value(a) | Pair(a b) | Condition(a);
    Pattern: Value(a b) | Constant(a b) | Immediate(a) | Symbol { variable align } | Condition(a) | Node(a b c);
    Argument: Variable(a) | Part { variable low bits } | Register(a) | Immediate(a) | Modified(a b) | Condition(a) | Inverted(a) | Target;
    How: Rewrite(a) | Call(a);
    Parameter: Value(a b) | Constant(a) | Number(a) | Name(a);
    Handler: Ordinary | ReturnsBy(a);

    DatumWidth: Bits(a) | Leb128;
    AbiStatement: Flags(a) | Tag { tag zero_with } | Byte { section offset otherwise };
    AttributeValue: Number(a) | Text(a) | Parts(a) | ModuleFlag(a b);
    ConstraintKind: Registers(a) | Immediate(a) | Memory | Symbol;
    OperandModifier: As(a) | Word(a) | WordAs(a b) | Bare | Computed(a) | IfConstant;
}

// Types are the commonest value by far, and a constant's name is less work for rustc than its fields.
implement!(Type, |value, statics, out| {
    let Type { bits, float, lanes } = value;
    if matches!(*value, Type::I1 | Type::I8 | Type::I16 | Type::I32 | Type::I64 | Type::F32 | Type::F64) {
        let _ = write!(out, "Type::{}{bits}", if *float { 'F' } else { 'I' });
    } else {
        construct!(statics, out, "Type", { bits float lanes })
    }
});

impl<T: Bake> Bake for When<T> {
    fn type_name() -> String {
        format!("When<{}>", T::type_name())
    }

    fn bake(&self, statics: &mut Statics, out: &mut String) {
        let When { requires, value } = self;
        construct!(statics, out, "When", { requires value })
    }
}
