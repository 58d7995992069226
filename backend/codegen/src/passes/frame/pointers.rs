//! Keeps the frame pointer and the base pointer apart from the registers that the program itself lays claim to.
//!
//! Inline assembly may name any register, and `-ffixed-` may reserve any. The base pointer is the function's own affair,
//! so it moves to another callee-saved register. The frame pointer is fixed by the ABI, so it is put back after the
//! assembly.

use crate::error::{Error, Result};
use crate::ir::frame::FramePointer;
use crate::ir::lir::{Assembly, Block, Function, Kind};
use crate::model::{Builder, Model};
use tdl_tables::{RegSet, Type};

/// The units that assembly destroys, or wants an operand in.
fn claimed(assembly: &Assembly, model: &Model) -> RegSet {
    let operands =
        assembly.inputs.iter().map(|input| input.registers).chain(assembly.outputs.iter().map(|it| it.registers));
    operands.filter(|choice| choice.len() == 1).fold(assembly.clobbers, |all, named| all | model.target.units(named))
}

pub fn dedicate_pointers(function: &mut Function, model: &Model) -> Result<()> {
    let (duties, source) = (&model.target.frame, function.source);
    let taken = function.assemblies.iter().fold(RegSet::EMPTY, |all, assembly| all | claimed(assembly, model));
    let pointer = model.units(duties.frame_pointer);
    let has_pointer = match function.frame.pointer {
        FramePointer::Omitted => false,
        FramePointer::UnlessLeaf => !function.calls.is_empty() || taken.intersects(pointer),
        FramePointer::Kept => true,
    };
    if function.frame.entry.naked {
        return Ok(());
    } else if has_pointer && model.fixed.intersects(pointer) {
        let name = model.target[duties.frame_pointer].name;
        return Err(Error::new(source, format!("the function needs a frame pointer, but `{name}` is reserved")));
    } else if has_pointer && taken.intersects(pointer) {
        function.frame.pointer = FramePointer::Kept;
        restore_frame_pointer(function, model);
    }
    if model.needs_base_pointer()
        && model.units(model.roles.slot_base).intersects(taken | model.fixed)
        && function.frame.slots.len() > 2
    {
        let name = model.target[model.roles.slot_base].name;
        return Err(Error::new(
            source,
            format!("the frame needs `{name}`, which is reserved or named by inline assembly"),
        ));
    }
    if function.frame.growth.dynamic {
        let others = model
            .class(model.word)
            .spillable
            .iter()
            .filter(|&each| model.units(each).is_subset(model.preserved - pointer));
        let free = [duties.base_pointer]
            .into_iter()
            .chain(others)
            .find(|&each| !model.units(each).intersects(taken | model.fixed));
        let lack = "the frame needs a base pointer, but every register that could be one is reserved or named by inline assembly";
        function.frame.base_pointer = Some(free.ok_or_else(|| Error::new(source, lack))?);
    }
    Ok(())
}

fn restore_frame_pointer(function: &mut Function, model: &Model) {
    let pointer = model.target.frame.frame_pointer;
    let mut builder = Builder::new(function, model);
    for block in (0..builder.function.blocks.len() as u32).map(Block) {
        builder.block = block;
        let mut nodes = std::mem::take(&mut builder.function[block].nodes).into_iter().peekable();
        while let Some(node) = nodes.next() {
            let claims = matches!(builder.function[node].kind, Kind::Assembly(index)
                if claimed(&builder.function.assemblies[index as usize], model).intersects(model.units(pointer)));
            builder.source = builder.function[node].source;
            let saved = claims.then(|| builder.push(Kind::ReadRegister(pointer), model.word, &[]));
            builder.function[block].nodes.push(node);
            let Some(saved) = saved else { continue };
            while let Some(result) = nodes.next_if(|&next| matches!(builder.function[next].kind, Kind::Result(_))) {
                builder.function[block].nodes.push(result);
            }
            builder.push(Kind::WriteRegister(pointer), Type::NONE, &[saved]);
        }
    }
}
