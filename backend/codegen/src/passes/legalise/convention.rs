//! Where arguments and results go: a calling convention's rules, applied to one list of them.

use super::emitter::{Parts, Scalar};
use crate::model::Model;
use smallvec::SmallVec;
use tdl_tables::{Action, ArgumentKind, Contents, Convention, Pass, Reg, RegSet, Test, Type};

/// A scalar or a vector within a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Member {
    pub scalar: Scalar,
    /// Zero unless it is a vector.
    pub lanes: u32,
    /// In bytes, where the value is in memory.
    pub offset: u32,
    pub align: u32,
    /// Its place among the parts of the value.
    pub first_part: u32,
    pub parts_per_lane: u32,
}

impl Member {
    pub fn bits(&self) -> u32 {
        self.scalar.bits * self.lanes.max(1)
    }

    pub fn parts(&self) -> std::ops::Range<usize> {
        self.first_part as usize..(self.first_part + self.parts_per_lane * self.lanes.max(1)) as usize
    }

    fn each_lane(self) -> impl Iterator<Item = Member> {
        (0..self.lanes).map(move |index| Member {
            lanes: 0,
            align: self.scalar.bytes().next_power_of_two().min(self.align),
            first_part: self.first_part + index * self.parts_per_lane,
            ..self
        })
    }

    pub fn kind(&self) -> ArgumentKind {
        match self.lanes {
            0 if self.scalar.float => ArgumentKind::Float,
            0 => ArgumentKind::Integer,
            _ => ArgumentKind::Vector,
        }
    }
}

pub type Members = SmallVec<[Member; 1]>;

/// An argument, a parameter or a result.
#[derive(Clone, Debug)]
pub struct Argument {
    pub kind: ArgumentKind,
    pub members: Members,
    /// Its size and alignment, or those of what a `byval` pointer points to.
    pub bytes: u32,
    pub align: u32,
    pub unnamed: bool,
    /// Whether it is a struct, rather than an array.
    pub structure: bool,
    /// It is marked `inreg`: a narrow integer then stands for bytes that lie in a register as they would in memory.
    pub in_register: bool,
    /// Whether a narrow integer is extended by its sign (true) or by zeros.
    pub extension: Option<bool>,
    /// Empty until it has a value.
    pub parts: Parts,
    /// The members of the aggregate that it stands for, if it is one that travels as an integer.
    pub packed: Option<Box<Members>>,
}

/// Where one member goes: to some registers, and what they do not hold to the stack.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub argument: usize,
    /// Its lanes may have been widened.
    pub member: Member,
    /// The address of a copy goes there instead.
    pub indirect: bool,
    pub registers: SmallVec<[Reg; 8]>,
    pub register_type: Type,
    /// How many registers the bank has from the first of these to its end.
    pub to_end_of_bank: u32,
    pub stack: Option<u32>,
}

pub type Pieces = SmallVec<[Piece; 4]>;

/// What the rules are asked about.
#[derive(Clone, Copy)]
struct Item<'m> {
    argument: usize,
    kind: ArgumentKind,
    members: &'m [Member],
    bytes: u32,
    align: u32,
    unnamed: bool,
    structure: bool,
    /// Its members are the lanes of vectors, which a rule has taken for one aggregate.
    of_lanes: bool,
}

impl Item<'_> {
    fn meets(&self, test: &Test) -> bool {
        (test.kinds.is_empty() || test.kinds.contains(&self.kind))
            && (test.min_bytes..=test.max_bytes).contains(&self.bytes)
            && self.align >= test.min_alignment
            && test.unnamed.is_none_or(|unnamed| unnamed == self.unnamed)
            && test.contents.is_none_or(|contents| !self.of_lanes && self.holds(&contents))
    }

    fn holds(&self, contents: &Contents) -> bool {
        let last = self.members[self.members.len() - 1];
        let (count, bytes) = match self.kind {
            ArgumentKind::Vector => (last.lanes, last.scalar.bytes()),
            _ => (self.members.len() as u32, last.bits().div_ceil(8)),
        };
        count >= contents.min_members
            && (contents.min_member_bytes..=contents.max_member_bytes).contains(&bytes)
            && (!contents.of_floats || last.scalar.float)
            && (!contents.of_vectors || last.lanes > 0)
            && (!contents.odd_lanes || !last.lanes.is_power_of_two() || !last.scalar.bits.is_multiple_of(8))
            && (!contents.structure || self.structure)
    }
}

pub struct Assignment {
    pub pieces: Pieces,
    /// The end of the last argument on the stack.
    pub stack_bytes: u32,
    /// The units that are no longer free.
    taken: RegSet,
    convention: &'static Convention,
    rules: &'static [Pass],
    target: &'static tdl_tables::Target,
}

