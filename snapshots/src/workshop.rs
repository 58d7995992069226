//! Compiles C, assembles, links and runs, with clang, lld, the GNU tools, picolibc and QEMU.
//!
//! Each step gives its result, or a message that says which command failed and what it printed.

use std::cell::{Cell, OnceCell};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{MIPS, Platform, RV64, freestanding, path, platforms, running_platforms};

/// Not a measure of speed: it ends a program that would never end.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linker {
    Lld,
    Gnu,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Assembler {
    Clang,
    Gnu,
}

/// The tools of one platform, and a folder that is removed with it.
pub struct Workshop {
    pub platform: Platform,
    folder: TempDir,
    files: Cell<u32>,
    runtime: OnceCell<Vec<PathBuf>>,
}

/// An emulator that waits for a debugger on a Unix socket in the workshop's folder. It ends when this is dropped.
pub struct Halted {
    emulator: std::process::Child,
    pub socket: PathBuf,
}

impl Drop for Halted {
    fn drop(&mut self) {
        _ = self.emulator.kill().and_then(|()| self.emulator.wait());
    }
}

/// Runs a test for each platform that has its tools, and then fails with all that went wrong.
pub fn on_every_platform(test: impl Fn(&Workshop) -> Result<(), String>) {
    on_each(platforms(), test);
}

/// The same for [`running_platforms`].
pub fn on_every_running_platform(test: impl Fn(&Workshop) -> Result<(), String>) {
    on_each(running_platforms(), test);
}

