//! `setjmp`, and the part of `longjmp` that goes back to it.
//!
//! IR cannot name the registers that a call preserves, so these two are put together from the instructions that have
//! the roles of load, store, copy and return. The buffer holds those registers and the stack pointer, in order.

use tdl_tables::{Action, InstructionId, OperandKind, Pass, Reg, RegSet, Role, Subtarget, Type};
use tdlc_machine::{Binding, Code, Forms, Inst, Item, Object, Output, Section, Symbol, SymbolKind, lay_out, write_elf};

/// An object that defines a symbol, if that is one of these and the target has the instructions for it.
pub fn object(subtarget: Subtarget, name: &str) -> Option<Vec<u8>> {
    let saves = match name {
        "setjmp" | "_setjmp" => true,
        "rt.resume" => false,
        _ => return None,
    };
    let forms = Forms::new(subtarget);
    let items = instructions(&forms, saves)?.into_iter().map(|inst| Item::Inst { inst, live: LIVE, source: 0 });
    let laid_out = lay_out(&forms, &Code { items: items.collect(), ..Code::default() }, Output::Object).ok()?;
    let mut object = Object::new(subtarget);
    let (binding, kind) = (Binding::Global, SymbolKind::Function);
    let symbol = object.add_symbol(Symbol { name: name.as_bytes().into(), binding, kind, ..Symbol::default() });
    let section = object.section(Section::by_name(format!(".text.{name}").as_bytes())?);
    object.add_function(section, symbol, 1, laid_out);
    write_elf(&object).ok()
}

/// The plain forms of these roles destroy nothing but flags, which no call preserves.
const LIVE: RegSet = RegSet::EMPTY;

struct Builder<'a> {
    forms: &'a Forms,
    saves: bool,
    /// The register that points into the buffer, and how far beyond it the next value goes.
    base: Reg,
    offset: i64,
    spare: Vec<Reg>,
    out: Vec<Inst>,
}

fn instructions(forms: &Forms, saves: bool) -> Option<Vec<Inst>> {
    let (subtarget, target) = (forms.subtarget, forms.subtarget.target);
    let convention = subtarget.convention()?;
    let registers = |passes: &[Pass]| {
        passes.iter().find_map(|pass| {
            let (Action::Consecutive(bank) | Action::Split(bank) | Action::BackFill(bank)) = pass.action else {
                return None;
            };
            convention.banks[usize::from(bank)].lists.iter().find(|list| list.0 == target.word()).map(|list| list.1)
        })
    };
    let (&[buffer, value, ..], &[result, ..]) = (registers(convention.arguments)?, registers(convention.results)?)
    else {
        return None;
    };
    let link = target.frame.link_register?;
    let mut kept: Vec<Reg> = convention.callee_saved.iter().copied().filter(|&it| it != link).collect();
    kept.extend([link, target.frame.stack_pointer]);
    // The widest first, so that all are aligned.
    kept.sort_by_key(|&register| std::cmp::Reverse(target[register].bits));
    let mut spare = subtarget.effective_order(subtarget.class_for(target.word())?, tdl_tables::Goal::Speed);
    spare.retain(|register| !kept.contains(register) && ![buffer, value].contains(register));

    let mut builder = Builder { forms, saves, base: buffer, offset: 0, spare, out: Vec::new() };
    for register in kept {
        builder.transfer(register, target[register].bits.min(convention.preserved_bits))?;
    }
    let last = if saves { builder.zero(result) } else { builder.copy(result, value) };
    builder.out.extend([last?, builder.find(|role| (role == Role::Return).then(Vec::new))?]);
    Some(builder.out)
}

impl Builder<'_> {
    /// The first instruction with a role for which `operands` gives operands that fit.
    fn find(&self, operands: impl Fn(Role) -> Option<Vec<(u8, i64)>>) -> Option<Inst> {
        let target = self.forms.subtarget.target;
        (0..).map(InstructionId).zip(target.instructions).find_map(|(id, instruction)| {
            let (mut inst, operands) = (Inst::new(id), operands(instruction.role)?);
            operands.iter().for_each(|&(index, value)| inst.operands[usize::from(index)] = value);
            // One that sees only a part of its registers will not do.
            let is_whole = |(index, operand): (u8, &tdl_tables::Operand)| match operand.kind {
                OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                    let ty = target[class].ty;
                    target[class].members.contains(inst.register(index)) && (ty.float || ty == target.word())
                }
                _ => true,
            };
            let fits = operands.len() == instruction.operands.len() && (0..).zip(instruction.operands).all(is_whole);
            (fits && self.forms.smallest(&inst, LIVE).is_some()).then_some(inst)
        })
    }

    fn add(&self, to: Reg, from: Reg, addend: i64) -> Option<Inst> {
        self.find(|role| match role {
            Role::AddImmediate { to: output, from: input, amount, subtracts: false } => {
                Some(vec![(output, to.0.into()), (input, from.0.into()), (amount, addend)])
            }
            _ => None,
        })
    }

    fn copy(&self, to: Reg, from: Reg) -> Option<Inst> {
        let copy = self.find(|role| match role {
            Role::Copy { to: output, from: input } => Some(vec![(output, to.0.into()), (input, from.0.into())]),
            _ => None,
        });
        copy.or_else(|| self.add(to, from, 0))
    }

    fn zero(&self, to: Reg) -> Option<Inst> {
        let constant = self.find(|role| match role {
            Role::Constant { to: output, value } => Some(vec![(output, to.0.into()), (value, 0)]),
            _ => None,
        });
        let mut registers = (0..).map(Reg).zip(self.forms.subtarget.target.registers);
        constant.or_else(|| self.copy(to, registers.find(|it| it.1.constant == Some(0))?.0))
    }

    fn access(&self, register: Reg, bits: u8, offset: i64) -> Option<Inst> {
        self.find(|role| match role {
            Role::Access(access) if access.store == self.saves && access.bytes == bits / 8 => {
                let mut operands = vec![(access.value, register.0.into()), (access.base, self.base.0.into())];
                operands.extend(access.offset.map(|operand| (operand, offset)));
                (access.offset.is_some() || offset == 0).then_some(operands)
            }
            _ => None,
        })
    }

    /// Stores or loads one register at the next place in the buffer.
    fn transfer(&mut self, register: Reg, bits: u8) -> Option<()> {
        let subtarget = self.forms.subtarget;
        let can_access = |register: Reg| self.access(register, bits, 0).is_some();
        let copy = |spare: Reg| if self.saves { self.copy(spare, register) } else { self.copy(register, spare) };
        let through = self.spare.iter().copied().find(|&spare| can_access(spare) && copy(spare).is_some());
        let (moved, copy) = match through {
            _ if can_access(register) => (register, None),
            Some(spare) => (spare, copy(spare)),
            None if !subtarget.target[register].parts.is_empty() => {
                let mut parts = subtarget.target[register].parts.iter();
                return parts.try_for_each(|&part| self.transfer(part, subtarget.target[part].bits));
            }
            // With these features, a register that no instruction can reach holds nothing.
            None => {
                let words = subtarget.class_for(Type::int(subtarget.target.word_bits))?;
                return (!subtarget.target[words].members.contains(register)).then_some(());
            }
        };
        if self.access(moved, bits, self.offset).is_none() {
            self.out.push(self.add(self.base, self.base, self.offset)?);
            self.offset = 0;
        }
        let access = self.access(moved, bits, self.offset);
        self.out.extend(if self.saves { [copy, access] } else { [access, copy] }.into_iter().flatten());
        self.offset += i64::from(bits / 8);
        Some(())
    }
}
