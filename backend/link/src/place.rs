//! Gives each section its address, and defines the symbols by which start-up code finds its way.
//!
//! ```text
//! code region:  first section | the entry's | code | constants | constructors | first contents of the data
//! data region:  data | thread data | zeros | uninitialised | ... stack
//! ```
//!
//! Data without an address of its own takes the place of its first contents, so nothing needs copying.

use crate::{Kind, Linker, Region, Result, Section, Symbol, Value, fail, shown};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The bytes of the device through which a program reaches its host, which lies at the top of the address space.
const HOST_BYTES: u64 = 256;
const HOST: &[u8] = b"__tdlc_host";

/// The image is built in memory.
const MAX_IMAGE_BYTES: u64 = 1 << 30;

pub(crate) struct Layout {
    pub outputs: Vec<Output>,
    /// Of each of the linker's sections that is kept.
    pub addresses: Vec<Option<u64>>,
    pub code: Range<u64>,
    /// What has first contents, and where those lie.
    pub data: Range<u64>,
    pub data_load: u64,
    /// Of all variables.
    pub data_end: u64,
    pub stack: Range<u64>,
    pub thread_base: u64,
}

/// Sections that lie together under one name.
pub(crate) struct Output {
    pub name: Box<[u8]>,
    pub kind: Kind,
    pub range: Range<u64>,
    pub alignment: u64,
    pub members: Vec<u32>,
}

/// The free part of a region.
struct Room {
    name: &'static str,
    start: u64,
    next: u64,
    end: u64,
    is_sized: bool,
}

impl Room {
    fn new(name: &'static str, start: u64, size: Option<u64>, last_address: u64) -> Result<Room> {
        // On the widest targets this leaves room to round any address up.
        let limit = last_address.min(u64::MAX - (1 << 32)) + 1;
        let end = size.map_or(limit, |size| start.saturating_add(size));
        if start >= limit || end > limit {
            return fail(format!("the {name} region at {start:#x} goes beyond the target's addresses"));
        }
        Ok(Room { name, start, next: start, end, is_sized: size.is_some() })
    }

    /// Ends the room at an address, if that is in it.
    fn ending_at(self, address: Option<u64>) -> Room {
        Room { end: address.filter(|address| (self.start..self.end).contains(address)).unwrap_or(self.end), ..self }
    }

    fn align(&mut self, alignment: u64) -> u64 {
        self.next = self.next.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
        self.next
    }

    /// Places sections one after another. One that does not fit is named once all are counted.
    fn take(&mut self, linker: &Linker, outputs: &mut [Output], addresses: &mut [Option<u64>]) -> Result<()> {
        let mut first_beyond = None;
        for output in outputs {
            let start = self.align(output.alignment);
            for &member in &output.members {
                let section = &linker.sections[member as usize];
                let address = self.align(section.alignment);
                self.next = address.saturating_add(section.size);
                addresses[member as usize] = Some(address);
                first_beyond =
                    first_beyond.or((self.next > self.end).then_some((member, self.end.saturating_sub(address))));
            }
            output.range = start..self.next;
        }
        first_beyond.map_or(Ok(()), |(section, offset)| self.overflow(&linker.describe(section, offset)))
    }

    fn overflow<T>(&self, what: &str) -> Result<T> {
        let (name, size, excess) = (self.name, self.end - self.start, self.next - self.end);
        fail(format!("{what} does not fit in the {name} region of {size} bytes, which overflows by {excess} bytes"))
    }
}

