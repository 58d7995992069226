//! Checks that a description is complete: it has an instruction for each role, and the real compiler gets through
//! every operation at every type on every CPU. So a gap is the author's error, and never a user's.

use crate::finding::Finding;
use crate::probes::{self, Probe};
use std::collections::BTreeSet;
use tdl_language::Site;
use tdl_tables::{Features, InstructionId, Op, OperandKind, Role, Subtarget, Target, Type};

/// A module to compile.
pub struct Job<'a> {
    pub target: &'static Target,
    pub cpu: Option<&'a str>,
    /// One to turn on, beyond the CPU's.
    pub feature: Option<&'a str>,
    pub module: String,
    /// Whether to write assembly, rather than an object.
    pub as_text: bool,
}

#[derive(Clone)]
pub struct Failure {
    /// The first function that failed, if the failure is one function's.
    pub function: Option<String>,
    pub message: String,
}

/// Compiles each job, perhaps in parallel. The backend depends on the tables and not on the language, so the caller
/// brings the two together.
pub type Compiler<'a> = dyn Fn(&[Job]) -> Vec<Option<Failure>> + 'a;

/// The attributes of each goal, and of no optimisation.
const GOALS: [(&str, &str); 4] = [
    ("", ""),
    ("minsize optsize", " for `minsize`"),
    ("optsize", " for `optsize`"),
    ("noinline optnone", " without optimisation"),
];
/// Encoding finds more faults than printing, so only the runs for this goal print.
const TEXT_GOAL: usize = 2;
/// After a failure, the probes that are left go on in modules of this many.
const BATCH: usize = 16;
const MOST_GAPS: usize = 25;

#[derive(Clone, Copy)]
struct Variant {
    subtarget: Subtarget,
    cpu: Option<&'static str>,
    feature: Option<&'static str>,
}

impl Variant {
    fn name(&self) -> String {
        let feature = self.feature.map(|feature| format!(" with `+{feature}`")).unwrap_or_default();
        format!("`{}`{feature}", self.cpu.unwrap_or(self.subtarget.target.name))
    }
}

pub fn check(target: &'static Target, compiler: Option<&Compiler>, findings: &mut Vec<Finding>) {
    let (variants, before) = (variants(target), findings.len());
    let mut lacking = BTreeSet::new();
    for variant in &variants {
        for (role, sketch) in missing_roles(variant.subtarget) {
            if lacking.insert(role.clone()) {
                let message = format!("no instruction can {role} on {}", variant.name());
                findings.push(Finding::error(Site::TARGET, message).help(format!("add one like this:\n{sketch}")));
            }
        }
    }
    // Without a role, most probes would fail for that one reason.
    if let Some(compiler) = compiler.filter(|_| findings.len() == before) {
        compile_probes(target, &variants, compiler, findings);
    }
}

/// Each CPU that differs in what it has, and the richest with each feature that it lacks.
fn variants(target: &'static Target) -> Vec<Variant> {
    let forms = target.instructions.iter().flat_map(|each| each.forms).map(|form| form.requires);
    let classes =
        target.classes.iter().flat_map(|class| class.orders.iter().map(|order| order.requires).chain([class.requires]));
    let conditions = forms
        .chain(classes)
        .chain(target.rules.iter().map(|rule| rule.requires))
        .chain(target.lowerings.iter().map(|lowering| lowering.requires))
        .chain(target.conventions.iter().map(|convention| convention.requires));
    let relevant = conditions.fold(0, |all, requires| all | requires.all.0 | requires.none.0);
    let variant = |cpu, feature, features| Variant { subtarget: Subtarget { target, cpu: "", features }, cpu, feature };
    let mut all: Vec<_> = target.cpus.iter().map(|cpu| variant(Some(cpu.name), None, cpu.features)).collect();
    let richest = all.iter().copied().rev().max_by_key(|each| (each.subtarget.features.0 & relevant).count_ones());
    let richest = richest.unwrap_or(variant(None, None, Features(0)));
    all.push(richest);
    let features = target.features.iter().enumerate().filter(|(index, _)| relevant >> index & 1 != 0);
    all.extend(features.map(|(index, feature)| {
        variant(richest.cpu, Some(feature.name), target.implied(Features(richest.subtarget.features.0 | 1 << index)))
    }));
    // A description refuses a feature by excluding it from every convention.
    let refused = target.conventions.iter().map(|convention| convention.requires.none.0).reduce(|all, none| all & none);
    all.retain(|each| each.feature.is_none() || each.subtarget.features.0 & refused.unwrap_or(0) == 0);
    let mut seen = BTreeSet::new();
    all.retain(|each| seen.insert(each.subtarget.features.0 & relevant));
    all
}

