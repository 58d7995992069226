//! Runs the compilers, and measures what they make and how long they take.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::{Object, ObjectSection, SectionKind};
use tdlc_snapshots::Platform;

use crate::libraries::Library;

pub const LLC: &str = "llc-22";
const C_FLAGS: &str = "-I. -std=gnu17 -w -DNDEBUG -fomit-frame-pointer -fno-pie -fno-asynchronous-unwind-tables";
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
        Ok(Bench {
            tdlc: tdlc.canonicalize().map_err(failed(&tdlc))?,
            cache: cache.canonicalize().map_err(failed(cache))?,
        })
    }

    /// The output of a command. If it `is_kept`, the command is run only if it has not been before on the same files.
    fn made(&self, extension: &str, is_kept: bool, command: &mut Command) -> Result<PathBuf, String> {
        let mut hasher = DefaultHasher::new();
        format!("{command:?}").hash(&mut hasher);
        let folder = command.get_current_dir().unwrap_or(&self.cache);
        command.get_args().for_each(|word| fs::read(folder.join(word)).ok().hash(&mut hasher));
        let path = self.cache.join(format!("{:016x}.{extension}", hasher.finish()));
        if !is_kept || !path.exists() {
            let partial = path.with_extension("partial");
            run(command.arg("-o").arg(&partial))?;
            fs::rename(&partial, &path).map_err(failed(&path))?;
        }
        Ok(path)
    }

    /// A command for each source of a library, and for its driver.
    pub fn commands(&self, library: &Library, compiler: impl Fn() -> Command) -> Vec<Command> {
        let one = |source| {
            let mut command = with(compiler(), C_FLAGS);
            command.args(library.flags.split_whitespace()).arg(source).current_dir(library.folder(&self.cache));
            command
        };
        library.sources().map(one).collect()
    }

    pub fn objects(
        &self,
        library: &Library,
        is_kept: bool,
        compiler: impl Fn() -> Command,
    ) -> Result<Vec<PathBuf>, String> {
        self.commands(library, compiler).iter_mut().map(|command| self.made("o", is_kept, command.arg("-c"))).collect()
    }

    /// The IR that both backends are given.
    pub fn modules(&self, platform: Platform, library: &Library, level: &str) -> Result<Vec<PathBuf>, String> {
        let mut commands = self.commands(library, || with(platform.clang(), &format!("{level} -S -emit-llvm")));
        commands.iter_mut().map(|command| self.made("ll", true, command)).collect()
    }

    /// With the flags that clang gets.
    pub fn tdlc_cc(&self, platform: Platform) -> Command {
        let (clang, mut command) = (platform.clang(), Command::new(&self.tdlc));
        command.args(["cc".as_ref(), "--clang".as_ref(), clang.get_program()]).args(clang.get_args());
        command
    }

    /// Of the images from tdlc, clang and GCC. Compilers may keep a table in code or in data, so each is charged for its
    /// code and its data, less the data that both of the other two compilers need.
    pub fn sizes(&self, platform: Platform, library: &Library) -> Result<[u64; 3], String> {
        let saving = if platform.triple.starts_with("riscv") { "-msave-restore" } else { "" };
        let image = |is_kept, compiler: &dyn Fn() -> Command, level| {
            let flags = format!("{level} -ffunction-sections -fdata-sections {saving}");
            flash(&self.objects(library, is_kept, || with(compiler(), &flags))?)
        };
        let sizes = [
            image(false, &|| self.tdlc_cc(platform), "-Oz")?,
            image(true, &|| platform.clang(), "-Oz")?,
            image(true, &|| platform.gcc(), "-Os")?,
        ];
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

pub fn with(mut command: Command, flags: &str) -> Command {
    command.args(flags.split_whitespace());
    command
}

/// The bytes of code and of initialised data that `main` reaches, without the C library and unwind tables.
fn flash(objects: &[PathBuf]) -> Result<(u64, u64), String> {
    let path = objects[0].with_extension("elf");
    let flags = "-e main --gc-sections --image-base=0 -Ttext=0x10000 -z norelro --unresolved-symbols=ignore-all";
    run(with(Command::new("ld.lld-22"), flags).args(objects).arg("-o").arg(&path))?;
    let bytes = fs::read(&path).map_err(failed(&path))?;
    let file = object::File::parse(&*bytes).map_err(|error| format!("{}: {error}", path.display()))?;
    let unwinds = |name: &str| name.starts_with(".eh_frame") || name.starts_with(".ARM.ex");
    let (mut code, mut data) = (0, 0);
    for section in file.sections().filter(|section| !section.name().is_ok_and(unwinds)) {
        match section.kind() {
            SectionKind::Text => code += section.size(),
            SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => data += section.size(),
            _ => {}
        }
    }
    Ok((code, data))
}