pub(crate) fn place(linker: &mut Linker, live: &[bool]) -> Result<Layout> {
    let (options, word) = (&linker.options, linker.target.word());
    // Null pointers then reach nothing, and a stack that runs over meets a gap.
    let (usual_start, usual_stack, gap) =
        if word.bits > 24 { (0x1_0000, 1 << 20, 0x1000) } else { (0x100, 0x1000, 16) };
    let (mut outputs, mut addresses) = (gather(linker, live), vec![None; live.len()]);
    let [data_at, zeros_at, debug_at] =
        [Kind::Data, Kind::Zeros, Kind::Debug].map(|kind| outputs.iter().take_while(|it| it.kind < kind).count());
    let alignment_of = |outputs: &[Output]| outputs.iter().map(|it| it.alignment).fold(word.bytes().into(), u64::max);

    let uses_host = linker.named(HOST).is_some_and(|symbol| symbol.value == Value::Undefined);
    let host = uses_host.then(|| host_address(linker));
    let code_start = options.code.address.unwrap_or(usual_start);
    let mut room = Room::new("code", code_start, options.code.size, word.mask())?.ending_at(host);
    room.take(linker, &mut outputs[..data_at], &mut addresses)?;
    let code = room.start..room.next;
    let data_load = room.align(alignment_of(&outputs[data_at..zeros_at]));
    let mut code_room = None;
    if options.data != Region::default() {
        let own = Room::new("data", options.data.address.unwrap_or(data_load), options.data.size, word.mask())?;
        let own = own.ending_at(host).ending_at(options.data.size.is_none().then_some(code_start));
        code_room = Some(std::mem::replace(&mut room, own));
    }
    // Start-up code copies and clears whole words.
    let data_start = room.align(alignment_of(&outputs[data_at..zeros_at]));
    room.take(linker, &mut outputs[data_at..zeros_at], &mut addresses)?;
    let data = data_start..room.align(word.bytes().into());
    let cleared_at = zeros_at + outputs[zeros_at..].iter().take_while(|it| it.kind == Kind::Zeros).count();
    room.take(linker, &mut outputs[zeros_at..cleared_at], &mut addresses)?;
    let zeros = data.end..room.align(word.bytes().into());
    room.take(linker, &mut outputs[cleared_at..debug_at], &mut addresses)?;
    let data_end = room.next;
    let stack = stack(linker, &mut room, usual_stack, gap)?;

    let load_end = data_load.saturating_add(data.end - data.start);
    if let Some(mut code_room) = code_room {
        code_room.next = load_end;
        let mut members = outputs[data_at..zeros_at].iter().flat_map(|output| &output.members);
        let end_of = |it: u32| addresses[it as usize].unwrap_or(0) + linker.sections[it as usize].size - data.start;
        if let Some(&member) = members.find(|&&it| data_load.saturating_add(end_of(it)) > code_room.end) {
            return code_room.overflow(&format!("the first value of {}", linker.describe(member, 0)));
        }
        if data_load != data.start && code.start < stack.end && data.start < load_end {
            let (start, end) = (code.start, stack.end);
            return fail(format!(
                "the code ({start:#x} to {load_end:#x}) overlaps the data and stack ({:#x} to {end:#x})",
                data.start
            ));
        }
    }
    if load_end - code.start > MAX_IMAGE_BYTES {
        return fail(format!("the image would have {} bytes; the most is {MAX_IMAGE_BYTES}", load_end - code.start));
    }
    for index in debug_at..outputs.len() {
        Room::new("debug", 0, Some(MAX_IMAGE_BYTES), u64::MAX)?.take(
            linker,
            &mut outputs[index..=index],
            &mut addresses,
        )?;
    }

    let thread_base = bounds(&outputs, Kind::ThreadData, data.end).start;
    let layout = Layout { outputs, addresses, code, data, data_load, data_end, stack, thread_base };
    define_symbols(linker, &layout, zeros)?;
    Ok(layout)
}

fn host_address(linker: &Linker) -> u64 {
    linker.target.word().mask().saturating_sub(HOST_BYTES - 1)
}

fn stack(linker: &Linker, room: &mut Room, usual_size: u64, gap: u64) -> Result<Range<u64>> {
    let alignment = linker.target.conventions.iter().map(|it| it.stack_alignment.into()).fold(1, u64::max);
    let (wanted, data_end) = (linker.options.stack_size, room.next);
    if !room.is_sized {
        room.next = data_end.saturating_add(gap);
    }
    let bottom = room.align(alignment);
    let left = (room.end - room.end % alignment).saturating_sub(bottom);
    room.next = bottom.saturating_add(wanted.unwrap_or(if room.is_sized { 0 } else { usual_size.min(left) }));
    let top = room.align(alignment);
    if top > room.end {
        return room.overflow(&format!("the stack of {} bytes", top - bottom));
    }
    Ok(if room.is_sized { data_end..room.end - room.end % alignment } else { bottom..top })
}

