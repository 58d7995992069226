//! Steps through a program, and from every instruction unwinds to the caller of `root`.
//!
//! Wherever it starts, that must give the return address, the stack pointer and the callee-saved registers that
//! `root` was entered with. It takes no knowledge of the compiler, only gimli's reader and the emulator's stub.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use gimli::{BaseAddresses, CfaRule, EndianSlice, RegisterRule, RunTimeEndian, UnwindContext, UnwindSection};
use object::{Object, ObjectSection, ObjectSymbol};
use tdl_tables::Reg;
use tdlc_snapshots::{Assembler, Linker, Workshop, on_every_platform};

/// The stub sends the integer registers in the order of their DWARF numbers, which are below this.
const INTEGER_REGISTERS: usize = 32;

struct Stub {
    stream: BufReader<UnixStream>,
    word: usize,
    big_endian: bool,
}

impl Stub {
    fn ask(&mut self, request: &str) -> Vec<u8> {
        let sum = request.bytes().fold(0u8, u8::wrapping_add);
        self.stream.get_mut().write_all(format!("${request}#{sum:02x}").as_bytes()).unwrap();
        let mut reply = Vec::new();
        self.stream.skip_until(b'$').unwrap();
        self.stream.read_until(b'#', &mut reply).unwrap();
        self.stream.read_exact(&mut [0; 2]).unwrap();
        self.stream.get_mut().write_all(b"+").unwrap();
        reply.pop();
        reply
    }

    fn words(&mut self, request: &str) -> Vec<u64> {
        let reply = self.ask(request);
        let value = |digits: &[u8]| {
            let value = u64::from_str_radix(std::str::from_utf8(digits).unwrap(), 16).unwrap_or(0);
            if self.big_endian { value } else { value.swap_bytes() >> (64 - 8 * self.word) }
        };
        reply.chunks_exact(2 * self.word).map(value).collect()
    }
}

#[derive(Clone, Debug)]
struct Frame {
    counter: u64,
    registers: Vec<Option<u64>>,
}

type Slice<'a> = EndianSlice<'a, RunTimeEndian>;

fn caller<'a>(
    (section, bases): (&impl UnwindSection<Slice<'a>>, &BaseAddresses),
    stub: &mut Stub,
    frame: &Frame,
    address: u64,
    stack: usize,
) -> Result<Frame, String> {
    let entry =
        section.fde_for_address(bases, address, UnwindSection::cie_from_offset).map_err(|error| error.to_string())?;
    let mut context = UnwindContext::new();
    let row =
        entry.unwind_info_for_address(section, bases, &mut context, address).map_err(|error| error.to_string())?;
    let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return Err("an expression".into()) };
    let base = frame.registers[usize::from(register.0)].ok_or("the base is lost")?.wrapping_add_signed(offset);
    let mut registers = frame.registers.clone();
    for (register, rule) in row.registers().filter(|entry| usize::from(entry.0.0) < frame.registers.len()) {
        registers[usize::from(register.0)] = match *rule {
            RegisterRule::Offset(offset) => {
                stub.words(&format!("m{:x},{}", base.wrapping_add_signed(offset), stub.word)).pop()
            }
            RegisterRule::Register(other) => frame.registers[usize::from(other.0)],
            RegisterRule::SameValue => continue,
            _ => None,
        };
    }
    registers[stack] = Some(base);
    let counter =
        registers[usize::from(entry.cie().return_address_register().0)].ok_or("the return address is lost")?;
    Ok(Frame { counter: counter & !1, registers })
}

