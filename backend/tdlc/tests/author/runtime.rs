//! The runtime's arithmetic against the host's, on CPUs that lack more and more.

use std::fmt::Write;

use super::{Folder, TDLC};

pub const TUTOR: &str = include_str!("../../../../targets/tutor/tutor.tdl");

fn changed(text: &str, changes: &[(&str, &str)]) -> String {
    changes.iter().fold(text.into(), |text: String, (old, new)| {
        assert!(text.contains(old), "the description has no `{old}`");
        text.replace(old, new)
    })
}

pub fn big_endian(text: &str) -> String {
    changed(text, &[("data_layout = \"e-", "big_endian = true; data_layout = \"E-")])
}

pub fn sixteen_bits() -> String {
    let changes = [
        ("let word = i32", "let word = i16"),
        ("p:32:32-i64:64-n32-S128", "p:16:16-i32:16-i64:16-f32:16-f64:16-n16-S16"),
        ("stack_alignment = 8", "stack_alignment = 2"),
        ("argument unnamed, align(8) => skip_to_even(Arguments);", ""),
        ("absolute[4]", "absolute[2]"),
        ("(\"h\", i16, 0x7, 0x8), (\"w\", i32,", "(\"w\", i16,"),
        ("UImm<8, 4>", "UImm<8, 2>"),
        ("[9:2]", "[8:1]"),
        ("align = 4;", ""),
        (" 31 =>", " 15 =>"),
    ];
    changed(TUTOR, &changes)
}

#[derive(Clone, Copy, PartialEq)]
enum Inputs {
    Integers,
    Floats,
    Doubles,
}

/// Lines of IR that make the `i128` `%r` from the `i128`s `%a` and `%b`, and what that should be, if it is defined.
struct Operation {
    inputs: Inputs,
    lines: String,
    expected: Box<dyn Fn(u128, u128) -> Option<u128>>,
}

fn integer_operations(bits: u32) -> Vec<Operation> {
    let (mask, ty) = (u128::MAX >> (128 - bits), format!("i{bits}"));
    let signed = move |value: u128| (value as i128) << (128 - bits) >> (128 - bits);
    let (narrow, widen) = if bits == 128 { ("bitcast", "bitcast") } else { ("trunc", "zext") };
    let start = format!("%x = {narrow} i128 %a to {ty}\n%y = {narrow} i128 %b to {ty}\n%n = and {ty} %y, {}", bits - 1);
    let mut all = Vec::new();
    let mut add = |line: String, expected: Box<dyn Fn(u128, u128) -> Option<u128>>| {
        let lines = format!("{start}\n%z = {line}\n%r = {widen} {ty} %z to i128");
        let expected = Box::new(move |a, b| Some(expected(a & mask, b & mask)? & mask));
        all.push(Operation { inputs: Inputs::Integers, lines, expected });
    };
    let amount = move |b: u128| b as u32 & (bits - 1);
    let is_defined = move |b: u128| b != 0 && b != mask;
    add(format!("mul {ty} %x, %y"), Box::new(|a, b| Some(a.wrapping_mul(b))));
    add(format!("udiv {ty} %x, %y"), Box::new(u128::checked_div));
    add(format!("urem {ty} %x, %y"), Box::new(u128::checked_rem));
    add(format!("sdiv {ty} %x, %y"), Box::new(move |a, b| is_defined(b).then(|| (signed(a) / signed(b)) as u128)));
    add(format!("srem {ty} %x, %y"), Box::new(move |a, b| is_defined(b).then(|| (signed(a) % signed(b)) as u128)));
    add(format!("shl {ty} %x, %n"), Box::new(move |a, b| Some(a << amount(b))));
    add(format!("lshr {ty} %x, %n"), Box::new(move |a, b| Some(a >> amount(b))));
    add(format!("ashr {ty} %x, %n"), Box::new(move |a, b| Some((signed(a) >> amount(b)) as u128)));
    for by in [3, 15] {
        add(format!("shl {ty} %x, {by}"), Box::new(move |a, _| Some(a << by)));
        add(format!("ashr {ty} %x, {by}"), Box::new(move |a, _| Some((signed(a) >> by) as u128)));
    }
    let count = |name, rest| format!("call {ty} @llvm.{name}.{ty}({ty} %x{rest})");
    add(count("ctlz", ", i1 false"), Box::new(move |a, _| Some((a.leading_zeros() + bits - 128).into())));
    add(count("cttz", ", i1 false"), Box::new(move |a, _| Some(a.trailing_zeros().min(bits).into())));
    add(count("ctpop", ""), Box::new(|a, _| Some(a.count_ones().into())));
    all
}

