//! The built-in kinds of record, and the fields of each.

macro_rules! kinds {
    ($($kind:ident $arguments:literal $fields:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Kind::$kind,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Kind::$kind => stringify!($kind),)*
                }
            }

            /// The number of leading fields that its arguments set, and all its fields.
            fn shape(self) -> (usize, &'static str) {
                match self {
                    $(Kind::$kind => ($arguments, $fields),)*
                }
            }
        }
    };
}

// `[]` marks a field with a key, and `?` one that may depend on features.
kinds! {
    Target 0 "name data_layout big_endian encoding_unit code_alignment? triple[] abi[] \
              atomic_bits? interrupt[]? long_calls? unsupported[]? harmless? macros",
    CodeMemory 0 "space unit_bits data_origin section pointer",
    Feature 2 "name implies parts",
    Cpu 2 "name features",
    Tuning 0 "taken_branch misaligned_access unroll_count unroll_threshold unroll_always_below unroll_live_out_limit",
    Pipeline 0 "cpus issue_width units[] timing[] late[] not_forwarded finishes_in_order overtaking issues_first \
        issues_alone taken_branch unroll_threshold unroll_count",
    Register 2 "number bits name aliases parts constant resting cost_per_use dwarf",
    RegisterClass 1 "type members order? waived? names clears_rest",
    Frame 0 "stack_pointer link_register program_counter frame_pointer frame_pointer_offset base_pointer reserved? \
             veneer_clobbers",
    Immediate 1 "type min max multiple_of nonzero unsigned pc_relative bias align relocations names field_bits \
                 decode valid region_bits",
    Instruction 0 "cycles? alignment intrinsic routine covers delay_slots result_delay skips runs_at timing assembler_only",
    AddressMode 0 "address syntax",
    TableFormat 0 "entry_bytes inline align base signed bias shift",
    Condition 2 "number holds name aliases",
    Bank 0 "lists descending",
    CallingConvention 0 "callee_saved preserved_bits stack_alignment slot_bytes home_bytes returns_address \
                         result_registers variadic va_list banks packs_aggregates",
    AttributeGuard 1 "attributes entry label tail_call_registers signing signing_rule signing_letter \
                      signs_leaves transfer clears? stack_bytes symbol_prefix handler_return vector_section",
    Libcall 0 "convention arguments results result test test_type alignment",
    Modifier 1 "syntax",
    Relocation 1 "number name modifier value relaxable low_part completes parts bits leb128 adds at_field fills got origin absent \
                  absolute becomes",
    AbiChoice 0 "flags tag zero_with byte otherwise value[] warns",
    Elf 0 "machine flags? rela code_address_bits mapping_symbols maps_lone_data absolute[] relative[] thread_offset \
           symbol_alias[] referenced routine_walkers global_pointer runtime_features routine[]? long_double complex_members? complex_words \
           eh_frame unwind_index unwind_overflow unwind_relocations unwind_routines unwind_directives unwind_handler_directives unwind_finish \
           unwind_add unwind_subtract unwind_add_far unwind_from_register unwind_pop_mask[] unwind_pop_run[]",
    Relaxation 0 "marker align difference[]",
    Attributes 0 "section section_type vendor directive tag[]? compiler_tags names",
    Assembly 0 "comment header? function_header? immediate_prefix memory_operand constraint[]? operand_modifier[] fills_slots around_inline \
                directive[] extension[] pseudo[]? lengthens_branches size_suffix[] enter_features? leave_features? \
                substitute[]? adds_prefixes aligns_data optional[] section_flag[]",
}

pub struct FieldShape {
    pub name: &'static str,
    pub keyed: bool,
    pub conditional: bool,
}

impl Kind {
    pub fn fields(self) -> impl Iterator<Item = FieldShape> {
        self.shape().1.split_ascii_whitespace().map(|field| FieldShape {
            name: field.trim_end_matches(['[', ']', '?']),
            keyed: field.contains('['),
            conditional: field.ends_with('?'),
        })
    }

    pub fn argument_count(self) -> usize {
        self.shape().0
    }

    /// The most records of this kind that the tables can hold.
    pub fn limit(self) -> usize {
        match self {
            Kind::Target
            | Kind::CodeMemory
            | Kind::Frame
            | Kind::Elf
            | Kind::Relaxation
            | Kind::Attributes
            | Kind::Assembly => 1,
            Kind::Feature | Kind::Register => 128,
            Kind::RegisterClass | Kind::CallingConvention | Kind::Condition | Kind::Modifier | Kind::Relocation => 255,
            _ => u16::MAX.into(),
        }
    }

    /// Whether a record is read only where it is used, so that it may still be made while the tables are built.
    pub fn is_on_demand(self) -> bool {
        matches!(self, Kind::Immediate | Kind::AddressMode | Kind::TableFormat | Kind::Bank | Kind::Libcall)
    }

    pub fn takes_requirements(self) -> bool {
        use Kind::*;
        matches!(self, Instruction | RegisterClass | CallingConvention | Tuning | Relaxation | AttributeGuard)
    }
}
