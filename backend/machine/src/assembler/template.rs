//! Reads an instruction by matching the syntax of forms against its text.
//!
//! Every template that begins like the text is tried. An operand that a template does not show, or shows only through
//! a computed number, is then found from the form's ties, sets and guard.

use super::complete::{Match, bind, canonical, complete};
use super::fragment::Reading;
use super::reader::Reader;
use super::scan::{Cursor, is_sigil, is_word, number};
use crate::Inst;
use crate::assembled::{Meaning, Value};
use crate::encode::immediate_at;
use crate::forms::mentions;
use crate::print::{float_value, register_name};
use smallvec::SmallVec;
use tdl_tables::{ClassId, ConditionId, Features, Form, Immediate, OperandKind, Piece, Reg, Requires, Target, Type};

impl Reader<'_> {
    /// Every reading of an instruction, smallest first; at least one. On failure, `text` is left where it goes wrong.
    pub(super) fn readings(
        &mut self,
        text: &mut Cursor,
        predicate: Option<ConditionId>,
    ) -> Result<Vec<Reading>, String> {
        let (whole, features) = (*text, self.processor.now.features);
        self.unknown_name = None;
        let (readings, furthest) = self.sized_readings(whole, predicate, features);
        if !readings.is_empty() {
            return Ok(readings);
        }
        let extended = Features(features.0 | self.processor.optional.0);
        if extended != features
            && let (readings, _) = self.sized_readings(whole, predicate, extended)
            && let Some(first) = readings.first()
        {
            self.processor.change(Requires { all: first.form.requires.all, none: Features(0) });
            return Ok(readings);
        }
        if let Some(other) = self.matching(whole, predicate, |form| !form.requires.holds(features)).0.first() {
            let requires = other.form.requires;
            let wrong = self.target.features.iter().enumerate().filter_map(|(index, feature)| {
                let lacking = (requires.all.0 & !features.0) >> index & 1 != 0;
                let excess = (requires.none.0 & features.0) >> index & 1 != 0;
                (lacking || excess).then(|| format!("{}{}", if lacking { "+" } else { "-" }, feature.name))
            });
            let wrong = wrong.collect::<Vec<_>>().join(",");
            return Err(format!("the instruction is not available on this processor: it needs `{wrong}`"));
        }
        *text = furthest.unwrap_or(whole);
        let unknown = self.unknown_name.map(|index| &self.names[index].text).filter(|text| !text.is_empty());
        match predicate {
            _ if let Some(name) = unknown.map(|text| text.escape_ascii()) => {
                Err(format!("no form of this instruction takes these operands; `{name}` is no register or constant"))
            }
            _ if furthest.is_some() => Err("no form of this instruction takes these operands".into()),
            Some(condition) => {
                Err(format!("expected an instruction with the condition `{}`", self.target[condition].name))
            }
            None => Err("the instruction is unknown".into()),
        }
    }

    /// As [`Self::matching`], by the forms that these features have, and of the size that any suffix asks for.
    fn sized_readings<'t>(
        &mut self,
        text: Cursor<'t>,
        predicate: Option<ConditionId>,
        features: Features,
    ) -> (Vec<Reading>, Option<Cursor<'t>>) {
        let (mut readings, furthest) = self.matching(text, predicate, |form| form.requires.holds(features));
        for &(suffix, bytes) in self.target.assembly.size_suffixes {
            // It may come before a further suffix, as one that gives a type.
            let mnemonic = { text }.take_while(|byte| is_word(byte) || byte == b'.');
            let mut parts = mnemonic.windows(suffix.len().max(1)).enumerate().filter(|_| readings.is_empty());
            let is_whole = |at: usize| mnemonic.get(at + suffix.len()).is_none_or(|&next| !is_word(next));
            let found = parts.find(|&(at, part)| part.eq_ignore_ascii_case(suffix.as_bytes()) && is_whole(at));
            let Some((at, _)) = found else { continue };
            let plain = [&text.0[..at], &text.0[at + suffix.len()..]].concat();
            let is_tried = |form: &Form| form.requires.holds(features) && form.bytes == bytes;
            readings = self.matching(Cursor(&plain), predicate, is_tried).0;
        }
        (readings, furthest)
    }

    /// The readings by some of the forms; and, if the mnemonic is theirs, the last operand that any of them reached.
    fn matching<'t>(
        &mut self,
        text: Cursor<'t>,
        predicate: Option<ConditionId>,
        is_tried: impl Fn(&Form) -> bool,
    ) -> (Vec<Reading>, Option<Cursor<'t>>) {
        let templates = self.forms.templates();
        let first = text.0.first().map_or(0, u8::to_ascii_lowercase);
        let (mut readings, mut furthest) = (Vec::new(), None::<Cursor>);
        for template in templates.starting_with(first).iter().chain(templates.starting_with(0)) {
            if !{ text }.take(template.head) || !is_tried(template.form) {
                continue;
            }
            let inst = Inst { predicate, ..Inst::new(template.instruction) };
            let reading = Reading::new(inst, template.form);
            let mut state = Match {
                reading,
                cursor: text,
                last_operand: text,
                bound: 0,
                computed: SmallVec::new(),
                in_mnemonic: true,
                saw_predicate: false,
                is_marked: false,
            };
            let matched = self.pieces(&mut state, template.pieces).is_some();
            if !state.in_mnemonic && furthest.is_none_or(|it| it.0.len() > state.last_operand.0.len()) {
                furthest = Some(state.last_operand);
            }
            if matched
                && state.cursor.peek().is_none()
                && (predicate.is_none() || state.saw_predicate)
                && complete(self.target, &mut state).is_some()
            {
                readings.push(state.reading);
            }
        }
        if readings.iter().any(|it| !it.is_doubtful) {
            readings.retain(|it| !it.is_doubtful);
        }
        readings.sort_by_key(|reading| reading.form.bytes);
        (readings, furthest)
    }

    fn pieces(&mut self, state: &mut Match, pieces: &'static [Piece]) -> Option<()> {
        for (index, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Text(text) => self.text(state, text)?,
                Piece::Operand(operand)
                    if is_inside_word(pieces, index)
                        && state.cursor.0.first().is_some_and(u8::is_ascii_digit)
                        && immediate_at(self.target, state.reading.form, *operand).is_some() =>
                {
                    let value = number(state.cursor.take_while(|byte| byte.is_ascii_digit()))?;
                    bind(state, *operand, value)?;
                }
                Piece::Operand(operand) => self.operand(state, *operand)?,
                Piece::Computed(value) if is_inside_word(pieces, index) => {
                    state.computed.push((value, number(state.cursor.take_while(|byte| byte.is_ascii_digit()))?));
                }
                Piece::Computed(value) => {
                    let shown = self.operand_value(&mut state.cursor)?;
                    state.computed.push((value, self.known_now(shown).ok()?));
                }
                Piece::Predicate(text) => {
                    state.saw_predicate = true;
                    match state.reading.inst.predicate {
                        Some(expected) => (condition(self.target, &mut state.cursor)? == expected).then_some(())?,
                        None => self.text(state, text)?,
                    }
                }
                Piece::UnlessZero(operand, inner) => {
                    let mut shown = state.clone();
                    // To show what can only be zero may mean more than to leave it out.
                    let set = immediate_at(self.target, state.reading.form, *operand);
                    shown.reading.is_doubtful |= set.is_some_and(|it| it.table.len() == 1);
                    match self.pieces(&mut shown, inner) {
                        Some(()) => *state = shown,
                        None => bind(state, *operand, 0)?,
                    }
                }
            }
        }
        Some(())
    }

    /// A value as a number. A name that has no meaning yet may be set further down, unless it is a register's.
    pub(super) fn known_now(&mut self, value: Value) -> Result<i64, String> {
        if self.names_register(value) {
            return Err("expected a constant".into());
        }
        self.folded(value)
    }

    fn folded(&mut self, value: Value) -> Result<i64, String> {
        let is_undefined = |&index: &usize| self.names[index].meaning == Meaning::Undefined;
        let undefined = value.plus.into_iter().chain(value.minus).find(is_undefined);
        self.fold(value).inspect_err(|_| self.unknown_name = undefined.or(self.unknown_name))
    }

    pub(super) fn names_register(&self, value: Value) -> bool {
        let mut names = value.plus.into_iter().chain(value.minus).map(|index| &self.names[index]);
        names.any(|name| name.meaning == Meaning::Undefined && self.register_called(&name.text).is_some())
    }

    pub(super) fn register_called(&self, word: &[u8]) -> Option<Reg> {
        let (target, is_word) = (self.target, |name: &&str| !word.is_empty() && is_named(name, &[], word));
        let own = target.registers.iter().position(|it| it.bits > 1 && is_named(it.name, it.aliases, word));
        own.or_else(|| target.classes.iter().find_map(|class| class.names.iter().position(is_word)))
            .map(|at| Reg(at as u8))
    }

    /// Whether a word is a register's name with a sigil, which no symbol has.
    pub(super) fn is_only_a_register(&self, word: &[u8]) -> bool {
        word.first().is_some_and(|&first| is_sigil(first)) && self.register_called(word).is_some()
    }

    /// The register that a directive names next.
    pub(super) fn named_register(&self, cursor: &mut Cursor) -> Result<Reg, String> {
        let word = cursor.register_word();
        let word = self.register_names.get(&word.to_ascii_lowercase()).map_or(word, Vec::as_slice);
        self.register_called(word).ok_or_else(|| "expected a register".into())
    }

    /// After the mnemonic, space is free, the prefix of an immediate is optional, and a register or a number may be
    /// spelled in any of its ways.
    fn text(&mut self, state: &mut Match, text: &str) -> Option<()> {
        let (mut template, cursor) = (Cursor(text.as_bytes()), &mut state.cursor);
        let prefix = self.target.assembly.immediate_prefix;
        while let Some(&byte) = template.0.first() {
            if byte.is_ascii_whitespace() {
                let ends = |next: &u8| !is_word(*next) && *next != b'.';
                (!state.in_mnemonic || cursor.0.first().is_none_or(ends)).then_some(())?;
                state.in_mnemonic = false;
                template.skip_space();
                cursor.skip_space();
            } else if state.in_mnemonic {
                cursor.take(template.take_while(|byte| !byte.is_ascii_whitespace())).then_some(())?;
            } else if let Some(mark) =
                [prefix, "#"].into_iter().find(|it| !it.is_empty() && template.take(it.as_bytes()))
            {
                state.is_marked = cursor.eat(mark);
            } else if is_word(byte) {
                let (expected, mut after) = (template.word(), *cursor);
                let found = after.word();
                let names =
                    |word: &[u8]| self.target.registers.iter().position(|it| is_named(it.name, it.aliases, word));
                let same = found.eq_ignore_ascii_case(expected)
                    || number(expected).is_some_and(|value| number(found) == Some(value))
                    || names(expected).is_some_and(|register| names(found) == Some(register));
                // The word may run on into an operand.
                if same { *cursor = after } else { cursor.skip_space().take(expected).then_some(())? }
            } else {
                cursor.skip_space().take(&[byte]).then_some(())?;
                template.0 = &template.0[1..];
            }
        }
        Some(())
    }

    fn operand(&mut self, state: &mut Match, operand: u8) -> Option<()> {
        state.last_operand = state.cursor;
        let (target, cursor) = (self.target, &mut state.cursor);
        let is_quoted = cursor.0.trim_ascii_start().starts_with(b"\"");
        let kind = target[state.reading.inst.instruction].operands[usize::from(operand)].kind;
        let is_marked = std::mem::take(&mut state.is_marked)
            || matches!(kind, OperandKind::Immediate(_)) && !state.in_mnemonic && cursor.eat("#");
        if !matches!(kind, OperandKind::Input(_) | OperandKind::Output(_) | OperandKind::EarlyOutput(_))
            && !matches!(kind, OperandKind::List(_) | OperandKind::Condition)
        {
            let mut after = *cursor;
            state.reading.is_doubtful |= after.eat("-") && after.word() == b"0"
                || !is_marked && self.register_called({ *cursor }.register_word()).is_some();
        }
        let immediate = immediate_at(target, state.reading.form, operand);
        let takes_symbol = immediate.is_some_and(|it| {
            it.pc_relative.is_some() || it.relocations.iter().any(|&id| target[id].modifier.is_none())
        });
        let value = match kind {
            OperandKind::Input(class) | OperandKind::Output(class) | OperandKind::EarlyOutput(class) => {
                register(target, class, cursor)?.0.into()
            }
            OperandKind::List(class) => list(target, class, cursor)?,
            OperandKind::Condition => condition(target, cursor)?.0.into(),
            OperandKind::Immediate(ty) if ty.float => float_bits(ty, cursor.float()?, immediate)?,
            OperandKind::Immediate(ty) => match immediate.and_then(|immediate| named(immediate, cursor)) {
                Some(value) => ty.wrap(value),
                None => match self.operand_value(cursor)? {
                    Value { plus: None, minus: None, addend, modifier: None, .. } => canonical(ty, addend)?,
                    Value { plus: None, minus: None, addend, modifier, .. } => {
                        let relocation = immediate?.relocations.iter().find(|&&id| target[id].modifier == modifier)?;
                        // A distance from this place to a number is known only to the linker, which takes no numbers.
                        target[*relocation].value.is_none_or(|it| !mentions(&it, 1)).then_some(())?;
                        part_of(
                            immediate?,
                            target[*relocation].value.map_or(Some(addend), |it| it.evaluate(&[addend, 0]))?,
                        )
                    }
                    value if value.modifier.is_none() && !takes_symbol => {
                        canonical(ty, if is_marked { self.folded(value) } else { self.known_now(value) }.ok()?)?
                    }
                    value if value.modifier.is_none() && self.names_register(value) && !is_quoted => return None,
                    value => address(&mut state.reading, operand, value)?,
                },
            },
            OperandKind::Literal(ty) if cursor.eat("=") => {
                state.reading.pooled = true;
                cursor.eat("#");
                let value = self.operand_value(cursor)?;
                value.constant().map_or_else(|| address(&mut state.reading, operand, value), |it| canonical(ty, it))?
            }
            OperandKind::Literal(_) | OperandKind::Label | OperandKind::Callee | OperandKind::Table => {
                self.place(state, operand, kind)?
            }
        };
        bind(state, operand, value)
    }

    /// Reads an operand that is a place, and gives its addend, or the field for a number.
    fn place(&mut self, state: &mut Match, operand: u8, kind: OperandKind) -> Option<i64> {
        /// What reaches this far is for any address, so a number there is not meant as a distance.
        const FAR: i64 = 1 << 30;
        let (target, reading, cursor) = (self.target, &mut state.reading, &mut state.cursor);
        let (is_marked, used_name) = (cursor.eat("#"), std::mem::take(&mut self.uses_name));
        let value = self.operand_value(cursor);
        let is_named = self.uses_name;
        self.uses_name |= used_name;
        let Some((number, set)) = value?.constant().zip(immediate_at(target, reading.form, operand)) else {
            return address(reading, operand, value?);
        };
        if set.pc_relative.is_none() {
            // The form holds the address itself, or its low bits.
            return set.encode(number & Type::int(set.region_bits).mask() as i64);
        } else if is_named && !is_marked {
            let index = self.name(format!(".L.absolute.{number:x}").as_bytes());
            self.names[index].meaning = Meaning::Constant(number);
            return address(reading, operand, Value::name(index));
        }
        // Where operands can name the program counter, that is how to load from a distance.
        let is_spelled_otherwise = matches!(kind, OperandKind::Literal(_)) && target.frame.program_counter.is_some()
            || !is_marked && !target.assembly.immediate_prefix.is_empty();
        reading.is_bare_distance = !is_marked;
        set.encode(number).filter(|_| !is_spelled_otherwise && set.max < FAR)
    }
}

