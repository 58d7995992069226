//! What an ELF file says of the machine and the ABI that it is for.

use crate::inputs::Result;
use tdl_tables::{AbiChoice, AbiStatement, AttributeValue, Features, Subtarget, Target};
use tdlc_machine::elf_file::File;

pub struct Identity<'a>(pub(crate) File<'a>);

/// Reads an ELF file of any kind.
pub fn identify(bytes: &[u8]) -> Result<Identity<'_>> {
    File::parse(bytes).map(Identity)
}

impl Identity<'_> {
    pub fn is_for(&self, target: &Target) -> bool {
        let File { machine, is_64, big_endian, .. } = self.0;
        (machine, is_64, big_endian) == (target.elf.machine, target.word_bits > 32, target.big_endian)
    }

    /// The CPU and the features, as far as the flags and the attributes show them.
    pub fn subtarget(&self, target: &'static Target) -> Subtarget {
        let says = |text: &str| self.attributes(target).windows(text.len().max(1)).any(|it| it == text.as_bytes());
        let usual = target.triples.iter().find_map(|triple| triple.cpu);
        let cpu = target.cpus.iter().find(|cpu| says(&format!("{}\0", cpu.name)));
        let numbered = tdlc_machine::stated_features(target, self.attributes(target));
        let within = target.cpus.iter().rev().filter(|cpu| cpu.features.0 != 0 && cpu.features.0 & !numbered == 0);
        let cpu = cpu.or(within.max_by_key(|cpu| cpu.features.0.count_ones()));
        let cpu = cpu.or(target.cpus.iter().find(|cpu| Some(cpu.name) == usual)).or(target.cpus.first());
        let tags = target.elf.attributes.iter().flat_map(|attributes| attributes.tags);
        let parts = tags.flat_map(|tag| if let AttributeValue::Parts(parts) = tag.value.1 { parts } else { &[] });
        let stated = parts.filter(|part| says(part.value)).fold(0, |all, part| all | part.requires.all.0);
        let features = stated | numbered | self.flagged(target).0 | cpu.map_or(0, |cpu| cpu.features.0);
        let features = self.without_other_flags(target, target.implied(Features(features)));
        Subtarget { target, cpu: cpu.map_or("generic", |cpu| cpu.name), features }
    }

    /// Where the features would set a flag that it lacks, adds the one that says why: an ABI that leaves a unit unused.
    fn without_other_flags(&self, target: &Target, features: Features) -> Features {
        let other = |features: Features| {
            let mut entries = target.elf.flags.iter();
            entries.find(|entry| entry.requires.holds(features) && self.0.flags & entry.value != entry.value)
        };
        let reasons = other(features).map_or(0, |entry| entry.requires.none.0);
        let reasons = (0..target.features.len()).filter(|index| reasons >> index & 1 != 0);
        let mut widened = reasons.map(|index| target.implied(Features(features.0 | 1 << index)));
        widened.find(|&features| other(features).is_none()).unwrap_or(features)
    }

    /// On how many of the ABI's choices it takes a side. Compiled code takes more than assembly does.
    pub fn choices_made(&self, target: &Target) -> usize {
        target.elf.linking.abi_choices.iter().filter(|it| !it.warns && self.choice(target, it).is_some()).count()
    }

    /// The side that it takes, in words.
    pub(crate) fn choice(&self, target: &Target, choice: &AbiChoice) -> Option<&'static str> {
        let value = match choice.stated_by {
            AbiStatement::Flags(mask) => self.0.flags & mask,
            AbiStatement::Tag { tag, zero_with } => {
                let numbers = tdlc_machine::stated_numbers(target, self.attributes(target));
                let stated = |tag| numbers.iter().find(|it| it.0 == tag).map(|it| it.1);
                stated(tag).or(zero_with.and_then(stated).map(|_| 0))?
            }
            AbiStatement::Byte { section, offset, otherwise } => {
                let section = self.0.sections.iter().find(|it| it.name == section.as_bytes());
                section.and_then(|it| it.bytes.get(offset as usize)).map(|&byte| byte.into()).or(otherwise)?
            }
        };
        choice.values.iter().find(|it| it.0 == value).map(|it| it.1)
    }

    pub(crate) fn attributes(&self, target: &Target) -> &[u8] {
        let wanted = target.elf.attributes.map(|attributes| attributes.section_type);
        self.0.sections.iter().find(|it| Some(it.section_type.0) == wanted).map_or(&[], |section| section.bytes)
    }

    /// The features that its flags stand for.
    pub(crate) fn flagged(&self, target: &Target) -> Features {
        let set = target.elf.flags.iter().filter(|entry| entry.value != 0 && self.0.flags & entry.value == entry.value);
        Features(set.fold(0, |all, entry| all | entry.requires.all.0))
    }
}
