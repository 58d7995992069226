//! The passes that one function goes through, in order.

use crate::data::Symbols;
use crate::debug::Record;
use crate::debug::unwind;
use crate::error::Result;
use crate::ir::frame::Growth;
use crate::ir::lir::{self, Flow};
use crate::ir::mir;
use crate::ir::physical::Liveness;
use crate::model::Model;
use crate::passes::allocate::allocate;
use crate::passes::combine::{combine, drop_undemanded, extend_at_definitions, fuse};
use crate::passes::emit::emit;
use crate::passes::frame;
use crate::passes::legalise::{expand, legalise};
use crate::passes::loops::LoopPasses;
use crate::passes::outline::Survey;
use crate::passes::select::{self, Surroundings};
use crate::passes::share_calls::share_call_addresses;
use crate::passes::tidy;
use crate::remarks::Remarks;
use regex_lite::Regex;
use std::rc::Rc;
use tdl_tables::RegSet;
use tdlc_ir::{Body, FunctionFlags, GlobalId, InstructionId, Module, Opcode};
use tdlc_machine::{Code, SymbolId};

/// The names that `-print-after` and `-disable-pass` take, and whether each pass is optional.
pub const PASSES: &[(&str, bool)] = &[
    ("legalise", false),
    ("combine", true),
    ("loop-rotate", true),
    ("hoist", true),
    ("loop-reduce", true),
    ("loop-unroll", true),
    ("expand", false),
    ("branches", false),
    ("sink", true),
    ("select", false),
    ("allocate", false),
    ("reuse-values", true),
    ("hoist-moves", true),
    ("share-calls", true),
    ("shrink-wrap", true),
    ("frame", false),
    ("peephole", true),
    ("merge-tails", true),
    ("predicate", true),
];

/// Under `minsize`, a function with a reduced loop is compiled twice. Doing that for larger ones too took a tenth
/// of the time for real libraries, and saved under a thousandth of their size.
const MAX_NODES_COMPILED_TWICE: usize = 160;

/// One function to compile, and all that it is compiled against.
pub struct Job<'a> {
    pub module: &'a Module<'a>,
    pub function: GlobalId,
    pub model: &'a Model,
    pub symbols: &'a Symbols,
    pub controls: &'a Controls,
    /// Units that layout has asked to be able to clobber anywhere.
    pub layout_scratch: RegSet,
    /// Loops keep their counters, because other ones have proved no smaller.
    pub keep_counters: bool,
    /// Whether to make a [`Record`].
    pub described: bool,
    /// The units that a call of this symbol may change, if it is a function already compiled and certain to be the one called.
    pub clobbers_of: &'a (dyn Fn(SymbolId) -> Option<RegSet> + Sync),
}

#[derive(Clone, Debug, Default)]
pub struct Controls {
    pub print_after: Vec<String>,
    pub print_after_all: bool,
    pub disabled: Vec<String>,
    /// Runs the allocator's checker and the verifiers.
    pub verify: bool,
    /// Gathers the reasons for what selection chose.
    pub inquiry: Option<std::sync::Arc<select::Inquiry>>,
    /// The passes that say what they did, and those that say what they left undone.
    pub remarks: Option<Regex>,
    pub remarks_missed: Option<Regex>,
    /// Gathers the time that each pass takes.
    pub timings: Option<std::sync::Arc<crate::Timings>>,
}

pub struct Compiled {
    pub code: Code,
    /// The units that a call of it may change.
    pub clobbers: RegSet,
    pub frame_bytes: u64,
    pub growth: Growth,
    pub record: Option<Box<Record>>,
    /// Whether strength reduction changed a loop.
    pub reduced: bool,
    /// What the outliner needs to know, if it may work on this function.
    pub survey: Option<Survey>,
    /// What the controls asked to have printed.
    pub dumps: String,
}

