//! Writes the charts, and the tables into their places in `size.md`. The prose around those places is left alone.

use std::fs;
use std::path::Path;

use crate::build::failed;
use crate::speed::{LEVELS, Speed};
use crate::{Figures, chart};

fn label(platform: tdlc_snapshots::Platform) -> String {
    format!("{} {}", platform.triple.split('-').next().unwrap_or_default(), platform.cpu)
}

/// The geometric mean, so that the largest library does not decide alone.
fn mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

/// For each platform, its mean and the ratio of each library.
fn ratios<const N: usize>(all: &[Figures<N>], heading: &str, ratio: impl Fn([u64; N]) -> f64) -> String {
    let rows: Vec<_> = all.chunk_by(|one, next| one.platform == next.platform).collect();
    let names: Vec<_> = rows[0].iter().map(|it| it.library).collect();
    let mut table =
        format!("| Target | {heading} | {} |\n|---|{}\n", names.join(" | "), "--:|".repeat(names.len() + 1));
    for row in rows {
        let each = row.iter().map(|it| ratio(it.counts));
        table += &format!("| {} | **{:.3}** |", label(row[0].platform), mean(each.clone()));
        table.extend(each.map(|ratio| format!(" {ratio:.2} |")).chain(["\n".into()]));
    }
    table
}

pub fn sizes(folder: &Path, sizes: &[Figures<3>], versions: &str) -> Result<(), String> {
    let table = ratios(sizes, "tdlc ÷ better peer", |[ours, clang, gcc]| ours as f64 / clang.min(gcc) as f64);
    let share = |row: &[Figures<3>], of: usize| mean(row.iter().map(|it| it.counts[of] as f64 / it.counts[1] as f64));
    let rows = sizes.chunk_by(|one, next| one.platform == next.platform);
    let groups: Vec<_> = rows.map(|row| (label(row[0].platform), [0, 1, 2].map(|of| 100.0 * share(row, of)))).collect();
    let title = "Linked image, as a share of clang's (less is better)";
    let chart = chart::bars(title, ["tdlc", "clang", "GCC"], &groups, |value| format!("{value:.1}%"));
    fs::write(folder.join("size.svg"), chart).map_err(failed(folder))?;
    fill(folder, "size", &format!("![{title}](size.svg)\n\n{table}\nAgainst {versions}.\n"))
}

pub fn cycles(folder: &Path, cycles: &[Figures<2>]) -> Result<(), String> {
    fill(folder, "cycles", &ratios(cycles, "tdlc ÷ clang", |[ours, clang]| ours as f64 / clang as f64))
}

pub fn times(folder: &Path, speeds: &[Speed], rounds: u32) -> Result<(), String> {
    let mut table =
        "| Target | Level | Seconds | llc ÷ tdlc, wall | llc ÷ tdlc, CPU | Peak MiB | Start-up ms | clang ÷ tdlc cc |\n".to_owned();
    table += "|---|---|--:|--:|--:|--:|--:|--:|\n";
    for &Speed { platform, level, libraries: [ours, llc], whole, empty_module } in speeds {
        let ([wall, cpu], [our_start, llc_start]) =
            ([llc.wall / ours.wall, llc.cpu / ours.cpu], empty_module.map(|cost| 1000.0 * cost.wall));
        table += &format!("| {} | {level} | {:.2} / {:.2} ", platform.name, ours.wall, llc.wall);
        table += &format!("| {wall:.1} | {cpu:.1} | {} / {} ", ours.memory >> 20, llc.memory >> 20);
        table += &format!("| {our_start:.1} / {llc_start:.1} | {:.2} |\n", whole[1].wall / whole[0].wall);
    }
    let for_size = speeds.iter().filter(|speed| speed.level == LEVELS[0]);
    let groups: Vec<_> = for_size.map(|it| (label(it.platform), it.libraries.map(|cost| cost.wall))).collect();
    let title = "Time from IR at -Oz to objects (less is better)";
    let chart = chart::bars(title, ["tdlc", "llc"], &groups, |value| format!("{value:.2} s"));
    fs::write(folder.join("compile-time.svg"), chart).map_err(failed(folder))?;
    let processors = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors.lines().find_map(|line| Some(line.strip_prefix("model name")?.split_once(':')?.1.trim()));
    let (model, cores) =
        (model.unwrap_or(std::env::consts::ARCH), std::thread::available_parallelism().map_or(1, usize::from));
    let runs = if rounds == 1 { "one run".into() } else { format!("the best of {rounds} runs") };
    let note = format!(
        "Pairs are tdlc / llc, and start-up is on an empty module. Each is {runs}, on {cores} cores of {model}."
    );
    fill(folder, "time", &format!("![{title}](compile-time.svg)\n\n{table}\n{note}\n"))
}

/// Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->`, or adds it at the end.
fn fill(folder: &Path, name: &str, text: &str) -> Result<(), String> {
    let (path, start, end) = (folder.join("size.md"), format!("<!-- {name} -->\n"), format!("<!-- /{name} -->\n"));
    let page = if path.exists() { fs::read_to_string(&path).map_err(failed(&path))? } else { String::new() };
    let around = page.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(&end)?.1)));
    let (before, after) = around.unwrap_or((&page, ""));
    println!("{text}");
    fs::write(&path, format!("{before}{start}\n{text}\n{end}{after}")).map_err(failed(&path))
}
