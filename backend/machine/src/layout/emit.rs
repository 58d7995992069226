//! Writes a finished layout as bytes and, from the same forms, as text.

use super::listing::Lister;
use super::nodes::{Flexible, Kind, Leaf, NONE, Node, Origin, Raw, indices, literal_operand};
use super::state::{Layout, Pool};
use super::tables::entry_value;
use crate::code::{AGAIN, Inst, Reference, SKIP};
use crate::encode::{code_modifier, encode, field_offset, fits_bytes, immediate_at, origin_of, write_number};
use crate::forms::{held_addend, relocation_for};
use crate::print::{Name, Printed, Text};
use crate::{Block, Difference, Fixup, FixupTarget, Label, LaidOut, LayoutError, Mapping, Output, Referent, SymbolId};
use smallvec::SmallVec;
use tdl_tables::{ModifierId, OperandKind, RelocationId, Role, TableBase, TableFormat};

struct Emitter<'a> {
    layout: &'a Layout<'a>,
    out: LaidOut,
    /// The text of the code, if it is wanted, and of the out-of-line tables.
    text: Option<Text>,
    table_text: Text,
    /// The offset of each out-of-line table.
    table_offsets: Vec<u32>,
    /// The offsets of all that the linker may shrink, in order.
    shrinking: Vec<u32>,
    distance_origins: rustc_hash::FxHashMap<u32, (u32, i64)>,
    origin: Origin,
    traced: bool,
    lister: Option<Lister>,
}

pub(crate) fn emit(layout: &Layout, output: Output, symbols: &[(Label, SymbolId)]) -> Result<LaidOut, LayoutError> {
    let mut out = LaidOut { labels: layout.labels.clone(), label_symbols: symbols.to_vec(), ..LaidOut::default() };
    out.processor = (layout.forms.subtarget.cpu, layout.forms.subtarget.features);
    out.code.bytes.reserve(layout.size as usize + 16);
    out.code.alignment = if layout.executable { layout.forms.code_alignment } else { 1 };
    let text = (output != Output::Object).then(Text::default);
    let printed_labels = if text.is_some() { referenced_labels(layout, symbols) } else { Vec::new() };
    let (table_offsets, shrinking) = (out_of_line_offsets(layout), shrinking_offsets(layout));
    let (table_text, origin, traced) = (Text::default(), layout.origin, output == Output::Traced);
    let lister = layout.lists.then(|| Lister::new(layout));
    let distance_origins = layout.distance_origins();
    let mut emitter =
        Emitter { distance_origins, lister, layout, out, text, table_text, table_offsets, shrinking, origin, traced };
    let mut pools = layout.pools.placed.iter().peekable();
    for (index, node) in layout.nodes.iter().enumerate() {
        debug_assert_eq!(emitter.here(), node.offset);
        let relocations = emitter.out.code.relocations.len();
        emitter.lister.iter_mut().for_each(|lister| lister.start(node, emitter.text.as_ref()));
        emitter.node(node, &printed_labels)?;
        emitter.lister.iter_mut().for_each(|lister| lister.finish(layout, node, emitter.text.as_ref()));
        if let Some(pool) = pools.next_if(|pool| pool.after == index + 1) {
            emitter.pool(pool)?;
        }
        if emitter.out.code.relocations.len() > relocations {
            emitter.out.sources.push((node.offset, node.origin.source));
        }
    }
    let Emitter { mut out, text, table_text, lister, .. } = emitter;
    out.listing = lister.map(|lister| Box::new(lister.listing));
    out.text = text.map(|text| Box::new([text, table_text]));
    Ok(out)
}

fn referenced_labels(layout: &Layout, symbols: &[(Label, SymbolId)]) -> Vec<bool> {
    let mut referenced = vec![false; layout.labels.len()];
    let printed = layout.flexibles.iter().filter(|flexible| flexible.origin.statement == NONE);
    let operands = printed.filter_map(|flexible| match flexible.inst.reference?.to {
        Referent::Label(label) => Some(label),
        _ => None,
    });
    let entries = layout.tables.iter().filter(|table| table.dispatch != NONE).flat_map(|table| table.targets).copied();
    for label in operands.chain(entries).chain(symbols.iter().map(|entry| entry.0)) {
        referenced[label.0 as usize] = true;
    }
    referenced
}

fn table_alignment(format: TableFormat) -> u32 {
    u32::from(format.align.max(format.entry_bytes)).next_power_of_two()
}