/// What the backend needs for itself and cannot find, each with a sketch.
fn missing_roles(subtarget: Subtarget) -> Vec<(String, String)> {
    let target = subtarget.target;
    let Some(class) = subtarget.class_for(target.word()) else { return Vec::new() };
    let (class, bits, stack) = (target[class].name, target.word_bits, target[target.frame.stack_pointer].name);
    let (call, back) = match target.frame.link_register.map(|link| target[link].name) {
        Some(link) => (format!("{link} = next; jump target;"), format!("jump {link};")),
        None => (
            format!("mem{bits}[{stack} - {0}] = next; {stack} = {stack} - {0}; jump target;", bits / 8),
            format!("jump mem{bits}[{stack}]; {stack} = {stack} + {};", bits / 8),
        ),
    };
    let ids = (0..=u16::MAX).map(InstructionId).zip(target.instructions);
    let available: Vec<_> = ids.filter(|(id, _)| subtarget.has(*id)).map(|each| each.1).collect();
    let mut missing = Vec::new();
    let mut need = |role: &str, fits: &dyn Fn(Role) -> bool, name: &str, operands: String, meaning: String| {
        let is_word =
            |kind| !matches!(kind, OperandKind::Input(id) | OperandKind::Output(id) if target[id].ty != target.word());
        if !available.iter().any(|each| fits(each.role) && each.operands.iter().all(|operand| is_word(operand.kind))) {
            let sketch =
                format!("def {name} : Instruction<{operands}> {{ meaning {{ {meaning} }} form \"...\" = ...; }}");
            missing.push((role.to_owned(), sketch));
        }
    };
    let accesses = |store: bool| move |role| matches!(role, Role::Access(access) if access.store == store && access.bytes == bits / 8);
    let adds = |role| matches!(role, Role::AddImmediate { .. });
    let (pair, offset) = (format!("out {class} d, {class} n"), format!("{class} base, SImm<8> offset"));

    need(
        "jump to a label",
        &|role| matches!(role, Role::Jump { .. }),
        "Jump",
        "Label<Far> target".into(),
        "jump target;".into(),
    );
    need(
        "call a function",
        &|role| matches!(role, Role::Call { .. }),
        "Call",
        "Callee<Far> target".into(),
        call.clone(),
    );
    let indirect = |role| matches!(role, Role::CallIndirect { .. });
    need("call through a register", &indirect, "CallIndirect", format!("{class} target"), call);
    need("return", &|role| role == Role::Return, "Return", String::new(), back);
    let copies = |role| adds(role) || matches!(role, Role::Copy { .. });
    need("copy a register", &copies, "Copy", pair.clone(), "d = n;".into());
    need("move the stack pointer", &adds, "AddImm", format!("{pair}, SImm<8> imm"), "d = n + imm;".into());
    let memory = format!("mem{bits}[base + offset]");
    need("spill a register", &accesses(true), "Store", format!("{class} t, {offset}"), format!("{memory} = t;"));
    need("reload a register", &accesses(false), "Load", format!("out {class} t, {offset}"), format!("t = {memory};"));
    missing
}

/// Some of the probes, for one variant and goal.
#[derive(Clone)]
struct Batch {
    variant: Variant,
    goal: usize,
    probes: Vec<usize>,
}

struct Gap {
    batch: Batch,
    message: String,
}

fn compile_probes(target: &'static Target, variants: &[Variant], compiler: &Compiler, findings: &mut Vec<Finding>) {
    let probes = probes::all(target);
    // Each CPU's own features are tried under both ends of the goals; the first stands for the others in the rest.
    let goals = |index: usize, variant: &Variant| match (index, variant.feature) {
        (0, _) => GOALS.len(),
        (_, None) => 2,
        (_, Some(_)) => 1,
    };
    let runs = variants.iter().enumerate().flat_map(|(index, each)| (0..goals(index, each)).map(|goal| (*each, goal)));
    let runs: Vec<_> = runs.collect();
    let mut gaps: Vec<Gap> = Vec::new();
    // What fails for the first would fail for most, so it is found once and then left out.
    for runs in [&runs[..1], &runs[1..]] {
        let failed: BTreeSet<usize> = gaps.iter().flat_map(|gap| &gap.batch.probes).copied().collect();
        let left: Vec<_> = (0..probes.len()).filter(|index| !failed.contains(index)).collect();
        let batches = runs.iter().map(|&(variant, goal)| Batch { variant, goal, probes: left.clone() });
        find_gaps(batches.collect(), &probes, compiler, &mut gaps);
    }
    gaps.iter_mut().for_each(|gap| gap.batch.probes.sort_unstable());
    gaps.sort_by_key(|gap| gap.batch.probes[0]);
    findings.extend(gaps.iter().take(MOST_GAPS).map(|gap| finding(target, gap, &probes)));
}

