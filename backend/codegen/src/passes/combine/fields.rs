//! Turns a union of bit fields into a chain of insertions, where the target has an instruction for one.
//!
//! The optimiser clears all the fields with one mask, and drops the mask of a value that is known to fit. A rule for
//! an insertion wants to see one field, and both of its masks.
//!
//! ```text
//!   x & ~0xff0 | a << 4 & 0xf0 | b << 8      =>      t = x & ~0xf0 | a << 4 & 0xf0;   t & ~0xf00 | b << 8 & 0xf00
//! ```

use crate::ir::lir::{Function, Kind, Uses, Value, low_mask};
use crate::ir::{Analyses, Kept};
use crate::model::{Builder, Model, Want};
use smallvec::{SmallVec, smallvec};
use tdl_tables::{Op, Type};

const MAX_TERMS: usize = 12;

/// The low bits of `value`, moved up to a run of ones.
struct Field {
    value: Value,
    mask: u64,
    /// Whether it takes an operation to clear the value's other bits.
    is_masked: bool,
}

fn can_insert(model: &Model, ty: Type) -> bool {
    model.variants(Op::Or, Want::Value).iter().any(|variant| {
        let count = |op: Op| variant.count(op, ty);
        matches!(variant.rule.steps, [step] if !model.forms.of(step.instruction).is_empty())
            && count(Op::And) == 2
            && count(Op::Shl) == 1
            && count(Op::LShr) == 0
    })
}

pub fn run(function: &mut Function, analyses: &mut Analyses, model: &Model) -> Kept {
    if !can_insert(model, model.word) {
        return Kept::All;
    }
    let (graph, uses) = analyses.uses(function);
    let (mut builder, mut kept) = (Builder::new(function, model), Kept::All);
    let mut is_inner = vec![false; builder.function.nodes.len()];
    for &block in &graph.order {
        let (mut additions, length) = (Vec::new(), builder.function[block].nodes.len());
        for position in (0..length).rev() {
            let root = builder.function[block].nodes[position];
            if builder.function[root].kind != Kind::Op(Op::Or) || is_inner[root.index()] {
                continue;
            }
            let terms = terms(&builder, uses, root, &mut is_inner);
            (builder.block, builder.source) = (block, builder.function[root].source);
            if let Some(chain) = chain(&mut builder, uses, &terms) {
                additions.extend(builder.function[block].nodes.drain(length..).map(|new| (root, false, new)));
                builder.function.replace(root, chain);
                kept = Kept::Graph;
            }
        }
        builder.function.insert(additions);
    }
    kept
}

/// What a tree of `or` joins.
fn terms(builder: &Builder, uses: &Uses, root: Value, is_inner: &mut [bool]) -> SmallVec<[Value; MAX_TERMS]> {
    let (mut terms, mut next): (SmallVec<_>, _) = (smallvec![root], 0);
    while let Some(&term) = terms.get(next).filter(|_| terms.len() < MAX_TERMS) {
        let is_own = term == root || uses.of(term) == 1 && builder.function[term].block == builder.function[root].block;
        match builder.matching(term, Op::Or).filter(|_| is_own) {
            Some((left, right)) => {
                (is_inner[term.index()], terms[next]) = (true, left);
                terms.push(right);
            }
            None => next += 1,
        }
    }
    terms
}

fn field(builder: &Builder, uses: &Uses, term: Value) -> Option<Field> {
    let (ty, masked) = (builder.ty(term), builder.matching_constant(term, Op::And));
    let moved = masked.map_or(term, |masked| masked.0);
    let (value, place) = builder.matching_constant(moved, Op::Shl).unwrap_or((moved, 0));
    let mask = masked.map_or(builder.known(term).max(ty), |masked| masked.1 as u64 & ty.mask());
    let is_run = mask != 0
        && mask != ty.mask()
        && mask >> (place & 63) << (place & 63) == mask
        && mask >> (place & 63) == low_mask(mask.count_ones());
    let is_own = value == term || uses.of(term) == 1 && (value == moved || uses.of(moved) == 1);
    (is_run && is_own && !builder.function[value].floats()).then_some(Field {
        value,
        mask,
        is_masked: masked.is_some(),
    })
}

/// Appends the insertions, if they spare a mask.
fn chain(builder: &mut Builder, uses: &Uses, terms: &[Value]) -> Option<Value> {
    let ty = builder.ty(terms[0]);
    let bits = |term: Value| builder.known(term).max(ty);
    terms.iter().try_fold(0, |all, &term| (all & bits(term) == 0).then_some(all | bits(term)))?;
    // What the rest go into is the widest of those that are no field, or failing that the lowest field.
    let rank = |term: &&Value| match field(builder, uses, **term) {
        _ if builder.function[**term].floats() => (0, 0),
        Some(field) if !field.is_masked => (1, field.mask.leading_zeros()),
        Some(field) => (2, field.mask.count_ones()),
        None => (3, bits(**term).count_ones()),
    };
    let base = *terms.iter().max_by_key(rank).filter(|&&base| uses.of(base) == 1 && can_insert(builder.model, ty))?;
    let others = || terms.iter().copied().filter(|&term| term != base);
    let mut fields: SmallVec<[(Value, Field); 4]> =
        others().filter_map(|term| Some((term, field(builder, uses, term)?))).collect();
    let covered = fields.iter().fold(0, |all, (_, field)| all | field.mask);
    let cleared = builder.matching_constant(base, Op::And);
    let whole = cleared.filter(|&(whole, keep)| builder.known(whole).max(ty) & !(keep as u64 | covered) == 0);
    fields.retain(|(_, field)| whole.is_some() || field.is_masked && field.mask & 1 == 0);
    // An insertion clears its whole field, which must then hold nothing else.
    let kept =
        terms.iter().filter(|&&term| fields.iter().all(|it| it.0 != term)).fold(0, |all, &term| all | bits(term));
    fields.iter().try_fold(kept, |all, (_, field)| (all & field.mask == 0).then_some(all | field.mask))?;
    if fields.is_empty() {
        return None;
    }
    let rest: SmallVec<[Value; 4]> = others().filter(|&term| fields.iter().all(|it| it.0 != term)).collect();
    let with = |builder: &mut Builder, op: Op, value: Value, constant: u64| {
        let constant = builder.constant(ty, constant as i64);
        builder.push(Kind::Op(op), ty, &[value, constant])
    };
    let mut chain = whole.map_or(base, |whole| whole.0);
    for (_, Field { value, mask, .. }) in fields {
        let moved = if mask & 1 == 0 { with(builder, Op::Shl, value, mask.trailing_zeros().into()) } else { value };
        let parts = [with(builder, Op::And, chain, !mask), with(builder, Op::And, moved, mask)];
        chain = builder.push(Kind::Op(Op::Or), ty, &parts);
    }
    Some(rest.into_iter().fold(chain, |chain, term| builder.push(Kind::Op(Op::Or), ty, &[chain, term])))
}
