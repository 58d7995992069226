//! Finds the front end.

use std::ffi::OsString;

/// The program that the flag or `TDLC_CLANG` names; or else `clang`, or the newest `clang-N`, on the path.
pub fn find(named: Option<OsString>) -> Result<OsString, String> {
    let missing = "tdlc: error: `tdlc cc` needs clang for its front end, and there is none on PATH\n\
                   note: install it, or name it with --clang=PROGRAM or TDLC_CLANG\n";
    named
        .filter(|it| !it.is_empty())
        .or_else(|| crate::llvm_tools::find("clang", "TDLC_CLANG").into_iter().next())
        .ok_or(missing.into())
}
