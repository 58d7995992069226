//! A linked program: what memory holds at reset, where to start, and what everything is called.

use crate::inputs::{Inputs, Kind, Result, Value, shown};
use crate::place::{Layout, first_in_data};
use std::fmt::Write;
use std::ops::Range;
use tdl_tables::Target;
use tdlc_machine::{Binding, SymbolKind};

#[derive(Clone, Debug)]
pub struct Image {
    pub target: &'static Target,
    /// With the bits that the target sets in a function's address.
    pub entry: u64,
    /// All the memory that the program may touch, as it is at reset, by address. Data that start-up code copies is
    /// found in the segment of the code, and its own segment is empty.
    pub segments: Vec<Segment>,
    /// By address.
    pub symbols: Vec<ImageSymbol>,
    pub warnings: Vec<String>,
    pub(crate) sections: Vec<ImageSection>,
    pub(crate) code: Range<u64>,
    pub(crate) data: Range<u64>,
    pub(crate) data_load: u64,
    pub(crate) data_end: u64,
    heap: Option<Range<u64>>,
    pub(crate) stack: Range<u64>,
    pub(crate) elf_flags: u32,
    pub(crate) attributes: Vec<u8>,
    /// The size and the description of each section that nothing uses.
    unused: Vec<(u64, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub address: u64,
    pub size: u64,
    /// Its start; the rest is zero.
    pub bytes: Vec<u8>,
    pub writable: bool,
    pub executable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ImageSymbol {
    pub name: Box<[u8]>,
    /// A function's has the target's bits set. That of a thread's variable counts from the thread pointer.
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    pub binding: Binding,
    /// An index into the image's sections; none for a fixed address.
    pub(crate) section: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct ImageSection {
    pub name: Box<[u8]>,
    pub kind: Kind,
    pub range: Range<u64>,
    pub alignment: u64,
    /// Only of debug information; the others' are in the segments.
    pub bytes: Vec<u8>,
    /// Where each input section went, and its description.
    parts: Vec<(Range<u64>, String)>,
}

pub(crate) fn build(inputs: Inputs, layout: Layout, warnings: Vec<String>) -> Result<Image> {
    let Layout { code, data, data_load, data_end, stack, .. } = &layout;
    let first_in_data = first_in_data(inputs.target);
    let load = |kind, address: u64| if kind < first_in_data { address } else { address - data.start + data_load };
    let has_data = !data.is_empty();
    let mut stored = vec![0; (if has_data { load(Kind::Data, data.end) } else { code.end } - code.start) as usize];
    let described = |index: usize| {
        let section = &inputs.sections[index];
        format!("{} ({})", shown(&section.name), inputs.files[section.file as usize])
    };
    let (mut sections, mut homes) = (Vec::new(), vec![None; inputs.sections.len()]);
    for output in &layout.outputs {
        let (kind, range, mut parts) = (output.kind, output.range.clone(), Vec::new());
        let mut bytes = vec![0; if kind == Kind::Debug { range.end as usize } else { 0 }];
        for member in output.members.iter().map(|&member| member as usize) {
            let (section, address) = (&inputs.sections[member], layout.addresses[member].unwrap_or(0));
            if !section.bytes.is_empty() {
                let (to, at) = match kind {
                    Kind::Debug => (&mut bytes, address),
                    _ => (&mut stored, load(kind, address) - code.start),
                };
                to[at as usize..][..section.bytes.len()].copy_from_slice(&section.bytes);
            }
            homes[member] = Some(sections.len() as u32);
            parts.extend((section.size > 0).then(|| (address..address + section.size, described(member))));
        }
        sections.push(ImageSection {
            name: output.name.clone(),
            kind,
            range,
            alignment: output.alignment,
            bytes,
            parts,
        });
    }

    let in_place = *data_load == data.start && has_data;
    let variables = if in_place { stored.split_off((data_load - code.start) as usize) } else { Vec::new() };
    if in_place && inputs.target.code_memory.is_some() {
        stored.truncate((code.end - code.start) as usize);
    }
    let segment = |range: Range<u64>, bytes, writable: bool| Segment {
        address: range.start,
        size: range.end - range.start,
        bytes,
        writable,
        executable: !writable,
    };
    let mut segments = vec![segment(code.start..code.start + stored.len() as u64, stored, false)];
    if stack.start == *data_end {
        segments.push(segment(data.start..stack.end, variables, true));
    } else {
        segments.extend([segment(data.start..*data_end, variables, true), segment(stack.clone(), Vec::new(), true)]);
    }
    segments.retain(|segment| segment.size > 0);
    segments.sort_by_key(|segment| segment.address);

    let mut symbols = Vec::new();
    for (index, symbol) in (0..).zip(&inputs.symbols) {
        let is_shown = symbol.binding != Binding::Private && std::ptr::eq(inputs.resolved(index), symbol);
        if let Some(address) = layout.address(&inputs, index).filter(|_| is_shown) {
            let section = if let Value::At(section, _) = symbol.value { homes[section as usize] } else { None };
            let (name, size, kind, binding) = (symbol.name.clone(), symbol.size, symbol.kind, symbol.binding);
            symbols.push(ImageSymbol { name, address, size, kind, binding, section });
        }
    }
    symbols.sort_by_key(|symbol| symbol.address);
    let unused = inputs.sections.iter().enumerate().filter(|&(index, section)| {
        !matches!(section.kind, Kind::Dropped | Kind::Frames | Kind::UnwindIndex)
            && section.size > 0
            && layout.addresses[index].is_none()
    });
    let mut image = Image {
        unused: unused.map(|(index, section)| (section.size, described(index))).collect(),
        target: inputs.target,
        warnings,
        entry: 0,
        segments,
        symbols,
        sections,
        code: layout.code,
        data: layout.data,
        data_load: layout.data_load,
        data_end: layout.data_end,
        heap: layout.heap,
        stack: layout.stack,
        elf_flags: inputs.elf_flags,
        attributes: inputs.attributes,
    };
    image.entry = image.address_of(&inputs.options.entry).unwrap_or(0);
    Ok(image)
}

impl Image {
    /// The value of a symbol that is not local, such as `__stack_top` or `__tdlc_host`.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        let mut shared = self.symbols.iter().filter(|symbol| symbol.binding != Binding::Local);
        shared.find(|symbol| *symbol.name == *name.as_bytes()).map(|symbol| symbol.address)
    }

    /// Where everything went, and what was dropped.
    pub fn map(&self) -> String {
        let digits = usize::from(self.target.word_bits).div_ceil(4).max(7);
        let mut out = format!("{:digits$}  {:>8}  Section, input, symbol\n", "Address", "Size");
        let mut line = |address: u64, size: u64, depth: usize, text: &str| {
            let _ = writeln!(out, "{address:0digits$x}  {size:8}  {:depth$}{text}", "");
        };
        let marks = self.target.elf.mapping_symbols.map_or(vec![], |(code, data)| vec![code, data]);
        let is_mark = |it: &ImageSymbol| marks.iter().any(|mark| it.name.starts_with(mark.as_bytes()));
        let mut members = vec![Vec::new(); self.sections.len()];
        for symbol in self.symbols.iter().filter(|symbol| !is_mark(symbol)) {
            symbol.section.into_iter().for_each(|section| members[section as usize].push(symbol));
        }
        for (section, members) in self.sections.iter().zip(members).filter(|it| it.0.kind != Kind::Debug) {
            let Range { start, end } = section.range;
            let mut title = shown(&section.name);
            if matches!(section.kind, Kind::Data | Kind::ThreadData) && self.data_load != self.data.start {
                title += &format!(", copied from {:#x}", start - self.data.start + self.data_load);
            }
            line(start, end - start, 0, &title);
            let place = |symbol: &ImageSymbol| match symbol.kind {
                _ if section.kind == Kind::ThreadData => symbol.address.wrapping_add(start),
                SymbolKind::Function => symbol.address & !u64::from(self.target.elf.code_address_bits),
                _ => symbol.address,
            };
            let mut members = members.into_iter().peekable();
            for (range, description) in &section.parts {
                line(range.start, range.end - range.start, 2, description);
                while let Some(symbol) = members.next_if(|symbol| place(symbol) < range.end || range.end == end) {
                    line(place(symbol), symbol.size, 4, &shown(&symbol.name));
                }
            }
        }
        if let Some(heap) = &self.heap {
            line(heap.start, heap.end - heap.start, 0, "the heap");
        }
        line(self.stack.start, self.stack.end - self.stack.start, 0, "the stack");
        out += "\nFixed addresses\n";
        for symbol in self.symbols.iter().filter(|symbol| symbol.section.is_none()) {
            let _ = writeln!(out, "{:0digits$x}  {:8}  {}", symbol.address, "", shown(&symbol.name));
        }
        if !self.unused.is_empty() {
            out += "\nDropped as unused\n";
        }
        for (size, description) in &self.unused {
            let _ = writeln!(out, "{:digits$}  {size:8}  {description}", "");
        }
        out
    }
}
