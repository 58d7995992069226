//! `describe`, `explain`, `verify` and `compare`, as an author or a reviewer uses them. Nothing here depends on the
//! exact code that the compiler makes.

use std::fs;
use std::io::Write;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

const TRIPLES: [&str; 3] = ["thumbv7m-none-eabi", "aarch64-none-elf", "riscv32-none-elf"];

const INPUT: &str = "\
define i32 @keep_out(i32 %a, i32 %b) nounwind {
  %flipped = xor i32 %b, -1
  %kept = and i32 %a, %flipped
  ret i32 %kept
}
define i32 @far(i32 %a) nounwind {
  %sum = add i32 %a, 74565
  ret i32 %sum
}
define i32 @\"a|product\"(i32 %a, i32 %b) nounwind {
  %product = mul i32 %a, %b
  ret i32 %product
}
";

/// One more instruction, at line 3.
const EXTENDED: &str = "\
tdl 1;
include \"riscv/riscv32.tdl\";
def Andn : Instruction<out GPR d, GPR a, GPR b> {
  meaning { d = a & ~b; }
  form \"andn {d}, {a}, {b}\" = r_type(0b0100000, b, a, 0b111, d, OP);
}
";

/// It holds `in.ll` and `mine.tdl`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::Builder::new().prefix("tdlc é ").tempdir().unwrap());
        folder.write("in.ll", INPUT);
        folder.write("mine.tdl", EXTENDED);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn run(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tdlc"));
        command.args(shlex::split(line).unwrap()).current_dir(&self.0).output().unwrap()
    }

    /// Its standard output, with single spaces.
    fn succeeds(&self, line: &str) -> String {
        let output = self.run(line);
        let (text, said) = (squeezed(&output.stdout), squeezed(&output.stderr));
        assert!(output.status.success() && said.is_empty(), "{line}\n{text}{said}");
        text
    }

    /// All that it prints.
    fn fails(&self, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(output.status.code(), Some(1), "{line}");
        squeezed(&[output.stdout, output.stderr].concat())
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{line} --format json"))).unwrap()
    }
}

fn squeezed(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes)
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

#[track_caller]
fn holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
}

fn has_assembler() -> bool {
    let found = Command::new("llvm-mc-22").arg("--version").output().is_ok();
    assert!(found || std::env::var_os("TDLC_REQUIRE_TOOLS").is_none(), "llvm-mc-22 is not installed");
    if !found {
        // Unlike `eprintln!`, this is shown even though the test passes.
        std::io::stderr().write_all(b"left out: a test of `tdlc verify`, for want of llvm-mc-22\n").unwrap();
    }
    found
}

#[test]
fn describe_draws_every_bit_of_every_form_of_every_target() {
    let folder = Folder::new();
    for target in tdlc_targets::ALL {
        let all = folder.json(&format!("describe {}", target.name));
        for part in ["processor", "orders", "conventions", "addressing", "instructions"] {
            assert!(!all[part].as_array().unwrap().is_empty(), "{} has no {part}", target.name);
        }
        for form in all["instructions"].as_array().unwrap().iter().flat_map(|it| it["forms"].as_array().unwrap()) {
            let width = |run: &Value| run["high"].as_u64().unwrap() + 1 - run["low"].as_u64().unwrap();
            let bits: u64 = form["bits"].as_array().unwrap().iter().map(width).sum();
            assert!(bits == 0 || bits == 8 * form["bytes"].as_u64().unwrap(), "{form}");
        }
        holds(&folder.succeeds(&format!("describe {} --format markdown", target.name)), &["## Addressing modes\n\n|"]);
    }
}

#[test]
fn describe_shows_orders_modes_and_bits() {
    let folder = Folder::new();
    let text = folder.succeeds("describe thumb -mcpu=cortex-m3 --only orders,conventions,addressing");
    holds(&text, &["speed r0 r1 r2 r3 r12 lr r4", "minsize r0 r1 r2 r3 r4 r5 r6 r7 r12 lr r8", "r10 r11 lr"]);
    holds(&text, &["base: r0-r7; offset: 0..=124 by 4 2\n"]);
    let text = folder.succeeds("describe mine.tdl --instruction andn");
    holds(&text, &["Andn: mine.tdl:3", "andn <d>, <a>, <b>", "| 0100000 | b | a | 111 | d | 0110011 |"]);
    holds(&folder.succeeds("describe riscv32 --instruction mul"), &["needs -mattr=+zmmul"]);
}

