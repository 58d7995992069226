//! Puts the live sections in order, and gathers them into the sections of the image.

use crate::inputs::{Inputs, Kind, Section, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The families of sections that code may reach from the global pointer.
const SMALL_DATA: [&str; 3] = [".sdata", ".sbss", ".got"];

/// The priorities in the names of `.ctors` and `.dtors` count down from this.
const LAST_PRIORITY: u32 = 65535;

/// Sections that lie together under one name.
pub(crate) struct Output {
    pub name: Box<[u8]>,
    pub kind: Kind,
    pub range: Range<u64>,
    pub alignment: u64,
    pub members: Vec<u32>,
}

/// The live sections by kind and name, in the order of their addresses.
pub(crate) fn gather(inputs: &Inputs, live: &[bool]) -> Vec<Output> {
    let first = inputs.options.first_section.as_bytes();
    let entry = inputs.named(inputs.options.entry.as_bytes()).map(|symbol| symbol.value);
    let is_entry = |index: u32| matches!(entry, Some(Value::At(section, _)) if section == index);
    let section = |index: u32| &inputs.sections[index as usize];
    let mut order: Vec<u32> = (0..live.len() as u32).filter(|&index| live[index as usize]).collect();
    // A table that its author did not declare constant still belongs where the hardware looks for it.
    let kind = |it: &Section| if *it.name == *first && it.kind == Kind::Data { Kind::Constants } else { it.kind };
    order.sort_by_key(|&index| {
        let section = section(index);
        let leads = *section.name == *first && kind(section) < Kind::Data;
        // Small data ends the data, and begins the zeros.
        let is_late = small_family(inputs, &section.name).is_some() == (section.kind == Kind::Data);
        (!leads, kind(section), !is_entry(index), is_late, priority(section))
    });
    let (mut outputs, mut known) = (Vec::<Output>::new(), FxHashMap::default());
    for index in order {
        let (section, kind) = (section(index), kind(section(index)));
        let name = if *section.name == *first {
            first
        } else {
            small_family(inputs, &section.name).unwrap_or(output_name(inputs, section))
        };
        let output = *known.entry((kind, name)).or_insert_with(|| {
            outputs.push(Output { name: name.into(), kind, range: 0..0, alignment: 1, members: Vec::new() });
            outputs.len() - 1
        });
        outputs[output].members.push(index);
        // The entry stays at the very start of the code, whatever a later function asks for.
        if kind != Kind::Code || outputs[output].members.len() == 1 {
            outputs[output].alignment = outputs[output].alignment.max(section.alignment);
        }
    }
    outputs
}

/// Constructors run in the order of the number that ends their section's name, and those without one last.
fn priority(section: &Section) -> u32 {
    if !matches!(section.kind, Kind::InitArray | Kind::FiniArray) {
        return 0;
    }
    let suffix = section.name.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    let number = str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok());
    let counts_down = is_of(&section.name, ".ctors") || is_of(&section.name, ".dtors");
    number.map_or(u32::MAX, |number| if counts_down { LAST_PRIORITY.saturating_sub(number) } else { number })
}

fn output_name<'a>(inputs: &Inputs, section: &'a Section) -> &'a [u8] {
    let family = match section.kind {
        Kind::PreinitArray => return b".preinit_array",
        Kind::InitArray => return b".init_array",
        Kind::FiniArray => return b".fini_array",
        Kind::ThreadData => return b".tdata",
        Kind::Uninitialised => return b".noinit",
        Kind::Frames | Kind::UnwindIndex | Kind::Debug | Kind::Dropped => return &section.name,
        Kind::Code => [".text"; 2],
        Kind::Constants => [".rodata", ".srodata"],
        Kind::Data => [".data", ".sdata"],
        Kind::Zeros => [".bss", ".sbss"],
    };
    let own = inputs.target.elf.unwind_index.map(|index| index.overflow_section);
    let own = own.into_iter().chain([".gcc_except_table"]).find(|name| is_of(&section.name, name));
    let usual = family.iter().any(|name| is_of(&section.name, name)).then_some(family[0]);
    usual.or(own).map_or(&section.name, str::as_bytes)
}

fn is_of(name: &[u8], family: &str) -> bool {
    name.strip_prefix(family.as_bytes()).is_some_and(|it| matches!(it, [] | [b'.', ..]))
}

/// The family of a section of small data, on a target where that must lie together.
pub(crate) fn small_family(inputs: &Inputs, name: &[u8]) -> Option<&'static [u8]> {
    inputs.target.elf.linking.global_pointer?;
    SMALL_DATA.into_iter().find(|family| is_of(name, family)).map(str::as_bytes)
}
