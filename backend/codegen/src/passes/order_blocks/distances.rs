//! Moves chains of blocks to where more branches reach with their short forms.
//!
//! The usual case is the block that every error leads to: at the end of a long function few reach it, and in the
//! middle twice as many. Each chain with a branch out of reach is tried beside the chains at the other ends.

use crate::ir::lir::Block;
use crate::ir::mir::Exit;
use crate::ir::physical::Function;
use crate::model::Model;
use smallvec::SmallVec;
use std::ops::RangeInclusive;
use tdl_tables::RegSet;

/// How many places a chain is tried in, and how many branches are looked at in all for each instruction.
const MAX_PLACES: usize = 6;
const WORK_PER_INSTRUCTION: usize = 64;
/// A chain, and an offset in it.
type Point = (usize, i64);

/// A branch from one chain to another, and the distances that its shortest form can go.
struct Edge {
    from: Point,
    to: Point,
    reach: RangeInclusive<i64>,
}

struct Arrangement {
    order: Vec<usize>,
    /// By chain.
    sizes: Vec<i64>,
    starts: Vec<i64>,
    edges: Vec<Edge>,
}

/// The first chain stays first.
pub fn shorten_branches(function: &Function, model: &Model, chains: Vec<Vec<Block>>) -> Vec<Block> {
    if chains.len() < 3 {
        return chains.concat();
    }
    let insts: usize = chains.iter().flatten().map(|&block| function[block].insts.len()).sum();
    let (mut all, mut work) = (Arrangement::new(function, model, &chains), insts * WORK_PER_INSTRUCTION);
    let (mut least, trial) = (all.misses(), all.edges.len() + chains.len());
    for chain in (1..chains.len()).rev() {
        if least == 0 || work < trial * (MAX_PLACES + 1) {
            break;
        }
        let (places, mut best) = (all.places_for(chain), all.position(chain));
        work -= trial * (places.len() + 1);
        for place in places {
            all.put(chain, place);
            let misses = all.misses();
            if misses < least {
                (least, best) = (misses, place);
            }
        }
        all.put(chain, best);
    }
    all.order.iter().flat_map(|&chain| &chains[chain]).copied().collect()
}

impl Arrangement {
    fn new(function: &Function, model: &Model, chains: &[Vec<Block>]) -> Arrangement {
        let (mut points, mut sizes, mut branches) = (vec![(0, 0); function.blocks.len()], Vec::new(), Vec::new());
        let jump_reach = model.roles.jump.and_then(|jump| model.reaches(&tdlc_machine::Inst::new(jump)).next());
        for (chain, blocks) in chains.iter().enumerate() {
            let mut offset = 0;
            for (position, &block) in blocks.iter().enumerate() {
                let (data, next) = (&function[block], blocks.get(position + 1));
                points[block.index()] = (chain, offset);
                offset += data.insts.iter().map(|inst| i64::from(model.bytes_of(inst, RegSet::EMPTY))).sum::<i64>();
                for (index, &to) in data.successors.iter().enumerate().filter(|entry| Some(entry.1) != next) {
                    let (reach, bytes) = match (data.exit, data.insts.last().and_then(|last| last.code())) {
                        (Exit::Branch, Some(branch)) if next.is_some() || index == 0 => {
                            (model.reaches(branch).next(), 0)
                        }
                        (Exit::Branch | Exit::Jump, _) => (jump_reach.clone(), model.jump_bytes()),
                        _ => (None, 1),
                    };
                    offset += i64::from(bytes);
                    branches.extend(reach.map(|reach| ((chain, offset), to, reach)));
                }
            }
            sizes.push(offset);
        }
        let edges = branches.into_iter().map(|(from, to, reach)| Edge { from, to: points[to.index()], reach });
        let edges = edges.filter(|edge| edge.from.0 != edge.to.0).collect();
        let mut all = Arrangement { order: (0..chains.len()).collect(), starts: vec![0; chains.len()], sizes, edges };
        all.update(0..=chains.len() - 1, 0);
        all
    }

    fn update(&mut self, positions: RangeInclusive<usize>, mut start: i64) {
        for &chain in &self.order[positions] {
            self.starts[chain] = start;
            start += self.sizes[chain];
        }
    }

    fn position(&self, chain: usize) -> usize {
        self.order.iter().position(|&each| each == chain).expect("every chain has a place")
    }

    fn put(&mut self, chain: usize, place: usize) {
        let old = self.position(chain);
        let start = self.starts[self.order[old.min(place)]];
        self.order.remove(old);
        self.order.insert(place, chain);
        self.update(old.min(place)..=old.max(place), start);
    }

    fn is_missed(&self, Edge { from, to, reach }: &Edge) -> bool {
        !reach.contains(&(self.starts[to.0] + to.1 - self.starts[from.0] - from.1))
    }

    fn misses(&self) -> usize {
        self.edges.iter().filter(|edge| self.is_missed(edge)).count()
    }

    /// Positions on either side of the chains that it misses, or that miss it.
    fn places_for(&self, chain: usize) -> SmallVec<[usize; MAX_PLACES]> {
        let missed =
            self.edges.iter().filter(|edge| (edge.from.0 == chain || edge.to.0 == chain) && self.is_missed(edge));
        let mut others: Vec<usize> = missed.map(|edge| edge.from.0 + edge.to.0 - chain).collect();
        others.sort_unstable_by_key(|&other| self.starts[other]);
        let (own, stride) = (self.position(chain), others.len().div_ceil(MAX_PLACES / 2).max(1));
        let beside = |&other: &usize| {
            let before = self.position(other) - usize::from(self.position(other) > own);
            [before.max(1), before + 1]
        };
        others.iter().skip(stride / 2).step_by(stride).flat_map(beside).filter(|&place| place != own).collect()
    }
}
