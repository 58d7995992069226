//! An instruction's statements, sorted by what they change, so that its shape can be read at a glance.

use super::input::VariableKind;
use super::normalise::{Normaliser, Types};
use super::tree::{apply, bit, constant, not, replace, walk};
use tdl_tables::Expr::{Apply, Constant};
use tdl_tables::{Accepts, Effects, Expr, Instruction, Op, OperandKind, Reg, RegSet, Statement, Target, Type};

#[derive(Clone, Copy)]
pub struct List {
    pub store: bool,
    pub operand: u8,
    pub address: Expr,
}

#[derive(Clone, Copy)]
pub struct Jump {
    pub condition: Option<Expr>,
    pub target: Expr,
}

pub struct Meaning<'a> {
    pub instruction: &'static Instruction,
    pub normaliser: Normaliser<'a>,
    /// Output operands and their simplified values.
    pub results: Vec<(u8, Expr)>,
    /// The same values in canonical form, where they have one.
    pub canonical: Vec<(u8, Expr)>,
    /// Each flag that it writes, and the formula as written.
    pub flags: Vec<(Reg, Expr)>,
    /// The other registers that it writes by name.
    pub registers: Vec<(Reg, Expr)>,
    /// Simplified values and their addresses.
    pub stores: Vec<(Expr, Expr)>,
    pub list: Option<List>,
    pub jump: Option<Jump>,
    pub traps: bool,
    /// It does something that the fields above do not show.
    pub irregular: bool,
    pub effects: Effects,
    /// The units that it reads by name.
    pub reads: RegSet,
    pub writes: RegSet,
}

