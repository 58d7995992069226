//! Operations that a description serves by name: its own intrinsics, registers named in C, and atomic operations.
//!
//! These have effects that no pattern states, so their instructions are chosen here, and stay in order.

use super::emitter::{Emitter, Parts, Scalar};
use super::function::Translator;
use crate::ir::frame::FramePointer;
use crate::ir::lir::{Kind, Value};
use crate::model::{Bindings, members};
use smallvec::SmallVec;
use tdl_tables::{Argument, IntrinsicRule, MAX_VARIABLES, OperandKind, Parameter, Reg, Type};
use tdlc_ir::{self as ir, GlobalId, InstructionId};
use tdlc_machine::Inst;

/// A rule that applies, with the instructions that it gives and the mask of each one's open register operands.
pub struct Match {
    rule: &'static IntrinsicRule,
    values: [Value; MAX_VARIABLES],
    steps: SmallVec<[(Inst, u8); 2]>,
}

impl Emitter<'_> {
    /// The first rule of this name that takes the arguments. The name of a register, if any, comes before them.
    pub fn find_rule(&self, name: &str, register: Option<&str>, arguments: &[Value]) -> Option<Match> {
        let rules = self.model.target.firmware.intrinsics.iter();
        rules.filter(|rule| rule.name == name).find_map(|rule| self.match_rule(rule, register, arguments))
    }

    fn is_available(&self, rule: &IntrinsicRule) -> bool {
        rule.requires.holds(self.model.subtarget.features)
            && (rule.goals.is_empty() || rule.goals.contains(&self.model.goal))
            && rule.steps.iter().all(|step| !self.model.forms.of(step.instruction).is_empty())
    }

    fn match_rule(&self, rule: &'static IntrinsicRule, register: Option<&str>, arguments: &[Value]) -> Option<Match> {
        let (model, function) = (self.model, &*self.build.function);
        let parameters = match (rule.parameters, register) {
            ([Parameter::Name(own), rest @ ..], Some(name)) if own.eq_ignore_ascii_case(name) => rest,
            (all, None) => all,
            _ => return None,
        };
        if parameters.len() != arguments.len() || !self.is_available(rule) {
            return None;
        }
        let (mut values, mut bindings) = ([Value::default(); MAX_VARIABLES], Bindings::default());
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            let (ty, constant) = (function[argument].ty, function.constant(argument));
            match parameter {
                Parameter::Value(wanted, variable) if model.register_type(wanted) == ty => {
                    values[usize::from(variable)] = argument
                }
                Parameter::Constant(variable) => bindings.bind(variable, constant?),
                Parameter::Number(number) if constant == Some(ty.wrap(number)) => {}
                _ => return None,
            }
        }
        if rule.guard.is_some_and(|guard| guard.evaluate(&bindings.values).is_none_or(|holds| holds == 0)) {
            return None;
        }
        let fits = |(inst, open): &(Inst, u8)| model.possible_forms(inst, *open) != 0;
        let steps = rule.steps.iter().map(|step| model.instantiate(step, &bindings).filter(fits));
        Some(Match { rule, values, steps: steps.collect::<Option<_>>()? })
    }

    /// Gives the words of the result.
    pub fn apply(&mut self, Match { rule, mut values, steps }: Match) -> Parts {
        for (step, (inst, open)) in rule.steps.iter().zip(steps) {
            let info = self.model.info(step.instruction);
            let variables = |mask: u8| {
                members(mask & open).filter_map(|operand| match step.arguments[operand] {
                    Argument::Variable(variable) => Some(usize::from(variable)),
                    _ => None,
                })
            };
            let inputs: Parts = variables(info.inputs).map(|variable| values[variable]).collect();
            for (variable, output) in variables(info.outputs).zip(self.instruction(inst, open, &inputs)) {
                values[variable] = output;
            }
        }
        let mut made = Vec::new();
        let computed = rule.values.iter().map(|value| (self.rewrite(value, &values, &mut made), value.ty()));
        let computed = computed.filter(|value| value.1 != Type::NONE).map(|value| value.0);
        rule.results.iter().map(|&variable| values[usize::from(variable)]).chain(computed).collect()
    }

    /// Appends one of the target's instructions, whose `open` operands are the inputs and the outputs that it gives.
    pub fn instruction(&mut self, inst: Inst, open: u8, inputs: &[Value]) -> Parts {
        let (target, list) = (self.model.target, &mut self.build.function.instructions);
        list.push((inst, open));
        let index = list.len() as u32 - 1;
        let node = self.build.push(Kind::Instruction(index), Type::NONE, inputs);
        let types = target[inst.instruction].operands.iter().filter_map(|operand| match operand.kind {
            OperandKind::Output(class) | OperandKind::EarlyOutput(class) => Some(target[class].ty),
            _ => None,
        });
        (0..).zip(types).map(|(number, ty)| self.build.push(Kind::Result(number), ty, &[node])).collect()
    }

    /// An instruction whose inputs are these arguments in order, if it has a form for them.
    pub fn fitted(&self, id: tdl_tables::InstructionId, arguments: &[Value]) -> Option<(Inst, u8, Parts)> {
        let (model, function) = (self.model, &*self.build.function);
        let (mut inst, mut inputs, mut arguments) = (Inst::new(id), Parts::new(), arguments.iter().copied());
        for (index, operand) in model.target[id].operands.iter().enumerate() {
            match operand.kind {
                OperandKind::Output(_) | OperandKind::EarlyOutput(_) => {}
                OperandKind::Input(class) => {
                    inputs.push(arguments.next().filter(|&value| function[value].ty == model.target[class].ty)?);
                }
                OperandKind::Immediate(ty) => inst.operands[index] = ty.wrap(function.constant(arguments.next()?)?),
                _ => return None,
            }
        }
        let open = model.info(id).inputs | model.info(id).outputs;
        let fits = arguments.next().is_none() && inputs.len() <= 4 && model.possible_forms(&inst, open) != 0;
        fits.then_some((inst, open, inputs))
    }
}

