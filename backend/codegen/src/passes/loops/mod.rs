//! The passes on loops, above all on the innermost: rotation, hoisting, strength reduction and unrolling.
//!
//! Reduction comes before unrolling, and is told how many copies to expect. It then works on a small body, and its
//! result serves the odd trips as well as the main loop.

pub mod bounds;
mod choose;
mod count;
pub mod countdown;
mod demand;
mod hoist;
mod outer;
mod present;
mod pressure;
mod prices;
mod recurrence;
mod reduce;
mod rotate;
mod shape;
mod sum;
mod unroll;

use crate::ir::Analyses;
use crate::ir::graph::Graph;
use crate::ir::lir::{Block, Flow, Function, Uses};
use crate::model::{Builder, Model};
use crate::remarks::Remarks;
use count::Plan;
use demand::Demand;
use recurrence::Recurrences;
use shape::Body;
use tdl_tables::Goal;

/// Under `minsize`, a function with a reduced loop is compiled twice. Doing that for larger ones too took a tenth
/// of the time for real libraries, and saved under a thousandth of their size.
const MAX_NODES_COMPILED_TWICE: usize = 160;

const UNROLL: &str = "loop-unroll";

/// The innermost loops of a function, in shape for the passes.
pub struct LoopPasses<'a> {
    model: &'a Model,
    flow: Flow,
    uses: Uses,
    bodies: Vec<Body>,
    /// How each body is to be unrolled, and its size.
    plans: Option<Vec<Option<(Plan, u32)>>>,
    added_preheaders: Vec<Block>,
    pub has_reduced: bool,
}

