//! Puts moves that happen at once into an order in which they can happen one by one.

use crate::ir::physical::{Location, Move};
use crate::model::Model;
use tdl_tables::{RegSet, Type};

/// Counts, for each register unit and slot, the moves that have yet to read it.
#[derive(Default)]
pub struct Sequencer {
    readers: Vec<u32>,
}

#[inline]
fn keys(model: &Model, place: Location) -> impl Iterator<Item = usize> + use<> {
    let (units, first) = match place {
        Location::Register(register) => (model.units(register), 0),
        Location::Slot(slot) => (RegSet(1), 128 + slot.index()),
        Location::Remat(_) => (RegSet::EMPTY, 0),
    };
    units.iter().map(move |unit| first + unit.index())
}

impl Sequencer {
    fn count(&mut self, model: &Model, place: Location, change: i32) {
        for key in keys(model, place) {
            if key >= self.readers.len() {
                self.readers.resize(key + 64, 0);
            }
            self.readers[key] = self.readers[key].wrapping_add_signed(change);
        }
    }

    /// Empties `moves`, whose destinations are distinct, into `out`. `spare` gives a place, different each time,
    /// that can hold a value while a cycle is broken.
    pub fn order(
        &mut self,
        model: &Model,
        moves: &mut Vec<Move>,
        out: &mut Vec<Move>,
        mut spare: impl FnMut(Type) -> Location,
    ) {
        moves.retain(|each| each.to != each.from);
        if moves.len() <= 1 {
            return out.append(moves);
        }
        moves.iter().for_each(|each| self.count(model, each.from, 1));
        while !moves.is_empty() {
            let before = moves.len();
            moves.retain(|&each| {
                self.count(model, each.from, -1);
                let is_blocked = keys(model, each.to).any(|key| self.readers.get(key).is_some_and(|&count| count > 0));
                if is_blocked {
                    self.count(model, each.from, 1);
                } else {
                    out.push(each);
                }
                is_blocked
            });
            if moves.len() == before {
                let is_wanted = |key: usize| keys(model, moves[0].to).any(|wanted| wanted == key);
                let blocking = moves[1..].iter().find(|other| keys(model, other.from).any(is_wanted));
                let from = blocking.expect("something blocks the first move").from;
                let ty = moves.iter().filter(|each| each.from == from).map(|each| each.ty).max().expect("it is read");
                let to = spare(ty);
                out.push(Move { to, from, ty });
                for each in moves.iter_mut().filter(|each| each.from == from) {
                    each.from = to;
                    self.count(model, from, -1);
                    self.count(model, to, 1);
                }
            }
            // A chain then resolves in two passes, whichever way it runs.
            moves.reverse();
        }
    }
}
