//! The bits that a relocation fills in an instruction.
//!
//! A description never says where those are. It says which immediates take the relocation, and each form says how
//! it encodes its immediates; so the linker finds the form by its fixed bits and encodes that operand again.

use std::cell::OnceCell;
use tdl_tables::{Field, Immediate, MAX_OPERANDS, OperandKind, Relocation, Target};
use tdlc_machine::encode::{encoding_of, immediate_at};
use tdlc_machine::mentions;

/// One operand of one form.
pub(crate) struct Slot {
    pub relocation: &'static Relocation,
    pub immediate: &'static Immediate,
    pub bytes: u8,
    pub is_destination: bool,
    operand: u8,
    fields: Vec<Field>,
    fixed: u64,
    fixed_mask: u64,
    basis: OnceCell<Vec<Row>>,
}

/// Bits of the instruction, and the bits of the operand that flip just those.
type Row = (u64, u64);

fn reduce(basis: &[Row], start: Row) -> Row {
    basis.iter().fold(start, |own, row| if own.0 ^ row.0 < own.0 { (own.0 ^ row.0, own.1 ^ row.1) } else { own })
}

fn mask_of(field: &Field) -> u64 {
    (u64::MAX >> (64 - field.width)) << field.at
}

/// Every operand that a relocation of this number can fill.
pub(crate) fn slots(target: &'static Target, number: u32) -> Vec<Slot> {
    let mut slots = Vec::new();
    for (instruction, form) in target.instructions.iter().flat_map(|it| it.forms.iter().map(move |form| (it, form))) {
        let Some(encoding) = encoding_of(form).filter(|_| form.bytes > 0) else { continue };
        for (operand, declared) in (0..).zip(instruction.operands) {
            let Some(immediate) = immediate_at(target, form, operand) else { continue };
            let mut relocations = immediate.relocations.iter().map(|id| &target.relocations[id.index()]);
            let Some(relocation) = relocations.find(|it| it.number == number) else { continue };
            let fields: Vec<_> = encoding.fields.iter().filter(|it| mentions(&it.value, operand)).copied().collect();
            // The other operands are not known here.
            let is_mixed =
                |it: &Field| (0..MAX_OPERANDS as u8).any(|other| other != operand && mentions(&it.value, other));
            if !fields.iter().any(is_mixed) {
                let fixed_mask = encoding.fields.iter().fold(u64::MAX, |mask, field| mask & !mask_of(field));
                let is_destination = matches!(declared.kind, OperandKind::Callee | OperandKind::Label);
                let (bytes, fixed, basis) = (form.bytes, encoding.fixed, OnceCell::new());
                slots.push(Slot {
                    relocation,
                    immediate,
                    bytes,
                    is_destination,
                    operand,
                    fields,
                    fixed,
                    fixed_mask,
                    basis,
                });
            }
        }
    }
    slots.sort_by_key(|slot| std::cmp::Reverse((slot.bytes, slot.fixed_mask.count_ones())));
    slots
}

/// The slot of the instruction that these bytes start with, and its bits. Where all slots are alike, that may be an
/// instruction that the description lacks.
pub(crate) fn slot_at<'a>(target: &Target, slots: &'a [Slot], bytes: &[u8]) -> Option<(&'a Slot, u64)> {
    let read = |slot: &'a Slot| Some((slot, read_encoding(target, bytes.get(..slot.bytes.into())?)));
    let alike = |pair: &[Slot]| pair[0].bytes == pair[1].bytes && pair[0].mask() == pair[1].mask();
    let exact = slots.iter().filter_map(read).find(|(slot, bits)| bits & slot.fixed_mask == slot.fixed);
    exact.or_else(|| read(slots.first().filter(|_| slots.windows(2).all(alike))?))
}

fn read_encoding(target: &Target, bytes: &[u8]) -> u64 {
    let units = bytes.chunks(target.encoding_unit.max(1).into());
    units.fold(0, |bits, unit| bits.unbounded_shl(8 * unit.len() as u32) | read_number(target, unit))
}

pub(crate) fn read_number(target: &Target, bytes: &[u8]) -> u64 {
    let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
    if target.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
}

impl Slot {
    pub fn mask(&self) -> u64 {
        self.fields.iter().fold(0, |mask, field| mask | mask_of(field))
    }

    /// The bits of the instruction for an operand that reads as `value`.
    pub fn bits(&self, value: i64) -> u64 {
        let mut operands = [0; MAX_OPERANDS];
        operands[usize::from(self.operand)] = value;
        self.fields.iter().fold(0, |bits, field| {
            let value = field.value.evaluate(&operands).unwrap_or(0) >> field.from.min(63);
            bits | (value as u64) << field.at & mask_of(field)
        })
    }

    /// How many low bits of the operand the instruction depends on.
    pub fn width(&self) -> u32 {
        self.basis().iter().fold(1, |all, row| all | row.1).ilog2() + 1
    }

    fn basis(&self) -> &[Row] {
        self.basis.get_or_init(|| {
            let mut basis = Vec::new();
            for bit in 0..64 {
                let row = reduce(&basis, (self.bits(1 << bit) ^ self.bits(0), 1 << bit));
                basis.extend((row.0 != 0).then_some(row));
            }
            basis
        })
    }

    /// The operand that an instruction holds: the inverse of [`Slot::bits`].
    ///
    /// Fields are nearly always sums of the operand's bits modulo two, which elimination inverts. Where one also
    /// rounds, that first answer is near, and its error is taken off.
    pub fn value(&self, bits: u64) -> Option<i64> {
        let (wanted, zero, width) = (bits & self.mask(), self.bits(0), self.width());
        let solve = |bits: u64| reduce(self.basis(), (bits ^ zero, 0)).1 as i64;
        // As the writer of objects has it: signed, except in a field of a byte or less.
        let unused = if width > 8 || self.immediate.min < 0 { 64 - width } else { 0 };
        let improve = |&guess: &i64| Some(guess.wrapping_add(solve(wanted)).wrapping_sub(solve(self.bits(guess))));
        let guesses = std::iter::successors(Some(solve(wanted)), improve).take(64);
        guesses.map(|guess| guess << unused >> unused).find(|&guess| self.bits(guess) == wanted)
    }
}
