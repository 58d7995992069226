//! Works out the bits for one relocation, once its symbol and its place are known.

use crate::fields::Slot;
use tdl_tables::{Absent, DatumWidth, Expr, Immediate, Relocation, Target, Type};
use tdlc_machine::encode::{write_encoding, write_number};
use tdlc_machine::{mentions, read_number};

/// What is wrong with a relocation, as the end of a sentence.
pub(crate) type Complaint = String;

#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub target: &'static Target,
    /// From the place to the end of its section.
    pub bytes: &'a [u8],
    /// What the relocation counts from: usually its place.
    pub place: i64,
    /// None if it is absent.
    pub symbol: Option<i64>,
    pub addend: Option<i64>,
    pub low_part: Option<LowPart>,
}

/// The rest of an addend that is kept in two instructions.
#[derive(Clone, Copy)]
pub(crate) struct LowPart {
    pub value: i64,
    pub bits: u32,
}

/// How a relocation fills data.
#[derive(Clone, Copy)]
pub(crate) struct Datum {
    pub relocation: &'static Relocation,
    pub width: DatumWidth,
    pub operation: Operation,
    pub formula: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operation {
    Absolute,
    Relative,
    Add,
    Subtract,
}

impl Site<'_> {
    /// The symbol's value, or what stands for an absent one.
    fn symbol(&self, relocation: &Relocation) -> i64 {
        self.symbol.unwrap_or(if relocation.application.absent == Absent::Place { self.place } else { 0 })
    }

    /// The size of a datum in bytes, and the number in it.
    fn held(&self, width: DatumWidth) -> Result<(usize, i64), Complaint> {
        let held = match width {
            DatumWidth::Bits(bits) => (self.bytes.get(..bits.div_ceil(8).into()))
                .map(|bytes| (bytes.len(), Type::int(bits).wrap(read_number(self.target, bytes) as i64))),
            DatumWidth::Leb128 => self.bytes.iter().position(|&byte| byte < 0x80).map(|last| {
                let digits = self.bytes[..=last].iter().rev();
                (last + 1, digits.fold(0, |number: i64, byte| number << 7 | i64::from(byte & 0x7f)))
            }),
        };
        held.ok_or_else(|| "lies beyond the end of its section".into())
    }

    /// The value of a datum. `before` is what the last relocation gave, if it had the same place.
    pub fn datum(&self, datum: Datum, before: Option<i64>) -> Result<i64, Complaint> {
        let Datum { relocation, width, operation, formula } = datum;
        let (old, word) = (before.unwrap_or(self.held(width)?.1), self.target.word());
        let accumulates = matches!(operation, Operation::Add | Operation::Subtract);
        let sum = self.symbol(relocation).wrapping_add(self.addend.unwrap_or(if accumulates { 0 } else { old }));
        let value = match (formula, operation) {
            (_, Operation::Subtract) => sum.wrapping_neg(),
            (Some(formula), _) => formula.evaluate(&[sum, self.place]).ok_or("has no value")?,
            (None, Operation::Relative) => word.wrap(sum.wrapping_sub(self.place)),
            (None, _) => sum,
        };
        let (DatumWidth::Bits(bits), false) = (width, accumulates) else {
            return Ok(if accumulates { word.wrap(old.wrapping_add(value)) } else { value });
        };
        let is_distance = formula.map_or(operation == Operation::Relative, |it| mentions(&it, 1));
        let (signed, field) = (word.wrap(value), Type::int(bits));
        if field.wrap(signed) != signed && (is_distance || signed as u64 > field.mask()) {
            let size = match bits {
                8 => "1 byte".into(),
                _ if bits.is_multiple_of(8) => format!("{} bytes", bits / 8),
                _ => format!("{bits} bits"),
            };
            return Err(format!("overflows: {value} does not fit in {size}"));
        }
        Ok(value)
    }

    /// The bytes of a datum, with the bits that are not its own as they were.
    pub fn datum_bytes(&self, width: DatumWidth, value: i64) -> Result<Vec<u8>, Complaint> {
        let (size, mut out) = (self.held(width)?.0, Vec::new());
        if let DatumWidth::Bits(bits) = width {
            let (old, mask) = (read_number(self.target, &self.bytes[..size]), Type::int(bits).mask());
            write_number(self.target, (old & !mask | value as u64 & mask) as i64, size as u8, &mut out);
            return Ok(out);
        }
        let digits = |skipped: usize| (value as u64).unbounded_shr(7 * skipped as u32);
        if digits(size) != 0 {
            return Err(format!("overflows: {value} does not fit in {size} bytes of LEB128"));
        }
        Ok((0..size).map(|index| digits(index) as u8 & 0x7f | u8::from(index + 1 < size) << 7).collect())
    }

