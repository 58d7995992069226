//! Finds the rules that selection can never choose.
//!
//! A rule is beaten if, under every set of features and every goal that it has, another with the same pattern applies
//! to the same constants and costs no more. Only the few features that these rules mention matter, so all their
//! combinations are tried.

use rustc_hash::FxHashMap;
use std::fmt::Write;
use tdl_tables::{
    Accepts, Argument, Expr, Features, Form, Goal, Immediate, Pattern, RegSet, Rule, Step, Subtarget, Target,
};

const GOALS: [Goal; 3] = [Goal::Speed, Goal::Size, Goal::MinSize];
/// Rules that depend on more features than this are given the benefit of the doubt.
const MOST_FEATURES: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    MayWin,
    /// No set of features has both it and its instructions.
    Unavailable,
    /// With this earlier rule.
    Ties(usize),
    LosesTo(usize),
}

/// A rule whose variables are numbered as its pattern meets them, so that two can be compared as text.
struct Entrant {
    index: usize,
    rule: &'static Rule,
    variables: Vec<u8>,
    guard: Option<String>,
}

pub fn fates(target: &'static Target) -> Vec<Fate> {
    let mut groups: FxHashMap<String, Vec<Entrant>> = FxHashMap::default();
    for (index, rule) in target.rules.iter().enumerate() {
        let (mut key, mut variables) = (format!("{:?}", std::mem::discriminant(&rule.gives)), Vec::new());
        spell_pattern(&rule.pattern, &mut variables, &mut key);
        let guard = rule.guard.map(|guard| spelt(&guard, &variables));
        groups.entry(key).or_default().push(Entrant { index, rule, variables, guard });
    }
    let mut fates = vec![Fate::MayWin; target.rules.len()];
    for group in groups.values() {
        group.iter().for_each(|entrant| fates[entrant.index] = fate(target, entrant, group));
    }
    fates
}

fn number(variable: u8, variables: &mut Vec<u8>) -> usize {
    variables.iter().position(|&known| known == variable).unwrap_or_else(|| {
        variables.push(variable);
        variables.len() - 1
    })
}

fn spell_pattern(pattern: &Pattern, variables: &mut Vec<u8>, text: &mut String) {
    let _ = match *pattern {
        Pattern::Value(ty, variable) => write!(text, " v{}{ty}", number(variable, variables)),
        Pattern::Constant(ty, value) => write!(text, " {value}{ty}"),
        Pattern::Immediate(expr) => return spell(&expr, variables, text),
        Pattern::Symbol { variable, align } => write!(text, " @{}/{align}", number(variable, variables)),
        Pattern::Condition(variable) => write!(text, " ?{}", number(variable, variables)),
        Pattern::Node(ty, op, operands) => {
            operands.iter().for_each(|operand| spell_pattern(operand, variables, text));
            write!(text, " {}.{ty}", op.name())
        }
    };
}

fn spell(expr: &Expr, variables: &mut Vec<u8>, text: &mut String) {
    let _ = match *expr {
        Expr::Operand(ty, variable) => write!(text, " #{}{ty}", number(variable, variables)),
        Expr::Apply(ty, op, operands) => {
            operands.iter().for_each(|operand| spell(operand, variables, text));
            write!(text, " #{}.{ty}", op.name())
        }
        other => write!(text, " {other:?}"),
    };
}

fn spelt(expr: &Expr, variables: &[u8]) -> String {
    let mut text = String::new();
    spell(expr, &mut variables.to_vec(), &mut text);
    text
}

fn features_of(target: &Target, rule: &Rule) -> u128 {
    let of_step = |step: &Step| {
        let instruction = &target[step.instruction];
        instruction.forms.iter().map(|form| form.requires).chain(instruction.cycles.iter().map(|entry| entry.requires))
    };
    let all = rule.steps.iter().flat_map(of_step).chain([rule.requires]);
    all.fold(0, |features, requires| features | requires.all.0 | requires.none.0)
}

fn is_available(subtarget: Subtarget, rule: &Rule) -> bool {
    rule.requires.holds(subtarget.features) && rule.steps.iter().all(|step| subtarget.has(step.instruction))
}

fn serves(rule: &Rule, goal: Goal) -> bool {
    rule.goals.is_empty() || rule.goals.contains(&goal)
}

fn fate(target: &'static Target, entrant: &Entrant, group: &[Entrant]) -> Fate {
    let rivals = || {
        let others = group.iter().filter(|rival| rival.index != entrant.index);
        others.filter(|rival| rival.guard.is_none() || rival.guard == entrant.guard)
    };
    let features = rivals().chain([entrant]).fold(0, |all, each| all | features_of(target, each.rule));
    if features.count_ones() > MOST_FEATURES {
        return Fate::MayWin;
    }
    let subsets = std::iter::successors(Some(features), |&subset| Some(subset.checked_sub(1)? & features));
    let subtargets = subsets.map(|subset| Subtarget { target, cpu: "", features: target.implied(Features(subset)) });
    let mut fate = Fate::Unavailable;
    for subtarget in subtargets.filter(|&subtarget| is_available(subtarget, entrant.rule)) {
        let winners: Vec<_> = rivals().filter_map(|rival| Some((rival, against(subtarget, entrant, rival)?))).collect();
        for goal in GOALS.into_iter().filter(|&goal| serves(entrant.rule, goal)) {
            match winners.iter().find(|winner| serves(winner.0.rule, goal)) {
                Some(winner) if !matches!(fate, Fate::LosesTo(_)) => fate = winner.1,
                Some(_) => {}
                None => return Fate::MayWin,
            }
        }
    }
    fate
}