/// In the order in which the dispatches come, which is the order of writing.
fn out_of_line_offsets(layout: &Layout) -> Vec<u32> {
    let (mut offsets, mut size) = (vec![NONE; layout.tables.len()], 0u32);
    for node in layout.nodes.iter().take_while(|_| !layout.tables.is_empty()).filter(|node| node.kind == Kind::Table) {
        let table = &layout.tables[node.index as usize];
        if let Some(format) = layout.format_of(table).filter(|format| !format.inline) {
            offsets[node.index as usize] = size.next_multiple_of(table_alignment(format));
            size = offsets[node.index as usize] + table.targets.len() as u32 * u32::from(format.entry_bytes);
        }
    }
    offsets
}

fn shrinking_offsets(layout: &Layout) -> Vec<u32> {
    if layout.relaxation.is_none() {
        return Vec::new();
    }
    let mut offsets = Vec::new();
    for node in &layout.nodes {
        let index = node.index as usize;
        let leaves = match node.kind {
            Kind::Leaf => &layout.leaves[index..=index],
            Kind::Flexible => &layout.leaves[indices(&layout.flexibles[index].leaves)],
            _ => &[],
        };
        let mut here = node.offset;
        for leaf in leaves {
            let relaxable = |id: RelocationId| layout.target[id].relaxable && !leaf.is_pinned;
            if relocation_of(layout, leaf).is_some_and(relaxable) && layout.destination(leaf, 0, None).is_none() {
                offsets.push(here);
            }
            here += u32::from(leaf.form.bytes);
        }
        let alignment = match (node.kind, layout.raws.get(index)) {
            (Kind::Raw, Some(&Raw::Align { alignment, fill: None, exact: false, .. })) => alignment,
            (Kind::Table, _) => {
                layout.format_of(&layout.tables[index]).filter(|it| it.inline).map_or(1, |it| it.align.into())
            }
            _ => 1,
        };
        offsets.extend(layout.linker_aligns(alignment).then_some(node.offset));
    }
    let pools = layout.pools.placed.iter().filter(|pool| layout.linker_aligns(pool.alignment));
    offsets.extend(pools.map(|pool| {
        let last = &layout.nodes[pool.after - 1];
        last.offset + last.size + pool.jump.map_or(0, |jump| layout.bytes_with_slots(&jump))
    }));
    offsets.sort_unstable();
    offsets
}

#[inline]
fn relocation_of(layout: &Layout, leaf: &Leaf) -> Option<RelocationId> {
    let reference = leaf.inst.reference.filter(|_| leaf.literal == NONE)?;
    relocation_for(layout.target, immediate_at(layout.target, leaf.form, reference.operand)?, reference)
}

