//! What firmware needs: atomic operations, intrinsics, interrupt handlers and the stack protector.

use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{Assembler, Linker, M23, Workshop, on_every_platform, path, try_compile};

/// What one of the programs in `snapshots/firmware` prints. Its text must assemble to as much code as its object has.
fn run(workshop: &Workshop, name: &str, flags: &[&str]) -> Result<String, String> {
    let ir = workshop.ir(&path(&format!("firmware/{name}.c")), &[flags, &["-w"]].concat())?;
    let compile = |file_type| {
        let mut options = Options { triple: None, cpu: None, ..workshop.platform.options(file_type) };
        options.optimise = !flags.contains(&"-O0");
        // The core that stands in for it has no ordered accesses.
        options.features.extend((workshop.platform == M23).then(|| "-acquire-release".into()));
        try_compile(&ir, &options).map(|output| output.bytes).map_err(|error| error.render(name))
    };
    let object = match flags.contains(&"-Os") {
        true => workshop.assemble(Assembler::Clang, &compile(FileType::Assembly)?)?,
        false => workshop.write("o", compile(FileType::Object)?),
    };
    workshop.run(&workshop.link(Linker::Lld, &[object])?)
}

fn agrees_with_clang(workshop: &Workshop, name: &str, levels: &[&str]) -> Result<(), String> {
    let stand_in: &[&str] =
        if workshop.platform == M23 { &["--target=thumbv7m-none-eabi", "-mcpu=cortex-m3"] } else { &[] };
    let reference =
        workshop.reference_object(&path(&format!("firmware/{name}.c")), &[stand_in, &["-w", "-O1"]].concat())?;
    let expected = workshop.run(&workshop.link(Linker::Lld, &[reference])?)?;
    levels.iter().try_for_each(|level| {
        let printed = run(workshop, name, &[level])?;
        let differs = printed.lines().zip(expected.lines()).find(|(ours, theirs)| ours != theirs);
        if printed == expected { Ok(()) } else { Err(format!("at {level}, ours and clang's differ: {differs:?}")) }
    })
}

#[test]
fn atomics_and_thread_locals_agree_with_clang() {
    on_every_platform(|workshop| agrees_with_clang(workshop, "atomics", &["-O0", "-Oz", "-Os"]));
}

#[test]
fn the_stack_protector_catches_an_overrun() {
    on_every_platform(|workshop| {
        [["-O0", "-fstack-protector"], ["-O2", "-fstack-protector-strong"], ["-Oz", "-fstack-protector-all"]]
            .iter()
            .try_for_each(|flags| match run(workshop, "protector", flags)?.as_str() {
                "caught\n" => Ok(()),
                printed => Err(format!("{flags:?}: {printed}")),
            })
    });
}
