//! The passes that one function goes through, in order.

use super::controls::{Controls, SPARE_ARGUMENTS};
use crate::data::Symbols;
use crate::error::Result;
use crate::ir::{Analyses, Kept, lir, mir, physical, thread_jumps};
use crate::model::Model;
use crate::passes::loops;
use crate::passes::loops::LoopPasses;
use crate::passes::select::Surroundings;
use crate::passes::*;
use crate::remarks::Remarks;
use Run::*;
use tdl_tables::RegSet;
use tdlc_ir::{Body, GlobalId, Module};
use tdlc_machine::SymbolId;

#[rustfmt::skip]
pub const PIPELINE: &[Pass] = &[
    required("legalise", Read(|body, it| it.legalise(body))),
    required("stack-slots", LirWith(|function, it| it.prepare_slots(function))),
    optional("combine", Lir(combine::run)),
    required("loop-shape", LirWith(|function, it| it.find_loops(function))),
    optional("loop-rotate", Loops(|loops, function, _, _| loops.rotate(function))),
    optional("hoist", Loops(|loops, function, _, remarks| loops.hoist(function, remarks))),
    optional("loop-reduce", Loops(|loops, function, job, remarks| {
        loops.reduce(function, job.keep_counters, job.controls.allows("loop-unroll"), remarks)
    })),
    optional("loop-unroll", Loops(|loops, function, _, remarks| loops.unroll(function, remarks))),
    required("loop-finish", LirWith(|function, it| it.finish_loops(function))),
    optional("loop-bounds", Lir(loops::bounds::run)),
    optional("count-down", Lir(loops::countdown::run)),
    optional("extend-early", Lir(combine::extend_early)),
    required("expand", LirWith(|function, it| it.expand(function))),
    optional("fuse", Lir(combine::fuse::run)),
    optional("reassociate", Lir(reassociate::run)),
    optional("offsets", Lir(offsets::run)),
    optional("merge-accesses", Lir(neighbours::run)),
    optional("insert-fields", Lir(combine::fields::run)),
    required("addresses", Lir(addresses::run)),
    optional("order-nodes", Lir(order_nodes::run)),
    required("branches", LirWith(|function, it| {
        Ok(select::make_branches(function, &mut it.analyses, it.job.surroundings()))
    })),
    optional("sink", Lir(sink::run)),
    required("select", Select(|function, it| {
        select::run(function, &mut it.analyses, it.job.surroundings(), it.job.controls.inquiry.as_deref())
    })),
    optional("speculate", Mir(schedule::speculate)),
    optional("schedule", Mir(schedule::before_allocation)),
    required("allocate", Allocate(|function, job| {
        let mut function = allocate::run(function, job.model, job.layout_scratch, job.tactics, job.controls.verify)?;
        crate::debug::mark_sightings(&mut function, job.model);
        Ok(function)
    })),
    optional("reuse-values", Physical(reuse_values::run)),
    optional("dead-code", Physical(dead_code::run)),
    optional("hoist-moves", Physical(hoist_moves::run)),
    optional("share-calls", PhysicalWith(|function, analyses, job| {
        Ok(share_calls::run(function, analyses, job.model, job.symbols))
    })),
    optional("shrink-wrap", Physical(frame::shrink_wrap)),
    required("frame", PhysicalWith(|function, analyses, job| {
        frame::make_frame(function, analyses, job.model, job.symbols)
    })),
    required("thread-jumps", Physical(|function, analyses, _| thread_jumps(function, analyses))),
    optional("peephole", Physical(peephole::run)),
    optional("fold-memory", Physical(fold_memory::run)),
    optional("merge-tails", Physical(merge_tails::run)),
    optional("predicate", Physical(predicate::run)),
    optional("repeated-compares", Physical(peephole::repeats::run)),
    optional("reschedule", Physical(schedule::after_allocation)),
    required("order-blocks", Physical(order_blocks::run)),
    optional("copy-exits", Physical(copies::exits)),
    optional("copy-tails", Physical(copies::tails)),
    optional("copy-loops", Physical(copies::loops)),
    optional("relay-branches", Physical(relay_branches::run)),
    optional("join-pairs", Physical(join_pairs::run)),
    optional("hardware-loops", Physical(hardware_loops::run)),
    required("landing-pads", Physical(frame::add_landing_pads)),
];

/// The names that `-print-after` takes, each with whether `-disable-pass` takes it too.
pub fn passes() -> impl Iterator<Item = (&'static str, bool)> + Clone {
    PIPELINE.iter().map(|pass| (pass.name, pass.is_optional))
}

