//! Prints a formula as SMT-LIB.
//!
//! Every term is a bit vector, a truth one of a single bit. Terms are numbered as they are met, so the text of a
//! formula depends on nothing else, and can be the key of a cache.

use super::operations::{float_bounds, float_format};
use super::terms::{Node, Term, Terms};
use std::collections::BTreeSet;
use std::fmt::Write;
use tdl_tables::{Op, Type, truncate};

#[derive(Clone, Copy, PartialEq)]
pub enum Precision {
    /// Products, quotients, arithmetic on floats and irregular immediates are unknown functions. What holds so holds
    /// for the real ones, and most claims need only that equal operands give equal results.
    Abstract,
    Exact,
    /// Each variable has only this many bits: an integer's lowest, with its sign extended, or a float's highest.
    Narrow(u8),
}

/// Asks whether a truth can hold.
pub struct Query {
    /// Declarations and assertions.
    pub script: String,
    /// The names of the terms whose values are wanted if it can.
    pub shown: Vec<String>,
    /// Whether it is worth only a small part of the solver's time, as there is another way.
    pub is_brief: bool,
}

/// Whether [`Precision::Abstract`] hides it.
pub fn is_hard(terms: &Terms, term: Term) -> bool {
    match terms.node(term) {
        Node::Apply(op, from, _) => {
            from.float || terms.ty(term).float || matches!(op, Op::Mul | Op::UMulHigh | Op::UDiv | Op::SDiv)
        }
        node => matches!(node, Node::Member(..)),
    }
}

fn sort(bits: u8) -> String {
    format!("(_ BitVec {bits})")
}

fn number(bits: u8, value: u128) -> String {
    format!("(_ bv{} {bits})", truncate(Type::int(bits), value))
}

fn bit(of: &str, place: u8) -> String {
    format!("((_ extract {place} {place}) {of})")
}

fn to_float(ty: Type) -> String {
    let (exponent, fraction) = float_format(ty);
    format!("(_ to_fp {exponent} {})", fraction + 1)
}

struct Printer<'a> {
    terms: &'a Terms,
    precision: Precision,
    names: Vec<String>,
    functions: BTreeSet<String>,
    has_floats: bool,
    declarations: String,
    /// Each opens a `let`. With `define-fun`, z3 walks all that a name stands for at each use, outside its limit of steps.
    bindings: Vec<String>,
    facts: String,
}

impl Query {
    pub fn new(terms: &Terms, truth: Term, shown: &[Term], precision: Precision) -> Query {
        let names = vec![String::new(); terms.len()];
        let (functions, declarations, bindings, facts) = Default::default();
        let mut printer =
            Printer { terms, precision, names, functions, has_floats: false, declarations, bindings, facts };
        for (index, term) in terms.reached(shown.iter().copied().chain([truth])).into_iter().enumerate() {
            printer.names[term.index()] = printer.define(term, format!("t{index}"));
        }
        let mut show = |(index, &term): (usize, &Term)| {
            let name = printer.unknown(format!("shown{index}"), terms.bits(term));
            printer.facts += &format!("(= {name} {})\n", printer.names[term.index()]);
            name
        };
        let shown = shown.iter().enumerate().map(&mut show).collect();
        let Printer { names, functions, has_floats, declarations, bindings, facts, .. } = printer;
        let logic = if has_floats {
            "ALL"
        } else if functions.is_empty() {
            "QF_BV"
        } else {
            "QF_UFBV"
        };
        let functions: String = functions.into_iter().collect();
        let body = format!(
            "{}(and true {facts}(= {} #b1)){}",
            bindings.concat(),
            names[truth.index()],
            ")".repeat(bindings.len())
        );
        let script = format!("(set-logic {logic})\n{functions}{declarations}(assert {body})\n");
        Query { script, is_brief: false, shown }
    }
}

