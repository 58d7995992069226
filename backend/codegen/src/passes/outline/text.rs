//! A module's code as one sequence of numbers, equal where the instructions and their forms are.

use super::Input;
use super::labels::{Labels, leading_to};
use super::linkage::Linkage;
use super::spellings::{Spelling, Spellings};
use super::token::{FIXED, Kind, Token, is_movable, is_relocated, may_leave, symbol_of};
use crate::data::Symbols;
use crate::ir::physical;
use crate::model::Model;
use rustc_hash::FxHashMap;
use std::ops::Range;
use tdl_tables::{Body, OperandKind, RegSet, Role};
use tdlc_machine::{Inst, Item, Label, Referent, SymbolId};

/// The item of a slot that only marks the end of a function.
const END: u32 = u32::MAX;

/// What a call is taken to add to the time of the loop that makes it.
const CALL_CYCLES: f32 = 16.0;

/// The share of a loop's time that calls of outlined code may add to it.
const LOOP_SLOWDOWN: f32 = 0.22;

/// The same for the rest of a function, which may well be called from a loop; and what may be added on top.
/// Without this limit, code is up to 1% smaller, and code of many short functions up to 7% slower.
const FUNCTION_SLOWDOWN: f32 = 0.15;
const FREE_CYCLES: f32 = 6.0;

/// One place in the text.
#[derive(Clone, Copy)]
pub struct Slot {
    /// What is live.
    pub before: RegSet,
    pub after: RegSet,
    pub function: u32,
    pub source: u32,
    /// Its index among the function's items, for when it has no token.
    pub item: u32,
    /// An index into [`Text::budgets`].
    pub region: u32,
    pub frequency: f32,
    /// About where it lay in the module at first, in bytes.
    pub offset: u32,
    /// An index into [`Text::literal_uses`], if it loads a literal.
    pub literal: u32,
    /// Whether its accesses of memory must keep their order with all others.
    pub is_ordered: bool,
}

#[derive(Default)]
pub struct Function {
    /// The units that it may change where they are dead.
    pub spare: RegSet,
    /// The input that it is, or that it is placed after.
    pub neighbour: u32,
    /// About where that ends.
    pub end: u32,
    pub changed: bool,
    /// The labels and branches of an outlined function.
    pub items: Vec<Item>,
    pub stack_bytes: u32,
    pub is_tail: bool,
    /// The input whose labels, branches and tables it has; or else it has `items`.
    pub input: Option<u32>,
    /// The function that it runs on into, for want of an end of its own.
    pub runs_into: Option<u32>,
    /// If something may still be put in front of it.
    pub front: Option<Front>,
    /// Whether all of its ways out are tokens.
    pub has_known_exits: bool,
    /// Whether its callers count on what it has become.
    pub is_relied_on: bool,
}

/// The start of a function, which lies so many bytes before a place that must be aligned.
#[derive(Clone, Copy)]
pub struct Front {
    pub lead: u32,
    pub alignment: u32,
}

impl Front {
    pub fn of(model: &Model, has_pool: bool, alignment: u32) -> Front {
        Front { lead: 0, alignment: alignment.max(if has_pool { model.word.bytes().min(4) } else { 1 }) }
    }

    /// The same once so many bytes have been put in front.
    pub fn behind(self, bytes: u32) -> Front {
        Front { lead: self.lead + bytes, ..self }
    }

    pub fn padding(self) -> u32 {
        self.lead.next_multiple_of(self.alignment) - self.lead
    }
}

/// A place, and the letter and slot that go before it; or none, to take it out.
pub type Edit = (u32, Option<(u32, Slot)>);

pub struct Text<'a> {
    pub model: &'a Model,
    pub symbols: &'a Symbols,
    pub linkage: &'a Linkage,
    /// For each slot, an index into `tokens`, or [`FIXED`]. Every function ends in the latter.
    pub letters: Vec<u32>,
    pub slots: Vec<Slot>,
    pub tokens: Vec<Token>,
    /// The inputs, and then the outlined functions.
    pub functions: Vec<Function>,
    /// The functions that a call is sure to reach, by their symbols.
    callees: FxHashMap<SymbolId, u32>,
    next_symbol: SymbolId,
    /// Whether branches and labels are still letters.
    has_branches: bool,
    /// For each loop, and for the rest of each function, the cycles that may still be added to it.
    pub budgets: Vec<f32>,
    /// How often a function loads a literal.
    pub literal_uses: Vec<u32>,
    literals: FxHashMap<(u32, i64, Option<Referent>), u32>,
    spellings: Spellings,
    /// For each instruction, whether it can always move, and the units whose being live bears on its form.
    sensitive: Vec<Option<(bool, RegSet)>>,
    /// The token of a label, by the number of branches to it.
    labels: FxHashMap<u32, u32>,
}

