//! A function as the code generator hands it over: real instructions on real registers, with no form chosen yet.

use tdl_tables::{ConditionId, InstructionId, MAX_OPERANDS, ModifierId, OperandKind, Reg, RegSet, Target, Timing};

/// A symbol of the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub u32);

/// A place in a function's code. A function's labels are numbered densely from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

/// What an operand refers to. The operand's own value is then the addend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Referent {
    Symbol(SymbolId),
    Label(Label),
    /// An index into [`Code::tables`].
    Table(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub operand: u8,
    pub modifier: Option<ModifierId>,
    pub to: Referent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub instruction: InstructionId,
    /// By the operand's kind: a [`Reg`], a canonical constant (of a literal too), a [`ConditionId`], a list's mask
    /// of register numbers, or an addend. Those that the instruction lacks are zero.
    pub operands: [i64; MAX_OPERANDS],
    pub reference: Option<Reference>,
    /// Only beside the first, and always to a symbol.
    pub second: Option<Reference>,
    /// It runs only if this holds. Emission puts prefixes before each run of such instructions.
    pub predicate: Option<ConditionId>,
}

impl Inst {
    pub fn new(instruction: InstructionId) -> Inst {
        Inst { instruction, operands: [0; MAX_OPERANDS], reference: None, second: None, predicate: None }
    }

    /// The flags that its result depends on: those that its conditions test, or else those that its meaning reads.
    pub fn flags_tested(&self, target: &Target) -> RegSet {
        let instruction = &target[self.instruction];
        let operands = instruction.operands.iter().zip(self.operands);
        let tested = operands.filter(|(operand, _)| operand.kind == OperandKind::Condition);
        let conditions = tested.map(|(_, number)| ConditionId(number as u8)).chain(self.predicate);
        conditions.map(|condition| target[condition].reads).reduce(|all, more| all | more).unwrap_or_else(|| {
            // What saves the status register takes the flags as they happen to be.
            let is_flag = |&unit: &Reg| target[unit].bits == 1 && !instruction.effects.opaque;
            instruction.reads.iter().filter(is_flag).collect()
        })
    }

    #[inline]
    pub fn references(&self) -> impl Iterator<Item = Reference> + use<> {
        self.reference.into_iter().chain(self.second)
    }

    /// The units that it reads and those that it writes, by its operands and its meaning.
    pub fn units(&self, target: &Target) -> (RegSet, RegSet) {
        let instruction = &target[self.instruction];
        let (mut reads, mut writes) = (instruction.reads, instruction.writes);
        for (index, operand) in (0..).zip(instruction.operands) {
            let named = || Some(self.register(index)).filter(|&register| target[register].constant.is_none());
            let units = || named().map_or(RegSet::EMPTY, |register| target[register].units);
            match operand.kind {
                OperandKind::Input(_) => reads |= units(),
                OperandKind::Output(_) | OperandKind::EarlyOutput(_) => writes |= units(),
                OperandKind::Condition => reads |= target.conditions[self.operands[usize::from(index)] as usize].reads,
                OperandKind::List(class) => writes |= target.units(target[class].members),
                _ => {}
            }
        }
        (reads, writes)
    }

    /// The cycles after its issue at which it needs a unit that it reads.
    pub fn needs_at(&self, target: &Target, timing: &Timing, unit: Reg) -> i8 {
        self.operand_timing(target, timing, unit, false).unwrap_or(timing.late_of(target[unit].bits == 1))
    }

    /// The cycles after its issue at which it gives a unit, if that is part of an output operand.
    pub fn gives_at(&self, target: &Target, timing: &Timing, unit: Reg) -> Option<i8> {
        self.operand_timing(target, timing, unit, true)
    }

    #[inline]
    fn operand_timing(&self, target: &Target, timing: &Timing, unit: Reg, is_output: bool) -> Option<i8> {
        let operands = (0..).zip(target[self.instruction].operands);
        let holding = operands.filter(|&(index, operand)| {
            operand.kind.class().is_some()
                && operand.kind.is_output() == is_output
                && target[self.register(index)].units.contains(unit)
        });
        holding.map(|(index, _)| timing.operands[usize::from(index)]).min()
    }

    pub fn reference_at(&self, operand: u8) -> Option<Reference> {
        self.references().find(|reference| reference.operand == operand)
    }

    pub fn refer(&mut self, reference: Reference) {
        let (first, other) = match self.reference {
            Some(first) if matches!(reference.to, Referent::Symbol(_)) => (first, Some(reference)),
            other => (reference, other),
        };
        (self.reference, self.second) = (Some(first), other);
    }

    pub fn register(&self, operand: u8) -> Reg {
        Reg(self.operands[usize::from(operand)] as u8)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Label(Label),
    Inst {
        inst: Inst,
        /// Units that hold a value still needed after it, which its form must not clobber.
        live: RegSet,
        /// The byte offset in the input of what it came from.
        source: u32,
    },
    /// Inline assembly, with its operands substituted.
    Assembly {
        text: Box<[u8]>,
        source: u32,
    },
}

impl Item {
    /// Whether two do the same, wherever in the input they came from. Inline assembly never does.
    pub fn is_same(&self, other: &Item) -> bool {
        match (self, other) {
            (Item::Label(own), Item::Label(its)) => own == its,
            (Item::Inst { inst, live, .. }, Item::Inst { inst: its, live: its_live, .. }) => {
                (inst, live) == (its, its_live)
            }
            _ => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Code {
    pub items: Vec<Item>,
    pub label_count: u32,
    /// Each is used by exactly one dispatch instruction.
    pub tables: Vec<Vec<Label>>,
    /// Labels whose address is taken, and the symbol by which code and data refer to each.
    pub label_symbols: Vec<(Label, SymbolId)>,
    /// Whether a far branch may go by way of a near one, which is smaller and slower.
    pub relays: bool,
    /// Whether jump tables and far branches take their quickest forms, rather than their smallest.
    pub is_quick: bool,
}

/// In a step of a sequence, the end of its last step.
pub(crate) const SKIP: Label = Label(u32::MAX);

/// The start of its first step. It is reckoned from the end too: the addend is minus the size of them all.
pub(crate) const AGAIN: Label = Label(u32::MAX - 1);
