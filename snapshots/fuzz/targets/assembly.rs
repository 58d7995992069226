//! Assembles any bytes. The first two choose the target and its CPU.

#![no_main]

use tdl_tables::Subtarget;
use tdlc_machine::{Files, assemble_file};

struct NoFiles;

impl Files for NoFiles {
    fn read(&self, _: &[u8], _: Option<&str>, _: bool) -> Result<(String, Vec<u8>), String> {
        Err("there is no such file".into())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [target, cpu, text @ ..] = input else { return };
    let target = tdlc_targets::ALL[usize::from(*target) % tdlc_targets::ALL.len()];
    let cpu = &target.cpus[usize::from(*cpu) % target.cpus.len()];
    let _ = assemble_file(Subtarget { target, cpu: cpu.name, features: cpu.features }, text, &NoFiles, &mut drop);
});
