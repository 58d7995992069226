//! Puts `tdlc link` in the place of the linker that clang would run.
//!
//! Clang's line for a linker depends on the triple, and has start-up files and libraries that are not there. So the new
//! line is made from what the user wrote, and from the objects that the jobs before it make.

use std::ffi::OsString;
use std::path::Path;

use super::plan::Job;

pub fn take_over(jobs: &mut [Job], given: &[OsString], target_file: Option<&Path>) -> Result<(), String> {
    let Some((last, before)) = jobs.split_last_mut() else { return Ok(()) };
    let (mut flags, mut named, mut rest) = (Vec::<OsString>::new(), Vec::new(), given.iter());
    while let Some(word) = rest.next() {
        match word.to_str().unwrap_or_default() {
            "-Xlinker" => flags.extend(rest.next().cloned()),
            "-o" => drop(rest.next()),
            "-nostdlib" => flags.push("--no-runtime".into()),
            "-s" => flags.push("--strip-debug".into()),
            "-e" => flags.extend(["--entry".into()].into_iter().chain(rest.next().cloned())),
            "-u" => flags.extend(["--keep".into()].into_iter().chain(rest.next().cloned())),
            text if let Some(list) = text.strip_prefix("-Wl,") => {
                flags.extend(list.split(',').map(OsString::from));
            }
            "-l" | "-L" => flags.extend([word].into_iter().chain(rest.next()).cloned()),
            text if text.starts_with("-l") || text.starts_with("-L") => flags.push(word.clone()),
            text if text.starts_with("-T") || ["-r", "-shared"].contains(&text) => {
                return Err(format!(
                    "tdlc: error: `tdlc link` does not take `{text}`; choose a linker with -fuse-ld=\n"
                ));
            }
            text if !text.starts_with('-') && Path::new(word).is_file() => named.push(word),
            _ => {}
        }
    }
    let is_input =
        |word: &&OsString| named.contains(word) || before.iter().any(|job| job.output() == Some(Path::new(word)));
    let mut words: Vec<OsString> = vec!["link".into()];
    words.extend(last.words.iter().filter(is_input).cloned().chain(flags));
    words.extend(target_file.into_iter().flat_map(|path| ["--target-file".into(), path.into()]));
    words.extend(["-o".into(), last.output().map_or("-".into(), OsString::from)]);
    let program =
        std::env::current_exe().map_err(|error| format!("tdlc: error: cannot find tdlc itself: {error}\n"))?;
    *last = Job { program: program.into(), words };
    Ok(())
}
