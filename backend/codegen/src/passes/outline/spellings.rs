//! Finds the token that an instruction was given before.
//!
//! Every instruction of a module is looked up here, on one thread. The table holds only hashes and leaves the
//! instructions to the tokens, so that it stays in the cache.

use super::token::Token;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use tdl_tables::RegSet;
use tdlc_machine::Inst;

/// An instruction in one context.
#[derive(Clone, Copy)]
pub struct Spelling {
    /// The live units that bear on its form, and what that form destroys.
    pub live: RegSet,
    pub destroys: RegSet,
    pub stack_arguments: bool,
    pub letter: u32,
}

#[derive(Default)]
pub struct Spellings {
    /// By the hash of its instruction, the last of a chain; and each with the one before it.
    latest: FxHashMap<u64, u32>,
    all: Vec<(Spelling, Option<u32>)>,
}

impl Spellings {
    /// The letter of a spelling of this instruction that passes the test.
    #[inline]
    pub fn find(&self, inst: &Inst, tokens: &[Token], test: impl Fn(&Spelling, &Token) -> bool) -> Option<u32> {
        let entry = |index: u32| &self.all[index as usize];
        let latest = self.latest.get(&FxBuildHasher.hash_one(inst)).map(|&index| entry(index));
        std::iter::successors(latest, |known| known.1.map(entry)).find_map(|(spelling, _)| {
            let token = &tokens[spelling.letter as usize];
            (test(spelling, token) && token.inst == *inst).then_some(spelling.letter)
        })
    }

    pub fn add(&mut self, inst: &Inst, spelling: Spelling) {
        let before = self.latest.insert(FxBuildHasher.hash_one(inst), self.all.len() as u32);
        self.all.push((spelling, before));
    }
}
