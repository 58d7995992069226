//! The command line: llc's flags, with one dash or two.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use tdl_tables::Goal;

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use tdlc_codegen::{Controls, FileType, MODULE_PASSES, Options, Regex, RelocationModel, passes};

use crate::llc_flags::{self, is_on, switch};

pub struct Compile {
    /// Standard input, if none.
    pub input: Option<PathBuf>,
    /// Standard output, if none.
    pub output: Option<PathBuf>,
    /// `-filetype=null`: an object is made, and not written.
    pub discards: bool,
    pub target_file: Option<PathBuf>,
    pub statistics: Option<PathBuf>,
    pub stack_usage: Option<PathBuf>,
    pub options: Options,
}

const EXAMPLES: &str = "\
Long flags take one dash or two. Without flags, the triple, CPU, features and size goals come from the module and
its function attributes.

Examples:
  clang --target=TRIPLE -Oz -S -emit-llvm main.c     Make main.ll
  tdlc main.ll                                       Write main.s
  tdlc -filetype=obj main.ll -o main.o               Write an object
  tdlc --target-file mine.tdl main.ll -o -           Print assembly for a target of your own";

/// The command without its subcommands.
pub fn command() -> Command {
    let value = |name: &'static str, what: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(what).help(help)
    };
    let list = |name, what, help| value(name, what, help).action(ArgAction::Append).value_delimiter(',');
    let optional = passes().filter(|pass| pass.1).map(|pass| pass.0).chain(MODULE_PASSES.iter().copied());
    let path = || value_parser!(PathBuf);
    Command::new("tdlc")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Compiles LLVM text IR to assembly or an ELF object, for targets that are described as data")
        .after_help(EXAMPLES)
        .args_override_self(true)
        .args([
            Arg::new("input")
                .value_name("FILE.ll")
                .value_parser(path())
                .help("The input; `-` or none is standard input"),
            Arg::new("output")
                .short('o')
                .value_name("FILE")
                .value_parser(path())
                .help("The output; `-` is standard output [default: the input's name with .s or .o]"),
            Arg::new("level")
                .short('O')
                .value_name("LEVEL")
                .value_parser(["0", "1", "2", "3", "s", "z"])
                .default_value("2")
                .help("0 turns optimisation off; 1 to 3 are alike; s and z save bytes in functions that do not say"),
            value("filetype", "TYPE", "What to write").value_parser(["asm", "obj", "null"]).default_value("asm"),
            switch("function-sections", "Put each function in a section of its own"),
            switch("data-sections", "Put each variable in a section of its own"),
            switch("thorough", "Compile each `minsize` function in several ways, and keep the smallest"),
            switch("compress-debug-sections", "Compress the debug information with zlib"),
            value("stack-usage", "FILE", "Write each function's stack use [default: the output's name with .su]")
                .num_args(0..=1)
                .require_equals(true)
                .value_parser(path()),
            value("threads", "N", "How many functions to compile at once [default: one for each core]")
                .value_parser(value_parser!(u16).range(1..=1024)),
        ])
        .next_help_heading("Target")
        .args([
            value("mtriple", "TRIPLE", "Replace the module's triple"),
            value("mcpu", "CPU", "The CPU of functions that name none"),
            list("mattr", "+A,-B", "Turn features on or off").allow_hyphen_values(true),
            value("target-abi", "ABI", "Replace the module's `target-abi` flag"),
            value("target-file", "FILE.tdl", "Use this description instead of the built-in ones").value_parser(path()),
            value("relocation-model", "MODEL", "How code refers to symbols [default: by the module's flags]")
                .value_parser(RelocationModel::NAMES.map(|model| model.0)),
            list("harmless", "NAME", "Vouch that this attribute, +feature or !flag may be passed over")
                .allow_hyphen_values(true),
        ])
        .args(llc_flags::arguments())
        .next_help_heading("Looking inside")
        .args([
            list("print-after", "PASS", "Print each function after this pass")
                .value_parser(PossibleValuesParser::new(passes().map(|pass| pass.0))),
            switch("print-after-all", "Print each function after every pass"),
            list("disable-pass", "PASS", "Leave out an optional pass")
                .value_parser(PossibleValuesParser::new(optional)),
            value("pass-remarks", "REGEX", "Say what the passes that match chose, and why").value_parser(Regex::new),
            value("pass-remarks-missed", "REGEX", "Say what they left undone, and why").value_parser(Regex::new),
            switch("verify-machineinstrs", "Check the work of every pass, and the register allocation"),
            switch("time-passes", "Print the time that each pass took"),
            value("stats-file", "FILE", "Write each function's bytes and cycles as JSON").value_parser(path()),
        ])
}

/// What these flags for compiling ask for. The error is ready to print.
pub fn compile_flags(flags: Vec<OsString>) -> Result<Compile, String> {
    let matches = matches(command(), ["tdlc".into()].into_iter().chain(flags));
    matches.map(|matches| compile_request(&matches)).map_err(|mistake| format!("tdlc: {mistake}"))
}

pub fn matches(command: Command, words: impl Iterator<Item = OsString>) -> Result<ArgMatches, clap::Error> {
    let words = with_two_dashes(&command, words);
    command.try_get_matches_from(words)
}

