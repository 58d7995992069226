//! Lets the functions that are compiled for size share code: whole, where they are identical, and else by outlining.
//!
//! Both assume that a function may run code that lies elsewhere in `.text`. So a function with a section of its own,
//! which may run while flash is busy, shares nothing; nor does one in a comdat, which the linker may drop. Folding also
//! assumes that two functions may have one place. `-function-sections` promises a linker script that it can place each,
//! so nothing is folded there. A folded function keeps its symbol, and shared code calls what the original did by the
//! same symbols, so `--wrap` and interposition still see every call.

use std::hash::{Hash, Hasher};
use tdl_tables::RegSet;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use tdlc_ir::{Global, Linkage, Module, UnnamedAddress};
use tdlc_machine::{Code, Item, LaidOut, LayoutError, SymbolId};

use super::functions::{Finished, Functions};
use crate::data::linkage::{is_final, is_local};
use crate::data::{Symbols, lists};
use crate::error::Result;
use crate::passes::outline::{Input, Steps, outline};
use crate::workers::Workers;

pub struct Sharing<'a> {
    pub module: &'a Module<'a>,
    pub functions: &'a Functions<'a>,
    pub workers: &'a Workers,
    pub steps: Steps,
}

/// A function that outlining has made.
pub struct Outlined {
    pub symbol: SymbolId,
    pub name: String,
    /// The task after whose function it is placed.
    pub follows: usize,
    pub laid_out: LaidOut,
    pub frame_bytes: u64,
    /// Whether it finishes the functions that enter it.
    pub is_tail: bool,
    /// The function that it must lie just before, since it has no end of its own.
    pub runs_into: Option<SymbolId>,
}

/// Whether no program can tell its address from that of another function.
fn is_anonymous(global: &Global) -> bool {
    let is_local = matches!(global.linkage, Linkage::Private | Linkage::Internal);
    global.unnamed_address.is_some_and(|scope| is_local || scope == UnnamedAddress::Global)
}

/// Whether two functions do the same, wherever in the input they came from.
fn is_same_code(left: &Code, right: &Code) -> bool {
    left.items.len() == right.items.len()
        && left.tables == right.tables
        && left.items.iter().zip(&right.items).all(|(own, its)| own.is_same(its))
}

fn fingerprint(code: &Code) -> u64 {
    let mut hasher = FxHasher::default();
    for item in &code.items {
        if let Item::Inst { inst, .. } = item {
            inst.hash(&mut hasher);
        }
    }
    hasher.finish()
}