fn on_each(platforms: Vec<Platform>, test: impl Fn(&Workshop) -> Result<(), String>) {
    let workshops = platforms.into_iter().filter_map(Workshop::open);
    let failures: Vec<String> = workshops
        .filter_map(|workshop| test(&workshop).err().map(|failure| format!("{}: {failure}", workshop.platform.name)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

impl Workshop {
    /// If a tool is missing, this says that the test is left out; under `TDLC_REQUIRE_TOOLS` it fails the test.
    pub fn open(platform: Platform) -> Option<Workshop> {
        let Some(missing) = missing_tool(&platform) else {
            let folder = tempfile::Builder::new().prefix("tdlc-test-").tempdir().expect("a temporary folder");
            return Some(Workshop { platform, folder, files: Cell::new(0), runtime: OnceCell::new() });
        };
        Workshop::leave_out(&platform, &missing);
        None
    }

    /// Whether a tool that few tests need is installed. If not, this does what [`Workshop::open`] does.
    pub fn has(&self, tool: &str) -> bool {
        let found = is_on_path(tool);
        if !found {
            Workshop::leave_out(&self.platform, tool);
        }
        found
    }

    fn leave_out(platform: &Platform, missing: &str) {
        assert!(std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "{missing} is not installed");
        let test = std::thread::current().name().unwrap_or("a test").to_owned();
        // Unlike `eprintln!`, this is shown even though the test passes.
        let notice = format!("left out: {test} on {}, for want of {missing} (.ci/test installs it)\n", platform.name);
        std::io::stderr().write_all(notice.as_bytes()).expect("standard error is open");
    }

    /// A new file in the workshop's folder.
    pub fn write(&self, extension: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.new_path(extension);
        fs::write(&path, contents).expect("the folder is writable");
        path
    }

    /// The IR of a C or C++ file.
    pub fn ir(&self, source: &Path, flags: &[&str]) -> Result<String, String> {
        self.output(self.platform.clang().args(flags).args(["-S", "-emit-llvm", "-o", "-"]).arg(source))
    }

    /// The object that clang alone makes of a C or IR file.
    pub fn reference_object(&self, source: &Path, flags: &[&str]) -> Result<PathBuf, String> {
        self.make("o", self.platform.clang().args(flags).arg("-c").arg(source))
    }

    pub fn assemble(&self, assembler: Assembler, text: &[u8]) -> Result<PathBuf, String> {
        let source = self.write("s", text);
        match assembler {
            Assembler::Clang => self.reference_object(&source, &["-w"]),
            // The text must tell it the CPU. Only the ABI has no directive.
            Assembler::Gnu => {
                let abi = self.platform.clang_flags.split(' ').filter(|flag| flag.starts_with("-mabi"));
                let width = self.platform.gcc_flags.split(' ').filter(|flag| flag.starts_with("-march"));
                self.make("o", self.gnu("as").args(abi).args(width).arg(source))
            }
        }
    }

    /// A program of these objects, the start-up code, picolibc and libgcc.
    pub fn link(&self, linker: Linker, objects: &[PathBuf]) -> Result<PathBuf, String> {
        let mut command = match linker {
            // lld rewrites an address pair only if its addend is zero, and assemblers differ in their addends.
            Linker::Lld if self.platform == crate::A64 => {
                words("ld.lld-22 --threads=1 --no-rosegment -z norelro --no-relax")
            }
            Linker::Lld => words("ld.lld-22 --threads=1 --no-rosegment -z norelro"),
            Linker::Gnu if self.platform.triple.starts_with("riscv32") => {
                words("riscv64-unknown-elf-ld -m elf32lriscv")
            }
            Linker::Gnu => self.gnu("ld"),
        };
        command.arg("--gc-sections").arg("-T").arg(path("runtime/link.ld")).args(objects);
        self.make("elf", command.arg("--start-group").args(self.runtime()?).arg("--end-group"))
    }

    /// What a program prints. An exit status other than 0 is a failure; 139 stands for a fault.
    pub fn run(&self, program: &Path) -> Result<String, String> {
        self.output(words(self.platform.qemu).arg(program))
    }

    /// Starts a program, stopped before its first instruction.
    pub fn halt(&self, program: &Path) -> Result<Halted, String> {
        let socket = self.new_path("socket");
        let (name, rest) = self.platform.qemu.split_once(' ').unwrap_or((self.platform.qemu, ""));
        let mut command = Command::new(name);
        if name.contains("system") {
            let device = format!("socket,id=stub,server=on,wait=off,path={}", socket.display());
            command.args(["-S", "-chardev", &device, "-gdb", "chardev:stub"]);
        } else {
            command.arg("-g").arg(&socket);
        }
        command
            .args(rest.split_whitespace())
            .arg(program)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let halted = Halted { emulator: command.spawn().map_err(|error| format!("{name}: {error}"))?, socket };
        let started = Instant::now();
        while !halted.socket.exists() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
        // The socket exists a moment before it listens.
        std::thread::sleep(Duration::from_millis(20));
        Ok(halted)
    }

    /// What a command prints, if it succeeds.
    pub fn output(&self, command: &mut Command) -> Result<String, String> {
        let (out, errors) = (self.new_path("out"), self.new_path("errors"));
        command.stdin(Stdio::null()).stdout(File::create(&out).unwrap()).stderr(File::create(&errors).unwrap());
        let name = command.get_program().to_string_lossy().into_owned();
        let mut child = command.current_dir(&self.folder).spawn().map_err(|error| format!("{name}: {error}"))?;
        let started = Instant::now();
        let status = loop {
            match child.try_wait().unwrap() {
                None if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(2)),
                None => break child.kill().and_then(|()| child.wait()).unwrap(),
                Some(status) => break status,
            }
        };
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
        if status.success() {
            return Ok(read(&out));
        }
        let last: String = read(&out).lines().last().unwrap_or_default().chars().take(200).collect();
        let said: Vec<String> = read(&errors).lines().take(12).map(String::from).collect();
        Err(format!("{name}: {status}, after `{last}`\n{}", said.join("\n")))
    }

    fn make(&self, extension: &str, command: &mut Command) -> Result<PathBuf, String> {
        let made = self.new_path(extension);
        self.output(command.arg("-o").arg(&made)).map(|_| made)
    }

    fn new_path(&self, extension: &str) -> PathBuf {
        self.folder.path().join(format!("{}.{extension}", self.files.replace(self.files.get() + 1)))
    }

    fn gnu(&self, tool: &str) -> Command {
        Command::new(format!("{}-{tool}", self.platform.gnu))
    }

    fn runtime(&self) -> Result<&[PathBuf], String> {
        if let Some(built) = self.runtime.get() {
            return Ok(built);
        }
        if self.platform == MIPS {
            let start = self.reference_object(&path("runtime/freestanding.c"), &["-O1", "-ffreestanding"])?;
            let ours = freestanding::objects(self.platform).into_iter().map(|object| self.write("o", object));
            return Ok(self.runtime.get_or_init(|| ours.chain([start]).collect()));
        }
        let start = self.reference_object(&path("runtime/start.c"), &["-O1"])?;
        let parts = [start].into_iter().chain(self.platform.libraries()?).collect();
        Ok(self.runtime.get_or_init(|| parts))
    }
}

impl Platform {
    /// clang for this platform, with its C library's headers.
    pub fn clang(&self) -> Command {
        let Platform { triple, cpu, clang_flags, .. } = self;
        let mut command = words(&format!("clang-22 --target={triple} -mcpu={cpu} {clang_flags} -nostdlibinc -isystem"));
        command.arg(picolibc(self).join("include"));
        command
    }

    /// picolibc and libgcc.
    pub fn libraries(&self) -> Result<[PathBuf; 2], String> {
        let ask = |question| {
            let answer = self.gcc().arg(question).output().map_err(|error| format!("{}-gcc: {error}", self.gnu))?;
            Ok::<_, String>(PathBuf::from(String::from_utf8_lossy(&answer.stdout).trim()))
        };
        let folder = picolibc(self).join("lib/release").join(ask("-print-multi-directory")?);
        Ok([folder.join("libc.a"), ask("-print-libgcc-file-name")?])
    }

    /// The same as [`Platform::clang`] for GCC.
    pub fn gcc(&self) -> Command {
        let mut command = words(&format!("{}-gcc {} -isystem", self.gnu, self.gcc_flags));
        command.arg(picolibc(self).join("include"));
        command
    }
}

fn words(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("a command has a name"));
    command.args(words);
    command
}

fn picolibc(platform: &Platform) -> PathBuf {
    // The headers alone serve any processor.
    Path::new("/usr/lib/picolibc").join(if *platform == MIPS { RV64.gnu } else { platform.gnu })
}

fn is_on_path(tool: &str) -> bool {
    let search = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&search).any(|folder| folder.join(tool).is_file())
}

fn missing_tool(platform: &Platform) -> Option<String> {
    let gnu = if *platform == MIPS { "ld" } else { "gcc" };
    let (gcc, qemu) = (format!("{}-{gnu}", platform.gnu), platform.qemu.split(' ').next().unwrap_or_default());
    let tool = ["clang-22", "ld.lld-22", "llvm-objdump-22", &gcc, qemu]
        .into_iter()
        .find(|tool| !is_on_path(tool))
        .map(String::from);
    tool.or_else(|| (!picolibc(platform).is_dir()).then(|| format!("picolibc-{}", platform.gnu)))
}
