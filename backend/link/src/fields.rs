//! The bits that a relocation fills in an instruction.
//!
//! A description never says where those are. It says which immediates take the relocation, and each form says how
//! it encodes its immediates; so the linker finds the form by its fixed bits and encodes that operand again.

use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use tdl_tables::{Field, Form, Immediate, InstructionId, MAX_OPERANDS, OperandKind, Relocation, Target};
use tdlc_machine::encode::encoding_of;
use tdlc_machine::{Decoder, mentions, read_encoding};

/// Values whose encodings tell apart two ways of laying out an operand: each bit is set in a different choice of them.
const PROBES: [u64; 7] = [
    u64::MAX,
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// One operand of one form.
pub(crate) struct Slot {
    pub relocation: &'static Relocation,
    pub immediate: &'static Immediate,
    pub form: &'static Form,
    pub is_destination: bool,
    operand: u8,
    fields: Vec<Field>,
    /// Whether a field depends on another operand too, which is not known here.
    is_mixed: bool,
    fixed: u128,
    fixed_mask: u128,
    /// Slots with the same number are filled in the same way.
    layout: usize,
    basis: OnceCell<Vec<Row>>,
}

/// Bits of the instruction, and the bits of the operand that flip just those.
type Row = (u128, u64);

fn reduce(basis: &[Row], start: Row) -> Row {
    basis.iter().fold(start, |own, row| if own.0 ^ row.0 < own.0 { (own.0 ^ row.0, own.1 ^ row.1) } else { own })
}

fn fixed_mask(fields: &[Field]) -> u128 {
    fields.iter().fold(u128::MAX, |mask, field| mask & !field.mask())
}

/// Every operand that a relocation of this number can fill, the most specific first.
pub(crate) fn slots(target: &'static Target, number: u32) -> Vec<Slot> {
    let mut takers = FxHashMap::default();
    for (id, relocation) in target.relocations.iter().enumerate().rev().filter(|it| it.1.number == number) {
        let takes = |set: &usize| target.immediates[*set].relocations.iter().any(|it| it.index() == id);
        let filled = relocation.application.fills.iter().map(|set| set.index());
        takers.extend((0..target.immediates.len()).filter(takes).chain(filled).map(|set| (set, relocation)));
    }
    let mut slots = Vec::new();
    let forms = target.instructions.iter().flat_map(|it| it.forms.iter().map(move |form| (it, form)));
    for (instruction, form) in forms.take_while(|_| !takers.is_empty()) {
        let Some(encoding) = encoding_of(form).filter(|_| form.bytes > 0) else { continue };
        for ((operand, declared), accepts) in (0..).zip(instruction.operands).zip(form.accepts) {
            let &tdl_tables::Accepts::Immediate(set) = accepts else { continue };
            let Some(&relocation) = takers.get(&set.index()) else { continue };
            let immediate = &target.immediates[set.index()];
            let fields: Vec<_> = encoding.fields.iter().filter(|it| mentions(&it.value, operand)).copied().collect();
            let is_mixed =
                |it: &Field| (0..MAX_OPERANDS as u8).any(|other| other != operand && mentions(&it.value, other));
            slots.push(Slot {
                relocation,
                immediate,
                form,
                is_destination: matches!(declared.kind, OperandKind::Callee | OperandKind::Label),
                operand,
                is_mixed: fields.iter().any(is_mixed),
                fields,
                fixed: encoding.fixed,
                fixed_mask: fixed_mask(encoding.fields),
                layout: 0,
                basis: OnceCell::new(),
            });
        }
    }
    slots.sort_by_key(|slot| std::cmp::Reverse((slot.form.bytes, slot.fixed_mask.count_ones())));
    let layout = |slot: &Slot| {
        let Immediate { pc_relative, region_bits, table, .. } = *slot.immediate;
        let bits = PROBES.map(|probe| slot.bits(probe as i64));
        (slot.form.bytes, bits, slot.is_mixed, slot.relocation.value, pc_relative, region_bits, table)
    };
    let layouts: Vec<_> = slots.iter().map(layout).collect();
    for (slot, own) in slots.iter_mut().zip(&layouts) {
        slot.layout = layouts.iter().position(|layout| layout == own).unwrap_or(0);
    }
    slots
}

/// The slot of the instruction that these bytes start with, and its bits; or what is wrong, as the end of a sentence.
///
/// Fixed bits nearly always tell. Where they leave several layouts, the decoder also looks at the operands; and with
/// an explicit addend, the operand to fill is one that is still zero. Where all slots are alike, the instruction may be
/// one that the description lacks.
pub(crate) fn slot_at<'a>(
    decoder: &Decoder,
    slots: &'a [Slot],
    bytes: &[u8],
    has_addend: bool,
) -> Result<(&'a Slot, u128), &'static str> {
    type Reading<'a> = (&'a Slot, u128);
    let target = decoder.subtarget.target;
    let read = |slot: &'a Slot| Some((slot, read_encoding(target, bytes.get(..slot.form.bytes.into())?)));
    let agree = |all: &[Reading]| all.iter().all(|it| it.0.layout == all[0].0.layout);
    let mut candidates: Vec<_> =
        slots.iter().filter_map(read).filter(|(slot, bits)| bits & slot.fixed_mask == slot.fixed).collect();
    if candidates.is_empty() && slots.iter().all(|slot| slot.layout == 0) {
        candidates.extend(slots.first().and_then(read));
    }
    let tests: [&dyn Fn(&Reading) -> bool; 3] = [
        &|(slot, _)| decoder.readings(bytes, None).any(|reading| std::ptr::eq(reading.form, slot.form)),
        &|(slot, bits)| !has_addend || slot.is_mixed || bits & slot.mask() == slot.bits(0),
        &|(slot, _)| slot.form.requires.holds(decoder.subtarget.features),
    ];
    for test in tests {
        if !agree(&candidates) && candidates.iter().any(test) {
            candidates.retain(test);
        }
    }
    match candidates.first() {
        None => Err("is not on an instruction that takes it"),
        Some(_) if !agree(&candidates) => Err("fits more than one operand there; give each a relocation of its own"),
        Some((slot, _)) if slot.is_mixed => Err("fills a field that also depends on another operand"),
        Some(&found) => Ok(found),
    }
}

