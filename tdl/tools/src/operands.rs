//! Operands for an encoded form: making them up, putting them into bits, and reading them back.

use tdl_language::derive::samples::random;
use tdl_tables::{
    Accepts, Body, Encoding, Expr, Field, Form, Immediate, Instruction, InstructionId, MAX_OPERANDS, OperandKind, Reg,
    Target, Type,
};

/// For each operand: a register's or a condition's index, a list's mask, or a number.
pub type Choice = [i64; MAX_OPERANDS];

/// How many choices are drawn before a guard is taken to admit none.
const ATTEMPTS: u64 = 300;
/// How many values of an irregular immediate are tried, besides the neighbours of one.
const TABLE_SAMPLES: usize = 24;

pub struct Encoded {
    pub target: &'static Target,
    pub id: InstructionId,
    pub instruction: &'static Instruction,
    pub form: &'static Form,
    pub encoding: &'static Encoding,
    /// The bits that no field holds.
    pub mask: u128,
    /// For each operand, values among which each of its bits varies alone.
    pub candidates: Vec<Vec<i64>>,
}

fn ones(width: u8) -> u64 {
    Type::int(width).mask()
}

impl Encoded {
    pub fn all(target: &'static Target) -> Vec<Encoded> {
        let instructions = (0..=u16::MAX).map(InstructionId).zip(target.instructions);
        let forms = instructions.flat_map(|(id, each)| each.forms.iter().map(move |form| (id, each, form)));
        let encoded = forms.filter_map(|(id, instruction, form)| {
            let Body::Encoded(encoding) = &form.body else { return None };
            let mask = encoding.fields.iter().fold(u128::MAX, |mask, field| mask & !field.mask());
            let operands = instruction.operands.iter().zip(form.accepts);
            let candidates = operands.map(|(operand, &accepts)| candidates(target, operand.kind, accepts)).collect();
            Some(Encoded { target, id, instruction, form, encoding, mask, candidates })
        });
        encoded.collect()
    }

    fn immediate(&self, operand: usize) -> Option<&'static Immediate> {
        let Accepts::Immediate(id) = self.form.accepts[operand] else { return None };
        Some(&self.target.immediates[id.index()])
    }

    pub fn is_register(&self, operand: usize) -> bool {
        self.instruction.operands[operand].kind.class().is_some()
    }

    /// The operands in a mask, and those that are tied to them.
    pub fn with_ties(&self, operands: u32) -> u32 {
        let pairs = self.form.ties.iter().chain(self.form.ties).map(|&(output, input)| 1 << output | 1 << input);
        pairs.fold(operands, |all, pair| if all & pair != 0 { all | pair } else { all })
    }

    pub fn set(&self, choice: &mut Choice, operand: usize, value: i64) {
        let tied = self.with_ties(1 << operand);
        (0..MAX_OPERANDS).filter(|index| tied >> index & 1 != 0).for_each(|index| choice[index] = value);
    }

    pub fn admits(&self, choice: &Choice) -> bool {
        self.form.guard.is_none_or(|guard| guard.evaluate(choice) != Some(0))
    }

    pub fn draw(&self, seed: u64) -> Option<Choice> {
        (0..ATTEMPTS).find_map(|attempt| {
            let (mut choice, bits) = (Choice::default(), random(seed, attempt));
            for (operand, values) in self.candidates.iter().enumerate() {
                let place = usize::from((bits >> (16 * operand)) as u16).checked_rem(values.len())?;
                self.set(&mut choice, operand, values[place]);
            }
            self.admits(&choice).then_some(choice)
        })
    }

    /// What a field sees of an operand.
    pub fn reading(&self, operand: usize, value: i64) -> i64 {
        self.target.reading(self.instruction.operands[operand].kind, self.form.accepts[operand], value)
    }

    pub fn encode(&self, choice: &Choice) -> u128 {
        let mut readings = Choice::default();
        (0..self.candidates.len()).for_each(|operand| readings[operand] = self.reading(operand, choice[operand]));
        self.encoding.bits(&readings)
    }

    /// The fields that are slices of the bare operand.
    pub fn plain_fields(&self, operand: usize) -> impl Iterator<Item = &'static Field> + use<> {
        let is_plain =
            move |field: &&Field| matches!(field.value, Expr::Operand(_, index) if usize::from(index) == operand);
        self.encoding.fields.iter().filter(is_plain)
    }

    /// Operands that give these bits. It may miss some whose fields are computed.
    pub fn decode(&self, bits: u128) -> Option<Choice> {
        let mut choice = Choice::default();
        let encoded = self.encoding.fields.iter().fold(0, |all, field| all | field.value.operand_mask());
        for operand in 0..self.candidates.len() {
            if encoded >> operand & 1 != 0 || self.with_ties(1 << operand) & encoded == 0 {
                self.set(&mut choice, operand, self.decode_operand(operand, bits)?);
            }
        }
        (self.admits(&choice) && self.encode(&choice) == bits).then_some(choice)
    }

    fn decode_operand(&self, operand: usize, bits: u128) -> Option<i64> {
        let (known, raw) = self.plain_fields(operand).fold((0, 0), |(known, raw), field| {
            let (mask, from) = (ones(field.width), field.from.min(63));
            (known | mask << from, raw | ((bits >> field.at) as u64 & mask) << from)
        });
        let spelt = match (self.immediate(operand), self.instruction.operands[operand].kind) {
            (Some(set), _) if !set.table.is_empty() => {
                set.table.iter().find(|entry| u64::from(entry.1) == raw).map(|entry| entry.0)
            }
            (Some(set), _) => {
                let extended = Type::int(64 - known.leading_zeros() as u8).wrap(raw as i64);
                [raw as i64, extended].into_iter().find(|&value| set.encode(value).is_some())
            }
            _ => None,
        };
        spelt.into_iter().chain(self.candidates[operand].iter().copied()).find(|&value| {
            let mut readings = Choice::default();
            readings[operand] = self.reading(operand, value);
            let mut own = self.encoding.fields.iter().filter(|field| field.value.operand_mask() == 1 << operand);
            readings[operand] as u64 & known == raw && own.all(|field| field.bits(&readings) == bits & field.mask())
        })
    }

    pub fn show_value(&self, operand: usize, value: i64) -> String {
        match self.instruction.operands[operand].kind {
            _ if self.is_register(operand) => self.target[Reg(value as u8)].name.into(),
            OperandKind::Condition => self.target.conditions[value as usize].name.into(),
            OperandKind::List(_) => format!("{value:#x}"),
            _ => value.to_string(),
        }
    }

    /// As a step is written.
    pub fn show(&self, choice: &Choice) -> String {
        let values: Vec<_> = (0..self.candidates.len()).map(|index| self.show_value(index, choice[index])).collect();
        format!("{}({})", self.instruction.name, values.join(", "))
    }
}

