//! Generic code names no architecture, register, mnemonic or relocation.

use std::collections::BTreeSet;

use tdl_tables::{Body, Piece};
use tdlc_snapshots::{files, path};

const ARCHITECTURES: &[&str] =
    &["arm", "thumb", "aarch", "riscv", "cortex", "aapcs", "aeabi", "eabi", "eabihf", "neon", "avr", "msp"];

/// Names in descriptions that are also English, or the vocabulary of the IR, of meanings, of Rust or of tools.
const COMMON_WORDS: &str = "
    .reloc ld dbg in out le ll rotr shl trap zip
    abs add addr adds and ands at bit call cmp div fabs fadd fcmp fdiv fence fmax fmin fmul fneg fsqrt fsub hint it
    jump mov move mul neg nop not or pop push rem ret rev sdiv sel sext smax smin srem sub subs tail udiv umax umin
    urem xor yield zero zext f16 f32 f64 lr pc sp fp ror rol lsl lsr asr clz ctz max min br slt sgt sret
";

/// The words of a line, with `snake_case` and `CamelCase` taken apart.
fn words(line: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in line.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced.split(|character: char| !character.is_alphanumeric()).map(str::to_lowercase).collect()
}

/// What the descriptions call their registers and instructions; and their relocations and CPUs.
fn described_names() -> (BTreeSet<&'static str>, BTreeSet<&'static str>) {
    let (mut short, mut long) = (BTreeSet::new(), BTreeSet::new());
    for target in tdlc_targets::ALL {
        short.extend(target.registers.iter().map(|register| register.name));
        for form in target.instructions.iter().flat_map(|instruction| instruction.forms) {
            if let Body::Encoded(encoding) = form.body
                && let Some(Piece::Text(text)) = encoding.syntax.first()
            {
                short.extend(text.split_whitespace().next());
            }
        }
        long.extend(target.relocations.iter().map(|relocation| relocation.name));
        long.extend(target.cpus.iter().map(|cpu| cpu.name).filter(|&name| name != "generic"));
    }
    short.retain(|name| name.len() > 1 && !COMMON_WORDS.split_whitespace().any(|word| word == *name));
    (short, long)
}

#[test]
fn generic_code_names_no_target() {
    let (short, long) = described_names();
    let mut sources = ["../backend", "../tdl", "../codegen-macros"].map(|folder| files(&path(folder), "rs")).concat();
    let root = path("..");
    sources.retain(|source| !source.strip_prefix(&root).unwrap().to_string_lossy().contains("test"));
    assert!(!short.is_empty() && sources.len() > 50);

    let mut found = Vec::new();
    for source in sources {
        let text = std::fs::read_to_string(&source).unwrap();
        let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for (number, line) in (1..).zip(product.lines()) {
            let is_architecture = |word: &String| {
                // A lone lower-case "arm" is more often that of a `match` or of a branch.
                let stem = word.trim_end_matches(|character: char| character.is_ascii_digit());
                ARCHITECTURES.contains(&stem) && (word != "arm" || line.contains("Arm") || line.contains("ARM"))
                    || ["thumbv", "armv", "rv32", "rv64"].iter().any(|start| word.starts_with(start))
            };
            // Code can only branch on a short name through a string.
            let mut strings = line.split('"').skip(1).step_by(2);
            let named = words(line).iter().any(is_architecture)
                || line.contains("RISC-V")
                || long.iter().any(|name| line.contains(name))
                || (!line.trim_start().starts_with("//") && strings.any(|string| short.contains(string)));
            if named {
                found.push(format!("{}:{number}: {}", source.strip_prefix(&root).unwrap().display(), line.trim()));
            }
        }
    }
    assert!(found.is_empty(), "generic code names a target:\n{}", found.join("\n"));
}
