//! Makes the location list of a local variable.
//!
//! The variable is cut wherever one of its fragments starts or ends. At each point of its scope, each such *atom* has
//! what its [timeline](super::timeline) says was last assigned, or else lies in the variable's home.

use super::described::Described;
use super::expression::{Code, Operations, expression};
use super::node::{Node, Result};
use super::timeline::{IN_DOUBT, Last, NOTHING, Timeline};
use super::unit::MAX_NESTING;
use super::unwind::Point;
use super::values::{Writer, hull};
use crate::ir::variables::{Assignment, Parts, When};
use gimli::write::Expression;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tdl_tables::Target;
use tdlc_ir::{MetadataId, Module};
use tdlc_machine::SymbolId;

/// A variable with more is described only where it is at home.
const MOST_ATOMS: usize = 64;
/// So often a function's stretches of code are looked at for its variables, which takes a second or two. Those that come
/// after are treated likewise.
pub const MOST_VISITS: usize = 1 << 26;
/// The bits of a variable whose size is not known.
const WHOLE: Range<u64> = 0..u64::MAX;

pub struct Locator<'a> {
    pub module: &'a Module<'a>,
    pub target: &'static Target,
    pub function: &'a Described<'a>,
    pub has_address: &'a dyn Fn(SymbolId) -> bool,
    /// What is left of [`MOST_VISITS`].
    pub visits: usize,
}

#[derive(Clone)]
pub enum Whereabouts {
    Unknown,
    Always(Expression),
    Between(Vec<(Point, Point, Expression)>),
}

/// Where some bits of a variable are, or what they are.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Setting<'a> {
    bits: Range<u64>,
    operations: Operations,
    operands: &'a [Parts],
}

#[derive(Default)]
struct Variable<'a> {
    bits: u64,
    homes: Vec<Setting<'a>>,
    values: Vec<Setting<'a>>,
    atoms: Vec<(Range<u64>, Timeline)>,
}

impl Locator<'_> {
    /// `scope` is the code in which the variable can be seen.
    pub fn locate(&mut self, node: &Node, assignments: &[&Assignment], scope: &[(u32, u32)]) -> Result<Whereabouts> {
        let function = self.function;
        let Some(locals) =
            function.record.map(|record| &record.locals).filter(|_| function.has_frames && !assignments.is_empty())
        else {
            return Ok(Whereabouts::Unknown);
        };
        let point = |offset| Point { offset, early: false };
        let (target, unwinding, has_address, asks_caller) =
            (self.target, function.unwinding, self.has_address, function.asks_caller);
        let mut writer = Writer {
            target,
            locals,
            unwinding,
            has_address,
            asks_caller,
            at: point(0),
            copy: None,
            until: point(0),
            out: Vec::new(),
        };
        // Most values are about for a small part of their scope, and only that is worth a visit.
        let terms = assignments.iter().flat_map(|assignment| assignment.operands.iter().flatten());
        let extent = terms.fold(0..0, |all, part| hull(all, writer.extent(part.0)));
        let visited = scope
            .iter()
            .map(|&(start, end)| (start.max(extent.start), end.min(extent.end)))
            .filter(|(start, end)| start < end);
        let from = |offset: u32| function.stretches.partition_point(|stretch| stretch.0 <= offset) - 1;
        let within = visited.clone().flat_map(|(start, end)| &function.stretches[from(start)..=from(end - 1)]);
        let last_block =
            || within.flat_map(|stretch| &stretch.1.positions).map(|position| position.0).max().unwrap_or(0);
        self.visits = self.visits.saturating_sub(visited.clone().map(|(start, end)| from(end) + 1 - from(start)).sum());
        let variable = self.read(node, assignments, last_block)?;

        // Each location starts where the one before ends, since what lies outside the scope does not matter.
        let (mut list, mut lasts) = (Vec::<(Point, Point, Vec<Code>)>::new(), Vec::new());
        for (start, end) in visited.clone() {
            let (mut at, mut index) = (point(start), from(start));
            while at < point(end) {
                let places = &function.stretches[index].1;
                let now = variable.atoms.iter().map(|atom| atom.1.at(&places.positions));
                if at >= writer.until || writer.copy != places.copy || !now.clone().eq(lasts.iter().copied()) {
                    lasts = now.collect();
                    (writer.at, writer.until, writer.copy) = (at, point(u32::MAX), places.copy);
                    writer.out.clear();
                    variable.write(&lasts, &mut writer);
                }
                let next = function
                    .stretches
                    .get(index + 1)
                    .filter(|_| !variable.values.is_empty())
                    .map_or(point(end), |next| point(next.0));
                let until = writer.until.min(next).min(point(end));
                match list.last_mut() {
                    Some(last) if last.2 == writer.out => last.1 = until,
                    _ => list.push((at, until, writer.out.clone())),
                }
                (at, index) = (until, index + usize::from(until == next && until < point(end)));
            }
        }
        if let [(_, _, codes)] = &list[..]
            && visited.eq(scope.iter().copied())
        {
            return Ok(if codes.is_empty() { Whereabouts::Unknown } else { Whereabouts::Always(expression(codes)) });
        }
        let is_empty =
            |start: Point, end: Point| start.offset - u32::from(start.early) == end.offset - u32::from(end.early);
        let list = list.iter().filter(|entry| !entry.2.is_empty() && !is_empty(entry.0, entry.1));
        let list: Vec<_> = list.map(|(start, end, codes)| (*start, *end, expression(codes))).collect();
        Ok(if list.is_empty() { Whereabouts::Unknown } else { Whereabouts::Between(list) })
    }

    /// That of a variable's type, in bits.
    fn size(&self, variable: &Node) -> Option<u64> {
        let read = |id: MetadataId| Node::read(self.module, id).ok();
        let types = std::iter::successors(read(variable.node("type")?), |ty| read(ty.node("baseType")?));
        types.take(MAX_NESTING).find_map(|ty| ty.number("size"))
    }

    fn read<'v>(
        &self,
        node: &Node,
        assignments: &[&'v Assignment],
        last_block: impl FnOnce() -> u32,
    ) -> Result<Variable<'v>> {
        let bits = self.size(node).unwrap_or(0);
        let (mut variable, mut numbers, mut events) =
            (Variable { bits, ..Variable::default() }, FxHashMap::default(), Vec::new());
        for assignment in assignments {
            let operations = Operations::with_operands(&Node::read(self.module, assignment.expression)?);
            let operands = if operations.is_some() { &assignment.operands[..] } else { &[] };
            let operations = operations.unwrap_or_default();
            let bits = operations.fragment.map_or(WHOLE, |(start, size)| start..start.saturating_add(size));
            let setting = Setting { bits: bits.clone(), operations, operands };
            match assignment.when {
                When::Home => variable.homes.push(setting),
                When::Stored(before) => events.push((before, bits, NOTHING)),
                When::From(before) => {
                    let number = *numbers.entry(setting.clone()).or_insert_with(|| {
                        variable.values.push(setting);
                        variable.values.len() as Last - 1
                    });
                    events.push((before, bits, number));
                }
            }
        }
        let cuts = |settings: &[&[Setting]]| {
            let mut cuts: Vec<u64> = settings.concat().iter().flat_map(|it| [it.bits.start, it.bits.end]).collect();
            cuts.sort_unstable();
            cuts.dedup();
            cuts
        };
        let mut all = cuts(&[&variable.homes, &variable.values]);
        if all.len() > MOST_ATOMS || self.visits == 0 {
            (all, variable.values) = (cuts(&[&variable.homes]), Vec::new());
        }
        let Some(program) = self.function.record.map(|record| &record.locals.program) else { return Ok(variable) };
        let last = if variable.values.is_empty() { None } else { Some(last_block()) };
        for atom in all.windows(2).map(|pair| pair[0]..pair[1]) {
            let own =
                events.iter().filter(|event| last.is_some() && event.1.start < atom.end && atom.start < event.1.end);
            let own = own.filter_map(|event| Some((program.position(event.0)?, event.2))).collect();
            variable.atoms.push((atom, Timeline::new(program, own, last.unwrap_or(0))));
        }
        Ok(variable)
    }
}