/// Does the edits of [`Text::edit`], which are in order.
fn splice<T: Copy>(items: &mut Vec<T>, edits: impl Iterator<Item = (u32, Option<T>)>) {
    let (mut edited, mut copied) = (Vec::with_capacity(items.capacity()), 0);
    for (place, new) in edits {
        edited.extend_from_slice(&items[copied..place as usize]);
        edited.extend(new);
        copied = place as usize + usize::from(new.is_none());
    }
    edited.extend_from_slice(&items[copied..]);
    *items = edited;
}

impl<'a> Text<'a> {
    pub fn new(model: &'a Model, linkage: &'a Linkage, inputs: &[Input], symbols: &'a Symbols) -> Text<'a> {
        let length = inputs.iter().map(|input| input.code.items.len() + 1).sum();
        let mut text = Text {
            model,
            linkage,
            letters: Vec::with_capacity(length),
            slots: Vec::with_capacity(length),
            tokens: Vec::with_capacity(length / 2),
            functions: Vec::with_capacity(inputs.len()),
            callees: FxHashMap::default(),
            next_symbol: symbols.next(),
            has_branches: true,
            budgets: Vec::new(),
            literal_uses: Vec::new(),
            literals: FxHashMap::default(),
            spellings: Spellings::default(),
            sensitive: vec![None; model.target.instructions.len()],
            labels: FxHashMap::default(),
            symbols,
        };
        inputs.iter().for_each(|input| text.add_input(input));
        text
    }

    fn add_input(&mut self, Input { code, survey, clobbers, local }: &Input) {
        let (model, function, regions) = (self.model, self.functions.len() as u32, self.budgets.len() as u32);
        self.budgets.resize((regions + 1 + survey.loop_count) as usize, 0.0);
        self.budgets[regions as usize] = FREE_CYCLES;
        let offset = self.functions.last().map_or(0, |last| last.end);
        let (before, after, region) = (RegSet::ALL, RegSet::ALL, regions);
        let mut slot = Slot {
            before,
            after,
            function,
            source: 0,
            item: 0,
            region,
            frequency: 1.0,
            offset,
            literal: 0,
            is_ordered: true,
        };
        let (labels, first_slot) = (Labels::new(code), self.slots.len());
        // A call between an exclusive load and its store could keep that from ever succeeding.
        let mut exclusive = false;
        let (mut has_known_exits, mut has_pool) = (true, false);
        for (index, item) in (0..).zip(&code.items) {
            (slot.before, slot.after, slot.item) = (slot.after, RegSet::ALL, index);
            let mut letter = FIXED;
            match *item {
                Item::Label(label) => {
                    let block = survey.blocks[label.0 as usize];
                    (slot.before, slot.after) = (block.live_in, block.live_in);
                    (slot.frequency, slot.region) = (block.frequency, regions + block.region);
                    slot.is_ordered = block.is_ordered;
                    match labels.references(label) {
                        Some(0) => continue,
                        Some(references) if !exclusive => letter = self.label_letter(references),
                        _ => {}
                    }
                }
                Item::Inst { ref inst, live, source } => {
                    let instruction = &model.target[inst.instruction];
                    let is_call = matches!(instruction.role, Role::Call { .. } | Role::CallIndirect { .. });
                    if instruction.effects.opaque {
                        exclusive = instruction.effects.loads && !instruction.effects.stores;
                    } else if !exclusive {
                        letter = match labels.distance(inst, self.slots.len() - first_slot) {
                            Some(distance) => self.branch_letter(inst, live, distance),
                            None => self.letter(inst, live, is_call && survey.passes_on_stack(symbol_of(inst))),
                        };
                    }
                    let (bytes, cycles) =
                        self.token(letter).map_or((model.roles.plain_bytes, 2), |it| (it.bytes, it.cycles));
                    has_known_exits &= letter != FIXED || !may_leave(model, inst);
                    has_pool |= model.info(inst.instruction).literal_bytes > 0;
                    let cycles = if is_call { CALL_CYCLES } else { cycles as f32 };
                    let share = if slot.region == regions { FUNCTION_SLOWDOWN } else { LOOP_SLOWDOWN };
                    self.budgets[slot.region as usize] += share * cycles * slot.frequency;
                    (slot.after, slot.source, slot.offset) = (live, source, slot.offset.saturating_add(bytes));
                }
                Item::Assembly { .. } => has_known_exits = false,
            }
            self.push(letter, slot);
        }
        let (spare, end) = (*clobbers | model.preserved, slot.offset);
        let front = local.map(|(_, alignment)| Front::of(model, has_pool, alignment));
        self.callees.extend(local.map(|(symbol, _)| (symbol, function)));
        self.end_function(
            slot,
            Function {
                spare,
                neighbour: function,
                end,
                front,
                has_known_exits,
                input: Some(function),
                ..Function::default()
            },
        );
    }

    /// The symbol of a function that is to be added. Functions are added in the order of their symbols.
    pub fn new_symbol(&mut self, function: u32) -> SymbolId {
        self.callees.insert(self.next_symbol, function);
        self.next_symbol.0 += 1;
        SymbolId(self.next_symbol.0 - 1)
    }

    /// Each call of a function of the text, and each jump to one: that function and the place, in order.
    pub fn calls(&self) -> Vec<(u32, u32)> {
        let callee = |token: &Token| {
            let symbol = symbol_of(&token.inst).filter(|_| matches!(token.kind, Kind::Call | Kind::Leave));
            self.callees.get(&symbol?).copied().filter(|_| token.inst.operands.iter().all(|&addend| addend == 0))
        };
        let callees: Vec<Option<u32>> = self.tokens.iter().map(callee).collect();
        let call = |(place, &letter): (u32, &u32)| Some(((*callees.get(letter as usize)?)?, place));
        let mut calls: Vec<_> = (0..).zip(&self.letters).filter_map(call).collect();
        calls.sort_unstable();
        calls
    }

    /// The places of a function, without the one that ends it.
    pub fn places(&self, function: u32) -> Range<usize> {
        let start = |function: u32| self.slots.partition_point(|slot| slot.function < function);
        start(function)..start(function + 1) - 1
    }

    /// No edit may part a branch from its label.
    pub fn edit(&mut self, mut edits: Vec<Edit>) {
        if edits.is_empty() {
            return;
        }
        edits.sort_by_key(|edit| (edit.0, edit.1.is_none()));
        edits
            .iter_mut()
            .filter_map(|edit| edit.1.as_mut())
            .for_each(|(letter, slot)| self.count_literal(*letter, slot));
        let growth = |edit: &(u32, Option<_>)| if edit.1.is_some() { 1 } else { -1 };
        let mut next = 0;
        for place in 0..self.letters.len() as u32 {
            next += edits[next..].iter().take_while(|edit| edit.0 <= place).count();
            let Some(&Token { kind: Kind::Branch { distance, .. }, inst, .. }) =
                self.token(self.letters[place as usize])
            else {
                continue;
            };
            let goal = place.wrapping_add_signed(distance);
            let ahead: i32 = edits[next..].iter().take_while(|edit| edit.0 < goal).map(growth).sum();
            let behind: i32 = edits[..next].iter().rev().take_while(|edit| edit.0 > goal).map(growth).sum();
            if ahead != behind {
                let live = self.slots[place as usize].after;
                self.letters[place as usize] = self.branch_letter(&inst, live, distance + ahead - behind);
            }
        }
        edits.iter().for_each(|edit| self.functions[self.slots[edit.0 as usize].function as usize].changed = true);
        splice(&mut self.letters, edits.iter().map(|(place, new)| (*place, new.map(|new| new.0))));
        splice(&mut self.slots, edits.iter().map(|(place, new)| (*place, new.map(|new| new.1))));
    }

    fn label_letter(&mut self, references: u32) -> u32 {
        *self.labels.entry(references).or_insert_with(|| {
            let token = Token::new(Inst::new(self.linkage.links[0].call.instruction), Kind::Label { references }, 0);
            self.tokens.push(token);
            self.tokens.len() as u32 - 1
        })
    }

    fn branch_letter(&mut self, inst: &Inst, live: RegSet, distance: i32) -> u32 {
        let (model, role) = (self.model, self.model.target[inst.instruction].role);
        if !matches!(role, Role::Branch { .. } | Role::Jump { .. }) || inst.predicate.is_some() {
            return FIXED;
        }
        let inst = leading_to(inst, Label(distance as u32));
        let bearing = live & model.flags & model.info(inst.instruction).may_clobber;
        if let Some(known) = self.spellings.find(&inst, &self.tokens, |known, _| known.live == bearing) {
            return known;
        }
        let Some(bytes) = model.forms.bytes(&inst, live) else { return FIXED };
        let physical::Inst { uses, defs, .. } = physical::Inst::new(model, inst, 0);
        let (kind, letter) =
            (Kind::Branch { distance, always: matches!(role, Role::Jump { .. }) }, self.tokens.len() as u32);
        self.tokens.push(Token { uses, defs, cycles: 2, ..Token::new(inst, kind, bytes) });
        self.spellings.add(&inst, Spelling { live: bearing, destroys: RegSet::EMPTY, stack_arguments: false, letter });
        letter
    }

    /// Once slots have come or gone, the distances of branches no longer hold.
    pub fn fix_branches(&mut self) {
        if !std::mem::take(&mut self.has_branches) {
            return;
        }
        let is_fixed = |token: &Token| matches!(token.kind, Kind::Branch { .. } | Kind::Label { .. });
        let fixed: Vec<bool> = self.tokens.iter().map(is_fixed).collect();
        self.letters.iter_mut().filter(|letter| fixed.get(**letter as usize) == Some(&true)).for_each(|it| *it = FIXED);
    }

    pub fn token(&self, letter: u32) -> Option<&Token> {
        self.tokens.get(letter as usize)
    }

    pub fn push(&mut self, letter: u32, mut slot: Slot) {
        self.count_literal(letter, &mut slot);
        self.letters.push(letter);
        self.slots.push(slot);
    }

    fn count_literal(&mut self, letter: u32, slot: &mut Slot) {
        if let Some(Token { inst, .. }) = self.token(letter).filter(|token| token.literal_bytes > 0) {
            let mut operands = self.model.target[inst.instruction].operands.iter().zip(inst.operands);
            let value = operands.find(|(operand, _)| matches!(operand.kind, OperandKind::Literal(_)));
            let key = (slot.function, value.map_or(0, |found| found.1), inst.reference.map(|it| it.to));
            slot.literal = *self.literals.entry(key).or_insert(self.literal_uses.len() as u32);
            self.literal_uses.resize(self.literals.len(), 0);
            self.literal_uses[slot.literal as usize] += 1;
        }
    }

    pub fn end_function(&mut self, last: Slot, function: Function) {
        self.push(FIXED, Slot { item: END, ..last });
        self.functions.push(function);
    }

    /// The token for an instruction after which `live` is live.
    pub fn letter(&mut self, inst: &Inst, live: RegSet, stack_arguments: bool) -> u32 {
        let (model, id) = (self.model, inst.instruction);
        let (is_movable, sensitive) = *self.sensitive[id.index()].get_or_insert_with(|| {
            let has_steps = model.forms.of(id).iter().any(|form| matches!(form.body, Body::Sequence(_)));
            (is_movable(model, id), model.info(id).may_clobber | if has_steps { model.flags } else { RegSet::EMPTY })
        });
        if !is_movable && !is_relocated(model, inst) {
            return FIXED;
        }
        let live = live & sensitive;
        let in_context = |known: &Spelling, _: &Token| known.live == live && known.stack_arguments == stack_arguments;
        if let Some(known) = self.spellings.find(inst, &self.tokens, in_context) {
            return known;
        }
        let Some((token, destroys)) = Token::of(self.model, self.linkage, self.symbols, inst, live, stack_arguments)
        else {
            return FIXED;
        };
        let in_form = |known: &Spelling, its: &Token| {
            (its.bytes, known.destroys, known.stack_arguments) == (token.bytes, destroys, stack_arguments)
        };
        let letter = self.spellings.find(inst, &self.tokens, in_form).unwrap_or_else(|| {
            self.tokens.push(token);
            self.tokens.len() as u32 - 1
        });
        self.spellings.add(inst, Spelling { live, destroys, stack_arguments, letter });
        letter
    }

    /// Whether an instruction has a [letter](Text::letter), whose form destroys no more than flags.
    pub fn can_spell(&self, inst: &Inst, live: RegSet) -> bool {
        (is_movable(self.model, inst.instruction) || is_relocated(self.model, inst))
            && Token::of(self.model, self.linkage, self.symbols, inst, live, false)
                .is_some_and(|found| found.1.is_subset(self.model.flags))
    }
}
