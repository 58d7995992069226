//! The one interpreter of meanings.
//!
//! It knows what statements and expressions say, and nothing of what a value is. A [`Machine`] supplies that: formulas
//! for the prover, or offsets from the stack pointer for unwind tables. Both arms of every condition are visited, so
//! a machine need not know whether one holds.

use crate::{Expr, Op, Reg, Statement, Type};

/// What a statement does, with its expressions worked out.
#[derive(Clone, Copy, Debug)]
pub enum Effect<V> {
    SetOperand(u8, V),
    SetRegister(Reg, V),
    Store { address: V, ty: Type, value: V },
    Jump(V),
    Trap,
    Opaque,
}

pub trait Machine {
    type Value: Copy;

    /// A constant, an operand, a register, `here` or `next`.
    fn leaf(&mut self, leaf: &Expr) -> Self::Value;

    fn load(&mut self, ty: Type, address: Self::Value) -> Self::Value;

    /// As [`apply`](crate::apply): `from` is the type of the first operand.
    fn apply(&mut self, op: Op, ty: Type, from: Type, operands: &[Self::Value]) -> Self::Value;

    /// The registers in a list operand, lowest number first, and the type that each has in memory.
    fn list(&mut self, operand: u8) -> Vec<(Reg, Type)>;

    /// It happens if the guard, an `i1`, is one. Statements act at once, so no value may show it until the last has run.
    fn effect(&mut self, effect: Effect<Self::Value>, guard: Option<Self::Value>);

    /// Whether what a statement writes to this register is worth working out.
    fn follows(&self, _register: Reg) -> bool {
        true
    }

    fn value(&mut self, expr: &Expr) -> Self::Value {
        match *expr {
            Expr::Apply(ty, Op::Load, [address]) => {
                let address = self.value(address);
                self.load(ty, address)
            }
            Expr::Apply(ty, op, []) => self.apply(op, ty, ty, &[]),
            Expr::Apply(ty, op, operands @ [first, rest @ ..]) => {
                let mut values = [self.value(first); 4];
                values[1..].iter_mut().zip(rest).for_each(|(value, operand)| *value = self.value(operand));
                self.apply(op, ty, first.ty(), &values[..operands.len()])
            }
            _ => self.leaf(expr),
        }
    }

    fn run(&mut self, statements: &[Statement], guard: Option<Self::Value>) {
        for statement in statements {
            let effect = match statement {
                Statement::SetOperand(operand, value) => Effect::SetOperand(*operand, self.value(value)),
                Statement::SetRegister(register, _) if !self.follows(*register) => continue,
                Statement::SetRegister(register, value) => Effect::SetRegister(*register, self.value(value)),
                Statement::Store { address, value } => {
                    Effect::Store { address: self.value(address), ty: value.ty(), value: self.value(value) }
                }
                Statement::LoadList { list, address } | Statement::StoreList { list, address } => {
                    run_list(self, *list, address, matches!(statement, Statement::LoadList { .. }), guard);
                    continue;
                }
                Statement::If(condition, inner) => {
                    let holds = self.value(condition);
                    let both = guard.map_or(holds, |outer| self.apply(Op::And, Type::I1, Type::I1, &[outer, holds]));
                    self.run(inner, Some(both));
                    continue;
                }
                Statement::Jump(to) => Effect::Jump(self.value(to)),
                Statement::Trap => Effect::Trap,
                Statement::Opaque => Effect::Opaque,
            };
            self.effect(effect, guard);
        }
    }
}

fn run_list<M: Machine + ?Sized>(machine: &mut M, list: u8, start: &Expr, loads: bool, guard: Option<M::Value>) {
    let (word, mut address) = (start.ty(), machine.value(start));
    for (register, ty) in machine.list(list) {
        let effect = if loads {
            Effect::SetRegister(register, machine.load(ty, address))
        } else {
            Effect::Store { address, ty, value: machine.leaf(&Expr::Register(ty, register)) }
        };
        machine.effect(effect, guard);
        let size = machine.leaf(&Expr::Constant(word, ty.bytes().into()));
        address = machine.apply(Op::Add, word, word, &[address, size]);
    }
}
