//! Random functions give the same results when compiled and run as when their IR is evaluated.
//!
//! `TDLC_SEED` and `TDLC_FUNCTIONS` start a longer hunt. Functions grow from one statement up, so the first failure,
//! which is the one that is shown in full, is most often small already.

mod far;

use std::fmt::Write;
use std::path::PathBuf;

use tdlc_codegen::{FileType, Options};
use tdlc_conformance::random::{Function, INPUT_BYTES};
use tdlc_snapshots::{Linker, Workshop, compile, on_every_running_platform, platforms, try_compile};

/// How many different inputs each function runs on.
const RUNS: usize = 6;

/// The most functions in one program.
const BATCH: usize = 400;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

fn functions(count: u64) -> Vec<Function> {
    let seed = setting("TDLC_SEED", 1);
    let statements = |index: u64| 1 + (index.pow(3) * 80 / count.pow(3)) as usize;
    (0..count).map(|index| Function::generate(format!("f{index}"), seed << 32 | index, statements(index))).collect()
}

fn module(functions: &[&Function]) -> String {
    let mut declarations: Vec<&str> = functions.iter().flat_map(|function| function.declarations()).collect();
    declarations.sort_unstable();
    declarations.dedup();
    declarations.into_iter().chain(functions.iter().map(|function| &*function.text)).collect::<Vec<_>>().join("\n")
}

/// A C program that prints a line for each run of each function: its name, and the memory that it leaves.
fn runner(functions: &[&Function]) -> String {
    let mut text = String::from(include_str!("runner.c"));
    let mut calls = String::new();
    for function in functions {
        let inputs: String = (0..RUNS).flat_map(|run| function.input(run)).map(|byte| format!("\\{byte:o}")).collect();
        let (name, size) = (&function.name, function.memory_bytes);
        writeln!(text, "void {name}(void *);").unwrap();
        writeln!(calls, "  run(\"{name}\", {name}, \"{inputs}\", {INPUT_BYTES}, {RUNS}, {size});").unwrap();
    }
    format!("{text}int main(void) {{\n{calls}}}\n")
}

/// The same in IR, for where there is no C compiler.
fn runner_in_ir(functions: &[&Function]) -> String {
    let (mut text, mut calls) = (String::from(include_str!("runner.ll")), String::new());
    for function in functions {
        let (name, size) = (&function.name, function.memory_bytes);
        writeln!(text, "declare void @{name}(ptr)").unwrap();
        writeln!(text, "@{name}.name = private constant [{} x i8] c\"{name}\\00\"", name.len() + 1).unwrap();
        writeln!(calls, "  call i32 @puts(ptr @{name}.name)").unwrap();
        for run in 0..RUNS {
            let input: String = function.input(run).iter().map(|byte| format!("\\{byte:02X}")).collect();
            writeln!(text, "@{name}.{run} = private constant [{INPUT_BYTES} x i8] c\"{input}\"").unwrap();
            writeln!(calls, "  call void @run(ptr @{name}, ptr @{name}.{run}, i32 {INPUT_BYTES}, i32 {size})").unwrap();
        }
    }
    format!("{text}define i32 @main() {{\n{calls}  ret i32 0\n}}\n")
}

/// The functions that give a wrong result, each with the first value that is wrong.
fn wrong_results<'a>(
    workshop: &Workshop,
    functions: &[&'a Function],
    object: PathBuf,
) -> Result<Vec<(&'a Function, String)>, String> {
    let runner = workshop.reference_object(&workshop.write("c", runner(functions)), &["-O1", "-fno-inline"])?;
    let printed = match workshop.run(&workshop.link(Linker::Lld, &[runner, object])?) {
        Ok(printed) => printed,
        Err(failure) => {
            let running = functions.iter().find(|function| failure.contains(&format!("`{}`", function.name)));
            return Ok(vec![(running.ok_or(failure.clone())?, failure)]);
        }
    };
    Ok(differences(functions, &printed))
}

