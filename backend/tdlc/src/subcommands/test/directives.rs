//! What a test file asks for and asserts, in comments that start with `;>` or `//>`.
//!
//! ```text
//! ;> pass: sink
//! ;> has @divide [small, large]: call {{__u?divsi3}}
//! ```
//!
//! A directive is a keyword, then perhaps a function and some targets that it is about, then perhaps an argument.

use tdlc_codegen::Regex;

#[derive(Default)]
pub struct Directives {
    /// All, if none.
    pub targets: Option<Vec<String>>,
    /// The pass that `fires`, `shrinks` and `unchanged` are about.
    pub pass: Option<String>,
    pub show: Show,
    pub list: Vec<Directive>,
}

/// What the snapshot holds, and the assertions about text look at.
#[derive(Default, PartialEq)]
pub enum Show {
    #[default]
    Functions,
    File,
    Nothing,
    After(String),
}

pub struct Directive {
    pub line: usize,
    /// As it was written.
    pub text: String,
    /// The whole output, if none.
    pub function: Option<String>,
    /// All of the file's, if empty.
    pub targets: Vec<String>,
    pub kind: Kind,
}

pub enum Kind {
    Flags(Vec<String>),
    ClangFlags(Vec<String>),
    /// The input is refused, with a message that matches.
    Error(Regex),
    Exit(u8),
    /// Matches after the place where the `has` or `then` before it did.
    Then(Regex),
    Has(Regex),
    /// So many lines match.
    Count(Regex, Limit),
    Figure(Figure, Limit),
    Fires,
    Shrinks,
    Unchanged,
}

#[derive(Clone, Copy)]
pub enum Figure {
    Bytes,
    Cycles,
    Frame,
    Instructions,
}

pub type Limit = std::ops::RangeInclusive<u64>;

const KEYWORDS: &str = "targets, flags, clang, pass, show, error, exit, has, then, lacks, count N, bytes, cycles, frame, \
                        instructions, fires, shrinks, unchanged";

impl Directives {
    /// The error has the number of its line.
    pub fn read(text: &str, known_targets: &[&str]) -> Result<Directives, (usize, String)> {
        let mut directives = Directives::default();
        for (line, written) in (1..).zip(text.lines()) {
            if let Some(rest) = [";>", "//>"].iter().find_map(|mark| written.trim_start().strip_prefix(mark)) {
                directives.add(line, rest.trim(), known_targets).map_err(|why| (line, why))?;
            }
        }
        let compares = |it: &&Directive| matches!(it.kind, Kind::Fires | Kind::Shrinks | Kind::Unchanged);
        match directives.list.iter().find(compares).filter(|_| directives.pass.is_none()) {
            Some(directive) => Err((directive.line, "this needs a line `pass: NAME`".into())),
            None => Ok(directives),
        }
    }

    /// Those that hold for a target.
    pub fn on<'a>(&'a self, target: &'a str) -> impl Iterator<Item = &'a Directive> {
        self.list.iter().filter(move |it| it.targets.is_empty() || it.targets.iter().any(|name| name == target))
    }

    fn add(&mut self, line: usize, text: &str, known_targets: &[&str]) -> Result<(), String> {
        let (head, argument) = text.split_once(':').map_or((text, ""), |(head, argument)| (head, argument.trim()));
        let names = |list: &str| -> Result<Vec<String>, String> {
            let names = list.split([',', ' ', ']']).filter(|name| !name.is_empty());
            let unknown = |name| format!("there is no target `{name}`; there are {}", known_targets.join(", "));
            names.map(|name| known_targets.contains(&name).then(|| name.into()).ok_or_else(|| unknown(name))).collect()
        };
        let (head, targets) = head.split_once('[').unwrap_or((head, ""));
        let (head, function) =
            head.split_once('@').map_or((head, None), |(head, name)| (head, Some(name.trim().into())));
        let (targets, words) = (names(targets)?, || shlex::split(argument).ok_or("a quote is not closed"));
        let is_plain = function.is_none() && targets.is_empty();
        if !is_plain && ["targets", "pass", "show"].contains(&head.trim()) {
            return Err(format!("`{}` is about the whole file", head.trim()));
        }
        if !targets.iter().all(|name| self.targets.as_ref().is_none_or(|own| own.contains(name))) {
            return Err("this names a target that the file is not for".into());
        }
        let kind = match head.split_whitespace().collect::<Vec<_>>()[..] {
            ["targets"] if !argument.is_empty() => return names(argument).map(|names| self.targets = Some(names)),
            ["pass"] => {
                self.pass = Some(argument.into());
                return Ok(());
            }
            ["show"] => {
                self.show = match argument {
                    "functions" => Show::Functions,
                    "file" => Show::File,
                    "nothing" => Show::Nothing,
                    pass => Show::After(pass.into()),
                };
                return Ok(());
            }
            ["flags"] => Kind::Flags(words()?),
            ["clang"] => Kind::ClangFlags(words()?),
            ["error"] => Kind::Error(pattern(argument)?),
            ["exit"] => Kind::Exit(argument.parse().map_err(|_| "expected an exit status")?),
            ["has"] => Kind::Has(pattern(argument)?),
            ["then"] => Kind::Then(pattern(argument)?),
            ["lacks"] => Kind::Count(pattern(argument)?, 0..=0),
            ["count", ref number @ ..] => Kind::Count(pattern(argument)?, limit(&number.concat())?),
            ["bytes"] => Kind::Figure(Figure::Bytes, limit(argument)?),
            ["cycles"] => Kind::Figure(Figure::Cycles, limit(argument)?),
            ["frame"] => Kind::Figure(Figure::Frame, limit(argument)?),
            ["instructions"] => Kind::Figure(Figure::Instructions, limit(argument)?),
            ["fires"] => Kind::Fires,
            ["shrinks"] => Kind::Shrinks,
            ["unchanged"] => Kind::Unchanged,
            _ => return Err(format!("`{}` is no directive; there are {KEYWORDS}", head.trim())),
        };
        self.list.push(Directive { line, text: text.into(), function, targets, kind });
        Ok(())
    }
}

/// Plain text, with regular expressions between `{{` and `}}`.
fn pattern(text: &str) -> Result<Regex, String> {
    if text.is_empty() {
        return Err("expected a colon, and the text to look for".into());
    }
    let mut pieces = text.split("{{");
    let mut expression = regex_lite::escape(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (inner, plain) = piece.rsplit_once("}}").ok_or("`{{` is not closed")?;
        expression += &format!("(?:{inner}){}", regex_lite::escape(plain));
    }
    Regex::new(&format!("(?m){expression}")).map_err(|error| error.to_string())
}

fn limit(text: &str) -> Result<Limit, String> {
    let number = |digits: &str| digits.trim().parse().map_err(|_| "expected `N`, `<= N` or `>= N`".to_owned());
    match text.split_at_checked(2) {
        Some(("<=", most)) => Ok(0..=number(most)?),
        Some((">=", least)) => Ok(number(least)?..=u64::MAX),
        _ => number(text).map(|exactly| exactly..=exactly),
    }
}
