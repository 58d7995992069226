//! Takes one function through the [table](super::table) of passes. Timing, `-disable-pass`, `-print-after` and the
//! verifiers are done here, so no pass can lack one of them.

use super::table::{Context, Job, PIPELINE, Pass, Run};
use crate::debug::{Record, unwind};
use crate::error::{Error, Result};
use crate::ir::frame::Growth;
use crate::ir::physical::Behaviour;
use crate::ir::{Analyses, Kept, Names, lir, mir, physical};
use crate::passes::emit::emit;
use crate::passes::outline::Survey;
use crate::remarks::Remarks;
use std::rc::Rc;
use tdl_tables::RegSet;
use tdlc_ir::Body;
use tdlc_machine::Code;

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

pub(super) enum Form {
    Source(Rc<Body>),
    Lir(Box<lir::Function>),
    Mir(Box<mir::Function>),
    Physical(Box<physical::Function>),
}

/// `body` is let go as early as can be.
pub fn compile_function(job: &Job, body: Rc<Body>) -> Result<Compiled> {
    let (described, mut context) = (job.described.then(|| body.clone()), new_context(job));
    let (form, dumps) = run_passes(PIPELINE, Form::Source(body), &mut context)?;
    job.controls.enter("emit");
    let Form::Physical(function) = form else { unreachable!("the table ends on real registers") };
    finish(&function, described, context, dumps)
}

pub(super) fn new_context<'a>(job: &'a Job) -> Context<'a> {
    let wanted = [&job.controls.remarks, &job.controls.remarks_missed].map(Option::as_ref);
    let remarks = Remarks::new(job.module, job.function, wanted);
    Context { job, analyses: Analyses::default(), loops: None, has_reduced: false, remarks }
}

/// Also gives what the controls have asked to have printed.
pub(super) fn run_passes(passes: &[Pass], mut form: Form, context: &mut Context) -> Result<(Form, String)> {
    let (job, mut dumps, mut behaviour) = (context.job, String::new(), None);
    let (controls, global) = (job.controls, &job.module[job.function]);
    for pass in passes.iter().filter(|pass| !pass.is_optional || job.model.optimise && controls.allows(pass.name)) {
        controls.enter(pass.name);
        form = form.after(&pass.run, context)?;
        if controls.prints_after(pass.name) {
            dumps +=
                &format!("*** {} after {} ***\n{}", String::from_utf8_lossy(&global.name), pass.name, form.print(job));
        }
        if controls.verify
            && let Err(fault) = controls.within("verify", || form.verify(job, &mut behaviour))
        {
            let message = format!("internal error after the pass `{}`: {fault}\n{}", pass.name, form.print(job));
            return Err(Error::new(global.offset, message));
        }
    }
    Ok((form, dumps))
}

impl Form {
    fn after(mut self, run: &Run, context: &mut Context) -> Result<Form> {
        let (job, analyses) = (context.job, &mut context.analyses);
        let kept = match (run, &mut self) {
            (Run::Lir(run), Form::Lir(function)) => run(function, analyses, job.model),
            (Run::LirWith(run), Form::Lir(function)) => run(function, context)?,
            (Run::Loops(run), Form::Lir(function)) => {
                context.loops.iter_mut().for_each(|loops| run(loops, function, job, &mut context.remarks));
                Kept::All
            }
            (Run::Mir(run), Form::Mir(function)) => run(function, analyses, job.model),
            (Run::Physical(run), Form::Physical(function)) => run(function, analyses, job.model),
            (Run::PhysicalWith(run), Form::Physical(function)) => run(function, analyses, job)?,
            _ => {
                self = match (run, self) {
                    (Run::Read(run), Form::Source(body)) => Form::Lir(run(&body, context)?.into()),
                    (Run::Select(run), Form::Lir(function)) => Form::Mir(run(*function, context)?.into()),
                    (Run::Allocate(run), Form::Mir(function)) => Form::Physical(run(*function, job)?.into()),
                    _ => unreachable!("each pass takes the form that the one before gives"),
                };
                Kept::Nothing
            }
        };
        context.analyses.keep(kept);
        Ok(self)
    }

    fn print(&self, job: &Job) -> String {
        let symbol = &|symbol| String::from_utf8_lossy(&job.symbols.assembly_name(symbol)).into_owned();
        let names = Names { target: job.model.target, symbol };
        match self {
            Form::Source(_) => String::new(),
            Form::Lir(function) => function.print(names),
            Form::Mir(function) => function.print(names),
            Form::Physical(function) => function.print(names),
        }
    }

    /// `earlier` is what the function did after the pass before, and whether it had its frame then.
    pub(super) fn verify(
        &self,
        Job { model, .. }: &Job,
        earlier: &mut Option<(Behaviour, bool)>,
    ) -> std::result::Result<(), String> {
        match self {
            Form::Source(_) => Ok(()),
            Form::Lir(function) => function.verify(model.subtarget),
            Form::Mir(function) => function.verify(model.target),
            Form::Physical(function) => {
                function.verify(&model.forms, model.always_live(&function.frame))?;
                let (now, has_frame) =
                    (Behaviour::of(function, model.target, model.boolean.bits.min(32)), function.frame.bytes.is_some());
                // Making the frame moves every slot.
                let comparable = earlier.take().filter(|earlier| earlier.1 == has_frame);
                comparable.map_or(Ok(()), |earlier| earlier.0.compare(&now, model.target))?;
                *earlier = Some((now, has_frame));
                Ok(())
            }
        }
    }
}

/// Gathers what the rest of the module needs of a finished function.
fn finish(
    function: &physical::Function,
    described: Option<Rc<Body>>,
    mut context: Context,
    dumps: String,
) -> Result<Compiled> {
    let (model, frame) = (context.job.model, &function.frame);
    let (graph, liveness) = context.analyses.liveness(function, model.always_live(frame));
    let insts = graph.order.iter().flat_map(|&block| &function[block].insts);
    let (written, frame_bytes) = (insts.fold(RegSet::EMPTY, |all, inst| all | inst.defs), frame.bytes.unwrap_or(0));
    // Assembly may do anything that the convention allows.
    let has_assembly = frame.entry.naked || !function.assemblies.is_empty();
    let clobbers = if has_assembly { RegSet::ALL } else { written | model.far_jump_clobbers() | model.flags };
    let (code, sites) = emit(function, liveness, model)?;
    let record = described.map(|body| {
        let facts = unwind::Facts::new(function, &function.order, written, frame_bytes, model);
        let exceptions = frame.calls.exceptions.clone().map(|exceptions| (exceptions, sites));
        Box::new(Record { exceptions, ..Record::new(function, liveness, &body, model, facts) })
    });
    Ok(Compiled {
        code,
        reduced: context.has_reduced,
        clobbers: (clobbers & model.volatile) - frame.spared,
        frame_bytes,
        growth: frame.growth,
        record,
        survey: Survey::new(function, graph, liveness, model),
        dumps: dumps + &context.remarks.text,
    })
}
