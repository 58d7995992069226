//! What each construct puts in the tables.

use tdl_tables::*;

fn target(lines: &str) -> &'static Target {
    super::extended(lines).unwrap_or_else(|mistakes| panic!("{mistakes}"))
}

fn last(target: &Target) -> &'static Instruction {
    target.instructions.last().unwrap()
}

fn encode(form: &Form, operands: &[i64]) -> u128 {
    let Body::Encoded(encoding) = form.body else { panic!("a sequence") };
    encoding.bits(operands)
}

#[test]
fn features_imply_through_chains() {
    assert_eq!(target("").features[2].implies, Features(0b011));
}

#[test]
fn extend_adds_forms_smallest_first_and_overrides_fields() {
    let add = &target(
        r#"class Short<code> { form "a {d}, {m}" where Low(d, m), d == n requires Wide = code ++ d ++ m; }
           extend Add : Short<0b11> { cycles = 2; cycles when Wider = 3; }"#,
    )
    .instructions[0];
    let short = &add.forms[0];
    assert_eq!((short.bytes, short.ties, short.requires.all), (1, &[(0, 1)][..], Features(1)));
    assert_eq!(short.accepts, [Accepts::Registers(RegSet(0xff)); 3]);
    assert_eq!(encode(short, &[5, 5, 2]), 0b1110_1010);
    assert_eq!(add.cycles.iter().map(|cycles| cycles.value).collect::<Vec<_>>(), [3, 2]);
}

#[test]
fn slices_scatter_an_immediate_and_expressions_compute_fields() {
    let form = &last(target(
        r#"def X : Instruction<SImm<8, 2> imm> {
             meaning { opaque; }
             form "x {imm}" = 0b101 ++ imm[8, 4:1, 7:5] ++ (imm <s 0) ++ (imm + 1)[3:0];
           }"#,
    ))
    .forms[0];
    assert_eq!(encode(form, &[0b1010_0110]), 0b1010_0011_1010_0111);
    assert_eq!(encode(form, &[-256]), 0b1011_0000_0001_0001);
}

#[test]
fn an_address_mode_is_spliced_into_operands_meaning_and_syntax() {
    let load = last(target(
        r#"def Post : AddressMode<inout GPR base, UImm<4> step> {
             address = base; syntax = "[{base}]{step?, {step}}"; meaning { base = base + step; } let bits = base ++ step;
           }
           def Load : Instruction<out GPR t, Post a> { meaning { t = mem[a]; } form "ld{?s} \{{t}\}, {a}" = 0x3 ++ t ++ a.bits; }"#,
    ));
    let (base, step) = (Expr::Operand(Type::I32, 2), Expr::Operand(Type::I32, 3));
    assert_eq!(load.meaning[0], Statement::SetOperand(0, Expr::Apply(Type::I32, Op::Load, vec![base].leak())));
    assert_eq!(load.meaning[1], Statement::SetOperand(1, Expr::Apply(Type::I32, Op::Add, vec![base, step].leak())));
    assert_eq!(load.forms[0].ties, [(1, 2)]);
    assert_eq!(encode(&load.forms[0], &[1, 2, 2, 4]), 0x3124);
    let Body::Encoded(Encoding { syntax, .. }) = load.forms[0].body else { panic!("a sequence") };
    use Piece::{Operand, Predicate, Text, UnlessZero};
    let optional = UnlessZero(3, &[Text(", "), Operand(3)]);
    assert_eq!(
        syntax,
        [Text("ld"), Predicate("s"), Text(" {"), Operand(0), Text("}, ["), Operand(2), Text("]"), optional]
    );
}

#[test]
fn a_decoder_is_inverted_with_the_smallest_field_for_each_value() {
    let target = target(
        r#"def Rotated : Immediate { field_bits = 4; decode = |f| rotr(zext<i32>(f[1:0]), zext(f[3:2])); valid = |f| f != 0; }
           def X : Instruction<out GPR d, Rotated imm> { meaning { d = imm; } form "x {d}, {imm}" = d ++ imm; }"#,
    );
    let Accepts::Immediate(id) = last(target).forms[0].accepts[1] else { panic!("not an immediate") };
    let fields = [1, 0, i32::MIN.into(), 4].map(|value| target[id].encode(value));
    assert_eq!(fields, [Some(0b0001), Some(0b0100), Some(0b0101), None]);
}

#[test]
fn a_sequence_form_writes_its_outputs_and_sums_its_steps() {
    let form = &last(target(
        "def AddImm : Instruction<early out GPR d, GPR n, i32 imm> {
           meaning { d = n + imm; }
           form { d = Mov(imm); d = Add(n, d); }
         }",
    ))
    .forms[0];
    let Body::Sequence(steps) = form.body else { panic!("not a sequence") };
    assert_eq!(steps[0].arguments, [0, 2].map(Argument::Variable));
    assert_eq!(steps[1].arguments, [0, 1, 0].map(Argument::Variable));
    assert_eq!((form.bytes, form.accepts[2]), (4, Accepts::Any));
}

#[test]
fn nested_steps_run_arguments_first_through_temporaries() {
    let rule = &target("rule<i32 a> a * 3 when minsize => Add(Add(a, a), a);").rules[0];
    assert_eq!(rule.steps[0].arguments, [1, 0, 0].map(Argument::Variable));
    assert_eq!(rule.steps[1].arguments, [2, 1, 0].map(Argument::Variable));
    assert_eq!((rule.gives, rule.goals), (Gives::Value(2), &[Goal::MinSize][..]));
}

#[test]
fn a_later_lowering_comes_first() {
    let target =
        target(r#"libcall mul(i32) => "early"; requires Wide { libcall mul(i32) => "late" { results = 2; } }"#);
    let How::Call(first) = target.lowerings[0].how else { panic!("not a call") };
    assert_eq!((first.name, first.results, target.lowerings[0].requires.all), ("late", 2, Features(1)));
}

#[test]
fn a_conditional_order_comes_before_the_plain_one() {
    let orders = target("extend GPR { order when minsize = [r7..r4]; waived when minsize = r4; }").classes[0].orders;
    assert_eq!((orders[0].registers, orders[0].waived), (&[7, 6, 5, 4].map(Reg)[..], RegSet(1 << 4)));
    assert_eq!(orders[1].registers.len(), 13);
}
