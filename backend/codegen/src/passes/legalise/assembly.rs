//! Inline assembly: matches operands with constraints, and cuts the text at the registers that are still to be chosen.

use super::emitter::{Number, Parts, Scalar};
use super::function::Translator;
use super::goto;
use super::memory::Address;
use crate::ir::lir::{Assembly, AssemblyInput, AssemblyOutput, Fragment, Kind, Value};
use tdl_tables::{ClassId, ConstraintKind, OperandModifier, Reg, RegSet, Type};
use tdlc_ir as ir;
use tdlc_ir::{InlineAsm, InstructionId, TypeId};

type Outcome<T> = Result<T, String>;

/// One thing that a constraint allows.
#[derive(Clone, Copy)]
enum Choice {
    Table(ConstraintKind),
    Register(Reg),
    /// Any number, and (if true) any address that the linker knows.
    Constant(bool),
    Anything,
    Tied(usize),
}

/// The registers that hold an operand.
#[derive(Clone, Copy)]
struct Binding {
    class: ClassId,
    ty: Type,
    registers: RegSet,
    count: usize,
}

/// What `$N` stands for. An index is among the outputs or the inputs.
#[derive(Clone)]
enum Operand {
    Output(usize, Binding),
    Input(usize, Binding),
    Memory(usize, ClassId),
    Number(i64),
    Symbol(Vec<u8>),
}

/// Where an output goes afterwards.
struct Destination {
    ty: TypeId,
    first: usize,
    binding: Binding,
    address: Option<Value>,
}

#[derive(Default)]
struct Operands {
    shown: Vec<Operand>,
    outputs: Vec<AssemblyOutput>,
    inputs: Vec<AssemblyInput>,
    destinations: Vec<Destination>,
    clobbers: RegSet,
}

