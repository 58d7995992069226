//! What is derived from meanings, on a small made-up machine.

use std::path::Path;
use tdl_language::Source;
use tdl_language::derive::{show_instruction, show_rule};
use tdl_tables::Target;
use tdl_tools::{Trial, obligations};

const MACHINE: &str = r#"
tdl 1;
let word = i32;
let boolean = i32;
let integer_types = [i32];
let float_types = [];
include "prelude/prelude.tdl";

def Plain : Cpu<"plain">;
def toy : Target { data_layout = "e-p:32:32"; encoding_unit = 1; code_alignment = 1; triple["toy-*"] = Plain; }
foreach n in 0..8 { def r{n} : Register<n>; }
def R : RegisterClass<i32> { members = [r0..r7]; order = [r0..r5]; }
def frame : Frame { stack_pointer = r7; link_register = r6; frame_pointer = r5; base_pointer = r4; }
def Core : Bank { lists = [(i32, [r0..r3])]; }
def Calls : CallingConvention {
  callee_saved = [r4..r6];
  stack_alignment = 4;
  va_list = Core;
  argument _ => consecutive(Core), stack;
  result _ => consecutive(Core);
}
def elf : Elf { machine = 0; }
def assembly : Assembly { comment = ";"; memory_operand = "[{}]"; }

foreach flag in ["N", "Z", "C", "V"] { def {flag} : Flag; }
foreach (number, (name, inverse, holds)) in enumerate([
  ("EQ", "NE", |_| Z), ("HS", "LO", |_| C), ("HI", "LS", |_| C && !Z), ("GE", "LT", |_| N == V),
  ("GT", "LE", |_| !Z && N == V), ("MI", "PL", |_| N)
]) {
  def {name} : Condition<(2 * number), (holds(0))>;
  def {inverse} : Condition<(2 * number + 1), (!holds(0))>;
}

fn add_with_carry(a, b, carry) {
  let sum = zext<i33>(a) + zext<i33>(b) + carry;
  let r = sum[31:0];
  N = r[31]; Z = r == 0; C = sum[32]; V = ((a ^ r) & (b ^ r))[31];
  r
}
def Near : SImm<8> { pc_relative = true; }
"#;

fn read(name: &str) -> Result<Source, String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../targets").join(name);
    let text = std::fs::read_to_string(path).map_err(|error| error.to_string())?;
    Ok(Source { path: name.into(), name: name.into(), text })
}

fn load(root: Source) -> &'static Target {
    let mut find = |from: &Source, name: &str| {
        read(&Path::new(&from.path).with_file_name(name).to_string_lossy()).or_else(|_| read(name))
    };
    tdl_language::load(root, &mut find).unwrap_or_else(|diagnostics| panic!("{diagnostics}"))
}

fn machine(text: &str) -> &'static Target {
    load(Source { path: "toy.tdl".into(), name: "toy.tdl".into(), text: format!("{MACHINE}{text}") })
}

fn instruction(name: &str, operands: &str, meaning: &str) -> String {
    let names = operands.split(", ").filter_map(|operand| Some(operand.rsplit_once(' ')?.1));
    let syntax: String = names.clone().map(|operand| format!(" {{{operand}}}")).collect();
    let bits: String = names.map(|operand| format!(" ++ {operand}[7:0]")).collect();
    format!("def {name} : Instruction<{operands}> {{ meaning {{ {meaning} }} form \"op{syntax}\" = 0x00{bits}; }}\n")
}

/// The rules of one instruction, without their steps. Each is checked against the meaning.
fn patterns(operands: &str, meaning: &str) -> Vec<String> {
    let target = machine(&instruction("It", operands, meaning));
    let shown = target.rules.iter().zip(obligations(target, 0)).map(|(rule, obligation)| {
        let line = show_rule(target, rule);
        assert_eq!(obligation.sample(600), Trial::Holds, "{line}");
        let (pattern, rest) = line.split_once(" => ").unwrap();
        rest.split_once(" -> ")
            .filter(|(_, gives)| !gives.starts_with('v'))
            .map_or(pattern.into(), |(_, condition)| format!("{pattern} -> {condition}"))
    });
    shown.collect()
}

fn facts(instructions: &[(&str, &str, &str)]) -> Vec<String> {
    let text: String =
        instructions.iter().map(|&(name, operands, meaning)| instruction(name, operands, meaning)).collect();
    let target = machine(&text);
    target.instructions.iter().map(|each| show_instruction(target, each)).collect()
}