/// Spells each flag as clap expects it: a long one with two dashes, a short one with one.
fn with_two_dashes(command: &Command, words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut is_value, mut flags_ended) = (false, false);
    let respell = |word: OsString| {
        flags_ended |= word == "--";
        let text = word.to_string_lossy();
        if std::mem::take(&mut is_value) || flags_ended || !text.starts_with('-') {
            return word;
        }
        let bare = text.trim_start_matches('-');
        let name = bare.split('=').next().unwrap_or(bare);
        let takes_value =
            |arg: &Arg| arg.get_long() == Some(bare) && arg.get_action().takes_values() && !arg.is_require_equals_set();
        let is_switch = |arg: &&Arg| arg.get_num_args().is_some_and(|count| !count.takes_values());
        is_value = bare == "o" || command.get_arguments().filter(|arg| !is_switch(arg)).any(takes_value);
        let short = name.len() <= 1 || (name.len() == 2 && name.starts_with('O'));
        // A library or a folder follows its flag at once.
        let is_long = command.get_arguments().any(|arg| arg.get_long() == Some(name));
        let joins =
            |flag: char| name.starts_with(flag) && command.get_arguments().any(|it| it.get_short() == Some(flag));
        let short = short || name.starts_with('I') || !is_long && !text.starts_with("--") && (joins('l') || joins('L'));
        match (short, text.starts_with("--")) {
            (true, true) => word.to_str().map_or(word.clone(), |text| text[1..].into()),
            (false, false) => ["-".as_ref(), word.as_os_str()].into_iter().collect(),
            _ => word,
        }
    };
    words.map(respell).collect()
}

fn list(matches: &ArgMatches, name: &str) -> Vec<String> {
    matches.get_many::<String>(name).into_iter().flatten().filter(|entry| !entry.is_empty()).cloned().collect()
}

/// What the flags say that every command which compiles has.
pub fn common_options(matches: &ArgMatches) -> Options {
    let text = |name| matches.get_one::<String>(name).cloned();
    Options {
        triple: text("mtriple"),
        cpu: text("mcpu"),
        features: list(matches, "mattr"),
        abi: text("target-abi"),
        harmless: list(matches, "harmless"),
        optimise: text("level").as_deref() != Some("0"),
        goal: match text("level").as_deref() {
            Some("s") => Goal::Size,
            Some("z") => Goal::MinSize,
            _ => Goal::Speed,
        },
        threads: matches.get_one::<u16>("threads").map(|&threads| threads.into()),
        controls: Controls {
            disabled: list(matches, "disable-pass"),
            verify: is_on(matches, "verify-machineinstrs"),
            ..Controls::default()
        },
        ..Options::default()
    }
}

pub fn compile_request(matches: &ArgMatches) -> Compile {
    let text = |name| matches.get_one::<String>(name).cloned();
    let path = |name| matches.get_one::<PathBuf>(name).cloned();
    let file_type = if text("filetype").as_deref() == Some("asm") { FileType::Assembly } else { FileType::Object };
    let discards = text("filetype").as_deref() == Some("null");
    let is_file = |path: &PathBuf| path.as_os_str() != "-";
    let input = path("input").filter(is_file);
    let output = path("output").or_else(|| input.as_deref().map(|input| default_output(input, file_type)));
    let stack_usage = matches.try_contains_id("stack-usage").unwrap_or(false).then(|| {
        let beside = output.clone().filter(|path| is_file(path) && !crate::files::is_stream(path)).or(input.clone());
        path("stack-usage").unwrap_or_else(|| beside.unwrap_or("stdin".into()).with_extension("su"))
    });
    let common = common_options(matches);
    let mut options = Options {
        file_type,
        function_sections: is_on(matches, "function-sections"),
        data_sections: is_on(matches, "data-sections"),
        is_thorough: is_on(matches, "thorough"),
        compress_debug_sections: is_on(matches, "compress-debug-sections"),
        stack_usage: stack_usage.is_some(),
        relocation_model: text("relocation-model").as_deref().and_then(RelocationModel::named),
        files: crate::included::Included::shared(input.as_deref(), Vec::new()),
        controls: Controls {
            print_after: list(matches, "print-after"),
            print_after_all: is_on(matches, "print-after-all"),
            remarks: matches.get_one("pass-remarks").cloned(),
            remarks_missed: matches.get_one("pass-remarks-missed").cloned(),
            timings: is_on(matches, "time-passes").then(Default::default),
            ..common.controls
        },
        ..common
    };
    llc_flags::apply(matches, &mut options);
    let (target_file, statistics) = (path("target-file"), path("stats-file"));
    Compile { input, output: output.filter(is_file), discards, target_file, statistics, stack_usage, options }
}

/// Only `.ll` is replaced, so that the output never has the input's own name.
fn default_output(input: &Path, file_type: FileType) -> PathBuf {
    let extension = if file_type == FileType::Object { "o" } else { "s" };
    if input.extension().is_some_and(|old| old == "ll" || old == "bc") {
        input.with_extension(extension)
    } else {
        input.with_added_extension(extension)
    }
}