/// `body` is let go as early as can be.
pub fn compile_function(job: &Job, body: Rc<Body>) -> Result<Compiled> {
    let (model, mut run) = (job.model, Run { job, reduced: false, dumps: String::new(), remarks: Remarks::new(job) });
    let surroundings = Surroundings { model, symbols: job.symbols, clobbers_of: job.clobbers_of };

    run.enter("legalise");
    let mut function = legalise(job.module, job.function, &body, model, job.symbols)?;
    if let Some(header) = job.module[job.function].function() {
        function.frame.entry.unwinds = unwind::wants_table(header.attributes.flags, &body);
        frame::protect_stack(&mut function, &header.attributes, model, job.symbols);
    }
    let keeps_calls_apart = has_call_with(&body, FunctionFlags::NOMERGE);
    let may_copy_calls = !has_call_with(&body, FunctionFlags::NODUPLICATE);
    let described_body = job.described.then_some(body);
    frame::align_slots(&mut function, model);
    run.dump("legalise", || function.to_string());
    let mut graph = function.graph();
    function.renumber_if_huge(&mut graph);
    if run.starts("combine") {
        combine(&mut function, &graph, model);
        function.settle(&mut graph);
        drop_undemanded(&mut function, model, &graph);
        run.dump("combine", || function.to_string());
    }
    let mut uses = function.clean(&graph);
    if model.optimise && graph.has_cycle() {
        run.enter("loops");
        improve_loops(LoopPasses::new(&mut function, model, &graph, uses), &mut function, &mut run);
        uses = function.settle(&mut graph);
    }
    run.enter("expand");
    if model.widens_halves() && run.wants("combine") && extend_at_definitions(&mut function, model, &graph) {
        combine(&mut function, &graph, model);
        function.settle(&mut graph);
        drop_undemanded(&mut function, model, &graph);
        uses = function.clean(&graph);
    }
    let kept = select::covered_in_context(&function, &uses, &graph, surroundings);
    expand(&mut function, model, job.symbols, &kept)?;
    frame::realign_stack(&mut function, model);
    run.dump("expand", || function.to_string());

    let uses = function.settle(&mut graph);
    if run.starts("combine") {
        fuse(&mut function, &uses, &graph, model);
    }
    run.enter("addresses");
    select::shape_addresses(&mut function, &uses, &graph, model);
    let uses = function.clean(&graph);
    run.enter("branches");
    let uses = select::make_branches(&mut function, &mut graph, &uses, surroundings);
    run.dump("branches", || function.to_string());
    let flow = Flow::new(&function, graph);
    if run.starts("sink") {
        select::sink(&mut function, &uses, &flow, model);
        run.dump("sink", || function.to_string());
    }
    if let Some(inquiry) = &job.controls.inquiry {
        select::explain(&function, &uses, &flow, surroundings, inquiry);
    }
    run.enter("select");
    let function = select::select(function, &uses, flow, surroundings)?;
    run.dump("select", || function.print(model));

    let layout_scratch = job.layout_scratch | foreseen_scratch(&function, model);
    let withheld = layout_scratch | function.frame.dedicated(model.target);
    let first_spill = function.frame.slots.len();
    run.enter("allocate");
    let (mut function, mut graph) = allocate(function, model, withheld, job.controls.verify)?;
    run.dump("allocate", || function.print(model));

    if run.starts("reuse-values") {
        let liveness = Liveness::new(&function, &graph, model);
        tidy::reuse_values(&mut function, &graph, &liveness, model);
        let liveness = Liveness::new(&function, &graph, model);
        tidy::drop_dead_code(&mut function, &graph, &liveness, model);
        run.dump("reuse-values", || function.print(model));
    }
    if run.starts("hoist-moves") {
        tidy::thread_jumps(&mut function, &mut graph);
        let mut liveness = Liveness::new(&function, &graph, model);
        tidy::hoist_into_branches(&mut function, &graph, &mut liveness, model);
        run.dump("hoist-moves", || function.print(model));
    }
    if run.starts("share-calls") {
        share_call_addresses(&mut function, &graph, model, job.symbols, withheld);
        run.dump("share-calls", || function.print(model));
    }

    run.enter("frame");
    let frame_bytes = frame::make_frame(
        &mut function,
        &mut graph,
        model,
        layout_scratch,
        model.goal == tdl_tables::Goal::Speed && run.wants("shrink-wrap"),
    )?;
    run.dump("frame", || function.print(model));

    tidy::thread_jumps(&mut function, &mut graph);
    if run.starts("peephole") {
        let mut liveness = Liveness::new(&function, &graph, model);
        tidy::merge_accesses(&mut function, &graph, &liveness, model);
        tidy::fold_updates(&mut function, &graph, model);
        tidy::reuse_flags(&mut function, &graph, &mut liveness, model);
        run.dump("peephole", || function.print(model));
    }
    if !keeps_calls_apart && run.starts("merge-tails") {
        tidy::merge_tails(&mut function, &mut graph, model);
        run.dump("merge-tails", || function.print(model));
    }
    if run.starts("predicate") && tidy::predicate(&mut function, &graph, model) {
        tidy::thread_jumps(&mut function, &mut graph);
        run.dump("predicate", || function.print(model));
    }
    run.enter("emit");
    let mut order = tidy::order_blocks(&function, &graph, model);
    if may_copy_calls && run.wants("merge-tails") {
        tidy::copy_small_exits(&mut function, &mut order, model);
    }
    let liveness = Liveness::new(&function, &graph, model);
    let code = emit(&function, &order, &liveness, model)?;
    let written =
        graph.order.iter().flat_map(|&block| &function[block].insts).fold(RegSet::EMPTY, |all, inst| all | inst.defs);
    let clobbers = (written | model.far_jump_clobbers() | model.flags) & model.volatile;
    // Assembly may do anything that the convention allows.
    let clobbers =
        if function.frame.entry.naked || !function.assemblies.is_empty() { model.volatile } else { clobbers };
    let record = described_body.map(|body| {
        let facts = unwind::Facts::new(&function, &order, written, frame_bytes, model);
        Box::new(Record::new(&function, &body, model, facts, first_spill))
    });
    let growth = function.frame.growth;
    let survey = Survey::new(&function, &graph, &liveness, model).filter(|_| !keeps_calls_apart);
    Ok(Compiled {
        code,
        reduced: run.reduced,
        clobbers,
        frame_bytes,
        growth,
        record,
        survey,
        dumps: run.dumps + &run.remarks.text,
    })
}

