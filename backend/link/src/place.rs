//! Gives each section its address.
//!
//! ```text
//! code region:  first section | the entry's | code | constants | unwind tables | constructors | first contents of the data
//! data region:  data | thread data | zeros | uninitialised | heap | ... stack
//! ```
//!
//! Data without an address of its own takes the place of its first contents, so nothing needs copying.

use crate::gather::Output;
use crate::inputs::{Inputs, Kind, Result, Symbol, Value, fail};
use crate::options::Region;
use std::ops::Range;

/// The bytes of the device through which a program reaches its host, which lies at the top of the address space.
const HOST_BYTES: u64 = 256;
pub(crate) const HOST: &str = "__tdlc_host";

/// Enough for any type.
const HEAP_ALIGNMENT: u64 = 16;

/// In a region with a size, the stack gets one part in this many of what is free, and the heap the rest.
const STACK_SHARE: u64 = 4;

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
    pub zeros: Range<u64>,
    pub heap: Option<Range<u64>>,
    /// Of all variables and the heap.
    pub data_end: u64,
    pub stack: Range<u64>,
    pub thread_base: u64,
}

/// The free part of a region.
struct Cursor {
    name: &'static str,
    start: u64,
    next: u64,
    end: u64,
    is_sized: bool,
}

impl Cursor {
    fn new(name: &'static str, start: u64, size: Option<u64>, last_address: u64) -> Result<Cursor> {
        // On the widest targets this leaves space to round any address up.
        let limit = last_address.min(u64::MAX - (1 << 32)) + 1;
        let end = size.map_or(limit, |size| start.saturating_add(size));
        if start >= limit || end > limit {
            return fail(format!("the {name} region at {start:#x} goes beyond the target's addresses"));
        }
        Ok(Cursor { name, start, next: start, end, is_sized: size.is_some() })
    }

    /// Ends the region at an address, if that is in it.
    fn ending_at(self, address: Option<u64>) -> Cursor {
        Cursor { end: address.filter(|address| (self.start..self.end).contains(address)).unwrap_or(self.end), ..self }
    }

    fn align(&mut self, alignment: u64) -> u64 {
        self.next = self.next.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
        self.next
    }

    /// Places sections one after another. One that does not fit is named once all are counted.
    fn take(&mut self, inputs: &Inputs, outputs: &mut [Output], addresses: &mut [Option<u64>]) -> Result<()> {
        let mut first_beyond = None;
        for output in outputs {
            let start = self.align(output.alignment);
            for &member in &output.members {
                let section = &inputs.sections[member as usize];
                let address = self.align(section.alignment);
                self.next = address.saturating_add(section.size);
                addresses[member as usize] = Some(address);
                first_beyond =
                    first_beyond.or((self.next > self.end).then_some((member, self.end.saturating_sub(address))));
            }
            output.range = start..self.next;
        }
        first_beyond.map_or(Ok(()), |(section, offset)| self.overflow(&inputs.describe(section, offset)))
    }

    fn overflow<T>(&self, what: &str) -> Result<T> {
        let (name, size, excess) = (self.name, self.end - self.start, self.next - self.end);
        fail(format!("{what} does not fit in the {name} region of {size} bytes, which overflows by {excess} bytes"))
    }
}

