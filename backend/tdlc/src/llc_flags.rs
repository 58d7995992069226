//! Those of llc's flags that set a default which the IR can also state, or that ask for nothing that is not done anyway.

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgMatches};
use tdlc_codegen::{CODE_MODELS, Options};

/// A flag that gives each function an attribute of its own name, unless the function has one.
const ATTRIBUTES: [(&str, &str); 3] =
    [("mtune", "tune-cpu"), ("frame-pointer", "frame-pointer"), ("trap-func", "trap-func-name")];
const SWITCHED_ATTRIBUTES: [&str; 2] = ["disable-tail-calls", "stackrealign"];

/// A switch, and the pass that `=false` leaves out.
const PASS_SWITCHES: [(&str, &str); 3] = [
    ("enable-global-merge", "shared-bases"),
    ("enable-ipra", "callee-clobbers"),
    ("enable-shrink-wrap", "shrink-wrap"),
];

/// Switches that choose among LLVM's own algorithms and checks, or that only give leave to optimise.
const IDLE_SWITCHES: &str = "addrsig asm-verbose disable-verify fast-isel global-isel no-integrated-as \
    enable-misched enable-no-infs-fp-math enable-no-nans-fp-math enable-no-signed-zeros-fp-math \
    enable-no-trapping-fp-math enable-unsafe-fp-math opaque-pointers verify-regalloc";

/// Flags with the values that say what is done anyway.
const IDLE_VALUES: [(&str, &[&str]); 9] = [
    ("fp-contract", &["on", "fast"]),
    ("thread-model", &["posix", "single"]),
    ("exception-model", &["default"]),
    ("regalloc", &["default", "greedy", "basic", "fast"]),
    ("debugger-tune", &["gdb", "lldb"]),
    ("emulated-tls", &["false", "0"]),
    ("trap-unreachable", &["false", "0"]),
    ("use-ctors", &["false", "0"]),
    ("unique-section-names", &["true", "1"]),
];

/// As all of llc's switches, it may have a value: `-name=false`.
pub fn switch(name: &'static str, help: &'static str) -> Arg {
    let flag = Arg::new(name).long(name).help(help).value_name("BOOL").hide_possible_values(true);
    flag.num_args(0..=1).require_equals(true).default_missing_value("true").value_parser(BoolishValueParser::new())
}

pub fn is_on(matches: &ArgMatches, switch: &str) -> bool {
    matches.try_get_one(switch).is_ok_and(|value| value == Some(&true))
}

pub fn arguments() -> Vec<Arg> {
    let value = |name: &'static str, what, help: &'static str| Arg::new(name).long(name).value_name(what).help(help);
    let mut all = vec![
        value("march", "NAME", "Replace the triple's architecture"),
        value("mtune", "CPU", "Order the code for this core, in functions that do not say"),
        value("code-model", "MODEL", "Replace the module's code model").value_parser(CODE_MODELS),
        value("float-abi", "ABI", "Where floats are passed").value_parser(["default", "soft", "hard"]),
        value("frame-pointer", "WHERE", "For functions that do not say").value_parser(["all", "non-leaf", "none"]),
        value("trap-func", "NAME", "Call this function in place of a trap"),
        switch("disable-tail-calls", "Make no tail calls"),
        switch("stackrealign", "Align the stack on entry to each function"),
        value("enable-machine-outliner", "WHEN", "`never` is -disable-pass=outline")
            .num_args(0..=1)
            .require_equals(true)
            .value_parser(["always", "never", "target-default"]),
        Arg::new("language").short('x').value_parser(["ir"]).hide(true),
    ];
    let switches = PASS_SWITCHES.iter().map(|entry| entry.0).chain(IDLE_SWITCHES.split(' '));
    all.extend(switches.map(|name| switch(name, "").hide(true)));
    all.extend(IDLE_VALUES.map(|(name, values)| {
        let flag = value(name, "VALUE", "").value_parser(values.to_vec()).hide(true);
        let is_switch = values.contains(&"0") || values.contains(&"1");
        if is_switch { flag.num_args(0..=1).require_equals(true).default_missing_value("true") } else { flag }
    }));
    all
}

pub fn apply(matches: &ArgMatches, options: &mut Options) {
    let text = |name| matches.try_get_one::<String>(name).ok().flatten().cloned();
    (options.architecture, options.code_model) = (text("march"), text("code-model"));
    options.hard_float = text("float-abi").filter(|abi| abi != "default").map(|abi| abi == "hard");
    options.attributes.extend(ATTRIBUTES.iter().filter_map(|&(flag, key)| Some((key.into(), text(flag)?))));
    let switched = SWITCHED_ATTRIBUTES.iter().filter(|name| is_on(matches, name));
    options.attributes.extend(switched.map(|&key| (key.into(), "true".into())));
    let is_off = |name| matches.try_get_one(name).is_ok_and(|value| value == Some(&false));
    let disabled = &mut options.controls.disabled;
    disabled.extend(PASS_SWITCHES.iter().filter(|entry| is_off(entry.0)).map(|entry| entry.1.into()));
    disabled.extend(text("enable-machine-outliner").filter(|when| when == "never").map(|_| "outline".into()));
}
