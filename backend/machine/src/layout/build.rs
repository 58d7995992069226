//! Turns code into nodes: opens sequences, and puts prefixes before predicated instructions.

use super::nodes::{Flexible, Kind, Leaf, NONE, Node, Origin, Raw, indices, literal_operand, size_of_leaves};
use super::state::{Layout, Table};
use crate::code::SKIP;
use crate::encode::encoding_of;
use crate::forms::{may_jump, writes_program_counter};
use crate::{Code, Inst, Item, Label, LayoutError, Referent, SymbolId};
use smallvec::SmallVec;
use std::ops::Range;
use tdl_tables::{Body, OperandKind, RegSet, Role, Target};

/// A predicated instruction that waits for its prefix, with what is live after it and its source.
type Waiting = (Inst, RegSet, u32);

/// Adds a text of inline assembly.
type AddAssembly<'t> = &'t mut dyn FnMut(&[u8], &mut Layout) -> Result<(), LayoutError>;

impl<'a> Layout<'a> {
    pub fn add_code(&mut self, code: &'a Code, inline: AddAssembly) -> Result<(), LayoutError> {
        self.nodes.reserve(code.items.len() + 8);
        self.leaves.reserve(code.items.len() * 3 / 2 + 8);
        self.flexibles.reserve(code.items.len() / 3);
        self.is_quick = code.is_quick;
        self.tables.extend(code.tables.iter().map(|targets| Table::new(targets)));
        let mut run = Vec::new();
        for (position, item) in code.items.iter().enumerate() {
            if !run.is_empty() && !matches!(item, Item::Inst { inst, .. } if inst.predicate.is_some()) {
                self.add_run(&mut run)?;
            }
            match *item {
                Item::Label(label) => self.add_label(label),
                Item::Inst { ref inst, live, source } => {
                    self.origin = Origin { source, statement: NONE };
                    match inst.predicate {
                        Some(_) => self.open_predicated(inst, live, &mut run)?,
                        None => self.add_inst(inst, live)?,
                    }
                    if self.target[inst.instruction].result_delay > 0
                        && let Some(form) = self.forms.smallest(inst, live)
                    {
                        self.forms
                            .waits(&Leaf::new(*inst, form), &code.items[position + 1..])
                            .for_each(|nop| self.add_listed([nop]));
                    }
                }
                Item::Assembly { ref text, source } => {
                    let first = self.nodes.len();
                    (self.origin, self.verbatim) = (Origin { source, statement: NONE }, true);
                    inline(text, self)?;
                    self.verbatim = false;
                    // What follows may be reached in ways that we cannot see.
                    self.nodes[first..].iter_mut().for_each(|node| node.barrier = false);
                    if let Some(last) = self.nodes[first..].last_mut() {
                        last.glued = false;
                    }
                }
            }
        }
        self.add_run(&mut run)
    }

    #[inline]
    fn push(&mut self, kind: Kind, index: usize, size: u32, barrier: bool) {
        let (origin, verbatim) = (self.origin, self.verbatim);
        let glued = verbatim || kind == Kind::Label;
        self.nodes.push(Node { kind, index: index as u32, size, offset: 0, origin, glued, barrier, verbatim });
    }

    pub fn set_label_count(&mut self, count: u32) {
        self.labels.resize(count as usize, NONE);
    }

    pub fn add_label(&mut self, label: Label) {
        self.labels[label.0 as usize] = 0;
        self.push(Kind::Label, label.0 as usize, 0, false);
    }

    pub fn add_raw(&mut self, raw: Raw) {
        let size = match raw {
            Raw::Bytes(ref bytes) | Raw::Code(ref bytes) => bytes.len() as u32,
            Raw::Value { bytes, .. } => bytes.into(),
            Raw::Text(_, size) => size,
            Raw::Align { .. } | Raw::Pool => 0,
        };
        self.push(Kind::Raw, self.raws.len(), size, false);
        self.raws.push(raw);
    }

    /// Says which line of assembly the next nodes come from.
    pub fn start_statement(&mut self, source: u32, line: u32, text: String) {
        self.origin = Origin { source, statement: self.statements.len() as u32 };
        self.statements.push((line, text));
    }