/// The numbers of a register that is named by them, as in `3:3:13:0:2` or `cp15:0:c13:c0:3`.
fn numbers_in(name: &str) -> Option<Vec<i64>> {
    let number = |field: &str| field.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()).parse().ok();
    let numbers: Vec<u16> = name.split([':', '_']).map(number).collect::<Option<_>>()?;
    (numbers.len() > 2).then(|| numbers.into_iter().map(i64::from).collect())
}

impl Translator<'_> {
    /// An intrinsic that only the description can know.
    pub fn target_intrinsic(&mut self, id: InstructionId, call: &ir::Call, global: GlobalId) {
        let (model, body) = (self.emit.model, self.body);
        let name = String::from_utf8_lossy(&self.module[global].name);
        if let Some(operation) = name.strip_prefix(super::strict::PREFIX) {
            return self.constrained(id, operation);
        }
        let is_named = |stem: &str| {
            let rest = name["llvm.".len()..].strip_prefix(stem.strip_prefix("llvm.").unwrap_or(stem));
            // Only the suffixes that name types may follow.
            rest.is_some_and(|rest| matches!(rest.as_bytes(), [] | [b'.', b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..]))
        };
        if is_named("read_register") || is_named("read_volatile_register") || is_named("write_register") {
            return self.named_register(id);
        }
        let mut arguments: Parts = body.operands(id).iter().flat_map(|&operand| self.parts_of(operand)).collect();
        let written = arguments.len();
        let pointees = (0..body.operands(id).len()).filter_map(|at| body.argument_attributes(call, at).element_type);
        arguments.extend(pointees.map(|ty| self.emit.build.constant(model.word, 8 * body.types.size(ty) as i64)));

        let rules = model.target.firmware.intrinsics.iter().filter(|rule| is_named(rule.name));
        let all = (0..model.target.instructions.len() as u16).map(tdl_tables::InstructionId);
        let instructions = all.filter(|&at| model.target[at].intrinsic.is_some_and(is_named));
        let in_registers = self.arguments_in_registers(id);
        if let Some(found) =
            in_registers.and_then(|whole| rules.clone().find_map(|rule| self.emit.match_rule(rule, None, &whole)))
        {
            let results = self.emit.apply(found);
            return match self.results_in_registers(id, &results) {
                Some(parts) => self.define(id, &parts),
                None => self.define_results(id, &name, &results),
            };
        }
        let emit = &mut self.emit;
        let results = if let Some(found) = rules.clone().find_map(|rule| emit.match_rule(rule, None, &arguments)) {
            emit.apply(found)
        } else if let Some((inst, open, inputs)) =
            instructions.clone().find_map(|at| emit.fitted(at, &arguments[..written]))
        {
            emit.instruction(inst, open, &inputs)
        } else {
            let available = rules.map(|rule| emit.is_available(rule));
            let available = available.chain(instructions.map(|at| model.subtarget.has(at))).max();
            return emit.fail(match available {
                Some(true) => format!("the target has no instruction for this use of `{name}`"),
                Some(false) => format!("`{name}` needs a feature that this `{}` lacks", model.subtarget.cpu),
                None => format!("the target has no instruction for `{name}`"),
            });
        };
        self.define_results(id, &name, &results);
    }

    fn define_results(&mut self, id: InstructionId, name: &str, results: &[Value]) {
        let members = self.members(self.body[id].ty);
        let scalars: Vec<Scalar> = members.iter().flat_map(|member| member.parts().map(|_| member.scalar)).collect();
        let emit = &mut self.emit;
        let suits = |(&scalar, &result): (&Scalar, &Value)| {
            let (wanted, given) = (emit.shape(scalar).0, emit.build.ty(result));
            wanted == given || !wanted.float && !given.float
        };
        if scalars.len() != results.len() || !scalars.iter().zip(results).all(suits) {
            return emit.fail(format!("the target has no instruction for `{name}` with a result of this type"));
        }
        let converted = scalars.iter().zip(results).map(|(&scalar, &result)| match scalar.bits {
            1 => emit.narrowed(scalar, result).low(),
            _ => emit.convert(result, emit.shape(scalar).0, false),
        });
        let parts: Parts = converted.collect();
        self.define(id, &parts);
    }

    /// `read_register` or `write_register`.
    fn named_register(&mut self, id: InstructionId) {
        let (model, body) = (self.emit.model, self.body);
        let node = self.module.metadata_argument(body[id].offset);
        let name = node.as_ref().and_then(|node| node.values().next()?.string()).unwrap_or_default();
        let name = String::from_utf8_lossy(name);
        let written = body.operands(id).get(1).map(|&written| self.number(written));
        let values = written.as_ref().map_or(Parts::new(), |number| number.parts.clone());
        let (operation, verb) =
            if written.is_some() { ("llvm.write_register", "write") } else { ("llvm.read_register", "read") };
        let special = self.emit.find_rule(operation, Some(&name), &values).or_else(|| {
            let numbers = numbers_in(&name)?.into_iter().map(|number| self.emit.build.constant(model.word, number));
            let arguments: Parts = numbers.chain(values).collect();
            self.emit.find_rule(operation, None, &arguments)
        });
        if let Some(found) = special {
            let results = self.emit.apply(found);
            return self.define_results(id, operation, &results);
        }
        let reserved = |&register: &Reg| {
            model.subtarget.reserved().contains(register) || register == model.target.frame.frame_pointer
        };
        let is_word = |&register: &Reg| model.target[register].bits == model.word.bits;
        let register = match self.register_named(&name).filter(is_word) {
            Some(register) if reserved(&register) => register,
            Some(_) => return self.emit.fail("only a reserved register can be read or written by name"),
            None => return self.emit.fail(format!("`{}` has no register `{name}` to {verb}", model.subtarget.cpu)),
        };
        if register == model.target.frame.frame_pointer && !model.fixed.contains(register) {
            self.emit.build.function.frame.pointer = FramePointer::Kept;
        }
        let Some(number) = written else {
            let value = self.read_register(register);
            let read = self.emit.resize(&self.emit.whole(value), body.types.bits(body[id].ty).max(1), false);
            return self.define_number(id, &read);
        };
        let value = self.emit.word_from(&number, false);
        self.emit.build.push(Kind::WriteRegister(register), Type::NONE, &[value]);
    }
}