    /// Whether the distance is too far for an instruction, though the address itself would fit.
    pub fn needs_absolute(&self, slot: &Slot) -> bool {
        let sum = self.symbol(slot.relocation).wrapping_add(self.addend.unwrap_or(0));
        slot.relocation.application.absolute.is_some()
            && self.field(slot, sum).is_err()
            && Site { place: 0, ..*self }.field(slot, sum).is_ok()
    }

    /// The bytes of an instruction that has these bits.
    pub fn instruction(&self, slot: &Slot, bits: u128) -> Result<Vec<u8>, Complaint> {
        // One that fills no bits only marks its instruction, for a linker that relaxes.
        if slot.mask() == 0 {
            return Ok(Vec::new());
        }
        let mut addend = self.addend.or_else(|| slot.value(bits)).ok_or("has an addend that cannot be read")?;
        if self.addend.is_none() && slot.relocation.low_part.is_some() {
            let low = self.low_part.ok_or("is not followed by the relocation of its low part")?;
            addend = addend.unbounded_shl(low.bits).wrapping_add(low.value);
        }
        let mut field = self.field(slot, self.symbol(slot.relocation).wrapping_add(addend));
        // Where the ABI leaves it open, a call of an absent function is never made, so it may go anywhere.
        let goes_on = slot.relocation.application.absent == Absent::Next || field.is_err() && slot.is_destination;
        if self.symbol.is_none() && goes_on {
            let bias = slot.immediate.pc_relative.map_or(0, |pc| pc.bias);
            field = self.field(slot, self.place.wrapping_add(i64::from(slot.form.bytes) - i64::from(bias)));
        }
        let mut out = Vec::new();
        write_encoding(self.target, bits & !slot.mask() | slot.bits(field?), slot.form.bytes, &mut out);
        Ok(out)
    }

    /// What the operand reads as, for the symbol plus the addend.
    fn field(&self, slot: &Slot, sum: i64) -> Result<i64, Complaint> {
        let (word, immediate) =
            (if slot.is_destination { self.target.link_address() } else { self.target.word() }, slot.immediate);
        // The mark on a function's address is no part of a place to go to.
        let mark = i64::from(self.target.elf.code_address_bits) & (i64::from(immediate.multiple_of) - 1);
        let sum = if slot.is_destination { sum & !mark } else { sum };
        let value = match (slot.relocation.value, immediate.pc_relative) {
            (Some(formula), _) => formula.evaluate(&[sum, self.place]).ok_or("has no value")?,
            (None, Some(pc)) => {
                let origin = self.place.wrapping_add(pc.bias.into()) & -i64::from(pc.align.max(1));
                sum.wrapping_add(pc.bias.into()).wrapping_sub(origin)
            }
            (None, None) if immediate.region_bits > 0 => sum & Type::int(immediate.region_bits).mask() as i64,
            (None, None) => sum,
        };
        let (region, end) = (u32::from(immediate.region_bits), self.place.wrapping_add(slot.form.bytes.into()));
        if region > 0 && ((sum ^ end) as u64 & word.mask()).unbounded_shr(region) != 0 {
            return Err(format!("overflows: {sum:#x} is not in the instruction's own block of 2^{region} bytes"));
        }
        // Addresses wrap, so either reading of the word will do. Zero is ruled out only to prefer another form.
        let (signed, set) = (word.wrap(value), Immediate { nonzero: false, ..*immediate });
        set.encode(signed).or(set.encode(signed & word.mask() as i64)).ok_or_else(|| {
            let Immediate { min, max, multiple_of, .. } = set;
            match (min..=max).contains(&signed) {
                _ if !set.table.is_empty() => format!("overflows: `{}` cannot encode {signed}", set.name),
                true => format!("is misaligned: {signed} is not a multiple of {multiple_of}"),
                false => format!("overflows: {signed} is not between {min} and {max}"),
            }
        })
    }
}