pub struct Pass {
    pub name: &'static str,
    /// It runs only when optimising.
    pub is_optional: bool,
    pub run: Run,
}

/// By the form of function that a pass takes and gives, and by what else it needs.
pub enum Run {
    Read(fn(&Body, &Context) -> Result<lir::Function>),
    Lir(fn(&mut lir::Function, &mut Analyses, &Model) -> Kept),
    LirWith(fn(&mut lir::Function, &mut Context) -> Result<Kept>),
    /// It runs only if there are loops.
    Loops(fn(&mut LoopPasses, &mut lir::Function, &Job, &mut Remarks)),
    Select(fn(lir::Function, &mut Context) -> Result<mir::Function>),
    Mir(fn(&mut mir::Function, &mut Analyses, &Model) -> Kept),
    Allocate(fn(mir::Function, &Job) -> Result<physical::Function>),
    Physical(fn(&mut physical::Function, &mut Analyses, &Model) -> Kept),
    PhysicalWith(fn(&mut physical::Function, &mut Analyses, &Job) -> Result<Kept>),
}

const fn required(name: &'static str, run: Run) -> Pass {
    Pass { name, is_optional: false, run }
}

const fn optional(name: &'static str, run: Run) -> Pass {
    Pass { name, is_optional: true, run }
}

/// One function to compile, and all that it is compiled against.
#[derive(Clone, Copy)]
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
    pub tactics: allocate::Tactics,
    /// Some call of it will be compiled with what it really changes.
    pub has_known_callers: bool,
    /// Whether to make a [`Record`].
    pub described: bool,
    /// The units that a call of this symbol may change, if it is a function already compiled and certain to be the one
    /// called.
    pub clobbers_of: &'a (dyn Fn(SymbolId) -> Option<RegSet> + Sync),
}

impl Job<'_> {
    fn surroundings(&self) -> Surroundings<'_> {
        Surroundings { model: self.model, symbols: self.symbols, clobbers_of: self.clobbers_of }
    }

    fn attributes(&self) -> &tdlc_ir::FunctionAttributes {
        &self.module[self.function].function().expect("only a function has a body").attributes
    }
}

/// What lasts from one pass to the next, besides the function.
pub struct Context<'a> {
    pub job: &'a Job<'a>,
    pub analyses: Analyses,
    pub loops: Option<LoopPasses<'a>>,
    pub has_reduced: bool,
    pub remarks: Remarks<'a>,
}

/// The rows that take more than one call.
impl Context<'_> {
    fn legalise(&self, body: &Body) -> Result<lir::Function> {
        let Job { module, function, model, symbols, .. } = *self.job;
        let mut function = legalise::legalise(module, function, body, model, symbols)?;
        function.frame.entry.may_spare = self.job.has_known_callers && self.job.controls.allows(SPARE_ARGUMENTS);
        function.frame.entry.unwinds = crate::debug::unwind::wants_table(self.job.attributes().flags, body)
            || function.frame.calls.exceptions.is_some();
        Ok(function)
    }

    fn prepare_slots(&mut self, function: &mut lir::Function) -> Result<Kept> {
        frame::protect_stack(function, self.job.attributes(), self.job.model, self.job.symbols);
        frame::align_slots(function, self.job.model);
        self.analyses.keep(Kept::Nothing);
        let graph = self.analyses.graph(function);
        Ok(if function.renumber_if_huge(graph) { Kept::Nothing } else { Kept::All })
    }

    fn find_loops(&mut self, function: &mut lir::Function) -> Result<Kept> {
        self.loops = LoopPasses::new(function, &mut self.analyses, self.job.model);
        Ok(if self.loops.is_some() { Kept::Nothing } else { Kept::All })
    }

    fn finish_loops(&mut self, function: &mut lir::Function) -> Result<Kept> {
        let Some(loops) = self.loops.take() else { return Ok(Kept::All) };
        self.has_reduced = loops.has_reduced;
        loops.finish(function);
        Ok(Kept::Nothing)
    }

    fn expand(&mut self, function: &mut lir::Function) -> Result<Kept> {
        let (graph, uses) = self.analyses.uses(function);
        let covered = select::covered_in_context(function, uses, graph, self.job.surroundings());
        legalise::expand(function, self.job.model, self.job.symbols, &covered)?;
        frame::realign_stack(function, self.job.model);
        frame::dedicate_pointers(function, self.job.model)?;
        Ok(Kept::Nothing)
    }
}
