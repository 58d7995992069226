//! Integer and floating-point literals. One that does not fit its type is an error, never rounded or cut.

use smallvec::{SmallVec, smallvec};

use super::cursor::Cursor;
use crate::FloatKind;
use crate::error::Result;
use crate::fold::truncate;

type Words = SmallVec<[u64; 4]>;

impl Cursor<'_> {
    /// An integer of at most 64 bits, zero-extended.
    #[inline]
    pub(super) fn integer(&mut self, bits: u32) -> Result<u64> {
        let negative = self.peek() == b'-';
        let largest = if negative { 1 << (bits - 1) } else { truncate(u64::MAX, bits) };
        match self.digits_at(self.position + usize::from(negative)) {
            Some((magnitude, end)) if magnitude <= largest => {
                self.move_to(end);
                Ok(if negative { truncate(magnitude.wrapping_neg(), bits) } else { magnitude })
            }
            _ => Ok(self.wide_integer(bits)?[0]),
        }
    }

    /// An integer of any width, in decimal or as `u0x...`.
    pub(super) fn wide_integer(&mut self, bits: u32) -> Result<Words> {
        let word = self.peek_word();
        let (negative, radix, digits) = match word {
            [b'-', digits @ ..] => (true, 10, digits),
            [b'u', b'0', b'x', digits @ ..] => (false, 16, digits),
            digits => (false, 10, digits),
        };
        let too_large = || self.error(format!("this number does not fit in `i{bits}`"));
        if digits.is_empty() {
            return Err(self.expected("an integer"));
        }
        let mut words: Words = smallvec![0; bits.div_ceil(64) as usize];
        let (top, top_bits) = (words.len() - 1, (bits - 1) % 64 + 1);
        for &digit in digits {
            let mut carry = char::from(digit).to_digit(radix).ok_or_else(|| self.expected("an integer"))?.into();
            for word in &mut words {
                (*word, carry) = word.carrying_mul(radix.into(), carry);
            }
            if carry != 0 || truncate(words[top], top_bits) != words[top] {
                return Err(too_large());
            }
        }
        if negative && words.iter().any(|&word| word != 0) {
            let mut carry = true;
            for word in &mut words {
                (*word, carry) = (!*word).overflowing_add(carry.into());
            }
            words[top] = truncate(words[top], top_bits);
            if words[top] >> (top_bits - 1) == 0 {
                return Err(too_large());
            }
        }
        self.advance(word.len());
        Ok(words)
    }

    /// The bits of a float. Decimal and plain hexadecimal literals are doubles, whatever the type.
    pub(super) fn float(&mut self, kind: FloatKind) -> Result<u128> {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte)).count();
        let literal = std::str::from_utf8(&rest[..length]).unwrap_or("");
        let own_prefix = match kind {
            FloatKind::Half => "0xH",
            FloatKind::BFloat => "0xR",
            FloatKind::Fp128 => "0xL",
            FloatKind::Float | FloatKind::Double => "",
        };
        let bits = match (kind, literal.strip_prefix(own_prefix)) {
            (FloatKind::Half | FloatKind::BFloat, Some(digits)) => u16::from_str_radix(digits, 16).ok().map(u128::from),
            // The low word is written first.
            (FloatKind::Fp128, Some(digits)) if digits.len() == 32 => {
                u128::from_str_radix(digits, 16).ok().map(|bits| bits.rotate_left(64))
            }
            _ => double(literal).and_then(|bits| convert(bits, kind)),
        };
        let bits = bits.ok_or_else(|| self.expected(&format!("a constant that `{}` holds exactly", kind.keyword())))?;
        self.advance(length);
        Ok(bits)
    }
}

fn double(literal: &str) -> Option<u64> {
    match literal.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => literal.parse().ok().filter(|_| literal.contains('.')).map(f64::to_bits),
    }
}

/// A double in another format, if nothing is lost. Hardware conversion would quieten a signalling NaN.
fn convert(double: u64, kind: FloatKind) -> Option<u128> {
    let (exponent_bits, fraction_bits) = match kind {
        FloatKind::Half => (5, 10),
        FloatKind::BFloat => (8, 7),
        FloatKind::Float => (8, 23),
        FloatKind::Double => return Some(double.into()),
        // Any other decimal has already been rounded to a double.
        FloatKind::Fp128 => return (double << 1 == 0).then_some(u128::from(double) << 64),
    };
    let (exponent, fraction) = ((double >> 52 & 0x7ff) as i32, truncate(double, 52));
    let bias = (1 << (exponent_bits - 1)) - 1;
    let shifted =
        |value: u64, shift: i32| (shift <= 52 && value.trailing_zeros() >= shift as u32).then(|| value >> shift);
    let magnitude = match exponent - 1023 + bias {
        _ if exponent == 0 => (fraction == 0).then_some(0)?,
        _ if exponent == 0x7ff => ((2 * bias + 1) as u64) << fraction_bits | shifted(fraction, 52 - fraction_bits)?,
        biased if biased > 2 * bias => return None,
        biased if biased > 0 => (biased as u64) << fraction_bits | shifted(fraction, 52 - fraction_bits)?,
        subnormal => shifted(fraction | 1 << 52, 53 - fraction_bits - subnormal)?,
    };
    Some((double >> 63 << (exponent_bits + fraction_bits) | magnitude).into())
}
