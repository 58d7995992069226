//! Generated code has very deep shapes, so no pass may recurse over blocks, values, loops or calls.

use tdlc_codegen::FileType;
use tdlc_snapshots::{A64, M0, compile};

const DEPTH: usize = 2500;
/// Recursion to that depth would need a frame of a hundred bytes to fit.
const STACK_BYTES: usize = 256 << 10;

fn each(part: impl Fn(usize, usize) -> String) -> String {
    (1..=DEPTH).map(|level| part(level, level - 1)).collect()
}

fn function(body: String) -> String {
    format!("define i32 @f(i32 %v0, ptr %p) #0 {{\nbr label %b0\nb0:\n{body}}}\n")
}

fn nested_loops() -> String {
    let entries = each(|own, outer| {
        format!("br label %b{own}\nb{own}:\n%i{own} = phi i32 [0, %b{outer}], [%n{own}, %latch{own}]\n")
    });
    let latches = each(|_, done| {
        let (own, outer) = (DEPTH - done, DEPTH - done - 1);
        format!(
            "latch{own}:\nstore volatile i32 %i{own}, ptr %p\n%n{own} = add i32 %i{own}, 1
             %c{own} = icmp ne i32 %n{own}, %v0\nbr i1 %c{own}, label %b{own}, label %latch{outer}\n"
        )
    });
    function(format!("{entries}br label %latch{DEPTH}\n{latches}latch0:\nret i32 0\n"))
}

fn early_exits() -> String {
    let tests = each(|own, _| {
        format!(
            "%v{own} = load volatile i32, ptr %p\n%c{own} = icmp eq i32 %v{own}, %v0
             br i1 %c{own}, label %out, label %b{own}\nb{own}:\n"
        )
    });
    function(format!("{tests}ret i32 1\nout:\nret i32 0\n"))
}

fn one_expression() -> String {
    let steps = each(|own, before| format!("%v{own} = {} i32 %v{before}, %v0\n", ["mul", "xor", "add"][own % 3]));
    function(format!("{steps}ret i32 %v{DEPTH}\n"))
}

fn chain_of_calls() -> String {
    let callers = each(|next, own| {
        format!(
            "define void @f{own}(ptr %p) #0 {{\ncall void @f{next}(ptr %p)\nstore i32 {own}, ptr %p\nret void\n}}\n"
        )
    });
    format!("{callers}declare void @f{DEPTH}(ptr)\n")
}

#[test]
fn deep_shapes_compile_on_a_small_stack() {
    for (platform, goal) in [(M0, "minsize optsize"), (A64, "")] {
        for shape in [nested_loops, early_exits, one_expression, chain_of_calls] {
            let ir = format!("{}attributes #0 = {{ nounwind {goal} }}\n", shape());
            let mut options = platform.options(FileType::Object);
            (options.threads, options.controls.verify) = (Some(1), false);
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || compile(&ir, &options));
            let bytes: u32 = thread.unwrap().join().unwrap().functions.iter().map(|function| function.bytes).sum();
            assert!(bytes as usize >= DEPTH / 10, "{bytes} bytes on {}", platform.name);
        }
    }
}
