//! Says how a debugger gets each value that a variable has, now that it is known which nodes have registers.
//!
//! A node that has been dropped or folded still tells how it was computed, so it is described by its operands. So is one
//! that has a register, for where that has been overwritten.

use super::emit::Emitted;
use crate::ir::lir::{Function, INCOMING, Kind, Value};
use crate::ir::variables::{CopyId, Maker, Name, Replaced, Term, TermId, Variables};
use crate::model::Model;
use rustc_hash::FxHashMap;
use tdl_tables::Op;

/// How many operations deep a value is described.
const MAX_DEPTH: u8 = 3;

struct Namer<'a> {
    function: &'a Function,
    emitted: &'a Emitted,
    model: &'a Model,
    out: &'a mut Variables,
    replaced: FxHashMap<u32, Vec<Replaced>>,
    passed_on: FxHashMap<u32, Vec<u32>>,
    copied: FxHashMap<u32, Vec<(CopyId, u32)>>,
    names: FxHashMap<Value, Name>,
    terms: FxHashMap<(Value, u8, u8), Option<TermId>>,
}

pub fn name_values(function: &mut Function, emitted: &Emitted, model: &Model) {
    let Some(mut out) = function.frame.variables.take() else { return };
    out.name_of_virtual = vec![None; emitted.virtuals.len()];
    let (mut replaced, mut passed_on) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, Vec<_>>::default());
    out.replaced.drain(..).for_each(|each| replaced.entry(each.nodes[0]).or_default().push(each));
    out.passed_on.drain(..).for_each(|[node, phi]| passed_on.entry(node).or_default().push(phi));
    let mut copied = FxHashMap::<_, Vec<_>>::default();
    out.copied.drain(..).for_each(|(node, copy, new)| copied.entry(node).or_default().push((copy, new)));
    let (names, terms) = Default::default();
    let mut namer = Namer { function, emitted, model, out: &mut out, replaced, passed_on, copied, names, terms };
    for index in 0..namer.out.terms.len() {
        if let Term::Node(node, bits) = namer.out.terms[index] {
            let term = namer.term(Value(node), bits, MAX_DEPTH);
            namer.out.terms[index] = term.map_or(Term::Unknown, |term| namer.out.terms[term as usize]);
        }
    }
    function.frame.variables = Some(out);
}

