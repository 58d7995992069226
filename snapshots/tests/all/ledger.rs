//! The size ledger: the bytes of every function of the test programs on every platform, so that each change shows its cost in the diff.

use std::collections::BTreeMap;
use std::path::Path;

use tdlc_codegen::{FileType, Output};
use tdlc_snapshots::{Platform, Workshop, compile, files, path, platforms};

/// For each file and function, its bytes on each platform that has it.
#[derive(Default)]
struct Ledger(BTreeMap<String, BTreeMap<&'static str, u32>>);

impl Ledger {
    fn enter(&mut self, platform: Platform, file: &Path, output: &Output) {
        for function in &output.functions {
            let name = format!("{}: {}", file.file_stem().unwrap().display(), String::from_utf8_lossy(&function.name));
            self.0.entry(name).or_default().insert(platform.name, function.bytes);
        }
    }

    fn total(&self, platform: Platform) -> u32 {
        self.0.values().filter_map(|row| row.get(platform.name)).sum()
    }

    /// Names come last and columns have a fixed width, so that a new row changes no other.
    fn show(&self) -> String {
        let platforms = platforms();
        let row = |name: &str, cell: &dyn Fn(Platform) -> String| {
            platforms.iter().map(|&platform| format!("{:>7}", cell(platform))).collect::<String>() + "  " + name + "\n"
        };
        let mut text = "Bytes of code\n".to_owned() + &row("function", &|platform| platform.name.into());
        text += &row("TOTAL", &|platform| self.total(platform).to_string());
        for (name, bytes) in &self.0 {
            text += &row(name, &|platform| bytes.get(platform.name).map_or("-".into(), u32::to_string));
        }
        text
    }
}

#[test]
fn the_programs_at_minsize() {
    let (mut ledger, mut unoptimised) = (Ledger::default(), Ledger::default());
    for platform in platforms() {
        let Some(workshop) = Workshop::open(platform) else { return };
        for file in files(&path("programs"), "c") {
            let ir = workshop.ir(&file, &["-Oz", "-w", "-fomit-frame-pointer"]).unwrap();
            let mut options = platform.options(FileType::Object);
            ledger.enter(platform, &file, &compile(&ir, &options));
            options.optimise = false;
            unoptimised.enter(platform, &file, &compile(&ir, &options));
        }
        assert!(ledger.total(platform) < unoptimised.total(platform), "optimising saves nothing on {}", platform.name);
    }
    insta::assert_snapshot!("programs", ledger.show());
}
