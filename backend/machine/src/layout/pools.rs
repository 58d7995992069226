//! Works out every offset for the present sizes, placing literal pools on the way.
//!
//! Literals gather in a pending pool, which is put off for as long as all its loads would still reach: the later it
//! comes, the more loads share its entries. When it can wait no more, the scan goes back to the last place where
//! control does not run on, since a pool there costs no jump. If there was none, a load or two may take a longer form
//! to reach the next such place; failing that, the pool goes at the last moment with a jump round it. Each stretch
//! is scanned only a few times, so the work is linear.
//!
//! Here a load reaches 1000 bytes ahead. At 1004 the first load would lose its literal, so the scan goes back to the
//! return, and the pool there serves both loads of A. The load of B starts the next pool.
//!
//! ```text
//!      0  load A                      0  load A
//!    300  load A                    300  load A
//!    600  return             =>     600  return
//!    900  load B                    604  pool: A
//!   1004  ...                       904  load B
//! ```

use super::nodes::{Kind, Leaf, NONE, Raw, indices, literal_operand};
use super::state::{Entry, Layout, Literal, MAX_BYTES, Pool, Pools};
use crate::LayoutError;
use crate::encode::{immediate_at, origin_of};
use rustc_hash::FxHashMap;
use tdl_tables::{ModifierId, OperandKind, Relocation, RelocationId, Target};

/// How many nodes ahead to look for a place that needs no jump.
const LOOKAHEAD: usize = 2048;
/// Nearly all pools have at most this many bytes.
const SMALL_POOL: u32 = 256;

/// The relocation for an address with a modifier in data: one that no instruction takes.
pub(super) fn data_relocation(target: &Target, modifier: ModifierId) -> Option<RelocationId> {
    (0..target.relocations.len()).map(|index| RelocationId(index as u8)).find(|id| {
        target[*id].modifier == Some(modifier) && !target.immediates.iter().any(|it| it.relocations.contains(id))
    })
}

fn counts_from_place(relocation: &Relocation) -> bool {
    relocation.application.origin.is_none() && relocation.value.is_some_and(|value| crate::mentions(&value, 1))
}

/// A moment of the scan.
#[derive(Clone, Copy)]
struct Scan {
    node: usize,
    offset: u32,
    /// The pending pool's entries, its size and alignment, and the last offset at which it can start.
    first_entry: u32,
    end_entry: u32,
    bytes: u32,
    alignment: u32,
    limit: i64,
}

impl Scan {
    fn new(node: usize, offset: u32, entries: u32) -> Scan {
        Scan { node, offset, first_entry: entries, end_entry: entries, bytes: 0, alignment: 1, limit: i64::MAX }
    }
}