#[test]
fn describe_places_a_signature() {
    let folder = Folder::new();
    let places = |flags: &str| -> Value {
        let place = |it: &Value| json!([it["registers"], it["stack_offset"]]);
        folder.json(&format!("describe {flags}"))["signature"].as_array().unwrap().iter().map(place).collect()
    };
    let expected = json!([[["r0"], null], [["r2", "r3"], null], [[], 0]]);
    assert_eq!(places("thumb --signature 'void (i32, i64, ptr byval({i32, i8}))'"), expected);
    let expected = json!([[["s0"], null], [["s1"], null], [["w0"], null], [["d0"], null]]);
    assert_eq!(places("aarch64 --signature 'double ([2 x float], i32)'"), expected);
    // Only an unnamed argument is aligned to an even register.
    assert_eq!(places("riscv32 --signature 'void (ptr, double)'")[1], json!([["a1", "a2"], null]));
    assert_eq!(places("riscv32 --signature 'void (ptr, ..., double)'")[1], json!([["a2", "a3"], null]));
    holds(&folder.succeeds("describe riscv32 --signature '[9 x i32] ()'"), &["result [9 x i32] 0 by address a0"]);
}

#[test]
fn explain_shows_the_real_assembly_on_every_target() {
    let folder = Folder::new();
    for triple in TRIPLES {
        let text = folder.succeeds(&format!("explain in.ll -mtriple={triple}"));
        holds(&text, &["3 %kept = and i32 %a, %flipped", ".tdl:", "rival: ", "a|product: "]);
        let assembly = folder.succeeds(&format!("in.ll -mtriple={triple} -o -"));
        let mut rest = text.as_str();
        for line in assembly.lines().filter(|line| line.starts_with(char::is_alphabetic) && !line.ends_with(':')) {
            rest = rest.split_once(line).unwrap_or_else(|| panic!("no `{line}` in\n{text}")).1;
        }
    }
}

#[test]
fn explain_names_the_users_rule_and_its_rival() {
    let folder = Folder::new();
    folder.write("crlf.ll", &format!("\u{feff}{}", INPUT.replace('\n', "\r\n")));
    let text = folder.succeeds("explain in.ll --target-file mine.tdl --function keep_out");
    holds(&text, &["3 %kept = and i32 %a, %flipped andn ", " mine.tdl:3 Andn\n", "rival: riscv/integer.tdl:"]);
    assert!(!text.contains("far"));
    assert_eq!(folder.succeeds("explain crlf.ll --target-file mine.tdl --function keep_out"), text);
}

#[test]
fn why_not_names_the_obstacle() {
    let folder = Folder::new();
    let why_not = |name| folder.succeeds(&format!("explain in.ll --target-file mine.tdl --why-not {name}"));
    holds(&why_not("mul"), &["a|product: not used", "Mul needs -mattr=+zmmul"]);
    holds(&why_not("And"), &["line 3: ", " And costs ", "but mine.tdl:3 Andn costs "]);
    holds(&why_not("andi"), &["it needs a constant where there is xor(..)"]);
    holds(&why_not("addi"), &["line 7: ", "no form of Addi can encode "]);
    holds(&why_not("andn"), &["keep_out: 1 use", "was chosen", "at the root of a pattern for it"]);
    holds(&why_not("ecall"), &["no rule selects Ecall"]);
}

#[test]
fn verify_passes_every_target() {
    let folder = Folder::new();
    let processors = [
        // LLVM takes the wide form even for `add.n r0, pc, #4`.
        "thumb --mcpu cortex-m3 --skip AddPcImm",
        "aarch64",
        "riscv32 --mcpu sifive-e31",
        "riscv64 --mattr=+m,+a,+f,+d,+c,+zba,+zbb,+zicsr,+zifencei",
        // LLVM rounds the odd register of a double down, as if there were only pairs.
        "mipsel --mcpu mips32r2 --skip MoveFloat --skip TransferCoprocessor1",
        "riscv32 --mattr=+m,+a,+f,+d,+c,+zba,+zbb,+zbs,+zbkb,+zicond,+zcb",
        "riscv32 --mattr=+m,+c,+zfinx,+zcmp",
        "mips --mcpu mips32r2 --skip MoveFloat --skip TransferCoprocessor1",
        "avr --mcpu atmega2560",
        "msp430",
    ];
    let triples = TRIPLES.into_iter().chain([
        "riscv64",
        "mipsel -mcpu=mips32r2",
        "riscv32",
        "riscv32",
        "mips -mcpu=mips32r2",
        "avr -mcpu=atmega2560",
        "msp430",
    ]);
    let verify = |processor: &str, triple: &str| {
        let assembler = format!("llvm-mc-22 -triple={triple} -filetype=obj");
        holds(
            &folder.succeeds(&format!("verify {processor} --samples 2 -- {assembler}")),
            &["forms agree, 0 wrong", "relocations agree, 0 wrong"],
        );
    };
    std::thread::scope(|scope| {
        for (processor, triple) in processors.into_iter().zip(triples).filter(|_| has_assembler()) {
            scope.spawn(move || verify(processor, triple));
        }
    });
}