/// Gives the number of different instructions that it has checked.
fn step_through(
    workshop: &Workshop,
    flags: &[&str],
    assembler: Option<Assembler>,
    linker: Linker,
) -> Result<usize, String> {
    let frames = super::object(workshop, "debugging/frames.c", flags, assembler)?;
    let probe = super::object(workshop, "debugging/plain_probe.c", flags, None)?;
    let program = workshop.link(linker, &[frames, probe])?;
    let bytes = std::fs::read(&program).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let (subtarget, endian) = (
        workshop.platform.subtarget(),
        if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big },
    );
    let (target, word) = (subtarget.target, subtarget.target.word().bytes() as u8);
    let is_debug = flags.contains(&"-g");
    let section = file.section_by_name(if is_debug { ".debug_frame" } else { ".eh_frame" }).ok_or("no table")?;
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut debug_frame = gimli::DebugFrame::new(section.data().unwrap(), endian);
    let mut eh_frame = gimli::EhFrame::new(section.data().unwrap(), endian);
    debug_frame.set_address_size(word);
    eh_frame.set_address_size(word);

    let number = |register: Reg| usize::from(target[register].dwarf.unwrap());
    let (stack, link) = (number(target.frame.stack_pointer), number(target.frame.link_register.unwrap()));
    let saved = subtarget.convention().unwrap().callee_saved.iter().map(|&register| number(register));
    let kept: Vec<usize> = saved.filter(|&each| each != link && each < INTEGER_REGISTERS).chain([stack]).collect();
    let counter = match target.frame.program_counter.filter(|_| word == 4 && target.elf.code_address_bits != 0) {
        Some(register) => number(register),
        None if workshop.platform.triple.starts_with("mips") => 37,
        None => INTEGER_REGISTERS,
    };

    let halted = workshop.halt(&program)?;
    let stream = BufReader::new(UnixStream::connect(&halted.socket).map_err(|error| error.to_string())?);
    let mut stub = Stub { stream, word: word.into(), big_endian: target.big_endian };
    let root = file.symbol_by_name("root").unwrap().address() & !1;
    for request in [&format!("Z0,{root:x},2"), "c", &format!("z0,{root:x},2")] {
        stub.ask(request);
    }
    let (mut seen, mut entered) = (BTreeSet::new(), None);
    loop {
        let values = stub.words("g");
        let registers = values.iter().take(INTEGER_REGISTERS).copied().map(Some).collect();
        let mut frame = Frame { counter: values[counter], registers };
        let entered = entered.get_or_insert_with(|| Frame { counter: values[link] & !1, ..frame.clone() });
        let (start, mut depth) = (frame.counter, 0);
        if start == entered.counter {
            return Ok(seen.len());
        }
        while seen.insert(start) || depth > 0 {
            let address = frame.counter - u64::from(depth > 0);
            let next = match is_debug {
                true => caller((&debug_frame, &bases), &mut stub, &frame, address, stack),
                false => caller((&eh_frame, &bases), &mut stub, &frame, address, stack),
            };
            let place = || {
                let name = file
                    .symbol_map()
                    .before(start | 1)
                    .map(|symbol| (symbol.name().to_owned(), (start | 1) - symbol.address()));
                format!("{flags:?}, from {name:x?} at depth {depth}")
            };
            frame = next.map_err(|fault| format!("{}: {fault}", place()))?;
            if frame.counter == entered.counter {
                match kept.iter().find(|&&each| frame.registers[each] != entered.registers[each]) {
                    Some(wrong) => return Err(format!("{}: register {wrong} is wrong", place())),
                    None => break,
                }
            }
            if depth > 20 {
                return Err(format!("{}: it goes round", place()));
            }
            depth += 1;
        }
        stub.ask("s");
    }
}

#[test]
fn call_frame_information_is_right_at_every_instruction() {
    on_every_platform(|workshop| {
        let mut ways: Vec<(&[&str], _, _)> = vec![
            (&["-g", "-Oz", "-ffunction-sections"], None, Linker::Gnu),
            (&["-g", "-O2", "-fomit-frame-pointer"], None, Linker::Lld),
            (&["-g", "-O0"], Some(Assembler::Clang), Linker::Lld),
        ];
        if workshop.platform.subtarget().target.elf.eh_frame {
            ways.push((&["-funwind-tables", "-Oz", "-fomit-frame-pointer"], None, Linker::Lld));
        }
        ways.into_iter().try_for_each(|(flags, assembler, linker)| {
            let checked = step_through(workshop, flags, assembler, linker)?;
            println!("{} {flags:?}: {checked} instructions", workshop.platform.name);
            if checked > 400 { Ok(()) } else { Err(format!("only {checked} instructions ran")) }
        })
    });
}
