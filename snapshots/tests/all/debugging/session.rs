//! Sessions of gdb against the emulator.

use std::process::Command;

use tdlc_snapshots::{Assembler, Linker, Workshop, on_every_platform, path};

type Way<'a> = (&'a [&'a str], Option<Assembler>, Linker);

/// Stops at the line that is marked so, and gives each command with a pattern for what it must print. In a pattern,
/// `*` is any text and `@mark` the end of a line that names the line with that mark.
fn debug(
    workshop: &Workshop,
    source: &str,
    (flags, assembler, linker): Way,
    script: &[(&str, &str)],
) -> Result<(), String> {
    if !workshop.has("gdb-multiarch") {
        return Ok(());
    }
    let file = format!("debugging/{source}");
    let text = std::fs::read_to_string(path(&file)).unwrap();
    let line_of = |mark: &str| 1 + text.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap();
    let object = super::object(workshop, &file, flags, assembler)?;
    super::verify(workshop, &object)?;
    let program = workshop.link(linker, &[object])?;
    let halted = workshop.halt(&program)?;
    let opening = [
        format!("target remote {}", halted.socket.display()),
        format!("break {source}:{}", line_of("stop")),
        "continue".into(),
    ];
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off", "-iex", "set width 0"]).arg(&program);
    gdb.args(opening.iter().flat_map(|command| ["-ex", command]));
    gdb.args(script.iter().flat_map(|entry| ["-ex", "echo ~~", "-ex", entry.0])).args([
        "-ex",
        "echo ~~",
        "-ex",
        "disconnect",
    ]);
    let printed = workshop.output(&mut gdb)?;
    let mut answers = printed.split("~~").skip(1);
    for (command, pattern) in script {
        let mut rest = answers.next().unwrap_or_default();
        for part in pattern.split('*') {
            let part = part.strip_prefix('@').map_or(part.into(), |mark| format!("{source}:{}\n", line_of(mark)));
            let found =
                rest.find(&part).ok_or_else(|| format!("{flags:?}: `{command}` lacks `{part}` in\n{printed}"))?;
            rest = &rest[found + part.len()..];
        }
    }
    Ok(())
}

const BACKTRACE: (&str, &str) =
    ("backtrace", "#0 *inner (*scale=40)*@stop*#1 *middle (*@middle*#2 *outer (*@outer*#3 *main (*@main");
const SQUARE: (&str, &str) = (
    "print square",
    "{name = *\"square\", corners = {{x = 0, y = 0}, {x = 3, y = 3}}, colour = BLUE, filled = 1, depth = -3, {whole = 7, *<area>}",
);

#[test]
fn gdb_shows_every_variable_of_unoptimised_code() {
    let script = [
        BACKTRACE,
        SQUARE,
        ("print *shape", "depth = 2"),
        ("whatis shape->area", "int (*)(const struct shape *)"),
        ("ptype point", "struct point {*short x;"),
        ("frame 2", "outer (count=2, wide=...)"),
        ("print wide", "{words = {1, 2, 3, 4, 5, 6, 7, 8, 9}}"),
        ("info locals", "count = -5*visits = 13"),
        ("print lined", "{8, 9}"),
        ("print grown", "\"ab\""),
        ("print copy.corners[1]", "{x = 3, y = 3}"),
        ("frame 0", "inner"),
        ("next", "return shape->area"),
        ("print calls", "= 42"),
        ("step", "area (shape="),
        ("finish", "Value returned is *= 9"),
    ];
    on_every_platform(|workshop| debug(workshop, "session.c", (&["-g", "-O0"], None, Linker::Lld), &script));
}

#[test]
fn gdb_finds_its_way_through_optimised_and_inlined_frames() {
    let script = [
        BACKTRACE,
        SQUARE,
        ("print calls", "= 40"),
        ("print shape->depth", "= 2"),
        ("frame 2", "outer"),
        ("print copy", "colour = BLUE, filled = 1, depth = 2"),
        ("print count", "= -5"),
        ("print lined", "{8, 9}"),
    ];
    on_every_platform(|workshop| {
        debug(workshop, "session.c", (&["-gdwarf-5", "-O2"], None, Linker::Lld), &script)?;
        debug(
            workshop,
            "session.c",
            (&["-gdwarf-4", "-Oz", "-ffunction-sections"], Some(Assembler::Gnu), Linker::Gnu),
            &script,
        )
    });
}

#[test]
fn gdb_knows_classes() {
    let script = [
        ("backtrace", "#0 *shapes::Polygon<short, 3>::area (this=*@stop*#1 *main (*@main"),
        (
            "print *this",
            "<shapes::Base> = {*id = 4*<shapes::Shared> = {count = 6}*sides = {1, 2, 3}, kind = shapes::Kind::Solid",
        ),
        ("print first", "(const short &) *: 1"),
        ("print made", "= 12"),
        ("print field", "&shapes::Base::id"),
        (
            "ptype this",
            "[with T = short]*public shapes::Base, public virtual shapes::Shared*virtual int area(void) const;",
        ),
    ];
    on_every_platform(|workshop| match workshop.platform.name {
        "m3" | "rv32" => debug(workshop, "session.cpp", (&["-g", "-O0", "-std=c++17"], None, Linker::Lld), &script),
        _ => Ok(()),
    });
}

#[test]
fn gdb_sees_into_unrolled_loops_and_finds_a_folded_function() {
    let unrolled = [("print sum", "= 1"), ("print index", "= 0")];
    let folded = [
        ("info address second", "is a function"),
        ("info address first", "is a function"),
        ("delete", ""),
        ("break second", "Breakpoint 2"),
        ("continue", "(number=7)"),
    ];
    on_every_platform(|workshop| {
        if ["m4f", "rv32"].contains(&workshop.platform.name) {
            debug(
                workshop,
                "shared.c",
                (&["-gdwarf-5", "-O2", "-mllvm", "-unroll-runtime=false"], None, Linker::Lld),
                &unrolled,
            )?;
            debug(workshop, "shared.c", (&["-gdwarf-5", "-Oz"], None, Linker::Lld), &folded)?;
        }
        Ok(())
    });
}
