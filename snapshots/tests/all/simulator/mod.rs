//! The simulator against QEMU, which shares nothing with the descriptions and so proves their meanings; and the
//! disassembler on compiled code.

use std::fmt::Write;

use object::{Object, ObjectSection, SectionKind};
use tdl_tables::{InstructionId, OperandKind, Reg, Statement, Subtarget};
use tdlc_codegen::{FileType, Options};
use tdlc_machine::{Decoder, Forms, Sampler, disassemble, write_elf};
use tdlc_snapshots::{A64, Linker, M4F, Platform, RV32, Workshop, compile, files, on_every_platform, path, platforms};

/// Each sets every register from memory, calls a function, and stores every register and flag.
const PROBES: [(Platform, &str); 3] =
    [(M4F, include_str!("thumb.s")), (A64, include_str!("aarch64.s")), (RV32, include_str!("riscv.s"))];

const SAMPLES_OF_A_FORM: usize = 3;

/// The text and the bytes of uses of every form that only computes, and leaves alone the registers that a probe needs.
fn computations(subtarget: Subtarget) -> Vec<(String, Vec<u8>)> {
    let (target, forms, decoder) = (subtarget.target, Forms::new(subtarget), Decoder::new(subtarget));
    let is_needed = |register: Reg| {
        (register == target.frame.link_register || subtarget.reserved().contains(register))
            && target[register].constant.is_none()
    };
    let (mut sampler, mut found) = (Sampler::new(&forms, 1), Vec::new());
    for (id, instruction) in (0..).map(InstructionId).zip(target.instructions) {
        // What depends on its own address differs between two links.
        let is_placed = format!("{:?}", instruction.meaning).contains("Here")
            || instruction.operands.iter().any(|it| {
                matches!(
                    it.kind,
                    OperandKind::Label | OperandKind::Callee | OperandKind::Table | OperandKind::Literal(_)
                )
            });
        let (effects, is_stated) =
            (instruction.effects, matches!(instruction.meaning, [first, ..] if *first != Statement::Opaque));
        let traps = format!("{:?}", instruction.meaning).contains("Trap");
        if effects.loads
            || effects.stores
            || effects.jumps
            || is_placed
            || !is_stated
            || traps
            || (instruction.reads | instruction.writes).iter().any(is_needed)
        {
            continue;
        }
        for form in instruction.forms.iter().filter(|form| form.requires.holds(subtarget.features)) {
            let samples = (0..4 * SAMPLES_OF_A_FORM).map_while(|_| sampler.sample(id, form)).filter(|sample| {
                let own = &sample.bytes[sample.bytes.len() - usize::from(form.bytes)..];
                let read = decoder.readings(own, None).find(|it| std::ptr::eq(it.form, form)).expect("it decodes");
                !(0..).zip(instruction.operands).any(|(index, operand)| {
                    matches!(operand.kind, OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_))
                        && is_needed(read.inst.register(index))
                })
            });
            let line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
            found.extend(samples.take(SAMPLES_OF_A_FORM).map(|sample| (line(&sample.text), sample.bytes)));
        }
    }
    found
}

/// What one program prints under QEMU and in the simulator.
fn on_both(workshop: &Workshop, objects: &[Vec<u8>]) -> Result<[String; 2], String> {
    let files: Vec<_> = objects.iter().map(|object| workshop.write("o", object)).collect();
    Ok([workshop.run(&workshop.link(Linker::Lld, &files)?)?, workshop.platform.simulate(objects)?])
}