/// The live sections by kind and name, in the order of their addresses.
fn gather(linker: &Linker, live: &[bool]) -> Vec<Output> {
    let first = linker.options.first_section.as_bytes();
    let entry = linker.named(linker.options.entry.as_bytes()).map(|symbol| symbol.value);
    let is_entry = |index: u32| matches!(entry, Some(Value::At(section, _)) if section == index);
    let section = |index: u32| &linker.sections[index as usize];
    let mut order: Vec<u32> = (0..live.len() as u32).filter(|&index| live[index as usize]).collect();
    // A table that its author did not declare constant still belongs where the hardware looks for it.
    let kind = |it: &Section| if *it.name == *first && it.kind == Kind::Data { Kind::Constants } else { it.kind };
    order.sort_by_key(|&index| {
        let section = section(index);
        let leads = *section.name == *first && kind(section) < Kind::Data;
        (!leads, kind(section), !is_entry(index), priority(section))
    });
    let (mut outputs, mut known) = (Vec::<Output>::new(), FxHashMap::default());
    for index in order {
        let (section, kind) = (section(index), kind(section(index)));
        let name = if *section.name == *first { first } else { output_name(section) };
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
    str::from_utf8(suffix).ok().and_then(|digits| digits.parse().ok()).unwrap_or(u32::MAX)
}

fn output_name(section: &Section) -> &[u8] {
    let family = match section.kind {
        Kind::PreinitArray => return b".preinit_array",
        Kind::InitArray => return b".init_array",
        Kind::FiniArray => return b".fini_array",
        Kind::ThreadData => return b".tdata",
        Kind::Uninitialised => return b".noinit",
        Kind::Debug | Kind::Dropped => return &section.name,
        Kind::Code => [".text"; 2],
        Kind::Constants => [".rodata", ".srodata"],
        Kind::Data => [".data", ".sdata"],
        Kind::Zeros => [".bss", ".sbss"],
    };
    let is_of =
        |name: &&str| section.name.strip_prefix(name.as_bytes()).is_some_and(|it| matches!(it, [] | [b'.', ..]));
    if family.iter().any(is_of) { family[0].as_bytes() } else { &section.name }
}

fn bounds(outputs: &[Output], kind: Kind, otherwise: u64) -> Range<u64> {
    outputs.iter().find(|output| output.kind == kind).map_or(otherwise..otherwise, |output| output.range.clone())
}

/// Each gives way to a definition of the program's own.
fn define_symbols(linker: &mut Linker, layout: &Layout, zeros: Range<u64>) -> Result<()> {
    let (mask, array) = (linker.target.word().mask(), |kind| bounds(&layout.outputs, kind, layout.code.start));
    let host = host_address(linker);
    let mut provide = |name: &[u8], address: u64| match linker.is_defined(name) {
        true => Ok(()),
        false => linker.add_symbol(Symbol::absolute(name, address & mask)),
    };
    for (name, range) in [
        ("preinit_array", array(Kind::PreinitArray)),
        ("init_array", array(Kind::InitArray)),
        ("fini_array", array(Kind::FiniArray)),
        ("data", layout.data.clone()),
        ("bss", zeros),
    ] {
        provide(format!("__{name}_start").as_bytes(), range.start)?;
        provide(format!("__{name}_end").as_bytes(), range.end)?;
    }
    provide(b"__data_load", layout.data_load)?;
    provide(b"__tls_base", layout.thread_base)?;
    provide(b"__stack_bottom", layout.stack.start)?;
    provide(b"__stack_top", layout.stack.end)?;
    // A program that has no use for the device may use its addresses.
    if layout.code.end.max(layout.stack.end) <= host {
        provide(HOST, host)?;
    }
    for output in &layout.outputs {
        for (prefix, address) in [(&b"__start_"[..], output.range.start), (b"__stop_", output.range.end)] {
            let name = [prefix, &output.name].concat();
            if linker.named(&name).is_some_and(|symbol| symbol.value == Value::Undefined) {
                if layout.outputs.iter().filter(|other| other.name == output.name).count() > 1 {
                    return fail(format!(
                        "the sections `{}` differ in kind, so they have no bounds",
                        shown(&output.name)
                    ));
                }
                linker.add_symbol(Symbol::absolute(&name, address))?;
            }
        }
    }
    Ok(())
}