impl Assignment {
    /// `None` if the rules leave something without a place.
    pub fn new(
        model: &Model,
        convention: &'static Convention,
        rules: &'static [Pass],
        list: &[Argument],
    ) -> Option<Self> {
        let (stack_bytes, target) = (convention.home_bytes.into(), model.target);
        let mut assignment =
            Assignment { pieces: Pieces::new(), stack_bytes, taken: RegSet::EMPTY, convention, rules, target };
        for (argument, &Argument { kind, ref members, bytes, align, unnamed, structure, .. }) in list.iter().enumerate()
        {
            let item = Item { argument, kind, members, bytes, align, unnamed, structure, of_lanes: false };
            // Only scalars of one type that fill their registers travel as a block.
            let is_apart = |member: &Member| {
                member.scalar != members[0].scalar || member.lanes > 0 || member.bits() < target.word_bits.into()
            };
            let mixed = kind == ArgumentKind::Aggregate && members.iter().any(is_apart);
            let placed =
                members.is_empty() || if mixed { assignment.place_members(item) } else { assignment.place(item) };
            if !placed {
                return None;
            }
        }
        Some(assignment)
    }

    pub fn uses_memory(&self) -> bool {
        self.pieces.iter().any(|piece| piece.indirect || piece.stack.is_some())
    }

    /// The index of the register after the last one taken from a list.
    pub fn next(&self, list: &[Reg]) -> usize {
        list.iter().rposition(|&register| !self.is_free(register)).map_or(0, |last| last + 1)
    }

    fn is_free(&self, register: Reg) -> bool {
        !self.target[register].units.intersects(self.taken)
    }

    fn take(&mut self, registers: &[Reg]) {
        registers.iter().for_each(|&register| self.taken |= self.target[register].units);
    }

    fn place(&mut self, item: Item) -> bool {
        self.place_by(self.rules, item)
    }

    fn place_by(&mut self, rules: &[Pass], mut item: Item) -> bool {
        for (index, rule) in rules.iter().enumerate() {
            match rule.action {
                _ if !item.meets(&rule.test) => {}
                Action::Aligned(bytes) => item.align = bytes.into(),
                Action::Widen(_) | Action::Fill(_) => {
                    let members: Members = item.members.iter().map(|&member| widened(member, rule.action)).collect();
                    let bytes = members.iter().map(|member| member.bits().div_ceil(8)).sum::<u32>().max(item.bytes);
                    return self.place_by(&rules[index + 1..], Item { members: &members, bytes, ..item });
                }
                action => {
                    if let Some(placed) = self.act(action, item) {
                        return placed;
                    }
                }
            }
        }
        false
    }

    /// `None` to go on to the next rule.
    fn act(&mut self, action: Action, item: Item) -> Option<bool> {
        match action {
            Action::SkipToEven(bank) => {
                let list = self.list(bank, item)?.1;
                let next = self.next(list);
                self.take(&list[next..next.next_multiple_of(2).min(list.len())]);
                None
            }
            Action::Close(bank) => {
                self.convention.banks[usize::from(bank)].lists.iter().for_each(|list| self.take(list.1));
                None
            }
            Action::Consecutive(bank) | Action::BackFill(bank) | Action::Split(bank) => {
                let (ty, list) = self.list(bank, item)?;
                let needed = item.members.iter().map(|member| registers_needed(item, member, ty)).sum();
                let first = match action {
                    Action::BackFill(_) => {
                        list.windows(usize::max(needed, 1)).position(|run| run.iter().all(|&at| self.is_free(at)))?
                    }
                    _ => self.next(list),
                };
                let splits = matches!(action, Action::Split(_))
                    && !ty.float
                    && first < list.len()
                    && self.stack_bytes == self.convention.home_bytes.into();
                if first + needed <= list.len() && self.convention.banks[usize::from(bank)].descending {
                    let run: SmallVec<[Reg; 8]> = list[first..first + needed].iter().rev().copied().collect();
                    return Some(self.hand_out(item, ty, &run));
                }
                (first + needed <= list.len() || splits).then(|| self.hand_out(item, ty, &list[first..]))
            }
            Action::Fixed(register) => {
                let scalar = item.members[0].scalar;
                let float = self.target.classes.iter().any(|class| class.ty.float && class.members.contains(register));
                let ty = if float { Type::float(scalar.in_tables().bits) } else { self.target.word() };
                (item.members.len() == 1 && registers_needed(item, &item.members[0], ty) == 1)
                    .then(|| self.hand_out(item, ty, &[register]))
            }
            Action::Indirect if item.members.len() > 1 => Some(self.place_members(item)),
            Action::Indirect => {
                let (bytes, member) = (self.target.word().bytes(), item.members[0]);
                let pointer = Member { scalar: self.target.word().into(), lanes: 0, align: bytes, ..member };
                if item.kind == ArgumentKind::Integer && item.members[0] == pointer {
                    return None;
                }
                let placed =
                    self.place(Item { kind: ArgumentKind::Integer, members: &[pointer], bytes, align: bytes, ..item });
                if let Some(piece) = self.pieces.last_mut().filter(|_| placed) {
                    (piece.member, piece.indirect) = (member, true);
                }
                Some(placed)
            }
            Action::Members => match item.kind {
                _ if item.of_lanes => None,
                ArgumentKind::Aggregate | ArgumentKind::FloatAggregate => Some(self.place_members(item)),
                ArgumentKind::Vector => {
                    let vector = item.members[0];
                    let mut lanes: Vec<_> = vector.each_lane().collect();
                    lanes[0].align = vector.align;
                    Some(self.place_members(Item { members: &lanes, ..item }))
                }
                _ => None,
            },
            Action::Stack => Some(self.stack(item)),
            Action::Lanes | Action::EachLane => {
                if item.members.iter().any(|member| member.lanes == 0) {
                    return None;
                }
                let lanes: Vec<_> = item.members.iter().flat_map(|vector| vector.each_lane()).collect();
                let last = item.members[item.members.len() - 1];
                let is_mixed = item.members.iter().any(|member| member.scalar != last.scalar);
                let whole = Item { kind: ArgumentKind::FloatAggregate, members: &lanes, of_lanes: true, ..item };
                match action {
                    Action::EachLane if is_mixed => None,
                    _ if is_mixed && !last.scalar.float => {
                        Some(self.place(Item { kind: ArgumentKind::Aggregate, ..whole }))
                    }
                    _ if !last.scalar.float => (item.kind != ArgumentKind::Vector).then(|| self.place_members(item)),
                    Action::Lanes => last.lanes.is_power_of_two().then(|| self.place(whole)),
                    _ => Some(self.place_members(whole)),
                }
            }
            Action::Aligned(_) | Action::Widen(_) | Action::Fill(_) => None,
        }
    }