fn differences<'a>(functions: &[&'a Function], printed: &str) -> Vec<(&'a Function, String)> {
    let lines: Vec<&str> = printed.lines().collect();
    assert_eq!(lines.len(), functions.len() * (1 + RUNS));
    let wrong = functions.iter().zip(lines.chunks(1 + RUNS)).filter_map(|(&function, lines)| {
        let byte = |digits: &[u8]| u8::from_str_radix(std::str::from_utf8(digits).unwrap(), 16).unwrap();
        let memory = |run: usize| lines[1 + run].as_bytes().chunks(2).map(byte).collect::<Vec<u8>>();
        Some((function, (0..RUNS).find_map(|run| function.difference(run, &memory(run)))?))
    });
    wrong.collect()
}

fn verdict(failures: &[(&Function, String)]) -> Result<(), String> {
    let Some((smallest, failure)) = failures.iter().min_by_key(|failure| failure.0.text.len()) else { return Ok(()) };
    let line = |(function, failure): &(&Function, String)| {
        format!("{}: {}\n", function.name, failure.lines().next().unwrap_or_default())
    };
    let first: String = failures.iter().take(10).map(line).collect();
    Err(format!("{} functions fail:\n{first}\nThe smallest: {failure}\n{}", failures.len(), module(&[smallest])))
}

/// Compiles the functions together, or finds those that cannot be compiled.
fn object<'a>(
    functions: &mut Vec<&'a Function>,
    options: &Options,
    failures: &mut Vec<(&'a Function, String)>,
) -> Vec<u8> {
    if let Ok(output) = try_compile(&module(functions), options) {
        return output.bytes;
    }
    functions.retain(|&function| {
        let alone = try_compile(&module(&[function]), options);
        alone.map_err(|error| failures.push((function, error.render("IR")))).is_ok()
    });
    compile(&module(functions), options).bytes
}

#[test]
fn compiled_functions_agree_with_their_evaluation() {
    let functions = functions(setting("TDLC_FUNCTIONS", 400));
    on_every_running_platform(|workshop| {
        // The functions call the mathematical library, which our own runtime lacks.
        if workshop.platform == tdlc_snapshots::MIPS {
            return Ok(());
        }
        let mut failures = Vec::new();
        for batch in functions.chunks(BATCH) {
            let mut batch: Vec<&Function> = batch.iter().collect();
            let object = object(&mut batch, &workshop.platform.options(FileType::Object), &mut failures);
            failures.extend(wrong_results(workshop, &batch, workshop.write("o", object))?);
        }
        verdict(&failures)
    });
}

/// Needs no other tool, and checks the linker, the runtime and the instructions' meanings as well.
#[test]
fn simulated_functions_agree_with_their_evaluation() {
    let functions = functions(setting("TDLC_FUNCTIONS", 120));
    let functions: Vec<_> = functions.iter().filter(|it| !it.needs_math_library()).collect();
    assert!(functions.len() > 50);
    for platform in platforms() {
        let objects = [runner_in_ir(&functions), module(&functions)].map(|ir| platform.object(&ir));
        let checked = platform.simulate(&objects).and_then(|printed| verdict(&differences(&functions, &printed)));
        checked.unwrap_or_else(|failure| panic!("{}: {failure}", platform.name));
    }
}

/// The evaluation is itself checked, against a compiler that shares nothing with it.
#[test]
fn llvm_agrees_with_the_evaluation() {
    let Some(workshop) = Workshop::open(tdlc_snapshots::A64) else { return };
    let functions = functions(setting("TDLC_FUNCTIONS", 150));
    let functions: Vec<&Function> = functions.iter().collect();
    let object = workshop
        .reference_object(&workshop.write("ll", module(&functions)), &["-O1", "-fno-global-isel", "-w"])
        .unwrap();
    verdict(&wrong_results(&workshop, &functions, object).unwrap()).unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn output_is_the_same_for_any_thread_count() {
    let functions = functions(60);
    let ir = module(&functions.iter().collect::<Vec<_>>());
    for platform in platforms() {
        for file_type in [FileType::Object, FileType::Assembly] {
            let with = |threads| compile(&ir, &Options { threads: Some(threads), ..platform.options(file_type) }).bytes;
            let alone = with(1);
            assert!([2, 7].into_iter().all(|threads| with(threads) == alone), "{}", platform.name);
        }
    }
}
