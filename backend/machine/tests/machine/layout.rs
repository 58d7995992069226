//! Branch ranges, literal pools, jump tables and prefixes.
//!
//! Text names every destination by a label, so if another assembler gives it our bytes, our distances are right.

use crate::support::*;
use tdl_tables::{ConditionId, InstructionId, OperandKind, RegSet, Role, Type};
use tdlc_machine::*;

struct Builder<'a> {
    forms: &'a Forms,
    code: Code,
    live: RegSet,
}

impl<'a> Builder<'a> {
    fn new(forms: &'a Forms, label_count: u32) -> Builder<'a> {
        Builder { forms, code: Code { label_count, ..Code::default() }, live: RegSet::EMPTY }
    }

    /// The available instructions that pass a test, with registers that their smallest forms take.
    fn all(&self, wanted: impl Fn(&tdl_tables::Instruction) -> bool) -> Vec<Inst> {
        let instructions = self.forms.subtarget.target.instructions.iter().zip(0..).filter(|(it, _)| wanted(it));
        let insts = instructions.filter_map(|(instruction, id)| {
            let (mut inst, form) = (Inst::new(InstructionId(id)), *self.forms.of(InstructionId(id)).first()?);
            let outputs =
                instruction.operands.iter().filter(|it| matches!(it.kind, OperandKind::EarlyOutput(_))).count();
            for (index, operand) in instruction.operands.iter().enumerate() {
                if let OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) =
                    operand.kind
                {
                    let registers = form.registers(index) & self.forms.subtarget.target[class].members;
                    inst.operands[index] =
                        registers.iter().take(if outputs > 0 { 9 + index } else { 3 }).last()?.0.into();
                }
            }
            form.ties
                .iter()
                .for_each(|&(output, input)| inst.operands[usize::from(output)] = inst.operands[usize::from(input)]);
            Some(inst)
        });
        insts.collect()
    }

    fn push(&mut self, inst: Inst) {
        self.code.items.push(Item::Inst { inst, live: self.live, source: self.code.items.len() as u32 });
    }

    fn refer(&mut self, mut inst: Inst, to: Referent) {
        let mut operands = self.forms.subtarget.target[inst.instruction].operands.iter();
        let kinds = |kind| {
            matches!(kind, OperandKind::Label | OperandKind::Callee | OperandKind::Table | OperandKind::Literal(_))
        };
        let operand = operands.position(|operand| kinds(operand.kind)).unwrap() as u8;
        inst.reference = Some(Reference { operand, modifier: None, to });
        self.push(inst);
    }

    fn label(&mut self, label: u32) {
        self.code.items.push(Item::Label(Label(label)));
    }

    fn nops(&mut self, count: usize) {
        let nop = self.all(|it| it.role == Role::Nop)[0];
        (0..count).for_each(|_| self.push(nop));
    }

    fn ret(&mut self) {
        self.push(self.all(|it| it.role == Role::Return)[0]);
    }

    fn jump(&mut self, label: u32) {
        self.refer(self.all(|it| matches!(it.role, Role::Jump { .. }))[0], Referent::Label(Label(label)));
    }

    fn literal_loads(&self) -> Vec<Inst> {
        self.all(|it| {
            matches!(it.operands.get(1).map(|it| it.kind), Some(OperandKind::Literal(Type { bits: 32 | 64, .. })))
        })
    }

    fn load(&mut self, mut load: Inst, value: i64) {
        load.operands[1] = value;
        self.push(load);
    }

    fn dispatch(&mut self, targets: impl IntoIterator<Item = u32>) {
        self.code.tables.push(targets.into_iter().map(Label).collect());
        let table = Referent::Table(self.code.tables.len() as u32 - 1);
        self.refer(self.all(|it| matches!(it.role, Role::Dispatch { .. }))[0], table);
    }

    fn finish(&self) -> LaidOut {
        lay_out(self.forms, &self.code, Output::Object).unwrap()
    }

    fn text(&self) -> String {
        String::from_utf8(
            write_assembly(&module(self.forms, std::slice::from_ref(&self.code), Output::Assembly)).unwrap(),
        )
        .unwrap()
    }
}

fn random_function(forms: &Forms, seed: u64, blocks: u32) -> Code {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let (mut builder, target) = (Builder::new(forms, blocks), forms.subtarget.target);
    let (branches, loads) = (builder.all(|it| matches!(it.role, Role::Branch { .. })), builder.literal_loads());
    let (call, copy) = (
        builder.all(|it| matches!(it.role, Role::Call { .. }))[0],
        builder.all(|it| matches!(it.role, Role::Copy { .. }))[0],
    );
    let predicates = target.prefixes.iter().any(|prefix| !forms.of(prefix.instruction).is_empty());
    let rare_barriers = below(2) == 0;
    for block in 0..blocks as usize {
        builder.label(block as u32);
        for _ in 0..below(8) {
            match below(10) {
                0..=2 if !loads.is_empty() => builder.load(loads[below(loads.len())], 0x1234_0000 + below(200) as i64),
                3 if !loads.is_empty() => builder.refer(loads[0], Referent::Symbol(SymbolId(0))),
                4 => builder.refer(call, Referent::Symbol(SymbolId(0))),
                5 if predicates => {
                    for _ in 0..below(7) {
                        let inst = if below(2) == 0 { copy } else { loads[0] };
                        builder.push(Inst { predicate: Some(ConditionId(below(3) as u8)), ..inst });
                    }
                }
                _ => (0..below(12)).for_each(|_| builder.push(copy)),
            }
        }
        let (kind, count, branch) = (below(if rare_barriers { 200 } else { 10 }), 1 + below(20), below(branches.len()));
        let mut near = || match below(12) {
            0 => below(blocks as usize) as u32,
            _ => (block + below(8)).saturating_sub(usize::from(below(6) == 0) * 6).min(blocks as usize - 1) as u32,
        };
        match kind {
            0 => builder.jump(near()),
            1 => builder.dispatch((0..count).map(|_| near())),
            _ => builder.refer(branches[branch], Referent::Label(Label(near()))),
        }
    }
    builder.ret();
    builder.code
}

