//! Each form that computes, loads or stores, on random registers, in the simulator and under QEMU.
//!
//! A platform's *probe* sets every register from memory, calls a case, and stores every register and flag. Its macros
//! `point` and `unpoint` add the address of `scratch` to a number and take it away again, as that address differs
//! between the two links; `set` gives a register a number.

use std::fmt::Write;

use tdl_tables::{Base, Instruction, InstructionId, OperandKind, Reg, Role, Statement, Subtarget};
use tdlc_machine::{Decoder, Forms, Inst, Sampler, register_name};
use tdlc_snapshots::{A64, Assembler, M4F, MIPS, Platform, RV32, RV64, on_every_running_platform};

const PROBES: [(Platform, &str); 5] = [
    (M4F, include_str!("thumb.s")),
    (A64, include_str!("aarch64.s")),
    (RV32, include_str!("riscv32.s")),
    (RV64, include_str!("riscv64.s")),
    (MIPS, include_str!("mips.s")),
];

const SAMPLES_OF_A_FORM: usize = 3;

/// Where in `scratch` an access goes, before any index.
const MIDDLE: i64 = 128;

/// Whether the probe can lend a register to a case.
fn is_lent(subtarget: Subtarget, register: Reg) -> bool {
    let is_needed = Some(register) == subtarget.target.frame.link_register || subtarget.reserved().contains(register);
    !is_needed || subtarget.target[register].constant.is_some()
}

/// Whether it always goes on to the next instruction, with results that are stated and do not depend on its address.
fn is_comparable(subtarget: Subtarget, instruction: &Instruction) -> bool {
    let (meaning, effects) = (format!("{:?}", instruction.meaning), instruction.effects);
    let is_place =
        |kind| matches!(kind, OperandKind::Label | OperandKind::Callee | OperandKind::Table | OperandKind::Literal(_));
    let may_divide_by_zero = meaning.contains("Div") && meaning.contains("SetRegister");
    // For a low word of zero the manual gives 32, but QEMU 7.2 goes on counting in the high word.
    // A signature has no value that a meaning could state. Nor does one state the least of a number and a signalling NaN,
    // which some lane among so many is.
    !["Ctzw", "Pac", "Vfminnm", "Vfmaxnm"].contains(&instruction.name)
        && matches!(instruction.meaning, [first, ..] if *first != Statement::Opaque)
        && (!effects.loads && !effects.stores && !effects.jumps
            || matches!(instruction.role, Role::Access(_) | Role::Multiple(_)))
        && !(meaning.contains("Here") || meaning.contains("Trap") || may_divide_by_zero)
        && !instruction.operands.iter().any(|operand| is_place(operand.kind))
        && (instruction.reads | instruction.writes).iter().all(|register| is_lent(subtarget, register))
}

/// The lines to put before and after an instruction; none if the probe cannot run it.
fn surroundings(subtarget: Subtarget, probe: &str, inst: &Inst) -> Option<[String; 2]> {
    let (target, mut before, mut after) = (subtarget.target, String::new(), String::new());
    let (instruction, mut listed) = (&target[inst.instruction], Vec::new());
    for (index, operand) in (0..).zip(instruction.operands) {
        match operand.kind {
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                is_lent(subtarget, inst.register(index)).then_some(())?;
                let (name, class) = (register_name(target, class, inst.register(index)), target[class].name);
                if probe.contains(&format!("after_{class} ")) {
                    (index == 0 || inst.register(index) != inst.register(0)).then_some(())?;
                    before += &if matches!(operand.kind, OperandKind::Input(_)) {
                        format!("before_{class} {name}\n")
                    } else {
                        String::new()
                    };
                    after += &format!("after_{class} {name}\n");
                }
            }
            OperandKind::List(class) => {
                listed.extend(
                    target[class]
                        .members
                        .iter()
                        .filter(|&it| inst.operands[usize::from(index)] >> target[it].number & 1 != 0),
                );
            }
            _ => {}
        }
    }
    let (base, offset, index) = match instruction.role {
        Role::Access(access) => {
            let offset = access.offset.filter(|_| access.update.is_none_or(|update| update.before));
            (
                access.base,
                offset.map_or(0, |it| inst.operands[usize::from(it)]),
                access.index.map(|it| inst.register(it.register)),
            )
        }
        Role::Multiple(multiple) if let Base::Operand(base) = multiple.base => (base, 0, None),
        _ => return Some([before, after]),
    };
    let base = inst.register(base);
    let is_constant = |register: Reg| target[register].constant.is_some();
    if is_constant(base)
        || index.is_some_and(is_constant)
        || listed.iter().any(|&it| it == base || !is_lent(subtarget, it))
    {
        return None;
    }
    before.extend(index.map(|index| format!("set {}, 16\n", target[index].name)));
    let base = target[base].name;
    Some([format!("{before}point {base}, {}\n", MIDDLE - offset), format!("{after}unpoint {base}\n")])
}

