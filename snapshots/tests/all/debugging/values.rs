//! Stops random programs at every line, and compares what gdb shows of each variable with the unoptimised build.
//!
//! Of LLVM's optimiser only passes run that keep variables right. Others, such as `instcombine`, leave stale values in the IR.
//!
//! A counter that every call and every trip of a loop advances tells the visits of a line apart. `TDLC_SEED` and
//! `TDLC_PROGRAMS` make for a longer hunt, on every platform.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use tdlc_codegen::{FileType, Options};
use tdlc_snapshots::{Linker, Workshop, compile, on_every_platform};

const TYPES: [&str; 8] =
    ["unsigned", "unsigned", "unsigned", "int", "unsigned char", "short", "unsigned long long", "unsigned short"];
const OPENING: &str = "volatile unsigned ticks, sink, seed = 12345; unsigned table[64];
__attribute__((noinline, nodebug)) void tick(void) { ticks++; }
__attribute__((noinline, nodebug)) unsigned blur(unsigned x) { sink = x; return x * 2654435761u + 1; }
";

/// Each statement has a line, and each variable's name ends with the line that declares it.
struct Program {
    random: Rng,
    text: String,
    functions: usize,
    /// Those in scope, and whether each may be assigned.
    variables: Vec<(String, bool)>,
}

impl Program {
    fn line(&mut self, text: String) {
        writeln!(self.text, "{text}").unwrap();
    }

    fn declare(&mut self, prefix: &str, is_free: bool) -> String {
        self.variables.push((format!("{prefix}_{}", self.text.lines().count() + 1), is_free));
        self.variables.last().unwrap().0.clone()
    }

    fn value(&mut self, depth: u32) -> String {
        let variable = self.random.choice(&self.variables).unwrap().0.clone();
        match self.random.u32(if depth == 0 { 0..4 } else { 0..14 }) {
            0 => format!("{}u", self.random.u32(..) >> self.random.u32(..32)),
            1..4 => format!("({variable} + 0u)"),
            4 => format!("blur({})", self.value(depth - 1)),
            5 => format!("table[{} & 63]", self.value(depth - 1)),
            6 => format!(
                "({} {} {})",
                self.value(depth - 1),
                self.random.choice(["<<", ">>"]).unwrap(),
                self.random.u32(1..20)
            ),
            7 => {
                format!("({} & {}u)", self.value(depth - 1), self.random.choice([1, 15, 255, 0xff00, 0xffff]).unwrap())
            }
            _ => format!(
                "({} {} {})",
                self.value(depth - 1),
                self.random.choice(["+", "-", "*", "<", "^", "|", "&", "+", "-"]).unwrap(),
                self.value(depth - 1)
            ),
        }
    }

    fn block(&mut self, depth: u32) {
        let outer = self.variables.len();
        for _ in 0..self.random.u32(2..7) {
            self.statement(depth);
        }
        // What the block has made is needed, at least in part.
        let all: Vec<_> = self.variables.drain(outer..).map(|variable| variable.0).chain(["0u".into()]).collect();
        let mask = self.random.choice(["0xff", "~0u", "~0u"]).unwrap();
        self.line(format!("sink = ({}) & {mask};", all.join(" ^ ")));
    }

    fn statement(&mut self, depth: u32) {
        let (value, other) = (self.value(2), self.value(1));
        let free = self.variables.iter().filter(|variable| variable.1).map(|variable| variable.0.clone());
        let assigned = self.random.choice(free.collect::<Vec<_>>()).unwrap();
        match self.random.u32(if depth == 0 { 0..7 } else { 0..12 }) {
            0..3 => {
                let (ty, name) = (self.random.choice(TYPES).unwrap(), self.declare("v", true));
                self.line(format!("{ty} {name} = {value};"));
            }
            3..5 => self.line(format!("{assigned} = {value};")),
            5 => self.line(format!("table[{other} & 63] = {value};")),
            6 if self.functions > 0 && depth > 0 => {
                let callee = self.random.usize(..self.functions);
                self.line(format!("{assigned} = f{callee}({value}, {other}, {assigned}, 7, 1, {assigned});"));
                self.line("tick();".into());
            }
            6 => self.line(format!("{assigned} += {value};")),
            7..9 => {
                self.line(format!("if ({value} < {other}) {{"));
                self.block(depth - 1);
                if self.random.bool() {
                    self.line("} else {".into());
                    self.block(depth - 1);
                }
                self.line("}".into());
            }
            _ => {
                let bound = if self.random.bool() { "3".into() } else { format!("{} & 3", self.value(0)) };
                let limit = self.declare("n", false);
                self.line(format!("int {limit} = {bound};"));
                let counter = self.declare("i", false);
                self.line(format!("int {counter} = 0;"));
                self.line(format!("while ({counter} < {limit}) {{"));
                self.line("tick();".into());
                self.line(format!("table[{counter} + 9] += {value};"));
                self.block(depth - 1);
                self.line(format!("{counter} += 1;"));
                self.line("}".into());
                self.line("tick();".into());
            }
        }
    }

    fn generate(seed: u64) -> String {
        let mut it =
            Program { random: Rng::with_seed(seed), text: OPENING.into(), functions: 0, variables: Vec::new() };
        for number in 0..3 {
            let parameters = ["a", "b", "c", "d", "e", "f"]
                .map(|name| format!("{} {}", it.random.choice(TYPES).unwrap(), it.declare(name, true)));
            let kind =
                it.random.choice(["static", "__attribute__((noinline))", "static __attribute__((noinline))"]).unwrap();
            it.line(format!("{kind} unsigned f{number}({}) {{", parameters.join(", ")));
            it.line("tick();".into());
            it.block(2);
            let result = it.value(2);
            it.line(format!("return {result};\n}}"));
            (it.functions, it.variables) = (number + 1, Vec::new());
        }
        let calls = (0..3).map(|number| format!("x = f{number}(x, 5, seed, x + 1, x >> 3, seed);"));
        it.line(format!("int main(void) {{ unsigned x = seed; {} sink = x; return 0; }}", calls.collect::<String>()));
        it.text
    }
}

