//! Reads, compiles and lays out the functions of a module, each as one task.
//!
//! Layout is part of the task because it may send a function back to be compiled with more registers free, which
//! changes what its callers may assume. It waits only for a function that may yet share code with others, and
//! to which that cannot happen.
//!
//! A call is taken to change only the registers that its callee really writes, if that is a local function. No linker
//! can put another in its place, and what a veneer may change on the way is counted in. A global function gets no such
//! trust, even a hidden one, because `--wrap` and linker scripts redirect calls within a module too. Nor does one with
//! inline assembly, which often changes more than it declares.

use super::controls::FILL_SLOTS;
use super::diagnostic::guarded;
use super::judge::Judge;
use super::pipeline::{Compiled, compile_function};
use super::schedule::{Inputs, Schedule};
use super::subtargets::{Subtargets, goal};
use super::table::Job;
use super::{FileType, Options};
use crate::data::Symbols;
use crate::data::linkage::{is_emitted, is_local};
use crate::data::mentions::Mentions;
use crate::debug::{self, Record, unwind};
use crate::driver::timing::IDLE;
use crate::error::{Error, Result};
use crate::ir::frame::Growth;
use crate::model::Model;
use crate::passes::allocate::Tactics;
use crate::passes::outline::{self, Survey};
use crate::workers::Workers;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::Arc;
use tdl_tables::{Goal, RegSet, Subtarget};
use tdlc_ir::{Body, Function, FunctionFlags, GlobalId, Module};
use tdlc_machine::{Code, LaidOut, LayoutError, ModuleAssembly, SymbolId};

/// A function with more text is read again in the rare case that it is compiled again. Its later passes can then
/// reuse the memory of its IR, which is a quarter of the peak.
const MAX_BYTES_KEPT: u64 = 100_000;

/// The functions that the object defines, and what each is compiled for.
pub struct Functions<'a> {
    module: &'a Module<'a>,
    options: &'a Options,
    /// In the order of the input.
    pub ids: Vec<GlobalId>,
    /// Whether debug information or unwind tables may be written.
    described: bool,
    variant_of: Vec<usize>,
    /// One for each set of features and goal.
    variants: Vec<Model>,
    /// What the object as a whole says that it is for: the subtarget of most functions.
    pub subtarget: Subtarget,
    pub assembly: Arc<ModuleAssembly>,
}

pub struct Finished {
    /// None while it waits for sharing, and once it has become another name for a function.
    pub laid_out: Option<LaidOut>,
    /// Its code, if that may be shared with other functions.
    pub shareable: Option<(Code, Survey)>,
    /// The function whose code serves for it.
    pub same_as: Option<GlobalId>,
    /// The block addresses that it defines.
    pub label_symbols: Vec<SymbolId>,
    pub frame_bytes: u64,
    pub growth: Growth,
    pub record: Option<Box<Record>>,
    pub clobbers: RegSet,
}

/// What became of a function, and what the controls had printed on the way.
pub struct Outcome {
    pub result: Result<Finished>,
    pub dumps: String,
}

fn header<'a>(module: &'a Module, id: GlobalId) -> &'a Function {
    module[id].function().expect("it is a function")
}

