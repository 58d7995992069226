//! Gets an outside assembler's bytes for thousands of samples in a few runs.
//!
//! All samples go into one file, each in a slot of its own with a symbol at its end. If the assembler refuses the
//! file, the samples at the lines that it names are tried alone, since one refusal can spill over to the next lines.
//! If it names no guilty line, the file is halved.

use std::ffi::OsString;
use std::fs;
use std::process::{Command, Stdio};

use object::{Object as _, ObjectSection, ObjectSymbol, RelocationFlags};
use tdl_tables::{Subtarget, Target};
use tdlc_machine::Sample;
use tempfile::TempDir;

use crate::table::printable;

/// Room for the longest sample, at the alignment that samples need.
const SLOT: usize = 64;
const INPUT: &str = "samples.s";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Relocation {
    offset: usize,
    pub number: u32,
    addend: i64,
}

#[derive(Clone, PartialEq)]
pub enum Answer {
    Bytes(Vec<u8>),
    /// The linker may yet change these.
    Relocated(Vec<u8>, Vec<Relocation>),
    Refused(String),
    /// Another sample of the same form was refused.
    NotAsked,
}

impl Answer {
    pub fn show(&self, target: &Target) -> String {
        let (bytes, relocations) = match self {
            Answer::Bytes(bytes) => (bytes, &[][..]),
            Answer::Relocated(bytes, relocations) => (bytes, &relocations[..]),
            _ => return String::new(),
        };
        let relocations = relocations.iter().map(|&Relocation { offset, number, addend }| {
            let name = target
                .relocations
                .iter()
                .find(|it| it.number == number)
                .map_or(String::new(), |it| format!(" ({})", it.name));
            format!("[relocation {number}{name} at {offset}, addend {addend}]")
        });
        bytes.iter().map(|byte| format!("{byte:02x}")).chain(relocations).collect::<Vec<_>>().join(" ")
    }
}

pub enum Verdict {
    Agrees,
    Wrong(String),
    /// With the reason.
    Unchecked(String),
}

pub struct Assembler {
    /// None for tdlc's own.
    words: Vec<OsString>,
    subtarget: Subtarget,
    /// The directives with which the compiler's own assembly names the processor.
    header: String,
    folder: TempDir,
}

/// The number of a form, and of one of its samples.
type Case = (usize, usize);

struct Refusal {
    complaints: String,
    /// The cases at the lines that it names.
    suspects: Vec<Case>,
}

impl Assembler {
    /// Errors are ready to print, here and below.
    pub fn new(mut words: Vec<OsString>, subtarget: Subtarget) -> Result<Assembler, String> {
        for (placeholder, added) in [("{input}", &["{input}"][..]), ("{output}", &["-o", "{output}"])] {
            if !words.iter().any(|word| word.to_string_lossy().contains(placeholder)) {
                words.extend(added.iter().map(OsString::from));
            }
        }
        let assembler = Assembler { words, ..Assembler::own(subtarget)? };
        match assembler.run(&[], &[])? {
            Ok(_) => Ok(assembler),
            Err(Refusal { complaints, .. }) => {
                Err(format!("tdlc: error: the assembler refuses a file with no instructions\n{complaints}"))
            }
        }
    }

    pub fn own(subtarget: Subtarget) -> Result<Assembler, String> {
        let empty = tdlc_machine::write_assembly(&tdlc_machine::Object::new(subtarget));
        let empty = empty.map_err(|error| format!("tdlc: error: {error}\n"))?;
        let header = String::from_utf8_lossy(&empty).into_owned() + "\t.text\n";
        Ok(Assembler { words: Vec::new(), subtarget, header, folder: crate::temporary_folder()? })
    }

    /// An answer for each sample of each form.
    pub fn answer(&self, forms: &[&[Sample]]) -> Result<Vec<Vec<Answer>>, String> {
        let mut answers: Vec<_> = forms.iter().map(|samples| vec![Answer::NotAsked; samples.len()]).collect();
        let all = forms.iter().enumerate().flat_map(|(form, samples)| (0..samples.len()).map(move |at| (form, at)));
        let (mut batches, mut refused) = (vec![all.collect::<Vec<Case>>()], vec![false; forms.len()]);
        while let Some(mut batch) = batches.pop() {
            batch.retain(|case| !refused[case.0]);
            let suspects = match self.run(forms, &batch)? {
                Ok(given) => {
                    batch.iter().zip(given).for_each(|(case, answer)| answers[case.0][case.1] = answer);
                    continue;
                }
                Err(_) if batch.len() <= 1 => batch.clone(),
                Err(refusal) => refusal.suspects,
            };
            let mut found = false;
            for (form, sample) in suspects {
                if !refused[form]
                    && let Err(refusal) = self.run(forms, &[(form, sample)])?
                {
                    answers[form][sample] = Answer::Refused(gist(&refusal.complaints));
                    (refused[form], found) = (true, true);
                }
            }
            if found {
                batches.push(batch);
            } else if batch.len() > 1 {
                batches.push(batch.split_off(batch.len() / 2));
                batches.push(batch);
            }
        }
        Ok(answers)
    }

