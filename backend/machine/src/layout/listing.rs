//! Notes each label, instruction and transfer of control as it is written, if a [`Listing`] is wanted.

use super::build::is_barrier;
use super::nodes::{Kind, Node};
use super::state::Layout;
use crate::print::Text;
use crate::{Inst, Label, Listed, Listing, Step};

pub(super) struct Lister {
    pub listing: Listing,
    source: u32,
    /// Inline assembly is one step, whatever it holds.
    in_assembly: bool,
}

impl Lister {
    pub fn new(layout: &Layout) -> Lister {
        let tables = layout.tables.iter().map(|table| table.targets.to_vec()).collect();
        let steps = Vec::with_capacity(layout.nodes.len() * 5 / 4);
        Lister { listing: Listing { steps, tables }, source: 0, in_assembly: false }
    }

    fn push(&mut self, offset: u32, what: Listed, text: Option<&Text>) {
        let text = text.map_or(0, |text| text.bytes.len());
        self.listing.steps.push(Step { offset, source: self.source, what, text });
    }

    pub fn start(&mut self, node: &Node, text: Option<&Text>) {
        let continues = self.in_assembly && self.source == node.origin.source;
        (self.source, self.in_assembly) = (node.origin.source, node.verbatim);
        match node.kind {
            _ if node.verbatim && continues => {}
            _ if node.verbatim => self.push(node.offset, Listed::Assembly, text),
            Kind::Label => self.push(node.offset, Listed::Label(Label(node.index)), text),
            _ => {}
        }
    }

    pub fn inst(&mut self, offset: u32, inst: &Inst, text: Option<&Text>) {
        if !self.in_assembly {
            self.push(offset, Listed::Inst(*inst), text);
        }
    }

    pub fn finish(&mut self, layout: &Layout, node: &Node, text: Option<&Text>) {
        let inst = match node.kind {
            _ if node.verbatim => return,
            Kind::Leaf => layout.leaves[node.index as usize].inst,
            Kind::Flexible => layout.flexibles[node.index as usize].inst,
            _ => return,
        };
        let ends = is_barrier(layout.target, &Inst { predicate: None, ..inst });
        let described = &layout.target[inst.instruction];
        if ends || described.effects.jumps || described.routine.is_some() {
            self.push(node.offset + node.size, Listed::Transfer { inst, ends }, text);
        }
    }
}