impl<'a> Meaning<'a> {
    pub fn of(target: &Target, types: &'a Types, instruction: &'static Instruction) -> Meaning<'a> {
        let kinds = (0..).zip(instruction.operands).filter(|(_, operand)| is_constant(operand.kind));
        let mut meaning = Meaning {
            instruction,
            normaliser: Normaliser::new(types, kinds.fold(0, |mask, (index, _)| mask | bit(index))),
            results: Vec::new(),
            canonical: Vec::new(),
            flags: Vec::new(),
            registers: Vec::new(),
            stores: Vec::new(),
            list: None,
            jump: None,
            traps: false,
            irregular: false,
            effects: Effects::default(),
            reads: RegSet::EMPTY,
            writes: RegSet::EMPTY,
        };
        let mut partial = Vec::new();
        meaning.add(target, instruction.meaning, None, &mut partial);
        meaning.irregular |= !partial.is_empty();
        let canonical = |&(operand, value): &(u8, Expr)| {
            let value = meaning.normaliser.normalise(&value).filter(|canonical| canonical.ty() == value.ty());
            Some((operand, value?))
        };
        meaning.canonical = meaning.results.iter().map(|result| canonical(result).unwrap_or(*result)).collect();
        meaning
    }

    /// `partial` holds the outputs that have so far been set only under a condition, with that and the value.
    fn add(&mut self, target: &Target, body: &[Statement], guard: Option<Expr>, partial: &mut Vec<(u8, Expr, Expr)>) {
        for statement in body {
            let assigns = matches!(statement, Statement::SetOperand(..) | Statement::SetRegister(..));
            self.irregular |=
                guard.is_some() && !assigns && !matches!(statement, Statement::Jump(_) | Statement::If(..));
            match *statement {
                Statement::SetOperand(operand, value) => {
                    let value = self.read(target, &value);
                    self.set_operand(operand, value, guard, partial);
                }
                Statement::SetRegister(register, value) if Some(register) != target.frame.program_counter => {
                    let value = self.read(target, &value);
                    self.set_register(target, register, value, guard);
                }
                Statement::Jump(address) | Statement::SetRegister(_, address) => {
                    self.irregular |= self.effects.jumps;
                    self.effects.jumps = true;
                    self.jump = Some(Jump { condition: guard, target: self.read(target, &address) });
                }
                Statement::Store { address, value } => {
                    let (value, address) = (self.read(target, &value), self.read(target, &address));
                    let value = match self.tidy(&value) {
                        Apply(_, Op::Bitcast, &[inner]) => inner,
                        value => value,
                    };
                    self.effects.stores = true;
                    self.stores.push((value, self.tidy(&address)));
                }
                Statement::LoadList { list, address } | Statement::StoreList { list, address } => {
                    let store = matches!(statement, Statement::StoreList { .. });
                    self.effects.stores |= store;
                    self.effects.loads |= !store;
                    self.irregular |= self.list.is_some();
                    self.list = Some(List { store, operand: list, address: self.read(target, &address) });
                }
                Statement::If(condition, body) => {
                    let condition = self.read(target, &condition);
                    let both = guard.map_or(condition, |outer| apply(Type::I1, Op::And, &[outer, condition]));
                    self.add(target, body, Some(both), partial);
                }
                Statement::Trap => (self.traps, self.effects.opaque) = (true, true),
                Statement::Opaque => (self.irregular, self.effects.opaque) = (true, true),
            }
        }
    }

    /// Notes what an expression reads, and puts their values for constant registers.
    fn read(&mut self, target: &Target, expr: &Expr) -> Expr {
        let expr = replace(expr, &|expr| match *expr {
            Expr::Register(ty, register) => Some(constant(ty, target[register].constant?)),
            _ => None,
        });
        walk(&expr, &mut |expr| match *expr {
            Expr::Register(_, register) => self.reads |= target[register].units,
            Apply(_, op, _) => self.effects.loads |= op.is_load(),
            _ => {}
        });
        expr
    }

    fn set_operand(&mut self, operand: u8, value: Expr, guard: Option<Expr>, partial: &mut Vec<(u8, Expr, Expr)>) {
        self.irregular |= self.results.iter().any(|result| result.0 == operand);
        let Some(guard) = guard else { return self.results.push((operand, self.tidy(&value))) };
        let opposite = self.normaliser.simplify(&not(guard));
        match partial.iter().position(|other| other.0 == operand && other.1 == opposite) {
            Some(place) => {
                let (_, condition, if_true) = partial.remove(place);
                self.results.push((operand, self.tidy(&apply(value.ty(), Op::Select, &[condition, if_true, value]))));
            }
            None => partial.push((operand, self.normaliser.simplify(&guard), value)),
        }
    }

    fn set_register(&mut self, target: &Target, register: Reg, value: Expr, guard: Option<Expr>) {
        let whole = &target[register];
        if whole.constant.is_some() {
            return;
        }
        self.writes |= whole.units;
        if whole.units.iter().any(|unit| target[unit].bits != 1) {
            // Where a condition fails, the old value lives on. Compiled code never counts on that of a flag.
            if guard.is_some() {
                self.reads |= whole.units;
                self.irregular = true;
            }
            self.registers.push((register, value));
        } else if whole.parts.is_empty() {
            let earlier = self.flags.iter().position(|flag| flag.0 == register).map(|place| self.flags.remove(place).1);
            let old = earlier.unwrap_or(Expr::Register(Type::I1, register));
            self.flags.push((register, guard.map_or(value, |guard| apply(Type::I1, Op::Select, &[guard, value, old]))));
        } else {
            let mut offset = 0;
            for &part in whole.parts {
                let shifted = apply(value.ty(), Op::LShr, &[value, constant(value.ty(), offset)]);
                self.set_register(target, part, apply(Type::int(target[part].bits), Op::Trunc, &[shifted]), guard);
                offset += i64::from(target[part].bits);
            }
        }
    }

    /// Simplifies, and drops what only a manual has to say: the results of divisions that compiled code never makes,
    /// and the type that loaded bits have on their way.
    fn tidy(&self, expr: &Expr) -> Expr {
        replace(&self.normaliser.simplify(expr), &|expr| match *expr {
            Apply(ty, Op::Bitcast, &[Apply(_, Op::Load, address)]) => Some(Apply(ty, Op::Load, address)),
            _ => self.plain_division(expr).filter(|division| division != expr),
        })
    }

    fn plain_division(&self, expr: &Expr) -> Option<Expr> {
        match *expr {
            Apply(_, Op::UDiv | Op::SDiv | Op::URem | Op::SRem, _) => Some(*expr),
            Apply(_, Op::Select, &[condition, if_true, if_false]) => {
                let unless =
                    |test: Expr, arm| self.plain_division(arm).filter(|division| is_undefined(division, &test));
                unless(condition, &if_false).or_else(|| unless(self.normaliser.simplify(&not(condition)), &if_true))
            }
            _ => None,
        }
    }

    pub fn kind(&self, operand: u8) -> Option<OperandKind> {
        self.instruction.operands.get(usize::from(operand)).map(|operand| operand.kind)
    }

    pub fn operands(&self) -> impl Iterator<Item = (u8, OperandKind)> + Clone + use<> {
        (0..).zip(self.instruction.operands.iter().map(|operand| operand.kind))
    }

    /// The operands other than outputs.
    pub fn sources(&self) -> impl Iterator<Item = (u8, OperandKind)> + Clone + use<> {
        self.operands().filter(|(_, kind)| !matches!(kind, OperandKind::Output(_) | OperandKind::EarlyOutput(_)))
    }

    pub fn variable_kinds(&self) -> Vec<VariableKind> {
        let kinds = self.operands().map(|(_, kind)| match kind {
            _ if is_constant(kind) => VariableKind::Constant,
            OperandKind::Condition => VariableKind::Condition,
            _ => VariableKind::Value,
        });
        kinds.collect()
    }

    /// The register operand that an expression is.
    pub fn input(&self, expr: &Expr) -> Option<u8> {
        match *expr {
            Expr::Operand(_, index) if matches!(self.kind(index), Some(OperandKind::Input(_))) => Some(index),
            _ => None,
        }
    }

    /// Whether it changes nothing but its outputs and flags.
    pub fn only_computes(&self) -> bool {
        !self.irregular && self.effects == Effects::default() && self.registers.is_empty()
    }

    pub fn only_sets_flags(&self) -> bool {
        self.only_computes() && !self.flags.is_empty() && self.sources().count() == self.instruction.operands.len()
    }
}

