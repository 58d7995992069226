//! Chooses the target by its triple, and each function's CPU, features and goal.
//!
//! Flags and attributes combine as they do in llc. A feature string can be kilobytes long and is the same for nearly
//! all functions, so each distinct one is parsed once.
//!
//! No front end knows a new CPU, so its IR is made for a *stand-in*: some other triple with the same data layout.
//! What such a module says of CPUs, features and ABIs is about the stand-in, and a name that the description happens
//! to share would mean something else there.

use rustc_hash::FxHashMap;
use tdl_tables::{Cpu, Features, Goal, Subtarget, Target, Type, VaList};
use tdlc_ir::{DataLayout, FunctionAttributes, FunctionFlags, Global, Intrinsic, Module};

use super::Options;
use super::judge::{Doubt, Judge};
use crate::data::position::RelocationModel;

/// The feature that the attribute `use-soft-float` turns on, in a description that has it.
const SOFT_FLOAT: &str = "soft-float";

/// `-float-abi=soft` turns this feature off. `-float-abi=hard` makes it the last part of the triple instead, since
/// what else it takes depends on the rest.
const HARD_FLOAT: &str = "hard-float";

/// On, in a description that has it, for a function that names its CPU or features and does not ask for soft floats.
const FLOAT_UNIT_EXPECTED: &str = "float-unit-expected";

/// Parts of a triple that ask for another object format than ELF, and with it another ABI.
const OTHER_FORMATS: [&str; 7] = ["apple", "darwin", "macho", "windows", "uefi", "coff", "goff"];

/// By the value of the module flag `Code Model`. Each stands for the feature `code-model-NAME`.
pub const CODE_MODELS: [&str; 5] = ["tiny", "small", "kernel", "medium", "large"];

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
        .filter(|_| !spelling.split('-').any(|part| OTHER_FORMATS.iter().any(|other| part.starts_with(other))))
        .find_map(|&target| target.for_triple(&spelling).map(|(cpu, features)| Subtarget { target, cpu, features }));
    found.ok_or_else(|| {
        format!(
            "no target serves the triple `{triple}`; make the IR for one that is served ({}), \
             or describe the target and pass --target-file",
            served(targets)
        )
    })
}

