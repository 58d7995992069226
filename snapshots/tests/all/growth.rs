//! Generated code has very deep shapes, so no pass may recurse over blocks, values, loops or calls.

use tdlc_codegen::FileType;
use tdlc_snapshots::{A64, M0, SHAPES, compile};

const DEPTH: usize = 2500;
/// Recursion to that depth would need a frame of a hundred bytes to fit.
const STACK_BYTES: usize = 256 << 10;

#[test]
fn deep_shapes_compile_on_a_small_stack() {
    for (platform, goal) in [(M0, "minsize optsize"), (A64, "")] {
        for shape in SHAPES {
            let ir = shape.ir(DEPTH, goal);
            let mut options = platform.options(FileType::Object);
            (options.threads, options.controls.verify) = (Some(1), false);
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || compile(&ir, &options));
            let bytes: u32 = thread.unwrap().join().unwrap().functions.iter().map(|function| function.bytes).sum();
            assert!(bytes as usize >= DEPTH / 10, "{}: {bytes} bytes on {}", shape.name, platform.name);
        }
    }
}