impl Sharing<'_> {
    /// Makes a function another name for one with the same code, where its address does not matter.
    pub fn fold_identical(&self, finished: &mut [Finished]) {
        let global = |task: usize| &self.module[self.functions.ids[task]];
        let mut tasks: Vec<usize> = (0..finished.len()).filter(|&task| is_final(global(task))).collect();
        tasks.sort_by_key(|&task| is_anonymous(global(task)));
        let mut known = FxHashMap::default();
        let retained: FxHashSet<_> = lists::used(self.module).collect();
        tasks.retain(|&task| !retained.contains(&self.functions.ids[task]));
        // Most have a length of their own, and need not be read.
        let length = |task: usize| finished[task].shareable.as_ref().map_or(0, |shareable| shareable.0.items.len());
        let mut lengths = FxHashMap::<usize, u32>::default();
        tasks.iter().for_each(|&task| *lengths.entry(length(task)).or_default() += 1);
        tasks.retain(|&task| lengths[&length(task)] > 1);
        for task in tasks {
            let code = |task: usize| finished[task].shareable.as_ref().map(|shareable| &shareable.0);
            let Some(own) = code(task).filter(|code| code.label_symbols.is_empty()) else { continue };
            let key = (self.functions.variant(task), global(task).align, fingerprint(own));
            let first = *known.entry(key).or_insert(task);
            if first != task && is_anonymous(global(task)) && code(first).is_some_and(|other| is_same_code(own, other))
            {
                let folded = &mut finished[task];
                (folded.same_as, folded.laid_out, folded.shareable) = (Some(self.functions.ids[first]), None, None);
            }
        }
    }

    /// Functions share code only with those that are compiled for the same features.
    pub fn outline(&self, finished: &mut [Finished], symbols: &mut Symbols) -> Result<Vec<Outlined>> {
        let mut tasks: Vec<usize> = (0..finished.len()).filter(|&task| finished[task].shareable.is_some()).collect();
        tasks.sort_by_key(|&task| self.functions.variant(task));
        let mut outlined = Vec::new();
        for tasks in tasks.chunk_by(|&left, &right| self.functions.variant(left) == self.functions.variant(right)) {
            self.outline_among(tasks, finished, symbols, &mut outlined)?;
        }
        Ok(outlined)
    }

    /// Changes nothing unless all the new functions can be laid out.
    fn outline_among(
        &self,
        tasks: &[usize],
        finished: &mut [Finished],
        symbols: &mut Symbols,
        outlined: &mut Vec<Outlined>,
    ) -> Result<()> {
        let model = self.functions.model(tasks[0]);
        let stand_ins: FxHashSet<_> = finished.iter().filter_map(|each| each.same_as).collect();
        let inputs = tasks.iter().filter_map(|&task| {
            let (code, survey) = finished[task].shareable.as_ref()?;
            let id = self.functions.ids[task];
            let local = is_local(&self.module[id]).then(|| (SymbolId(id.0), self.module[id].align.unwrap_or(1)));
            // Only the callers of a local function count on what it leaves alone.
            let is_trusted = local.is_some() || stand_ins.contains(&id);
            let clobbers = finished[task].clobbers | if is_trusted { RegSet::EMPTY } else { model.volatile };
            Some(Input { code, survey, clobbers, local })
        });

        let inputs: Vec<Input> = inputs.collect();
        let first_symbol = symbols.next();
        let Some(outlining) = outline(model, &inputs, symbols, self.steps, self.workers) else {
            return Ok(());
        };

        let changed = self.workers.map(outlining.function_count(), |index| {
            let Some(changed) = outlining.changed(index, &inputs) else { return Ok(None) };
            match self.functions.lay_out(tasks[0], &changed.code) {
                Ok(laid_out) => Ok(Some((laid_out, changed.stack_bytes))),
                Err(LayoutError::NeedsRegisters { .. }) => Ok(None),
                Err(LayoutError::Invalid { .. }) if !self.functions.verifies() => Ok(None),
                Err(error) => Err(self.functions.layout_error(tasks[0], &error)),
            }
        });
        let mut changed = changed.into_iter().collect::<Result<Vec<_>>>()?;
        let is_unfit = |(index, changed): (usize, &Option<(LaidOut, u32)>)| match changed {
            Some((laid_out, _)) => outlining.runs_into(index).is_some() && laid_out.has_data(),
            None => outlining.is_relied_on(index),
        };
        if changed.iter().enumerate().any(is_unfit) {
            return Ok(());
        }
        let symbol_of = |index: usize| match tasks.get(index) {
            Some(&task) => SymbolId(self.functions.ids[task].0),
            None => SymbolId(first_symbol.0 + (index - tasks.len()) as u32),
        };
        let made: Option<Vec<(LaidOut, u32)>> = changed.split_off(tasks.len()).into_iter().collect();
        let Some(made) = made else { return Ok(()) };
        for (index, (laid_out, stack_bytes)) in (tasks.len()..).zip(made) {
            let (symbol, name) = symbols.add_local_function(format!("OUTLINED_FUNCTION_{}", outlined.len()));
            let (follows, frame_bytes) = (tasks[outlining.neighbour(index)], stack_bytes.into());
            let (is_tail, runs_into) = (outlining.is_tail(index), outlining.runs_into(index).map(symbol_of));
            outlined.push(Outlined { symbol, name, follows, laid_out, frame_bytes, is_tail, runs_into });
        }
        // If its pools have so moved that a branch no longer reaches, a function keeps the code that it had.
        for (index, (&task, changed)) in tasks.iter().zip(changed).enumerate() {
            if let Some((laid_out, stack_bytes)) = changed {
                finished[task].laid_out = Some(laid_out);
                finished[task].frame_bytes += u64::from(stack_bytes);
                finished[task]
                    .record
                    .iter_mut()
                    .filter(|_| outlining.is_hollow(index))
                    .for_each(|record| record.hollow());
            }
        }
        Ok(())
    }

    /// Lays out the functions that have waited, and have not changed.
    pub fn lay_out_the_rest(&self, finished: &mut [Finished]) -> Result<()> {
        let waiting = finished.iter().enumerate().filter(|(_, each)| each.laid_out.is_none());
        let waiting: Vec<_> = waiting.filter_map(|(task, each)| Some((task, &each.shareable.as_ref()?.0))).collect();
        let lay_out = |(task, code)| (task, self.functions.lay_out(task, code));
        for (task, result) in self.workers.map(waiting.len(), |index| lay_out(waiting[index])) {
            finished[task].laid_out = Some(result.map_err(|error| self.functions.layout_error(task, &error))?);
        }
        Ok(())
    }
}