/// The counter, the line, and the variables that have a value.
type Stop = (String, u32, BTreeMap<String, String>);

fn trace(workshop: &Workshop, source: &str, level: &str) -> Result<Vec<Stop>, String> {
    let file = workshop.write("c", source);
    let mut ir = workshop.ir(&file, &[level, "-g", "-w", "-Xclang", "-disable-llvm-passes"])?;
    if level != "-O0" {
        let rotate = if level == "-O2" { ",loop-mssa(loop-rotate,licm)" } else { "" };
        let passes = format!("-passes=function(sroa),cgscc(inline),function(early-cse,instsimplify,dce{rotate})");
        ir = workshop.output(Command::new("opt-22").args(["-S", &passes]).arg(workshop.write("ll", ir)))?;
    }
    let options =
        Options { triple: None, cpu: None, optimise: level != "-O0", ..workshop.platform.options(FileType::Object) };
    let object = workshop.write("o", compile(&ir, &options).bytes);
    super::verify(workshop, &object)?;
    let program = workshop.link(Linker::Lld, &[object])?;
    let table = workshop.output(Command::new("llvm-dwarfdump-22").arg("--debug-line").arg(&program))?;
    let own =
        table.split("debug_line[").find(|part| part.contains(file.file_name().unwrap().to_str().unwrap())).unwrap();
    let rows =
        own.lines().filter(|row| row.starts_with("0x") && !row.contains("end_sequence") && row.contains("is_stmt"));
    let lines: BTreeMap<_, _> =
        rows.filter_map(|row| Some((row.split_whitespace().next()?, row.split_whitespace().nth(1)?))).collect();
    let halted = workshop.halt(&program)?;
    let mut script = format!("set breakpoint always-inserted on\ntarget remote {}\n", halted.socket.display());
    for (address, line) in lines.iter().filter(|entry| !["0", "1", "2", "3"].contains(entry.1)) {
        let commands = format!("silent\nprintf \"~{line} %u\\n\", ticks\ninfo args\ninfo locals\ncontinue");
        writeln!(script, "break *{address}\ncommands\n{commands}\nend").unwrap();
    }
    // The emulator may hang up as the program ends, which gdb takes for a failure.
    let script = workshop.write("gdb", script + "tbreak exit\ncontinue\n");
    let mut gdb = Command::new("gdb-multiarch");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off", "-x"])
        .arg(script)
        .args(["-ex", "disconnect"])
        .arg(&program);
    let stop = |text: &str| {
        let (line, ticks) = text.lines().next()?.split_once(' ')?;
        let shown = text.lines().filter_map(|row| row.split_once(" = ")).filter(|pair| pair.1 != "<optimized out>");
        Some((ticks.into(), line.parse().ok()?, shown.map(|(name, value)| (name.into(), value.into())).collect()))
    };
    Ok(workshop.output(&mut gdb)?.split("\n~").skip(1).filter_map(stop).collect())
}

/// Gives the number of values that it has compared.
fn compare(workshop: &Workshop, seed: u64) -> Result<usize, String> {
    let source = Program::generate(seed);
    // A line shows a variable as it is before the line or after it.
    let (plain, mut right) = (trace(workshop, &source, "-O0")?, HashMap::<_, BTreeSet<_>>::new());
    for (stop, next) in plain.iter().zip(plain.iter().skip(1)) {
        for (name, value) in stop.2.iter().chain(next.2.iter().filter(|entry| stop.2.contains_key(entry.0))) {
            right.entry((&stop.0, stop.1, name)).or_default().insert(value);
        }
    }
    let (mut compared, mut wrong) = (0, String::new());
    for level in ["-Oz", "-O2"] {
        for (ticks, line, shown) in &trace(workshop, &source, level)? {
            let is_set = |name: &str| {
                name.split_once('_').is_some_and(|(_, first)| first.parse().is_ok_and(|first: u32| first < *line))
            };
            for (name, value) in shown.iter().filter(|entry| is_set(entry.0)) {
                let Some(right) = right.get(&(ticks, *line, name)) else { continue };
                compared += 1;
                if !right.contains(value) {
                    writeln!(wrong, "seed {seed} {level}, tick {ticks}, line {line}: {name} is {value}, not {right:?}")
                        .unwrap();
                }
            }
        }
    }
    if wrong.is_empty() { Ok(compared) } else { Err(wrong + &source) }
}

#[test]
fn a_variable_has_its_right_value_or_none() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse::<u64>().expect("a number"));
    on_every_platform(|workshop| {
        let is_chosen =
            std::env::var("TDLC_PROGRAMS").is_ok() || ["m23", "m4f", "rv32"].contains(&workshop.platform.name);
        if is_chosen && workshop.has("gdb-multiarch") {
            let first = 1000 * setting("TDLC_SEED", 0) + workshop.platform.name.bytes().map(u64::from).sum::<u64>();
            let seeds = first..first + setting("TDLC_PROGRAMS", 1);
            let compared = seeds.map(|seed| compare(workshop, seed)).sum::<Result<usize, String>>()?;
            println!("{}: {compared} values compared", workshop.platform.name);
            assert!(compared > 200);
        }
        Ok(())
    });
}
