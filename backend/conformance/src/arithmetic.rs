//! Integers wider than a word, floats, and random functions of both.

use crate::program::{Program, low, signed};
use crate::random::{Function, INPUT_BYTES};

/// Of operands of the given width; none where the IR leaves the result open.
type Meaning = fn(u128, u128, u32) -> Option<u128>;

const OPERATIONS: [(&str, Meaning); 13] = [
    ("add", |a, b, _| Some(a.wrapping_add(b))),
    ("sub", |a, b, _| Some(a.wrapping_sub(b))),
    ("mul", |a, b, _| Some(a.wrapping_mul(b))),
    ("udiv", |a, b, _| a.checked_div(b)),
    ("urem", |a, b, _| a.checked_rem(b)),
    ("sdiv", |a, b, bits| divide(i128::checked_div, a, b, bits)),
    ("srem", |a, b, bits| divide(i128::checked_rem, a, b, bits)),
    ("shl", |a, b, bits| (b < bits.into()).then(|| a << b)),
    ("lshr", |a, b, bits| (b < bits.into()).then(|| a >> b)),
    ("ashr", |a, b, bits| (b < bits.into()).then(|| (signed(a, bits) >> b) as u128)),
    ("icmp eq", |a, b, _| Some((a == b).into())),
    ("icmp ult", |a, b, _| Some((a < b).into())),
    ("icmp slt", |a, b, bits| Some((signed(a, bits) < signed(b, bits)).into())),
];

fn divide(operation: fn(i128, i128) -> Option<i128>, a: u128, b: u128, bits: u32) -> Option<u128> {
    let overflows = a == 1 << (bits - 1) && signed(b, bits) == -1;
    operation(signed(a, bits), signed(b, bits)).filter(|_| !overflows).map(|result| result as u128)
}

fn pairs<T: Copy>(values: &[T]) -> impl Iterator<Item = (T, T)> {
    values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b)))
}

pub fn wide_integers(program: &mut Program) {
    for bits in
        [2, 4].map(|words| (words * program.word_bits).min(128)).into_iter().collect::<std::collections::BTreeSet<_>>()
    {
        let mixed = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        let edges = [0, 3, u128::from(bits / 2 + 1), (1 << (bits / 2)) - 1, 1 << (bits - 1), u128::MAX, mixed];
        let edges = edges.map(|edge| low(edge, bits));
        for (name, meaning) in OPERATIONS {
            let rows: Vec<_> = pairs(&edges).filter_map(|(a, b)| Some([a, b, meaning(a, b, bits)?])).collect();
            let result = if name.starts_with("icmp") { 1 } else { bits };
            let body = format!("  %result = {name} i{bits} %a, %b\n  ret i{result} %result\n");
            program.check_rows(format!("{name} i{bits}"), [bits, bits, result], &body, &rows);
        }
    }
}

