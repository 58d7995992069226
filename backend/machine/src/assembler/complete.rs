//! A reading under way, and the search for the operands that its text does not show.

use super::fragment::Reading;
use super::scan::Cursor;
use crate::encode::immediate_at;
use crate::forms::{accepts, mentions};
use smallvec::SmallVec;
use tdl_tables::{Expr, OperandKind, Target, Type};

/// The most values that are tried for an operand that the text does not show.
const MAX_SEARCH: usize = 1 << 16;

/// A reading under way.
#[derive(Clone)]
pub(super) struct Match<'t> {
    pub reading: Reading,
    pub cursor: Cursor<'t>,
    pub last_operand: Cursor<'t>,
    /// A bit for each operand that has its value.
    pub bound: u8,
    pub computed: SmallVec<[(&'static Expr, i64); 2]>,
    pub in_mnemonic: bool,
    pub saw_predicate: bool,
    /// Whether the prefix of an immediate has just been read.
    pub is_marked: bool,
}

pub(super) fn bind(state: &mut Match, operand: u8, value: i64) -> Option<()> {
    let old = std::mem::replace(&mut state.reading.inst.operands[usize::from(operand)], value);
    let agrees = state.bound >> operand & 1 == 0 || old == value;
    state.bound |= 1 << operand;
    agrees.then_some(())
}

/// A number may be written with or without a sign.
pub(super) fn canonical(ty: Type, value: i64) -> Option<i64> {
    (ty.wrap(value) == value || value as u64 & ty.mask() == value as u64).then(|| ty.wrap(value))
}

/// Finds the operands that the text did not show, and checks all that does not depend on an address.
pub(super) fn complete(target: &Target, state: &mut Match) -> Option<()> {
    let (form, operands) = (state.reading.form, target[state.reading.inst.instruction].operands);
    let is_bound = |state: &Match, operand: u8| state.bound >> operand & 1 != 0;
    let follow_ties = |state: &mut Match| {
        for (from, to) in form.ties.iter().flat_map(|&(output, input)| [(output, input), (input, output)]) {
            if is_bound(state, from) {
                bind(state, to, state.reading.inst.operands[usize::from(from)])?;
            }
        }
        Some(())
    };
    for (operand, kind) in (0u8..).zip(operands.iter().map(|operand| operand.kind)) {
        follow_ties(state)?;
        let value = match kind {
            _ if is_bound(state, operand) => continue,
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                (form.registers(operand.into()) & target[class].members).first()?.0.into()
            }
            OperandKind::Immediate(ty) => solve(target, state, operand, ty)?,
            OperandKind::Table => 0,
            _ => return None,
        };
        bind(state, operand, value)?;
    }
    let inst = &state.reading.inst;
    let agree = state.computed.iter().all(|&(expression, shown)| gives(expression, &inst.operands, shown));
    (agree && (state.reading.address.is_some() || accepts(target, form, inst))).then_some(())
}

fn gives(expression: &Expr, operands: &[i64], shown: i64) -> bool {
    expression.evaluate(operands).is_some_and(|value| Some(value) == canonical(expression.ty(), shown))
}

/// A value for an immediate that agrees with the computed numbers and the guard, as far as they can be told yet.
fn solve(target: &Target, state: &Match, operand: u8, ty: Type) -> Option<i64> {
    let (form, known) = (state.reading.form, state.bound | 1 << operand);
    let count = target[state.reading.inst.instruction].operands.len() as u8;
    let decided = |it: &Expr| (0..count).all(|other| known >> other & 1 != 0 || !mentions(it, other));
    let immediate = immediate_at(target, form, operand);
    let with = |value: i64| {
        let mut operands = state.reading.inst.operands;
        operands[usize::from(operand)] = value;
        operands
    };
    // Most computed numbers are linear in the operand, or show a part of it.
    let guesses = state.computed.iter().filter_map(|&(expression, shown)| {
        let (at_zero, at_one) = (expression.evaluate(&with(0))?, expression.evaluate(&with(1))?);
        Some(
            expression
                .ty()
                .wrap(shown.wrapping_sub(at_zero))
                .checked_div(at_one.wrapping_sub(at_zero))
                .unwrap_or(shown),
        )
    });
    let shifted = state
        .computed
        .iter()
        .flat_map(|&(_, shown)| (0..64).flat_map(move |shift| [shown << shift, !(shown << shift)]));
    let listed = immediate.iter().flat_map(|immediate| immediate.table).map(|entry| entry.0);
    let range =
        immediate.filter(|it| it.table.is_empty()).map(|it| (it.min..=it.max).step_by(it.multiple_of.max(1) as usize));
    let candidates = guesses.chain(shifted).chain(listed).chain(range.into_iter().flatten().take(MAX_SEARCH));
    candidates.map(|value| ty.wrap(value)).find(|&value| {
        immediate.is_none_or(|immediate| immediate.encode(value).is_some())
            && state.computed.iter().all(|&(it, shown)| !decided(it) || gives(it, &with(value), shown))
            && form.guard.iter().all(|it| !decided(it) || it.evaluate(&with(value)).is_some_and(|holds| holds != 0))
    })
}
