//! Writes the charts, and the tables into their places in `size.md`. The prose around those places is left alone.

use std::fs;
use std::path::Path;

use crate::build::failed;
use crate::speed::{LEVELS, Speed};
use crate::{Size, chart};

fn label(platform: tdlc_snapshots::Platform) -> String {
    format!("{} {}", platform.triple.split('-').next().unwrap_or_default(), platform.cpu)
}

/// The geometric mean, so that the largest library does not decide alone.
fn mean_ratio(sizes: &[Size], of: usize, to: usize) -> f64 {
    let logarithms = sizes.iter().map(|size| (size.bytes[of] as f64 / size.bytes[to] as f64).ln());
    (logarithms.sum::<f64>() / sizes.len() as f64).exp()
}

pub fn sizes(folder: &Path, sizes: &[Size], versions: &str) -> Result<(), String> {
    let columns = "tdlc | llc | GCC | tdlc ÷ llc | tdlc ÷ GCC |";
    let mut summary = format!("| Target | {columns}\n|---|--:|--:|--:|--:|--:|\n");
    let mut details = format!("| Target | Library | {columns}\n|---|---|--:|--:|--:|--:|--:|\n");
    let cells = |sizes: &[Size]| {
        let [ours, llc, gcc] = [0, 1, 2].map(|index| sizes.iter().map(|size| size.bytes[index]).sum::<u64>());
        format!("{ours} | {llc} | {gcc} | {:.3} | {:.3} |\n", mean_ratio(sizes, 0, 1), mean_ratio(sizes, 0, 2))
    };
    let mut groups = Vec::new();
    for sizes in sizes.chunk_by(|one, next| one.platform == next.platform) {
        let platform = sizes[0].platform;
        summary += &format!("| {} | {}", label(platform), cells(sizes));
        details.extend(sizes.chunks(1).map(|one| format!("| {} | {} | {}", platform.name, one[0].library, cells(one))));
        groups.push((label(platform), [0, 1, 2].map(|index| 100.0 * mean_ratio(sizes, index, 1))));
    }
    let title = "Code size, as a share of llc's (less is better)";
    let chart = chart::bars(title, ["tdlc", "llc", "GCC"], &groups, |value| format!("{value:.1}%"));
    fs::write(folder.join("size.svg"), chart).map_err(failed(folder))?;
    let note = format!("Bytes are totals, and ratios are geometric means over the libraries. Against {versions}.");
    fill(folder, "size", &format!("![{title}](size.svg)\n\n{summary}\n{note}\n"))?;
    fill(folder, "libraries", &details)
}

pub fn times(folder: &Path, speeds: &[Speed], rounds: u32) -> Result<(), String> {
    let mut table =
        "| Target | Level | Seconds | llc ÷ tdlc, wall | llc ÷ tdlc, CPU | Peak MiB | Start-up ms |\n".to_owned();
    table += "|---|---|--:|--:|--:|--:|--:|\n";
    for &Speed { platform, level, libraries: [ours, llc], empty_module } in speeds {
        let ([wall, cpu], [our_start, llc_start]) =
            ([llc.wall / ours.wall, llc.cpu / ours.cpu], empty_module.map(|cost| 1000.0 * cost.wall));
        table += &format!("| {} | {level} | {:.2} / {:.2} ", platform.name, ours.wall, llc.wall);
        table += &format!("| {wall:.1} | {cpu:.1} | {} / {} ", ours.memory >> 20, llc.memory >> 20);
        table += &format!("| {our_start:.1} / {llc_start:.1} |\n");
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
