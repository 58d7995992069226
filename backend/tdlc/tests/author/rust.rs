//! The example in Rust, built by cargo with tdlc as its wrapper, and booted.

use std::path::Path;
use std::process::Command;

use object::{Object, ObjectSymbol};

use crate::{Folder, TDLC, has, said};

fn has_library(target: &str) -> bool {
    let folder = Command::new("rustc").args(["--print", "target-libdir", "--target", target]).output().unwrap().stdout;
    let is_there = Path::new(String::from_utf8(folder).unwrap().trim()).is_dir();
    if !is_there {
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("left out: Rust for {target}, for want of its library\n").as_bytes(),
        )
        .unwrap();
    }
    is_there
}

#[test]
fn cargo_builds_an_image_of_our_code_with_and_without_lto() {
    let (folder, example) = (Folder::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/examples/rust"));
    for (target, emulator, lto) in [
        ("thumbv7m-none-eabi", "qemu-system-arm", false),
        ("riscv32imac-unknown-none-elf", "qemu-system-riscv32", true),
    ] {
        if !has(emulator) || !has("llvm-dis-22") || !has_library(target) {
            continue;
        }
        let mut cargo = folder.command("timeout");
        cargo.current_dir(&example).args(["600", "cargo", "run", "-q", "--locked", "--release", "--target", target]);
        cargo.arg(format!("--config=profile.release.lto={lto}")).env("RUSTC_WRAPPER", TDLC).env_remove("RUSTFLAGS");
        let (status, text) = said(cargo.env("CARGO_TARGET_DIR", folder.path("out")).output().unwrap());
        assert!(
            status == Some(0) && text.contains("[-40, 9, 77, 512, 3000000000] have the mean 600000111.6"),
            "{text}"
        );
        // LLVM outlines nothing from the standard library, which is marked for speed.
        let image = std::fs::read(folder.path(&format!("out/{target}/release/firmware"))).unwrap();
        let image = object::File::parse(&*image).unwrap();
        assert!(image.symbols().filter(|it| it.name().unwrap().starts_with("OUTLINED")).count() > 15);
    }
}
