//! Reads LLVM's bitcode by having `llvm-dis` write it as text.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Stdio};

/// Bitcode begins with one of these: bare, or in a wrapper.
const MAGICS: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

pub fn is_bitcode(bytes: &[u8]) -> bool {
    MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

/// A module's text, which any input but bitcode is already. The error is ready to print.
pub fn as_text(name: &str, bytes: Vec<u8>) -> Result<Vec<u8>, String> {
    if !is_bitcode(&bytes) {
        return Ok(bytes);
    }
    let mut text = Err(format!(
        "tdlc: error: {name}: reading bitcode needs llvm-dis, and there is none on PATH\n\
         note: install LLVM's tools (`apt install llvm`), or name it with TDLC_LLVM_DIS\n"
    ));
    // The one without a version in its name may be older than the bitcode.
    for program in crate::llvm_tools::find("llvm-dis", "TDLC_LLVM_DIS") {
        text = text.or_else(|_| disassemble(&program, name, &bytes));
    }
    text
}

fn disassemble(program: &OsStr, name: &str, bytes: &[u8]) -> Result<Vec<u8>, String> {
    let failed = |why: &dyn std::fmt::Display| format!("tdlc: error: {name}: `{}` failed: {why}\n", program.display());
    let mut command = Command::new(program);
    command.args(["-", "-o", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| failed(&error))?;
    // It reads all before it writes, and says why if it stops reading.
    _ = child.stdin.take().map(|mut input| input.write_all(bytes));
    let output = child.wait_with_output().map_err(|error| failed(&error))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(failed(&String::from_utf8_lossy(&output.stderr).trim()))
    }
}