impl Printer<'_> {
    fn unknown(&mut self, name: String, bits: u8) -> String {
        let _ = writeln!(self.declarations, "(declare-const {name} {})", sort(bits));
        name
    }

    fn call(&mut self, function: &str, term: Term) -> String {
        let (terms, operands) = (self.terms, self.terms.operands(term));
        let function = format!("{function}_{}_{}", terms.bits(operands[0]), terms.bits(term));
        let sorts: Vec<_> = operands.iter().map(|&operand| sort(terms.bits(operand))).collect();
        self.functions.insert(format!("(declare-fun {function} ({}) {})\n", sorts.join(" "), sort(terms.bits(term))));
        let mut names: Vec<_> = operands.iter().map(|operand| self.names[operand.index()].clone()).collect();
        let call = format!("({function} {})", names.join(" "));
        if matches!(terms.node(term), Node::Apply(op, ..) if op.commutes()) {
            names.swap(0, 1);
            let _ = writeln!(self.facts, "(= {call} ({function} {}))", names.join(" "));
        }
        call
    }

    /// Gives what stands for it.
    fn define(&mut self, term: Term, name: String) -> String {
        let (terms, ty) = (self.terms, self.terms.ty(term));
        let hides = self.precision == Precision::Abstract && is_hard(terms, term);
        let body = match (terms.node(term), self.precision) {
            (Node::Constant(value), _) => return number(ty.bits, *value),
            (Node::Variable(_), Precision::Narrow(bits)) if bits < ty.bits => {
                let free = if ty.float { ty.bits.min(float_format(ty).0 + bits) } else { bits };
                let inner = self.unknown(format!("{name}n"), free);
                match ty.bits - free {
                    rest @ 1.. if ty.float => format!("(concat {inner} {})", number(rest, 0)),
                    rest => format!("((_ sign_extend {rest}) {inner})"),
                }
            }
            (Node::Variable(_), _) => return self.unknown(name, ty.bits),
            (Node::Byte(_), _) => self.call("memory", term),
            (Node::Member(..), _) if hides => return self.unknown(name, 1),
            (Node::Member(value, set), _) => {
                let (bits, value) = (terms.bits(*value), &self.names[value.index()]);
                let cases =
                    terms.sets[*set].iter().map(|entry| format!(" (= {value} {})", number(bits, entry.0 as u128)));
                format!("(ite (or false{}) #b1 #b0)", cases.collect::<String>())
            }
            (Node::Apply(op, _, operands), _) => {
                let names: Vec<_> = operands.iter().map(|operand| self.names[operand.index()].clone()).collect();
                let body = if hides { self.call(op.name(), term) } else { self.operation(term, &name, &names) };
                if matches!(op, Op::UDiv | Op::SDiv) {
                    let anything = self.unknown(format!("{name}u"), ty.bits);
                    format!("(ite (= {} {}) {anything} {body})", names[1], number(ty.bits, 0))
                } else {
                    body
                }
            }
        };
        self.bindings.push(format!("(let (({name} {body}))\n"));
        name
    }

    fn operation(&mut self, term: Term, name: &str, operands: &[String]) -> String {
        use Op::*;
        let (Node::Apply(op, from, _), ty) = (self.terms.node(term), self.terms.ty(term)) else { return String::new() };
        let (a, all, bits) = (&operands[0], operands.join(" "), from.bits);
        let counted = |order: &mut dyn Iterator<Item = (u8, u8)>| {
            order.fold(number(bits, bits.into()), |rest, (place, count)| {
                format!("(ite (= {} #b1) {} {rest})", bit(a, place), number(bits, count.into()))
            })
        };
        let reversed = |size: u8| {
            let pieces = (0..bits / size).map(|at| format!("((_ extract {} {}) {a})", at * size + size - 1, at * size));
            let whole = pieces.reduce(|upper, lower| format!("(concat {upper} {lower})"));
            whole.map_or(number(bits, 0), |whole| format!("((_ zero_extend {}) {whole})", bits % size))
        };
        match op {
            Add | Sub | Mul | UDiv | SDiv | And | Or | Xor | Shl | LShr | AShr => format!("(bv{} {all})", op.name()),
            Eq => format!("(ite (= {all}) #b1 #b0)"),
            Ult | Slt => format!("(ite (bv{} {all}) #b1 #b0)", op.name()),
            Select => format!("(ite (= {a} #b1) {} {})", operands[1], operands[2]),
            ZExt => format!("((_ zero_extend {}) {a})", ty.bits - bits),
            SExt => format!("((_ sign_extend {}) {a})", ty.bits - bits),
            Trunc => format!("((_ extract {} 0) {a})", ty.bits - 1),
            UMulHigh => {
                let (extend, top) = (format!("(_ zero_extend {bits})"), 2 * u32::from(bits) - 1);
                format!("((_ extract {top} {bits}) (bvmul ({extend} {a}) ({extend} {})))", operands[1])
            }
            Clz => counted(&mut (0..bits).map(|place| (place, bits - 1 - place))),
            Ctz => counted(&mut (0..bits).rev().map(|place| (place, place))),
            Popcount => {
                // A tree of adders, each no wider than its sum.
                let (mut sums, mut width): (Vec<_>, u8) = ((0..bits).map(|place| bit(a, place)).collect(), 1);
                while sums.len() > 1 {
                    let wider = |pair: &[String]| {
                        pair.iter().map(|sum| format!("(concat #b0 {sum})")).reduce(|a, b| format!("(bvadd {a} {b})"))
                    };
                    (sums, width) = (sums.chunks(2).filter_map(wider).collect(), width + 1);
                }
                format!("((_ zero_extend {}) {})", bits - width, sums[0])
            }
            ByteSwap => reversed(8),
            BitReverse => reversed(1),
            _ => self.float_operation(*op, ty, *from, name, operands),
        }
    }

    fn float_operation(&mut self, op: Op, ty: Type, from: Type, name: &str, operands: &[String]) -> String {
        use Op::*;
        self.has_floats = true;
        let floats =
            || operands.iter().map(|bits| format!("({} {bits})", to_float(from))).collect::<Vec<_>>().join(" ");
        let function = match op {
            FloatToSigned | FloatToUnsigned => {
                let (signed, value) = (op == FloatToSigned, floats());
                let (below, above) = float_bounds(from, ty.bits, signed);
                let [below, above] =
                    [below, above].map(|bound| format!("({} {})", to_float(from), number(from.bits, bound)));
                let least = u128::from(signed) << (ty.bits - 1);
                let [zero, least, most] = [0, least, !least].map(|it| number(ty.bits, it));
                let exact = format!("((_ fp.to_{}bv {}) RTZ {value})", if signed { 's' } else { 'u' }, ty.bits);
                let clamped =
                    format!("(ite (fp.leq {value} {below}) {least} (ite (fp.geq {value} {above}) {most} {exact}))");
                return format!("(ite (fp.isNaN {value}) {zero} {clamped})");
            }
            SignedToFloat | FConvert => format!("{} RNE", to_float(ty)),
            UnsignedToFloat => format!("{} RNE", to_float(ty).replace("to_fp", "to_fp_unsigned")),
            FMin | FMax => format!("fp.{}", &op.name()[1..]),
            FMulAdd => "fp.fma RNE".into(),
            FFloor => "fp.roundToIntegral RTN".into(),
            FCeil => "fp.roundToIntegral RTP".into(),
            FTrunc => "fp.roundToIntegral RTZ".into(),
            FRound => "fp.roundToIntegral RNA".into(),
            FRoundEven => "fp.roundToIntegral RNE".into(),
            _ => format!("fp.{} RNE", &op.name()[1..]),
        };
        // A NaN has many patterns of bits, so the standard has no function from a float to them.
        let (result, operands) =
            (self.unknown(format!("{name}f"), ty.bits), if from.float { floats() } else { operands[0].clone() });
        let _ = writeln!(self.facts, "(= ({} {result}) ({function} {operands}))", to_float(ty));
        result
    }
}
