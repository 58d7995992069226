//! The cores that the tests compile for, and what other tools call them.

use tdl_tables::{Features, Subtarget};
use tdlc_codegen::{Diagnostic, FileType, Note, Options, Output};

use crate::Listing;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Platform {
    pub name: &'static str,
    pub triple: &'static str,
    pub cpu: &'static str,
    /// Beyond the triple and the CPU.
    pub clang_flags: &'static str,
    /// The prefix of the GNU tools, and picolibc's folder.
    pub gnu: &'static str,
    /// They choose the libraries.
    pub gcc_flags: &'static str,
    /// The command, up to the program's path.
    pub qemu: &'static str,
}

macro_rules! cortex_m {
    ($name:literal, $triple:literal, $cpu:literal, $abi:literal, $board:literal) => {
        Platform {
            name: $name,
            triple: $triple,
            cpu: $cpu,
            clang_flags: "-fshort-enums",
            gnu: "arm-none-eabi",
            gcc_flags: concat!("-mthumb -mcpu=", $cpu, " -mfloat-abi=", $abi),
            qemu: concat!(
                "qemu-system-arm -M ",
                $board,
                " -nodefaults -display none -chardev stdio,id=console",
                " -semihosting-config enable=on,chardev=console -kernel"
            ),
        }
    };
}

pub const M0: Platform =
    cortex_m!("m0", "thumbv6m-none-eabi", "cortex-m0plus", "soft", "microbit -global nrf51-soc.sram-size=0x2000000");
/// QEMU has no Cortex-M23, so a Cortex-M3 stands in for it.
pub const M23: Platform = cortex_m!("m23", "thumbv8m.base-none-eabi", "cortex-m23", "soft", "mps2-an385");
pub const M3: Platform = cortex_m!("m3", "thumbv7m-none-eabi", "cortex-m3", "soft", "mps2-an385");
pub const M4F: Platform = cortex_m!("m4f", "thumbv7em-none-eabihf", "cortex-m4", "hard", "mps2-an386");
/// With its secure side. A program for it brings its own start-up code.
pub const M33: Platform = cortex_m!("m33", "thumbv8m.main-none-eabi", "cortex-m33", "soft", "mps2-an505");

pub const A64: Platform = Platform {
    name: "a64",
    triple: "aarch64-none-elf",
    cpu: "generic",
    clang_flags: "",
    gnu: "aarch64-linux-gnu",
    gcc_flags: "",
    qemu: "qemu-aarch64 -cpu cortex-a53",
};

pub const RV32: Platform = Platform {
    name: "rv32",
    triple: "riscv32-none-elf",
    cpu: "sifive-e31",
    clang_flags: "-mabi=ilp32",
    gnu: "riscv64-unknown-elf",
    gcc_flags: "-march=rv32imac -mabi=ilp32",
    qemu: "qemu-riscv32 -cpu sifive-e31",
};

pub const RV32F: Platform = Platform {
    name: "rv32f",
    cpu: "sifive-e76",
    clang_flags: "-mabi=ilp32f",
    gcc_flags: "-march=rv32imafc -mabi=ilp32f",
    qemu: "qemu-riscv32",
    ..RV32
};
pub const RV32D: Platform = Platform {
    name: "rv32d",
    clang_flags: "-march=rv32imafdc -mabi=ilp32d",
    gcc_flags: "-march=rv32imafdc -mabi=ilp32d",
    ..RV32F
};
pub const RV32E: Platform = Platform {
    name: "rv32e",
    triple: "riscv32-none-elf",
    cpu: "generic-rv32",
    clang_flags: "-march=rv32emc -mabi=ilp32e",
    gcc_flags: "-march=rv32em -mabi=ilp32e",
    ..RV32F
};
/// With floats in the integer registers.
pub const RV32B: Platform = Platform {
    name: "rv32b",
    clang_flags: "-march=rv32imac_zba_zbb_zbs_zbkb_zfinx -mabi=ilp32",
    qemu: "qemu-riscv32 -cpu rv32,f=false,d=false,zfinx=true,zbkb=true",
    ..RV32
};
/// Only our own simulator runs its programs.
pub const HAZARD3: Platform = Platform { name: "hazard3", cpu: "rp2350-hazard3", ..RV32 };

