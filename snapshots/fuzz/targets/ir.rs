//! Compiles any bytes as IR, to an object or to text by their length.

#![no_main]

use tdlc_codegen::{Controls, FileType, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = Options {
        file_type: if input.len() % 4 == 0 { FileType::Assembly } else { FileType::Object },
        threads: Some(1),
        controls: Controls { verify: true, ..Controls::default() },
        ..Options::default()
    };
    let _ = tdlc_codegen::compile(input, tdlc_targets::ALL, &options, &mut drop);
});