impl Namer<'_> {
    /// The low `bits` of a node as it was made.
    fn term(&mut self, value: Value, bits: u8, depth: u8) -> Option<TermId> {
        let mut value = value;
        loop {
            self.out.exact_bits.get(&value.0).is_none_or(|&exact| bits <= exact).then_some(())?;
            if self.function[value].kind != Kind::Alias {
                break;
            }
            value = self.function[value].operand(0);
        }
        if let Some(&known) = self.terms.get(&(value, bits, depth)) {
            return known;
        }
        let mut ways = Vec::from_iter(self.name(value).map(|name| self.out.add_term(Term::Held(name))));
        for (copy, node) in self.copied.get(&value.0).cloned().unwrap_or_default() {
            ways.extend(self.term(Value(node), bits, depth).map(|term| self.out.add_term(Term::InCopy(copy, term))));
        }
        ways.extend(self.computed(value, bits, depth));
        if let Some(depth) = depth.checked_sub(1) {
            for phi in self.passed_on.get(&value.0).cloned().unwrap_or_default() {
                ways.extend(self.term(Value(phi), bits, depth));
            }
            for replaced in self.replaced.get(&value.0).cloned().unwrap_or_default() {
                ways.extend(self.counted(replaced, bits, depth));
            }
        }
        let term = ways.into_iter().reduce(|first, second| self.out.add_term(Term::Either(first, second)));
        self.terms.insert((value, bits, depth), term);
        term
    }

    fn name(&mut self, value: Value) -> Option<Name> {
        let (node, register) = (&self.function[value], self.emitted.registers[value.index()]);
        let maker = match node.kind {
            Kind::Parameter(register) => Maker::Argument(register),
            _ if node.floats() => return None,
            _ => register.map(|_| Maker::Code)?,
        };
        let name = *self.names.entry(value).or_insert_with(|| self.out.add_name(maker, node.ty));
        register.into_iter().for_each(|register| self.out.name_of_virtual[register.index()] = Some(name));
        Some(name)
    }

    fn computed(&mut self, value: Value, bits: u8, depth: u8) -> Option<TermId> {
        let (function, word) = (self.function, self.model.word.bits);
        let node = function[value];
        let term = match node.kind {
            Kind::Constant(constant) => Term::Constant(constant),
            Kind::Symbol(symbol, offset) => Term::Symbol(symbol, offset),
            Kind::Slot(slot, offset) => Term::Slot { slot, offset, align: 1 },
            Kind::Parameter(register) if !node.ty.float && node.ty.bits <= word => Term::Passed(register),
            Kind::Memory(op, memory) if memory.invariant && !op.is_store() => {
                let (Kind::Slot(INCOMING, offset), bytes) =
                    (function[function.resolve(node.operand(0))].kind, op.access_bytes(node.ty))
                else {
                    return None;
                };
                (u32::from(bits) <= 8 * bytes).then_some(Term::Stacked { offset, bytes: bytes as u8 })?
            }
            Kind::Op(Op::Trunc | Op::Bitcast) => return self.term(node.operand(0), bits, depth),
            Kind::Op(op) if !node.ty.float && node.ty.bits <= word => return self.operation(op, value, bits, depth),
            _ => return None,
        };
        Some(self.out.add_term(term))
    }

    fn operation(&mut self, op: Op, value: Value, bits: u8, depth: u8) -> Option<TermId> {
        let (function, node) = (self.function, self.function[value]);
        let (&left, right) = (node.operands().first()?, node.operands().last().copied()?);
        let (whole, constant) = (function[left].ty.bits, function.constant(function.resolve(right)));
        let mask = constant.map(|mask| mask as u64 & node.ty.mask());
        let (op, width) = match (op, mask) {
            (Op::ZExt | Op::SExt, _) => (op, whole),
            (Op::SExt8, _) => (Op::SExt, 8),
            (Op::SExt16, _) => (Op::SExt, 16),
            (Op::And, Some(mask)) if mask != 0 && mask & mask.wrapping_add(1) == 0 => {
                (Op::ZExt, mask.count_ones() as u8)
            }
            (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor, _) => (op, bits),
            (Op::Shl, Some(by)) if by < whole.into() => (op, bits),
            (Op::LShr | Op::AShr, Some(by)) if by < whole.into() => (op, whole),
            (Op::Eq | Op::Ne | Op::Slt | Op::Sle | Op::Sgt | Op::Sge | Op::Ult | Op::Ule | Op::Ugt | Op::Uge, _) => {
                (op, whole)
            }
            _ => return None,
        };
        let extends = matches!(op, Op::ZExt | Op::SExt);
        if extends && bits <= width {
            return self.term(left, bits, depth);
        }
        let depth = depth.checked_sub(1).filter(|_| width <= self.model.word.bits)?;
        let first = self.term(left, width, depth)?;
        let second = if extends { first } else { self.term(right, width, depth)? };
        Some(self.out.add_term(Term::Op(op, width, [first, second])))
    }

    /// An old counter is its start, plus its step for each that the new one has made.
    fn counted(&mut self, Replaced { nodes, starts, steps }: Replaced, bits: u8, depth: u8) -> Option<TermId> {
        let width = self.function[Value(nodes[1])].ty.bits;
        (steps[1] != 0 && width.max(bits) <= self.model.word.bits).then_some(())?;
        let [counter, start] = [nodes[1], starts[1]].map(|node| self.term(Value(node), width, depth));
        let (old_start, mut term) = (self.term(Value(starts[0]), bits, depth)?, counter?);
        let [old_step, step] = steps.map(|step| self.out.add_term(Term::Constant(step)));
        for (op, width, operand) in
            [(Op::Sub, width, start?), (Op::SDiv, width, step), (Op::Mul, bits, old_step), (Op::Add, bits, old_start)]
        {
            term = self.out.add_term(Term::Op(op, width, [term, operand]));
        }
        Some(term)
    }
}