impl Variable<'_> {
    /// Writes nothing if no part can be found. `lasts` has what was last assigned to each atom.
    fn write(&self, lasts: &[Last], writer: &mut Writer) {
        let setting = |index: usize| match (lasts[index], &self.atoms[index].0) {
            (IN_DOUBT, _) => None,
            (NOTHING, atom) => self.homes.iter().find(|home| home.bits.contains(&atom.start)),
            (value, _) => Some(&self.values[value as usize]),
        };
        let (mut covered, mut next) = (0, 0);
        while next < lasts.len() {
            let (first, own) = (next, setting(next));
            next += (first..lasts.len())
                .take_while(|&index| setting(index).map(std::ptr::from_ref) == own.map(std::ptr::from_ref))
                .count();
            let (Some(own), bits) = (own, self.atoms[first].0.start..self.atoms[next - 1].0.end) else { continue };
            let mut piece = |writer: &mut Writer, bits: Range<u64>, write: &dyn Fn(&mut Writer) -> Option<()>| {
                writer.attempt(|writer| {
                    writer.out.extend((bits.start > covered).then(|| Code::Piece(bits.start - covered)));
                    write(writer).filter(|()| bits == WHOLE || bits.end != WHOLE.end)?;
                    writer.out.extend((bits != WHOLE).then(|| Code::Piece(bits.end - bits.start)));
                    covered = bits.end;
                    Some(())
                })
            };
            match own.operands {
                _ if lasts[first] == NOTHING => {
                    let skipped = bits.start - own.bits.start;
                    piece(writer, bits, &|writer| {
                        writer.computed(&own.operations, own.operands, true).filter(|()| skipped.is_multiple_of(8))?;
                        writer.add(skipped as i64 / 8);
                        Some(())
                    });
                }
                _ if bits != own.bits => {}
                [parts] if own.operations.list.is_empty() && parts.len() > 1 => {
                    let (mut start, mut parts) = (bits.start, parts.clone());
                    if writer.target.big_endian {
                        parts.reverse();
                    }
                    for part in parts {
                        let end = (start + u64::from(part.1).next_multiple_of(8)).min(bits.end);
                        (start < end).then(|| piece(writer, start..end, &|writer| writer.part(part)));
                        start = end;
                    }
                }
                [parts] if own.operations.list.is_empty() => {
                    let fills = |part: &&(u32, u8)| {
                        bits == WHOLE || bits.end - bits.start <= u64::from(part.1).next_multiple_of(8)
                    };
                    let part = parts.first().filter(fills).copied();
                    piece(writer, bits, &|writer| writer.part(part?));
                }
                _ => _ = piece(writer, bits, &|writer| writer.computed(&own.operations, own.operands, false)),
            }
        }
        // Some debuggers show zeros for what no piece covers.
        writer.out.extend((covered > 0 && covered < self.bits).then(|| Code::Piece(self.bits - covered)));
    }
}
