//! Links the command so that it starts quickly, where that is known to work.
//!
//! The built-in tables hold tens of thousands of pointers. In a position-independent executable the loader would
//! adjust every one of them at each start, which takes longer than compiling a small module. Loading the unwinder as a
//! shared library would take a further quarter of the time for an empty module. Where addresses and places in the file
//! agree within a huge page, the kernel maps the file's cached runs of pages whole.

use std::env::var;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key: &str, value: &str| var(format!("CARGO_CFG_TARGET_{key}")).is_ok_and(|its| its == value);
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("OS", "linux") && is("ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x200000");
        if let Some(archive) = static_unwinder() {
            for argument in ["-Wl,--whole-archive", &archive.to_string_lossy(), "-Wl,--no-whole-archive"] {
                println!("cargo::rustc-link-arg-bins={argument}");
            }
        }
    }
}

/// GCC's, if the build is native and its linker has one.
fn static_unwinder() -> Option<PathBuf> {
    if var("HOST") != var("TARGET") {
        return None;
    }
    let linker = var("RUSTC_LINKER").unwrap_or("cc".into());
    let answer = Command::new(linker).arg("-print-file-name=libgcc_eh.a").output().ok()?;
    let path = PathBuf::from(String::from_utf8(answer.stdout).ok()?.trim_end());
    (path.is_absolute() && path.is_file()).then_some(path)
}
