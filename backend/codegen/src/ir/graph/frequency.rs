//! How often each block runs for one run of the function.
//!
//! Each loop is solved alone, innermost first, with its header running once. What flows out of it tells how often it
//! repeats, and to the loop round it it is then one block with those exits.

use super::{Graph, Groups, Loops};
use crate::ir::ids::Block;

/// No loop is believed to repeat more often than this, and no block to run more often than `MAX_FREQUENCY`.
const MAX_TRIPS: f32 = 64.0;
const MAX_FREQUENCY: f32 = 1e9;
const MIN_FREQUENCY: f32 = 1e-5;
/// A loop with many exits still repeats so often.
const MIN_TRIPS: f32 = 4.0;

/// `probability` gives the chance of each edge.
pub fn frequencies(graph: &Graph, loops: &Loops, probability: impl Fn(Block, Block) -> f32) -> Vec<f32> {
    let whole = loops.loops.len();
    let headed_by = |block: Block| loops.of(block).filter(|&id| loops[id].header == block);
    // A header is a member of the loop round its own.
    let region_of = |block: Block| headed_by(block).map_or(loops.of(block), |id| loops[id].parent);
    let members = Groups::new(
        whole + 1,
        graph.order.iter().map(|&block| (region_of(block).map_or(whole, |id| id.index()), block)),
    );
    let edges = |block: Block| graph.successors(block).iter().map(move |&to| (block, to));

    let mut local = vec![0.0f32; graph.len()];
    let mut trips = vec![1.0f32; whole];
    let mut exits: Vec<Vec<(Block, f32)>> = vec![Vec::new(); whole];
    let mut flows = Vec::new();
    local[0] = 1.0;
    for region in 0..=whole {
        let id = (region < whole).then_some(super::LoopId(region as u32));
        let header = id.map(|id| loops[id].header);
        let mut leaving = Vec::new();
        for &block in header.iter().chain(members.of(region)) {
            let mass = if Some(block) == header { 1.0 } else { local[block.index()] };
            match headed_by(block).filter(|_| Some(block) != header) {
                Some(inner) => flows.append(&mut exits[inner.index()]),
                None => flows.extend(edges(block).map(|(from, to)| (to, probability(from, to)))),
            }
            for (to, share) in flows.drain(..) {
                if id.is_some_and(|id| !loops.contains(id, to)) {
                    leaving.push((to, mass * share));
                } else if graph.rank(to) > graph.rank(block) {
                    local[to.index()] += mass * share;
                }
            }
        }
        if region < whole {
            let total: f32 = leaving.iter().map(|exit| exit.1).sum();
            trips[region] = (1.0 / total).clamp(MIN_TRIPS, MAX_TRIPS);
            leaving.sort_by_key(|exit| exit.0);
            let merged = leaving.chunk_by(|left, right| left.0 == right.0);
            let share = |same: &[(Block, f32)]| same.iter().map(|exit| exit.1).sum::<f32>() / total.max(1e-20);
            exits[region] = merged.map(|same| (same[0].0, share(same))).collect();
        }
    }

    let mut frequency = vec![MIN_FREQUENCY; graph.len()];
    for &block in &graph.order {
        let outer = region_of(block).map_or(1.0, |id| frequency[loops[id].header.index()]);
        let repeats = headed_by(block).map_or(1.0, |id| trips[id.index()]);
        frequency[block.index()] = (outer * local[block.index()] * repeats).clamp(MIN_FREQUENCY, MAX_FREQUENCY);
    }
    frequency
}