    fn place_members(&mut self, item: Item) -> bool {
        item.members.iter().all(|member| {
            let (members, bytes) = (std::slice::from_ref(member), member.bits().div_ceil(8));
            self.place(Item {
                kind: member.kind(),
                members,
                bytes,
                align: member.align,
                structure: false,
                of_lanes: false,
                ..item
            })
        })
    }

    /// The view of a bank that suits an item.
    fn list(&self, bank: u8, item: Item) -> Option<(Type, &'static [Reg])> {
        let lists = self.convention.banks[usize::from(bank)].lists.iter().copied();
        // A half travels in the low bits of a single.
        let bits = item.members[0].bits().max(32);
        let fitting = lists.clone().filter(|list| list.0.float && u32::from(list.0.bits) >= bits);
        fitting.min_by_key(|list| list.0.bits).or_else(|| lists.max_by_key(|list| list.0.bits))
    }

    fn piece(item: Item, member: Member, register_type: Type) -> Piece {
        let registers = SmallVec::new();
        Piece {
            argument: item.argument,
            member,
            indirect: false,
            registers,
            register_type,
            to_end_of_bank: 0,
            stack: None,
        }
    }

    /// Gives the members these registers for as long as they last, and the stack after that.
    fn hand_out(&mut self, item: Item, ty: Type, mut free: &[Reg]) -> bool {
        for member in item.members {
            let needed = registers_needed(item, member, ty);
            let mut piece = Piece { to_end_of_bank: free.len() as u32, ..Self::piece(item, *member, ty) };
            let given;
            (given, free) = free.split_at(needed.min(free.len()));
            self.take(given);
            piece.registers = given.into();
            if given.len() < needed {
                piece.stack = Some(self.stack_bytes);
                self.stack_bytes += (needed - given.len()) as u32 * ty.bytes();
            }
            self.pieces.push(piece);
        }
        true
    }

    fn stack(&mut self, item: Item) -> bool {
        let slot = u32::from(self.convention.slot_bytes).max(1);
        let align = item.align.min(self.convention.stack_alignment.into()).max(slot);
        let mut offset = self.stack_bytes.next_multiple_of(align);
        for member in item.members {
            let bytes = match item.kind {
                ArgumentKind::ByValue => item.bytes,
                ArgumentKind::FloatAggregate if !item.of_lanes && member.lanes == 0 => member.bits().div_ceil(8),
                _ => member.bits().div_ceil(8).next_multiple_of(slot),
            };
            self.pieces.push(Piece { stack: Some(offset), ..Self::piece(item, *member, self.target.word()) });
            offset = offset.saturating_add(bytes);
        }
        self.stack_bytes = offset.min(1 << 31).next_multiple_of(slot);
        offset < 1 << 31
    }
}

fn registers_needed(item: Item, member: &Member, ty: Type) -> usize {
    let bytes = if item.kind == ArgumentKind::ByValue { item.bytes } else { member.bits().div_ceil(8) };
    bytes.div_ceil(ty.bytes()) as usize
}

/// A vector with the integer lanes that an action gives it.
fn widened(member: Member, action: Action) -> Member {
    let bits = match action {
        Action::Widen(bytes) if member.lanes > 0 => 8 * u32::from(bytes),
        Action::Fill(bytes) if member.lanes > 1 && !member.scalar.float => {
            (8 * u32::from(bytes) / member.lanes.next_power_of_two()).max(8)
        }
        _ => 0,
    };
    if bits > member.scalar.bits && member.parts_per_lane == 1 {
        Member { scalar: Scalar::int(bits), ..member }
    } else {
        member
    }
}