impl Translator<'_> {
    pub fn assembly(&mut self, id: InstructionId, call: &ir::Call, assembly: &InlineAsm) {
        let built = self.assembly_operands(id, call, assembly).and_then(|operands| {
            let template = self.template(id, &assembly.text, &operands)?;
            Ok((template, operands))
        });
        let (template, Operands { outputs, inputs, destinations, clobbers, .. }) = match built {
            Ok(built) => built,
            Err(message) => return self.emit.fail(format!("inline assembly: {message}")),
        };
        let (labels, first_added) = (assembly.label_count(), outputs.len());
        let mut made = Assembly { template, outputs, inputs, clobbers };
        if labels > 0 {
            if goto::add_stubs(&mut made, labels, self.emit.model).is_none() {
                return self.emit.fail("`asm goto` needs a free register, a plain jump and a load of a small number");
            }
            // The text numbers its inputs after the outputs.
            for fragment in &mut made.template {
                if let Fragment::Register(number, _) = fragment {
                    *number += usize::from(*number >= first_added);
                }
            }
        }
        let types: Vec<_> = made.outputs.iter().map(|output| output.ty).collect();
        let build = &mut self.emit.build;
        build.function.assemblies.push(made);
        let node = build.push(Kind::Assembly(build.function.assemblies.len() as u32 - 1), Type::NONE, &[]);
        let results: Vec<_> =
            (0..).zip(types).map(|(index, ty)| build.push(Kind::Result(index), ty, &[node])).collect();
        self.reached_label = results.get(first_added).copied();
        let mut parts = Parts::new();
        for Destination { ty, first, binding, address } in destinations {
            let own = self.out_of_binding(ty, &results[first..first + binding.count]);
            match address {
                Some(address) => self.store(ty, &own, Address::new(address, self.body.types.align(ty))),
                None => parts.extend(own),
            }
        }
        self.define(id, &parts);
    }

    pub fn register_named(&self, name: &str) -> Option<Reg> {
        let target = self.emit.model.target;
        let is = |known: &&str| known.eq_ignore_ascii_case(name);
        let own = target.registers.iter().position(|register| is(&register.name) || register.aliases.iter().any(is));
        own.or_else(|| target.classes.iter().find_map(|class| class.names.iter().position(is))).map(|at| Reg(at as u8))
    }

    /// Whether a register belongs to a unit that this processor lacks.
    fn is_absent(&self, register: Reg) -> bool {
        let model = self.emit.model;
        let mut classes = model.target.classes.iter().filter(|class| class.members.contains(register)).peekable();
        classes.peek().is_some() && !classes.any(|class| class.requires.holds(model.subtarget.features))
    }

    fn choices(&self, mut codes: &str) -> Outcome<Vec<Choice>> {
        let model = self.emit.model;
        let mut choices = Vec::new();
        while let Some(first) = codes.chars().next() {
            let length = match first {
                '{' => codes.find('}').map_or(codes.len(), |end| end + 1),
                '0'..='9' => codes.find(|next: char| !next.is_ascii_digit()).unwrap_or(codes.len()),
                '^' => 3,
                '@' => 2 + codes[1..].chars().next().and_then(|digit| digit.to_digit(10)).unwrap_or(0) as usize,
                _ => first.len_utf8(),
            };
            let (code, rest) = codes.split_at_checked(length).unwrap_or((codes, ""));
            codes = rest;
            let bare = code.get(usize::from(first == '^') + 2 * usize::from(first == '@')..).unwrap_or(code);
            // An address is in a general register.
            let is_plain_address = bare == "p" && model.target.assembly.constraints.iter().all(|it| it.code != bare);
            let bare = if is_plain_address { "r" } else { bare };
            let mut known = model.target.assembly.constraints.iter();
            let known = known.find(|known| known.code == bare && known.requires.holds(model.subtarget.features));
            choices.extend(match (first, known) {
                (_, Some(known)) => Some(Choice::Table(known.kind)),
                ('{', _) => {
                    let name = code.trim_matches(['{', '}']);
                    Some(Choice::Register(self.register_named(name).ok_or(format!("there is no register `{name}`"))?))
                }
                ('0'..='9', _) => code.parse().ok().map(Choice::Tied),
                ('i' | 's', _) => Some(Choice::Constant(true)),
                ('n', _) => Some(Choice::Constant(false)),
                ('m' | 'o', _) => Some(Choice::Table(ConstraintKind::Memory)),
                ('X', _) => Some(Choice::Anything),
                _ => None,
            });
        }
        Ok(choices)
    }

    /// Where a value of this type would live under a choice.
    fn binding(&self, choice: Choice, ty: TypeId) -> Option<Binding> {
        let (model, types) = (self.emit.model, &self.body.types);
        let bits = if types.is_aggregate(ty) { 8 * types.size(ty).min(1 << 16) as u32 } else { types.bits(ty) };
        let all = (0..model.target.classes.len() as u8).map(ClassId);
        let (mut classes, only): (Vec<_>, _) = match choice {
            Choice::Table(ConstraintKind::Registers(classes)) => (classes.to_vec(), RegSet::ALL),
            Choice::Register(register) => {
                let mut classes: Vec<_> = all.filter(|&class| model.target[class].members.contains(register)).collect();
                classes.sort_by_key(|&class| model.target[class].ty.bits);
                (classes, RegSet::of(register))
            }
            Choice::Anything => (model.subtarget.class_for(model.word).into_iter().collect(), RegSet::ALL),
            _ => return None,
        };
        classes.retain(|&class| model.has_class(model.target[class].ty));
        let fitting = classes.iter().find(|&&class| u32::from(model.target[class].ty.bits) >= bits);
        let class = *fitting.or_else(|| classes.iter().find(|&&class| model.target[class].ty == model.word))?;
        let (ty, registers) = (model.target[class].ty, model.target[class].members & only);
        let count = bits.div_ceil(ty.bits.into()) as usize;
        (1..=4).contains(&count).then_some(Binding { class, ty, registers, count })
    }

    /// The registers for each word of an operand. Words after a named register take the next ones.
    fn registers_of_word(binding: Binding, word: usize) -> RegSet {
        if binding.registers.len() == 1 { RegSet(binding.registers.0 << word) } else { binding.registers }
    }

    fn put_in_binding(&mut self, ty: TypeId, parts: &[Value], binding: Binding) -> Parts {
        let members = self.members(ty);
        let emit = &mut self.emit;
        let bits = match members[..] {
            [only] if parts.len() == 1 && emit.build.ty(parts[0]) == binding.ty && only.lanes == 0 => {
                return parts.into();
            }
            [only] => emit.pack(only.scalar, parts),
            _ => {
                let (bytes, align) = (self.body.types.size(ty) as u32, self.body.types.align(ty));
                let place = emit.temporary(bytes, align);
                self.store(ty, parts, place);
                self.emit.load(Scalar::int(8 * bytes), place)
            }
        };
        match binding.ty.float {
            true => Parts::from_elem(self.emit.in_float_register(binding.ty, &bits), 1),
            false => bits.parts.iter().map(|&word| self.emit.convert(word, binding.ty, false)).collect(),
        }
    }

    fn out_of_binding(&mut self, ty: TypeId, values: &[Value]) -> Parts {
        let (members, types) = (self.members(ty), &self.body.types);
        let emit = &mut self.emit;
        let first = emit.whole(values[0]);
        let all = match members[..] {
            [only] if only.lanes == 0 && only.scalar == first.ty && emit.is_hard(first.ty) => return first.parts,
            _ if first.ty.float => emit.out_of_float_register(values[0]),
            _ => Number::new(Scalar::int(first.bits() * values.len() as u32), values.into()),
        };
        if let [only] = members[..] {
            let bits = emit.resize(&all, only.bits(), false);
            return emit.unpack(only.scalar, &bits);
        }
        let (bytes, align) = (types.size(ty) as u32, types.align(ty));
        let (place, bits) = (emit.temporary(bytes, align), emit.resize(&all, 8 * bytes, false));
        emit.store(&bits, place);
        self.load(ty, place)
    }

    /// An operand that is a constant, if a choice allows that one.
    fn immediate(&mut self, choices: &[Choice], value: ir::Value) -> Option<Operand> {
        let ty = self.body.type_of(value);
        if !matches!(self.body.types.get(ty), ir::Type::Integer(..=64) | ir::Type::Pointer(_)) {
            return None;
        }
        let (number, target) = (self.number(value), self.emit.model.target);
        let allows_symbols = choices.iter().any(|choice| {
            matches!(choice, Choice::Constant(true) | Choice::Anything | Choice::Table(ConstraintKind::Symbol))
        });
        if let Kind::Symbol(symbol, offset) = self.emit.build.function[number.low()].kind {
            let mut text = self.emit.symbols.assembly_name(symbol);
            text.extend(if offset == 0 { String::new() } else { format!("{offset:+}") }.bytes());
            return allows_symbols.then_some(Operand::Symbol(text));
        }
        let constant = Type::int(number.bits().max(2) as u8).wrap(self.emit.as_constant(&number)? as i64);
        let allows = |choice: &Choice| match *choice {
            Choice::Table(ConstraintKind::Immediate(set)) => target[set].encode(constant).is_some(),
            other => matches!(other, Choice::Constant(_) | Choice::Anything),
        };
        choices.iter().any(allows).then_some(Operand::Number(constant))
    }

    fn assembly_operands(&mut self, id: InstructionId, call: &ir::Call, assembly: &InlineAsm) -> Outcome<Operands> {
        let (body, target) = (self.body, self.emit.model.target);
        let constraints: Vec<_> = assembly.constraints.split(',').filter(|text| !text.is_empty()).collect();
        let is_result = |text: &&&str| text.starts_with('=') && !text.contains('*');
        let mut results = match constraints.iter().filter(is_result).count() as u64 {
            1 => vec![body[id].ty],
            count => (0..count).rev().map(|index| body.types.member(body[id].ty, index).0).collect(),
        };
        let mut arguments = body.operands(id).iter().copied().enumerate();
        let (mut operands, mut labels) = (Operands::default(), 0);
        for &text in &constraints {
            if let Some(name) = text.strip_prefix('~').map(|name| name.trim_matches(['{', '}'])) {
                let flags = (0..).map(Reg).zip(target.registers).filter(|(_, register)| register.bits == 1);
                // Other names, such as `memory`, ask for nothing that assembly is not always given.
                operands.clobbers |= match self.register_named(name) {
                    Some(register) if self.is_absent(register) => RegSet::EMPTY,
                    Some(register) => target[register].units,
                    None if name == "cc" => flags.map(|(flag, _)| flag).collect(),
                    None => RegSet::EMPTY,
                };
                continue;
            }
            if text == "!i" {
                labels += 1;
                operands.shown.push(Operand::Symbol(goto::label_reference(labels).into_bytes()));
                continue;
            }
            let unmet = || format!("the constraint `{text}` is unknown, or does not suit its operand");
            let codes = text.trim_start_matches(['=', '&', '*', '%']);
            let marks = &text[..text.len() - codes.len()];
            let choices = self.choices(codes)?;
            let in_memory = choices.iter().any(|choice| matches!(choice, Choice::Table(ConstraintKind::Memory)));
            let argument = if is_result(&&text) { None } else { Some(arguments.next().ok_or_else(unmet)?) };
            let (mut ty, mut address) = (TypeId::VOID, None);
            match argument {
                None => ty = results.pop().unwrap_or(ty),
                Some((index, value)) if marks.contains('*') => {
                    ty = body.argument_attributes(call, index).element_type.unwrap_or(ty);
                    address = Some(self.value(value));
                }
                Some((_, value)) => ty = body.type_of(value),
            }
            let tied = choices.iter().find_map(|choice| match *choice {
                Choice::Tied(output) => operands.shown.get(output).cloned(),
                _ => None,
            });
            let binding = choices.iter().find_map(|&choice| self.binding(choice, ty));
            let shown = match (address, argument) {
                // Given the choice, one register is no more than the address would take, and it may be of any kind.
                (Some(address), _) if binding.is_none_or(|it| in_memory && it.count > 1) => {
                    self.in_memory(address, &mut operands)
                }
                _ if marks.contains('=') => {
                    let (binding, first) = (binding.ok_or_else(unmet)?, operands.outputs.len());
                    operands.outputs.extend((0..binding.count).map(|word| AssemblyOutput {
                        ty: binding.ty,
                        registers: Self::registers_of_word(binding, word),
                        early: marks.contains('&'),
                    }));
                    operands.destinations.push(Destination { ty, first, binding, address });
                    Operand::Output(first, binding)
                }
                (None, Some((_, value))) if let Some(constant) = self.immediate(&choices, value) => constant,
                (_, Some((_, value))) => {
                    let parts = match address {
                        Some(address) => self.load(ty, Address::new(address, body.types.align(ty))),
                        None => self.parts_of(value),
                    };
                    match (tied, binding) {
                        (Some(Operand::Output(first, binding)), _) => {
                            self.in_registers(ty, &parts, binding, Some(first), &mut operands)
                        }
                        (Some(Operand::Memory(input, class)), _) => {
                            self.store(ty, &parts, Address::new(operands.inputs[input].value, body.types.align(ty)));
                            Operand::Memory(input, class)
                        }
                        (_, Some(binding)) => self.in_registers(ty, &parts, binding, None, &mut operands),
                        _ if in_memory => {
                            let place = self.emit.temporary(body.types.size(ty) as u32, body.types.align(ty));
                            self.store(ty, &parts, place);
                            self.in_memory(place.address, &mut operands)
                        }
                        _ => return Err(unmet()),
                    }
                }
                _ => return Err(unmet()),
            };
            operands.shown.push(shown);
        }
        if operands.outputs.len() >= u8::MAX.into() {
            return Err("there are too many outputs".into());
        }
        Ok(operands)
    }

    fn in_registers(
        &mut self,
        ty: TypeId,
        parts: &[Value],
        binding: Binding,
        tied: Option<usize>,
        operands: &mut Operands,
    ) -> Operand {
        let first = operands.inputs.len();
        let mut values = self.put_in_binding(ty, parts, binding);
        values.resize(binding.count, self.emit.build.undefined(binding.ty));
        for (word, value) in values.into_iter().enumerate() {
            let (registers, tied) = (Self::registers_of_word(binding, word), tied.map(|output| output + word));
            operands.inputs.push(AssemblyInput { value, registers, tied });
        }
        Operand::Input(first, binding)
    }

    fn in_memory(&mut self, address: Value, operands: &mut Operands) -> Operand {
        let model = self.emit.model;
        // The registers that `r` stands for can all address memory.
        let general = self.choices("r").unwrap_or_default().into_iter().chain([Choice::Anything]);
        let binding = general.filter_map(|choice| self.binding(choice, TypeId::POINTER)).next();
        // Unless only a few can, which then have a class of their own.
        let is_of_bases = |class: &tdl_tables::RegisterClass| {
            class.ty == model.word && class.members == model.class(model.word).bases
        };
        let few = model.target.classes.iter().position(is_of_bases).filter(|_| model.needs_base_pointer());
        let class = few.map(|index| ClassId(index as u8)).or(binding.map(|binding| binding.class)).unwrap_or_default();
        let shares =
            |shown: &&Operand| matches!(shown, Operand::Memory(input, _) if operands.inputs[*input].value == address);
        if let Some(earlier) = operands.shown.iter().find(shares) {
            return earlier.clone();
        }
        operands.inputs.push(AssemblyInput { value: address, registers: model.target[class].members, tied: None });
        Operand::Memory(operands.inputs.len() - 1, class)
    }

    fn template(&self, id: InstructionId, mut text: &[u8], operands: &Operands) -> Outcome<Vec<Fragment>> {
        let mut fragments = Vec::new();
        while let Some(dollar) = text.iter().position(|&byte| byte == b'$') {
            fragments.push(Fragment::Text(text[..dollar].to_vec()));
            let rest = &text[dollar + 1..];
            let (inside, length) = match rest {
                [b'{', ..] => {
                    let end = rest.iter().position(|&byte| byte == b'}').ok_or("a `${` is not closed")?;
                    (&rest[1..end], end + 1)
                }
                [b'0'..=b'9', ..] => {
                    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
                    (&rest[..digits], digits)
                }
                [_, ..] => (&rest[..1], 1),
                [] => return Err("the text ends in `$`".into()),
            };
            text = &rest[length..];
            let plain = match &*String::from_utf8_lossy(inside) {
                "$" => "$".into(),
                "(" => "{".into(),
                ")" => "}".into(),
                "|" => "|".into(),
                ":uid" => format!("{}0{:06}", self.body.function.0 + 1, id.0),
                ":comment" => self.emit.model.target.assembly.comment.into(),
                ":private" => ".L".into(),
                reference => {
                    self.substitute(reference, operands, &mut fragments)
                        .ok_or(format!("`${{{reference}}}` names no operand, or a modifier that does not suit it"))?;
                    continue;
                }
            };
            fragments.push(Fragment::Text(String::into_bytes(plain)));
        }
        fragments.push(Fragment::Text(text.to_vec()));
        fragments.retain(|fragment| !matches!(fragment, Fragment::Text(text) if text.is_empty()));
        Ok(fragments)
    }

    /// Adds what `N` or `N:modifier` stands for.
    fn substitute(&self, reference: &str, operands: &Operands, fragments: &mut Vec<Fragment>) -> Option<()> {
        let syntax = &self.emit.model.target.assembly;
        let (number, letters) = reference.split_once(':').unwrap_or((reference, ""));
        let modifier = match syntax.operand_modifiers.iter().find(|known| known.0 == letters) {
            Some(known) => Some(known.1),
            None if letters == "c" => Some(OperandModifier::Bare),
            None if matches!(letters, "" | "a" | "l" | "n") => None,
            None => return None,
        };
        let (is_address, is_negated) = (modifier.is_none() && letters == "a", modifier.is_none() && letters == "n");
        let (operand, target) = (operands.shown.get(number.parse::<usize>().ok()?)?, self.emit.model.target);
        let text = match (operand, modifier) {
            (Operand::Number(_) | Operand::Symbol(_), Some(OperandModifier::IfConstant)) => Some(letters.into()),
            (_, Some(OperandModifier::IfConstant)) => Some(Vec::new()),
            (&Operand::Number(value), _) => {
                let always =
                    |class: ClassId| target[class].members.iter().find(|&it| target[it].constant == Some(value));
                Some(String::into_bytes(match modifier {
                    Some(OperandModifier::As(class)) if let Some(register) = always(class) => {
                        tdlc_machine::register_name(target, class, register).into()
                    }
                    Some(OperandModifier::Computed(function)) => function.evaluate(&[value])?.to_string(),
                    _ if is_negated => value.wrapping_neg().to_string(),
                    _ if is_address || modifier == Some(OperandModifier::Bare) => value.to_string(),
                    _ => format!("{}{value}", syntax.immediate_prefix),
                }))
            }
            (_, Some(OperandModifier::Computed(_))) => return None,
            _ if is_negated => return None,
            (Operand::Symbol(text), _) => Some(text.clone()),
            _ => None,
        };
        let (first, class, count) = match *operand {
            Operand::Output(first, binding) if text.is_none() => (first, binding.class, binding.count),
            Operand::Input(first, binding) if text.is_none() => {
                (operands.outputs.len() + first, binding.class, binding.count)
            }
            Operand::Memory(input, class) if text.is_none() => (operands.outputs.len() + input, class, 1),
            _ => {
                fragments.extend(text.map(Fragment::Text));
                return Some(());
            }
        };
        if is_address || matches!(operand, Operand::Memory(..)) && modifier != Some(OperandModifier::Bare) {
            let (before, after) = syntax.memory_operand.split_once("{}")?;
            fragments.extend([
                Fragment::Text(before.into()),
                Fragment::Register(first, class),
                Fragment::Text(after.into()),
            ]);
            return Some(());
        }
        fragments.push(match modifier {
            Some(OperandModifier::As(class)) => Fragment::Register(first, class),
            Some(OperandModifier::Word(word) | OperandModifier::WordAs(word, _)) if usize::from(word) >= count => {
                return None;
            }
            Some(OperandModifier::WordAs(word, class)) => Fragment::Register(first + usize::from(word), class),
            Some(OperandModifier::Word(word)) => Fragment::Register(first + usize::from(word), class),
            _ => Fragment::Register(first, class),
        });
        Some(())
    }
}
