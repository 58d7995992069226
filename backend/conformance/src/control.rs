//! Frames of every size and kind, and switches of every shape.

use crate::program::{Program, low};

/// More than any convention has registers for, so that the last lies beyond the frame.
const PARAMETERS: usize = 12;

pub fn frames(program: &mut Program) {
    let int = program.int();
    // It has a frame of its own, which must not overlap its caller's.
    program.text += "define void @fill(ptr %to, i32 %bytes) #0 {
  %own = alloca [16 x i8]
  call void @llvm.memset.p0.i32(ptr %own, i8 99, i32 16, i1 true)
  call void @llvm.memset.p0.i32(ptr %to, i8 7, i32 %bytes, i1 true)
  ret void
}\n";
    let sizes =
        [8, 120, 1100, 5000, 70_000].into_iter().filter(|&bytes| bytes < 1u64 << (program.word_bits.min(32) - 5));
    for bytes in sizes.collect::<Vec<_>>() {
        for (kind, count, align) in [("fixed", "1", 1), ("over-aligned", "1", 64), ("dynamic", "%p0", 1)] {
            let (function, last, end) = (program.name("function"), PARAMETERS - 1, bytes - 1);
            let list = |show: &dyn Fn(usize) -> String| (0..PARAMETERS).map(show).collect::<Vec<_>>().join(", ");
            let (parameters, arguments) = (list(&|n| format!("{int} %p{n}")), list(&|n| format!("{int} {}", n + 1)));
            program.text += &format!(
                "define i1 {function}({parameters}) #0 {{
  %before = alloca {int}
  %buffer = alloca [{bytes} x i8], {int} {count}, align {align}
  store volatile {int} %p1, ptr %before
  call void @fill(ptr %buffer, i32 {bytes})
  %end = getelementptr i8, ptr %buffer, i32 {end}
  %byte = load volatile i8, ptr %end
  %filled = zext i8 %byte to {int}
  %kept = load volatile {int}, ptr %before
  %address = ptrtoint ptr %buffer to {int}
  %misaligned = urem {int} %address, {align}
  %some = add {int} %filled, %kept
  %more = add {int} %some, %p{last}
  %all = add {int} %more, %misaligned
  %right = icmp eq {int} %all, {}
  ret i1 %right
}}\n",
                7 + 2 + PARAMETERS
            );
            // The second call shows that the first has put the stack pointer back.
            let call = format!("call i1 {function}({arguments})");
            let body = format!("  %one = {call}\n  %two = {call}\n  %both = and i1 %one, %two\n  ret i1 %both\n");
            program.check(format!("a {kind} frame of {bytes} bytes"), &body);
        }
    }
}

pub fn switches(program: &mut Program) {
    let shapes: [(&str, Vec<i128>); 5] = [
        ("dense", (0..12).collect()),
        ("offset", (-5..9).filter(|case| case % 4 != 3).collect()),
        ("sparse", vec![-120, -7, 1, 19, 64, 100, 127]),
        ("clustered", (0..7).chain(90..97).collect()),
        ("long", (0..100).collect()),
    ];
    for bits in [8, 32, 64] {
        for (shape, cases) in &shapes {
            // Several cases share a block, which invites tests of bits.
            let result = |case: i128| (case * 5).rem_euclid(cases.len() as i128 * 2 / 3);
            let labels: String =
                cases.iter().map(|case| format!("    i{bits} {case}, label %to{}\n", result(*case))).collect();
            let mut body = format!("  switch i{bits} %a, label %other [\n{labels}  ]\nother:\n  ret i16 -1\n");
            let results: std::collections::BTreeSet<_> = cases.iter().map(|&case| result(case)).collect();
            body.extend(
                results.iter().map(|to| format!("to{to}:\n  %from{to} = add i16 %b, {to}\n  ret i16 %from{to}\n")),
            );
            let near =
                cases.iter().flat_map(|&case| [case - 1, case, case + 1]).chain([1 << (bits - 1), 1 << (bits / 2)]);
            let row = |value: u128| {
                let case = cases.iter().find(|&&case| low(case as u128, bits) == value);
                [value, 1000, case.map_or(-1, |&case| 1000 + result(case)) as u128]
            };
            let tried: std::collections::BTreeSet<_> = near.map(|value| low(value as u128, bits)).collect();
            let rows: Vec<_> = tried.into_iter().map(row).collect();
            program.check_rows(format!("a {shape} switch on i{bits}"), [bits, 16, 16], &body, &rows);
        }
    }
}