impl Layout<'_> {
    #[inline]
    pub(super) fn literal_number(&mut self, leaf: &Leaf) -> Option<u32> {
        let (target, inst) = (self.target, &leaf.inst);
        let operand = literal_operand(target, inst).filter(|_| !leaf.in_place)?;
        let OperandKind::Literal(ty) = target[inst.instruction].operands[usize::from(operand)].kind else {
            return None;
        };
        let needed = immediate_at(target, leaf.form, operand).map_or(1, |immediate| immediate.multiple_of);
        let natural = ty.bytes().min(target.word().bytes()).next_power_of_two();
        let modifier = inst.reference.filter(|it| it.operand == operand && !self.verbatim).and_then(|it| it.modifier);
        let relocation = modifier.and_then(|modifier| data_relocation(target, modifier));
        let literal = Literal {
            distance: relocation.filter(|&id| counts_from_place(&target[id])).map(|_| self.pools.literals.len()),
            value: ty.wrap(inst.operands[usize::from(operand)]),
            address: inst.reference.filter(|it| it.operand == operand).map(|it| (it.to, it.modifier)),
            bytes: ty.bytes() as u8,
            alignment: natural.max(needed).max(target[inst.instruction].alignment.into()),
        };
        let Pools { literals, numbers, .. } = &mut self.pools;
        Some(*numbers.entry(literal).or_insert_with(|| {
            literals.push(literal);
            literals.len() as u32 - 1
        }))
    }

    /// For each entry that is a distance: the end of its load, and how far beyond that the program counter reads in the
    /// next instruction, which is to add it.
    pub(super) fn distance_origins(&self) -> FxHashMap<u32, (u32, i64)> {
        let mut origins = FxHashMap::default();
        for flexible in self.flexibles.iter().take_while(|_| !self.pools.literals.is_empty()) {
            let mut end = flexible.offset;
            for leaf in &self.leaves[indices(&flexible.leaves)] {
                end += u32::from(leaf.form.bytes);
                if self.pools.literals.get(leaf.literal as usize).is_some_and(|it| it.distance.is_some()) {
                    let reach = literal_operand(self.target, &leaf.inst)
                        .and_then(|it| immediate_at(self.target, leaf.form, it));
                    origins
                        .insert(leaf.entry, (end, reach.and_then(|it| it.pc_relative).map_or(0, |pc| pc.bias.into())));
                }
            }
        }
        origins
    }

    pub(super) fn link_literal_uses(&mut self) {
        if self.pools.literals.is_empty() {
            return;
        }
        self.pools.next_uses = vec![(NONE, 0); self.flexibles.len()];
        let (mut next, mut to_end) = (vec![(NONE, 0u32); self.pools.literals.len()], 0u32);
        for node in self.nodes.iter().rev() {
            to_end = to_end.saturating_add(node.size);
            if node.kind == Kind::Flexible
                && let Some(leaf) = self.leaves[indices(&self.flexibles[node.index as usize].leaves)].first()
                && let Some(next) = next.get_mut(leaf.literal as usize)
            {
                self.pools.next_uses[node.index as usize] = (next.0, to_end - next.1);
                *next = (node.index, to_end);
            }
        }
    }

    pub(super) fn place(&mut self) -> Result<(), LayoutError> {
        let pools = &mut self.pools;
        pools.entries.clear();
        pools.placed.clear();
        pools.users.clear();
        pools.latest.clear();
        pools.latest.resize(pools.literals.len(), NONE);
        let mut scan = Scan::new(0, 0, 0);
        // The last moments at which the pending pool was empty, could be placed, and could be placed without a jump.
        let (mut empty, mut possible, mut free) = (scan, None, None);
        // The size of a jump round the pending pool, and the size of the pool that this was found for.
        let mut jump = (0, NONE);
        while scan.node < self.nodes.len() {
            if scan.bytes == 0 {
                self.pass_plain(&mut scan, MAX_BYTES.into());
                empty = scan;
            } else if jump.1 == scan.bytes {
                let room = scan.limit.min(MAX_BYTES.into()) - i64::from(jump.0) - 2 * i64::from(scan.alignment);
                possible = if self.pass_plain(&mut scan, room) { Some(scan) } else { possible };
            }
            self.step(&mut scan)?;
            if scan.bytes == 0 {
                continue;
            }
            let node = self.nodes[scan.node - 1];
            let last = scan.node == self.nodes.len()
                || node.kind == Kind::Raw && matches!(self.raws[node.index as usize], Raw::Pool);
            if node.glued && !last {
                continue;
            }
            if jump.1 != scan.bytes {
                let own = || self.jump_round(&scan).map_or(MAX_BYTES, |leaf| self.bytes_with_slots(&leaf));
                let is_small = scan.bytes.max(scan.alignment) <= SMALL_POOL;
                let common = *self.forms.jump_round_small_pools.get_or_init(|| self.jump_round_small_pools());
                jump = (common.filter(|_| is_small).unwrap_or_else(own), scan.bytes);
            }
            let start = scan.offset + if node.barrier || last { 0 } else { jump.0 };
            let mut with_jump = false;
            if i64::from(start + self.padding(start, scan.alignment)) <= scan.limit {
                if !last {
                    *(if node.barrier { &mut free } else { &mut possible }) = Some(scan);
                    continue;
                }
            } else if let Some(free) = free {
                scan = free;
            } else if self
                .widen_loads(&scan, if possible.is_some() { jump.0 + self.forms.code_alignment } else { NONE })
            {
                scan = empty;
            } else {
                scan = possible.ok_or_else(|| self.out_of_range(self.pools.users[0] as usize))?;
                with_jump = true;
            }
            self.close_pool(&mut scan, with_jump);
            (possible, free) = (None, None);
        }
        self.size = scan.offset;
        Ok(())
    }

    /// Passes the instructions, up to an offset, that bear on no pool, as most do not. Says whether there were any.
    #[inline]
    fn pass_plain(&mut self, scan: &mut Scan, until: i64) -> bool {
        let (first, last) = (scan.node, self.nodes.len() - 1);
        for node in &mut self.nodes[first..last] {
            if node.kind != Kind::Leaf || node.glued || node.barrier || i64::from(scan.offset + node.size) > until {
                break;
            }
            (node.offset, scan.offset, scan.node) = (scan.offset, scan.offset + node.size, scan.node + 1);
        }
        scan.node > first
    }

    /// Gives the next node its offset and size.
    #[inline]
    fn step(&mut self, scan: &mut Scan) -> Result<(), LayoutError> {
        let node = &self.nodes[scan.node];
        let (index, offset) = (node.index as usize, scan.offset);
        let size = match node.kind {
            Kind::Leaf => node.size,
            Kind::Label => {
                self.labels[index] = offset;
                0
            }
            Kind::Flexible => {
                self.flexibles[index].offset = offset;
                if !self.pools.literals.is_empty() {
                    self.find_entries(index, scan);
                }
                self.flexibles[index].size
            }
            Kind::Table => self.place_table(index, offset),
            Kind::Raw => match self.raws[index] {
                Raw::Align { alignment, fill, most, exact: is_exact } => {
                    let exact = offset.next_multiple_of(alignment) - offset;
                    if exact > most {
                        0
                    } else if fill.is_some() || is_exact {
                        exact
                    } else {
                        self.padding(offset, alignment)
                    }
                }
                _ => node.size,
            },
        };
        let node = &mut self.nodes[scan.node];
        (node.offset, node.size) = (offset, size);
        (scan.node, scan.offset) = (scan.node + 1, offset.saturating_add(size));
        if scan.offset > MAX_BYTES {
            let origin = node.origin;
            return Err(self.error(origin, "the code is larger than a gigabyte".into()));
        }
        Ok(())
    }

    /// Gives each literal load of a flexible an entry: in an earlier pool if that pays, and in the pending one if not.
    fn find_entries(&mut self, index: usize, scan: &mut Scan) {
        let flexible = &self.flexibles[index];
        if !flexible.listed.is_empty() && self.leaves[flexible.listed.start as usize].literal != NONE {
            let variant = self.variant_reaching_back(index, scan).unwrap_or(flexible.variant);
            self.use_listed(index, variant);
        }
        let mut next = scan.offset;
        for number in indices(&self.flexibles[index].leaves) {
            let (leaf, here) = (&self.leaves[number], next);
            next += u32::from(leaf.form.bytes);
            let Some(&latest) = self.pools.latest.get(leaf.literal as usize) else { continue };
            if latest < scan.first_entry && self.reaches(&[Leaf { entry: latest, ..*leaf }], here, None, 0) {
                self.leaves[number].entry = latest;
                continue;
            }
            let (literal, deadline) = (leaf.literal, self.deadline(leaf, here));
            let pools = &mut self.pools;
            if latest == NONE || latest < scan.first_entry {
                let Literal { bytes, alignment, .. } = pools.literals[literal as usize];
                let offset = scan.bytes.next_multiple_of(alignment);
                pools.latest[literal as usize] = scan.end_entry;
                pools.entries.push(Entry { literal, offset, deadline, previous: latest });
                (scan.end_entry, scan.bytes) = (scan.end_entry + 1, offset + u32::from(bytes));
                scan.alignment = scan.alignment.max(alignment);
            }
            self.leaves[number].entry = pools.latest[literal as usize];
            let entry = &mut pools.entries[pools.latest[literal as usize] as usize];
            entry.deadline = entry.deadline.min(deadline);
            scan.limit = scan.limit.min(deadline - i64::from(entry.offset));
            pools.users.push(index as u32);
        }
    }

    /// The last offset that a literal load at `here` reaches.
    fn deadline(&self, leaf: &Leaf, here: u32) -> i64 {
        let immediate =
            literal_operand(self.target, &leaf.inst).and_then(|it| immediate_at(self.target, leaf.form, it));
        immediate.map_or(i64::MAX, |immediate| origin_of(immediate, here).saturating_add(immediate.max))
    }

    /// A form that reads an earlier pool, if the longer loads would cost no more than a new entry.
    fn variant_reaching_back(&self, index: usize, scan: &Scan) -> Option<usize> {
        let flexible = &self.flexibles[index];
        let leaves = &self.leaves[indices(&flexible.listed)][flexible.variant..];
        let literal = leaves[0].literal as usize;
        let entry = Some(self.pools.latest[literal]).filter(|&entry| entry < scan.first_entry)?;
        let found = leaves.iter().position(|leaf| {
            leaf.literal as usize == literal && self.reaches(&[Leaf { entry, ..*leaf }], scan.offset, None, 0)
        })?;
        let extra = u32::from(leaves[found].form.bytes.saturating_sub(leaves[0].form.bytes));
        let (budget, mut cost) = (u32::from(self.pools.literals[literal].bytes), extra);
        let (mut user, mut room) = (index, self.deadline(&leaves[0], scan.offset) - i64::from(scan.offset));
        while (1..=budget).contains(&cost) {
            let (next, distance) = self.pools.next_uses[user];
            room -= i64::from(distance);
            if next == NONE || room < 0 {
                break;
            }
            (user, cost) = (next as usize, cost + extra);
        }
        (cost <= budget).then_some(flexible.variant + found)
    }

    /// Lets the pending loads reach the next place that needs no jump, if that adds at most `budget` bytes.
    fn widen_loads(&mut self, scan: &Scan, budget: u32) -> bool {
        let mut goal = i64::from(scan.offset) + i64::from(scan.alignment);
        if budget != NONE {
            let ahead = &self.nodes[scan.node - 1..];
            let barrier = ahead.iter().take(LOOKAHEAD).position(|node| node.barrier && !node.glued);
            let Some(count) = barrier.or((ahead.len() <= LOOKAHEAD).then_some(ahead.len() - 1)) else { return false };
            goal += ahead[1..=count].iter().map(|node| i64::from(node.size)).sum::<i64>();
        }
        let (mut cost, mut changes) = (0, Vec::new());
        for &user in &self.pools.users {
            let flexible = &self.flexibles[user as usize];
            let Some(present) = self.leaves[indices(&flexible.leaves)].iter().find(|leaf| leaf.literal != NONE) else {
                continue;
            };
            let needed = goal + i64::from(self.pools.entries[present.entry as usize].offset);
            if self.deadline(present, flexible.offset) >= needed {
                continue;
            }
            let mut later = self.leaves[indices(&flexible.listed)].iter().enumerate().skip(flexible.variant + 1);
            let Some((variant, leaf)) = later.find(|(_, leaf)| self.deadline(leaf, flexible.offset) >= needed) else {
                return false;
            };
            cost += u32::from(leaf.form.bytes.saturating_sub(present.form.bytes));
            changes.push((user as usize, variant));
            if cost > budget {
                return false;
            }
        }
        for &(user, variant) in &changes {
            self.flexibles[user].variant = variant;
        }
        !changes.is_empty()
    }

    /// The size of the jump, if it is the same for every small pool.
    fn jump_round_small_pools(&self) -> Option<u32> {
        let size = |distance: u32| {
            let jump = self.plain_jump(distance.next_multiple_of(self.forms.code_alignment).into());
            jump.map(|leaf| self.bytes_with_slots(&leaf))
        };
        size(2).filter(|&least| size(2 * SMALL_POOL) == Some(least))
    }

    fn jump_round(&self, scan: &Scan) -> Option<Leaf> {
        self.plain_jump((scan.bytes + scan.alignment).next_multiple_of(self.forms.code_alignment).into())
    }

    /// Forgets the entries made since `scan`, and places those that were pending then.
    fn close_pool(&mut self, scan: &mut Scan, with_jump: bool) {
        let jump = self.jump_round(scan).filter(|_| with_jump);
        let start = scan.offset + jump.map_or(0, |leaf| self.bytes_with_slots(&leaf));
        let start = start + self.padding(start, scan.alignment);
        let Pools { literals, entries, latest, users, placed, .. } = &mut self.pools;
        for entry in entries.drain(scan.end_entry as usize..).rev() {
            latest[entry.literal as usize] = entry.previous;
        }
        users.clear();
        if scan.bytes == 0 {
            return;
        }
        let pending = &mut entries[scan.first_entry as usize..];
        let bytes = close_gaps(pending, literals, start).unwrap_or(scan.bytes);
        pending.iter_mut().for_each(|entry| entry.offset += start);
        let end = (start + bytes).next_multiple_of(if self.executable { self.forms.code_alignment } else { 1 });
        let entries = scan.first_entry..scan.end_entry;
        placed.push(Pool { after: scan.node, jump, alignment: scan.alignment, entries, end });
        *scan = Scan::new(scan.node, end, scan.end_entry);
    }
}

/// Puts the most aligned entries first, if alignments differ and every load still reaches. Gives the pool's new size.
fn close_gaps(entries: &mut [Entry], literals: &[Literal], start: u32) -> Option<u32> {
    let literal = |entry: &Entry| literals[entry.literal as usize];
    entries.iter().find(|entry| literal(entry).alignment != literal(&entries[0]).alignment)?;
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(literal(&entries[index]).alignment));
    let (mut offsets, mut size) = (vec![0; entries.len()], 0u32);
    for index in order {
        let entry = &entries[index];
        offsets[index] = size.next_multiple_of(literal(entry).alignment);
        size = offsets[index] + u32::from(literal(entry).bytes);
        if i64::from(start + offsets[index]) > entry.deadline {
            return None;
        }
    }
    entries.iter_mut().zip(offsets).for_each(|(entry, offset)| entry.offset = offset);
    Some(size)
}
