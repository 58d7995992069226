//! No description that passes `check` makes the compiler panic, and none at all makes `check` do so.
//!
//! `TDLC_SEED` and `TDLC_MUTANTS` (for each target) make for a longer hunt.

use super::{Folder, TOY};

pub const PROGRAM: &str = include_str!("program.ll");

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }
}

/// Changes a line in a way that often leaves it well formed: drops it, or replaces a word by one of the same sort.
fn mutate(line: &str, whole: &str, random: &mut Random) -> String {
    let is_letter = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let words: Vec<&str> = line.split(|letter| !is_letter(letter)).filter(|word| !word.is_empty()).collect();
    if words.is_empty() || line.matches('{').count() == line.matches('}').count() && random.below(4) == 0 {
        return String::new();
    }
    let word = words[random.below(words.len())];
    let replacement = if word.parse::<u32>().is_ok() {
        ["0", "1", "2", "3", "7", "16", "31", "64", "255"][random.below(9)]
    } else {
        let sort =
            |word: &str| (word.starts_with(char::is_uppercase), word.ends_with(char::is_numeric), word.len() / 3);
        let alike =
            whole.split(|letter| !is_letter(letter)).filter(|other| !other.is_empty() && sort(other) == sort(word));
        let alike: Vec<_> = alike.collect();
        alike[random.below(alike.len())]
    };
    let start = word.as_ptr().addr() - line.as_ptr().addr();
    [&line[..start], replacement, &line[start + word.len()..]].concat()
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn hunt(root: &str, files: &[(&str, &str)], mutants: u64) -> u64 {
    let folder = Folder::new();
    folder.write("a.ll", PROGRAM);
    files.iter().for_each(|(name, text)| folder.write(name, text));
    folder.succeeds(&format!("check {root}"));
    let (mut random, mut passed, mut refused) = (Random(setting("TDLC_SEED", 1)), 0, 0);
    // Most mutants are refused at once, so it is those that pass that are counted.
    while passed < setting("TDLC_MUTANTS", mutants) {
        let (name, text) = files[random.below(files.len())];
        let mut lines: Vec<&str> = text.lines().collect();
        let row = random.below(lines.len());
        let old = lines[row].split("//").next().unwrap_or_default();
        let new = mutate(old, text, &mut random);
        if new.trim() == old.trim() {
            continue;
        }
        lines[row] = &new;
        folder.write(name, &lines.join("\n"));
        let survives = |words: String, may_say: &[&str]| {
            let (status, report) = folder.run(&words);
            let has_crashed =
                ["panicked", "internal error"].iter().any(|sign| report.contains(sign) && !may_say.contains(sign));
            assert!(
                matches!(status, Some(0 | 1)) && !has_crashed,
                "{name}:{}\n-{old}\n+{new}\n{words}\n{report}",
                row + 1
            );
            status == Some(0)
        };
        if survives(format!("check {root}"), &["internal error"]) {
            passed += 1;
            for flags in ["-O2", "-O0 -filetype=obj", "-O2 -filetype=obj -verify-machineinstrs"] {
                survives(format!("--target-file {root} {flags} a.ll -o out"), &[]);
            }
        } else {
            refused += 1;
            assert!(refused < 100 * (passed + 1), "hardly any mutant passes");
        }
        folder.write(name, text);
    }

    println!("{root}: {passed} mutants passed, and {refused} were refused");
    refused
}

#[test]
fn mutants_of_the_example() {
    assert!(hunt("toy.tdl", &[("toy.tdl", TOY)], 8) > 0);
}

#[test]
fn mutants_of_the_built_in_targets() {
    let is_long = std::env::var_os("TDLC_MUTANTS").is_some();
    for root in tdlc_targets::ROOTS.iter().filter(|root| is_long || root.contains("msp430") || root.contains("riscv32"))
    {
        let folder = root.split_inclusive('/').next().unwrap_or_default();
        let files: Vec<_> = tdlc_targets::SOURCES.iter().copied().filter(|file| file.0.starts_with(folder)).collect();
        hunt(root, &files, 1);
    }
}