/// The triple that is in force: the options', or else the module's, with the architecture that the options name.
pub fn triple(targets: &[&'static Target], options: &Options, text: &[u8]) -> Result<Option<String>, String> {
    let triple = options.triple.clone().or_else(|| tdlc_ir::target_triple(text));
    let Some(name) = options.architecture.as_deref() else { return Ok(triple) };
    if triple.as_ref().is_some_and(|triple| triple.starts_with(name)) {
        return Ok(triple);
    }
    let mut patterns = targets.iter().flat_map(|target| target.triples.iter().map(move |entry| (target, entry)));
    let found = patterns.find(|(target, it)| it.cpu.is_some() && (target.name == name || it.pattern.starts_with(name)));
    let (_, entry) = found.ok_or_else(|| format!("no target has the architecture `{name}` ({})", served(targets)))?;
    let rest = triple.as_deref().and_then(|triple| triple.find('-').map(|at| &triple[at..])).unwrap_or_default();
    Ok(Some(format!("{}{rest}", entry.pattern.split(['-', '*']).next().unwrap_or(name))))
}

/// What [`for_triple`] gives, under the float ABI that the options ask for.
pub fn base(targets: &[&'static Target], triple: Option<&str>, options: &Options) -> Result<Subtarget, String> {
    let mut base = for_triple(targets, triple)?;
    if let Some(is_hard) = options.hard_float {
        let hard = triple.filter(|_| is_hard).and_then(|it| base.target.for_triple(&format!("{it}-{HARD_FLOAT}")));
        base.features.0 |= hard.map_or(0, |(_, features)| features.0);
        base.features = base.target.with_feature(base.features, HARD_FLOAT, is_hard).unwrap_or(base.features);
    }
    Ok(base)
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
    let base = base(candidates, options.triple.as_deref(), options)?;
    let subtargets = Subtargets::with_flags(base, None, None, false, options)?;
    let subtarget = subtargets.resolve(Stated::default());
    subtargets.check(Stated::default(), &Judge::new(subtarget, options), warn).map(|()| subtarget)
}

/// Whether the module was made for a triple that stands in for the one target given.
pub fn is_stand_in(targets: &[&'static Target], module_triple: Option<&str>) -> bool {
    targets.len() == 1 && for_triple(targets, module_triple).is_err()
}

/// A front end walks a `va_list` by itself, and so must have the idea of it that the convention has.
pub fn check_stand_in_list(subtarget: Subtarget, module: &Module) -> Result<(), String> {
    let starts_list = |global: &Global| global.function().is_some_and(|it| it.intrinsic == Some(Intrinsic::VaStart));
    let Some(convention) = subtarget.convention().filter(|_| module.globals.iter().any(starts_list)) else {
        return Ok(());
    };
    let convention = convention.variadic.map_or(convention, |id| &subtarget.target.conventions[id.index()]);
    let ours = if let VaList::Fields(fields) = convention.va_list { fields.len() as u64 } else { 1 };
    let list = ["struct.__va_list", "struct.__va_list_tag"].iter().find_map(|name| module.find_type(name.as_bytes()));
    match list.map_or(1, |ty| module.types.member_count(ty)) {
        theirs if theirs == ours => Ok(()),
        theirs => Err(format!(
            "the stand-in's `va_list` has {theirs} field(s), but that of `{}` has {ours}; make the IR for another triple",
            subtarget.target.name
        )),
    }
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

pub fn goal(attributes: &FunctionAttributes, usual: Goal) -> Goal {
    if attributes.flags.contains(FunctionFlags::MINSIZE) {
        Goal::MinSize
    } else if attributes.flags.contains(FunctionFlags::OPTSIZE) {
        Goal::Size
    } else {
        usual
    }
}

/// What a function's attributes say of its processor.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stated<'a> {
    cpu: Option<&'a str>,
    features: Option<&'a str>,
    soft_float: bool,
}

/// Gives the subtarget for a function's attributes.
pub struct Subtargets<'a> {
    /// The default CPU, and only the features that the triple and the ABI add to it.
    base: Subtarget,
    options: &'a Options,
    /// The ABI, if one was named, and the features that it needs.
    abi: Option<(&'static str, Features)>,
    /// As a change of features.
    code_model: Option<String>,
    stand_in: bool,
    /// By the address of a shared list of attributes, which saves even hashing the text.
    by_list: FxHashMap<*const (String, String), Subtarget>,
    by_text: FxHashMap<Stated<'a>, Subtarget>,
}

impl<'a> Subtargets<'a> {
    /// `base` is what [`base`] gave.
    pub fn new(
        base: Subtarget,
        module: &Module,
        stand_in: bool,
        options: &'a Options,
    ) -> Result<Subtargets<'a>, String> {
        let relocation_model = RelocationModel::of(options.relocation_model, module);
        let features = match base.target.with_feature(base.features, &relocation_model.feature(), true) {
            Some(features) => features,
            // Such code is checked afterwards, and a target may need nothing for it.
            None if matches!(relocation_model, RelocationModel::Static | RelocationModel::Pic) => base.features,
            None => {
                return Err(format!("`{}` has no relocation model `{}`", base.target.name, relocation_model.name()));
            }
        };
        let base = Subtarget { features, ..base };
        let flag = |key| module.flag(key).filter(|_| !stand_in);
        let model = flag("Code Model").and_then(|flag| flag.integer());
        let model = model.map(|number| CODE_MODELS.get(number as usize).copied().unwrap_or("unknown"));
        let abi = flag("target-abi").and_then(|flag| flag.string()).map(String::from_utf8_lossy);
        Subtargets::with_flags(base, abi.as_deref(), model, stand_in, options)
    }

    fn with_flags(
        mut base: Subtarget,
        abi: Option<&str>,
        code_model: Option<&str>,
        stand_in: bool,
        options: &'a Options,
    ) -> Result<Subtargets<'a>, String> {
        let target = base.target;
        // A description that lists no ABIs has only one.
        let abi = options.abi.as_deref().or(abi).filter(|_| !target.abis.is_empty()).map(|name| {
            let known = || target.abis.iter().map(|abi| abi.0).collect::<Vec<_>>().join(", ");
            let missing = || format!("`{}` has no ABI `{name}`; it has {}", target.name, known());
            target.abis.iter().copied().find(|abi| abi.0 == name).ok_or_else(missing)
        });
        let abi = abi.transpose()?;
        base.features.0 |= abi.map_or(0, |abi| abi.1.0);
        let code_model = options.code_model.as_deref().or(code_model).map(|name| format!("+code-model-{name}"));
        let (by_list, by_text) = Default::default();
        let mut subtargets = Subtargets { base, options, abi, code_model, stand_in, by_list, by_text };
        if let Some(name) = options.cpu.as_deref().filter(|&name| name != "generic") {
            match find_cpu(target, name) {
                Some(cpu) => subtargets.base.cpu = cpu.name,
                None => Judge::new(subtargets.resolve(Stated::default()), options).cpu(name).map_err(|_| {
                    let known = target.cpus.iter().map(|cpu| cpu.name).collect::<Vec<_>>().join(", ");
                    format!("`{}` has no CPU `{name}`; it has {known}", target.name)
                })?,
            }
        }
        Ok(subtargets)
    }

    pub fn is_stand_in(&self) -> bool {
        self.stand_in
    }

    /// For a module that defines no function.
    pub fn of_declarations(&mut self, module: &'a Module) -> Subtarget {
        let mut all = module.globals.iter().filter_map(|global| Some(&global.function()?.attributes));
        match all.find(|attributes| attributes.string("target-features").is_some()) {
            Some(attributes) => self.of(attributes),
            None => self.resolve(Stated::default()),
        }
    }

    pub fn of(&mut self, attributes: &'a FunctionAttributes) -> Subtarget {
        let list = attributes.strings().as_ptr();
        if let Some(&known) = self.by_list.get(&list) {
            return known;
        }
        let stated = self.stated(attributes);
        let subtarget = self.by_text.get(&stated).copied().unwrap_or_else(|| self.resolve(stated));
        self.by_text.insert(stated, subtarget);
        self.by_list.insert(list, subtarget);
        subtarget
    }

    pub fn stated(&self, attributes: &'a FunctionAttributes) -> Stated<'a> {
        let string = |key| attributes.string(key).filter(|text| !self.stand_in && !text.is_empty());
        let soft_float = string("use-soft-float") == Some("true");
        Stated { cpu: string("target-cpu"), features: string("target-features"), soft_float }
    }

    /// Each `+name` and `-name` that applies, in order.
    fn changes(&self, stated: Stated<'a>) -> impl Iterator<Item = &str> + Clone {
        let own = stated.features.into_iter().flat_map(|list| list.split(',')).filter(|change| !change.is_empty());
        self.code_model.as_deref().into_iter().chain(own).chain(self.options.features.iter().map(String::as_str))
    }

    /// The features that are turned on by name and stay so, whether or not the description has them.
    pub fn turned_on(&self, stated: Stated<'a>) -> Vec<&str> {
        let mut names = Vec::new();
        for change in self.changes(stated) {
            match change.strip_prefix('-') {
                Some(off) => names.retain(|name| *name != off),
                None => names.push(change.trim_start_matches('+')),
            }
        }
        names
    }

    fn resolve(&self, stated: Stated<'a>) -> Subtarget {
        let target = self.base.target;
        let cpu = stated.cpu.and_then(|name| find_cpu(target, name)).or_else(|| find_cpu(target, self.base.cpu));
        let start = Features(self.base.features.0 | cpu.map_or(0, |cpu| cpu.features.0));
        let is_soft = stated.soft_float || self.changes(stated).any(|it| it.strip_prefix('+') == Some(SOFT_FLOAT));
        let expects_unit = !is_soft && (stated.cpu.is_some() || stated.features.is_some());
        let floats = stated.soft_float.then_some(SOFT_FLOAT).or(expects_unit.then_some(FLOAT_UNIT_EXPECTED));
        let (flags, attributes) = (self.options.features.iter(), self.changes(stated).count());
        let changes = self.changes(stated).take(attributes - flags.len()).chain(floats).chain(flags.map(|it| &**it));
        let features = changes.fold(start, |features, change| apply(target, features, change).unwrap_or(features));
        Subtarget { target, cpu: cpu.map_or(self.base.cpu, |cpu| cpu.name), features }
    }

    /// Fails unless all that [`Subtargets::of`] passes over is harmless, and the ABI that was asked for can be had.
    pub fn check(&self, stated: Stated<'a>, judge: &Judge, warn: &mut dyn FnMut(String)) -> Result<(), String> {
        let subtarget @ Subtarget { target, features, .. } = self.resolve(stated);
        let lost =
            |needed: Features| (0..).zip(target.features).find(|(bit, _)| (needed.0 & !features.0) >> bit & 1 != 0);
        if let Some((abi, (_, feature))) = self.abi.and_then(|(name, needed)| Some((name, lost(needed)?))) {
            return Err(format!("the ABI `{abi}` needs the feature `{}`, which is turned off", feature.name));
        }
        let has_feature = target.features.iter().any(|feature| feature.name == HARD_FLOAT);
        if self.options.hard_float == Some(true) && !has_feature && subtarget.class_for(Type::float(32)).is_none() {
            return Err(format!("the hard-float ABI needs float registers, which `{}` lacks here", target.name));
        }
        let cpu = stated.cpu.filter(|&name| name != "generic" && find_cpu(target, name).is_none());
        let on = self.turned_on(stated);
        let off = stated.features.into_iter().flat_map(|list| list.split(',')).filter(|change| change.starts_with('-'));
        let mut verdicts = (cpu.iter().map(|name| judge.cpu(name)))
            .chain(on.iter().map(|name| judge.feature(&format!("+{name}"))))
            .chain(off.map(|change| judge.feature(change)));
        verdicts.try_for_each(|verdict| match verdict {
            // A description that lists nothing as harmless gives no way to tell.
            Err(Doubt::Unknown(why)) if target.firmware.harmless.is_none() => {
                warn(why);
                Ok(())
            }
            verdict => verdict.map_err(String::from),
        })
    }
}

/// A description may declare a CPU again that a file which it includes has too.
fn find_cpu(target: &'static Target, name: &str) -> Option<&'static Cpu> {
    target.cpus.iter().rfind(|cpu| cpu.name == name)
}

fn apply(target: &Target, features: Features, change: &str) -> Option<Features> {
    match change.strip_prefix('-') {
        Some(name) => target.with_feature(features, name, false),
        None => target.with_feature(features, change.strip_prefix('+').unwrap_or(change), true),
    }
}
