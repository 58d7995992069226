//! Holds the relocations of a description against an outside assembler.
//!
//! Each is asked for in every form and size of datum that takes it. With a symbol that nothing defines, both
//! assemblers must leave the same relocations and the same bytes. With a symbol that is a constant, the outside one
//! works the operand out itself, which tests the relocation's `value`.

use std::ffi::OsString;

use tdl_tables::{InstructionId, RelocationId, Target};
use tdlc_machine::{Forms, Sample, Sampler};

use super::assembler::{Answer, Assembler, Verdict};

const ADDENDS: [i64; 2] = [0, 16];
/// Between them they set and clear every bit at which an address is split, and stay aligned for any access.
const CONSTANTS: [i64; 6] = [0x1234_5670, 0x7654_3ff0, 0x0fed_8800, 0x0123_77f0, 0x0001_8000, 0x7f0];

struct Use {
    relocation: RelocationId,
    /// If its symbols are constants, the bytes of each sample by the relocation's formula.
    filled: Vec<Vec<u8>>,
    /// Whether the compiler writes it with a modifier, which the assembler must then know.
    is_needed: bool,
    samples: Vec<Sample>,
}

fn data(target: &Target) -> Vec<Use> {
    let word = target.word_bits / 8;
    let plain =
        |list: &'static [(u8, RelocationId)], less| list.iter().map(move |&(bytes, id)| (bytes, id, "{}", less));
    let is_in_code = |id| target.immediates.iter().any(|set| set.relocations.contains(&id));
    let others = (0..=u8::MAX).map(RelocationId).zip(target.relocations).filter(|it| !is_in_code(it.0));
    let modified = others.filter_map(|(id, relocation)| Some((word, id, target[relocation.modifier?], "")));
    let all = plain(target.elf.absolute, "").chain(plain(target.elf.relative, " - .")).chain(modified);
    let uses = all.map(|(bytes, relocation, syntax, less)| {
        let directive = if bytes == 1 { ".byte".into() } else { format!(".{bytes}byte") };
        let text = |addend| format!("\t{directive}\t{}+{addend}{less}\n", syntax.replace("{}", Sample::UNDEFINED));
        let samples = ADDENDS.map(|addend| Sample { text: text(addend), bytes: Vec::new(), is_chosen: true }).to_vec();
        Use { relocation, filled: Vec::new(), is_needed: false, samples }
    });
    uses.collect()
}

fn code(forms: &Forms, sampler: &mut Sampler, is_wanted: &dyn Fn(InstructionId) -> bool) -> Vec<Use> {
    let (target, mut uses) = (forms.subtarget.target, Vec::new());
    for (id, instruction) in (0..=u16::MAX).map(InstructionId).zip(target.instructions).filter(|it| is_wanted(it.0)) {
        for form in instruction.forms.iter().filter(|form| form.requires.holds(forms.subtarget.features)) {
            for operand in 0..form.accepts.len() as u8 {
                let relocations =
                    tdlc_machine::encode::immediate_at(target, form, operand).map_or(&[][..], |set| set.relocations);
                for &relocation in relocations {
                    let relocated = (id, form, operand, relocation);
                    let is_needed = !form.assembler_only && target[relocation].modifier.is_some();
                    let samples = ADDENDS.iter().filter_map(|&it| sampler.with_symbol(relocated, it)).collect();
                    uses.push(Use { relocation, filled: Vec::new(), is_needed, samples });
                    let (samples, filled) =
                        CONSTANTS.iter().filter_map(|&it| sampler.with_constant(relocated, it)).unzip();
                    uses.push(Use { relocation, filled, is_needed: false, samples });
                }
            }
        }
    }
    uses
}

/// A verdict on each relocation that assembly can ask for.
pub fn verify(
    forms: &Forms,
    sampler: &mut Sampler,
    command: Vec<OsString>,
    is_wanted: &dyn Fn(InstructionId) -> bool,
) -> Result<Vec<(&'static str, Verdict)>, String> {
    let target = forms.subtarget.target;
    let uses: Vec<Use> = code(forms, sampler, is_wanted).into_iter().chain(data(target)).collect();
    let samples: Vec<_> = uses.iter().map(|it| &it.samples[..]).collect();
    // Which instructions a linker may shrink is each assembler's own choice.
    let mut subtarget = forms.subtarget;
    subtarget.features.0 &= !target.elf.relaxation.map_or(0, |it| it.requires.all.0);
    let (theirs, ours) =
        (Assembler::new(command, subtarget)?.answer(&samples)?, Assembler::own(subtarget)?.answer(&samples)?);
    let verdicts = (0..=u8::MAX).map(RelocationId).zip(target.relocations).filter_map(|(id, relocation)| {
        let own = uses.iter().zip(theirs.iter().zip(&ours)).filter(|it| it.0.relocation == id);
        let cases = own.flat_map(|(used, (theirs, ours))| {
            (0..used.samples.len()).map(move |at| (used, at, &theirs[at], &ours[at]))
        });
        let cases: Vec<_> = cases.collect();
        (!cases.is_empty()).then(|| (relocation.name, judge(target, relocation.number, &cases)))
    });
    Ok(verdicts.collect())
}

fn judge(target: &Target, number: u32, cases: &[(&Use, usize, &Answer, &Answer)]) -> Verdict {
    let mut verdict = Verdict::Unchecked("the assemblers prefer forms with other relocations".into());
    for &(used, at, theirs, ours) in cases {
        let (sample, filled) = (&used.samples[at], used.filled.get(at).cloned().map(Answer::Bytes));
        let ours = filled.as_ref().unwrap_or(ours);
        let other = match (ours, theirs) {
            (Answer::Bytes(own), Answer::Bytes(other)) if filled.is_some() && own.len() == other.len() => other,
            (Answer::Relocated(own, relocations), Answer::Relocated(other, _) | Answer::Bytes(other))
                if own.len() == other.len() && relocations.iter().any(|it| it.number == number) =>
            {
                other
            }
            (Answer::Relocated(..), Answer::Refused(complaint)) if matches!(verdict, Verdict::Unchecked(_)) => {
                verdict = match used.is_needed {
                    true => Verdict::Wrong(format!("`{}`\n  is refused: {complaint}", sample.line())),
                    false => Verdict::Unchecked(format!("the assembler refuses `{}`: {complaint}", sample.line())),
                };
                continue;
            }
            _ => continue,
        };
        // Assemblers drop the constant or the addend of a symbol that can have none, such as one of a thread.
        let is_dropped = *other == sample.bytes && (filled.is_some() || ADDENDS[at] != 0 && !target.elf.rela);
        if ours != theirs && !is_dropped {
            let (ours, theirs) = (ours.show(target), theirs.show(target));
            return Verdict::Wrong(format!(
                "`{}`\n  the description: {ours}\n  the assembler:   {theirs}",
                sample.line()
            ));
        }
        if filled.is_none() {
            verdict = Verdict::Agrees;
        }
    }
    verdict
}
