//! What valid IR reads as.

use tdlc_ir::*;

const CURRENT: &str = include_str!("inputs/current.ll");
const TYPED_POINTERS: &str = include_str!("inputs/typed-pointers.ll");

fn read(text: &str) -> Module<'_> {
    Module::read(text.as_bytes()).unwrap()
}

fn id(module: &Module, name: &str) -> GlobalId {
    module.find_global(name.as_bytes()).unwrap()
}

fn body(module: &Module, name: &str) -> Body {
    module.read_body(id(module, name)).unwrap()
}

fn initializer(module: &Module, name: &str) -> ConstantId {
    match module[id(module, name)].kind {
        GlobalKind::Variable(Variable { initializer: Some(value), .. }) | GlobalKind::Alias(value) => value,
        _ => panic!("{name} has no initialiser"),
    }
}

fn fold(module: &Module, name: &str) -> Option<Folded> {
    module.constants.fold(&module.types, initializer(module, name))
}

fn calls(body: &Body) -> Vec<&Call> {
    let opcodes = body.instructions(BlockId(0)).map(|id| body[id].opcode);
    opcodes.filter_map(|opcode| if let Opcode::Call(call) = opcode { Some(body.call(call)) } else { None }).collect()
}

#[test]
fn printed_text_reads_back_the_same() {
    for text in [CURRENT, TYPED_POINTERS] {
        let printed = read(text).print().unwrap();
        assert_eq!(read(&printed).print().unwrap(), printed);
    }
}

#[test]
fn instructions_keep_their_flags_and_gain_default_alignments() {
    let module = read(CURRENT);
    let expected = r#"b0:
  %v0 = alloca { i8, <{ i8, i32 }>, [2 x i64] }, i32 1, align 8
  %v1 = alloca i8, i32 %a1, align 16
  %v2 = getelementptr inbounds nuw { i8, <{ i8, i32 }>, [2 x i64] }, ptr %v0, i32 -1, i32 2, i32 %a1
  %v3 = load volatile i64, ptr %v2, align 8
  store atomic i32 %a1, ptr %v1 syncscope("singlethread") release, align 4
  %v5 = atomicrmw volatile nand ptr %a0, i32 1 seq_cst, align 4
  %v6 = cmpxchg weak ptr %a0, i32 %v5, i32 2 acq_rel monotonic, align 4
  %v7 = extractvalue { i32, i1 } %v6, 1
  %v8 = insertvalue { i32, [1 x i1] } poison, i1 %v7, 1, 0
  fence acquire
  ret void
}
"#;
    assert_eq!(module.print_body(&body(&module, "memory")).split_once('\n').unwrap().1, expected);
}

#[test]
fn encodings_and_line_endings_do_not_matter() {
    let expected = read(CURRENT).print().unwrap();
    let marked = format!("\u{feff}{}", CURRENT.replace('\n', "\r\n"));
    let variants: [Vec<u8>; 5] = [
        CURRENT.replace('\n', "\r").into(),
        CURRENT.trim_end().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ];
    for bytes in variants {
        let text = decode_text(&bytes);
        assert_eq!(Module::read(&text).unwrap().print().unwrap(), expected);
        assert_eq!(target_triple(&text).as_deref(), Some("thumbv7m-unknown-none-eabi"));
    }
}

#[test]
fn the_layout_decides_sizes_and_offsets() {
    let text = "@s = external global { i8, ptr, i24, i64 }";
    for (layout, offsets, size) in [("", [8, 16, 20], 32), ("E-p:16:8-i16:8-i32:16-i64:16", [1, 4, 8], 16)] {
        let module = Module::read_with_layout(text.as_bytes(), layout).unwrap();
        let (types, ty) = (&module.types, module.globals[0].value_type);
        assert_eq!(([1, 2, 3].map(|index| types.member(ty, index).1), types.size(ty)), (offsets, size));
        assert_eq!(types.layout().big_endian, layout.starts_with('E'));
        assert_eq!(types.store_size(types.member(ty, 2).0), 3);
    }
}

#[test]
fn numbers_have_their_exact_bits() {
    let cases = [
        ("i7 -1", Constant::Integer(127)),
        ("i64 -9223372036854775808", Constant::Integer(1 << 63)),
        ("i16 u0xBEEF", Constant::Integer(0xbeef)),
        ("i65 -2", Constant::WideInteger(&[u64::MAX - 1, 1])),
        ("i128 18446744073709551616", Constant::WideInteger(&[0, 1])),
        ("i65 zeroinitializer", Constant::WideInteger(&[0, 0])),
        ("half -2.0", Constant::Float(0xc000)),
        ("half 0x3E70000000000000", Constant::Float(1)),
        ("bfloat 0xR3F80", Constant::Float(0x3f80)),
        ("float 0x36A0000000000000", Constant::Float(1)),
        ("float 0x47EFFFFFE0000000", Constant::Float(f32::MAX.to_bits().into())),
        ("float 0x7FF0000020000000", Constant::Float(0x7f80_0001)),
        ("double 1.000000e-01", Constant::Float(0.1f64.to_bits().into())),
        ("fp128 0xL00000000000000013FFF000000000000", Constant::Float(0x3fff << 112 | 1)),
        ("[2 x i16] [i16 258, i16 -1]", Constant::Packed(Packed { bytes: &[2, 1, 255, 255], element_bytes: 2 })),
        ("[1000000000 x i32] zeroinitializer", Constant::Zero),
    ];
    for (literal, expected) in cases {
        let text = format!("@g = global {literal}");
        let module = read(&text);
        assert_eq!(module.constants.get(initializer(&module, "g")), expected, "{literal}");
    }
}

