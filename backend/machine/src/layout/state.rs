//! The state of a layout: its nodes, literal pools and jump tables.

use super::nodes::{Flexible, Leaf, NONE, Node, Origin, Raw, Variant};
use crate::{Forms, Inst, Label, Referent};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use tdl_tables::{ModifierId, RegSet, Relaxation, TableBase, TableFormat, Target};

/// Keeps every offset far from the limit of a `u32`.
pub(super) const MAX_BYTES: u32 = 1 << 30;

pub(crate) struct Layout<'a> {
    pub(super) forms: &'a Forms,
    pub(super) target: &'static Target,
    pub(super) relaxation: Option<&'static Relaxation>,
    pub(super) executable: bool,
    /// As the [request](crate::Request) has them.
    pub fills_slots: bool,
    pub lists: bool,
    /// As the [code](crate::Code) has it.
    pub is_quick: bool,
    pub(super) nodes: Vec<Node>,
    pub(super) leaves: Vec<Leaf>,
    pub(super) flexibles: Vec<Flexible>,
    pub(super) tables: Vec<Table<'a>>,
    pub(super) pools: Pools,
    pub(super) known: Known,
    /// The offset of each label.
    pub(super) labels: Vec<u32>,
    pub(super) raws: Vec<Raw>,
    /// The line number and text of statements of assembly, for errors.
    pub(super) statements: Vec<(u32, String)>,
    /// What the next node comes from.
    pub(super) origin: Origin,
    /// Whether the next node is part of assembly, which no pool may interrupt and which is printed as it was written.
    pub verbatim: bool,
    pub(super) size: u32,
}

/// Lists of variants are kept, since they do not depend on which label or symbol is meant.
pub(super) type Known = RefCell<FxHashMap<(Inst, RegSet), Rc<[Variant]>>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Literal {
    /// The constant, or the addend.
    pub value: i64,
    pub address: Option<(Referent, Option<ModifierId>)>,
    pub bytes: u8,
    pub alignment: u32,
    /// If it is a distance from its load, a number that keeps any other load from sharing it.
    pub distance: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub literal: u32,
    /// From the start of its pool while that is pending, and of the function afterwards.
    pub offset: u32,
    /// The last offset that all its loads reach.
    pub deadline: i64,
    /// The entry that held the same literal before it.
    pub previous: u32,
}

pub(super) struct Pool {
    /// It follows this many nodes.
    pub after: usize,
    pub jump: Option<Leaf>,
    pub alignment: u32,
    pub entries: Range<u32>,
    pub end: u32,
}

#[derive(Default)]
pub(super) struct Pools {
    pub literals: Vec<Literal>,
    pub numbers: FxHashMap<Literal, u32>,
    pub entries: Vec<Entry>,
    pub placed: Vec<Pool>,
    /// For each literal, its newest entry.
    pub latest: Vec<u32>,
    /// For each flexible that loads a literal: the next to load the same one, and roughly the bytes up to it.
    pub next_uses: Vec<(u32, u32)>,
    /// The flexibles that read the pending pool.
    pub users: Vec<u32>,
}

pub(super) struct Table<'a> {
    pub targets: &'a [Label],
    /// The flexible that dispatches through it.
    pub dispatch: u32,
    /// Of an inline table's first entry, and of the end of the dispatch.
    pub offset: u32,
    pub dispatch_end: u32,
    /// The flexible of each stub, in order, and of the stub for each target that has one.
    pub stubs: Vec<usize>,
    pub stub_for: FxHashMap<Label, usize>,
}

impl Table<'_> {
    pub fn new(targets: &[Label]) -> Table<'_> {
        Table { targets, dispatch: NONE, offset: 0, dispatch_end: 0, stubs: Vec::new(), stub_for: FxHashMap::default() }
    }

    /// The offset in the code that entries count from, unless the linker works them out.
    pub fn base(&self, format: TableFormat) -> Option<u32> {
        match format.base {
            TableBase::End => Some(self.dispatch_end),
            TableBase::Table if format.inline => Some(self.offset),
            _ => None,
        }
    }
}

impl<'a> Layout<'a> {
    pub fn new(forms: &'a Forms, label_count: u32, executable: bool) -> Layout<'a> {
        let target = forms.subtarget.target;
        Layout {
            forms,
            target,
            relaxation: target
                .elf
                .relaxation
                .as_ref()
                .filter(|it| executable && it.requires.holds(forms.subtarget.features)),
            executable,
            fills_slots: true,
            lists: false,
            is_quick: false,
            nodes: Vec::new(),
            leaves: Vec::new(),
            flexibles: Vec::new(),
            tables: Vec::new(),
            pools: Pools::default(),
            known: Known::default(),
            labels: vec![NONE; label_count as usize],
            raws: Vec::new(),
            statements: Vec::new(),
            origin: Origin { source: 0, statement: NONE },
            verbatim: false,
            size: 0,
        }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn has_assembly(&self) -> bool {
        !self.raws.is_empty() || !self.statements.is_empty()
    }
}
