//! Tables for people: in aligned columns, or in Markdown.

/// Rows of cells under a row of headings.
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Table {
        Table { headings: headings.iter().map(|&heading| heading.to_owned()).collect(), rows: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        self.rows.push(row.into_iter().collect());
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().filter_map(move |row| Some(row.get(column)?.as_str()))
    }

    fn is_numeric(&self, column: usize) -> bool {
        let is_number = |cell: &str| cell.trim_end_matches('%').parse::<f64>().is_ok();
        self.cells(column).any(is_number) && self.cells(column).all(|cell| is_number(cell) || cell.len() <= 1)
    }

    pub fn text(&self) -> String {
        let column = |(index, heading): (usize, &String)| {
            let width = self.cells(index).chain([heading.as_str()]).map(|cell| cell.chars().count()).max();
            (width.unwrap_or(0), self.is_numeric(index))
        };
        let columns: Vec<_> = self.headings.iter().enumerate().map(column).collect();
        let mut text = String::new();
        for row in [&self.headings].into_iter().chain(&self.rows) {
            for (cell, &(width, numeric)) in row.iter().zip(&columns) {
                let padding = " ".repeat(width - cell.chars().count());
                text.extend(if numeric { [&padding, cell.as_str(), "  "] } else { [cell, padding.as_str(), "  "] });
            }
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
        }
        text
    }

    pub fn markdown(&self) -> String {
        let line =
            |row: &Vec<String>| row.iter().map(|cell| format!("| {} ", escape(cell))).collect::<String>() + "|\n";
        let rule = (0..self.headings.len()).map(|column| if self.is_numeric(column) { "|--:" } else { "|---" });
        line(&self.headings) + &rule.collect::<String>() + "|\n" + &self.rows.iter().map(line).collect::<String>()
    }
}

/// Text that Markdown shows as it is.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        escaped.extend("\\`*_[]<>|&~$@".contains(character).then_some('\\'));
        escaped.push(character);
    }
    escaped
}

/// A Markdown block of code, whose fence no line of the code can close.
pub fn fenced(language: &str, code: &str) -> String {
    let longest = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{code}{fence}\n")
}

/// A user's text on one line, with single spaces and nothing that would drive a terminal.
pub fn printable(text: &str) -> String {
    let words = text.split(|character: char| character.is_whitespace() || character.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A number with its noun.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
