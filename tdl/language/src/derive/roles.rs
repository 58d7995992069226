//! What each instruction is good for, so that no pass has to know one by name.

use super::accesses::{access, multiple};
use super::comparisons::{Comparison, source_places};
use super::meaning::{Jump, Meaning, immediate, same_operands};
use super::samples;
use super::stack::{self, Moved};
use super::tree::{equivalent, replace, walk};
use tdl_tables::Expr::{self, Apply, Constant};
use tdl_tables::{InstructionId, Inverse, Op, OperandKind, Role, Target};

pub fn role(target: &Target, meanings: &[Meaning], meaning: &Meaning, comparison: Option<&Comparison>) -> Role {
    let find =
        |wanted: fn(OperandKind) -> bool| meaning.operands().find(|(_, kind)| wanted(*kind)).map(|found| found.0);
    let role = if let Some(table) =
        find(|kind| kind == OperandKind::Table).filter(|_| meaning.results.is_empty() || meaning.effects.jumps)
    {
        find(|kind| matches!(kind, OperandKind::Input(_))).map(|index| Role::Dispatch { index, table })
    } else if meaning.instruction.meaning.is_empty() && meaning.instruction.operands.is_empty() {
        Some(Role::Nop)
    } else if let Some(role) = super::loops::role(meanings, meaning) {
        Some(role)
    } else if let Some(comparison) = comparison {
        compare(target, meaning, comparison)
    } else if meaning.irregular || meaning.traps || !meaning.flags.is_empty() {
        None
    } else if let Some(jump) = meaning.jump {
        transfer(target, meanings, meaning, jump)
    } else if let Some(list) = meaning.list {
        multiple(target, meaning, list).map(Role::Multiple)
    } else if let Some(role) = stack::role(target, meaning) {
        Some(role)
    } else if meaning.only_computes() {
        arithmetic(target, meaning)
    } else {
        access(target, meaning).map(Role::Access)
    };
    role.or_else(|| super::groups::role(target, meaning)).unwrap_or(Role::Other)
}

fn compare(target: &Target, meaning: &Meaning, comparison: &Comparison) -> Option<Role> {
    let right = meaning.normaliser.simplify(&comparison.right);
    let right = meaning.input(&right).or_else(|| immediate(target, meaning, &right))?;
    (comparison.orders_integers && !meaning.effects.loads)
        .then_some(Role::Compare { left: meaning.input(&comparison.left)?, right })
}

fn arithmetic(target: &Target, meaning: &Meaning) -> Option<Role> {
    let &[(to, value)] = &meaning.canonical[..] else { return None };
    match (meaning.instruction.operands.len(), value) {
        (2, Expr::Operand(_, value)) if matches!(meaning.kind(value), Some(OperandKind::Literal(_))) => {
            Some(Role::Constant { to, value })
        }
        (2, _) => match meaning.input(&value) {
            Some(from) => Some(Role::Copy { to, from }),
            None => Some(Role::Constant { to, value: immediate(target, meaning, &value)? }),
        },
        (3, Apply(_, Op::Add, [left, right])) => {
            let from = meaning.input(left)?;
            if let Some(right) = meaning.input(right) {
                return (from != right).then_some(Role::Add { to, left: from, right });
            }
            let (amount, subtracts) = match right {
                Apply(_, Op::Sub, [Constant(_, 0), amount]) => (amount, true),
                _ => (right, false),
            };
            Some(Role::AddImmediate { to, from, amount: immediate(target, meaning, amount)?, subtracts })
        }
        _ => None,
    }
}

/// The one operand, register or address that an expression equals in all but its lowest bit, which may mark a mode.
fn code_address(expr: &Expr) -> Option<Expr> {
    // In memory its bytes may lie in either order.
    if let Apply(_, Op::ByteSwap, [inner]) = expr
        && matches!(inner, Expr::Next(_) | Apply(_, Op::Load, _))
    {
        return Some(*inner);
    }

    let mut leaves = Vec::new();
    walk(expr, &mut |expr| match expr {
        Constant(..) => {}
        Apply(_, op, _) if !op.is_load() => {}
        _ if leaves.contains(expr) => {}
        _ => leaves.push(*expr),
    });
    // What makes up the address of a load is not the loaded value.
    let loaded = leaves.iter().find(|leaf| matches!(leaf, Apply(..)));
    let leaf = *loaded.or(leaves.first().filter(|_| leaves.len() == 1))?;
    let agrees = |edge| {
        let address = samples::edge(if leaf.ty().bits > expr.ty().bits { expr.ty() } else { leaf.ty() }, edge);
        expr.evaluate_with(&mut |_, _| Some(address)).is_some_and(|value| value | 1 == address | 1)
    };
    (0..samples::EDGES).all(agrees).then_some(leaf)
}

