//! Reads the records of each kind into the tables. Each record is read even if another has a mistake.

mod convention;
mod firmware;
mod form;
mod formula;
mod immediate;
mod instruction;
mod linking;
mod object;
mod register;
mod rule;
mod unwind;

use crate::evaluate::{Checked, Convert, Evaluator, Failed, Kind, RecordId, Value, WrittenLowering};
use crate::{Diagnostic, Span, derive};
use tdl_tables::{Cpu, Feature, Features, Target, Triple, Tuning, When};

/// Collects results without stopping at a failure, so that all are reported.
pub fn every<T>(results: impl Iterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}

fn leak<T>(items: Vec<T>) -> &'static [T] {
    items.leak()
}

/// Ends a list with a default, unless its last entry always holds.
fn with_default<T>(mut list: Vec<When<T>>, value: T) -> &'static [When<T>] {
    if list.last().is_none_or(|last| last.requires != Default::default()) {
        list.push(When { requires: Default::default(), value });
    }
    leak(list)
}

/// The features, with all that they imply.
fn implied(features: &[Feature], set: Features) -> Features {
    let members = features.iter().enumerate().filter(|(index, _)| set.0 >> index & 1 != 0);
    Features(members.fold(set.0, |all, (_, feature)| all | feature.implies.0))
}

impl Evaluator<'_, '_> {
    pub fn target(&mut self) -> Checked<Target> {
        if self.stopped {
            return Err(Failed);
        }
        let word = self.word(Span::default())?;
        self.global_type("boolean", Span::default())?;
        (0..self.records.len()).for_each(|record| self.check_field_names(RecordId(record as u32)));

        let features = self.features();
        let known = features.as_ref().map_or(&[][..], |features| *features);
        let cpus = self.each(Kind::Cpu, |this, cpu| {
            Ok(Cpu { name: this.leaked_name(cpu)?, features: implied(known, this.or(cpu, "features", Features(0))?) })
        });
        let tunings = self.each(Kind::Tuning, Self::tuning);
        let registers = self.each(Kind::Register, Self::register);
        let classes = self.each(Kind::RegisterClass, Self::register_class);
        let frame = self.only(Kind::Frame, Self::frame);
        let conventions = self.each(Kind::CallingConvention, Self::convention);
        let conditions = self.each(Kind::Condition, Self::condition);
        let instructions = self.instructions();
        let prefixes = self.prefixes();
        let (mut rules, mut intrinsics) = (Vec::new(), Vec::new());
        for written in std::mem::take(&mut self.rules) {
            if firmware::named_pattern(&written.syntax).is_some() {
                intrinsics.extend(self.intrinsic_rule(&written, false));
            } else if let Ok(rule) = self.rule(&written) {
                rules.push(rule);
                self.rules.push(written);
            }
        }
        let mut lowerings = Vec::new();
        for written in self.lowerings.clone().iter().rev() {
            match written {
                WrittenLowering::Rewrite(named) if firmware::named_pattern(&named.syntax).is_some() => {
                    intrinsics.extend(self.intrinsic_rule(named, true));
                }
                _ => lowerings.extend(self.lowering(written)),
            }
        }
        let modifiers = self.each(Kind::Modifier, Self::modifier);
        let relocations = self.each(Kind::Relocation, Self::relocation);
        let elf = self.only(Kind::Elf, Self::elf);
        let assembly = self.only(Kind::Assembly, Self::assembly);
        self.check_unused_immediates();

        let target = self.only(Kind::Target, |this, record| {
            let name = this.leaked_name(record);
            let data_layout = this.required(record, "data_layout");
            let big_endian = this.or(record, "big_endian", false);
            let encoding_unit = this.power_of_two(record, "encoding_unit", None);
            let code_alignment = this.code_alignment(record);
            let triples = this.triples(record, known);
            let abis = this.keyed::<&str, Features>(record, "abi")?;
            Ok(Target {
                name: name?,
                data_layout: data_layout?,
                word_bits: word.bits,
                big_endian: big_endian?,
                encoding_unit: encoding_unit?,
                code_alignment: code_alignment?,
                features: features?,
                cpus: cpus?,
                triples: triples?,
                abis: leak(abis.into_iter().map(|(name, set)| (name, implied(known, set))).collect()),
                tunings: with_default(tunings?.iter().rev().copied().collect(), Tuning::DEFAULT),
                registers: registers?,
                classes: classes?,
                frame: frame?,
                conventions: conventions?,
                immediates: leak(this.immediates.clone()),
                conditions: conditions?,
                instructions: instructions?,
                prefixes,
                rules: &[],
                lowerings: leak(lowerings),
                firmware: this.firmware(record, intrinsics)?,
                modifiers: modifiers?,
                relocations: relocations?,
                elf: linking::with_mapping_symbols(elf?, &this.immediates),
                assembly: assembly?,
            })
        })?;
        if self.stopped || !self.lenient && !self.diagnostics.is_empty() {
            return Err(Failed);
        }
        if target.conventions.is_empty() {
            return Err(self.absent(Kind::CallingConvention));
        }
        self.check_parts(target.registers)?;
        let origins: Vec<_> = self.all(Kind::Condition).iter().map(|&each| self.origin(self[each].span)).collect();
        derive::derive(target, &rules, &origins).map_err(|problems| {
            for (origin, message) in problems {
                let diagnostic = Diagnostic::new(self.span_of(origin), message);
                if !self.diagnostics.contains(&diagnostic) {
                    self.diagnostics.push(diagnostic);
                }
            }
            Failed
        })
    }

