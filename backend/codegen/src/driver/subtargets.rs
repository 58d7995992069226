//! Chooses the target by its triple, and each function's CPU, features and goal.
//!
//! Flags and attributes combine as they do in llc. A feature string can be kilobytes long and is the same for nearly
//! all functions, so each distinct one is parsed once.
//!
//! No front end knows a new CPU, so its IR is made for a *stand-in*: some other triple with the same data layout.
//! What such a module says of CPUs, features and ABIs is about the stand-in, and a name that the description happens
//! to share would mean something else there.

use rustc_hash::FxHashMap;
use tdl_tables::{Cpu, Features, Goal, Subtarget, Target};
use tdlc_ir::{DataLayout, FunctionAttributes, FunctionFlags, Module};

use super::Options;

/// The feature that the attribute `use-soft-float` turns on, in a description that has it.
const SOFT_FLOAT: &str = "soft-float";

/// By the value of the module flag `Code Model`. Each turns on the feature `code-model-NAME`, if there is one.
const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];

/// The target that serves a triple, with the triple's default CPU and its own features. Without a triple, a lone
/// target serves with its first CPU.
pub fn for_triple(targets: &[&'static Target], triple: Option<&str>) -> Result<Subtarget, String> {
    let Some(triple) = triple.filter(|triple| !triple.is_empty()) else {
        return match targets {
            &[target] => {
                let cpu = target.triples.iter().find_map(|entry| entry.cpu);
                let cpu = cpu.or(target.cpus.first().map(|cpu| cpu.name)).unwrap_or("generic");
                Ok(Subtarget { target, cpu, features: Features::default() })
            }
            _ => Err(format!("the input has no `target triple`; give one with -mtriple ({})", served(targets))),
        };
    };
    let spelling = triple.to_ascii_lowercase();
    let found = targets
        .iter()
        .find_map(|&target| target.for_triple(&spelling).map(|(cpu, features)| Subtarget { target, cpu, features }));
    found.ok_or_else(|| {
        format!(
            "no target serves the triple `{triple}`; make the IR for one that is served ({}), \
             or describe the target and pass --target-file",
            served(targets)
        )
    })
}

/// The subtarget that options alone choose, as for a function without attributes. A CPU that only one of `targets`
/// has needs no triple.
pub fn subtarget_for(
    targets: &[&'static Target],
    options: &Options,
    warn: &mut dyn FnMut(String),
) -> Result<Subtarget, String> {
    let has_cpu = |target: &&'static Target| options.cpu.as_deref().is_some_and(|cpu| find_cpu(target, cpu).is_some());
    let with_cpu: Vec<_> = targets.iter().copied().filter(has_cpu).collect();
    let candidates = if options.triple.is_none() && with_cpu.len() == 1 { &with_cpu } else { targets };
    if options.triple.is_none() && candidates.len() > 1 {
        return Err(format!("name the target with -mtriple ({}) or --target-file", served(targets)));
    }
    let base = for_triple(candidates, options.triple.as_deref())?;
    Ok(Subtargets::with_abi(base, None, false, options, warn)?.resolve([None; 3]))
}

/// Whether the module was made for a triple that stands in for the one target given.
pub fn is_stand_in(targets: &[&'static Target], module_triple: Option<&str>) -> bool {
    targets.len() == 1 && for_triple(targets, module_triple).is_err()
}

/// Nothing but the data layout says that a stand-in is a fit one, so all that places data must agree.
pub fn check_stand_in(target: &Target, module: &Module, triple: &str) -> Result<(), String> {
    let differences = module.types.layout().differences(&DataLayout::parse(target.data_layout)?);
    if differences.is_empty() {
        return Ok(());
    }
    let list = differences.iter().map(|(what, theirs, ours)| format!("{what} is {theirs}, not {ours}"));
    Err(format!(
        "the data layout of `{triple}` disagrees with that of `{}`: {}; make the IR for a triple whose layout is \
         \"{}\", or change the description's `data_layout` to \"{}\"",
        target.name,
        list.collect::<Vec<_>>().join("; "),
        target.data_layout,
        module.data_layout.as_deref().unwrap_or_default(),
    ))
}

fn served(targets: &[&'static Target]) -> String {
    let entries = targets.iter().flat_map(|target| target.triples).filter(|entry| entry.cpu.is_some());
    entries.map(|entry| entry.pattern.trim_end_matches("-*")).collect::<Vec<_>>().join(", ")
}

/// The front end has fixed sizes and offsets by the module's layout, so that stays in force. But it must agree with
/// the target on what the hardware decides.
pub fn check_layout(target: &Target, layout: &DataLayout) -> Result<(), String> {
    if (layout.pointer_bits, layout.big_endian) == (target.word_bits.into(), target.big_endian) {
        return Ok(());
    }
    let order = |big| if big { "big" } else { "little" };
    Err(format!(
        "the data layout is {}-endian with {}-bit pointers, but `{}` is {}-endian with {}-bit pointers; \
         make the IR for this target",
        order(layout.big_endian),
        layout.pointer_bits,
        target.name,
        order(target.big_endian),
        target.word_bits,
    ))
}

pub fn goal(attributes: &FunctionAttributes) -> Goal {
    if attributes.flags.contains(FunctionFlags::MINSIZE) {
        Goal::MinSize
    } else if attributes.flags.contains(FunctionFlags::OPTSIZE) {
        Goal::Size
    } else {
        Goal::Speed
    }
}

/// Gives the subtarget for a function's attributes.
pub struct Subtargets<'a> {
    /// The default CPU, and only the features that the triple and the ABI add to it.
    base: Subtarget,
    overrides: &'a [String],
    stand_in: bool,
    /// By the address of a shared list of attributes, which saves even hashing the text.
    by_list: FxHashMap<*const (String, String), Subtarget>,
    by_text: FxHashMap<[Option<&'a str>; 3], Subtarget>,
}

impl<'a> Subtargets<'a> {
    /// `base` is what [`for_triple`] gave.
    pub fn new(
        mut base: Subtarget,
        module: &Module,
        stand_in: bool,
        options: &'a Options,
        warn: &mut dyn FnMut(String),
    ) -> Result<Subtargets<'a>, String> {
        let model = module.flag("Code Model").filter(|_| !stand_in).and_then(|flag| flag.integer());
        if let Some(name) = model.and_then(|number| CODE_MODELS.get(number as usize)) {
            base.features = apply(base.target, base.features, &format!("code-model-{name}")).unwrap_or(base.features);
        }
        let flag =
            module.flag("target-abi").filter(|_| !stand_in).and_then(|flag| flag.string()).map(String::from_utf8_lossy);
        Subtargets::with_abi(base, flag.as_deref(), stand_in, options, warn)
    }

    fn with_abi(
        mut base: Subtarget,
        flag: Option<&str>,
        stand_in: bool,
        options: &'a Options,
        warn: &mut dyn FnMut(String),
    ) -> Result<Subtargets<'a>, String> {
        let target = base.target;
        if let Some(name) = options.cpu.as_deref().filter(|&name| name != "generic") {
            let known = || target.cpus.iter().map(|cpu| cpu.name).collect::<Vec<_>>().join(", ");
            let missing = || format!("`{}` has no CPU `{name}`; it has {}", target.name, known());
            base.cpu = find_cpu(target, name).ok_or_else(missing)?.name;
        }
        // A description that lists no ABIs has only one.
        if let Some(name) = options.abi.as_deref().or(flag).filter(|_| !target.abis.is_empty()) {
            let known = || target.abis.iter().map(|abi| abi.0).collect::<Vec<_>>().join(", ");
            let missing = || format!("`{}` has no ABI `{name}`; it has {}", target.name, known());
            base.features.0 |= target.abis.iter().find(|abi| abi.0 == name).ok_or_else(missing)?.1.0;
        }
        for change in options.features.iter().filter(|change| apply(target, base.features, change).is_none()) {
            warn(format!(
                "`{}` has no feature `{}`; it is ignored",
                target.name,
                change.trim_start_matches(['+', '-'])
            ));
        }
        Ok(Subtargets {
            base,
            overrides: &options.features,
            stand_in,
            by_list: FxHashMap::default(),
            by_text: FxHashMap::default(),
        })
    }

    /// For a module that defines no function.
    pub fn of_declarations(&mut self, module: &'a Module) -> Subtarget {
        let mut all = module.globals.iter().filter_map(|global| Some(&global.function()?.attributes));
        match all.find(|attributes| attributes.string("target-features").is_some()) {
            Some(attributes) => self.of(attributes),
            None => self.resolve([None; 3]),
        }
    }

    pub fn of(&mut self, attributes: &'a FunctionAttributes) -> Subtarget {
        let list = attributes.strings().as_ptr();
        if let Some(&known) = self.by_list.get(&list) {
            return known;
        }
        let text = ["target-cpu", "target-features", "use-soft-float"].map(|key| attributes.string(key));
        let text = if self.stand_in { [None; 3] } else { text };
        let subtarget = self.by_text.get(&text).copied().unwrap_or_else(|| self.resolve(text));
        self.by_text.insert(text, subtarget);
        self.by_list.insert(list, subtarget);
        subtarget
    }

    /// A front end names far more CPUs and features than a description needs, so unknown ones are passed over.
    fn resolve(&self, [cpu, changes, soft_float]: [Option<&str>; 3]) -> Subtarget {
        let target = self.base.target;
        let cpu = cpu.and_then(|name| find_cpu(target, name)).or_else(|| find_cpu(target, self.base.cpu));
        let start = Features(self.base.features.0 | cpu.map_or(0, |cpu| cpu.features.0));
        let changes = changes.into_iter().flat_map(|list| list.split(','));
        let changes = changes.chain((soft_float == Some("true")).then_some(SOFT_FLOAT));
        let changes = changes.chain(self.overrides.iter().map(String::as_str));
        let features = changes.fold(start, |features, change| apply(target, features, change).unwrap_or(features));
        Subtarget { target, cpu: cpu.map_or(self.base.cpu, |cpu| cpu.name), features }
    }
}

fn find_cpu(target: &'static Target, name: &str) -> Option<&'static Cpu> {
    target.cpus.iter().find(|cpu| cpu.name == name)
}

fn apply(target: &Target, features: Features, change: &str) -> Option<Features> {
    match change.strip_prefix('-') {
        Some(name) => target.with_feature(features, name, false),
        None => target.with_feature(features, change.strip_prefix('+').unwrap_or(change), true),
    }
}