    /// Adds an instruction that takes the first of these forms that reaches.
    pub fn add_listed(&mut self, candidates: impl IntoIterator<Item = Leaf>) {
        let listed = self.add_leaves(candidates);
        let first = self.leaves[listed.start as usize];
        let (size, barrier) = (first.form.bytes.into(), is_barrier(self.target, &first.inst));
        if first.literal == NONE && first.inst.reference.is_none_or(|it| matches!(it.to, Referent::Symbol(_))) {
            return self.push(Kind::Leaf, listed.start as usize, size, barrier);
        }
        let index = self.add_flexible(&first.inst, RegSet::EMPTY, listed.start..listed.start + 1);
        self.flexibles[index].listed = listed;
        self.push(Kind::Flexible, index, size, barrier);
    }

    pub(super) fn add_leaves(&mut self, leaves: impl IntoIterator<Item = Leaf>) -> Range<u32> {
        let start = self.leaves.len() as u32;
        for leaf in leaves {
            let literal = self.literal_number(&leaf).unwrap_or(NONE);
            self.leaves.push(Leaf { literal, ..leaf });
        }
        start..self.leaves.len() as u32
    }

    pub(super) fn add_flexible(&mut self, inst: &Inst, live: RegSet, leaves: Range<u32>) -> usize {
        let (inst, origin, size) = (*inst, self.origin, size_of_leaves(&self.leaves[indices(&leaves)]));
        self.flexibles.push(Flexible {
            inst,
            live,
            origin,
            offset: 0,
            size,
            variant: 0,
            leaves,
            listed: 0..0,
            fillers: 0..0,
            table: None,
        });
        self.flexibles.len() - 1
    }

    #[inline]
    fn add_inst(&mut self, inst: &Inst, live: RegSet) -> Result<(), LayoutError> {
        let form = self.forms.smallest(inst, live).ok_or_else(|| self.no_form(inst))?;
        let barrier = is_barrier(self.target, inst);
        let local = inst.reference.is_some_and(|reference| !matches!(reference.to, Referent::Symbol(_)));
        let delayed = self.target[inst.instruction].delay_slots > 0;
        if delayed && self.forms.slot_nop.is_none() {
            return Err(self.error(self.origin, "no no-op is available for a delay slot".into()));
        }
        if encoding_of(form).is_some() && form.table.is_none() && !delayed {
            if literal_operand(self.target, inst).is_some() {
                self.add_encoded(inst, live);
            } else if local {
                let leaves = self.add_leaves([Leaf::new(*inst, form)]);
                let index = self.add_flexible(inst, live, leaves);
                self.push(Kind::Flexible, index, form.bytes.into(), barrier);
            } else {
                self.push(Kind::Leaf, self.leaves.len(), form.bytes.into(), barrier);
                self.leaves.push(Leaf::new(*inst, form));
            }
            return Ok(());
        }
        let (_, mut variant) = self.variants(inst, live, 0).next().ok_or_else(|| self.no_form(inst))?;
        let mut fillers = 0..0;
        if delayed && encoding_of(form).is_some() && form.table.is_none() {
            let taken = self.take_fillers(&Leaf::new(*inst, form));
            variant = self.filled(variant, &taken);
            fillers = self.add_leaves(taken);
        }
        let leaves = self.add_leaves(variant.leaves);
        let index = self.add_flexible(inst, live, leaves);
        self.flexibles[index].fillers = fillers;
        self.flexibles[index].table = variant.table;
        self.push(Kind::Flexible, index, self.flexibles[index].size, barrier);
        if let (Some(_), Some(Referent::Table(table))) = (variant.table, inst.reference.map(|it| it.to)) {
            if std::mem::replace(&mut self.tables[table as usize].dispatch, index as u32) != NONE {
                return Err(self.error(self.origin, "two instructions dispatch through one jump table".into()));
            }
            self.glue_last();
            self.push(Kind::Table, table as usize, 0, true);
        }
        Ok(())
    }

    /// Adds an instruction that fits an encoded form, and may use only those.
    fn add_encoded(&mut self, inst: &Inst, live: RegSet) {
        let forms = self.forms;
        let fitting = forms
            .of(inst.instruction)
            .iter()
            .filter(|form| encoding_of(form).is_some() && forms.fits(form, inst, live));
        self.add_listed(fitting.map(|&form| Leaf::new(*inst, form)));
    }

    fn glue_last(&mut self) {
        if let Some(node) = self.nodes.last_mut() {
            node.glued = true;
        }
    }