    fn run(&self, forms: &[&[Sample]], cases: &[Case]) -> Result<Result<Vec<Answer>, Refusal>, String> {
        let (mut text, mut line, mut first_lines) = (self.header.clone(), self.header.lines().count() + 1, Vec::new());
        for (index, &(form, sample)) in cases.iter().enumerate() {
            let lines = format!("{}end{index}:\n\t.org\t{}\n", forms[form][sample].text, (index + 1) * SLOT);
            first_lines.push(line);
            line += lines.lines().count();
            text += &lines;
        }
        let object = match self.assemble(&text)? {
            Ok(object) => object,
            Err(complaints) => {
                let suspect = |complaint: &str| {
                    let line: usize = complaint.split_once(INPUT)?.1.split(':').nth(1)?.parse().ok()?;
                    Some(cases[first_lines.partition_point(|&first| first <= line).checked_sub(1)?])
                };
                let suspects = complaints.lines().filter(|line| !is_warning(line)).filter_map(suspect).collect();
                return Ok(Err(Refusal { complaints, suspects }));
            }
        };
        slots(&object, cases.len()).map(Ok).ok_or_else(|| {
            let program = self.words.first().map_or("tdlc".into(), |word| word.to_string_lossy());
            format!("tdlc: error: `{program}` wrote no ELF object with the samples; does it need a flag?\n")
        })
    }

    /// The object, or the complaints.
    fn assemble(&self, text: &str) -> Result<Result<Vec<u8>, String>, String> {
        if self.words.is_empty() {
            let object = tdlc_machine::assemble_file(self.subtarget, text.as_bytes(), &NoFiles, &mut drop);
            return Ok(object.map_err(|error| error.render(INPUT, "error")));
        }
        let (input, output) = (self.folder.path().join(INPUT), self.folder.path().join("samples.o"));
        fs::write(&input, text).map_err(|error| crate::cannot("write", Some(&input), &error))?;
        let _ = fs::remove_file(&output);

        let mut words = self.words.iter().map(|word| match word.to_str() {
            Some(word) => {
                word.replace("{input}", &input.to_string_lossy()).replace("{output}", &output.to_string_lossy()).into()
            }
            None => word.clone(),
        });
        let program = words.next().unwrap_or_default();
        let done = Command::new(&program).args(words).stdin(Stdio::null()).output();
        let done = done.map_err(|error| crate::cannot("run", Some(program.as_ref()), &error))?;
        let complaints = || String::from_utf8_lossy(&[&done.stderr[..], &done.stdout].concat()).into_owned();
        Ok(if done.status.success() { Ok(fs::read(&output).unwrap_or_default()) } else { Err(complaints()) })
    }
}

struct NoFiles;

impl tdlc_machine::Files for NoFiles {
    fn read(&self, _: &[u8], _: Option<&str>, _: bool) -> Result<(String, Vec<u8>), String> {
        Err("a sample reads no files".into())
    }
}

fn is_warning(line: &str) -> bool {
    line.to_ascii_lowercase().contains("warning:")
}

/// The first complaint, without its place in a file that the user never sees.
fn gist(complaints: &str) -> String {
    let after_error = |line: &str| Some(printable(&line[line.to_ascii_lowercase().find("error:")? + "error:".len()..]));
    complaints
        .lines()
        .find_map(after_error)
        .unwrap_or_else(|| printable(complaints.lines().next().unwrap_or("no reason")))
}

fn slots(object: &[u8], count: usize) -> Option<Vec<Answer>> {
    let file = object::File::parse(object).ok()?;
    let Some(section) = file.section_by_name(".text") else { return (count == 0).then(Vec::new) };
    let (bytes, mut answers) = (section.data().ok()?, vec![None; count]);
    for symbol in file.symbols() {
        let index = symbol.name().ok().and_then(|name| name.strip_prefix("end")?.parse::<usize>().ok());
        if let Some(index) = index.filter(|&index| index < count) {
            answers[index] = Some(Answer::Bytes(bytes.get(index * SLOT..symbol.address() as usize)?.to_vec()));
        }
    }
    for (offset, relocation) in section.relocations() {
        let (RelocationFlags::Elf { r_type }, offset) = (relocation.flags(), offset as usize) else { continue };
        let found = Relocation { offset: offset % SLOT, number: r_type.0, addend: relocation.addend() };
        let answer = answers.get_mut(offset / SLOT)?;
        *answer = match answer.take()? {
            Answer::Bytes(bytes) => Some(Answer::Relocated(bytes, vec![found])),
            Answer::Relocated(bytes, mut all) => {
                all.insert(all.partition_point(|earlier| *earlier < found), found);
                Some(Answer::Relocated(bytes, all))
            }
            other => Some(other),
        };
    }
    answers.into_iter().collect()
}
