//! The whole `tdlc` command, with `my.tdl` baked in as its only target.

static MINE: &tdlc::Target = tdlc::target!("my.tdl");

fn main() -> std::process::ExitCode {
    tdlc::main(&[MINE])
}

#[test]
fn the_new_instruction_is_selected_and_runs() -> Result<(), tdlc::Error> {
    let ir = b"define i32 @row(i32 %a, i32 %b) {\n %c = shl i32 %b, 5\n %d = add i32 %a, %c\n ret i32 %d\n }
               define i32 @main() {\n %e = call i32 @row(i32 10, i32 1)\n ret i32 %e\n }";
    let toolchain = tdlc::Toolchain::new(&[MINE]);
    let assembly = toolchain.compile("row.ll", ir)?.bytes;
    assert!(String::from_utf8_lossy(&assembly).contains("add5"));

    let object = toolchain.assemble("row.s", &assembly)?;
    let program = toolchain.link(vec![tdlc::Input::object("row.o", object)])?;
    assert_eq!(program.run(None)?.outcome.end, tdlc::End::Exit(42));
    Ok(())
}