fn is_constant(kind: OperandKind) -> bool {
    matches!(kind, OperandKind::Immediate(_) | OperandKind::Literal(_))
}

/// Whether `test` holds only where a division is by zero or overflows.
fn is_undefined(division: &Expr, test: &Expr) -> bool {
    let Apply(ty, op, &[dividend, divisor]) = *division else { return false };
    let equals = |test: &Expr, value: Expr, number: i64| matches!(*test, Apply(_, Op::Eq, &[left, Constant(_, right)]) if left == value && right == ty.wrap(number));
    let overflows = |a: &Expr, b: &Expr| equals(a, dividend, 1 << (ty.bits.clamp(1, 64) - 1)) && equals(b, divisor, -1);
    match *test {
        Apply(_, Op::Or, [a, b]) => is_undefined(division, a) && is_undefined(division, b),
        Apply(_, Op::And, [a, b]) => matches!(op, Op::SDiv | Op::SRem) && (overflows(a, b) || overflows(b, a)),
        _ => equals(test, divisor, 0),
    }
}

/// What an operand must share with another for an instruction to stand in for its twin: classes may differ.
pub fn shape(target: &Target, kind: OperandKind) -> (u8, Type) {
    match kind {
        OperandKind::Input(class) => (0, target[class].ty),
        OperandKind::Output(class) | OperandKind::EarlyOutput(class) => (1, target[class].ty),
        OperandKind::Immediate(ty) => (2, ty),
        OperandKind::Literal(ty) => (3, ty),
        OperandKind::List(class) => (4, target[class].ty),
        OperandKind::Label => (5, Type::NONE),
        OperandKind::Callee => (6, Type::NONE),
        OperandKind::Table => (7, Type::NONE),
        OperandKind::Condition => (8, Type::NONE),
    }
}

pub fn same_operands(target: &Target, a: &Meaning, b: &Meaning) -> bool {
    a.operands().map(|(_, kind)| shape(target, kind)).eq(b.operands().map(|(_, kind)| shape(target, kind)))
}

/// The immediate operand whose value an expression has.
pub fn immediate(target: &Target, meaning: &Meaning, expr: &Expr) -> Option<u8> {
    let never_negative = |&operand: &u8| {
        meaning.instruction.forms.iter().all(|form| match form.accepts.get(usize::from(operand)) {
            Some(&Accepts::Immediate(id)) => target[id].table.first().map_or(target[id].min, |entry| entry.0) >= 0,
            _ => false,
        })
    };
    match *expr {
        Expr::Operand(_, index) if matches!(meaning.kind(index), Some(OperandKind::Immediate(_))) => Some(index),
        Apply(_, Op::SExt, [inner]) => immediate(target, meaning, inner),
        Apply(_, Op::ZExt, [inner]) => immediate(target, meaning, inner).filter(never_negative),
        _ => None,
    }
}