    /// A prefix counts machine instructions, so a predicated sequence is opened for good.
    fn open_predicated(&self, inst: &Inst, live: RegSet, run: &mut Vec<Waiting>) -> Result<(), LayoutError> {
        let form = self.forms.smallest(inst, live).ok_or_else(|| self.no_form(inst))?;
        let Body::Sequence(steps) = form.body else {
            if !self.target[inst.instruction].predicable {
                let name = self.target[inst.instruction].name;
                return Err(self.error(self.origin, format!("the instruction `{name}` cannot be predicated")));
            }
            run.push((*inst, live, self.origin.source));
            return Ok(());
        };
        let mut opened = SmallVec::<[(Inst, RegSet); 4]>::new();
        self.forms.each_step(steps, inst, live, |step, live| {
            opened.push((*step, live));
            Some(())
        });
        opened.iter().rev().try_for_each(|(step, live)| self.open_predicated(step, *live, run))
    }

    fn add_run(&mut self, run: &mut Vec<Waiting>) -> Result<(), LayoutError> {
        let mut rest = &run[..];
        while let Some(&(_, live, source)) = rest.first() {
            self.origin = Origin { source, statement: NONE };
            let Some((prefix, count)) = longest_prefix(self.target, self.forms, rest) else {
                return Err(self.error(self.origin, "no prefix can predicate this instruction".into()));
            };
            self.add_inst(&prefix, live)?;
            for (inst, live, source) in &rest[..count] {
                self.glue_last();
                self.origin.source = *source;
                self.add_encoded(inst, *live);
            }
            rest = &rest[count..];
        }
        run.clear();
        Ok(())
    }

    #[cold]
    fn no_form(&self, inst: &Inst) -> LayoutError {
        let instruction = &self.target[inst.instruction];
        let operands = instruction.operands.iter().enumerate().map(|(index, operand)| match operand.kind {
            OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_) => {
                self.target.registers.get(inst.operands[index] as usize).map_or("?", |it| it.name).to_string()
            }
            _ if inst.reference.is_some_and(|it| usize::from(it.operand) == index) => {
                format!("an address{:+}", inst.operands[index])
            }
            _ => inst.operands[index].to_string(),
        });
        let operands = operands.collect::<Vec<_>>().join(", ");
        let reason =
            if self.forms.smallest(inst, RegSet::EMPTY).is_some() { " without destroying a live value" } else { "" };
        self.error(self.origin, format!("no form of `{}` takes the operands ({operands}){reason}", instruction.name))
    }

    pub(super) fn check_labels(&self, symbols: &[(Label, SymbolId)]) -> Result<(), LayoutError> {
        let missing = |label: Label| label != SKIP && self.labels.get(label.0 as usize).is_none_or(|&it| it == NONE);
        let stray = self.flexibles.iter().find(|flexible| match flexible.inst.reference.map(|it| it.to) {
            Some(Referent::Label(label)) => missing(label),
            Some(Referent::Table(table)) => {
                let table = &self.tables[table as usize];
                table.dispatch == NONE || table.targets.iter().any(|&label| missing(label))
            }
            _ => false,
        });
        if stray.is_some() || symbols.iter().any(|&(label, _)| missing(label)) {
            let origin = stray.map_or(self.origin, |flexible| flexible.origin);
            return Err(self.error(origin, "a label or jump table is referred to but has no place in the code".into()));
        }
        Ok(())
    }
}

/// The prefix that covers the most of a run's first instructions, and how many those are.
fn longest_prefix(target: &Target, forms: &crate::Forms, run: &[Waiting]) -> Option<(Inst, usize)> {
    let first = run.first()?.0.predicate?;
    let candidates = target.prefixes.iter().filter_map(|prefix| {
        let covered = run.get(..prefix.covers.len())?;
        let condition = if *prefix.covers.first()? { first } else { target[first].inverse };
        let agrees = covered.iter().zip(prefix.covers).enumerate().all(|(index, ((inst, ..), &same))| {
            inst.predicate == Some(if same { condition } else { target[condition].inverse })
                && (index + 1 == covered.len() || !may_jump(target, inst))
        });
        let mut inst = Inst::new(prefix.instruction);
        let operand = target[prefix.instruction].operands.iter().position(|it| it.kind == OperandKind::Condition)?;
        inst.operands[operand] = condition.0.into();
        (agrees && forms.smallest(&inst, RegSet::ALL).is_some()).then_some((inst, covered.len()))
    });
    candidates.max_by_key(|&(_, count)| count)
}

#[inline]
pub(super) fn is_barrier(target: &Target, inst: &Inst) -> bool {
    let instruction = &target[inst.instruction];
    inst.predicate.is_none()
        && match instruction.role {
            Role::Jump { .. } | Role::TailCall { .. } | Role::JumpIndirect { .. } | Role::Return => true,
            Role::Dispatch { .. } => true,
            Role::Group(group) => group.returns,
            _ => writes_program_counter(target, inst),
        }
}