    fn each<T>(&mut self, kind: Kind, read: impl Fn(&mut Self, RecordId) -> Checked<T>) -> Checked<&'static [T]> {
        let records = self.all(kind).to_vec();
        every(records.into_iter().map(|record| self.reading(record, &read))).map(leak)
    }

    fn reading<T>(&mut self, record: RecordId, read: impl FnOnce(&mut Self, RecordId) -> Checked<T>) -> Checked<T> {
        if self[record].broken { Err(Failed) } else { self.traced(self[record].trace, |this| read(this, record)) }
    }

    fn at_most_one<T>(
        &mut self,
        kind: Kind,
        read: impl FnOnce(&mut Self, RecordId) -> Checked<T>,
    ) -> Checked<Option<T>> {
        self.all(kind).first().copied().map(|record| self.reading(record, read)).transpose()
    }

    fn only<T>(&mut self, kind: Kind, read: impl FnOnce(&mut Self, RecordId) -> Checked<T>) -> Checked<T> {
        self.at_most_one(kind, read)?.ok_or_else(|| self.absent(kind))
    }

    fn absent(&mut self, kind: Kind) -> Failed {
        // It may be the def whose kind was misspelt.
        if !self.stopped && !self.skipped && !self.records.iter().any(|record| record.broken && record.kind.is_none()) {
            let message = format!("a description needs a def of the kind `{}`", kind.name());
            self.diagnostics.push(Diagnostic::new(Span::default(), message));
        }
        Failed
    }

    fn leaked_name(&mut self, record: RecordId) -> Checked<&'static str> {
        Ok(self.record_name(record)?.to_string().leak())
    }

    fn features(&mut self) -> Checked<&'static [Feature]> {
        let direct = self.each(Kind::Feature, |this, feature| {
            let (implies, parts) = (this.or(feature, "implies", Features(0))?, this.or(feature, "parts", Features(0))?);
            Ok(Feature { name: this.leaked_name(feature)?, implies: Features(implies.0 | parts.0), parts })
        });
        let mut features = direct?.to_vec();
        // Each round doubles the length of the chains that are closed.
        for _ in 0..u128::BITS.ilog2() {
            features =
                features.iter().map(|each| Feature { implies: implied(&features, each.implies), ..*each }).collect();
        }
        Ok(leak(features))
    }

    fn code_alignment(&mut self, target: RecordId) -> Checked<&'static [When<u8>]> {
        self.power_of_two::<u8>(target, "code_alignment", None)?;
        let all = self.first_holding::<u8>(target, "code_alignment")?;
        if all.iter().any(|entry| !entry.value.is_power_of_two()) {
            return Err(self.blame(target, "`code_alignment` must be a power of two".into()));
        }
        Ok(leak(all))
    }

    fn triples(&mut self, target: RecordId, known: &[Feature]) -> Checked<&'static [Triple]> {
        let mut triples = Vec::new();
        for entry in self.entries(target, "triple")? {
            let (cpus, others): (Vec<Value>, _) =
                entry.value.leaves().into_iter().partition(|item| self.record_of(item, Kind::Cpu).is_some());
            let cpu = match cpus[..] {
                [] => None,
                [Value::Record(cpu)] => Some(self.leaked_name(cpu)?),
                _ => return self.fail(entry.span, "a triple has at most one default CPU"),
            };
            let features = implied(known, Features::convert(self, &Value::list(others), entry.span)?);
            triples.push(Triple { pattern: Convert::convert(self, &entry.key, entry.span)?, cpu, features });
        }
        Ok(leak(triples))
    }

    fn tuning(&mut self, record: RecordId) -> Checked<When<Tuning>> {
        let value = Tuning {
            taken_branch: self.or(record, "taken_branch", Tuning::DEFAULT.taken_branch)?,
            misaligned_access: self.or(record, "misaligned_access", Tuning::DEFAULT.misaligned_access)?,
            unroll_count: self.or(record, "unroll_count", Tuning::DEFAULT.unroll_count)?,
            unroll_threshold: self.or(record, "unroll_threshold", Tuning::DEFAULT.unroll_threshold)?,
            unroll_always_below: self.or(record, "unroll_always_below", Tuning::DEFAULT.unroll_always_below)?,
            unroll_live_out_limit: self.or(record, "unroll_live_out_limit", Tuning::DEFAULT.unroll_live_out_limit)?,
        };
        Ok(When { requires: self[record].requires, value })
    }
}
