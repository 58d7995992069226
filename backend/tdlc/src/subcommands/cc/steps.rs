//! Runs the jobs of clang's plan, with tdlc in place of its code generator and its assembler.
//!
//! IR and preprocessed assembly come through pipes, so only the objects of a link are ever temporary files.

use super::direct::Direct;
use super::front_end::{output_of, with_module};
use crate::outside::run_program;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tdl_tables::Target;
use tdlc_codegen::{FileType, Options, RelocationModel};
use tempfile::TempDir;

use super::backend_flags;
use super::plan::Job;
use super::whole_program::Merging;
use crate::arguments::Compile;
use crate::assembler::Assembler;
use crate::included::Included;
use crate::subcommands::assemble::IMPLIED_PREFIXES;
use crate::{cannot, files, target_file};

/// The backend unrolls by the description's own figures.
pub const LEAVE_LOOPS_ROLLED: [&str; 4] = ["-mllvm", "-unroll-runtime=false", "-mllvm", "-unroll-allow-partial=false"];
/// What the optimiser does for speed even at -Oz: it widens counters, works out their last values, and computes on
/// one path what another has computed.
pub const FOR_SIZE: [&str; 4] =
    ["-indvars-widen-indvars=false", "-replexitval=never", "-enable-pre=false", "-enable-load-pre=false"];
/// It also counts a call as dear.
const CHEAP_CALLS: &str = "-inline-call-penalty=10";
/// They are off where the backend would only take vectors apart again: by leaving out a job's flags, or by the driver's.
const VECTORISERS: [&str; 2] = ["-vectorize-loops", "-vectorize-slp"];
const NO_VECTORISERS: [&str; 2] = ["-fno-vectorize", "-fno-slp-vectorize"];

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Compile(FileType),
    /// Compiling for a link that is optimised as a whole.
    Bitcode,
    Assemble,
    /// Preprocessing, and whatever else clang does without making code.
    FrontEnd,
    /// Most often the linker.
    Other,
}

fn step_of(job: &Job) -> Step {
    // A later flag of the user's may replace the action.
    let is_action = |word: &&str| word.starts_with("-emit-") || ["-S", "-E", "-fsyntax-only"].contains(word);
    let action =
        job.words.iter().filter_map(|word| word.to_str()).filter(|it| *it != "-emit-llvm-uselists").rfind(is_action);
    match (job.words.first().and_then(|word| word.to_str()), action) {
        (Some("-cc1"), Some("-emit-obj")) => Step::Compile(FileType::Object),
        (Some("-cc1"), Some("-S")) if !job.has("-emit-llvm") => Step::Compile(FileType::Assembly),
        (Some("-cc1"), Some("-emit-llvm-bc")) if job.has("-flto=full") => Step::Bitcode,
        (Some("-cc1"), _) => Step::FrontEnd,
        (Some("-cc1as"), _) => Step::Assemble,
        _ => Step::Other,
    }
}

/// The words to put before a job's own, which can so overrule them.
fn for_size(job: &Job) -> impl Iterator<Item = OsString> {
    let is_smallest = job.joined("-O").last() == Some("z");
    FOR_SIZE
        .into_iter()
        .chain([CHEAP_CALLS])
        .filter(move |_| is_smallest)
        .flat_map(|flag| ["-mllvm", flag])
        .map(OsString::from)
}

pub fn is_outside(job: &Job) -> bool {
    step_of(job) == Step::Other
}

pub struct Runner {
    /// What `-Xtdlc` and `--target-file` ask for.
    pub request: Compile,
    /// If the link is to be optimised as a whole.
    pub merging: Option<Merging>,
    /// For the files between the steps of a plan.
    pub folder: Option<TempDir>,
    described: Option<&'static Target>,
    verbose: bool,
    /// The output of the job before, if that was kept in memory.
    piped: Option<Vec<u8>>,
}

impl Runner {
    pub fn new(request: Compile, verbose: bool) -> Result<Runner, String> {
        let described = request.target_file.as_deref().map(target_file::find).transpose()?;
        Ok(Runner { request, merging: None, described, folder: None, verbose, piped: None })
    }

    /// Whether the description is of a machine that no built-in target is, so that other linkers may not know it.
    pub fn is_new_cpu(&self) -> bool {
        matches!(self.targets(), [own] if {
            tdlc_targets::ALL.iter().all(|it| it.elf.machine != own.elf.machine || it.triples.is_empty())
        })
    }