/// The nearest number in half precision.
fn halved(value: f64) -> f64 {
    let unit = 2f64.powi(((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(-14, 16) - 10);
    let rounded = (value / unit).round_ties_even() * unit;
    if rounded.abs() > 65504.0 { rounded * f64::INFINITY } else { rounded }
}

/// Every NaN counts as this.
const NAN: u128 = 1 << 100;

macro_rules! float_operations {
    ($float:ty, $bits:ty, $inputs:expr, $name:expr, $others:expr) => {{
        let (ty, int) = ($name, format!("i{}", <$bits>::BITS));
        let start = format!(
            "%p = trunc i128 %a to {int}\n%q = trunc i128 %b to {int}\n\
             %x = bitcast {int} %p to {ty}\n%y = bitcast {int} %q to {ty}"
        );
        let finish = format!(
            "%s = bitcast {ty} %z to {int}\n%t = zext {int} %s to i128\n%u = shl {int} %s, 1\n\
             %nan = icmp ugt {int} %u, {}\n%r = select i1 %nan, i128 {NAN}, i128 %t",
            <$float>::INFINITY.to_bits() << 1
        );
        let read = |bits: u128| <$float>::from_bits(bits as $bits);
        let written = |value: $float| Some(if value.is_nan() { NAN } else { value.to_bits().into() });
        let mut all = Vec::new();
        let mut add = |inputs, lines: String, expected: Box<dyn Fn(u128, u128) -> Option<u128>>| {
            all.push(Operation { inputs, lines: format!("{start}\n{lines}"), expected })
        };
        let arithmetic: [(_, fn($float, $float) -> $float); 4] =
            [("fadd", |a, b| a + b), ("fsub", |a, b| a - b), ("fmul", |a, b| a * b), ("fdiv", |a, b| a / b)];
        for (name, op) in arithmetic {
            let expected = move |a, b| written(op(read(a), read(b)));
            add($inputs, format!("%z = {name} {ty} %x, %y\n{finish}"), Box::new(expected));
            // With over twice the precision, rounding twice does no harm.
            for wide in $others {
                let up = format!("%xw = fpext {ty} %x to {wide}\n%yw = fpext {ty} %y to {wide}");
                let lines = format!("{up}\n%zw = {name} {wide} %xw, %yw\n%z = fptrunc {wide} %zw to {ty}\n{finish}");
                add($inputs, lines, Box::new(expected));
            }
        }
        let tests: [(_, fn($float, $float) -> bool); 8] = [
            ("oeq", |a, b| a == b),
            ("olt", |a, b| a < b),
            ("ole", |a, b| a <= b),
            ("ogt", |a, b| a > b),
            ("oge", |a, b| a >= b),
            ("uno", |a, b| a.is_nan() || b.is_nan()),
            ("une", |a, b| a != b),
            ("ult", |a, b| a < b || a.is_nan() || b.is_nan()),
        ];
        for (name, test) in tests {
            let lines = format!("%c = fcmp {name} {ty} %x, %y\n%r = zext i1 %c to i128");
            add($inputs, lines, Box::new(move |a, b| Some(test(read(a), read(b)).into())));
        }
        let lines = format!("%h = fptrunc {ty} %x to half\n%z = fpext half %h to {ty}\n{finish}");
        add($inputs, lines, Box::new(move |a, _| written(halved(read(a).into()) as $float)));
        for (width, is_signed) in [(32, true), (32, false), (64, true), (64, false)] {
            let (sign, unused) = (if is_signed { "s" } else { "u" }, 128 - width);
            let extend = move |bits: u128| match is_signed {
                true => (bits as i128) << unused >> unused,
                false => (bits << unused >> unused) as i128,
            };
            let lines = format!("%i = trunc i128 %a to i{width}\n%z = {sign}itofp i{width} %i to {ty}\n{finish}");
            add(Inputs::Integers, lines, Box::new(move |a, _| written(extend(a) as $float)));
            let lines = format!("%i = fpto{sign}i {ty} %x to i{width}\n%r = zext i{width} %i to i128");
            let fitting = move |a, _| {
                let whole = read(a) as i128;
                (!read(a).is_nan() && extend(whole as u128) == whole).then_some((whole as u128) << unused >> unused)
            };
            add($inputs, lines, Box::new(fitting));
        }
        all
    }};
}

/// Bits with long runs, which reach carries, ties and the ends of ranges.
fn rough_bits(random: &mut fastrand::Rng, bits: u32) -> u128 {
    let mut run = || (u128::MAX >> (128 - bits)) >> random.u32(..bits);
    let (one, other) = (run(), run());
    let all = [
        0,
        1,
        one,
        !one,
        one ^ other,
        one.wrapping_add(1),
        random.u128(..),
        random.u128(..) & one,
        random.u128(..) | one,
    ];
    all[random.usize(..all.len())] & u128::MAX >> (128 - bits)
}

fn operands(random: &mut fastrand::Rng, inputs: Inputs) -> [u128; 2] {
    let (fraction, exponent) = match inputs {
        Inputs::Integers => {
            let bits = 16 << random.u32(..4);
            return [rough_bits(random, bits), rough_bits(random, bits)];
        }
        Inputs::Floats => (23, 8),
        Inputs::Doubles => (52, 11),
    };
    let (top, spread) = ((1 << exponent) - 1, [0, 1, 3, 30, 70][random.usize(..5)]);
    let centres = [0, top / 4, top / 2, top / 2, top / 2 + 30, top, random.i32(..=top).rem_euclid(top)];
    let centre = centres[random.usize(..centres.len())];
    [centre, if random.u8(..4) == 0 { top / 2 } else { centre }].map(|centre| {
        let field = (centre + random.i32(-spread..=spread)).clamp(0, top) as u128;
        (u128::from(random.bool()) << exponent | field) << fraction | rough_bits(random, fraction)
    })
}

/// Runs each operation on `count` pairs of operands. `TDLC_SEED` picks others, and `TDLC_SCALE` multiplies them.
fn agrees(description: Option<&str>, flags: &str, operations: &[Operation], count: usize) {
    let setting = |name| std::env::var(name).map_or(1, |text| text.parse().unwrap());
    let (mut random, count) = (fastrand::Rng::with_seed(setting("TDLC_SEED")), count * setting("TDLC_SCALE") as usize);
    let int = if description.is_some_and(|text| text.contains("word = i16")) { "i16" } else { "i32" };
    let tables = [Inputs::Integers, Inputs::Floats, Inputs::Doubles]
        .map(|inputs| (0..count).map(|_| operands(&mut random, inputs)).collect::<Vec<_>>());
    let mut ir = format!("declare {int} @putchar({int})\n");
    for ty in ["i16", "i32", "i64", "i128"] {
        _ = writeln!(ir, "declare {ty} @llvm.ctlz.{ty}({ty}, i1)\ndeclare {ty} @llvm.cttz.{ty}({ty}, i1)");
        _ = writeln!(ir, "declare {ty} @llvm.ctpop.{ty}({ty})");
    }
    for (index, table) in tables.iter().enumerate() {
        let entries: Vec<_> = table.iter().flatten().map(|&value| format!("i128 {}", value as i128)).collect();
        _ = writeln!(ir, "@table{index} = constant [{} x i128] [{}]", entries.len(), entries.join(", "));
    }
    ir += &format!(
        "define void @show(i128 %all) {{\nentry:\nbr label %next\n\
         next:\n%n = phi i8 [16, %entry], [%m, %next]\n%bits = phi i128 [%all, %entry], [%rest, %next]\n\
         %low = trunc i128 %bits to {int}\ncall {int} @putchar({int} %low)\n%rest = lshr i128 %bits, 8\n\
         %m = sub i8 %n, 1\n%more = icmp ne i8 %m, 0\nbr i1 %more, label %next, label %done\ndone:\nret void\n}}\n\
         define void @each(ptr %table, ptr %operation) {{\nentry:\nbr label %next\n\
         next:\n%i = phi i32 [0, %entry], [%j, %next]\n%at = getelementptr [2 x i128], ptr %table, i32 %i\n\
         call void %operation(ptr %at)\n%j = add i32 %i, 1\n%more = icmp ne i32 %j, {count}\n\
         br i1 %more, label %next, label %done\ndone:\nret void\n}}\n"
    );
    let mut calls = String::new();
    for (index, Operation { inputs, lines, .. }) in operations.iter().enumerate() {
        ir += &format!(
            "define void @op{index}(ptr %at) minsize optsize {{\n%second = getelementptr i128, ptr %at, i32 1\n\
             %a = load i128, ptr %at\n%b = load i128, ptr %second\n{lines}\ncall void @show(i128 %r)\nret void\n}}\n"
        );
        _ = writeln!(calls, "call void @each(ptr @table{}, ptr @op{index})", *inputs as usize);
    }
    let folder = Folder::new();
    folder.write("cpu.tdl", description.unwrap_or_default());
    folder.write("a.ll", &format!("{ir}define {int} @main() {{\n{calls}ret {int} 0\n}}\n"));
    let output =
        folder.command(TDLC).args(["run", "a.ll", "--verify-machineinstrs"]).args(flags.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.stdout.len(), 16 * count * operations.len());
    let mut results = output.stdout.chunks(16).map(|bytes| u128::from_le_bytes(bytes.try_into().unwrap()));
    for Operation { inputs, lines, expected } in operations {
        for (&[a, b], found) in tables[*inputs as usize].iter().zip(&mut results) {
            let wanted = expected(a, b).unwrap_or(found);
            assert!(found == wanted, "{lines}\nof {a:#x} and {b:#x} is {found:#x}, not {wanted:#x}");
        }
    }
}

fn integers(widths: &[u32]) -> Vec<Operation> {
    widths.iter().copied().flat_map(integer_operations).collect()
}

fn floats(wider_than_double: &[&str]) -> Vec<Operation> {
    let mut all = float_operations!(f32, u32, Inputs::Floats, "float", ["double"]);
    all.extend(float_operations!(f64, u64, Inputs::Doubles, "double", wider_than_double));
    all
}

const OWN: &str = "--target-file=cpu.tdl";

#[test]
fn floats_are_correctly_rounded() {
    agrees(None, "-mtriple=riscv32 -mattr=+m", &floats(&["fp128"]), 300);
}

#[test]
fn a_targets_own_names_and_conventions_are_served() {
    let all: Vec<_> = integers(&[32, 64]).into_iter().chain(floats(&[])).collect();
    agrees(None, "-mtriple=thumbv6m-none-eabi", &all, 60);
    // Here C passes floats in their own registers, and the libcalls do not.
    agrees(None, "-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m4", &floats(&[]), 40);
}

#[test]
fn no_routine_needs_a_multiplier_or_a_barrel_shifter() {
    let all: Vec<_> = integers(&[16, 32, 64, 128]).into_iter().chain(floats(&["fp128"])).collect();
    agrees(Some(TUTOR), OWN, &all, 30);
}

#[test]
fn no_routine_needs_any_shift() {
    let lines = TUTOR.lines().filter(|line| !line.starts_with("def Sh") && !line.starts_with("def Sar"));
    agrees(Some(&lines.collect::<Vec<_>>().join("\n")), OWN, &integers(&[32, 64]), 30);
}

#[test]
fn a_big_endian_cpu_computes_alike() {
    let all: Vec<_> = integers(&[16, 32, 64, 128]).into_iter().chain(floats(&[])).collect();
    agrees(Some(&big_endian(TUTOR)), OWN, &all, 30);
}

#[test]
fn a_16_bit_cpu_computes_alike_in_either_byte_order() {
    for description in [sixteen_bits(), big_endian(&sixteen_bits())] {
        agrees(Some(&description), OWN, &integers(&[16, 32, 64]), 30);
        agrees(Some(&description), OWN, &floats(&[]), 30);
    }
}

#[test]
fn the_variants_pass_check() {
    let folder = Folder::new();
    for description in [big_endian(TUTOR), sixteen_bits()] {
        folder.write("cpu.tdl", &description);
        assert_eq!(folder.succeeds("check cpu.tdl"), "cpu.tdl: 0 errors, 0 warnings\n");
    }
}

#[test]
fn the_va_arg_instruction_follows_the_convention() {
    let folder = Folder::new();
    let values = ["i32 7", "i64 81985529216486895", "i16 -2", "double 1.5", "i128 -3", "ptr @main", "i64 9", "i8 5"];
    let mut body = String::new();
    for (index, (ty, value)) in values.iter().filter_map(|value| value.split_once(' ')).enumerate() {
        let test = if ty == "double" { "fcmp oeq" } else { "icmp eq" };
        _ = writeln!(body, "%v{index} = va_arg ptr %list, {ty}\n%is{index} = {test} {ty} %v{index}, {value}");
        _ = writeln!(body, "br i1 %is{index}, label %good{index}, label %bad\ngood{index}:");
    }
    let ir = |int: &str| {
        format!(
            "declare void @llvm.va_start.p0(ptr)\n\
             define {int} @f(ptr %first, ...) {{\n%list = alloca ptr\ncall void @llvm.va_start.p0(ptr %list)\n\
             {body}ret {int} 42\nbad:\nret {int} 0\n}}\n\
             define {int} @main() {{\n%r = call {int} (ptr, ...) @f(ptr null, {})\nret {int} %r\n}}\n",
            values.join(", ")
        )
    };
    for (description, int) in [(TUTOR.into(), "i32"), (sixteen_bits(), "i16")] {
        folder.write("a.ll", &ir(int));
        for description in [big_endian(&description), description] {
            folder.write("cpu.tdl", &description);
            assert_eq!(folder.run("run a.ll --target-file=cpu.tdl"), (Some(42), String::new()), "{description}");
        }
    }
    // A wide value that passes over the last register leaves a gap that a pointer cannot know of.
    folder.write("cpu.tdl", &changed(&sixteen_bits(), &[("split(Arguments)", "consecutive(Arguments)")]));
    assert!(folder.fails("run a.ll --target-file=cpu.tdl").contains("one pointer to consecutive arguments"));
}