impl Emitter<'_> {
    #[inline]
    fn here(&self) -> u32 {
        self.out.code.bytes.len() as u32
    }

    #[inline]
    fn map(&mut self, mapping: Mapping) {
        if self.out.mappings.last().is_none_or(|last| last.1 != mapping) {
            self.out.mappings.push((self.here(), mapping));
        }
    }

    fn error(&self, message: &str) -> LayoutError {
        self.layout.error(self.origin, message.into())
    }

    /// Whether the linker may change the distance between two offsets.
    fn may_shrink(&self, one: u32, other: u32) -> bool {
        let first = self.shrinking.partition_point(|&offset| offset < one.min(other));
        self.shrinking.get(first).is_some_and(|&offset| offset < one.max(other))
    }

    fn place(&self, referent: Referent) -> FixupTarget {
        match referent {
            Referent::Symbol(symbol) => FixupTarget::Symbol(symbol),
            Referent::Label(label) => FixupTarget::Code(self.layout.labels[label.0 as usize]),
            Referent::Table(table) => match self.table_offsets[table as usize] {
                NONE => FixupTarget::Code(self.layout.tables[table as usize].offset),
                offset => FixupTarget::Tables(offset),
            },
        }
    }

    #[inline]
    fn node(&mut self, node: &Node, printed_labels: &[bool]) -> Result<(), LayoutError> {
        let (layout, index) = (self.layout, node.index as usize);
        self.origin = node.origin;
        match node.kind {
            Kind::Label => {
                if let Some(text) = self.text.as_mut().filter(|_| printed_labels[index]) {
                    text.label(Name::Label("", node.index));
                }
                Ok(())
            }
            Kind::Leaf => self.leaf(&layout.leaves[index], 0, None, !node.verbatim),
            Kind::Flexible => self.flexible(&layout.flexibles[index], node.verbatim),
            Kind::Table => self.table(index),
            Kind::Raw => self.raw(&layout.raws[index], node.size),
        }
    }

    fn flexible(&mut self, flexible: &Flexible, verbatim: bool) -> Result<(), LayoutError> {
        let (leaves, end) = (&self.layout.leaves[indices(&flexible.leaves)], flexible.offset + flexible.size);
        if let Some(text) = &mut self.text
            && leaves.iter().any(|leaf| leaf.inst.reference.is_some_and(|it| it.to == Referent::Label(AGAIN)))
        {
            text.label(Name::Label("a", end));
        }
        for leaf in leaves {
            // The pools are ours, so a literal load is printed by us even in inline assembly.
            self.leaf(leaf, end, flexible.table, !verbatim || leaf.literal != NONE)?;
        }
        if let Some(text) = &mut self.text
            && leaves.iter().any(|leaf| leaf.inst.reference.is_some_and(|it| it.to == Referent::Label(SKIP)))
        {
            text.label(Name::Label("s", end));
        }
        Ok(())
    }

    /// `end` is the offset that `SKIP` stands for.
    #[inline]
    fn leaf(&mut self, leaf: &Leaf, end: u32, table: Option<TableFormat>, print: bool) -> Result<(), LayoutError> {
        let (target, inst) = (self.layout.target, &leaf.inst);
        self.map(Mapping::Code);
        if let Some(lister) = &mut self.lister {
            lister.inst(self.out.code.bytes.len() as u32, inst, self.text.as_ref());
        }
        let mut resolved = SmallVec::<[_; 2]>::new();
        if inst.reference.is_some() || leaf.literal != NONE {
            resolved.extend(self.resolve(leaf, end, table)?);
        }
        if inst.second.is_some() {
            resolved.extend(self.resolve(
                &Leaf { inst: Inst { reference: inst.second, ..*inst }, ..*leaf },
                end,
                table,
            )?);
        }
        encode(target, leaf.form, inst, &resolved, &mut self.out.code.bytes);
        self.out.cycles += self.layout.forms.subtarget.cycles(inst.instruction);
        if let Role::Multiple(multiple) = target[inst.instruction].role {
            self.out.cycles += inst.operands[usize::from(multiple.list)].count_ones();
        }
        if let Some(text) = self.text.as_mut().filter(|_| print) {
            let named = |it: Reference| Printed {
                operand: it.operand,
                name: if it.to == Referent::Label(SKIP) { Name::Label("s", end) } else { name_of(it.to) },
                addend: inst.operands[usize::from(it.operand)],
                modifier: it.modifier,
            };
            let printed = match literal_operand(target, inst) {
                Some(operand) => {
                    Some(Printed { operand, name: Name::Label("c", leaf.entry), addend: 0, modifier: None })
                }
                None if let Some(it) = inst.reference.filter(|it| it.to == Referent::Label(AGAIN)) => {
                    Some(Printed { operand: it.operand, name: Name::Label("a", end), addend: 0, modifier: None })
                }
                None => inst.reference.map(named),
            };
            if self.traced {
                let (source, instruction, bytes) = (self.origin.source, inst.instruction, leaf.form.bytes);
                crate::Trace { source, instruction, bytes }.write(target, text);
            }
            text.instruction(
                target,
                leaf.form,
                inst,
                &SmallVec::<[_; 2]>::from_iter(printed.into_iter().chain(inst.second.map(named))),
            );
            if leaf.entry != NONE && self.distance_origins.contains_key(&leaf.entry) {
                text.label(Name::Label("p", leaf.entry));
            }
        }
        Ok(())
    }

    /// Works out what a leaf's fields hold for its reference, and adds its relocations.
    fn resolve(&mut self, leaf: &Leaf, end: u32, table: Option<TableFormat>) -> Result<Option<(u8, i64)>, LayoutError> {
        let (layout, here) = (self.layout, self.here());
        let target = layout.target;
        let local = layout.destination(leaf, end, table);
        let Some(operand) = local.map(|it| it.0).or(leaf.inst.reference.map(|it| it.operand)) else { return Ok(None) };
        let Some(immediate) = immediate_at(target, leaf.form, operand) else {
            return self.unencoded(leaf, operand);
        };
        // An instruction that rounds its own address needs the function aligned as much.
        let rounding = immediate.pc_relative.map_or(1, |pc| pc.align.into());
        self.out.code.alignment = self.out.code.alignment.max(rounding);
        let (place, addend, relocation) = match (local, leaf.inst.reference) {
            (Some((_, destination)), _) if !self.may_shrink(here, destination as u32) => {
                return Ok(immediate.encode(destination - origin_of(immediate, here)).map(|field| (operand, field)));
            }
            (Some((_, destination)), _) => {
                let bare = immediate.relocations.iter().copied().find(|&id| target[id].modifier.is_none());
                (FixupTarget::Code(destination as u32), 0, bare)
            }
            (None, Some(it)) => {
                (self.place(it.to), leaf.inst.operands[usize::from(operand)], relocation_of(layout, leaf))
            }
            (None, None) => return Ok(None),
        };
        let Some(relocation) = relocation else { return self.unencoded(leaf, operand) };
        let addend = addend.wrapping_sub(immediate.pc_relative.map_or(0, |pc| pc.bias.into()));
        let is_datum = target[relocation].application.at_field;
        let whole = [(if is_datum { field_offset(target, leaf.form, operand) as u8 } else { 0 }, relocation)];
        for &(distance, part) in Some(target[relocation].parts).filter(|parts| !parts.is_empty()).unwrap_or(&whole) {
            let completes = distance > 0 && target[part].completes.is_some();
            let (place, addend) = if completes { (FixupTarget::Code(here), 0) } else { (place, addend) };
            let fixup = Fixup { offset: here + u32::from(distance), relocation: part, place, addend, data_bytes: 0 };
            self.out.code.relocations.push(fixup);
            if let Some(relaxation) =
                layout.relaxation.filter(|_| local.is_none() && target[relocation].relaxable && !leaf.is_pinned)
            {
                self.out.code.relocations.push(Fixup {
                    relocation: relaxation.marker,
                    place: FixupTarget::Nothing,
                    addend: 0,
                    ..fixup
                });
            }
        }
        Ok(Some((operand, held_addend(target, relocation, addend))))
    }

    /// Only an inline table's place goes without saying.
    fn unencoded(&self, leaf: &Leaf, operand: u8) -> Result<Option<(u8, i64)>, LayoutError> {
        let instruction = &self.layout.target[leaf.inst.instruction];
        match instruction.operands[usize::from(operand)].kind {
            OperandKind::Table => Ok(None),
            _ => Err(self.error(&format!("`{}` has no relocation for this address", instruction.name))),
        }
    }

    fn mark(&mut self, relocation: RelocationId, addend: i64) {
        let offset = self.here();
        self.out.code.relocations.push(Fixup {
            offset,
            relocation,
            place: FixupTarget::Nothing,
            addend,
            data_bytes: 0,
        });
    }

    /// Pads with instructions, which the linker trims if it keeps this alignment.
    fn pad_code(&mut self, alignment: u32, bytes: u32) {
        let (layout, odd) = (self.layout, bytes % self.layout.forms.code_alignment);
        self.out.code.bytes.resize((self.here() + odd) as usize, 0);
        if let Some(relaxation) = layout.relaxation.filter(|_| bytes > odd && layout.linker_aligns(alignment)) {
            self.mark(relaxation.align, (bytes - odd).into());
        }
        layout.forms.write_nops(bytes - odd, &mut self.out.code.bytes);
    }

    /// Aligns data, or the code after it.
    fn align(&mut self, alignment: u32) {
        let (bytes, by_linker) = (self.layout.padding(self.here(), alignment), self.layout.linker_aligns(alignment));
        self.out.code.alignment = self.out.code.alignment.max(alignment);
        if by_linker {
            self.pad_code(alignment, bytes);
        } else {
            self.out.code.bytes.resize((self.here() + bytes) as usize, 0);
        }
        // Inline assembly that we could not read may have left any offset.
        if let Some(text) = self.text.as_mut().filter(|_| bytes > 0 || alignment > self.layout.forms.code_alignment) {
            text.push("\t.p2align\t").number(alignment.ilog2().into()).push(if by_linker { "\n" } else { ", 0\n" });
        }
    }

    fn pool(&mut self, pool: &Pool) -> Result<(), LayoutError> {
        let (pools, target) = (&self.layout.pools, self.layout.target);
        if let Some(mut jump) = pool.jump {
            jump.inst.operands[0] = 0;
            for leaf in [jump].into_iter().chain(self.layout.forms.empty_slots(&jump.inst)) {
                self.leaf(&leaf, pool.end, None, true)?;
            }
        }
        self.map(Mapping::Data);
        self.align(pool.alignment);
        let mut numbers: Vec<u32> = pool.entries.clone().collect();
        numbers.sort_by_key(|&number| pools.entries[number as usize].offset);
        for number in numbers {
            let entry = &pools.entries[number as usize];
            let (literal, gap) = (pools.literals[entry.literal as usize], entry.offset - self.here());
            self.out.code.bytes.resize(entry.offset as usize, 0);
            let origin = self.distance_origins.get(&number).copied();
            if let Some(text) = &mut self.text {
                if gap > 0 {
                    text.push("\t.zero\t").number(gap.into()).push("\n");
                }
                text.label(Name::Label("c", number));
                match literal.address {
                    Some((to, modifier)) if let Some((_, bias)) = origin => {
                        text.datum(literal.bytes).address(
                            target,
                            name_of(to),
                            literal.value.wrapping_sub(bias),
                            modifier,
                        );
                        // A modifier with a spelling makes its symbol count from the place by itself.
                        match modifier.is_some_and(|modifier| target[modifier] != "{}") {
                            true => text
                                .push("-(")
                                .name(Name::Label("p", number))
                                .push("-")
                                .name(Name::Label("c", number))
                                .push(")"),
                            false => text.push("-").name(Name::Label("p", number)),
                        }
                    }
                    Some((to, modifier)) => {
                        text.datum(literal.bytes).address(target, name_of(to), literal.value, modifier)
                    }
                    None if literal.bytes > 8 => text.push("\t.octa\t").number(literal.value),
                    None => text.datum(literal.bytes).number(literal.value),
                }
                .push("\n");
            }
            let addend = literal
                .value
                .wrapping_add(origin.map_or(0, |(end, bias)| i64::from(entry.offset) - i64::from(end) - bias));
            match literal.address {
                Some((to, modifier)) => self.address(false, self.place(to), addend, modifier, literal.bytes)?,
                None => write_number(target, literal.value, literal.bytes, &mut self.out.code.bytes),
            }
        }
        self.align(if self.layout.executable { self.layout.forms.code_alignment } else { 1 });
        if let Some(text) = self.text.as_mut().filter(|_| pool.jump.is_some()) {
            text.label(Name::Label("s", pool.end));
        }
        Ok(())
    }

    fn block(&mut self, out_of_line: bool) -> &mut Block {
        if out_of_line { &mut self.out.tables } else { &mut self.out.code }
    }

    fn address(
        &mut self,
        out_of_line: bool,
        place: FixupTarget,
        addend: i64,
        modifier: Option<ModifierId>,
        bytes: u8,
    ) -> Result<(), LayoutError> {
        let target = self.layout.target;
        let relocation = match modifier {
            None => target.elf.absolute.iter().find(|entry| entry.0 == bytes).map(|entry| entry.1),
            Some(modifier) => super::pools::data_relocation(target, modifier),
        };
        let relocation =
            relocation.ok_or_else(|| self.error("the target has no relocation for this address in data"))?;
        let block = self.block(out_of_line);
        block.relocations.push(Fixup {
            offset: block.bytes.len() as u32,
            relocation,
            place,
            addend,
            data_bytes: bytes,
        });
        block.bytes.resize(block.bytes.len() + usize::from(bytes), 0);
        Ok(())
    }

    fn difference(&mut self, out_of_line: bool, plus: FixupTarget, minus: FixupTarget, addend: i64, bytes: u8) {
        let block = self.block(out_of_line);
        block.differences.push(Difference { offset: block.bytes.len() as u32, plus, minus, addend, bytes });
        block.bytes.resize(block.bytes.len() + usize::from(bytes), 0);
    }

    fn table(&mut self, index: usize) -> Result<(), LayoutError> {
        let (layout, table) = (self.layout, &self.layout.tables[index]);
        let Some(format) = layout.format_of(table) else { return Ok(()) };
        let (out_of_line, bytes, bias) = (!format.inline, format.entry_bytes, i64::from(format.bias));
        if let Some(text) = self.text.as_mut().filter(|_| format.base == TableBase::End) {
            text.label(Name::Label("e", index as u32));
        }
        if out_of_line {
            self.out.tables.alignment = self.out.tables.alignment.max(table_alignment(format));
            self.out.tables.bytes.resize(self.table_offsets[index] as usize, 0);
        } else {
            self.map(Mapping::Data);
            self.align(format.align.max(1).into());
        }
        self.print_table(index, format);
        let start = self.place(Referent::Table(index as u32));
        for &label in table.targets {
            let destination = layout.entry_destination(table, label);
            let place = FixupTarget::Code(destination);
            match table.base(format) {
                Some(base) if !self.may_shrink(base, destination) => {
                    let value = entry_value(format, base, destination)
                        .ok_or_else(|| self.error("a table's entry does not reach"))?;
                    write_number(layout.target, value, bytes, &mut self.block(out_of_line).bytes);
                }
                Some(base) => self.difference(out_of_line, place, FixupTarget::Code(base), -bias, bytes),
                None if format.base == TableBase::Table => self.difference(out_of_line, place, start, -bias, bytes),
                None => {
                    self.address(out_of_line, place, self.absolute_addend(format), code_modifier(layout.target), bytes)?
                }
            }
        }
        self.align(layout.forms.code_alignment);
        for &stub in &table.stubs {
            if let Some(text) = &mut self.text {
                text.label(Name::Label("j", stub as u32));
            }
            self.flexible(&layout.flexibles[stub], false)?;
        }
        Ok(())
    }

    fn absolute_addend(&self, format: TableFormat) -> i64 {
        -i64::from(format.bias) | i64::from(self.layout.target.elf.code_address_bits)
    }

    fn print_table(&mut self, index: usize, format: TableFormat) {
        let (table, absolute_addend) = (&self.layout.tables[index], self.absolute_addend(format));
        let (target, Some(code)) = (self.layout.target, &mut self.text) else { return };
        let text = if format.inline {
            code
        } else {
            self.table_text.push("\t.p2align\t").number(table_alignment(format).ilog2().into()).push(", 0\n")
        };
        text.label(Name::Label("t", index as u32));
        let base = Name::Label(if format.base == TableBase::End { "e" } else { "t" }, index as u32);
        for label in table.targets {
            let name =
                table.stub_for.get(label).map_or(Name::Label("", label.0), |&stub| Name::Label("j", stub as u32));
            text.datum(format.entry_bytes).push(if format.shift > 0 { "(" } else { "" });
            match format.base {
                TableBase::Absolute => text.address(target, name, absolute_addend, code_modifier(target)),
                _ => text.name(name).push("-").name(base).addend(-i64::from(format.bias)),
            };
            if format.shift > 0 {
                text.push(")/").number(1 << format.shift);
            }
            text.push("\n");
        }
    }

    fn raw(&mut self, raw: &Raw, size: u32) -> Result<(), LayoutError> {
        match *raw {
            Raw::Bytes(ref bytes) | Raw::Code(ref bytes) if size > 0 => {
                self.map(if matches!(raw, Raw::Code(_)) { Mapping::Code } else { Mapping::Data });
                self.out.code.bytes.extend_from_slice(bytes);
            }
            Raw::Bytes(_) | Raw::Code(_) | Raw::Pool => {}
            Raw::Text(ref line, _) => {
                self.out.code.bytes.resize((self.here() + size) as usize, 0);
                self.text.iter_mut().for_each(|text| text.bytes.extend_from_slice(line));
            }
            Raw::Align { alignment, fill, exact, .. } => {
                self.out.code.alignment = self.out.code.alignment.max(alignment);
                if fill.is_some() || !self.layout.executable {
                    self.out.code.bytes.resize((self.here() + size) as usize, fill.unwrap_or(0));
                } else {
                    self.pad_code(if exact { 1 } else { alignment }, size);
                }
            }
            Raw::Value { plus, minus, addend, divisor, modifier, bytes } => {
                self.map(Mapping::Data);
                match (self.place(plus), minus.map(|minus| self.place(minus))) {
                    (FixupTarget::Code(plus), Some(FixupTarget::Code(minus))) if !self.may_shrink(plus, minus) => {
                        let value = (i64::from(plus) - i64::from(minus)).wrapping_add(addend).wrapping_div(divisor);
                        if !fits_bytes(value, bytes) {
                            return Err(self.error("the value does not fit"));
                        }
                        write_number(self.layout.target, value, bytes, &mut self.out.code.bytes);
                    }
                    _ if divisor != 1 => return Err(self.error("only a distance that is known here can be divided")),
                    (plus, Some(minus)) => self.difference(false, plus, minus, addend, bytes),
                    (plus, None) => self.address(false, plus, addend, modifier, bytes)?,
                }
            }
        }
        Ok(())
    }
}

fn name_of(referent: Referent) -> Name {
    match referent {
        Referent::Symbol(symbol) => Name::Symbol(symbol),
        Referent::Label(label) => Name::Label("", label.0),
        Referent::Table(table) => Name::Label("t", table),
    }
}
