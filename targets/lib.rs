//! The built-in targets.

use tdl_tables::Target;

macro_rules! targets {
    ($($file:tt,)*) => {
        pub static ALL: &[&Target] = &[$(codegen_macros::target!($file)),*];

        /// The first file of each of [`ALL`], as [`SOURCES`] names it.
        pub static ROOTS: &[&str] = &[$($file),*];
    };
}

targets! {
    "aarch64/aarch64.tdl",
    "arm/thumb.tdl",
    "avr/avr.tdl",
    "mips/mips.tdl",
    "mips/mipseb.tdl",
    "msp430/msp430.tdl",
    "riscv/riscv32.tdl",
    "riscv/riscv64.tdl",
    "tutor/tutor.tdl",
}

/// The one of [`ROOTS`] that a new description starts as a copy of.
pub static STARTER: &str = "tutor/tutor.tdl";

/// The path under this folder and the text of every built-in file, so that a user's description can include it.
pub static SOURCES: &[(&str, &str)] = codegen_macros::sources!();