pub(crate) fn place(inputs: &Inputs, mut outputs: Vec<Output>, has_heap: bool) -> Result<Layout> {
    let (options, word) = (&inputs.options, inputs.target.word());
    // Null pointers then reach nothing, and a stack that runs over meets a gap.
    let (usual_start, usual_stack, usual_heap, gap) =
        if word.bits > 24 { (0x1_0000, 1 << 20, 64 << 20, 0x1000) } else { (0x100, 0x1000, 0x4000, 16) };
    let mut addresses = vec![None; inputs.sections.len()];
    let [data_at, zeros_at, debug_at] = [first_in_data(inputs.target), Kind::Zeros, Kind::Debug]
        .map(|kind| outputs.iter().take_while(|it| it.kind < kind).count());
    let alignment_of = |outputs: &[Output]| outputs.iter().map(|it| it.alignment).fold(word.bytes().into(), u64::max);

    let uses_host = inputs.named(HOST.as_bytes()).is_some_and(|symbol| symbol.value == Value::Undefined);
    let host = uses_host.then(|| host_address(inputs));
    let (origin, is_apart) = (inputs.target.data_origin(), inputs.target.code_memory.is_some());
    let code_start = options.code.address.unwrap_or(if is_apart { 0 } else { usual_start });
    // Where code has a memory of its own, a pointer must still reach all of it.
    let last_code = ((u128::from(word.mask()) + 1) << inputs.target.code_shift()) - 1;
    let mut cursor = Cursor::new("code", code_start, options.code.size, last_code as u64)?.ending_at(host);
    cursor.take(inputs, &mut outputs[..data_at], &mut addresses)?;
    let code = cursor.start..cursor.next;
    let data_load = cursor.align(alignment_of(&outputs[data_at..zeros_at]));
    let mut code_cursor = None;
    if options.data != Region::default() || is_apart {
        let address = options.data.address.unwrap_or(if is_apart { usual_start } else { data_load }) | origin;
        let own = Cursor::new("data", address, options.data.size, origin | word.mask())?;
        let own = own.ending_at(host).ending_at(options.data.size.is_none().then_some(code_start));
        code_cursor = Some(std::mem::replace(&mut cursor, own));
    }
    // Start-up code copies and clears whole words.
    let data_start = cursor.align(alignment_of(&outputs[data_at..zeros_at]));
    // Start-up code cannot copy from a memory that no instruction reads.
    let is_unreadable = inputs.target.code_memory.is_some_and(|memory| memory.section.is_none());
    let data_load = if is_unreadable { data_start } else { data_load };
    cursor.take(inputs, &mut outputs[data_at..zeros_at], &mut addresses)?;
    let data = data_start..cursor.align(word.bytes().into());
    let cleared_at = zeros_at + outputs[zeros_at..].iter().take_while(|it| it.kind == Kind::Zeros).count();
    cursor.take(inputs, &mut outputs[zeros_at..cleared_at], &mut addresses)?;
    let zeros = data.end..cursor.align(word.bytes().into());
    cursor.take(inputs, &mut outputs[cleared_at..debug_at], &mut addresses)?;
    let heap = has_heap.then(|| heap(inputs, &mut cursor, usual_heap)).transpose()?;
    let data_end = cursor.next;
    let stack = stack(inputs, &mut cursor, usual_stack, gap)?;

    let load_end = data_load.saturating_add(data.end - data.start);
    if let Some(mut code_cursor) = code_cursor.filter(|_| !is_unreadable) {
        code_cursor.next = load_end;
        let mut members = outputs[data_at..zeros_at].iter().flat_map(|output| &output.members);
        let end_of = |it: u32| addresses[it as usize].unwrap_or(0) + inputs.sections[it as usize].size - data.start;
        if let Some(&member) = members.find(|&&it| data_load.saturating_add(end_of(it)) > code_cursor.end) {
            return code_cursor.overflow(&format!("the first value of {}", inputs.describe(member, 0)));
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
        Cursor::new("debug", 0, Some(MAX_IMAGE_BYTES), u64::MAX)?.take(
            inputs,
            &mut outputs[index..=index],
            &mut addresses,
        )?;
    }

    let thread_base = outputs.iter().find(|it| it.kind == Kind::ThreadData).map_or(data.end, |it| it.range.start);
    Ok(Layout { outputs, addresses, code, data, data_load, zeros, heap, data_end, stack, thread_base })
}

pub(crate) fn host_address(inputs: &Inputs) -> u64 {
    inputs.target.data_origin() | inputs.target.word().mask().saturating_sub(HOST_BYTES - 1)
}

/// The first kind of section that lies in the data region.
pub(crate) fn first_in_data(target: &tdl_tables::Target) -> Kind {
    if target.code_memory.is_some() { Kind::PreinitArray } else { Kind::Data }
}

fn heap(inputs: &Inputs, cursor: &mut Cursor, usual_size: u64) -> Result<Range<u64>> {
    let start = cursor.align(HEAP_ALIGNMENT);
    let free = cursor.end.saturating_sub(start);
    let left = free.saturating_sub(inputs.options.stack_size.unwrap_or(free / STACK_SHARE));
    // The stack's own padding must fit too.
    let left = left.saturating_sub(HEAP_ALIGNMENT) / HEAP_ALIGNMENT * HEAP_ALIGNMENT;
    let size = inputs.options.heap_size.unwrap_or(if cursor.is_sized { left } else { usual_size.min(left / 2) });
    cursor.next = start.saturating_add(size);
    if cursor.next > cursor.end {
        return cursor.overflow(&format!("the heap of {size} bytes"));
    }
    Ok(start..cursor.next)
}

fn stack(inputs: &Inputs, cursor: &mut Cursor, usual_size: u64, gap: u64) -> Result<Range<u64>> {
    let alignment = inputs.target.conventions.iter().map(|it| it.stack_alignment.into()).fold(1, u64::max);
    let (wanted, data_end) = (inputs.options.stack_size, cursor.next);
    if !cursor.is_sized {
        // Loaders of a process want a segment without contents to start a page.
        cursor.next = data_end.saturating_add(gap);
        cursor.align(gap);
    }
    let bottom = cursor.align(alignment);
    let left = (cursor.end - cursor.end % alignment).saturating_sub(bottom);
    cursor.next = bottom.saturating_add(wanted.unwrap_or(if cursor.is_sized { 0 } else { usual_size.min(left) }));
    let top = cursor.align(alignment);
    if top > cursor.end {
        return cursor.overflow(&format!("the stack of {} bytes", top - bottom));
    }
    Ok(if cursor.is_sized { data_end..cursor.end - cursor.end % alignment } else { bottom..top })
}

impl Layout {
    /// None for a symbol that is undefined or was dropped. That of a thread's variable counts from the thread pointer.
    pub fn address(&self, inputs: &Inputs, symbol: u32) -> Option<u64> {
        self.address_of(inputs, inputs.resolved(symbol))
    }

    pub fn address_of(&self, inputs: &Inputs, symbol: &Symbol) -> Option<u64> {
        match symbol.value {
            Value::Undefined => None,
            Value::Absolute(address) => Some(address),
            Value::At(section, offset) => {
                let is_threads = inputs.sections[section as usize].kind == Kind::ThreadData;
                let origin = if is_threads { self.thread_base } else { 0 };
                Some(self.addresses[section as usize]?.wrapping_add(offset).wrapping_sub(origin))
            }
        }
    }
}
