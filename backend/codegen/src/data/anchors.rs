//! Puts variables that the same functions use under one base address.
//!
//! An address costs several instructions or a pool entry, while an offset in a load or store is free. Variables of
//! one section lie where we put them, so those near each other can all be reached from one symbol, and each still
//! keeps its own symbol and size.
//!
//! This assumes that a variable stays at its offset from the base. That holds for a local one in `.data` or `.bss`: a
//! linker moves sections whole, and cannot redirect a local symbol. Hand-written assembly finds it by its own symbol.
//! A global variable stays alone, since `--wrap` or a linker script may give its name to another.
//!
//! Where each variable has a section so that the linker may drop it, only those are grouped that live and die together:
//! the same functions and variables mention them. The group takes the section of its first member.
//!
//! A group starts with the variable that has the most uses for its size. It grows by the one that, for its size, is
//! used by the most functions that need the group's base anyway, until the offsets run out.

use super::Symbols;
use super::linkage::is_local;
use super::mentions::Mentions;
use super::variables::{Group, Variable};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use tdl_tables::{Accepts, Body, InstructionId, Role, Subtarget};
use tdlc_ir::Module;
use tdlc_machine::Section;

/// The most variables of one function that are considered, which keeps the work linear.
const MOST_PER_FUNCTION: usize = 256;

/// Forms the groups, and makes `symbols` give their members' addresses from the bases.
pub fn group(
    module: &Module,
    subtarget: Subtarget,
    variables: &[Variable],
    mentions: &[Mentions],
    may_drop: bool,
    symbols: &mut Symbols,
) -> Vec<Group> {
    let word = u32::from(subtarget.target.word_bits / 8);
    let reach = reach(subtarget);
    let mut groups = Vec::new();
    let fates = if may_drop { fates(module, variables, mentions) } else { vec![0; module.globals.len()] };
    for name in [".data", ".bss"] {
        let plain = Section::by_name(name.as_bytes()).expect("the name is known");
        let is_plain = |section: &Section| {
            section.name.starts_with(&plain.name) && Section { name: plain.name.clone(), ..section.clone() } == plain
        };
        let mut candidates = vec![None; module.globals.len()];
        for (index, variable) in variables.iter().enumerate() {
            let global = &module[variable.id];
            let movable = is_local(global)
                && global.section.is_none()
                && is_plain(&variable.section)
                && !variable.section.name.starts_with(b".data.rel.ro");
            // More alignment than any scalar has would spend the offsets on padding.
            if movable && variable.size > 0 && variable.alignment <= 2 * word {
                candidates[variable.id.index()] = Some(index);
            }
        }
        for mut members in Uses::new(variables, mentions, &candidates, &fates).partition(reach) {
            // Narrow accesses have the shortest reach, so scalars come first, the narrowest foremost.
            members.sort_by_key(|&member| variables[member].size);
            let (mut size, mut alignment, mut offsets) = (0u64, 1, Vec::new());
            for variable in members.iter().map(|&member| &variables[member]) {
                let offset = size.next_multiple_of(variable.alignment.into());
                offsets.push((variable.id, offset));
                (size, alignment) = (offset + variable.size, alignment.max(variable.alignment));
            }
            let name = format!(".base.{}", groups.len());
            let name = if module.find_global(name.as_bytes()).is_some() { "" } else { &name };
            groups.push(Group {
                base: symbols.add_base(name.as_bytes(), alignment, &offsets),
                alignment,
                size,
                members,
            });
        }
    }
    groups
}

/// For each global, a number that it shares with those that the linker keeps exactly if it keeps this one.
fn fates(module: &Module, variables: &[Variable], mentions: &[Mentions]) -> Vec<usize> {
    let mut users = vec![Vec::new(); module.globals.len()];
    for (function, mentions) in mentions.iter().enumerate() {
        mentions.addresses.iter().for_each(|mention| users[mention.0.index()].push(function));
    }
    for (user, variable) in (mentions.len()..).zip(variables) {
        for symbol in variable.mentions() {
            users.get_mut(symbol.0 as usize).into_iter().for_each(|users| users.push(user));
        }
    }
    let mut first = FxHashMap::default();
    users.iter().enumerate().map(|(global, users)| *first.entry(users).or_insert(global)).collect()
}

