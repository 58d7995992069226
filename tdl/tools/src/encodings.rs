//! Checks that text and bits each say which instruction is meant, and with which operands.
//!
//! Every fault comes with operands that show it, so none is a false alarm; one that needs rare operands may be missed.

use crate::behaviour::differ;
use crate::finding::Finding;
use crate::operands::{Choice, Encoded};
use tdl_language::Site;
use tdl_tables::{Expr, Features, OperandKind, Piece, Target, Type};

/// How many sets of operands each form of a pair contributes.
const SAMPLES: u64 = 4;

pub fn check(target: &'static Target, findings: &mut Vec<Finding>) {
    let forms = Encoded::all(target);
    let samples: Vec<Vec<Choice>> =
        forms.iter().map(|form| (0..SAMPLES).map_while(|seed| form.draw(seed)).collect()).collect();
    for (form, samples) in forms.iter().zip(&samples) {
        findings.extend(split_unit(form));
        findings.extend(missing_from_syntax(form));
        let operands = 0..form.candidates.len();
        findings.extend(samples.first().and_then(|base| operands.into_iter().find_map(|at| lost_bits(form, base, at))));
    }
    let keys: Vec<_> = forms.iter().map(|form| (form.mask, form.encoding.fixed, form.form.bytes)).collect();
    for (later, key) in keys.iter().enumerate() {
        let may_meet = |&earlier: &usize| {
            let other = keys[earlier];
            (key.1 ^ other.1) & key.0 & other.0 == 0 && key.2 == other.2 && coexist(&forms[later], &forms[earlier])
        };
        let side = |index: usize| (&forms[index], &samples[index][..]);
        findings.extend((0..later).filter(may_meet).find_map(|earlier| clash(side(later), side(earlier))));
    }
}

fn place(form: &Encoded) -> Site {
    Site::Form(form.id, form.form.origin)
}

fn split_unit(form: &Encoded) -> Option<Finding> {
    let (bytes, unit) = (form.form.bytes, form.target.encoding_unit);
    let least = form.target.code_alignment.iter().map(|entry| entry.value).min()?;
    let step = if bytes > unit { unit.max(least) } else { least };
    let message =
        format!("this form has {} bits, but instructions come in multiples of {}", bytes * 8, u32::from(step) * 8);
    (!bytes.is_multiple_of(step))
        .then(|| Finding::error(place(form), message).help("some bits are unassigned, or assigned twice"))
}

fn printed(pieces: &[Piece]) -> u32 {
    pieces.iter().fold(0, |all, piece| match piece {
        Piece::Operand(index) => all | 1 << index,
        Piece::Computed(expr) => all | expr.operand_mask(),
        Piece::UnlessZero(index, inner) => all | 1 << index | printed(inner),
        Piece::Text(_) | Piece::Predicate(_) => all,
    })
}

fn missing_from_syntax(form: &Encoded) -> Option<Finding> {
    let shown = form.with_ties(printed(form.encoding.syntax) | form.form.guard.as_ref().map_or(0, Expr::operand_mask));
    let encoded = form.encoding.fields.iter().fold(0, |all, field| all | field.value.operand_mask());
    let mut operands = form.instruction.operands.iter().enumerate();
    let (_, operand) = operands.find(|&(index, operand)| {
        (encoded & !shown) >> index & 1 != 0 && form.candidates[index].len() > 1 && operand.kind != OperandKind::Table
    })?;
    let message = format!("the operand `{}` is missing from this syntax", operand.name);
    Some(Finding::error(place(form), message).help(format!("write `{{{}}}` where it belongs", operand.name)))
}

/// Finds two values of an operand that the bits do not tell apart.
fn lost_bits(form: &Encoded, base: &Choice, operand: usize) -> Option<Finding> {
    form.encoding.fields.iter().find(|field| field.value.operand_mask() >> operand & 1 != 0)?;
    let encodings = form.candidates[operand].iter().filter_map(|&value| {
        let mut choice = *base;
        form.set(&mut choice, operand, value);
        form.admits(&choice).then(|| (form.encode(&choice), value))
    });
    let mut encodings: Vec<_> = encodings.collect();
    encodings.sort_by_key(|entry| entry.0);
    let pair = encodings.windows(2).find(|pair| pair[0].0 == pair[1].0)?;
    let name = form.instruction.operands[operand].name;
    let [a, b] = [pair[0].1, pair[1].1];
    let (lost, mut seen, mut twice) = ((form.reading(operand, a) ^ form.reading(operand, b)) as u64, 0, 0);
    for field in form.plain_fields(operand) {
        let bits = Type::int(field.width).mask() << field.from.min(63);
        (seen, twice) = (seen | bits, twice | seen & bits);
    }
    let mut message = format!("the operand `{name}` does not fit these bits");
    if lost & seen == 0 && lost != 0 && seen != 0 {
        message = format!("bit {} of `{name}` is unassigned", lost.trailing_zeros());
        if twice != 0 {
            message += &format!(", and bit {} is assigned twice", twice.trailing_zeros());
        }
    }
    let [a, b] = [a, b].map(|value| form.show_value(operand, value));
    let help = format!("{a} and {b} get the same encoding; encode more of `{name}`, or restrict it with `where`");
    Some(Finding::error(place(form), message).help(help))
}

/// Whether some set of features has both forms.
fn coexist(a: &Encoded, b: &Encoded) -> bool {
    let (one, other) = (a.form.requires, b.form.requires);
    a.target.implied(Features(one.all.0 | other.all.0)).0 & (one.none.0 | other.none.0) == 0
}

fn clash(later: (&Encoded, &[Choice]), earlier: (&Encoded, &[Choice])) -> Option<Finding> {
    let (this, that) = (later.0, earlier.0);
    // Operands of one form, under the fixed bits of both.
    let meetings = [(later, that), (earlier, this)].into_iter().flat_map(|((form, samples), other)| {
        samples.iter().map(move |choice| form.encode(choice) & !other.mask | other.encoding.fixed)
    });
    let is_copy = this.id != that.id && this.encoding.fields == that.encoding.fields && this.mask == that.mask;
    let kinds = |form: &Encoded| form.instruction.operands.iter().map(|operand| operand.kind);
    for bits in meetings {
        let Some((mine, theirs)) = this.decode(bits).and_then(|mine| Some((mine, that.decode(bits)?))) else {
            continue;
        };
        let is_clash = match differ((this, &mine), (that, &theirs)) {
            Some(true) => true,
            // Unless one is for the assembler, nothing can tell which of two copies is meant.
            known => {
                is_copy
                    && !this.form.assembler_only
                    && !that.form.assembler_only
                    && this.encoding.syntax.first() != that.encoding.syntax.first()
                    && this.form.accepts == that.form.accepts
                    && kinds(this).eq(kinds(that))
                    && (known.is_none() || this.instruction.meaning == that.instruction.meaning)
            }
        };
        if is_clash {
            let (digits, mine, theirs) = (usize::from(this.form.bytes) * 2 + 2, this.show(&mine), that.show(&theirs));
            let message = format!("two forms have the same bits: `{mine}` and `{theirs}` are both {bits:#0digits$x}");
            let finding = Finding::error(place(this), message).beside(place(that), "the other form");
            return Some(finding.help("change the fixed bits of one, or exclude these operands with `where`"));
        }
    }
    None
}
