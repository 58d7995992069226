//! Compiles one file to an object with a single start of clang.
//!
//! Asking for the plan costs as much as compiling a small file. But clang can log the job that it runs, so where the
//! command line is plainly of this kind, it is told to write that log and the IR to a pipe. It is then not given the name
//! of the object, so no flag may take a name from that unless this knows how.

use super::plan::Job;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Flags whose value is the next word.
const WITH_VALUE: &str =
    "-o -target -I -D -U -isystem -iquote -idirafter -include -imacros -isysroot --sysroot -MF -MT -MQ -mllvm";
const EXACT: &str = "-c -w -MD -MMD -MP -pipe -ansi -pthread -nostdinc -nostdinc++ -nostdlibinc -nostdlib";
const STARTS: &str = "-I -D -U -O -W -f -g -m -std= -pedantic --target= --sysroot= --specs= -specs= -isystem";
/// Of those, the ones that name files after the object, record the command line, or change the steps.
const EXCEPT: &str = "-Wp, -fprofile -ftest-coverage -fcoverage -ftime-trace -fsave-opt -foptimization-record -fmodule -flto -ffat \
    -frecord -grecord -gsplit -gcodeview -gen- -fembed -fsyntax-only -fno-integrated -fproc-stat -fthinlto -fopenmp -fplugin -fdriver-only -module";
const SOURCES: [&str; 4] = ["c", "cc", "cpp", "cxx"];

pub struct Direct {
    /// The user's flags, with what clang would take from the name of the object.
    pub job: Job,
    pub triple: String,
    source: PathBuf,
    pub object: PathBuf,
}

impl Direct {
    pub fn new(clang: &OsStr, given: &[OsString]) -> Option<Direct> {
        let (mut words, mut sources, mut object, mut triple) = (Vec::new(), Vec::new(), None, None);
        let mut rest = given.iter();
        while let Some(word) = rest.next() {
            let text = word.to_str()?;
            let (is, starts) = (
                |list: &str| list.split(' ').any(|it| it == text),
                |list: &str| list.split_whitespace().any(|it| text.starts_with(it)),
            );
            let value = if is(WITH_VALUE) { Some(rest.next()?) } else { None };
            triple = if text == "-target" { value?.to_str() } else { text.strip_prefix("--target=").or(triple) };
            match value {
                Some(path) if text == "-o" => object = Some(PathBuf::from(path)),
                Some(value) => words.extend([word, value].map(OsString::clone)),
                None if is(EXACT) || starts(STARTS) && !starts(EXCEPT) => words.push(word.clone()),
                None if text.starts_with('-') => return None,
                None => sources.push(PathBuf::from(word)),
            }
        }
        let [source] = <[PathBuf; 1]>::try_from(sources).ok()?;
        let object = object.unwrap_or(Path::new(source.file_name()?).with_extension("o"));
        let mut job = Job { program: clang.into(), words };
        (job.has("-c") && SOURCES.contains(&source.extension()?.to_str()?) && object != Path::new("-")).then_some(())?;
        if job.has("-MD") || job.has("-MMD") {
            let (has_file, has_target) = (job.has("-MF"), job.has("-MT") || job.has("-MQ"));
            job.words.extend(["-MF".into(), object.with_extension("d").into()].into_iter().filter(|_| !has_file));
            job.words.extend(["-MQ".into(), object.clone().into()].into_iter().filter(|_| !has_target));
        }
        Some(Direct { job, triple: triple?.into(), source, object })
    }

    /// A job with the files that this reads and writes, as clang's own would name them.
    pub fn files(&self) -> Job {
        let mut words = vec!["-cc1".into(), "-E".into(), "-o".into(), self.object.clone().into()];
        for (given, own) in [("-include", "-include"), ("-MF", "-dependency-file")] {
            words.extend(self.job.values(given).flat_map(|path| [own.into(), path.into()]));
        }
        let usage = ["-stack-usage-file".into(), self.object.with_extension("su").into()];
        words.extend(usage.into_iter().filter(|_| self.job.has("-fstack-usage")));
        words.push(self.source.clone().into());
        Job { program: self.job.program.clone(), words }
    }

    /// `first` are flags that the user's may overrule, and `last` the reverse.
    pub fn command(&self, first: impl Iterator<Item = OsString>, last: &[&str]) -> Command {
        let mut command = Command::new(&self.job.program);
        command
            .args(first)
            .args(&self.job.words)
            .args(last)
            .args(["-Xclang", "-emit-llvm", "-o", "-"])
            .arg(&self.source);
        command.envs([("CC_PRINT_OPTIONS", "1"), ("CC_PRINT_OPTIONS_FILE", "-")]);
        command
    }

    /// The job that was logged, as it would be for the object, and the IR after it.
    pub fn read<'a>(&self, output: &'a [u8]) -> Option<(Job, &'a [u8])> {
        let start = output.strip_prefix(b"[Logging clang options]")?;
        let mut rest = &start[start.windows(2).position(|pair| pair == b" \"")?..];
        let Job { program, mut words } = Job::read(&mut rest)?;
        for at in 1..words.len() {
            match words[at - 1].to_str() {
                Some("-o") => words[at] = self.object.clone().into(),
                Some("-stack-usage-file") => words[at] = self.object.with_extension("su").into(),
                _ => {}
            }
        }
        words.retain(|word| word != "-emit-llvm");
        Some((Job { program, words }, rest.strip_prefix(b"\n").filter(|ir| ir.starts_with(b"; ModuleID"))?))
    }
}
