//! Orders the operations of a block so that few values are live at once, and accesses that can pair stand together.
//!
//! Between calls and the like, each store and each value that is needed later keeps its turn. What it needs is computed
//! just before it, the operand that takes most registers first. The new order is kept if it has less pressure.
//!
//! ```text
//! a = load p; b = load p+4; c = load p+8; x = (x + c ^ b) * a
//! c = load p+8; x += c; b = load p+4; x ^= b; a = load p; x *= a
//! ```

use crate::ir::lir::{Access, Base, Function, Kind, Uses, Value};
use crate::ir::{Analyses, Kept};
use crate::model::{Model, members};
use smallvec::SmallVec;

/// A set of the nodes of a stretch, which is therefore no longer than this has bits.
type Set = u64;
const MOST: usize = Set::BITS as usize;

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    // The scheduler then minds the pressure.
    if model.pipeline.is_some() {
        return Kept::All;
    }
    let (graph, uses) = analyses.uses(function);
    let mut stretch = Stretch { slots: vec![u32::MAX; function.nodes.len()], ..Stretch::default() };
    for &block in &graph.order {
        let mut nodes = std::mem::take(&mut function[block].nodes);
        let is_free = |&value: &Value| match function[value].kind {
            Kind::Result(_) => matches!(function[function[value].operand(0)].kind, Kind::Op(_)),
            kind => matches!(kind, Kind::Op(_) | Kind::Lanes(_) | Kind::Memory(..)),
        };
        for mut rest in nodes.split_mut(|value| !is_free(value)) {
            while rest.len() > 2 {
                let parts_results = rest.get(MOST).is_some_and(|&next| matches!(function[next].kind, Kind::Result(_)));
                let part;
                (part, rest) = rest.split_at_mut(rest.len().min(MOST - usize::from(parts_results)));
                stretch.read(function, uses, model, part);
                stretch.reorder(part);
            }
        }
        function[block].nodes = nodes;
    }
    Kept::All
}

/// A node of the stretch or, after those, a value from before it.
#[derive(Clone, Copy, Default)]
struct Item {
    value: Value,
    operands: Set,
    /// Accesses that must come before it.
    follows: Set,
    users: Set,
    /// The uses that have not been seen in the stretch.
    other_uses: u32,
    /// The registers that it takes to compute.
    need: u32,
    /// The access that it may become one instruction with.
    partner: Option<usize>,
    /// The access that takes it as an offset.
    folds_into: Option<usize>,
    is_root: bool,
    is_second_result: bool,
}

#[derive(Default)]
struct Stretch {
    items: Vec<Item>,
    /// For each value, its index among the items, if it is one.
    slots: Vec<u32>,
    length: usize,
    order: Vec<usize>,
    placed: Set,
}

impl Stretch {
    fn read(&mut self, function: &Function, uses: &Uses, model: &Model, nodes: &[Value]) {
        self.items.drain(..).for_each(|item| self.slots[item.value.index()] = u32::MAX);
        self.length = nodes.len();
        for &value in nodes {
            self.add(value, uses.of(value));
        }
        let mut accesses: SmallVec<[(usize, Access); 16]> = SmallVec::new();
        for (index, &value) in nodes.iter().enumerate() {
            let mut needs: SmallVec<[u32; 4]> = SmallVec::new();
            for &operand in function[value].operands().iter().filter(|&&operand| !function[operand].floats()) {
                // A value from another block may be needed again round a loop.
                let is_foreign = function[operand].block != function[value].block;
                let slot = self.add(operand, uses.of(operand) + u32::from(is_foreign));
                self.items[slot].users |= 1 << index;
                self.items[slot].other_uses -= 1;
                if slot < self.length {
                    self.items[index].operands |= 1 << slot;
                    needs.push(self.items[slot].need);
                }
            }
            needs.sort_unstable();
            let need = needs.iter().rev().zip(0..).map(|(need, held)| need + held).max();
            self.items[index].need = need.unwrap_or(1);
            self.items[index].is_second_result = matches!(function[value].kind, Kind::Result(_));
            if let Some(access) = function.access(value) {
                let conflicts = accesses.iter().filter(|earlier| earlier.1.conflicts_with(&access));
                self.items[index].follows = conflicts.fold(0, |set, earlier| set | 1 << earlier.0);
                self.items[index].is_root = access.op.is_store() || access.memory.volatile;
                accesses.push((index, access));
                let address = function[value].operands()[function[value].operands().len() - 1];
                let is_offset = matches!(access.base, Base::Value(base) if base != address) && uses.of(address) == 1;
                if let Some(item) =
                    self.items[..self.length].get_mut(self.slots[address.index()] as usize).filter(|_| is_offset)
                {
                    item.folds_into = Some(index);
                }
            }
        }
        accesses.retain(|entry| !entry.1.memory.volatile);
        accesses.sort_unstable_by_key(|(_, access)| (access.op, access.base, access.offset));
        for pair in accesses.windows(2) {
            let [(first, low), (second, high)] = [pair[0], pair[1]];
            let offset = if matches!(low.base, Base::Value(_)) { low.offset } else { 0 };
            let is_pair = (low.op, low.ty) == (high.op, high.ty) && low.is_just_below(&high);
            if is_pair && self.items[first].partner.is_none() && model.pair_pays(low.op, low.ty, offset) {
                (self.items[first].partner, self.items[second].partner) = (Some(second), Some(first));
            }
        }
    }

