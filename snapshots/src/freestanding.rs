//! The whole of our runtime as objects, for a platform that has neither libgcc nor a C library.

use tdl_tables::How;
use tdlc_codegen::{FileType, Options};

use crate::{Platform, compile};

const LIBRARY: &str = "exit puts memcmp bcmp strcmp strncmp strlen strcpy strchr longjmp";

/// What `runtime/freestanding.c` defines.
const OWN: [&str; 3] = ["putchar", "_exit", "abort"];

pub fn objects(platform: Platform) -> Vec<Vec<u8>> {
    let subtarget = platform.subtarget();
    let libcalls =
        subtarget.target.lowerings.iter().filter(|it| it.signature.operand.bits.max(it.signature.result.bits) <= 64);
    let libcalls =
        libcalls.filter_map(|lowering| if let How::Call(call) = lowering.how { Some(call.name) } else { None });
    let mut wanted: Vec<&str> = libcalls.chain(LIBRARY.split(' ')).collect();
    wanted.sort_unstable();
    wanted.dedup();

    let module = tdlc_runtime::module(&tdlc_runtime::Program::new(subtarget, &|name| OWN.contains(&name)), wanted);
    let module = module.unwrap().expect("the runtime has some of these");
    let options = Options { function_sections: true, ..platform.options(FileType::Object) };
    let jumps = ["setjmp", "rt.resume"].into_iter().filter_map(|name| tdlc_runtime::object(subtarget, name));
    jumps.chain([compile(&module.text, &options).bytes]).collect()
}