/// Whether a piece follows a letter, as a number in a name does.
fn is_inside_word(pieces: &[Piece], index: usize) -> bool {
    matches!(pieces[..index].last(), Some(Piece::Text(text)) if text.bytes().last().is_some_and(is_word))
}

/// Notes that an operand is an address, and gives its addend.
fn address(reading: &mut Reading, operand: u8, value: Value) -> Option<i64> {
    let place = if reading.address.is_none() { &mut reading.address } else { &mut reading.second };
    let first = place.replace((operand, value)).is_none();
    (first && value.plus.is_some() && value.minus.is_none()).then_some(value.addend)
}

/// The low bits of a value that an immediate holds.
fn part_of(immediate: &Immediate, value: i64) -> i64 {
    let ty = Type::int(64 - immediate.max.abs_diff(immediate.min).leading_zeros() as u8);
    if immediate.min < 0 { ty.wrap(value) } else { value & ty.mask() as i64 }
}

fn is_named(name: &str, aliases: &[&str], word: &[u8]) -> bool {
    aliases.iter().chain([&name]).any(|name| name.as_bytes().eq_ignore_ascii_case(word))
}

fn register(target: &Target, class: ClassId, cursor: &mut Cursor) -> Option<Reg> {
    let word = cursor.register_word();
    target[class].members.iter().find(|&register| {
        let name = register_name(target, class, register);
        is_named(name, if name == target[register].name { target[register].aliases } else { &[] }, word)
    })
}

