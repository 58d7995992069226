//! The accesses of a block, and which runs of them can become one.

use crate::ir::lir::{Access, Base, Block, Function, Kind, Memory, Uses, Value};
use crate::model::{Builder, Model};
use smallvec::SmallVec;
use tdl_tables::{Op, Signature, Type};

/// No access is moved past more than this many others.
const REACH: usize = 48;

/// Indices into [`Merger::accesses`], in the order of their addresses.
pub type Run = SmallVec<[usize; 8]>;

pub struct Merger<'a> {
    pub build: Builder<'a>,
    pub uses: &'a Uses,
    /// Those of the block in order, each with the number of barriers before it.
    pub accesses: Vec<(Access, u32)>,
    /// For each node of the block that has one, its index there.
    indices: Vec<u32>,
    /// Nodes that have been dealt with. Of these, stores are to leave the block.
    pub done: Vec<bool>,
    additions: Vec<(Value, bool, Value)>,
    pub has_changed: bool,
}

impl<'a> Merger<'a> {
    pub fn new(function: &'a mut Function, uses: &'a Uses, model: &'a Model) -> Merger<'a> {
        let (indices, done) = (vec![u32::MAX; function.nodes.len()], vec![false; function.nodes.len()]);
        let build = Builder { native_only: true, ..Builder::new(function, model) };
        Merger { build, uses, accesses: Vec::new(), indices, done, additions: Vec::new(), has_changed: false }
    }

    /// Whether the block has anything to merge.
    pub fn enter(&mut self, block: Block) -> bool {
        let (function, mut barriers) = (&*self.build.function, 0);
        self.build.block = block;
        self.accesses.clear();
        for &value in &function[block].nodes {
            match function.access(value) {
                Some(access) if !access.memory.volatile => {
                    self.indices[value.index()] = self.accesses.len() as u32;
                    self.accesses.push((access, barriers));
                }
                _ => {
                    barriers +=
                        u32::from(!matches!(function[value].kind, Kind::Op(_) | Kind::Lanes(_) | Kind::Result(_)))
                }
            }
        }
        self.accesses.len() > 1
    }

    pub fn leave(&mut self, block: Block) {
        if self.additions.is_empty() {
            return;
        }
        let function = &mut *self.build.function;
        function.insert(std::mem::take(&mut self.additions));
        let mut nodes = std::mem::take(&mut function[block].nodes);
        nodes.retain(|&node| function[node].ty != Type::NONE || self.done.get(node.index()) != Some(&true));
        function[block].nodes = nodes;
        self.has_changed = true;
    }

    /// Puts the nodes that `make` builds before a node of the block.
    pub fn before<T>(&mut self, anchor: Value, make: impl FnOnce(&mut Builder) -> T) -> T {
        let (block, length) = (self.build.block, self.build.function[self.build.block].nodes.len());
        self.build.source = self.build.function[anchor].source;
        let result = make(&mut self.build);
        self.additions.extend(self.build.function[block].nodes.drain(length..).map(|new| (anchor, false, new)));
        result
    }

    pub fn at(&self, index: usize) -> &Access {
        &self.accesses[index].0
    }

    /// The index of an integer load of this block that has only one use.
    pub fn lone_load(&self, value: Value) -> Option<usize> {
        let index = *self.indices.get(value.index())? as usize;
        let (access, _) = self.accesses.get(index)?;
        (access.node == value && !access.ty.float && self.uses.of(value) == 1).then_some(index)
    }

    /// Whether an access can move down to another's place, given that those of `with` go there too.
    pub fn can_sink(&self, index: usize, to: usize, with: &[usize]) -> bool {
        let mut passed = (index + 1..to).filter(|other| !with.contains(other));
        to - index <= REACH
            && self.accesses[index].1 == self.accesses[to].1
            && !passed.any(|other| self.at(index).conflicts_with(self.at(other)))
    }

    /// Sorts accesses so that neighbours follow each other.
    pub fn key(&self, index: usize) -> (u32, Base, i64, usize) {
        (self.accesses[index].1, self.at(index).base, self.at(index).offset, index)
    }

    /// The runs at the start of some sorted accesses that can each become one, the widest first.
    pub fn runs(&self, sorted: impl Iterator<Item = usize>) -> SmallVec<[Run; 3]> {
        let (mut runs, mut run) = (SmallVec::new(), Run::new());
        for index in sorted {
            if run.last().is_some_and(|&last| !self.at(last).is_just_below(self.at(index))) {
                break;
            }
            run.push(index);
            if self.bytes(&run) > self.build.model.word.bytes() {
                break;
            }
            if run.len() > 1 && self.can_join(&run) {
                runs.insert(0, run.clone());
            }
        }
        runs
    }

    pub fn can_join(&self, run: &[usize]) -> bool {
        let (bytes, last) = (self.bytes(run), last(run));
        bytes.is_power_of_two()
            && run.windows(2).all(|pair| self.at(pair[0]).is_just_below(self.at(pair[1])))
            && run.iter().all(|&index| self.can_sink(index, last, run))
            && (self.build.model.tuning.misaligned_access || 1 << self.memory(run).align_log2 >= bytes)
    }

    pub fn bytes(&self, run: &[usize]) -> u32 {
        run.iter().map(|&index| self.at(index).bytes()).sum()
    }

    /// What holds of a whole run. Any access nearby of the same base may vouch for its alignment.
    pub fn memory(&self, run: &[usize]) -> Memory {
        let (lowest, barriers) = self.accesses[run[0]];
        let near = self.accesses.iter().skip(run[0].saturating_sub(REACH)).take(2 * REACH);
        let vouched = near.filter(|other| other.1 == barriers && other.0.base == lowest.base).map(|(other, _)| {
            other.memory.align_log2.min(other.offset.wrapping_sub(lowest.offset).trailing_zeros() as u8)
        });
        let invariant = run.iter().all(|&index| self.at(index).memory.invariant);
        Memory { align_log2: vouched.max().unwrap_or(0), invariant, ..Memory::default() }
    }

    /// The operation that loads so many bytes without a sign, or stores them, if the target has it for this type.
    pub fn operation(&self, is_store: bool, bytes: u32, ty: Type) -> Option<Op> {
        let (load, store) = match bytes {
            _ if bytes == ty.bytes() => (Op::Load, Op::Store),
            1 => (Op::LoadU8, Op::Store8),
            2 => (Op::LoadU16, Op::Store16),
            4 => (Op::LoadU32, Op::Store32),
            _ => return None,
        };
        let op = if is_store { store } else { load };
        self.build.model.offset_cost(op, ty, 0).filter(|_| bytes <= ty.bytes()).map(|_| op)
    }

    /// The narrowest type in a register that has so many bytes.
    pub fn type_for(&self, bytes: u32) -> Type {
        let types = [Type::I8, Type::I16, Type::I32].into_iter();
        types
            .filter(|ty| ty.bytes() >= bytes)
            .find(|&ty| self.build.model.has_class(ty))
            .unwrap_or(self.build.model.word)
    }

    pub fn access_cost(&self, Access { op, ty, base, offset, .. }: Access) -> u32 {
        let model = self.build.model;
        let cost = match base {
            Base::Value(_) => model.offset_cost(op, ty, offset),
            Base::Slot(_) if model.stack_access_registers(op, ty).is_empty() => None,
            _ => model.offset_cost(op, ty, 0),
        };
        cost.unwrap_or(2 * model.plain_cost())
    }

    /// What one access in the place of a run saves.
    pub fn saving(&self, run: &[usize], op: Op, ty: Type) -> i64 {
        let before: u32 = run.iter().map(|&index| self.access_cost(*self.at(index))).sum();
        i64::from(before) - i64::from(self.access_cost(Access { op, ty, ..*self.at(run[0]) }))
    }

    pub fn address(&self, index: usize) -> Value {
        *self.build.function[self.at(index).node].operands().last().expect("it has an address")
    }

    /// Makes one load of a run.
    pub fn load(&mut self, run: &[usize], op: Op, ty: Type) -> Value {
        let (address, memory) = (self.address(run[0]), self.memory(run));
        self.before(self.at(last(run)).node, |build| build.load(op, ty, address, memory))
    }

    /// How many bytes of the joined value are less significant than those of each access.
    pub fn significances(&self, run: &[usize]) -> impl Iterator<Item = u32> {
        run.iter().map(move |&index| {
            let below = self.at(index).offset.wrapping_sub(self.at(run[0]).offset) as u32;
            if self.build.model.target.big_endian { self.bytes(run) - below - self.at(index).bytes() } else { below }
        })
    }

    /// How a run lies in a value of a type, given the byte of it at which each access starts.
    pub fn arrangement(&self, run: &[usize], starts: &[u32], ty: Type) -> Option<Arrangement> {
        let (bytes, lowest, model) = (self.bytes(run), *starts.iter().min()?, self.build.model);
        let pairs = || self.significances(run).zip(starts);
        if pairs().all(|(significance, &start)| start == lowest + significance) {
            return Some(Arrangement { reversed: false, shift: 8 * i64::from(lowest) });
        }
        let is_reversed = bytes as usize == run.len()
            && pairs().all(|(significance, &start)| start + significance == lowest + bytes - 1)
            && model.is_native(Signature { op: Op::ByteSwap, result: ty, operand: ty });
        let above = ty.bytes().checked_sub(bytes + lowest).filter(|_| is_reversed)?;
        Some(Arrangement { reversed: true, shift: 8 * i64::from(above) })
    }
}

/// The access of a run that comes last in the block.
pub fn last(run: &[usize]) -> usize {
    *run.iter().max().expect("a run is not empty")
}

#[derive(Clone, Copy)]
pub struct Arrangement {
    pub reversed: bool,
    /// The bits below the run; or, if it is reversed, above it.
    pub shift: i64,
}

impl Arrangement {
    pub fn cost(self, model: &Model, ty: Type) -> u32 {
        let swap = || model.operation_cost(Signature { op: Op::ByteSwap, result: ty, operand: ty });
        (if self.reversed { swap() } else { 0 })
            + if self.shift == 0 { 0 } else { model.cost_with_constant(Op::LShr, ty, self.shift) }
    }

    /// From the value to what memory holds, with `Op::LShr`; or back, with `Op::Shl`.
    pub fn apply(self, build: &mut Builder, value: Value, shift: Op) -> Value {
        if !self.reversed {
            return build.with_constant(shift, value, self.shift);
        }
        let swapped = build.op(Op::ByteSwap, build.ty(value), &[value]);
        build.with_constant(Op::LShr, swapped, self.shift)
    }
}