    pub fn has_vectors(&self, triple: &str) -> bool {
        self.described.or_else(|| self.serving(triple)).is_some_and(Target::has_wide_vectors)
    }

    /// Says whether it was done. If not, the plan will tell what is amiss.
    pub fn run_directly(&self, direct: &Direct) -> Result<bool, String> {
        spare_inputs(&[direct.files()])?;
        let needs = |triple: &str| (self.macros(triple).collect::<Vec<_>>(), self.has_vectors(triple));
        let (macros, has_vectors) = needs(&direct.triple);
        let added: Vec<_> = for_size(&direct.job).chain(LEAVE_LOOPS_ROLLED.map(OsString::from)).collect();
        let first = macros.iter().chain(&added).cloned();
        let mut command = direct.command(first, if has_vectors { &[] } else { &NO_VECTORISERS });
        let compile = |output: &[u8]| {
            let (mut job, ir) = direct.read(output)?;
            // Clang may complete the triple from the CPU, and so come to another target.
            (needs(&job.text("-triple").unwrap_or_default()) == needs(&direct.triple)).then(|| {
                added.chunks(2).for_each(|flag| job.remove(flag));
                self.check(&job).and_then(|()| self.back_end(&job, ir, FileType::Object))
            })
        };
        let Some(bytes) = with_module(&mut command, compile)?.transpose()? else { return Ok(false) };
        let object = Some(direct.object.as_path());
        files::write(object, &bytes).map_err(|error| cannot("write", object, &error)).map(|()| true)
    }

    /// By these a description mends what the front end gets wrong for its CPU.
    fn macros(&self, triple: &str) -> impl Iterator<Item = OsString> + use<> {
        let target = self.described.or_else(|| self.serving(triple));
        target.into_iter().flat_map(|it| it.firmware.macros).map(|definition| format!("-D{definition}").into())
    }

    pub fn define_macros(&self, job: &mut Job) {
        if job.has("-cc1") {
            let macros = self.macros(&job.text("-triple").unwrap_or_default());
            job.words.splice(1..1, macros);
        }
    }

