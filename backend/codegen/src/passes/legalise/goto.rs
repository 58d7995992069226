//! `asm goto`: inline assembly that may jump to labels of its function.
//!
//! The allocator could put nothing on such an edge, so the labels stay inside the text. Each sets a register to its own
//! number and goes on to the end, where an ordinary branch tests that:
//!
//! ```text
//!             beqz a0, 90001f     the user's text
//!             li t0, 0
//!             j 90000f
//!     90001:  li t0, 1
//!     90000:
//! ```

use super::function::Translator;
use crate::ir::lir::{Assembly, AssemblyOutput, Block, Fragment, Terminator, Value};
use crate::model::Model;
use tdl_tables::{Body, Op, Reg, RegSet};
use tdlc_ir::BlockId;
use tdlc_machine::{Inst, instruction_line};

/// Numbered labels may be defined again, as they are if the text is copied. These are beyond those that people use.
const FIRST_LABEL: usize = 90000;

/// How the text names the label of this number, counted from 1.
pub fn label_reference(number: usize) -> String {
    format!("{}f", FIRST_LABEL + number)
}

/// Adds the stubs for so many labels, and a last output that says which of them was reached.
pub fn add_stubs(assembly: &mut Assembly, labels: usize, model: &Model) -> Option<()> {
    let operands = assembly.inputs.iter().map(|it| it.registers).chain(assembly.outputs.iter().map(|it| it.registers));
    let named = model.target.units(operands.filter(|choice| choice.len() == 1).fold(RegSet::EMPTY, |all, it| all | it));
    let class = model.class(model.word);
    let is_free =
        |&each: &Reg| class.spillable.contains(each) && !model.units(each).intersects(named | assembly.clobbers);
    let register = class.order.iter().copied().find(is_free)?;
    let jump = model
        .roles
        .jump
        .filter(|&jump| model.target[jump].delay_slots == 0 || model.target.assembly.around_inline.is_some())?;
    let is_plain = |form: &&&tdl_tables::Form| matches!(form.body, Body::Encoded(_)) && form.clobbers.is_empty();
    let jump_form = model.forms.of(jump).iter().find(is_plain)?;

    let mut text = b"\n".to_vec();
    for number in 0..=labels {
        if number > 0 {
            text.extend(instruction_line(model.target, jump_form, &Inst::new(jump), Some(&label_reference(0))));
            text.extend(format!("{}:\n", FIRST_LABEL + number).bytes());
        }
        for step in model.materialise(register, model.word, (None, number as i64), RegSet::EMPTY, 1)?.0 {
            let form =
                model.forms.smallest(&step, RegSet::EMPTY).filter(|form| matches!(form.body, Body::Encoded(_)))?;
            text.extend(instruction_line(model.target, form, &step, None));
            assembly.clobbers |= form.clobbers | model.target[step.instruction].writes;
        }
    }
    text.extend(format!("{FIRST_LABEL}:").bytes());
    assembly.template.push(Fragment::Text(text));
    assembly.outputs.push(AssemblyOutput { ty: model.word, registers: RegSet::of(register), early: false });
    Some(())
}

impl Translator<'_> {
    /// Ends a block by going to the successor of the number that was `reached`.
    pub fn branch_to_label(&mut self, reached: Option<Value>, successors: &[BlockId]) {
        let build = &mut self.emit.build;
        for (number, to) in (0..).zip(successors).skip(1) {
            let Some(reached) = reached else { break };
            let (condition, next) = (build.with_constant(Op::Eq, reached, number), build.function.add_block());
            build.terminate(Terminator::Branch { condition, targets: [Block(to.0), next], likelihood: None });
            build.block = next;
        }
        build.terminate(Terminator::Jump(Block(successors[0].0)));
    }
}
