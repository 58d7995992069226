//! Disassembles and links any bytes as an ELF file.

#![no_main]

use tdlc_machine::disassemble;
use tdlc_link::{Linker, Options, identify};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(identity) = identify(input) else { return };
    let Some(target) = tdlc_targets::ALL.iter().find(|target| identity.is_for(target)) else { return };
    let _ = disassemble(identity.subtarget(target), input);
    let mut linker = Linker::new(identity.subtarget(target), Options { keep_unused: input.len() % 2 == 0, ..Options::default() });
    let link = || {
        linker.add("input.o", input)?;
        for name in linker.undefined()? {
            linker.define(&String::from_utf8_lossy(&name), 0x2000)?;
        }
        linker.link().map(|image| image.map())
    };
    let _ = link();
});