#[test]
fn constants_fold_to_what_a_relocation_can_express() {
    let module = read(CURRENT);
    let symbol = Symbol::Global(id(&module, "record"));
    assert_eq!(fold(&module, "field"), Some(Folded::Address { symbol, offset: 16 }));
    let [plus, minus] = [0, 1].map(|index| Symbol::Block(BlockAddressId(index)));
    assert_eq!(fold(&module, "distance"), Some(Folded::Difference { plus, minus, offset: 0 }));
    assert_eq!(body(&module, "flow").address_taken, [(BlockAddressId(0), BlockId(6)), (BlockAddressId(1), BlockId(1))]);
    assert_eq!(fold(&read(TYPED_POINTERS), "chosen"), Some(Folded::Integer(12)));
    assert_eq!(fold(&read("@g = global i64 xor (i64 ptrtoint (ptr @g to i64), i64 4)"), "g"), None);
}

#[test]
fn an_address_is_a_sum_of_steps() {
    let body = body(&read(CURRENT), "memory");
    let Opcode::GetElementPtr { source } = body[InstructionId(2)].opcode else { panic!() };
    let steps: Vec<_> = body.address_steps(source, &body.operands(InstructionId(2))[1..]).collect();
    let scaled = AddressStep::Scaled { index: Value::Argument(1), stride: 8 };
    assert_eq!(steps, [AddressStep::Offset(-24), AddressStep::Offset(8), scaled]);
}

#[test]
fn flow_hints_and_attributes_are_kept() {
    let module = read(CURRENT);
    let body = body(&module, "flow");
    assert_eq!(body.reverse_post_order(), [0, 1, 2, 3, 6].map(BlockId));
    assert_eq!(body.predecessors(BlockId(6)), [2, 2, 3].map(BlockId));
    let latch = body.terminator(BlockId(1));
    assert_eq!(body.branch_weights(latch), Some(&[2000, u32::MAX][..]));
    assert_eq!(body.loop_hints(latch), LoopHints { unroll: Some(Unroll::Count(4)), no_runtime_unroll: true });
    let attributes = &module[body.function].function().unwrap().attributes;
    assert_eq!((attributes.flags, attributes.stack_align), (FunctionFlags::MINSIZE | FunctionFlags::UWTABLE, Some(8)));
    assert_eq!((attributes.string("frame-pointer"), attributes.string("lone")), (Some("all"), Some("")));
    assert_eq!(module.flag("wchar_size"), Some(&MetadataValue::Integer(4)));
    assert!(module.find_global(b"odd name\n").is_some());
}

#[test]
fn a_call_takes_on_what_its_callee_declares() {
    let body = body(&read(CURRENT), "calls");
    let calls = calls(&body);
    assert_eq!((calls[0].fixed_arguments, calls[0].variadic, calls[0].flags), (1, true, FunctionFlags::COLD));
    assert!(body.argument_attributes(calls[0], 1).sign_extend);
    assert!(calls[1].result.zero_extend && body.argument_attributes(calls[1], 0).zero_extend);
    assert_eq!(calls[2].callee, Callee::Indirect(Value::Argument(0)));
    assert!(matches!(calls[3].callee, Callee::Intrinsic(Intrinsic::SAddWithOverflow, _)));
}

#[test]
fn debug_information_makes_no_instructions() {
    let as_records = TYPED_POINTERS
        .replace("call void @llvm.dbg.declare(metadata", "#dbg_declare(")
        .replace("tail call void @llvm.dbg.value(", "#dbg_value(")
        .replace("), !dbg !2", ", !2)");
    for text in [TYPED_POINTERS, &as_records] {
        let module = read(text);
        let body = body(&module, "next");
        assert_eq!(body.instruction_count(), 8);
        assert_eq!(calls(&body)[2].callee, Callee::Direct(id(&module, "unprototyped")));
        let [declare] = body.debug_declares[..] else { panic!() };
        assert_eq!(declare.address, Value::Instruction(InstructionId(0)));
        assert_eq!(declare.location, body[InstructionId(6)].debug_location);
        let expression = module.metadata(declare.expression).unwrap();
        assert!(expression.values().eq(&[MetadataValue::Word("DW_OP_plus_uconst"), MetadataValue::Integer(4)]));
        let scope = module.metadata(declare.variable).unwrap().field("scope").unwrap().node().unwrap();
        let scope = module.metadata(scope).unwrap();
        assert_eq!((scope.kind, scope.field("name").unwrap().string()), ("DISubprogram", Some(&b"next"[..])));
        assert_eq!(scope.field("flags"), Some(&MetadataValue::Word("DIFlagPrototyped | DIFlagAllCallsDescribed")));
    }
}
