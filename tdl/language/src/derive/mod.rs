//! Everything in the tables that follows from meanings: roles, selection rules and condition codes.

mod accesses;
mod comparisons;
mod conditions;
mod display;
mod groups;
mod input;
mod loops;
mod meaning;
mod normalise;
mod pattern;
mod roles;
mod rules;
pub mod samples;
mod sequences;
mod simplify;
mod stack;
mod timing;
mod tree;
mod twins;
mod written;

pub use display::{show_instruction, show_lowering, show_role, show_rule};
pub use input::{VariableKind, WrittenRule};

use input::Problem;
use meaning::Meaning;
use normalise::Types;
use tdl_tables::{Body, Form, Instruction, OperandKind, Origin, Piece, Reg, RegSet, Register, Role, Target};
use tree::leak;

/// Fills in the derived fields of `target`, which may hold any values, except for the tables of immediates.
///
/// `target.rules` is replaced by the written rules, in order, and then those that come from meanings.
///
/// Each `How::Rewrite` in `target.lowerings` comes typed as in a meaning, with `Expr::Operand` for the operands, and
/// leaves in the vocabulary of patterns. An operation with two results has two expressions (low, high) or one of
/// twice the width; `Signature::result` is then the type of each word. `i1` in a rewrite's signature, or in any
/// `needs`, becomes the boolean type. A rewrite at a type that has no register class is dropped, so the prelude may
/// state one for every width.
///
/// `conditions` has the place of each condition, for messages.
pub fn derive(
    mut target: Target,
    rules: &[WrittenRule],
    conditions: &[Origin],
) -> Result<Target, Vec<(Origin, String)>> {
    let mut problems = Vec::new();
    target.registers = leak(with_overlaps(target.registers));
    target.conditions = leak(conditions::complete(&target, conditions, &mut problems));

    let types = Types::of(&target);
    let meanings: Vec<_> = target.instructions.iter().map(|each| Meaning::of(&target, &types, each)).collect();
    let mut analyser = comparisons::Analyser::default();
    let comparisons: Vec<_> = meanings.iter().map(|meaning| analyser.comparison(&target, meaning)).collect();
    let flag_setters = comparisons::flag_setters(&target, &meanings, &comparisons);
    let condition_flags = target.conditions.iter().fold(RegSet::EMPTY, |all, condition| all | condition.reads);
    let instructions =
        meanings.iter().zip(&comparisons).zip(flag_setters).map(|((meaning, comparison), flag_setter)| {
            let has_condition = meaning.operands().any(|(_, kind)| kind == OperandKind::Condition);
            Instruction {
                reads: if has_condition { meaning.reads | condition_flags } else { meaning.reads },
                writes: meaning.writes,
                effects: meaning.effects,
                role: roles::role(&target, &meanings, meaning, comparison.as_ref()),
                commutes: roles::commutes(&target, meaning),
                flag_setter,
                predicable: is_predicable(meaning.instruction),
                stack: stack::step(&target, meaning),
                timing: timing::class(&target, meaning),
                uses: leak(timing::uses(meaning)),
                ..*meaning.instruction
            }
        });
    target.instructions = leak(instructions.collect::<Vec<_>>());

    let twins = target.instructions.iter().zip(twins::memory_twins(&target, &meanings));
    target.instructions =
        leak(Vec::from_iter(twins.map(|(each, twins)| Instruction { in_memory: leak(twins), ..*each })));
    target.instructions = leak(sequences::guard_operands(&target));
    check_delay_slots(&target, &mut problems);

    let mut all_rules = written::rules(&types, rules, &mut problems);
    all_rules.extend(rules::from_meanings(&target, &meanings, &comparisons));
    target.rules = leak(all_rules);
    target.lowerings = leak(written::lowerings(&target, &types, &mut problems));
    target.firmware.intrinsics = leak(written::intrinsics(&target, &types, &mut problems));
    if problems.is_empty() { Ok(target) } else { Err(problems) }
}

fn check_delay_slots(target: &Target, problems: &mut Vec<Problem>) {
    const MOST_SLOTS: u8 = 8;
    let is_encoded = |form: &Form| matches!(form.body, Body::Encoded(_));
    let fills = |each: &Instruction| {
        each.role == Role::Nop && each.forms.iter().any(|form| is_encoded(form) && !form.assembler_only)
    };
    if let Some(late) =
        target.instructions.iter().find(|it| it.result_delay > 0 && !target.instructions.iter().any(fills))
    {
        problems.push((
            late.origin,
            "a delayed result needs a no-op: an instruction with no operands and an empty meaning".into(),
        ));
    }
    for instruction in target.instructions.iter().filter(|instruction| instruction.delay_slots > 0) {
        let problem = if !instruction.effects.jumps {
            "only an instruction that jumps can have delay slots".into()
        } else if instruction.predicable {
            "an instruction with delay slots cannot be predicated".into()
        } else if instruction.delay_slots > MOST_SLOTS {
            format!("an instruction has at most {MOST_SLOTS} delay slots")
        } else if !target.instructions.iter().any(fills) {
            "delay slots need a no-op: an instruction with no operands and an empty meaning".into()
        } else {
            continue;
        };
        problems.push((instruction.origin, problem));
    }
}

fn with_overlaps(registers: &[Register]) -> Vec<Register> {
    fn units(registers: &[Register], register: Reg) -> RegSet {
        match registers[register.index()].parts {
            [] => RegSet::of(register),
            parts => parts.iter().fold(RegSet::EMPTY, |all, &part| all | units(registers, part)),
        }
    }
    let all: Vec<_> = (0..registers.len()).map(|index| Reg(index as u8)).map(|id| (id, units(registers, id))).collect();
    let complete = registers.iter().zip(&all).map(|(register, &(_, units))| {
        let overlaps = all.iter().filter(|other| other.1.intersects(units)).map(|other| other.0).collect();
        Register { units, overlaps, ..*register }
    });
    complete.collect()
}

fn is_predicable(instruction: &Instruction) -> bool {
    instruction.forms.iter().any(|form| match form.body {
        Body::Encoded(encoding) => encoding.syntax.iter().any(|piece| matches!(piece, Piece::Predicate(_))),
        Body::Sequence(_) => false,
    })
}