/// The largest offset that a load of a word can add to a pointer in an allocatable register.
fn reach(subtarget: Subtarget) -> u64 {
    let target = subtarget.target;
    let mut reach = 0;
    for (id, instruction) in (0..).map(InstructionId).zip(target.instructions) {
        let Role::Access(access) = instruction.role else { continue };
        let plain = !access.store && access.update.is_none() && access.bytes == target.word_bits / 8;
        let Some(offset) = access.offset.filter(|_| plain) else { continue };
        for form in subtarget.forms(id).filter(|form| matches!(form.body, Body::Encoded(_))) {
            if let Accepts::Immediate(immediate) = form.accepts[usize::from(offset)]
                && !(form.registers(access.base.into()) - subtarget.reserved()).is_empty()
            {
                reach = reach.max(target[immediate].max);
            }
        }
    }
    // Half the range of an offset leaves room for the padding.
    reach.min(i64::from(i32::MAX / 2)) as u64
}

/// Which functions use which variables, among those that use several.
struct Uses<'a> {
    variables: &'a [Variable],
    by_function: Vec<Vec<usize>>,
    by_variable: Vec<Vec<usize>>,
}

impl<'a> Uses<'a> {
    fn new(
        variables: &'a [Variable],
        mentions: &[Mentions],
        candidates: &[Option<usize>],
        fates: &[usize],
    ) -> Uses<'a> {
        let mut uses = Uses { variables, by_function: Vec::new(), by_variable: vec![Vec::new(); variables.len()] };
        for function in mentions {
            let used = function.addresses.iter();
            let mut used: Vec<_> = used
                .filter_map(|&(id, count)| Some((fates[id.index()], Reverse(count), candidates[id.index()]?)))
                .collect();
            used.sort_unstable();
            for part in used
                .chunk_by(|a, b| a.0 == b.0)
                .flat_map(|alike| alike.chunks(MOST_PER_FUNCTION))
                .filter(|part| part.len() > 1)
            {
                part.iter().for_each(|entry| uses.by_variable[entry.2].push(uses.by_function.len()));
                uses.by_function.push(part.iter().map(|entry| entry.2).collect());
            }
        }
        uses
    }

    /// Functions for each byte, scaled to an integer; the earlier variable wins a tie.
    fn worth(&self, variable: usize, functions: usize) -> (u64, Reverse<usize>) {
        (((functions as u64) << 32) / self.variables[variable].size, Reverse(variable))
    }

    /// Groups of two or more, in which all but the largest member fit in `reach` bytes.
    fn partition(&self, reach: u64) -> Vec<Vec<usize>> {
        let count = self.variables.len();
        let mut seeds: Vec<usize> = (0..count).filter(|&variable| !self.by_variable[variable].is_empty()).collect();
        seeds.sort_by_key(|&seed| Reverse(self.worth(seed, self.by_variable[seed].len())));
        let mut taken = vec![false; count];
        // Both hold for the group of the seed that they are marked with.
        let mut shared_users = vec![(usize::MAX, 0); count];
        let mut needs_base = vec![usize::MAX; self.by_function.len()];
        let mut groups = Vec::new();
        for seed in seeds {
            let (mut members, mut total, mut largest) = (Vec::new(), 0, 0);
            let mut offers = BinaryHeap::from([self.worth(seed, 0)]);
            while let Some((_, Reverse(variable))) = offers.pop() {
                let size = self.variables[variable].size;
                if taken[variable] || total - largest + size.min(largest) > reach {
                    continue;
                }
                taken[variable] = true;
                members.push(variable);
                (total, largest) = (total + size, largest.max(size));
                for &function in &self.by_variable[variable] {
                    if std::mem::replace(&mut needs_base[function], seed) == seed {
                        continue;
                    }
                    for &other in self.by_function[function].iter().filter(|&&other| !taken[other]) {
                        let (mark, users) = shared_users[other];
                        shared_users[other] = (seed, if mark == seed { users + 1 } else { 1 });
                        offers.push(self.worth(other, shared_users[other].1));
                    }
                }
            }
            if members.len() > 1 {
                groups.push(members);
            }
        }
        groups
    }
}
