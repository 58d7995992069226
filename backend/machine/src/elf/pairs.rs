//! Orders the relocations that share an addend.
//!
//! Without explicit addends, an instruction that takes the upper part of an address has no room for a whole addend.
//! The linker reads the rest from the next relocation of the lower kind against the same symbol. Block order and delay
//! slots put the two anywhere, so each upper part is moved to just before a lower one with its addend.

use super::image::Relocation;
use rustc_hash::FxHashMap;
use tdl_tables::Target;

/// `relocations` are in order of offset.
pub(super) fn order_pairs(target: &Target, relocations: &mut Vec<Relocation>) {
    let kinds: Vec<(u32, u32)> =
        target.relocations.iter().filter_map(|upper| Some((upper.number, target[upper.low_part?].number))).collect();
    if kinds.is_empty() || target.elf.rela {
        return;
    }
    // Hand-written code may share one upper part among several addends, so the symbol alone is the last resort.
    let mut lower: FxHashMap<_, Vec<usize>> = FxHashMap::default();
    for (index, relocation) in relocations.iter().enumerate() {
        if kinds.iter().any(|kind| kind.1 == relocation.number) {
            for addend in [Some(relocation.addend), None] {
                lower.entry((relocation.number, relocation.symbol, addend)).or_default().push(index);
            }
        }
    }
    let partner = |index: usize, upper: &Relocation| {
        let number = kinds.iter().find(|kind| kind.0 == upper.number)?.1;
        let found = [Some(upper.addend), None].iter().find_map(|&addend| lower.get(&(number, upper.symbol, addend)))?;
        found.get(found.partition_point(|&other| other < index)).or(found.last()).copied()
    };
    let mut keyed: Vec<_> = (relocations.drain(..).enumerate())
        .map(|(index, each)| (partner(index, &each).map_or((index, true), |lower| (lower, false)), each))
        .collect();
    keyed.sort_by_key(|entry| entry.0);
    relocations.extend(keyed.into_iter().map(|entry| entry.1));
}