/// The least and the most bytes, the cycles, and the registers that it must destroy.
fn cost(subtarget: Subtarget, rule: &Rule) -> ([u32; 3], RegSet) {
    rule.steps.iter().fold(([0; 3], RegSet::EMPTY), |([least, most, cycles], lost), step| {
        let forms = subtarget.forms(step.instruction);
        let bytes = forms.clone().map(|form| u32::from(form.bytes));
        let clobbers = forms.fold(RegSet::ALL, |all, form| all & form.clobbers);
        let [smallest, largest] = [bytes.clone().min(), bytes.max()].map(Option::unwrap_or_default);
        let sums = [least + smallest, most + largest, cycles + subtarget.cycles(step.instruction)];
        (sums, lost | clobbers | subtarget.target[step.instruction].writes)
    })
}

fn against(subtarget: Subtarget, entrant: &Entrant, rival: &Entrant) -> Option<Fate> {
    if !is_available(subtarget, rival.rule) {
        return None;
    }
    let ((mine, my_losses), (theirs, their_losses)) = (cost(subtarget, entrant.rule), cost(subtarget, rival.rule));
    let is_no_worse =
        mine.iter().zip(theirs).all(|(&mine, theirs)| theirs <= mine) && their_losses.is_subset(my_losses);
    if !is_no_worse || !rival.rule.steps.iter().all(|step| always_fits(subtarget, step, rival, entrant)) {
        None
    } else if theirs[1] < mine[0] || theirs[2] < mine[2] || (theirs[0] < mine[0] && theirs[1] < mine[1]) {
        Some(Fate::LosesTo(rival.index))
    } else {
        (mine == theirs && rival.index < entrant.index).then_some(Fate::Ties(rival.index))
    }
}

/// Whether a step of the rival can encode its constants whenever all the entrant's steps can encode theirs.
fn always_fits(subtarget: Subtarget, step: &Step, rival: &Entrant, entrant: &Entrant) -> bool {
    let constant = |argument: &Argument, owner: &Entrant| match argument {
        Argument::Immediate(expr) => Some(spelt(expr, &owner.variables)),
        Argument::Modified(_, modifier) => Some(format!("{modifier:?}")),
        Argument::Variable(variable) if is_constant(&owner.rule.pattern, *variable) => {
            Some(format!("{:?}", owner.variables.iter().position(|known| known == variable)))
        }
        _ => None,
    };
    let constants = |step: &Step, owner| -> Vec<(usize, String)> {
        let arguments = step.arguments.iter().enumerate();
        arguments.filter_map(|(place, argument)| Some((place, constant(argument, owner)?))).collect()
    };
    let theirs = constants(step, rival);
    theirs.is_empty()
        || entrant.rule.steps.iter().any(|own| {
            let mine = constants(own, entrant);
            let covers = |wide: &Form, narrow: &Form| {
                let mut places = theirs.iter().zip(&mine).map(|(theirs, mine)| (theirs.0, mine.0));
                (wide.guard.is_none() || std::ptr::eq(wide, narrow))
                    && wide.bytes <= narrow.bytes
                    && places.all(|(at, own_at)| match (wide.accepts[at], narrow.accepts[own_at]) {
                        (Accepts::Immediate(a), Accepts::Immediate(b)) => {
                            a == b || contains(&subtarget.target[a], &subtarget.target[b])
                        }
                        _ => std::ptr::eq(wide, narrow),
                    })
            };
            let is_covered = |narrow| subtarget.forms(step.instruction).any(|wide| covers(wide, narrow));
            mine.iter().map(|each| &each.1).eq(theirs.iter().map(|each| &each.1))
                && subtarget.forms(own.instruction).all(is_covered)
        })
}

fn is_constant(pattern: &Pattern, wanted: u8) -> bool {
    match *pattern {
        Pattern::Immediate(expr) => expr.operand_mask() >> wanted & 1 != 0,
        Pattern::Symbol { variable, .. } => variable == wanted,
        Pattern::Node(_, _, operands) => operands.iter().any(|operand| is_constant(operand, wanted)),
        _ => false,
    }
}

fn contains(wide: &Immediate, narrow: &Immediate) -> bool {
    wide.table.is_empty()
        && narrow.table.is_empty()
        && narrow.relocations.is_empty()
        && (wide.min <= narrow.min && narrow.max <= wide.max)
        && wide.multiple_of <= narrow.multiple_of
        && (narrow.nonzero || !wide.nonzero)
}