impl<'a> Functions<'a> {
    pub fn new(module: &'a Module<'a>, options: &'a Options, mut subtargets: Subtargets<'a>) -> Result<Functions<'a>> {
        let ids: Vec<GlobalId> = module.defined_functions().filter(|&id| is_emitted(&module[id])).collect();
        let (mut variants, mut variant_of) = (Vec::<Model>::new(), Vec::with_capacity(ids.len()));
        let mut known = FxHashMap::default();
        let wants_table = |&id: &GlobalId| {
            unwind::may_want_table(header(module, id).attributes.flags) || header(module, id).personality.is_some()
        };
        let described = ids.iter().any(wants_table) || debug::version(module).is_some();
        for &id in &ids {
            let attributes = &header(module, id).attributes;
            let subtarget = subtargets.of(attributes);
            let optimise = options.optimise && !attributes.flags.contains(FunctionFlags::OPTNONE);
            let goal: Goal = goal(attributes, options.goal);
            let avoids_calls = module[id].section.is_some();
            let pipeline = subtarget.pipeline(attributes.string("tune-cpu"));
            let variant = *known
                .entry((subtarget.features, pipeline.map(|it| it.name), goal, optimise, avoids_calls))
                .or_insert(variants.len());
            if variant == variants.len() {
                let mut model = Model::new(subtarget, goal, optimise).map_err(|lack| {
                    Error::new(
                        module[id].offset,
                        format!("`{}` cannot compile for `{}`: {lack}", subtarget.target.name, subtarget.cpu),
                    )
                })?;
                model.avoids_calls = avoids_calls;
                model.tune_for(pipeline);
                variants.push(model);
            }
            variant_of.push(variant);
        }
        let mut counts = vec![0usize; variants.len()];
        variant_of.iter().for_each(|&variant| counts[variant] += 1);
        let subtarget = match (0..variants.len()).rev().max_by_key(|&variant| counts[variant]) {
            Some(commonest) => variants[commonest].subtarget,
            None => subtargets.of_declarations(module),
        };
        let assembly = Arc::new(ModuleAssembly::read(subtarget, &module.assembly, options.files.clone()));
        variants.iter_mut().for_each(|model| model.forms.module_assembly = Some(assembly.clone()));
        Ok(Functions { module, options, ids, described, variant_of, variants, assembly, subtarget })
    }

    /// The size of a function's text, which stands for the work in it.
    pub fn weight(&self, task: usize) -> u64 {
        header(self.module, self.ids[task]).body_bytes.into()
    }

    pub fn is_optimised(&self, task: usize) -> bool {
        self.variants[self.variant_of[task]].optimise
    }

    pub fn verifies(&self) -> bool {
        self.options.controls.verify
    }

    pub fn is_smallest(&self, task: usize) -> bool {
        self.is_optimised(task) && self.model(task).goal == Goal::MinSize
    }

    /// The outcome for each of [`Functions::ids`].
    pub fn compile(&self, symbols: &Symbols, mentions: &[Mentions], workers: &Workers) -> Vec<Outcome> {
        // Only the functions whose clobbers a caller may rely on have an entry.
        let mut task_of = vec![None; self.module.globals.len()];
        for (task, &id) in (0u32..).zip(&self.ids) {
            let naked = header(self.module, id).attributes.flags.contains(FunctionFlags::NAKED);
            task_of[id.index()] = (is_local(&self.module[id]) && !naked).then_some(task);
        }
        let callees = |function: &Mentions| function.callees.iter().filter_map(|id| task_of[id.index()]).collect();
        let callees: Vec<Vec<u32>> = mentions.iter().map(callees).collect();
        let mut is_called = vec![false; self.ids.len()];
        callees.iter().flatten().for_each(|&callee| is_called[callee as usize] = true);
        let work = |task: usize, inputs: Inputs<Outcome>| {
            let clobbers_of = |symbol: SymbolId| {
                let callee = (*task_of.get(symbol.0 as usize)?)?;
                let callee = self.options.controls.within(IDLE, || inputs.get(callee))?;
                callee.result.as_ref().ok().map(|callee| callee.clobbers)
            };
            let mut dumps = String::new();
            let source = self.module[self.ids[task]].offset;
            let compile =
                || guarded(source, || self.compile_one(task, is_called[task], symbols, &clobbers_of, &mut dumps));
            let result = self.options.controls.within("read-body", compile);
            Outcome { result, dumps }
        };
        Schedule::new(callees).run(workers, |task| self.weight(task), work)
    }

    fn compile_one(
        &self,
        task: usize,
        has_known_callers: bool,
        symbols: &Symbols,
        clobbers_of: &(dyn Fn(SymbolId) -> Option<RegSet> + Sync),
        dumps: &mut String,
    ) -> Result<Finished> {
        let (module, function, controls) = (self.module, self.ids[task], &self.options.controls);
        let model = &self.variants[self.variant_of[task]];
        let read = || {
            let body = module.read_body(function)?;
            Judge::new(model.subtarget, self.options).unread(&body.unread).map(|()| Rc::new(body))
        };
        let kept = (self.weight(task) < MAX_BYTES_KEPT).then(read).transpose()?;
        let body = || kept.clone().map_or_else(read, Ok);
        let layout_scratch = RegSet::EMPTY;
        let mut job = Job {
            module,
            function,
            model,
            symbols,
            controls,
            layout_scratch,
            keep_counters: false,
            tactics: Tactics::USUAL,
            has_known_callers,
            described: self.described,
            clobbers_of,
        };
        loop {
            let compiled = self.smallest(task, &mut job, &body)?;
            *dumps = compiled.dumps;
            let survey = compiled.survey.filter(|_| self.may_share(function));
            let waits = survey.is_some() && outline::surely_lays_out(model, &compiled.code);
            match (!waits).then(|| self.lay_out(task, &compiled.code)).transpose() {
                Ok(laid_out) => {
                    let label_symbols = compiled.code.label_symbols.iter().map(|entry| entry.1).collect();
                    let mut clobbers = compiled.clobbers | model.target.units(model.target.frame.veneer_clobbers);
                    clobbers |= if survey.is_some() { outline::clobbers(model) } else { RegSet::EMPTY };
                    let (shareable, frame_bytes) = (survey.map(|survey| (compiled.code, survey)), compiled.frame_bytes);
                    return Ok(Finished {
                        laid_out,
                        shareable,
                        same_as: None,
                        label_symbols,
                        frame_bytes,
                        growth: compiled.growth,
                        record: compiled.record,
                        clobbers,
                    });
                }
                // The set only grows, so this ends.
                Err(LayoutError::NeedsRegisters { units, .. }) if !units.is_subset(job.layout_scratch) => {
                    job.layout_scratch |= units;
                }
                Err(error) => return Err(self.layout_error(task, &error)),
            }
        }
    }

    /// Compiles a function. Where size is all, it tries what estimates cannot settle, and leaves `job` as it was best.
    fn smallest(&self, task: usize, job: &mut Job, body: &dyn Fn() -> Result<Rc<Body>>) -> Result<Compiled> {
        let (mut best, mut least) = (compile_function(job, body()?)?, None);
        if !self.is_smallest(task) {
            return Ok(best);
        }
        let bytes = |it: &Compiled| self.lay_out(task, &it.code).map_or(u32::MAX, |laid_out| laid_out.size());
        if best.reduced {
            let plain = compile_function(&Job { keep_counters: true, ..*job }, body()?)?;
            if bytes(&plain) <= bytes(&best) {
                (best, job.keep_counters) = (plain, true);
            }
        }
        for change in Tactics::CHANGES.iter().filter(|_| self.options.is_thorough) {
            let mut trial = *job;
            change(&mut trial.tactics);
            let other = compile_function(&trial, body()?)?;
            let size = bytes(&other);
            if size < *least.get_or_insert_with(|| bytes(&best)) {
                (best, least, *job) = (other, Some(size), trial);
            }
        }
        Ok(best)
    }

    /// Code that must be in one place, or that a linker may drop for another's copy, stays whole.
    fn may_share(&self, id: GlobalId) -> bool {
        let (global, attributes) = (&self.module[id], &header(self.module, id).attributes);
        global.section.is_none()
            && global.comdat.is_none()
            && !attributes.flags.contains(FunctionFlags::HOT)
            && ["nooutline", "interrupt"].iter().all(|key| attributes.string(key).is_none())
    }

    /// Tasks with the same number have the same model.
    pub fn variant(&self, task: usize) -> usize {
        self.variant_of[task]
    }

    pub fn model(&self, task: usize) -> &Model {
        &self.variants[self.variant_of[task]]
    }

    pub fn layout_error(&self, task: usize, error: &LayoutError) -> Error {
        // What no instruction of the input gave rise to, such as a prologue, is the function's own.
        Error::new(error.source_offset().max(self.module[self.ids[task]].offset), error.to_string())
    }

    pub fn lay_out(&self, task: usize, code: &Code) -> std::result::Result<LaidOut, LayoutError> {
        let output = match self.options.file_type {
            FileType::Assembly if self.options.controls.inquiry.is_some() => tdlc_machine::Output::Traced,
            FileType::Assembly => tdlc_machine::Output::Assembly,
            FileType::Object => tdlc_machine::Output::Object,
        };
        let (model, controls) = (self.model(task), &self.options.controls);
        let fills_slots = model.optimise && controls.allows(FILL_SLOTS);
        let request = tdlc_machine::Request { output, fills_slots, lists: self.described, verifies: controls.verify };
        controls.within("layout", || tdlc_machine::lay_out(&model.forms, code, request))
    }
}
