//! Checks that allocation orders hold only usable registers, and that every convention can pass every argument.

use crate::finding::Finding;
use tdl_language::{Kind, Site};
use tdl_tables::{Action, ArgumentKind, Convention, Reg, RegSet, Requires, Target, Test};

const KINDS: [(ArgumentKind, &str); 7] = [
    (ArgumentKind::Integer, "integer"),
    (ArgumentKind::Float, "float"),
    (ArgumentKind::Vector, "vector"),
    (ArgumentKind::FloatAggregate, "float_aggregate"),
    (ArgumentKind::Aggregate, "aggregate"),
    (ArgumentKind::ByValue, "by_value"),
    (ArgumentKind::StructReturn, "struct_return"),
];

/// Larger arguments are only ever aggregates.
const LARGEST_SCALAR: u32 = 16;

pub fn check(target: &Target, findings: &mut Vec<Finding>) {
    for (index, class) in target.classes.iter().enumerate() {
        for (entry, order) in class.orders.iter().enumerate() {
            let place = Site::Entry(Kind::RegisterClass, index, "order", entry);
            if let Some((name, why)) = unusable(target, order.requires, order.registers) {
                let finding = Finding::error(place, format!("this order holds `{name}`, which is {why}"));
                // A user may well reserve a register of a built-in order, which is then passed over.
                let finding = Finding { is_for_owner: true, ..finding };
                findings.push(finding.help("leave it to the class's `members`, where instructions can still name it"));
            }
        }
        let narrow = class.members.iter().map(|member| &target[member]).find(|member| member.bits < class.ty.bits);
        findings.extend(narrow.map(|member| {
            let message =
                format!("the register `{}` has {} bits, too few for `{}`", member.name, member.bits, class.ty);
            Finding::error(Site::Record(Kind::RegisterClass, index), message)
        }));
    }
    for (index, convention) in target.conventions.iter().enumerate() {
        let place = Site::Record(Kind::CallingConvention, index);
        findings.extend(unpassed(target, convention).map(|(kind, argument)| {
            let finding = Finding::error(place, format!("this convention cannot always pass {argument}"));
            finding.help(format!("registers run out, so end with `argument {kind} => stack;`"))
        }));
        for bank in convention.banks {
            let registers: Vec<Reg> = bank.lists.iter().flat_map(|list| list.1).copied().collect();
            findings.extend(unusable(target, convention.requires, &registers).map(|(name, why)| {
                Finding::error(place, format!("the bank `{}` holds `{name}`, which is {why}", bank.name))
            }));
        }
    }
}

/// The first register that is out of bounds wherever `requires` holds, and why. One that only some features reserve
/// is simply passed over under those.
fn unusable(target: &Target, requires: Requires, registers: &[Reg]) -> Option<(&'static str, &'static str)> {
    let (frame, features) = (&target.frame, target.implied(requires.all));
    let is_certain = |when: Requires| when.all.0 & !features.0 == 0 && when.none.0 & !requires.none.0 == 0;
    let entries = frame.reserved.iter().filter(|entry| is_certain(entry.requires));
    let reserved = target.units(entries.fold(RegSet::EMPTY, |all, entry| all | entry.value));
    registers.iter().find_map(|&register| {
        let why = match &target[register] {
            _ if register == frame.stack_pointer => "the stack pointer",
            _ if Some(register) == frame.program_counter => "the program counter",
            known if known.constant.is_some() => "constant",
            known if known.units.intersects(reserved) => "reserved",
            _ => return None,
        };
        Some((target[register].name, why))
    })
}

#[derive(Clone, Copy)]
struct Argument {
    kind: ArgumentKind,
    bytes: u32,
    alignment: u32,
    unnamed: bool,
}

impl Argument {
    fn meets(self, test: &Test) -> bool {
        (test.kinds.is_empty() || test.kinds.contains(&self.kind))
            && (test.min_bytes..=test.max_bytes).contains(&self.bytes)
            && self.alignment >= test.min_alignment
            && test.contents.is_none()
            && test.unnamed.is_none_or(|unnamed| unnamed == self.unnamed)
    }

    fn is_scalar(self) -> bool {
        matches!(self.kind, ArgumentKind::Integer | ArgumentKind::Float | ArgumentKind::StructReturn)
    }
}

/// The kind and a description of an argument that has no place once the banks are empty.
fn unpassed(target: &Target, convention: &Convention) -> Option<(&'static str, String)> {
    let word = target.word().bytes();
    let limits = convention
        .arguments
        .iter()
        .flat_map(|pass| [pass.test.min_bytes.saturating_sub(1), pass.test.max_bytes.saturating_add(1)]);
    let limits: Vec<u32> = limits.filter(|&bytes| bytes != 0 && bytes != u32::MAX).collect();
    for (kind, name) in KINDS {
        let sizes = match kind {
            ArgumentKind::StructReturn => vec![word],
            ArgumentKind::Integer => vec![word, 1, 2, 4, 8, LARGEST_SCALAR],
            ArgumentKind::Float => vec![4, 8, 2, LARGEST_SCALAR],
            _ => [word, 1, 8, LARGEST_SCALAR, 256].into_iter().chain(limits.iter().copied()).collect(),
        };
        for (bytes, unnamed) in sizes.into_iter().flat_map(|bytes| [(bytes, false), (bytes, true)]) {
            let mut argument = Argument { kind, bytes, alignment: 1, unnamed };
            argument.alignment = if argument.is_scalar() { bytes.min(word) } else { 1 };
            if (!unnamed || convention.variadic.is_none()) && !is_placed(convention, argument, Some(word)) {
                let article = if unnamed { "an unnamed" } else { "a" };
                return Some((name, format!("{article} {bytes}-byte `{name}` argument")));
            }
        }
    }
    None
}

/// `pointer` is the size of an address, unless the argument already is one that stands for another.
fn is_placed(convention: &Convention, argument: Argument, pointer: Option<u32>) -> bool {
    let mut actions = convention.arguments.iter().filter(|pass| argument.meets(&pass.test)).map(|pass| pass.action);
    let outcome = actions.find_map(|action| match action {
        Action::Stack | Action::Fixed(_) => Some(true),
        // The members are scalars, which are tried for themselves.
        Action::Members if !argument.is_scalar() => Some(true),
        Action::Indirect => Some(pointer.is_some_and(|bytes| {
            is_placed(convention, Argument { kind: ArgumentKind::Integer, bytes, alignment: bytes, ..argument }, None)
        })),
        _ => None,
    });
    outcome == Some(true)
}