fn list(target: &Target, class: ClassId, cursor: &mut Cursor) -> Option<i64> {
    let mut mask = 0;
    loop {
        let first = target[register(target, class, cursor)?].number;
        let last = if cursor.eat("-") { target[register(target, class, cursor)?].number } else { first };
        (first <= last && last < 64).then_some(())?;
        mask = (first..=last).fold(mask, |mask, number| mask | 1 << number);
        let mut ahead = *cursor;
        if !ahead.eat(",") || register(target, class, &mut ahead).is_none() {
            return Some(mask);
        }
        cursor.eat(",");
    }
}

/// The condition with the longest name that comes next; it may be a part of a mnemonic.
fn condition(target: &Target, cursor: &mut Cursor) -> Option<ConditionId> {
    let conditions = target.conditions.iter().enumerate();
    let names = conditions.flat_map(|(index, it)| it.aliases.iter().chain([&it.name]).map(move |name| (index, name)));
    let (index, name) =
        names.filter(|(_, name)| { *cursor }.take(name.as_bytes())).max_by_key(|(_, name)| name.len())?;
    cursor.take(name.as_bytes());
    Some(ConditionId(index as u8))
}

fn named(immediate: &Immediate, cursor: &mut Cursor) -> Option<i64> {
    immediate.names.iter().find_map(|&(name, value)| {
        let mut after = *cursor;
        (after.eat(name) && after.0.first().is_none_or(|&next| !is_word(next))).then(|| *cursor = after)?;
        Some(value)
    })
}

fn float_bits(ty: Type, value: f64, immediate: Option<&Immediate>) -> Option<i64> {
    let listed = immediate.into_iter().flat_map(|immediate| immediate.table).map(|entry| entry.0);
    let mut candidates = [0, value.to_bits() as i64, (value as f32).to_bits().into()].into_iter().chain(listed);
    candidates
        .find(|&bits| float_value(ty, bits as u64 & ty.mask()).to_bits() == value.to_bits())
        .map(|bits| ty.wrap(bits))
}
