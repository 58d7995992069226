//! Says where the arguments of a signature go, for `tdlc describe`, by the same steps as compiling a function.

use super::convention::{Argument, Piece};
use super::function::Translator;
use crate::data::Symbols;
use crate::ir::lir::Function;
use crate::model::Model;
use tdl_tables::{Goal, Reg, Subtarget};
use tdlc_ir::Module;

/// Where one scalar or vector of an argument or a result goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub of: Passed,
    /// In bytes, within an aggregate.
    pub offset: u32,
    /// The address of the value goes there instead.
    pub indirect: bool,
    pub registers: Vec<Reg>,
    /// The width at which the registers are used.
    pub register_bits: u32,
    /// Where whatever the registers do not hold starts, in bytes from the stack pointer at the call.
    pub stack: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passed {
    /// Counted from 0.
    Argument(usize),
    Result,
}

/// `result` and each of `arguments` are a type in LLVM's syntax, with its attributes. For a variadic function, `named`
/// says how many of the arguments it names.
pub fn place_signature(
    subtarget: Subtarget,
    result: &str,
    arguments: &[&str],
    named: Option<usize>,
) -> Result<Vec<Placement>, String> {
    let text = format!("define {result} @f({}) {{\n  unreachable\n}}\n", arguments.join(", "));
    let message = |error: tdlc_ir::Error| error.message().to_owned();
    let module = &Module::read_with_layout(text.as_bytes(), subtarget.target.data_layout).map_err(message)?;
    let id = module.defined_functions().next().ok_or("it is no signature")?;
    let body = &module.read_body(id).map_err(message)?;
    let model = &Model::new(subtarget, Goal::Speed, true)?;
    let symbols = &Symbols::new(module, Default::default()).map_err(|error| error.message)?;
    let mut function = Function::new(0);
    let mut translator = Translator::new(&mut function, module, id, body, model, symbols).map_err(|it| it.message)?;

    let header = translator.header;
    let convention = translator.convention(&header.convention, named.is_some());
    let result = translator.result(header.result_type, &header.result);
    let returned = translator.emit.assign_result(convention, result.as_ref());
    let mut list: Vec<_> = returned.is_none().then(|| translator.emit.hidden_pointer()).into_iter().collect();
    let hidden = list.len();
    for (index, (ty, attributes)) in header.parameters.iter().enumerate() {
        let unnamed = named.is_some_and(|named| index >= named);
        list.push(Argument { unnamed, ..translator.argument(*ty, attributes) });
    }
    let passed = translator.emit.assign_arguments(convention, &list).map(|assignment| assignment.pieces);
    translator.emit.check().map_err(|error| error.message)?;

    let place = |of, piece: &Piece, argument: &Argument| Placement {
        of,
        offset: piece.member.offset,
        indirect: piece.indirect,
        registers: piece.registers.to_vec(),
        register_bits: translator.emit.type_in_registers(piece, argument).bits.into(),
        stack: piece.stack,
    };
    let passed = passed.iter().flatten().map(|piece| match piece.argument.checked_sub(hidden) {
        Some(index) => place(Passed::Argument(index), piece, &list[piece.argument]),
        None => Placement { indirect: true, ..place(Passed::Result, piece, &list[0]) },
    });
    let returned = returned.iter().flatten().filter_map(|piece| Some(place(Passed::Result, piece, result.as_ref()?)));
    Ok(passed.chain(returned).collect())
}
