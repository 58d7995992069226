//! The text as code again. A function's code is made only when it is laid out, so that threads share the work, and
//! the module is never held twice.

use super::Input;
use super::repeats::MAX_LENGTH;
use super::text::{Function, Slot, Text};
use super::token::Token;
use tdlc_machine::{Code, Item};

pub struct Changed {
    pub code: Code,
    /// The stack that it takes to keep a return address, which the function's frame does not count.
    pub stack_bytes: u32,
}

/// The inputs come first, and then the new functions, which have consecutive symbols.
pub struct Outlining {
    letters: Vec<u32>,
    slots: Vec<Slot>,
    tokens: Vec<Token>,
    functions: Vec<Function>,
}

impl Outlining {
    pub(super) fn new(Text { letters, slots, tokens, functions, .. }: Text) -> Outlining {
        Outlining { letters, slots, tokens, functions }
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    /// The input that a new function is best placed after.
    pub fn neighbour(&self, index: usize) -> usize {
        self.functions[index].neighbour as usize
    }

    /// Whether it finishes the function that enters it, even if that does so with a call for want of a far jump.
    pub fn is_tail(&self, index: usize) -> bool {
        self.functions[index].is_tail
    }

    /// The function that a new one must lie just before.
    pub fn runs_into(&self, index: usize) -> Option<usize> {
        self.functions[index].runs_into.map(|function| function as usize)
    }

    /// Whether an input has been left with only a way into a new function.
    pub fn is_hollow(&self, index: usize) -> bool {
        self.functions[index].input.is_none()
    }

    /// Whether the others are right only with what this one has become.
    pub fn is_relied_on(&self, index: usize) -> bool {
        self.functions[index].is_relied_on
    }

    /// What a function has become, unless it is the same.
    pub fn changed(&self, index: usize, inputs: &[Input]) -> Option<Changed> {
        let function = Some(&self.functions[index]).filter(|function| function.changed)?;
        let old = function.input.map(|input| inputs[input as usize].code);
        let start = |index: usize| self.slots.partition_point(|slot| (slot.function as usize) < index);
        let (range, fixed) = (start(index)..start(index + 1), old.map_or(&function.items, |old| &old.items));
        let mut code = Code { label_count: if fixed.is_empty() { 0 } else { MAX_LENGTH + 1 }, ..Code::default() };
        if let Some(old) = old {
            (code.label_count, code.relays, code.is_quick) = (old.label_count, old.relays, old.is_quick);
            (code.tables, code.label_symbols) = (old.tables.clone(), old.label_symbols.clone());
        }
        code.items.reserve(range.len());
        for (&letter, slot) in self.letters[range.clone()].iter().zip(&self.slots[range]) {
            match self.tokens.get(letter as usize) {
                Some(token) => code.items.push(Item::Inst { inst: token.inst, live: slot.after, source: slot.source }),
                None => code.items.extend(fixed.get(slot.item as usize).cloned()),
            }
        }
        Some(Changed { code, stack_bytes: function.stack_bytes })
    }
}
