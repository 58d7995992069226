//! Self-checking programs in LLVM IR, which any right compiler for any target passes.
//!
//! They are generated from fixed seeds, and their expected values are worked out here, so they need neither a front end
//! nor a second compiler.

mod arithmetic;
mod calls;
mod control;
mod program;
pub mod random;

pub use program::Program;
use tdl_tables::{Subtarget, VaList};

/// The attributes under which each program that is not random is compiled, and a name for them.
const GOALS: [(&str, &str); 3] = [("O0", "noinline optnone"), ("speed", ""), ("minsize", "minsize optsize")];

/// So few fit in the memory of a 16-bit machine.
const RANDOM_FUNCTIONS_IN_A_PROGRAM: u64 = 8;
const RANDOM_PROGRAMS: u64 = 12;

/// The whole suite, and a note on each part of it that cannot be run on this target.
pub fn suite(subtarget: Subtarget) -> (Vec<Program>, Vec<&'static str>) {
    let target = subtarget.target;
    let convention = subtarget.convention().map(|it| it.variadic.map_or(it, |id| &target.conventions[id.index()]));
    let walks_arguments = convention.is_some_and(|convention| matches!(convention.va_list, VaList::Pointer(_)));
    type Fill = fn(&mut Program);
    let parts: [(&str, Option<Fill>); 6] = [
        ("calls", Some(calls::calls)),
        ("varargs", walks_arguments.then_some(calls::variadic)),
        ("frames", Some(control::frames)),
        ("switches", Some(control::switches)),
        ("wide integers", Some(arithmetic::wide_integers)),
        ("floats", Some(arithmetic::floats)),
    ];
    let mut programs = Vec::new();
    for (name, write) in parts.into_iter().filter_map(|(name, write)| Some((name, write?))) {
        for (goal, attributes) in GOALS {
            let mut program = Program::new(format!("{name}, {goal}"), target, attributes);
            write(&mut program);
            programs.push(program);
        }
    }
    for batch in 0..RANDOM_PROGRAMS {
        let mut program = Program::new(format!("random functions {}", batch + 1), target, "");
        let seeds = (0..RANDOM_FUNCTIONS_IN_A_PROGRAM).map(|index| batch * RANDOM_FUNCTIONS_IN_A_PROGRAM + index);
        seeds.for_each(|seed| arithmetic::random_function(&mut program, seed));
        programs.push(program);
    }
    let left_out = "varargs: this `va_list` is a struct, which only a front end walks; test it from C";
    (programs, Vec::from_iter((!walks_arguments).then_some(left_out)))
}
