//! Which instructions of the text can move down past which others.

use super::text::{Slot, Text};
use super::token::{Kind, Token};
use smallvec::SmallVec;
use std::ops::Range;
use tdl_tables::{Reg, Role};

/// How many instructions may be passed over on the way to one place, and how many may be brought together there.
const MAX_PASSED: usize = 5;
pub const MAX_GATHERED: usize = 12;

/// Letters, each with how far before some place it stands.
pub type Offers = SmallVec<[(u32, u8); MAX_PASSED + 1]>;

/// What an instruction does to memory.
struct Touch {
    stores: bool,
    /// The bytes from a register, if they are known.
    bytes: Option<(Reg, Range<i64>)>,
}

impl Touch {
    fn of(text: &Text, Token { inst, literal_bytes, .. }: &Token) -> Option<Touch> {
        let instruction = &text.model.target[inst.instruction];
        let bytes = match instruction.role {
            Role::Access(it) if it.index.is_none() && it.update.is_none() && inst.reference.is_none() => {
                let start = it.offset.map_or(0, |offset| inst.operands[usize::from(offset)]);
                Some((inst.register(it.base), start..start + (i64::from(it.bytes) << u8::from(it.second.is_some()))))
            }
            _ => None,
        };
        let stores = instruction.effects.stores;
        (stores || instruction.effects.loads && *literal_bytes == 0).then_some(Touch { stores, bytes })
    }

    fn commutes(&self, other: &Touch) -> bool {
        let both = self.bytes.as_ref().zip(other.bytes.as_ref());
        !self.stores && !other.stores
            || both.is_some_and(|(a, b)| a.0 == b.0 && (a.1.end <= b.1.start || b.1.end <= a.1.start))
    }
}

pub struct Mobility<'a, 'b> {
    pub text: &'b Text<'a>,
}

impl Mobility<'_, '_> {
    /// Its token, if it may change places with others. What writes a register that is always live does not.
    fn loose(&self, place: usize) -> Option<&Token> {
        let token = self.text.token(*self.text.letters.get(place)?)?;
        let kept = (self.text.slots[place].before - token.uses) | self.text.linkage.stack;
        let is_plain = token.kind == Kind::Plain && token.inst.predicate.is_none() && !token.is_transfer;
        (is_plain && !token.defs.intersects(kept)).then_some(token)
    }

    /// A bit for each of the next few slots that this one cannot move past. All are set if it must stay.
    pub fn obstacles(&self, place: usize) -> u32 {
        let Some(own) = self.loose(place) else { return u32::MAX };
        let (text, touch, mut passable) = (self.text, Touch::of(self.text, own), 1u32);
        for distance in 1..MAX_GATHERED + MAX_PASSED {
            let Some(other) = self.loose(place + distance) else { break };
            let Slot { after, is_ordered, .. } = text.slots[place + distance];
            let written = other.defs - (text.model.flags - after);
            let shares = own.defs.intersects(other.uses | written) || own.uses.intersects(other.defs);
            let commutes = |own: &Touch| Touch::of(text, other).is_none_or(|other| !is_ordered && own.commutes(&other));
            passable |= u32::from(!shares && touch.as_ref().is_none_or(commutes)) << distance;
        }
        !passable
    }

    /// What could come next before the instructions that have been brought to `end`, whose distances are the bits of
    /// `held`. One that must stay counts only if nothing lies between, and `may_stay` holds.
    pub fn offers(
        &self,
        (end, held): (u32, u32),
        obstacles: impl Fn(usize) -> u32,
        may_stay: impl Fn(&Token) -> bool,
    ) -> Offers {
        let (mut offers, mut passed) = (Offers::new(), 0u32);
        for distance in 1..=(MAX_GATHERED + MAX_PASSED - 1).min(end as usize) {
            passed <<= 1;
            if held >> distance & 1 != 0 {
                continue;
            }
            let place = end as usize - distance;
            let (letter, obstacles) = (self.text.letters[place], obstacles(place));
            if obstacles == u32::MAX && !self.text.token(letter).is_some_and(&may_stay) {
                break;
            }
            if passed & obstacles == 0 && offers.iter().all(|offer| offer.0 != letter) {
                offers.push((letter, distance as u8));
            }
            passed |= 1;
            if passed.count_ones() as usize > MAX_PASSED || self.text.tokens[letter as usize].kind == Kind::Call {
                break;
            }
        }
        offers
    }
}
