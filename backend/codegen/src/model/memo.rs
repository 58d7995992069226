//! Answers that the model has given before.
//!
//! Passes ask the same few questions over and over, and each means trying forms in turn. Every thread keeps its own
//! answers, so none waits for another. An answer depends on its key alone, so neither does the output depend on them.

use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::hash::Hash;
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
