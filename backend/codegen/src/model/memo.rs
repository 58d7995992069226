//! Answers that the model has given before.
//!
//! Passes ask the same few questions over and over, and each means trying forms in turn. Every thread keeps its own
//! answers, so none waits for another. An answer depends on its key alone, so neither does the output depend on them.

use super::Fit;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;
use tdl_tables::{Op, Reg, RegSet, Type};
use tdlc_machine::Inst;
use thread_local::ThreadLocal;

/// Beyond this many, the answers are forgotten: a larger table would be no faster than working them out.
const MAX_ANSWERS: usize = 3500;

pub struct Memo<K: Send, V: Send>(ThreadLocal<RefCell<FxHashMap<K, V>>>);

impl<K: Send, V: Send> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(ThreadLocal::new())
    }
}

impl<K: Send + Hash + Eq, V: Send + Clone> Memo<K, V> {
    #[inline]
    pub fn get(&self, key: K, work_out: impl FnOnce() -> V) -> V {
        let answers = self.0.get_or_default();
        if let Some(answer) = answers.borrow().get(&key) {
            return answer.clone();
        }
        let answer = work_out();
        let mut answers = answers.borrow_mut();
        if answers.len() == MAX_ANSWERS {
            answers.clear();
        }
        answers.insert(key, answer.clone());
        answer
    }
}

/// The arguments of [`Model::materialise`], without the symbol's identity, and its result.
pub type Wanted = (Reg, Type, bool, i64, RegSet, u32);

pub type Made = (SmallVec<[Inst; 2]>, u32);

type Fits<K> = Memo<K, Option<Fit>>;

/// Each is keyed by the arguments of the method that it serves, with only the fragile ones among live units.
#[derive(Default)]
pub struct Memos {
    pub accesses: Fits<(Op, Type, Reg, Reg, i64, RegSet)>,
    pub additions: Fits<(Type, Reg, Reg, i64, RegSet)>,
    pub copies: Fits<(Type, Reg, Reg, RegSet)>,
    pub costs_with_constants: Memo<(Op, Type, i64), u32>,
    pub leaf_costs: Memo<(Type, bool, i64), u32>,
    pub materialised: Memo<Wanted, Option<Made>>,
    pub prices: Memo<(usize, u32, [i64; 2]), Option<u32>>,
    pub offset_costs: Memo<(Op, Type, i64), Option<u32>>,
    pub save_costs: Memo<RegSet, (Arc<[f32]>, RegSet)>,
    pub stack_lists: Fits<(bool, RegSet)>,
}