impl<'a> LoopPasses<'a> {
    /// None if there are no loops to improve. Otherwise [`LoopPasses::finish`] must follow.
    pub fn new(function: &mut Function, analyses: &mut Analyses, model: &'a Model) -> Option<LoopPasses<'a>> {
        (model.optimise && analyses.uses(function).0.has_cycle()).then_some(())?;
        let uses = analyses.take_uses(function);
        let added_preheaders = shape::add_preheaders(function, analyses.graph(function), model.goal == Goal::Speed);
        let mut flow = Flow::new(function, Graph::new(function));
        if model.goal == Goal::Speed && shape::add_latches(function, &flow) {
            flow = Flow::new(function, Graph::new(function));
        }
        let bodies = bodies(function, &flow);
        Some(LoopPasses { model, flow, uses, bodies, plans: None, added_preheaders, has_reduced: false })
    }

    pub fn rotate(&mut self, function: &mut Function) {
        let mut builder = Builder::new(function, self.model);
        if rotate::rotate(&mut builder, &self.flow, &self.uses) {
            let graph = Graph::new(function);
            self.uses = function.clean(&graph);
            self.flow = Flow::new(function, graph);
            self.bodies = bodies(function, &self.flow);
        }
    }

    pub fn hoist(&mut self, function: &mut Function, remarks: &mut Remarks) {
        for body in self.bodies.iter().filter(|_| self.model.goal == Goal::Speed) {
            let moved = hoist::hoist(function, self.model, &self.flow, &self.uses, body);
            if moved > 0 {
                remarks
                    .made("hoist", function[body.latch].source, || format!("moved {moved} operations out of the loop"));
            }
        }
    }

    /// Reduces to suit the `unrolling` that is to follow, unless loops are to `keep_counters`.
    pub fn reduce(&mut self, function: &mut Function, keep_counters: bool, unrolling: bool, remarks: &mut Remarks) {
        let is_large = self.model.goal == Goal::MinSize && function.nodes.len() > MAX_NODES_COMPILED_TWICE;
        let reasons = [
            (keep_counters, "other counters made the function no smaller"),
            (is_large, "the function is too large to try"),
        ];
        for (_, why) in reasons.into_iter().filter(|reason| reason.0) {
            remarks.missed("loop-reduce", function.source, || format!("left alone: {why}"));
        }
        self.plan_and_reduce(function, !keep_counters && !is_large, unrolling, remarks);
        if self.model.goal == Goal::Speed {
            outer::reduce(&mut Builder::new(function, self.model), &self.flow, &self.bodies, remarks);
        }
    }

    fn plan_and_reduce(&mut self, function: &mut Function, reducing: bool, unrolling: bool, remarks: &mut Remarks) {
        let (model, flow, uses) = (self.model, &self.flow, &self.uses);
        let mut builder = Builder::new(function, model);
        let (for_speed, plans) = (model.goal == Goal::Speed, self.plans.insert(Vec::new()));
        let affordable = count::affordable(&mut builder, flow, &self.bodies);
        for (body, is_affordable) in
            self.bodies.iter_mut().zip(affordable).filter(|_| reducing || unrolling && for_speed)
        {
            let found = Recurrences::find(&mut builder, flow, body, for_speed);
            let demand = Demand::of(builder.function, flow, uses, body, &found);
            let plan = (unrolling && for_speed)
                .then(|| count::plan(builder.function, model, flow, body, &found, demand.as_ref(), is_affordable));
            let source = builder.function[body.latch].source;
            let plan = plan.and_then(|plan| {
                plan.map_err(|why| remarks.missed(UNROLL, source, || format!("not unrolled: {why}"))).ok()
            });
            plans.push(plan);
            // Writing out every trip turns the counters into constants, which no choice of counters can beat.
            if reducing && !found.phis.is_empty() && !matches!(plan, Some((Plan::Full(_), _))) {
                match &demand {
                    Some(demand) => {
                        let copies = plan.map_or(1, |plan| plan.0.trips_per_test());
                        self.has_reduced |=
                            reduce::reduce(&mut builder, (flow, uses), body, (&found, demand), copies, remarks);
                    }
                    None => remarks.missed("loop-reduce", source, || "left alone: it has too many recurrences".into()),
                }
            }
        }
    }

    pub fn unroll(&mut self, function: &mut Function, remarks: &mut Remarks) {
        if self.plans.is_none() {
            self.plan_and_reduce(function, false, true, remarks);
        }
        let mut builder = Builder::new(function, self.model);
        for (body, &plan) in self.bodies.iter().zip(self.plans.iter().flatten()) {
            let Some((plan, size)) = plan else { continue };
            let found = Recurrences::find(&mut builder, &self.flow, body, true);
            // Reduction may have put the test on another counter, but the count of trips is the same.
            let plan = match (plan, &found.test) {
                (Plan::Tested(_), _) | (Plan::RunTime(_), Some(_)) => plan,
                (Plan::Full(trips), Some(test)) if test.trips() == Some(trips.into()) => plan,
                (Plan::Partial { copies, odd }, Some(test))
                    if test
                        .trips()
                        .is_some_and(|trips| trips > copies.into() && trips % u64::from(copies) == odd.into()) =>
                {
                    plan
                }
                _ => Plan::Tested(plan.trips_per_test()),
            };
            remarks.made(UNROLL, builder.function[body.latch].source, || {
                let how = match plan {
                    Plan::Full(trips) => format!("fully, {trips} trips"),
                    Plan::Partial { copies, odd } => format!("by {copies}, after {odd} odd trips"),
                    Plan::RunTime(copies) => format!("by {copies}, with a remainder at run time"),
                    Plan::Tested(copies) => format!("by {copies}, with a test in each copy"),
                };
                format!(
                    "unrolled {how}: a body of {size} against a threshold of {}",
                    self.model.tuning.unroll_threshold
                )
            });
            unroll::unroll(&mut builder, &self.flow, body, &found, plan);
        }
    }

    /// The function needs cleaning afterwards.
    pub fn finish(self, function: &mut Function) {
        let mut graph = self.flow.graph;
        if !graph.describes(function) {
            graph = Graph::new(function);
        }
        function.clean(&graph);
        // For speed, an empty preheader is still the place for the constants that the loop needs.
        let spare = if self.model.goal == Goal::Speed { &[][..] } else { &self.added_preheaders };
        shape::join_blocks(function, &graph, spare);
    }
}

fn bodies(function: &mut Function, flow: &Flow) -> Vec<Body> {
    let mut bodies = shape::innermost_bodies(function, flow, &shape::own_blocks(flow));
    if !bodies.is_empty() {
        shape::close(function, flow, &mut bodies);
    }
    bodies
}