fn has_call_with(body: &Body, flag: FunctionFlags) -> bool {
    let mut opcodes = (0..body.instruction_count() as u32).map(|index| body[InstructionId(index)].opcode);
    opcodes.any(|opcode| matches!(opcode, Opcode::Call(call) if body.call(call).flags.contains(flag)))
}

/// What far jumps destroy, if a function is all but sure to need them. Layout would find that out, but only after
/// a whole compilation. One that makes calls has already saved its link register, which is the usual victim.
fn foreseen_scratch(function: &mir::Function, model: &Model) -> RegSet {
    /// With fewer instructions it is quick enough to try, and with fewer blocks there may be no long jump.
    const INSTRUCTIONS: usize = 4000;
    const BLOCKS: usize = 64;
    let is_huge = function.insts.len() > INSTRUCTIONS && function.flow.graph.order.len() > BLOCKS;
    let is_huge_leaf = is_huge && !function.calls && !function.frame.entry.naked;
    let jumps_far = is_huge_leaf && function.insts.len() as u64 > 2 * model.harmless_jump_reach();
    if jumps_far { model.far_jump_clobbers() - model.flags } else { RegSet::EMPTY }
}

fn improve_loops(mut loops: LoopPasses, function: &mut lir::Function, run: &mut Run) {
    if run.starts("loop-rotate") {
        loops.rotate(function);
        run.dump("loop-rotate", || function.to_string());
    }
    if run.starts("hoist") {
        loops.hoist(function, &mut run.remarks);
        run.dump("hoist", || function.to_string());
    }
    if run.job.keep_counters {
        run.remarks.missed("loop-reduce", function.source, || {
            "left alone: other counters made the function no smaller".into()
        });
    }
    let is_large = run.job.model.goal == tdl_tables::Goal::MinSize && function.nodes.len() > MAX_NODES_COMPILED_TWICE;
    if is_large {
        run.remarks.missed("loop-reduce", function.source, || "left alone: the function is too large to try".into());
    }
    run.enter("loop-reduce");
    run.reduced = loops.reduce(
        function,
        run.wants("loop-reduce") && !run.job.keep_counters && !is_large,
        run.wants("loop-unroll"),
        &mut run.remarks,
    );
    run.dump("loop-reduce", || function.to_string());
    run.enter("loop-unroll");
    loops.unroll(function, &mut run.remarks);
    loops.finish(function);
    run.dump("loop-unroll", || function.to_string());
}

struct Run<'a> {
    job: &'a Job<'a>,
    dumps: String,
    remarks: Remarks<'a>,
    reduced: bool,
}

impl Run<'_> {
    /// Whether an optional pass is to run.
    fn wants(&self, pass: &str) -> bool {
        self.job.model.optimise && !self.job.controls.disabled.iter().any(|disabled| disabled == pass)
    }

    fn enter(&self, pass: &'static str) {
        self.job.controls.enter(pass);
    }

    /// Enters an optional pass, if it is to run.
    fn starts(&self, pass: &'static str) -> bool {
        let wanted = self.wants(pass);
        if wanted {
            self.enter(pass);
        }
        wanted
    }

    fn dump(&mut self, pass: &str, text: impl FnOnce() -> String) {
        let controls = self.job.controls;
        if controls.print_after_all || controls.print_after.iter().any(|wanted| wanted == pass) {
            let name = String::from_utf8_lossy(&self.job.module[self.job.function].name);
            self.dumps += &format!("*** {name} after {pass} ***\n{}", text());
        }
    }
}
