//! Turns a constant into bytes, zeros and addresses.
//!
//! The work is linear in the constant's text: a run of zeros is only ever counted. The recursion follows the nesting
//! of the constant, which the reader limits.

use super::Symbols;
use super::position::is_code;
use tdl_tables::Target;
use tdlc_ir::{Constant, ConstantId, Folded, Module, Packed, Symbol, Type, TypeId};
use tdlc_machine::Datum;

/// Zeros between bytes are kept apart from this many on; fewer take less room as bytes.
const SEPARATE_ZEROS: u64 = 16;

/// The data of a constant, padded to its type's size. If all of it is zero, it is one [`Datum::Zeros`].
pub fn encode(module: &Module, target: &Target, symbols: &Symbols, constant: ConstantId) -> Result<Vec<Datum>, String> {
    let mut writer = Writer { module, target, symbols, data: Vec::new(), written: 0 };
    writer.constant(constant, 0)?;
    let size = module.types.size(module.constants.ty(constant));
    if size > writer.written || writer.data.is_empty() {
        writer.data.push(Datum::Zeros(size - writer.written));
    }
    Ok(writer.data)
}

struct Writer<'a> {
    module: &'a Module<'a>,
    target: &'a Target,
    symbols: &'a Symbols,
    data: Vec<Datum>,
    /// The size of `data`. What is skipped becomes zeros.
    written: u64,
}

impl Writer<'_> {
    fn constant(&mut self, id: ConstantId, at: u64) -> Result<(), String> {
        let (types, constants) = (&*self.module.types, &self.module.constants);
        let ty = constants.ty(id);
        match constants.get(id) {
            Constant::Zero | Constant::Undef | Constant::Poison => {}
            Constant::Integer(value) => self.number(&[value], ty, at),
            Constant::WideInteger(words) => self.number(words, ty, at),
            Constant::Float(bits) => self.number(&[bits as u64, (bits >> 64) as u64], ty, at),
            Constant::Packed(packed) => self.packed(packed, ty, at),
            Constant::Aggregate(members) => self.members(members, ty, at)?,
            Constant::Splat(lane) => self.members(&vec![lane; types.member_count(ty) as usize], ty, at)?,
            Constant::Global(_) | Constant::BlockAddress(_) | Constant::Expression(..) => {
                let folded =
                    constants.fold(types, id).ok_or("no relocation can express a constant expression in it")?;
                self.folded(folded, ty, at)?;
            }
        }
        Ok(())
    }

    fn members(&mut self, members: &[ConstantId], ty: TypeId, at: u64) -> Result<(), String> {
        let types = &self.module.types;
        if matches!(types.get(ty), Type::Vector { element, .. } if !types.bits(element).is_multiple_of(8)) {
            return self.odd_lanes(members, ty, at);
        }
        (0..).zip(members).try_for_each(|(index, &member)| self.constant(member, at + types.member(ty, index).1))
    }

    /// Lanes that are not whole bytes are stored as the integer that a `bitcast` makes of them.
    fn odd_lanes(&mut self, lanes: &[ConstantId], ty: TypeId, at: u64) -> Result<(), String> {
        let (types, constants) = (&*self.module.types, &self.module.constants);
        let width = types.bits(types.scalar(ty)) as usize;
        let mut words = vec![0; (lanes.len() * width).div_ceil(64)];
        for (index, &lane) in lanes.iter().enumerate() {
            let value = match (constants.get(lane), constants.fold(types, lane)) {
                (Constant::WideInteger(words), _) => words,
                (Constant::Undef | Constant::Poison, _) => continue,
                (_, Some(Folded::Integer(value))) => &[value],
                _ => return Err("no relocation can express a lane of a vector in it".into()),
            };
            let start = width * if self.target.big_endian { lanes.len() - 1 - index } else { index };
            for bit in 0..width {
                words[(start + bit) / 64] |= (value[bit / 64] >> (bit % 64) & 1) << ((start + bit) % 64);
            }
        }
        self.number(&words, ty, at);
        Ok(())
    }

    fn packed(&mut self, packed: Packed, array: TypeId, at: u64) {
        let types = &self.module.types;
        let (element, stride) = types.member(array, 1);
        if stride != packed.element_bytes as u64 || (self.target.big_endian && stride > 1) {
            (0..).zip(packed.elements()).for_each(|(index, value)| self.number(&[value], element, at + index * stride));
        } else if packed.bytes.iter().any(|&byte| byte != 0) {
            self.bytes(at, packed.bytes.len()).extend_from_slice(packed.bytes);
        }
    }

    /// The words are the least significant first.
    fn number(&mut self, words: &[u64], ty: TypeId, at: u64) {
        if words.iter().all(|&word| word == 0) {
            return;
        }
        let size = self.module.types.store_size(ty) as usize;
        let ascending = (0..size).map(|byte| (words[byte / 8] >> (byte % 8 * 8)) as u8);
        if self.target.big_endian {
            self.bytes(at, size).extend(ascending.rev());
        } else {
            self.bytes(at, size).extend(ascending);
        }
    }

    fn folded(&mut self, folded: Folded, ty: TypeId, mut at: u64) -> Result<(), String> {
        let size = self.module.types.store_size(ty) as u8;
        let datum = match folded {
            Folded::Integer(value) => {
                self.number(&[value], ty, at);
                return Ok(());
            }
            Folded::Address { symbol: Symbol::Global(global), .. } if self.module[global].thread_local.is_some() => {
                return Err("the address of a thread-local variable is not a constant".into());
            }
            Folded::Address { symbol, offset } => {
                // An address that is widened has zeros above it.
                let bytes = size.min(self.target.word_bits / 8);
                if !self.target.elf.absolute.iter().any(|entry| entry.0 == bytes) {
                    return Err(format!("`{}` has no relocation for an address of {bytes} bytes", self.target.name));
                }
                at += if self.target.big_endian { u64::from(size - bytes) } else { 0 };
                Datum::Address {
                    symbol: self.symbols.own(symbol),
                    addend: offset,
                    bytes,
                    is_code: is_code(self.module, symbol),
                }
            }
            Folded::Difference { plus, minus, offset } => {
                let (plus, minus) = (self.symbols.own(plus), self.symbols.own(minus));
                Datum::Difference { plus, minus, addend: offset, bytes: size }
            }
        };
        if at > self.written {
            self.data.push(Datum::Zeros(at - self.written));
        }
        self.written = at + datum.size();
        self.data.push(datum);
        Ok(())
    }

    /// Where to append the `count` bytes that belong at an offset.
    fn bytes(&mut self, at: u64, count: usize) -> &mut Vec<u8> {
        let mut gap = at - self.written;
        self.written = at + count as u64;
        if gap >= SEPARATE_ZEROS {
            self.data.push(Datum::Zeros(std::mem::take(&mut gap)));
        }
        if !matches!(self.data.last(), Some(Datum::Bytes(_))) {
            self.data.push(Datum::Bytes(Vec::new()));
        }
        let Some(Datum::Bytes(bytes)) = self.data.last_mut() else { unreachable!("it was just made so") };
        bytes.resize(bytes.len() + gap as usize, 0);
        bytes
    }
}