/// The text of each sample, and the assembly of its case.
fn cases(subtarget: Subtarget, probe: &str) -> Vec<(String, String)> {
    let (forms, decoder) = (Forms::new(subtarget), Decoder::new(subtarget));
    let (mut sampler, mut cases) = (Sampler::new(&forms, 1), Vec::new());
    let instructions = (0..).map(InstructionId).zip(subtarget.target.instructions);
    for (id, instruction) in instructions.filter(|it| is_comparable(subtarget, it.1)) {
        for form in instruction.forms.iter().filter(|form| form.requires.holds(subtarget.features)) {
            let samples = (0..4 * SAMPLES_OF_A_FORM).map_while(|_| sampler.sample(id, form)).filter_map(|sample| {
                let own = &sample.bytes[sample.bytes.len() - usize::from(form.bytes)..];
                let read = decoder.readings(own, None).find(|it| std::ptr::eq(it.form, form)).expect("it decodes");
                let [before, after] = surroundings(subtarget, probe, &read.inst)?;
                let bytes: Vec<_> = sample.bytes.iter().map(u8::to_string).collect();
                let text = sample.text.split_whitespace().collect::<Vec<_>>().join(" ");
                Some((text, format!("{before}.byte {}\n{after}leave\n", bytes.join(","))))
            });
            cases.extend(samples.take(SAMPLES_OF_A_FORM));
        }
    }
    cases
}

#[test]
fn each_instruction_means_what_qemu_does() {
    on_every_running_platform(|workshop| {
        let Some((platform, probe)) = PROBES.iter().find(|probe| probe.0 == workshop.platform) else { return Ok(()) };
        let (mut subtarget, mut text) = (platform.subtarget(), String::from(*probe));
        for extension in ["zba", "zbb"].into_iter().filter(|_| *platform == RV64) {
            subtarget.features = subtarget.target.with_feature(subtarget.features, extension, true).unwrap();
        }
        let cases = cases(subtarget, probe);
        assert!(cases.len() > 100);
        for (index, (_, case)) in cases.iter().enumerate() {
            write!(text, ".type case{index},%function\ncase{index}:\n{case}").unwrap();
        }
        text += ".data\n.p2align 3\n.globl cases\ncases:\n";
        let directive = if subtarget.target.word_bits == 64 { ".quad" } else { ".long" };
        (0..cases.len()).for_each(|index| writeln!(text, "{directive} case{index}").unwrap());
        writeln!(text, "{directive} 0").unwrap();
        let probes = std::fs::read(workshop.assemble(Assembler::Clang, text.as_bytes())?).unwrap();
        let flags = ["-O2", "-fno-builtin", "-fno-vectorize", "-fno-slp-vectorize"];
        let driver = workshop.ir(&workshop.write("c", include_str!("driver.c")), &flags)?;
        let [theirs, ours] = super::on_both(workshop, subtarget, &[platform.object(&driver), probes])?;
        assert_eq!([theirs.lines().count(), ours.lines().count()], [cases.len(); 2]);
        let wrong = cases.iter().zip(theirs.lines().zip(ours.lines())).filter(|(_, (theirs, ours))| theirs != ours);
        let wrong: Vec<_> = wrong.map(|(case, _)| &*case.0).collect();
        println!("{}: {} of {} cases agree", platform.name, cases.len() - wrong.len(), cases.len());
        if wrong.is_empty() { Ok(()) } else { Err(format!("these differ:\n{}", wrong.join("\n"))) }
    });
}
