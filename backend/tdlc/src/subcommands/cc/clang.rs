//! Finds the front end.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::PathBuf;

/// The program that the flag or `TDLC_CLANG` names; or else `clang`, or the newest `clang-N`, on the path.
pub fn find(named: Option<OsString>) -> Result<OsString, String> {
    if let Some(program) = named.or_else(|| std::env::var_os("TDLC_CLANG")).filter(|it| !it.is_empty()) {
        return Ok(program);
    }
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let plain = folders.iter().map(|folder| folder.join(format!("clang{EXE_SUFFIX}"))).find(|path| path.is_file());
    let newest = || {
        let entries = folders.iter().rev().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let versions = entries.filter_map(|entry| {
            let version: u32 =
                entry.file_name().to_str()?.strip_prefix("clang-")?.strip_suffix(EXE_SUFFIX)?.parse().ok()?;
            Some((version, entry.path())).filter(|it| it.1.is_file())
        });
        versions.max_by_key(|it| it.0).map(|it| it.1)
    };
    let missing = "tdlc: error: `tdlc cc` needs clang for its front end, and there is none on PATH\n\
                   note: install it, or name it with --clang=PROGRAM or TDLC_CLANG\n";
    plain.or_else(newest).map(PathBuf::into_os_string).ok_or(missing.into())
}