#[test]
fn random_functions_assemble_to_our_bytes() {
    if !installed(&["llvm-mc-22", "ld.lld-22"]) {
        return;
    }
    for processor in [M0, M23, M3, M7, RV32, RV32C, RV32_RELAXED, A64] {
        let forms = Forms::new(processor.subtarget());
        let functions: Vec<_> =
            (0..24).map(|seed| random_function(&forms, seed, [3, 10, 40, 400][seed as usize % 4])).collect();
        let text = write_assembly(&module(&forms, &functions, Output::Assembly)).unwrap();
        let ours = linked(&write_elf(&module(&forms, &functions, Output::Object)).unwrap());
        assert!(ours[0].len() > 50_000);
        assert_same(&ours, &linked(&processor.llvm_mc(&text).unwrap()), &format!("LLVM on {processor:?}"));
        if processor.triple.starts_with("thumb") && installed(&["arm-none-eabi-as"]) {
            assert_same(
                &ours,
                &linked(&run("arm-none-eabi-as", &[], &text).unwrap()),
                &format!("GNU on {processor:?}"),
            );
        }
    }
}

#[test]
fn a_pool_follows_the_function_and_shares_its_entries() {
    let forms = Forms::new(M0.subtarget());
    let mut builder = Builder::new(&forms, 0);
    builder.ret();
    assert_eq!(builder.finish().alignment(), 2);
    builder.code.items.clear();
    [5, 6, 5].into_iter().for_each(|value| builder.load(builder.literal_loads()[0], value));
    builder.ret();
    let laid_out = builder.finish();
    assert_eq!(laid_out.code.bytes[8..], [5, 0, 0, 0, 6, 0, 0, 0]);
    assert_eq!((laid_out.alignment(), &laid_out.mappings[..]), (4, &[(0, Mapping::Code), (8, Mapping::Data)][..]));
}

#[test]
fn an_island_takes_the_cheapest_way() {
    let size = |processor: Processor, has_barrier| {
        let forms = Forms::new(processor.subtarget());
        let mut builder = Builder::new(&forms, 0);
        builder.load(builder.literal_loads()[0], 5);
        builder.nops(100);
        if has_barrier {
            builder.ret()
        } else {
            builder.nops(1)
        }
        builder.nops(600);
        builder.ret();
        (builder.finish().size() - 2 * 703 - 4, builder.finish().mappings[1].0)
    };
    assert_eq!(size(M0, true), (0, 204), "after the return, for nothing");
    assert_eq!(size(M0, false), (2, 1024), "at the last moment, with a jump");
    assert_eq!(size(M3, false), (2, 1408), "at the end, with a longer load");
}

#[test]
fn a_far_jump_asks_for_the_register_that_it_destroys() {
    let forms = Forms::new(M0.subtarget());
    let mut builder = Builder::new(&forms, 1);
    builder.live = RegSet::ALL;
    builder.jump(0);
    builder.nops(2000);
    builder.label(0);
    let units = forms.subtarget.target.frame.link();
    assert_eq!(
        lay_out(&forms, &builder.code, Output::Object).unwrap_err(),
        LayoutError::NeedsRegisters { source: 0, units }
    );
}

#[test]
fn one_target_behind_does_not_widen_a_table() {
    let forms = Forms::new(M3.subtarget());
    let mut builder = Builder::new(&forms, 2);
    builder.label(0);
    builder.dispatch([1, 1, 0, 1, 0, 1]);
    builder.label(1);
    builder.ret();
    assert_eq!(builder.finish().code.bytes[4..], [4, 4, 3, 4, 3, 4, 0xf9, 0xe7, 0x70, 0x47], "{}", builder.text());
}

#[test]
fn huge_functions_are_laid_out() {
    for processor in [M0, M3, RV32_RELAXED, A64] {
        let forms = Forms::new(processor.subtarget());
        let mut builder = Builder::new(&forms, 15_000);
        let (loads, nop) = (builder.literal_loads(), builder.all(|it| it.role == Role::Nop)[0]);
        let branch = builder.all(|it| matches!(it.role, Role::Branch { .. }))[0];
        builder.dispatch(0..15_000);
        for block in 0..15_000 {
            builder.label(block);
            for (number, &load) in (0..).zip(loads.first().into_iter().cycle().take(2)) {
                builder.load(load, (2 * block + number).into());
            }
            (0..4).for_each(|_| builder.push(nop));
            builder.refer(branch, Referent::Label(Label((block + 1 + block % 300).min(14_999))));
        }
        builder.ret();
        let laid_out = builder.finish();
        assert!(laid_out.labels.is_sorted() && laid_out.size() < 15_000 * 48, "{processor:?}: {}", laid_out.size());
    }
}