impl Slot {
    pub fn mask(&self) -> u128 {
        self.fields.iter().fold(0, |mask, field| mask | field.mask())
    }

    /// The bits of another instruction with the same operands in the same places.
    pub fn turned_into(&self, target: &Target, other: InstructionId, bits: u128) -> Option<u128> {
        let forms = target[other].forms.iter().filter(|form| form.bytes == self.form.bytes);
        let encoding = forms.filter_map(encoding_of).find(|it| fixed_mask(it.fields) == self.fixed_mask)?;
        Some(bits & !self.fixed_mask | encoding.fixed)
    }

    /// The bits of the instruction for an operand that reads as `value`.
    pub fn bits(&self, value: i64) -> u128 {
        let mut operands = [0; MAX_OPERANDS];
        operands[usize::from(self.operand)] = value;
        self.fields.iter().fold(0, |bits, field| bits | field.bits(&operands))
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
    pub fn value(&self, bits: u128) -> Option<i64> {
        let (wanted, zero, width) = (bits & self.mask(), self.bits(0), self.width());
        let solve = |bits: u128| reduce(self.basis(), (bits ^ zero, 0)).1 as i64;
        // As the writer of objects has it: signed, except in a field of a byte or less.
        let unused = if width > 8 || self.immediate.min < 0 { 64 - width } else { 0 };
        let improve = |&guess: &i64| Some(guess.wrapping_add(solve(wanted)).wrapping_sub(solve(self.bits(guess))));
        let guesses = std::iter::successors(Some(solve(wanted)), improve).take(64);
        guesses.map(|guess| guess << unused >> unused).find(|&guess| self.bits(guess) == wanted)
    }
}