pub const RV64: Platform = Platform {
    name: "rv64",
    triple: "riscv64-none-elf",
    cpu: "sifive-u74",
    clang_flags: "-mabi=lp64d",
    gnu: "riscv64-unknown-elf",
    gcc_flags: "-march=rv64imafdc -mabi=lp64d",
    qemu: "qemu-riscv64 -cpu rv64,zba=true,zbb=true",
};

/// Debian has no C library for it without an operating system, so its programs run on our own runtime.
pub const MIPS: Platform = Platform {
    name: "mips",
    triple: "mipsel-none-elf",
    cpu: "mips32r2",
    clang_flags: "-msoft-float -mno-abicalls -fno-pic -G0",
    gnu: "mipsel-linux-gnu",
    gcc_flags: "",
    qemu: "qemu-mipsel -cpu 24Kc",
};

/// The platforms that every test covers, and whose code the snapshots hold. `TDLC_PLATFORMS=m3,rv32` narrows them.
pub fn platforms() -> Vec<Platform> {
    running_platforms().into_iter().filter(|platform| ![RV64, MIPS].contains(platform)).collect()
}

/// Those, and the further ones on which whole programs are run.
pub fn running_platforms() -> Vec<Platform> {
    let wanted = std::env::var("TDLC_PLATFORMS").ok();
    let is_wanted = |name| wanted.as_ref().is_none_or(|list| list.split(',').any(|entry| entry == name));
    let all = [M0, M23, M3, M4F, A64, RV32, RV64, MIPS].into_iter();
    let served: Vec<_> = all.filter(|platform| is_wanted(platform.name) && platform.served().is_some()).collect();
    assert!(!served.is_empty(), "no built-in description serves any platform");
    served
}

impl Platform {
    fn served(&self) -> Option<Subtarget> {
        tdlc_targets::ALL.iter().find_map(|&target| {
            let (_, features) = target.for_triple(self.triple)?;
            let cpu = target.cpus.iter().find(|cpu| cpu.name == self.cpu)?;
            Some(Subtarget { target, cpu: cpu.name, features: Features(features.0 | cpu.features.0) })
        })
    }

    pub fn subtarget(&self) -> Subtarget {
        self.served().unwrap_or_else(|| panic!("no built-in description serves {}", self.name))
    }

    /// For IR that names no target, and with every verifier on.
    pub fn options(&self, file_type: FileType) -> Options {
        let mut options = Options { file_type, ..Options::default() };
        (options.triple, options.cpu) = (Some(self.triple.into()), Some(self.cpu.into()));
        if *self == RV32E {
            options.features.extend(["+e", "+m", "+c"].map(String::from));
        }
        options.controls.verify = true;
        options
    }

    /// Compiles to an object, or panics with the error.
    pub fn object(&self, ir: &str) -> Vec<u8> {
        compile(ir, &self.options(FileType::Object)).bytes
    }

    /// Compiles to assembly, or panics with the error.
    pub fn listing(&self, ir: &str) -> Listing {
        self.listing_with(ir, |_| {})
    }

    pub fn listing_with(&self, ir: &str, change: impl FnOnce(&mut Options)) -> Listing {
        let mut options = self.options(FileType::Assembly);
        change(&mut options);
        Listing::new(compile(ir, &options))
    }
}

/// Compiles with the built-in targets. A warning fails the test.
pub fn try_compile(ir: &str, options: &Options) -> Result<Output, Diagnostic> {
    let mut warnings = Vec::new();
    let mut note = |note| match note {
        Note::Warning(message) => warnings.push(message),
        Note::Dump(text) => eprint!("{text}"),
    };
    let compiled = tdlc_codegen::compile(ir.as_bytes(), tdlc_targets::ALL, options, &mut note);
    assert!(warnings.is_empty(), "{warnings:?}");
    compiled
}

/// Compiles with the built-in targets, or panics with the error.
pub fn compile(ir: &str, options: &Options) -> Output {
    let name = options.triple.as_deref().unwrap_or("input");
    try_compile(ir, options).unwrap_or_else(|error| panic!("{}", error.render(name)))
}
