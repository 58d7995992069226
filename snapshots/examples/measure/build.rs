//! Runs the compilers, and measures what they make and how long they take.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSection, SectionKind};
use tdlc_snapshots::Platform;

use crate::libraries::Library;

pub const LLC: &str = "llc-22";
const C_FLAGS: &str = "-x c -std=gnu17 -w -DNDEBUG -fomit-frame-pointer -fno-pie -fno-asynchronous-unwind-tables";
const BACKEND_FLAGS: [&str; 3] = ["-O2", "-filetype=obj", "-function-sections"];

pub struct Bench {
    pub tdlc: PathBuf,
    pub cache: PathBuf,
}

pub fn failed(path: &Path) -> impl Fn(std::io::Error) -> String {
    move |error| format!("{}: {error}", path.display())
}

/// What a command prints, if it succeeds.
pub fn run(command: &mut Command) -> Result<String, String> {
    let done = command.stdin(Stdio::null()).output().map_err(failed(command.get_program().as_ref()))?;
    match done.status.success() {
        true => Ok(String::from_utf8_lossy(&done.stdout).into()),
        false => Err(format!("{command:?}: {}\n{}", done.status, String::from_utf8_lossy(&done.stderr))),
    }
}

pub fn backend(program: &Path, module: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(BACKEND_FLAGS).arg(module);
    command
}

impl Bench {
    pub fn new(tdlc: PathBuf, cache: &Path) -> Result<Bench, String> {
        fs::create_dir_all(cache).map_err(failed(cache))?;
        run(Command::new(&tdlc).arg("--version")).map_err(|error| error + "\nbuild tdlc, or name it with --tdlc")?;
        Ok(Bench { tdlc, cache: cache.canonicalize().map_err(failed(cache))? })
    }

    /// The output of a command, which is run only if it has not been before.
    fn cached(&self, extension: &str, command: &mut Command) -> Result<PathBuf, String> {
        let mut hasher = DefaultHasher::new();
        format!("{command:?}").hash(&mut hasher);
        let path = self.cache.join(format!("{:016x}.{extension}", hasher.finish()));
        if !path.exists() {
            let partial = path.with_extension("partial");
            run(command.arg("-o").arg(&partial))?;
            fs::rename(&partial, &path).map_err(failed(&path))?;
        }
        Ok(path)
    }

    fn each_source(
        &self,
        library: &Library,
        extension: &str,
        compiler: impl Fn() -> Command,
    ) -> Result<Vec<PathBuf>, String> {
        let one = |source| {
            let mut command = compiler();
            command.args(C_FLAGS.split(' ')).args(library.flags.split_whitespace()).arg(source);
            self.cached(extension, command.current_dir(library.folder(&self.cache)))
        };
        library.sources().map(one).collect()
    }

    /// The IR that both backends are given.
    pub fn modules(&self, platform: Platform, library: &Library, level: &str) -> Result<Vec<PathBuf>, String> {
        self.each_source(library, "ll", || with(platform.clang(), &format!("{level} -S -emit-llvm")))
    }

    /// From tdlc, llc and GCC. Compilers may keep a table in code or in data, so each is charged for its code and its
    /// data, less the data that both of the other two compilers need.
    pub fn sizes(&self, platform: Platform, library: &Library) -> Result<[u64; 3], String> {
        let (mut ours, mut llc) = (Vec::new(), Vec::new());
        for module in self.modules(platform, library, "-Oz")? {
            let object = module.with_extension("tdlc.o");
            run(backend(&self.tdlc, &module).arg("-o").arg(&object))?;
            ours.push(object);
            llc.push(self.cached("o", &mut backend(LLC.as_ref(), &module))?);
        }
        let gcc = self.each_source(library, "o", || with(platform.gcc(), "-Os -ffunction-sections -c"))?;
        let sizes = [flash(platform, ours)?, flash(platform, llc)?, flash(platform, gcc)?];
        let common = sizes[1].1.min(sizes[2].1);
        Ok(sizes.map(|(code, data)| (code + data).saturating_sub(common)))
    }

    pub fn versions(&self, platforms: &[Platform]) -> Result<String, String> {
        let version = |mut command: Command, flag| run(command.arg(flag)).map(|text| text.trim().to_owned());
        let mut gcc =
            platforms.iter().map(|it| version(it.gcc(), "-dumpfullversion")).collect::<Result<Vec<_>, _>>()?;
        gcc.sort();
        gcc.dedup();
        Ok(format!("LLVM {} and GCC {}", version(platforms[0].clang(), "-dumpversion")?, gcc.join(" or ")))
    }
}

fn with(mut command: Command, flags: &str) -> Command {
    command.args(flags.split(' '));
    command
}

/// The bytes of code and of initialised data in some objects, without unwind tables.
fn flash(platform: Platform, mut objects: Vec<PathBuf>) -> Result<(u64, u64), String> {
    // Where the linker shrinks calls, only a linked program has the true size.
    if platform.subtarget().target.elf.relaxation.is_some() {
        let (linked, flags) = (objects[0].with_extension("elf"), "-e0 --image-base=0 -Ttext=0x10000 -O0 -z norelro");
        let mut linker = with(Command::new("ld.lld-22"), flags);
        run(linker.arg("--unresolved-symbols=ignore-all").args(&objects).arg("-o").arg(&linked))?;
        objects = vec![linked];
    }
    let (mut code, mut data) = (0, 0);
    for path in objects {
        let bytes = fs::read(&path).map_err(failed(&path))?;
        let file = object::File::parse(&*bytes).map_err(|error| format!("{}: {error}", path.display()))?;
        let unwinds = |name: &str| name.starts_with(".eh_frame") || name.starts_with(".ARM.ex");
        for section in file.sections().filter(|section| !section.name().is_ok_and(unwinds)) {
            match section.kind() {
                SectionKind::Text => code += section.size(),
                SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => data += section.size(),
                _ => {}
            }
        }
    }
    Ok((code, data))
}
