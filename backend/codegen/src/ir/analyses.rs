//! What is known of the function in hand. Each analysis is made when a pass first asks for it, and lasts until a pass
//! says that it has not kept it.

use super::graph::{ControlFlow, Dominators, Graph};
use super::lir::{self, Flow, Uses};
use super::physical::{self, Liveness};
use tdl_tables::RegSet;

/// What a pass has left true.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[must_use]
pub enum Kept {
    Nothing,
    /// It has changed no edge.
    Graph,
    All,
}

#[derive(Default)]
pub struct Analyses {
    /// A stale graph stays with its dominators, since it is most often still right.
    graph: Graph,
    graph_is_current: bool,
    dominators: Option<Dominators>,
    uses: Option<Uses>,
    flow: Option<Flow>,
    liveness: Option<Liveness>,
}

impl Analyses {
    pub fn keep(&mut self, kept: Kept) {
        if kept < Kept::All {
            (self.uses, self.flow, self.liveness) = (None, None, None);
        }
        self.graph_is_current &= kept >= Kept::Graph;
    }

    pub fn graph(&mut self, function: &impl ControlFlow) -> &Graph {
        if !std::mem::replace(&mut self.graph_is_current, true) && !self.graph.describes(function) {
            (self.graph, self.dominators) = (Graph::new(function), None);
        }
        &self.graph
    }

    pub fn dominators(&mut self, function: &impl ControlFlow) -> (&Graph, &Dominators) {
        self.graph(function);
        (&self.graph, self.dominators.get_or_insert_with(|| Dominators::new(&self.graph)))
    }

    /// Counting the uses [cleans](lir::Function::clean) the function.
    pub fn uses(&mut self, function: &mut lir::Function) -> (&Graph, &Uses) {
        self.graph(function);
        (&self.graph, self.uses.get_or_insert_with(|| function.clean(&self.graph)))
    }

    /// The same, for a pass that goes on to change the graph.
    pub fn take_uses(&mut self, function: &mut lir::Function) -> Uses {
        self.graph(function);
        self.uses.take().unwrap_or_else(|| function.clean(&self.graph))
    }

    pub fn dominators_and_uses(&mut self, function: &mut lir::Function) -> (&Graph, &Dominators, &Uses) {
        self.graph(function);
        let uses = self.uses.get_or_insert_with(|| function.clean(&self.graph));
        (&self.graph, self.dominators.get_or_insert_with(|| Dominators::new(&self.graph)), uses)
    }

    pub fn flow(&mut self, function: &mut lir::Function) -> (&Flow, &Uses) {
        let (flow, uses) = self.take_flow(function);
        (self.flow.insert(flow), self.uses.insert(uses))
    }

    /// The same, to go with the function's next form.
    pub fn take_flow(&mut self, function: &mut lir::Function) -> (Flow, Uses) {
        let uses = self.take_uses(function);
        let flow = self.flow.take().unwrap_or_else(|| {
            let dominators = self.dominators.take().unwrap_or_else(|| Dominators::new(&self.graph));
            Flow::with_dominators(function, self.graph.clone(), dominators)
        });
        (flow, uses)
    }

    /// The units in `always` count as live everywhere. A pass may bring the result up to date as it goes.
    pub fn liveness(&mut self, function: &physical::Function, always: RegSet) -> (&Graph, &mut Liveness) {
        self.graph(function);
        (&self.graph, self.liveness.get_or_insert_with(|| Liveness::new(function, &self.graph, always)))
    }
}