    /// As clang does, it goes on to the other files after a mistake in one, but does not link.
    pub fn run(mut self, jobs: &[Job]) -> Result<(), String> {
        jobs.iter().try_for_each(|job| self.check(job))?;
        spare_inputs(jobs)?;
        let folder = self.folder.as_ref().map(|it| it.path().to_owned()).unwrap_or_default();
        let interrupted = Arc::new(AtomicBool::new(false));
        if jobs.iter().any(|job| step_of(job) == Step::Other) {
            // There are files to remove, and an output to put back, before a signal may end the process.
            for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
                _ = signal_hook::flag::register(signal, interrupted.clone());
            }
        } else {
            self.folder = None;
        }
        let mut failed: Vec<Option<&Path>> = Vec::new();
        for (index, job) in jobs.iter().enumerate() {
            if interrupted.load(Ordering::Relaxed) {
                return Err(String::new());
            }
            let step = step_of(job);
            if !failed.is_empty() && (step == Step::Other || failed.contains(&job.input())) {
                failed.push(job.output());
                continue;
            }
            let is_piped = job.output().is_some_and(|path| path.starts_with(&folder))
                && jobs
                    .get(index + 1)
                    .is_some_and(|next| step_of(next) == Step::Assemble && next.input() == job.output());
            if let Err(report) = self.perform(job, step, is_piped) {
                crate::say(&report);
                failed.push(job.output());
            }
        }
        if failed.is_empty() { Ok(()) } else { Err(String::new()) }
    }

    /// Refuses what would otherwise be left undone in silence.
    fn check(&self, job: &Job) -> Result<(), String> {
        let step = step_of(job);
        if job.has("-ffat-lto-objects") {
            return Err("tdlc: error: -ffat-lto-objects is not supported\n".into());
        }
        if !matches!(step, Step::Compile(_) | Step::Bitcode | Step::Assemble) {
            return Ok(());
        }
        backend_flags::check(job, &self.request.options)?;
        let triple = job.text("-triple").unwrap_or_default();
        if self.described.is_none() && self.serving(&triple).is_none() {
            let options = Options { triple: Some(triple), ..Options::default() };
            let refusal =
                tdlc_codegen::subtarget_for(target_file::baked(), &options, &mut drop).err().unwrap_or_default();
            return Err(format!("tdlc: error: {refusal}\nnote: `tdlc cc` takes the triple as --target=TRIPLE\n"));
        }
        match job.text("-mrelocation-model") {
            // Bitcode does not keep these.
            Some(model) if !["static", "pic"].contains(&&*model) && job.has("-flto=full") => {
                Err(format!("tdlc: error: the relocation model `{model}` is not supported with -flto\n"))
            }
            Some(model) if RelocationModel::named(&model).is_none() => {
                Err(format!("tdlc: error: the relocation model `{model}` is not supported\n"))
            }
            _ => Ok(()),
        }
    }

    fn perform(&mut self, job: &Job, step: Step, is_piped: bool) -> Result<(), String> {
        let bytes = match step {
            Step::Compile(file_type) => self.compile(job, file_type)?,
            Step::Assemble => self.assemble(job)?,
            Step::FrontEnd if is_piped => self.capture(job, &job.with_output("-"))?,
            Step::FrontEnd | Step::Bitcode | Step::Other => {
                let old = job.output().and_then(files::Kept::new);
                let result = match step {
                    Step::Other if let Some((merging, folder)) = self.merging.as_ref().zip(self.folder.as_ref()) => {
                        self.link_whole(job, merging, folder.path())
                    }
                    Step::Bitcode => {
                        self.run_as(job, &[&job.words[..1], &Vec::from_iter(for_size(job)), &job.words[1..]].concat())
                    }
                    _ => self.run_as(job, &job.words),
                };
                return result.inspect_err(|_| old.into_iter().for_each(files::Kept::restore));
            }
        };
        if is_piped {
            self.piped = Some(bytes);
            return Ok(());
        }
        if job.output().is_none() && step != Step::Compile(FileType::Assembly) && io::stdout().is_terminal() {
            return Err("tdlc: error: an object is not for a terminal; name a file with -o\n".into());
        }
        files::write(job.output(), &bytes).map_err(|error| cannot("write", job.output(), &error))
    }

    pub(super) fn targets(&self) -> &[&'static Target] {
        if self.described.is_some() { self.described.as_slice() } else { target_file::baked() }
    }

    /// None if the triple only stands in for a description.
    pub(super) fn serving(&self, triple: &str) -> Option<&'static Target> {
        self.targets().iter().copied().find(|target| target.for_triple(&triple.to_ascii_lowercase()).is_some())
    }

    /// The user's options, after what the job says of the processor.
    fn with_processor(&self, job: &Job, mut options: Options) -> Options {
        let Some(target) = job.text("-triple").and_then(|triple| self.serving(&triple)) else { return options };
        let changes = job.values("-target-feature").filter_map(OsStr::to_str);
        options.features.splice(..0, changes.map(str::to_owned));
        let implied = job.values("-mllvm").filter_map(|flag| flag.to_str()?.split_once(IMPLIED_PREFIXES)).last();
        let implied = implied.map(|(_, when)| format!("+{IMPLIED_PREFIXES}{when}"));
        options.features.extend(implied.filter(|change| target.features.iter().any(|it| it.name == &change[1..])));
        options.triple = options.triple.or(job.text("-triple"));
        let is_judged = target.firmware.harmless.is_some();
        options.cpu = options
            .cpu
            .or(job.text("-target-cpu").filter(|name| is_judged || target.cpus.iter().any(|it| it.name == name)));
        options.abi = options.abi.or(job.text("-target-abi"));
        options
    }

    fn compile(&self, job: &Job, file_type: FileType) -> Result<Vec<u8>, String> {
        let mut words = job.with_output("-");
        let unwanted = if self.has_vectors(&job.text("-triple").unwrap_or_default()) { &[][..] } else { &VECTORISERS };
        words.retain(|word| !["-emit-obj", "-S"].iter().chain(unwanted).any(|flag| word == flag));
        words.splice(1..1, ["-emit-llvm"].iter().chain(&LEAVE_LOOPS_ROLLED).map(OsString::from));
        words.splice(1..1, for_size(job));
        self.back_end(job, &self.capture(job, &words)?, file_type)
    }

    fn back_end(&self, job: &Job, ir: &[u8], file_type: FileType) -> Result<Vec<u8>, String> {
        let stack_usage = job.values("-stack-usage-file").last().map(Path::new);
        let files = Included::shared(job.input(), job.folders());
        let mut options =
            Options { file_type, stack_usage: stack_usage.is_some(), files, ..self.request.options.clone() };
        options.relocation_model = job.text("-mrelocation-model").as_deref().and_then(RelocationModel::named);
        backend_flags::apply(job, job.text("-triple").and_then(|triple| self.serving(&triple)), &mut options)?;
        // Functions state their own processor, which flags would override.
        if memchr::memmem::find(ir, b"\"target-features\"=").is_none() {
            options = self.with_processor(job, options);
        }
        let name = job.input().map_or("<stdin>".into(), Path::to_string_lossy);
        self.generate(ir, &options, &name, stack_usage)
    }

    pub(super) fn generate(
        &self,
        ir: &[u8],
        options: &Options,
        name: &str,
        stack_usage: Option<&Path>,
    ) -> Result<Vec<u8>, String> {
        let compiled = crate::compile::compile_unseen(ir, self.targets(), options, name, "pass -Xtdlc ")?;
        let statistics =
            self.request.statistics.as_deref().map(|path| (path, crate::statistics::write(&compiled).into()));
        for (path, report) in stack_usage.zip(compiled.stack_usage).into_iter().chain(statistics) {
            files::write(Some(path), &report).map_err(|error| cannot("write", Some(path), &error))?;
        }
        Ok(compiled.bytes)
    }

    pub(super) fn run_as(&self, job: &Job, words: &[OsString]) -> Result<(), String> {
        self.show(&job.program, words);
        run_program(&job.program, words)
    }

    fn assemble(&mut self, job: &Job) -> Result<Vec<u8>, String> {
        let options = self.with_processor(job, self.request.options.clone());
        let mut warn = |message| crate::say(&format!("tdlc: warning: {message}\n"));
        let subtarget = tdlc_codegen::subtarget_for(self.targets(), &options, &mut warn);
        let symbols = job.values("--defsym").chain(job.values("-defsym"));
        let folder = job.joined("-fdebug-compilation-dir=").last().unwrap_or(".");
        let assembler = Assembler {
            folders: job.folders(),
            symbols: symbols.map(|symbol| symbol.to_string_lossy().into_owned()).collect(),
            fatal_warnings: job.has("-massembler-fatal-warnings"),
            is_quiet: job.has("-massembler-no-warn"),
            debug_folder: job.joined("-debug-info-kind=").next().map(|_| folder.into()),
            ..Assembler::new(subtarget.map_err(|message| format!("tdlc: error: {message}\n"))?)
        };
        let text = self.piped.take().map_or_else(|| files::read(job.input()), Ok);
        assembler.assemble(job.input(), &text.map_err(|error| cannot("read", job.input(), &error))?)
    }

    /// What a job of clang's writes to standard output.
    pub(super) fn capture(&self, job: &Job, words: &[OsString]) -> Result<Vec<u8>, String> {
        self.show(&job.program, words);
        output_of(Command::new(&job.program).args(words))
    }

    /// Build systems read the search paths from these lines.
    pub(super) fn show(&self, program: &OsStr, words: &[OsString]) {
        if self.verbose {
            let words = words.iter().map(|word| word.to_string_lossy());
            let quoted = words
                .map(|word| if word.contains([' ', '"', '\\']) { format!(" {word:?}") } else { format!(" {word}") });
            crate::say(&format!(" \"{}\"{}\n", program.display(), quoted.collect::<String>()));
        }
    }
}

/// Other programs read and write most of the files, so this is checked before any of them runs.
fn spare_inputs(jobs: &[Job]) -> Result<(), String> {
    let mut made = Vec::new();
    for job in jobs {
        let after_others = job.words.windows(2).filter(|pair| pair[0] != "-o").map(|pair| Path::new(&pair[1]));
        let inputs: Vec<_> = if is_outside(job) { after_others.collect() } else { job.input().into_iter().collect() };
        let included = job.values("-include").map(Path::new);
        inputs.into_iter().chain(included).filter(|input| !made.contains(input)).for_each(files::note_input);
        made.extend(job.output());
        made.extend(["-dependency-file", "-stack-usage-file"].iter().flat_map(|flag| job.values(flag)).map(Path::new));
    }
    made.into_iter().try_for_each(|path| files::check_output(path).map_err(|error| cannot("write", Some(path), &error)))
}