    fn add(&mut self, value: Value, other_uses: u32) -> usize {
        if self.slots[value.index()] == u32::MAX {
            self.slots[value.index()] = self.items.len() as u32;
            self.items.push(Item { value, other_uses, ..Item::default() });
        }
        self.slots[value.index()] as usize
    }

    fn reorder(&mut self, nodes: &mut [Value]) {
        self.order.clear();
        self.placed = 0;
        for index in 0..self.length {
            let item = self.items[index];
            if item.is_root || item.users == 0 {
                self.place_with_partner(index);
            }
        }
        (0..self.length).for_each(|index| self.place(index));
        if !self.order.is_sorted() && self.cost(self.order.iter().copied()) < self.cost(0..self.length) {
            nodes.iter_mut().zip(&self.order).for_each(|(node, &index)| *node = self.items[index].value);
        }
    }

    fn place_with_partner(&mut self, index: usize) {
        let partner = self.items[index].partner.filter(|_| self.placed >> index & 1 == 0);
        if let Some(partner) = partner.filter(|_| self.items[index].is_root) {
            [index, partner].into_iter().for_each(|store| self.place_operands(store));
        }
        self.place(index);
        if let Some(partner) = partner
            && (self.items[partner].operands | self.items[partner].follows) & !self.placed == 0
        {
            self.place(partner);
        }
    }

    fn place_operands(&mut self, index: usize) {
        let neediest = |stretch: &Stretch| {
            let left = members(stretch.items[index].operands & !stretch.placed);
            left.min_by_key(|&operand| std::cmp::Reverse(stretch.items[operand].need))
        };
        while let Some(operand) = neediest(self) {
            self.place_with_partner(operand);
        }
    }

    fn place(&mut self, index: usize) {
        self.place_operands(index);
        members(self.items[index].follows & !self.placed).for_each(|earlier| self.place(earlier));
        if self.placed >> index & 1 == 0 {
            let results = 1 + usize::from(self.items.get(index + 1).is_some_and(|next| next.is_second_result));
            for result in index..index + results {
                self.placed |= 1 << result;
                self.order.push(result);
            }
        }
    }

    /// The most values that are live at once, less two for each pair that stands together.
    fn cost(&self, order: impl Iterator<Item = usize>) -> i32 {
        let mut position = [0; MOST];
        order.enumerate().for_each(|(at, index)| position[index] = at);
        for (index, item) in self.items[..self.length].iter().enumerate() {
            position[index] = position[item.folds_into.unwrap_or(index)];
        }
        let (mut changes, mut pairs) = ([0i32; MOST + 1], 0);
        for (index, item) in self.items.iter().enumerate() {
            let start = if index < self.length { position[index] } else { 0 };
            let last_use = members(item.users).map(|user| position[user]).max().unwrap_or(start);
            changes[start] += 1;
            changes[if item.other_uses > 0 { self.length } else { last_use }] -= 1;
            pairs += i32::from(item.partner.is_some_and(|partner| position[partner] == start + 1));
        }
        let live = changes[..self.length].iter().scan(0, |live, change| Some((*live += change, *live).1));
        live.max().unwrap_or(0) - 2 * pairs
    }
}
