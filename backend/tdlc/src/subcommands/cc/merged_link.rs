//! Runs a link that is optimised as a [whole](super::whole_program).
//!
//! For size it measures where the optimiser and the backend would guess. The optimiser runs with two views of what
//! inlining costs, and the smaller program is kept. That is compiled thoroughly, and for the tiny code model if the
//! linker finds all in reach.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tdlc_codegen::{FileType, Options};
use tdlc_machine::elf_file::File;

use super::plan::Job;
use super::steps::{FOR_SIZE, LEAVE_LOOPS_ROLLED, Runner};
use super::whole_program::{self, Merging};
use crate::outside::{cannot_run, from_bytes, outcome};
use crate::{cannot, files};

/// With these the optimiser inlines less, and goes over the result once more. That is smaller for most programs, and
/// much larger for some.
const WARY: [&str; 3] =
    ["--mllvm=-inline-call-penalty=0", "--mllvm=-inline-instr-cost=10", "--lto-newpm-passes=lto<O2>,default<Oz>"];

const TINY: &str = "tiny";

/// What the first run of the linker has made: the module as text, and the list of the files that it read.
struct Merged {
    ir: Vec<u8>,
    trace: Vec<u8>,
}

impl Merged {
    fn lines(&self) -> impl Iterator<Item = &str> + Clone {
        self.ir.split(|&byte| byte == b'\n').map(|line| str::from_utf8(line).unwrap_or_default())
    }

    /// Whether no function is to be fast. The printer gives the attributes of each on the line before it.
    fn is_all_small(&self) -> bool {
        let defined = self.lines().zip(self.lines().skip(1)).filter(|pair| pair.1.starts_with("define "));
        defined
            .map(|pair| pair.0)
            .all(|before| before.split(' ').any(|word| ["optsize", "optnone", "naked"].contains(&word)))
    }
}

impl Runner {
    pub(super) fn link_whole(&self, link: &Job, merging: &Merging, folder: &Path) -> Result<(), String> {
        let options = Options {
            file_type: FileType::Object,
            function_sections: true,
            data_sections: true,
            is_whole_program: !link.has("-r"),
            ..self.request.options.clone()
        };
        let merged = match self.smaller_merged(link, merging, folder, &options) {
            Some(merged) => merged,
            None => {
                self.finish_merging(link, merging, self.start_merging(link, merging, &folder.join("merged.bc"), &[])?)?
            }
        };
        let object = folder.join("merged.o");
        let Some(words) = whole_program::linking(link, &merged.trace, &object, folder)? else {
            return self.run_as(link, &link.words);
        };
        whole_program::check_merged(&merged.ir)?;
        let options = Options { is_thorough: options.is_thorough || merging.is_for_size, ..options };
        let make = |options: &Options| {
            let bytes = self.generate(&merged.ir, options, "the merged program", None)?;
            files::write(Some(&object), &bytes).map_err(|error| cannot("write", Some(&object), &error))
        };
        if merging.is_for_size && options.code_model.is_none() && self.may_try_tiny(link, &merged) {
            make(&Options { code_model: Some(TINY.into()), ..options.clone() })?;
            self.show(&link.program, &words);
            let tried = Command::new(&link.program).args(&words).output();
            if let Some(tried) = tried.ok().filter(|tried| tried.status.success()) {
                crate::say(&String::from_utf8_lossy(&tried.stderr));
                return files::write(None, &tried.stdout).map_err(|error| cannot("write", None, &error));
            }
        }
        make(&options)?;
        self.run_as(link, &words)
    }

    /// None if the usual way is to be taken, which also reports any fault.
    fn smaller_merged(&self, link: &Job, merging: &Merging, folder: &Path, options: &Options) -> Option<Merged> {
        let is_steered = link.joined("--lto-").any(|flag| flag.starts_with('O') || flag.starts_with("newpm-passes"));
        (merging.is_for_size && !is_steered).then_some(())?;
        let usual = FOR_SIZE.map(|flag| ["-mllvm", flag]).concat();
        let ways = [("wary.bc", [&usual[..], &WARY].concat()), ("usual.bc", usual)];
        let runs = ways.map(|(name, flags)| self.start_merging(link, merging, &folder.join(name), &flags));
        let merged = runs.map(|run| self.finish_merging(link, merging, run.ok()?).ok());
        let stored_bytes = |merged: &Merged| {
            let object = tdlc_codegen::compile(&merged.ir, self.targets(), options, &mut drop).ok()?.bytes;
            let sections = File::parse(&object).ok()?.sections;
            Some(
                sections
                    .iter()
                    .filter(|it| it.flags.contains(object::elf::SHF_ALLOC))
                    .map(|it| it.bytes.len())
                    .sum::<usize>(),
            )
        };
        let measured =
            merged.into_iter().flatten().filter(Merged::is_all_small).filter_map(|it| Some((stored_bytes(&it)?, it)));
        measured.min_by_key(|entry| entry.0).map(|entry| entry.1)
    }

    fn start_merging(
        &self,
        link: &Job,
        merging: &Merging,
        bitcode: &Path,
        flags: &[&str],
    ) -> Result<(Child, OsString), String> {
        let flags = [&LEAVE_LOOPS_ROLLED, flags].concat();
        let words = whole_program::merging(link, bitcode, &flags, merging.has_vectors)?;
        self.show(&link.program, &words);
        let child = Command::new(&link.program).args(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        Ok((child.map_err(|error| cannot_run(&link.program, &error))?, bitcode.into()))
    }

    fn finish_merging(
        &self,
        link: &Job,
        merging: &Merging,
        (child, bitcode): (Child, OsString),
    ) -> Result<Merged, String> {
        let run = child.wait_with_output().map_err(|error| cannot_run(&link.program, &error))?;
        // The last run repeats the warnings.
        outcome(&link.program, run.status)
            .map_err(|report| String::from_utf8_lossy(&run.stderr).into_owned() + &report)?;
        if !whole_program::holds_bitcode(bitcode.as_ref()) {
            return Ok(Merged { ir: Vec::new(), trace: run.stdout });
        }
        let printed_by =
            |program: OsString, words: &[OsString]| self.capture(&Job { program, words: Vec::new() }, words);
        let reader = printed_by(merging.clang.clone(), &["-print-prog-name=llvm-dis".into()])?;
        let ir = printed_by(from_bytes(reader.trim_ascii_end().to_vec()), &[bitcode, "-o".into(), "-".into()])?;
        Ok(Merged { ir, trace: run.stdout })
    }

    /// Whether the target has a tiny code model, the program asks for no other, and the linker will refuse what is out
    /// of reach.
    fn may_try_tiny(&self, link: &Job, merged: &Merged) -> bool {
        let triple = merged.lines().find_map(|line| line.strip_prefix("target triple = "));
        let features =
            triple.and_then(|triple| self.serving(triple.trim_matches('"'))).map_or(&[][..], |it| it.features);
        let is_lenient = |flag: &str| ["r", "relocatable", "noinhibit-exec"].contains(&flag.trim_start_matches('-'));
        features.iter().any(|feature| feature.name.strip_prefix("code-model-") == Some(TINY))
            && !link.joined("-").any(is_lenient)
            && !merged.lines().any(|line| line.starts_with('!') && line.contains("!\"Code Model\""))
    }
}