#[test]
fn formulas_become_canonical_patterns() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("out R d, R n, UImm<8> k", "d = n - k;", &["add(v1, [sub(0, #2)])"]),
        ("out R d, R n, UImm<8> k", "d = ~k & n;", &["and(v1, [xor(#2, -1)])"]),
        ("out R d, R n, R m", "d = add_with_carry(n, ~m, 1);", &["sub(v1, v2)"]),
        ("out R d, R n", "d = zext(n[15:8]);", &["and(lshr(v1, 8), 255)"]),
        ("out R d, R n", "d = sext(n[15:0]);", &["sext16(v1)"]),
        ("out R d, R n, R m", "d = n << m[7:0];", &["shl(v1, v2)"]),
        ("out R d, R n, R m", "d = n << m[4:0];", &["shl(v1, v2)", "shl(v1, and(v2, 31))"]),
        ("out R d, R n, R m", "d = zext(n <s m);", &["slt(v1, v2)"]),
        ("out R d, R n, R m", "d = (sext<i64>(n) * sext<i64>(m))[63:32];", &["smul_high(v1, v2)"]),
        (
            "out R l, out R h, R n, R m",
            "(l, h) = zext<i64>(n) * zext<i64>(m);",
            &["umul_wide(v2, v3)", "umul_high(v2, v3)"],
        ),
        ("out R d, R n, R m", "d = if m == 0 { n } else { urem(n, m) };", &["urem(v1, v2)"]),
        ("out R d, R n, R m, Condition c", "d = if c { n } else { m };", &["select(?3, v1, v2)"]),
        ("out R d, R n, UImm<5> k", "d = sext(mem8[n + k]);", &["load_s8(add(v1, #2))", "load_s8(v1)"]),
        ("R t, R n", "mem16[n] = t[15:0];", &["store16(v0, v1)"]),
        ("R n, Label<Near> to", "if !n[3] { jump to; }", &["branch(eq(and(v0, 8), 0))"]),
        ("out R d, UImm<8> k, UImm<1,16> by", "d = k << by;", &["#1", "[shl(#1, 16)]"]),
        ("out R d, R n, R m", "d = n + m + zext(C);", &[]),
        ("out R d, R n, R m", "d = if n == 0 { n } else { urem(n, m) };", &["select(eq(v1, 0), v1, urem(v1, v2))"]),
    ];
    for (operands, meaning, expected) in cases {
        assert_eq!(patterns(operands, meaning), *expected, "{meaning}");
    }
}

#[test]
fn conditions_come_from_flag_formulas() {
    let subtracts = patterns("R n, R m", "let r = add_with_carry(n, ~m, 1);");
    assert_eq!(subtracts.len(), 10);
    assert!(subtracts.contains(&"ult(v0, v1) -> lo".into()) && subtracts.contains(&"sgt(v0, v1) -> gt".into()));

    let adds = patterns("R n, UImm<8> k", "let r = add_with_carry(n, k, 0);");
    assert!(adds.contains(&"eq(v0, [sub(0, #1)]) -> eq".into()));
    assert!(adds.contains(&"ult(v0, [sub(0, #1)]) if ne.i1(#1, sub(0, #1)) -> lo".into()));

    // The orders would need the flags that this leaves alone.
    assert_eq!(patterns("R n, R m", "Z = (n & m) == 0;"), ["eq(and(v0, v1), 0) -> eq", "ne(and(v0, v1), 0) -> ne"]);
}

#[test]
fn a_flag_setter_stands_beside_its_twin() {
    let found = facts(&[
        ("Less", "out R d, R n, R m", "d = n - m;"),
        ("LessS", "out R d, R n, R m", "d = add_with_carry(n, ~m, 1);"),
        ("Compare", "R n, R m", "let r = add_with_carry(n, ~m, 1);"),
    ]);
    let tests = "eq as eq, ne as ne, hi as ne, ls as eq, ge as pl, lt as mi, mi as mi, pl as pl";
    assert_eq!(found[0], format!("Less: other; flags by LessS ({tests}); same flags as Compare"));
    assert_eq!(found[2], "Compare: compare n with m; writes n, z, c, v");
}

#[test]
fn roles_come_from_meanings() {
    let cases = [
        ("out R d, R n", "d = n;", "copy d = n"),
        ("out R d, R n, UImm<8> k", "d = n - k;", "add immediate d = n - k"),
        ("out R d, R n, R m", "d = n + m;", "add d = n + m; n and m commute"),
        ("out R t, R b, R i, UImm<2> s", "t = sext(mem16[b + (i << s)]);", "load t as 16 signed bits at b + i << s"),
        ("out R u, R t, R b, SImm<8> k", "mem32[b] = t; u = b + k;", "store t as 32 bits at b, then u = b + k"),
        ("out R t, out R u, R b", "u = mem32[b]; t = mem32[b + 4];", "load u, t as 32 bits at b"),
        ("out R t, out R u, R b", "u = mem32[b]; t = mem32[b + 8];", "other"),
        (
            "List<R> l",
            "mem[r7 - 4 * popcount(l)] = l; r7 = r7 - 4 * popcount(l);",
            "store list l below r7, other end to r7; reads r7; writes r7",
        ),
        ("R n", "r6 = next | 1; jump n & ~1;", "call through n; writes r6"),
        ("R n", "jump n & ~3;", "other"),
        ("", "jump r6;", "return; reads r6"),
    ];
    for (operands, meaning, expected) in cases {
        assert_eq!(facts(&[("It", operands, meaning)]), [format!("It: {expected}")]);
    }
    let branch = |name, meaning| (name, "R n, R m, Label<Near> to", meaning);
    let found = facts(&[
        branch("Below", "if n <u m { jump to; }"),
        branch("AtLeast", "if n >=s m { jump to; }"),
        branch("NotBelow", "if m <=u n { jump to; }"),
    ]);
    assert_eq!(found[..2], ["Below: branch to to, inverse of NotBelow", "AtLeast: branch to to"]);
}

#[test]
fn a_false_rule_gets_a_counter_example() {
    let less = instruction("Less", "out R d, R n, R m", "d = n - m;");
    let target = machine(&format!("{less} rule<i32 a, i32 b> a - b => Less(b, a);"));
    let all = obligations(target, 1);
    assert!(matches!(all[0].sample(600), Trial::Fails(..)));
    assert_eq!(all[1].sample(600), Trial::Holds);
}
