//! Prints the blocks of a body.

use std::fmt::{self, Formatter};

use super::{Printer, function_flags, global_name, list, quoted};
use crate::{Access, BlockId, Body, Call, Callee, Flags, Instruction, InstructionId, Opcode, TypeId, Value};

struct BodyPrinter<'a> {
    printer: Printer<'a>,
    body: &'a Body,
    labels: Vec<String>,
}

impl Printer<'_> {
    pub(super) fn blocks(self, out: &mut Formatter, body: &Body) -> fmt::Result {
        let mut labels: Vec<_> = (0..body.block_count()).map(|block| format!("b{block}")).collect();
        for (address, block) in &body.address_taken {
            labels[block.index()] = format!("taken{}", address.0);
        }
        let printer = BodyPrinter { printer: self, body, labels };
        writeln!(out, "{{")?;
        for block in (0..body.block_count() as u32).map(BlockId) {
            writeln!(out, "{}:", printer.labels[block.index()])?;
            for id in body.instructions(block) {
                let name = if body[id].ty == TypeId::VOID { String::new() } else { format!("%v{} = ", id.0) };
                writeln!(out, "  {name}{}", printer.instruction(block, id))?;
            }
        }
        writeln!(out, "}}")
    }
}

impl BodyPrinter<'_> {
    fn value(&self, value: Value) -> String {
        match value {
            Value::Argument(index) => format!("%a{index}"),
            Value::Instruction(id) => format!("%v{}", id.0),
            Value::Constant(id) => self.printer.constant(id).to_string(),
        }
    }

    fn typed(&self, value: Value) -> String {
        format!("{} {}", self.body.types.display(self.body.type_of(value)), self.value(value))
    }

    fn label(&self, block: &BlockId) -> String {
        format!("label %{}", self.labels[block.index()])
    }

    fn instruction(&self, block: BlockId, id: InstructionId) -> String {
        let (body, types) = (self.body, &self.body.types);
        let (operands, successors) = (body.operands(id), body.successors(block));
        let Instruction { opcode, flags, ty, .. } = body[id];
        let scope = if flags.contains(Flags::SINGLETHREAD) { " syncscope(\"singlethread\")" } else { "" };
        let (flags, ty) = (keywords(flags - Flags::SINGLETHREAD - TAIL_KINDS), types.display(ty));
        let all = || list(operands.iter().map(|&operand| self.typed(operand)));
        let pair = || format!("{}, {}", self.typed(operands[0]), self.value(operands[1]));
        let labels = || list(successors.iter().map(|block| self.label(block)));
        let atomic = |access: Access| if access.ordering.is_some() { " atomic" } else { "" };
        let order =
            |access: Access| access.ordering.map_or(String::new(), |order| format!("{scope} {}", order.keyword()));
        let ending = |access: Access| format!("{}, align {}", order(access), access.align);
        match opcode {
            Opcode::Binary(op) => format!("{}{flags} {}", op.keyword(), pair()),
            Opcode::FNeg => format!("fneg{flags} {}", all()),
            Opcode::Cast(op) => format!("{}{flags} {} to {ty}", op.keyword(), all()),
            Opcode::ICmp(predicate) => format!("icmp{flags} {} {}", predicate.keyword(), pair()),
            Opcode::FCmp(predicate) => format!("fcmp{flags} {} {}", predicate.keyword(), pair()),
            Opcode::Select => format!("select{flags} {}", all()),
            Opcode::Freeze => format!("freeze {}", all()),
            Opcode::Phi(_) => {
                let input =
                    |(from, value): (BlockId, _)| format!("[ {}, %{} ]", self.value(value), self.labels[from.index()]);
                format!("phi{flags} {ty} {}", list(body.phi_inputs(id).map(input)))
            }
            Opcode::Alloca { allocated, align } => {
                format!("alloca {}, {}, align {align}", types.display(allocated), all())
            }
            Opcode::Load(access) => format!("load{}{flags} {ty}, {}{}", atomic(access), all(), ending(access)),
            Opcode::Store(access) => format!("store{}{flags} {}{}", atomic(access), all(), ending(access)),
            Opcode::GetElementPtr { source } => format!("getelementptr{flags} {}, {}", types.display(source), all()),
            Opcode::AtomicRmw(op, access) => format!("atomicrmw{flags} {} {}{}", op.keyword(), all(), ending(access)),
            Opcode::CmpXchg { access, failure } => {
                format!("cmpxchg{flags} {}{} {}, align {}", all(), order(access), failure.keyword(), access.align)
            }
            Opcode::Fence(ordering) => format!("fence{scope} {}", ordering.keyword()),
            Opcode::ExtractValue(path) => format!("extractvalue {}, {}", all(), list(body.indices(path).iter())),
            Opcode::InsertValue(path) => format!("insertvalue {}, {}", all(), list(body.indices(path).iter())),
            Opcode::ExtractElement => format!("extractelement {}", all()),
            Opcode::InsertElement => format!("insertelement {}", all()),
            Opcode::ShuffleVector(mask) => {
                let mask = body.indices(mask);
                let lane = |&lane: &u32| if lane == u32::MAX { "i32 poison".into() } else { format!("i32 {lane}") };
                format!("shufflevector {}, <{} x i32> <{}>", all(), mask.len(), list(mask.iter().map(lane)))
            }
            Opcode::Call(call) if body[InstructionId(id.0 + 1)].opcode == Opcode::AssemblyBranch => {
                format!("callbr {}", self.call(id, body.call(call)))
            }
            Opcode::Call(call) if body[InstructionId(id.0 + 1)].opcode == Opcode::Unwind => {
                format!("invoke {}", self.call(id, body.call(call)))
            }
            Opcode::Call(call) => {
                let text =
                    format!("{} call{flags} {}", keywords(body[id].flags & TAIL_KINDS), self.call(id, body.call(call)));
                text.trim_start().into()
            }
            Opcode::VaArg => format!("va_arg {}, {ty}", all()),
            Opcode::Return if operands.is_empty() => "ret void".into(),
            Opcode::Return => format!("ret {}", all()),
            Opcode::Jump => format!("br {}", labels()),
            Opcode::Branch => format!("br {}, {}", all(), labels()),
            Opcode::Switch => {
                let arm = |(&value, block)| format!("{}, {}", self.typed(value), self.label(block));
                let arms: Vec<_> = operands.iter().zip(successors).map(arm).collect();
                format!("switch {} [ {} ]", arms[0], arms[1..].join("  "))
            }
            Opcode::IndirectBranch => format!("indirectbr {}, [{}]", all(), labels()),
            Opcode::AssemblyBranch => {
                format!("to {} [{}]", self.label(&successors[0]), list(successors[1..].iter().map(|to| self.label(to))))
            }
            Opcode::Unwind => format!("to {} unwind {}", self.label(&successors[0]), self.label(&successors[1])),
            Opcode::LandingPad { cleanup } => {
                let clause = |&clause: &Value| {
                    let kind = if body.type_of(clause) == crate::TypeId::POINTER { "catch" } else { "filter" };
                    format!(" {kind} {} {}", body.types.display(body.type_of(clause)), self.value(clause))
                };
                format!(
                    "landingpad {ty}{}{}",
                    if cleanup { " cleanup" } else { "" },
                    String::from_iter(operands.iter().map(clause))
                )
            }
            Opcode::Resume => format!("resume {}", all()),
            Opcode::Unreachable => "unreachable".into(),
        }
    }

    fn call(&self, id: InstructionId, call: &Call) -> String {
        let (body, printer) = (self.body, self.printer);
        let callee = match &call.callee {
            Callee::Direct(global) | Callee::Intrinsic(_, global) => global_name(&printer.module[*global]).to_string(),
            Callee::Indirect(value) => self.value(*value),
            Callee::InlineAsm(asm) => {
                let side_effect = if asm.side_effect { " sideeffect" } else { "" };
                let align_stack = if asm.align_stack { " alignstack" } else { "" };
                format!("asm{side_effect}{align_stack} {}, {}", quoted(&asm.text), quoted(asm.constraints.as_bytes()))
            }
        };
        let arguments = body.operands(id).iter().enumerate().map(|(index, &value)| match body.type_of(value) {
            TypeId::METADATA => "metadata !{}".into(),
            ty => {
                let attributes = printer.attributes(body.argument_attributes(call, index));
                format!("{}{attributes} {}", body.types.display(ty), self.value(value))
            }
        });
        let result =
            printer.result(&call.convention, call.result, if call.variadic { call.function_type } else { body[id].ty });
        format!("{result} {callee}({}){}", list(arguments), function_flags(call.flags))
    }
}

const TAIL_KINDS: Flags = Flags::TAIL.union(Flags::MUSTTAIL).union(Flags::NOTAIL);

/// Each flag with a space before it.
fn keywords(flags: Flags) -> String {
    flags.iter_names().flat_map(|(name, _)| [" ", name]).collect::<String>().to_ascii_lowercase()
}