fn find_gaps(mut batches: Vec<Batch>, probes: &[Probe], compiler: &Compiler, gaps: &mut Vec<Gap>) {
    let mut failed = BTreeSet::new();
    while !batches.is_empty() {
        let jobs = batches.iter().map(|Batch { variant, goal, probes: chosen }| {
            let chosen: Vec<_> = chosen.iter().map(|&index| (index, &probes[index])).collect();
            let module = probes::module(&chosen, GOALS[*goal].0);
            Job {
                target: variant.subtarget.target,
                cpu: variant.cpu,
                feature: variant.feature,
                module,
                as_text: *goal == TEXT_GOAL,
            }
        });
        let outcomes = compiler(&jobs.collect::<Vec<_>>());
        for (batch, failure) in std::mem::take(&mut batches).into_iter().zip(outcomes) {
            let Some(Failure { function, message }) = failure else { continue };
            let named = function.and_then(|name| batch.probes.iter().position(|index| name == format!("p{index}")));
            let culprit = named.or((batch.probes.len() == 1).then_some(0));
            if let Some(probe) = culprit.map(|place| batch.probes[place]).filter(|&probe| failed.insert(probe)) {
                match gaps.iter_mut().find(|gap| gap.message == message) {
                    Some(gap) => gap.batch.probes.push(probe),
                    None => gaps.push(Gap { batch: Batch { probes: vec![probe], ..batch }, message }),
                }
            }
            // Those before the culprit have passed. Without one, halving finds it.
            let rest = &batch.probes[culprit.map_or(0, |place| place + 1)..];
            let size = if culprit.is_some() { BATCH } else { rest.len().div_ceil(2) };
            batches.extend(rest.chunks(size.max(1)).map(|part| Batch { probes: part.to_vec(), ..batch }));
        }
        batches.iter_mut().for_each(|batch| batch.probes.retain(|probe| !failed.contains(probe)));
        batches.retain(|batch| !batch.probes.is_empty());
    }
}

fn finding(target: &Target, gap: &Gap, probes: &[Probe]) -> Finding {
    let Batch { variant, goal, probes: failed } = &gap.batch;
    let reason = gap.message.lines().next().unwrap_or_default();
    let message = format!("nothing covers {} on {}{}", probes[failed[0]].what, variant.name(), GOALS[*goal].1);
    let mut help = reason.to_owned();
    match failed[1..] {
        [] => {}
        [other] => help += &format!("\nthat also stops {}", probes[other].what),
        [other, ..] => help += &format!("\nthat also stops {} and {} more", probes[other].what, failed.len() - 2),
    }
    help.extend(sketch(target, reason, &probes[failed[0]].what).map(|sketch| format!("\nadd one of these:\n{sketch}")));
    let is_warning = failed.iter().all(|&index| probes[index].is_optional);
    Finding { is_warning, is_for_owner: is_warning, ..Finding::error(Site::TARGET, message) }.help(help)
}

/// What would cover the operation and type that the compiler's message names, or else the probe's constant.
fn sketch(target: &Target, reason: &str, probe: &str) -> Option<String> {
    let is_mark = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let types = |text: &str| -> Vec<Type> {
        let named = text.split(is_mark).filter_map(|word| {
            let bits = word.strip_prefix(['i', 'f'])?.parse().ok().filter(|&bits| bits != 0)?;
            Some(Type::scalar(bits, word.starts_with('f')))
        });
        named.collect()
    };
    // An operation is quoted or applied, which tells it from a word of the sentence.
    let before_marks = reason.split_inclusive(is_mark).filter_map(|word| word.strip_suffix(['`', '(']));
    let Some(op) = before_marks.filter_map(|word| Op::ALL.iter().copied().find(|op| op.name() == word)).next() else {
        let ty = types(probe).first().copied().unwrap_or(target.word());
        let patterns = [("the constant", format!("const {ty} c> c")), ("the address", "Symbol s> s".into())];
        let (_, pattern) = patterns.into_iter().find(|(start, _)| probe.starts_with(start))?;
        return Some(format!("  rule<{pattern} => Second(First(...), ...);"));
    };
    let types = types(reason);
    let (ty, result) = (types.first().copied().unwrap_or(target.word()), types.last().copied());
    let stated = result.filter(|&result| op.is_load() || result != ty && op.operand_count() == 1);
    let callee = format!("{}{}", op.name(), stated.map(|result| format!("<{result}>")).unwrap_or_default());
    let names = &["a", "b", "c", "d"][..op.operand_count()];
    let variables = names.iter().map(|name| format!("{ty} {name}")).collect::<Vec<_>>().join(", ");
    let (call, names) = (format!("{callee}({})", names.join(", ")), names.join(", "));
    let mut lines = format!("  rule<{variables}> {call} => SomeInstruction({names});");
    if op.is_comparison() {
        lines += &format!("\n  rule<{variables}> branch({call}) => SomeBranch({names}, target);");
    }
    if !op.is_load() && !op.is_store() && op != Op::Branch {
        lines += &format!("\n  rewrite<{variables}> {call} => ...;");
        let operand = if names.is_empty() { String::new() } else { ty.to_string() };
        lines += &format!("\n  libcall {callee}({operand}) => \"some_function\";");
    }
    Some(lines)
}
