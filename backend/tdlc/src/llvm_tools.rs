//! Finds a program of LLVM's, which distributions install with or without its version in the name.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::path::PathBuf;

/// The program that an environment variable names; or else `name` and the newest `name-N`, as far as the path has them.
pub fn find(name: &str, variable: &str) -> Vec<OsString> {
    if let Some(program) = std::env::var_os(variable).filter(|it| !it.is_empty()) {
        return vec![program];
    }
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let plain = folders.iter().map(|folder| folder.join(format!("{name}{EXE_SUFFIX}"))).find(|path| path.is_file());
    let newest = || {
        let entries = folders.iter().rev().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let versions = entries.filter_map(|entry| {
            let version: u32 = entry
                .file_name()
                .to_str()?
                .strip_prefix(name)?
                .strip_prefix('-')?
                .strip_suffix(EXE_SUFFIX)?
                .parse()
                .ok()?;
            Some((version, entry.path())).filter(|it| it.1.is_file())
        });
        versions.max_by_key(|it| it.0).map(|it| it.1)
    };
    plain.into_iter().chain(newest()).map(PathBuf::into_os_string).collect()
}