#[test]
fn verify_finds_a_wrong_relocation() {
    let folder = Folder::new();
    let line = "verify mine.tdl --samples 1 -- llvm-mc-22 -triple=riscv32 -filetype=obj";
    let mistakes = [
        ("R_RISCV_LO12_S", "number = 27;", "[relocation 28 at 0"),
        ("R_RISCV_32", "number = 2;", "[relocation 1 at 0"),
        ("R_RISCV_HI20", "value = |symbol, place| symbol >> 12;", "%hi("),
    ];
    for (name, field, sign) in mistakes.into_iter().filter(|_| has_assembler()) {
        folder.write("mine.tdl", &format!("tdl 1; include \"riscv/riscv32.tdl\"; extend {name} {{ {field} }}"));
        holds(&folder.fails(line), &[&format!("error: the relocation {name}: "), sign]);
    }
}

#[test]
fn verify_finds_wrong_bits_and_wrong_text() {
    if !has_assembler() {
        return;
    }
    let folder = Folder::new();
    // The description's own directives would turn the extension off again.
    let with_extension = |text: &str| text.replace("\"andn {d}", "\".option arch, +zbb; andn {d}");
    let line = "verify mine.tdl -- llvm-mc-22 -triple=riscv32 -filetype=obj {input} -o {output}";
    holds(&folder.fails(line), &["error: mine.tdl:5: Andn: `andn ", "is refused: instruction requires", " 1 wrong"]);
    holds(&folder.succeeds(&line.replace(" -- ", " --skip andn -- ")), &["2 forms left out by --skip"]);
    folder.write("mine.tdl", &with_extension(EXTENDED));
    holds(&folder.succeeds(line), &[" 0 wrong"]);
    folder.write("mine.tdl", &with_extension(&EXTENDED.replace("b, a, 0b111", "a, b, 0b111")));
    holds(&folder.fails(line), &["error: mine.tdl:5: Andn", "the description: ", "the assembler: ", " 1 wrong"]);
}

#[test]
fn compare_says_what_an_instruction_buys() {
    let folder = Folder::new();
    let text = folder.succeeds("compare in.ll --old riscv32 --new mine.tdl");
    holds(&text, &["3 functions: 0 larger, 1 smaller", "\nkeep_out 12 8 -4 4 3 -1 in.ll\n", "\n+ andn "]);
    assert!(!text.contains("far"));
}

#[test]
fn compare_puts_the_worst_first() {
    let folder = Folder::new();
    let text =
        folder.succeeds("compare in.ll --old mine.tdl --new riscv32 --new-flags '-O2 -mattr=+m' --format markdown");
    let row = |start| text.find(start).unwrap_or_else(|| panic!("no `{start}` in\n{text}"));
    assert!(row("| keep\\_out | ") < row("| a\\|product | "));
    holds(&text, &["1 larger, ", "```diff\n@@", "\n+ mul "]);
}

#[test]
fn compare_runs_another_build() {
    let folder = Folder::new();
    let program = shlex::try_quote(env!("CARGO_BIN_EXE_tdlc")).unwrap();
    for triple in TRIPLES {
        let text = folder.succeeds(&format!("compare in.ll --old-tdlc {program} --flags -mtriple={triple}"));
        holds(&text, &[" 0 +0.00%", "0 larger, 0 smaller, 0 changed at the same size, 0 only in"]);
    }
}

#[test]
fn mistakes_get_a_message() {
    let folder = Folder::new();
    for (line, message) in [
        ("describe thumb --mcpu z80", "`thumb` has no CPU `z80`; it has cortex-m0"),
        ("describe thumb --mattr +wings", "has no feature `wings`"),
        ("describe thumb --instruction fly", "has no instruction `fly`"),
        ("describe thumb --signature i32", "write a result and arguments"),
        ("describe thumb --signature 'i32 (int)'", "expected a type, found `int`"),
        ("explain in.ll -mtriple=aarch64 --function absent", "no code for a function `absent`"),
        ("explain in.ll -mtriple=aarch64 --why-not fly", "no instruction or mnemonic `fly`"),
        ("verify thumb -- ./absent", "cannot run `./absent`"),
        ("verify thumb -- true", "wrote no ELF object"),
        ("verify thumb -- false", "refuses a file with no instructions"),
        ("compare in.ll", "--new-flags"),
        ("compare absent.ll --new thumb", "the old side cannot compile `absent.ll`"),
        ("compare in.ll --old-tdlc true --new thumb", "`true` wrote no statistics"),
        ("compare in.ll --new-flags \"'\"", "a quote is not closed"),
    ] {
        holds(&folder.fails(line), &[message]);
    }
}
