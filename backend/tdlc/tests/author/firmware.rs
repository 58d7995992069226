//! The example firmware, built by Make and by CMake with only the compiler changed, and booted under QEMU.

use std::io::Write;
use std::process::{Command, Stdio};

use crate::{Folder, TDLC, said};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/examples/firmware");
const BOARDS: [&str; 4] = ["m0", "m3", "m4f", "rv32"];
const TOOLS: &str = "timeout make cmake clang-22 ld.lld-22 arm-none-eabi-gcc riscv64-unknown-elf-gcc qemu-system-arm qemu-system-riscv32";

fn has_tools() -> bool {
    let is_missing = |tool: &&str| Command::new(tool).arg("--version").output().is_err();
    let Some(missing) = TOOLS.split(' ').find(is_missing) else { return true };
    assert!(std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "{missing} is not installed");
    // Unlike `eprintln!`, this is shown even though the test passes.
    let notice = format!("left out: the example firmware, for want of {missing} (.ci/test installs it)\n");
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    false
}

/// Make cannot take a name with a space in it.
fn plain_folder() -> Folder {
    Folder(tempfile::Builder::new().prefix("tdlc-firmware-").tempdir().unwrap())
}

/// Runs a build tool with `compiler` as CC. The time limit only ends an image that would never end.
fn build(folder: &Folder, compiler: &str, arguments: &[&str]) -> String {
    let mut command = folder.command("timeout");
    let tools = std::path::Path::new(TDLC).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap_or_default();
    command.env("PATH", std::env::join_paths([tools].into_iter().chain(std::env::split_paths(&path))).unwrap());
    command.env("CC", compiler).env("TDLC_CLANG", "clang-22").env_remove("MAKEFLAGS").env_remove("CFLAGS");
    let (status, text) = said(command.arg("120").args(arguments).stdin(Stdio::null()).output().unwrap());
    assert_eq!(status, Some(0), "{compiler}: {arguments:?}\n{text}");
    text
}

fn assert_passed(text: &str, what: &str) {
    assert!(text.contains("all passed\n") && !text.contains("WRONG"), "{what}\n{text}");
}

/// Each compiler with the levels that it is tried at. clang shows that the example itself is right.
const BUILDS: [(&str, &[&str]); 2] = [("tdlc cc", &["-O0", "-Oz", "-O2"]), ("clang-22", &["-Oz"])];

#[test]
fn boots_when_built_by_make() {
    for board in BOARDS.into_iter().filter(|_| has_tools()) {
        for (compiler, level) in BUILDS.iter().flat_map(|&(compiler, all)| all.iter().map(move |it| (compiler, it))) {
            let folder = plain_folder();
            // This GNU ld cannot read the relocations in clang's debug information for RISC-V.
            for linker in ["lld", "gnu"].into_iter().take(if compiler == "tdlc cc" { 2 } else { 1 }) {
                let settings = format!("BOARD={board} OPT={level} LINKER={linker}");
                let output = format!("BUILD={}", folder.path("build").display());
                let words = ["make", "-C", EXAMPLE, "run", &output].into_iter().chain(settings.split(' '));
                assert_passed(&build(&folder, compiler, &words.collect::<Vec<_>>()), &format!("{compiler} {settings}"));
            }
        }
    }
}

#[test]
fn boots_when_built_by_cmake() {
    for board in BOARDS.into_iter().filter(|_| has_tools()) {
        for (compiler, levels) in BUILDS.into_iter().take(if board == "m4f" { 2 } else { 1 }) {
            let folder = plain_folder();
            for (level, linker) in levels.iter().flat_map(|level| [(level, "lld"), (level, "gnu")]) {
                let settings = format!("-DBOARD={board} -DOPT={level} -DLINKER={linker}");
                let words = ["cmake", "-S", EXAMPLE, "-B", "build"].into_iter().chain(settings.split(' '));
                build(&folder, compiler, &words.collect::<Vec<_>>());
                let text = build(&folder, compiler, &["cmake", "--build", "build", "--target", "run"]);
                assert_passed(&text, &format!("{compiler} {settings}"));
            }
        }
    }
}