#[test]
fn every_computation_means_what_qemu_does() {
    on_every_platform(|workshop| {
        let Some((platform, probe)) = PROBES.iter().find(|probe| probe.0 == workshop.platform) else { return Ok(()) };
        let cases = computations(platform.subtarget());
        assert!(cases.len() > 100);
        let mut text = String::from(*probe);
        for (index, (_, bytes)) in cases.iter().enumerate() {
            let bytes: Vec<_> = bytes.iter().map(u8::to_string).collect();
            writeln!(text, ".type case{index},%function\ncase{index}:\n.byte {}\nleave", bytes.join(",")).unwrap();
        }
        text += ".data\n.p2align 3\n.globl cases\ncases:\n";
        let directive = if platform.subtarget().target.word_bits == 64 { ".quad" } else { ".long" };
        (0..cases.len()).for_each(|index| writeln!(text, "{directive} case{index}").unwrap());
        writeln!(text, "{directive} 0").unwrap();
        let probes = std::fs::read(workshop.assemble(tdlc_snapshots::Assembler::Clang, text.as_bytes())?).unwrap();
        let driver = workshop.ir(
            &workshop.write("c", include_str!("driver.c")),
            &["-O2", "-fno-builtin", "-fno-vectorize", "-fno-slp-vectorize"],
        )?;
        let [theirs, ours] = on_both(workshop, &[platform.object(&driver), probes])?;
        assert_eq!([theirs.lines().count(), ours.lines().count()], [cases.len(); 2]);
        let wrong = cases.iter().zip(theirs.lines().zip(ours.lines())).filter(|(_, (theirs, ours))| theirs != ours);
        let wrong: Vec<_> = wrong.map(|(case, _)| &*case.0).collect();
        if wrong.is_empty() {
            Ok(())
        } else {
            Err(format!("{} of {} differ:\n{}", wrong.len(), cases.len(), wrong.join("\n")))
        }
    });
}

#[test]
fn programs_run_as_under_qemu() {
    on_every_platform(|workshop| {
        // The others need more of a C library than the runtime has.
        ["algorithms", "data", "loops", "repeats"].into_iter().zip(["-O2", "-Oz"].into_iter().cycle()).try_for_each(
            |(name, level)| {
                let flags = [level, "-w", "-include", "stdio.h", "-fno-builtin-printf", "-Dprintf=report"];
                let ir = workshop.ir(&path(&format!("programs/{name}.c")), &flags)?;
                let report = "define i32 @report(ptr %format, ...) {\n  ret i32 0\n}\n";
                let printed = on_both(workshop, &[&ir, report].map(|ir| workshop.platform.object(ir)));
                if printed.as_ref().is_ok_and(|it| it == &["ok\n"; 2]) {
                    Ok(())
                } else {
                    Err(format!("{name}: {printed:?}"))
                }
            },
        )
    });
}

/// Each section's name and bytes, and the offset, type and addend of its relocations, with the name of any global symbol.
fn contents(file: &[u8]) -> Vec<String> {
    use object::{ObjectSymbol, RelocationTarget};
    let file = object::File::parse(file).unwrap();
    let is_kept = |kind| {
        !matches!(kind, SectionKind::Metadata | SectionKind::Other | SectionKind::OtherString | SectionKind::Unknown)
    };
    let sections = file.sections().filter(|section| section.size() > 0 && is_kept(section.kind())).map(|section| {
        let relocations = section.relocations().map(|(offset, relocation)| {
            let RelocationTarget::Symbol(symbol) = relocation.target() else { return format!(" {offset}") };
            let symbol = Some(file.symbol_by_index(symbol).unwrap()).filter(|symbol| symbol.is_global());
            format!(
                " {offset}: {:?} {:?}",
                relocation.flags(),
                symbol.map(|it| (it.name().unwrap(), relocation.addend()))
            )
        });
        let (name, bytes) = (section.name().unwrap(), section.data().unwrap());
        format!("{name} {} {bytes:x?}{}", section.size(), relocations.collect::<String>())
    });
    let mut sections: Vec<_> = sections.collect();
    sections.sort();
    sections
}

#[test]
fn a_disassembled_object_assembles_to_the_same_bytes_and_relocations() {
    for platform in platforms() {
        for (index, input) in files(&path("inputs"), "ll").iter().enumerate() {
            let options = Options { function_sections: index % 2 == 0, ..platform.options(FileType::Object) };
            let first = compile(&std::fs::read_to_string(input).unwrap(), &options).bytes;
            let disassembly = disassemble(platform.subtarget(), &first).unwrap();
            let context =
                format!("{}, {}:\n{}", platform.name, input.display(), String::from_utf8_lossy(&disassembly.text));
            assert!(
                disassembly.warnings.is_empty() && !context.contains(".inst"),
                "{:?} {context}",
                disassembly.warnings
            );
            let mut object = tdlc_machine::Object::new(platform.subtarget());
            object.assembly = disassembly.text;
            let second = write_elf(&object).unwrap_or_else(|error| panic!("{error}: {context}"));
            assert_eq!(contents(&first), contents(&second), "{context}");
        }
    }
}
