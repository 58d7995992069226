//! The totals, the functions that changed, worst first, and their diffs.

use std::cmp::Reverse;

use super::difference::{Line, unified};
use crate::table::{Table, counted, escape, fenced, printable};

/// One function on one side. One that the side lacks is empty.
#[derive(Default)]
pub struct Version {
    pub bytes: u64,
    pub cycles: u64,
    pub lines: Vec<Line>,
}

pub struct Change {
    pub file: String,
    pub function: String,
    pub old: Version,
    pub new: Version,
}

pub struct Style {
    pub markdown: bool,
    /// How many of the worst, and of the best, get a row and a diff.
    pub rows: usize,
    pub diffs: usize,
}

impl Change {
    /// In bytes, and in cycles.
    fn growth(&self) -> (i64, i64) {
        (self.new.bytes as i64 - self.old.bytes as i64, self.new.cycles as i64 - self.old.cycles as i64)
    }

    fn is_real(&self) -> bool {
        let (old, new) = (self.old.lines.iter(), self.new.lines.iter());
        self.growth() != (0, 0) || !old.map(|line| &line.shape).eq(new.map(|line| &line.shape))
    }

    fn is_identical(&self) -> bool {
        self.old.lines.iter().map(|line| &line.text).eq(self.new.lines.iter().map(|line| &line.text))
    }
}

fn signed(change: i64) -> String {
    if change == 0 { "0".into() } else { format!("{change:+}") }
}

pub fn render(mut changes: Vec<Change>, style: Style) -> String {
    let show = |table: Table| if style.markdown { table.markdown() } else { table.text() };
    let mut text = show(totals(&changes));
    let count = |test: &dyn Fn(&Change) -> bool| changes.iter().filter(|change| test(change)).count();
    text += &format!(
        "\n{}: {} larger, {} smaller, {} changed at the same size, {} only in registers or labels.\n",
        counted(changes.len(), "function"),
        count(&|change| change.growth().0 > 0),
        count(&|change| change.growth().0 < 0),
        count(&|change| change.growth().0 == 0 && change.is_real()),
        count(&|change| !change.is_real() && !change.is_identical()),
    );
    changes.retain(Change::is_real);
    changes.sort_by_key(|change| Reverse(change.growth()));
    let at_an_end = |index: usize, count: usize| index < count || changes.len() - index <= count;

    if !changes.is_empty() && style.rows > 0 {
        let mut table =
            Table::new(&["function", "old bytes", "new bytes", "change", "old cycles", "new cycles", "change", "file"]);
        for (index, change) in changes.iter().enumerate() {
            let (Change { file, function, old, new }, (bytes, cycles)) = (change, change.growth());
            if at_an_end(index, style.rows) {
                let bytes = [old.bytes.to_string(), new.bytes.to_string(), signed(bytes)];
                let cycles = [old.cycles.to_string(), new.cycles.to_string(), signed(cycles)];
                table.push([printable(function)].into_iter().chain(bytes).chain(cycles).chain([printable(file)]));
            } else if index == style.rows {
                table.push([format!("({} more)", changes.len() - 2 * style.rows)]);
            }
        }
        text += &format!("\n{}", show(table));
    }
    for (_, change) in changes.iter().enumerate().filter(|&(index, _)| at_an_end(index, style.diffs)) {
        let (diff, (bytes, cycles)) = (unified(&change.old.lines, &change.new.lines), change.growth());
        let (function, file) = (printable(&change.function), printable(&change.file));
        let title = format!("{function} in {file}: {} bytes, {} cycles", signed(bytes), signed(cycles));
        text += &match style.markdown {
            _ if diff.is_empty() => format!("\n{}, by the choice of registers\n", escape_if(style.markdown, &title)),
            true => format!("\n**{}**\n\n<details>\n\n{}\n</details>\n", escape(&title), fenced("diff", &diff)),
            false => format!("\n{title}\n{diff}"),
        };
    }
    text
}

fn escape_if(markdown: bool, text: &str) -> String {
    if markdown { escape(text) } else { text.into() }
}

fn totals(changes: &[Change]) -> Table {
    let mut table = Table::new(&["total", "old", "new", "change", "%"]);
    let mut row = |name: &str, measure: fn(&Version) -> u64| {
        let old: u64 = changes.iter().map(|change| measure(&change.old)).sum();
        let new: u64 = changes.iter().map(|change| measure(&change.new)).sum();
        let growth = new as i64 - old as i64;
        let share = if old == 0 { "-".into() } else { format!("{:+.2}%", 100.0 * growth as f64 / old as f64) };
        table.push([name.into(), old.to_string(), new.to_string(), signed(growth), share]);
    };
    row("bytes", |version| version.bytes);
    row("cycles", |version| version.cycles);
    table
}