pub fn floats(program: &mut Program) {
    type Binary<T> = fn(f64, f64) -> T;
    let arithmetic: [(&str, Binary<f64>); 4] =
        [("fadd", |a, b| a + b), ("fsub", |a, b| a - b), ("fmul", |a, b| a * b), ("fdiv", |a, b| a / b)];
    let comparisons: [(&str, Binary<bool>); 4] = [
        ("oeq", |a, b| a == b),
        ("olt", |a, b| a < b),
        ("oge", |a, b| a >= b),
        ("uno", |a, b| a.is_nan() || b.is_nan()),
    ];
    for (ty, bits) in [("float", 32), ("double", 64)] {
        // A double has so many more digits that one operation on floats, rounded twice, is still exact.
        let rounded = |value: f64| if bits == 32 { f64::from(value as f32) } else { value };
        let encoded = |value: f64| if bits == 32 { (value as f32).to_bits().into() } else { value.to_bits().into() };
        let edges = [-0.0, 1.0, -2.75, 0.1, 1e-40, 3e38, f64::INFINITY, f64::NAN].map(rounded);
        let operands = format!("  %x = bitcast i{bits} %a to {ty}\n  %y = bitcast i{bits} %b to {ty}\n");
        let ending = format!("  %bits = bitcast {ty} %result to i{bits}\n  ret i{bits} %bits\n");
        for (name, meaning) in arithmetic {
            let known = pairs(&edges).filter(|&(a, b)| !meaning(a, b).is_nan());
            let rows: Vec<_> = known.map(|(a, b)| [a, b, meaning(a, b)].map(encoded)).collect();
            let body = format!("{operands}  %result = {name} {ty} %x, %y\n{ending}");
            program.check_rows(format!("{name} {ty}"), [bits; 3], &body, &rows);
        }
        for (name, meaning) in comparisons {
            let rows: Vec<_> = pairs(&edges).map(|(a, b)| [encoded(a), encoded(b), meaning(a, b).into()]).collect();
            let body = format!("{operands}  %result = fcmp {name} {ty} %x, %y\n  ret i1 %result\n");
            program.check_rows(format!("fcmp {name} {ty}"), [bits, bits, 1], &body, &rows);
        }
        for width in [32, 64] {
            let numbers = [0, 1, -7, 1_000_000_007, i64::from(i32::MIN), -(1 << (width - 2))];
            let rows = numbers.map(|number| [number as u128, 0, encoded(number as f64)]);
            let body = format!("  %result = sitofp i{width} %a to {ty}\n{ending}");
            program.check_rows(format!("sitofp i{width} to {ty}"), [width, bits, bits], &body, &rows);
            let values = [0.0, 0.9, -7.5, 1e9, -2e9].map(rounded);
            let rows = values.map(|value| [encoded(value), 0, value as i64 as u128]);
            let body = format!("{operands}  %result = fptosi {ty} %x to i{width}\n  ret i{width} %result\n");
            program.check_rows(format!("fptosi {ty} to i{width}"), [bits, bits, width], &body, &rows);
        }
    }
}

/// How many inputs a random function runs on.
const RUNS: usize = 4;

/// Runs a function on memory that starts as `%input`, and compares what it leaves there with `%expected`.
const AGREES: &str = "define internal i1 @agrees(ptr %function, ptr %input, ptr %expected, i16 %size) nounwind {
entry:
  %memory = alloca i8, i16 %size, align 32
  call void @llvm.memset.p0.i16(ptr %memory, i8 0, i16 %size, i1 false)
  call void @llvm.memcpy.p0.p0.i16(ptr %memory, ptr %input, i16 INPUT_BYTES, i1 false)
  call void %function(ptr %memory)
  br label %loop
loop:
  %index = phi i16 [0, %entry], [%next, %right]
  %found.at = getelementptr i8, ptr %memory, i16 %index
  %wanted.at = getelementptr i8, ptr %expected, i16 %index
  %found = load i8, ptr %found.at
  %wanted = load i8, ptr %wanted.at
  %same = icmp eq i8 %found, %wanted
  br i1 %same, label %right, label %done
right:
  %next = add i16 %index, 1
  %more = icmp ult i16 %next, %size
  br i1 %more, label %loop, label %done
done:
  ret i1 %same
}";

pub fn random_function(program: &mut Program, seed: u64) {
    let name = program.name("random");
    let mut candidates =
        (0..).map(|attempt| Function::generate(name[1..].into(), seed << 16 | attempt, 2 + seed as usize / 4));
    let function = candidates.find(|function| !function.needs_math_library()).expect("the seeds have no end");
    program.declarations.insert(AGREES.replace("INPUT_BYTES", &INPUT_BYTES.to_string()));
    program.declarations.extend(function.declarations().map(String::from));
    program.text += &function.text;
    let mut body = String::from("  %all0 = add i1 false, true\n");
    for run in 0..RUNS {
        for (kind, bytes) in [("input", function.input(run)), ("expected", function.expected(run, program.big_endian))]
        {
            let text: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
            program.text += &format!("{name}.{kind}{run} = private constant [{} x i8] c\"{text}\"\n", bytes.len());
        }
        let (size, next) = (function.memory_bytes, run + 1);
        body += &format!(
            "  %run{run} = call i1 @agrees(ptr {name}, ptr {name}.input{run}, ptr {name}.expected{run}, i16 {size})\n  \
             %all{next} = and i1 %all{run}, %run{run}\n"
        );
    }
    program.check(format!("the function `{}`", &name[1..]), &format!("{body}  ret i1 %all{RUNS}\n"));
}