fn candidates(target: &Target, kind: OperandKind, accepts: Accepts) -> Vec<i64> {
    let mut values: Vec<i64> = match (kind, accepts) {
        (OperandKind::List(_), Accepts::Registers(set)) => {
            let members = set.iter().filter_map(|register| 1i64.checked_shl(target[register].number.into()));
            let all = members.clone().fold(0, |all, member| all | member);
            members.flat_map(|member| [member, all & !member, all]).filter(|&mask| mask != 0).collect()
        }
        (_, Accepts::Registers(set)) => {
            // A register that stands for its lowest part is that part, as far as the bits go.
            let stands_in = |&register: &Reg| {
                kind.class().and_then(|class| target.part(register, 0, target[class].ty.bits)).is_some_and(|part| {
                    part != register && set.contains(part) && target[part].number == target[register].number
                })
            };
            return set.iter().filter(|register| !stands_in(register)).map(|register| register.0.into()).collect();
        }
        (OperandKind::Condition, _) => (0..target.conditions.len() as i64).collect(),
        (_, Accepts::Immediate(id)) if !target[id].table.is_empty() => {
            let table = target[id].table;
            let middle = table[table.len() / 2].1;
            let neighbours = table.iter().filter(|entry| (entry.1 ^ middle) & (entry.1 ^ middle).wrapping_sub(1) == 0);
            table.iter().step_by(table.len().div_ceil(TABLE_SAMPLES)).chain(neighbours).map(|entry| entry.0).collect()
        }
        (_, Accepts::Immediate(id)) => {
            let set = &target[id];
            let ty = if let OperandKind::Immediate(ty) = kind { ty } else { target.word() };
            let ends = [set.min, set.max & -i64::from(set.multiple_of), 0];
            let near = ends.into_iter().flat_map(|end| (0..ty.bits.min(64)).map(move |bit| end ^ 1 << bit));
            near.chain(ends).map(|value| ty.wrap(value)).filter(|&value| set.encode(value).is_some()).collect()
        }
        (_, Accepts::Any) => vec![0],
    };
    values.sort_unstable_by_key(|&value| (value.unsigned_abs(), value));
    values.dedup();
    values
}