fn transfer(target: &Target, meanings: &[Meaning], meaning: &Meaning, jump: Jump) -> Option<Role> {
    if !meaning.results.is_empty() {
        return None;
    }
    let (link_register, stacked) = (target.frame.link_register, stack::moved(target, meaning));
    let link = match stacked.filter(|_| link_register.is_none()) {
        Some(Moved::Pushed(_, value)) if !meaning.effects.loads => Some(value),
        Some(Moved::Popped(_, value)) => {
            let returns = code_address(&jump.target) == Some(value) && jump.condition.is_none();
            return (returns && meaning.instruction.operands.is_empty()).then_some(Role::Return);
        }
        _ if meaning.effects.loads || meaning.effects.stores => return None,
        _ => meaning.registers.iter().find(|(register, _)| Some(*register) == link_register).map(|write| write.1),
    };
    if link.is_some_and(|value| !matches!(code_address(&value), Some(Expr::Next(_)))) {
        return None;
    }
    let (operands, writes) = (meaning.instruction.operands.len(), !meaning.registers.is_empty());
    let to = match code_address(&jump.target)? {
        Expr::Operand(_, operand) => operand,
        Expr::Register(_, register) => {
            return (Some(register) == link_register && operands == 0 && !writes && jump.condition.is_none())
                .then_some(Role::Return);
        }
        _ => return None,
    };
    Some(match (meaning.kind(to)?, jump.condition) {
        (OperandKind::Label, Some(condition)) if !writes => {
            Role::Branch { target: to, inverse: inverse(target, meanings, meaning, &condition) }
        }
        (_, Some(_)) => return None,
        _ if meaning.sources().count() != 1 => return None,
        (OperandKind::Label, _) if !writes => Role::Jump { target: to },
        (OperandKind::Callee, _) if link.is_some() => Role::Call { target: to },
        (OperandKind::Callee, _) => match meaning.registers[..] {
            [(link, value)] if matches!(code_address(&value), Some(Expr::Next(_))) => {
                Role::SecondCall { target: to, link }
            }
            _ => Role::TailCall { target: to },
        },
        (OperandKind::Input(_), _) if link.is_some() => Role::CallIndirect { target: to },
        (OperandKind::Input(_), _) if !writes => Role::JumpIndirect { target: to },
        _ => return None,
    })
}

fn inverse(target: &Target, meanings: &[Meaning], branch: &Meaning, condition: &Expr) -> Inverse {
    if let Expr::Operand(_, operand) = branch.normaliser.simplify(condition)
        && branch.kind(operand) == Some(OperandKind::Condition)
    {
        return Inverse::Condition(operand);
    }
    let is_label = |index: u8| branch.kind(index) == Some(OperandKind::Label);
    let place = |index: u8| (0..index).filter(|&earlier| !is_label(earlier)).count();
    let opposes = |other: &Meaning| {
        let Some(Jump { condition: Some(theirs), .. }) = other.jump else { return false };
        let differ = |sample| {
            let (ours, theirs) =
                (samples::evaluate(condition, sample, &place), samples::evaluate(&theirs, sample, &place));
            ours.zip(theirs).is_some_and(|(ours, theirs)| ours != theirs)
        };
        let only_jumps = !other.irregular && other.effects == branch.effects && other.writes.is_empty();
        only_jumps && same_operands(target, branch, other) && (0..samples::SAMPLES).all(differ)
    };
    meanings.iter().position(opposes).map_or(Inverse::None, |index| Inverse::Instruction(InstructionId(index as u16)))
}

/// Two inputs that can be exchanged. Results must match in structure; formulas for a carry seldom do, and are tried.
pub fn commutes(target: &Target, meaning: &Meaning) -> Option<(u8, u8)> {
    if !meaning.only_computes() || meaning.results.is_empty() && meaning.flags.is_empty() {
        return None;
    }
    let inputs = meaning.operands().filter_map(|(index, kind)| match kind {
        OperandKind::Input(class) => Some((index, target[class].ty)),
        _ => None,
    });
    let pairs =
        inputs.clone().flat_map(|a| inputs.clone().filter(move |b| a.0 < b.0 && a.1 == b.1).map(move |b| (a.0, b.0)));
    let place = source_places(meaning);
    pairs.into_iter().find(|&(a, b)| {
        let other = |index: u8| {
            if index == a {
                b
            } else if index == b {
                a
            } else {
                index
            }
        };
        let exchange = |expr: &Expr| match *expr {
            Expr::Operand(ty, index) => Some(Expr::Operand(ty, other(index))),
            _ => None,
        };
        let symmetric = |expr: &Expr| equivalent(expr, &replace(expr, &exchange));
        let agrees = |formula: &Expr, sample| {
            let value = samples::evaluate(formula, sample, &place);
            value.is_some() && value == samples::evaluate(formula, sample, &|index| place(other(index)))
        };
        meaning.canonical.iter().all(|(_, value)| symmetric(value))
            && meaning.flags.iter().all(|(_, flag)| symmetric(flag) || (0..samples::SAMPLES).all(|at| agrees(flag, at)))
    })
}
