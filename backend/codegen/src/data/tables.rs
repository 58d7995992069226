//! Stores a constant table of small numbers in narrower entries than its type has.
//!
//! C programs declare many tables as `int` whose entries would fit a byte. If a table is local, and functions do
//! nothing with its address but index it and load entries, nobody can tell. Its indexing and loads are then scaled as
//! they are translated.

use super::linkage::is_local;
use super::mentions::split_name;
use super::symbols::{Narrowing, Symbols};
use super::variables::Variable;
use rustc_hash::FxHashMap;
use tdl_tables::Target;
use tdlc_ir::{
    AddressStep, Body, Callee, Constant, ConstantId, Flags, Folded, GlobalId, InstructionId, Module, Opcode, Type,
    Value,
};
use tdlc_machine::{Datum, Section, SectionFlags};

/// What a load may grow by for having to extend; and so the least that is worth looking at.
const BYTES_PER_LOAD: usize = 4;
/// The bytes of an entry that can be halved.
const WIDTHS: [u32; 3] = [2, 4, 8];
/// No firmware has a larger table, and one of zeros could be of any size.
const MAX_BYTES: u64 = 1 << 24;

/// The bytes that each narrowed table had.
pub type Originals = FxHashMap<GlobalId, Vec<u8>>;

/// What functions do with a table. It is dropped as soon as one does anything else.
#[derive(Default)]
struct Reading {
    /// The bits that are set in any stride or offset; and in the size of any load.
    steps: u64,
    sizes: u32,
    loads: usize,
}

type Readings = FxHashMap<GlobalId, Reading>;

/// `functions` are all that the module defines, each with whether it is to be as small as can be.
pub fn narrow(
    module: &Module,
    target: &Target,
    functions: &[(GlobalId, bool)],
    variables: &mut [Variable],
    symbols: &mut Symbols,
) -> Originals {
    let (mut originals, mut readings) = (Originals::default(), Readings::default());
    if functions.iter().any(|function| function.1) {
        let promising = variables.iter().filter(|variable| is_promising(module, target, variable));
        readings.extend(promising.map(|variable| (variable.id, Reading::default())));
    }
    for id in (0..if readings.is_empty() { 0 } else { module.constants.count() as u32 }).map(ConstantId) {
        if let Constant::Global(global) = module.constants.get(id) {
            readings.remove(&global);
        }
    }
    for &(function, is_smallest) in functions {
        if !readings.is_empty() && may_mention(module, function, &readings) {
            // Its fault is reported when it is compiled.
            let Ok(body) = module.read_body(function) else { return originals };
            note_uses(&body, is_smallest, &mut readings);
        }
    }
    for variable in variables {
        let Some(&Reading { steps, sizes: read, loads }) = readings.get(&variable.id) else { continue };
        let fits = WIDTHS.contains(&read) && (steps | variable.size).is_multiple_of(read.into());
        let Some(bytes) = contents(variable).filter(|_| fits) else { continue };
        let Some((narrowing, narrow)) = narrowest(&bytes, read, target.big_endian) else { continue };
        if bytes.len() - narrow.len() > BYTES_PER_LOAD * loads {
            if variable.section.flags.contains(SectionFlags::MERGE) {
                let name = [b".rodata.", &*module[variable.id].name].concat();
                variable.section = Section::by_name(&name).expect("it is read-only data");
            }
            (variable.size, variable.alignment) = (narrow.len() as u64, narrowing.stored);
            variable.data = vec![Datum::Bytes(narrow)];
            symbols.add_narrowing(variable.id, narrowing);
            originals.insert(variable.id, bytes);
        }
    }
    originals
}

fn is_promising(module: &Module, target: &Target, variable: &Variable) -> bool {
    let global = &module[variable.id];
    let is_plain = is_local(global) && !global.numbered && global.space == 0 && global.section.is_none();
    let widths =
        WIDTHS.iter().filter(|&&width| width <= variable.alignment && variable.size.is_multiple_of(width.into()));
    let halves = |bytes: Vec<u8>| widths.clone().any(|&width| narrowest(&bytes, width, target.big_endian).is_some());
    is_plain
        && variable.alignment > 1
        && variable.section.name.starts_with(b".rodata")
        && !variable.section.flags.contains(SectionFlags::WRITE)
        && (2 * BYTES_PER_LOAD as u64..MAX_BYTES).contains(&variable.size)
        && contents(variable).is_some_and(halves)
        && memchr::memmem::find(&module.assembly, &global.name).is_none()
}

