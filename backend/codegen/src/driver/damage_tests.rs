//! Each verifier rejects a function that has been damaged in a way that it is there to see.

use super::controls::Controls;
use super::pipeline::{Form, new_context, run_passes};
use super::table::{Job, PIPELINE};
use crate::data::Symbols;
use crate::ir::lir::{self, Block, Kind};
use crate::ir::mir::{self, Role};
use crate::ir::physical::{self, Location, What};
use crate::model::Model;
use crate::passes::allocate::{Tactics, allocate, check};
use tdl_tables::{Goal, Op, RegSet, Subtarget, Type};

const SOURCE: &str = "
    define i32 @f(ptr %p, i32 %n, i32 %step) nounwind {
    entry:
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %mixed = and i32 %i, %n
      %shifted = shl i32 %mixed, %step
      store volatile i32 %shifted, ptr %p
      %next = add i32 %i, %step
      %again = icmp slt i32 %next, %n
      br i1 %again, label %loop, label %done
    done:
      %sum = xor i32 %next, %n
      ret i32 %sum
    }";

/// Gives a test the function after a pass, for a small core with flags and with ties between operands.
fn after<T>(pass: &str, test: impl FnOnce(Form, &Job) -> T) -> T {
    let serves = |&target: &&'static tdl_tables::Target| {
        let (cpu, features) = target.for_triple("thumbv6m-none-eabi")?;
        Some(Subtarget { target, cpu, features })
    };
    let subtarget = tdlc_targets::ALL.iter().find_map(serves).unwrap();
    let module = &tdlc_ir::Module::read_with_layout(SOURCE.as_bytes(), subtarget.target.data_layout).unwrap();
    let job = Job {
        module,
        function: module.defined_functions().next().unwrap(),
        model: &Model::new(subtarget, Goal::MinSize, true).unwrap(),
        symbols: &Symbols::new(module, Default::default()).unwrap(),
        controls: &Controls { verify: true, ..Controls::default() },
        layout_scratch: RegSet::EMPTY,
        keep_counters: true,
        tactics: Tactics::USUAL,
        described: false,
        has_known_callers: false,
        clobbers_of: &|_| None,
    };
    let passes = &PIPELINE[..=PIPELINE.iter().position(|it| it.name == pass).unwrap()];
    let source = Form::Source(module.read_body(job.function).unwrap().into());
    test(run_passes(passes, source, &mut new_context(&job)).unwrap().0, &job)
}

fn rejects(pass: &str, fault: &str, damage: impl FnOnce(&mut Form)) {
    let found = after(pass, |mut form, job| {
        let mut behaviour = None;
        form.verify(job, &mut behaviour).unwrap();
        damage(&mut form);
        form.verify(job, &mut behaviour).expect_err(fault)
    });
    assert!(found.contains(fault), "{found}");
}

#[test]
fn damaged_lir_is_rejected() {
    let rejects = |fault, damage: fn(&mut lir::Function, &dyn Fn(Op) -> lir::Value)| {
        rejects("combine", fault, |form| {
            let Form::Lir(function) = form else { unreachable!() };
            let nodes = function.nodes.clone();
            damage(function, &|op| lir::Value(nodes.iter().position(|it| it.kind == Kind::Op(op)).unwrap() as u32));
        });
    };
    rejects("does not dominate", |function, find| function[find(Op::And)].operands_mut()[1] = find(Op::Xor));
    rejects("does not dominate", |function, find| function[find(Op::And)].operands_mut()[1] = find(Op::Add));
    rejects("second place", |function, find| function[Block(2)].nodes.push(find(Op::And)));
    rejects("lacks an input", |function, _| _ = function.phis[0].pop());
    rejects("no register class", |function, find| function[find(Op::Xor)].ty = Type::I64);
    rejects("wrong types", |function, find| {
        function[find(Op::And)].operands_mut()[1] = function.floating(Kind::Undefined, Type::F32)
    });
}

#[test]
fn damaged_mir_is_rejected() {
    let rejects = |fault, damage: fn(&mut mir::Function)| {
        rejects("select", fault, |form| {
            if let Form::Mir(function) = form {
                damage(function)
            }
        });
    };
    fn with_role(function: &mut mir::Function, role: Role) -> Vec<&mut mir::Operand> {
        function.operands.iter_mut().filter(|operand| operand.role == role).collect()
    }
    rejects("defined twice", |function| {
        with_role(function, Role::Def)[1].value = with_role(function, Role::Def)[0].value
    });
    rejects("does not dominate", |function| {
        with_role(function, Role::Use)[0].value = with_role(function, Role::Def).pop().unwrap().value
    });
    rejects("class", |function| with_role(function, Role::Def)[0].allowed = RegSet::ALL);
    rejects("lacks an input", |function| with_role(function, Role::PhiInput)[0].role = Role::Source);
    rejects("tests flags", |function| {
        function.insts[function.blocks[1].insts.end as usize - 2].what = mir::What::Moves
    });
}

#[test]
fn damaged_code_on_real_registers_is_rejected() {
    let rejects = |fault, damage: fn(&mut physical::BlockData)| {
        rejects("peephole", fault, |form| {
            let Form::Physical(function) = form else { unreachable!() };
            damage(function.blocks.iter_mut().find(|data| data.successors.len() == 2).unwrap());
        });
    };
    fn code(inst: &mut physical::Inst) -> &mut tdlc_machine::Inst {
        if let What::Code(code) = &mut inst.what { code } else { unreachable!() }
    }
    rejects("does not match its successors", |data| _ = data.insts.pop());
    rejects("tests flags", |data| _ = data.insts.remove(data.insts.len() - 2));
    rejects("hides a register", |data| data.insts[0].uses = RegSet::EMPTY);
    rejects("no form", |data| code(&mut data.insts[1]).operands[0] = 12);
    rejects("abstract", |data| data.insts[0].what = What::Return);
    // These leave a well-formed function that does something else.
    rejects("changed memory", |data| data.insts.retain(|inst| !inst.memory.volatile));
    rejects("changed", |data| data.insts.insert(data.insts.len() - 2, data.insts[data.insts.len() - 3]));
}

#[test]
fn a_damaged_allocation_is_rejected() {
    let rejects = |fault, damage: fn(&mut mir::Function, &mut Vec<check::Event>)| {
        let found = after("select", |form, job| {
            let Form::Mir(mut function) = form else { unreachable!() };
            let mut trace = allocate(&function, job.model, Tactics::USUAL, true).unwrap().1.unwrap();
            check::check(&function, job.model, &trace).unwrap();
            damage(&mut function, trace.blocks.get_mut(&Block(1)).unwrap());
            check::check(&function, job.model, &trace).expect_err(fault).message
        });
        assert!(found.contains(fault), "{found}");
    };
    rejects("is not in its register", |_, events| {
        events.retain(|event| !matches!(event, check::Event::Move(each) if matches!(each.to, Location::Register(_))));
    });
    rejects("not in a register that it allows", |function, _| {
        function.operands.iter_mut().filter(|it| it.role == Role::Use).for_each(|it| it.allowed = RegSet::EMPTY);
    });
    // An input that shares its result's register may not be read late.
    rejects("may not have", |function, _| {
        function.operands.iter_mut().filter(|it| it.role == Role::Use).for_each(|it| it.role = Role::LateUse);
    });
}