/// None if it holds an address.
fn contents(variable: &Variable) -> Option<Vec<u8>> {
    variable.data.iter().try_fold(Vec::new(), |mut all, datum| {
        match datum {
            Datum::Bytes(bytes) => all.extend_from_slice(bytes),
            Datum::Zeros(count) => all.resize(all.len() + *count as usize, 0),
            _ => return None,
        }
        Some(all)
    })
}

/// The table with as few bytes to an entry as hold them all.
fn narrowest(bytes: &[u8], read: u32, big_endian: bool) -> Option<(Narrowing, Vec<u8>)> {
    let choices = [1, 2, 4].into_iter().filter(|&stored| stored < read);
    choices.flat_map(|stored| [false, true].map(|signed| Narrowing { read, stored, signed })).find_map(|narrowing| {
        let (stored, mut narrow) = (narrowing.stored as usize, Vec::new());
        for entry in bytes.chunks(read as usize) {
            let (first, second) = entry.split_at(if big_endian { entry.len() - stored } else { stored });
            let (low, high, top) =
                if big_endian { (second, first, second[0]) } else { (first, second, first[stored - 1]) };
            let fill = if narrowing.signed && top >= 0x80 { 0xff } else { 0 };
            high.iter().all(|&byte| byte == fill).then(|| narrow.extend_from_slice(low))?;
        }
        Some((narrowing, narrow))
    })
}

/// It errs only on the side of yes.
fn may_mention(module: &Module, function: GlobalId, readings: &Readings) -> bool {
    let text = module.body_text(function);
    let mut names = memchr::memchr_iter(b'@', text).map(|at| split_name(&text[at + 1..]).0);
    names.any(|name| name.contains(&b'\\') || module.find_global(name).is_some_and(|id| readings.contains_key(&id)))
}

fn note_uses(body: &Body, is_smallest: bool, readings: &mut Readings) {
    for id in (0..body.instruction_count() as u32).map(InstructionId) {
        let (mut operands, mut indirect) = (body.operands(id).iter().copied(), None);
        if let Opcode::Call(call) = body[id].opcode {
            match body.call(call).callee {
                Callee::Direct(global) => _ = readings.remove(&global),
                Callee::Indirect(value) => indirect = Some(value),
                _ => {}
            }
        }
        let table = body.operands(id).first().and_then(|&first| body.pointee(first)).filter(|_| is_smallest);
        if table.and_then(|table| readings.get_mut(&table)).and_then(|reading| reading.add(body, id)).is_some() {
            operands.next();
        }
        for operand in operands.chain(indirect) {
            body.pointee(operand).map(|table| readings.remove(&table));
            if let Value::Constant(constant) = operand {
                forget_within(body, constant, readings);
            }
        }
    }
}

fn forget_within(body: &Body, constant: ConstantId, readings: &mut Readings) {
    match body.constants.get(constant) {
        Constant::Global(global) => _ = readings.remove(&global),
        Constant::Splat(lane) => forget_within(body, lane, readings),
        Constant::Aggregate(parts) | Constant::Expression(_, parts) => {
            parts.iter().for_each(|&part| forget_within(body, part, readings));
        }
        _ => {}
    }
}

impl Reading {
    /// None unless the instruction, whose first operand leads into the table, indexes it or loads an integer.
    fn add(&mut self, body: &Body, id: InstructionId) -> Option<()> {
        let (instruction, operands) = (&body[id], body.operands(id));
        if let Value::Constant(constant) = operands[0] {
            let Folded::Address { offset, .. } = body.constants.fold(&body.types, constant)? else { return None };
            self.steps |= offset as u64;
        }
        match (instruction.opcode, body.types.get(instruction.ty)) {
            (Opcode::GetElementPtr { source }, Type::Pointer(0)) => {
                body.pointee(Value::Instruction(id))?;
                self.steps |= body.address_steps(source, &operands[1..]).fold(0, |all, step| match step {
                    AddressStep::Offset(bytes) => all | bytes as u64,
                    AddressStep::Scaled { stride, .. } => all | stride,
                });
            }
            (Opcode::Load(access), Type::Integer(bits @ (16 | 32 | 64))) => {
                (access.ordering.is_none() && !instruction.flags.contains(Flags::VOLATILE)).then_some(())?;
                (self.sizes, self.loads) = (self.sizes | (bits / 8), self.loads + 1);
            }
            _ => return None,
        }
        Some(())
    }
}
