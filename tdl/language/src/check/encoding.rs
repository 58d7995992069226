//! Lays a concatenation out as fixed bits and fields. Each bit belongs to exactly one piece, by construction.

use super::{Reading, Term, TermKind, Typer};
use crate::diagnostic::Checked;
use tdl_tables::{Expr, Field, Type};

pub struct Layout {
    pub bytes: u8,
    pub fixed: u128,
    pub fields: &'static [Field],
}

impl Typer {
    /// `widths` holds the width that each operand has without a slice. An encoding is a whole number of units, and one
    /// of those that is no whole number of bytes is padded with zeros above it.
    pub fn layout(&mut self, bits: &Term, widths: &[Option<u8>], unit: u8) -> Checked<Layout> {
        let mut pieces = Vec::new();
        self.pieces(bits, widths, &mut pieces)?;
        let unit = usize::from(unit.clamp(8, 64));
        let (total, padded): (usize, _) =
            (pieces.iter().map(|piece| usize::from(piece.width)).sum(), unit.next_power_of_two());
        if !total.is_multiple_of(unit) || total / unit * padded > 128 || total == 0 {
            let widths = pieces.iter().map(|piece| piece.width.to_string()).collect::<Vec<_>>().join(" + ");
            let wanted =
                if unit == 8 { "16 whole bytes".into() } else { format!("{} units of {unit} bits", 128 / padded) };
            return self
                .fail(bits.span, format!("an encoding has 1 to {wanted}, but this has {total} bits ({widths})"));
        }
        let (mut at, mut fixed, mut fields) = (total, 0, Vec::new());
        for mut piece in pieces {
            while piece.width > 0 {
                let width = piece.width.min(if unit == padded { 64 } else { ((at - 1) % unit + 1) as u8 });
                (piece.width, at) = (piece.width - width, at - usize::from(width));
                let field = Field {
                    from: piece.from + piece.width,
                    width,
                    at: (at / unit * padded + at % unit) as u8,
                    ..piece
                };
                match piece.value.evaluate_with(&mut |_, _| None) {
                    Some(value) => fixed |= value >> field.from << field.at & field.mask(),
                    None => fields.push(field),
                }
            }
        }
        Ok(Layout { bytes: (total / unit * padded / 8) as u8, fixed, fields: fields.leak() })
    }

    fn pieces(&mut self, term: &Term, widths: &[Option<u8>], pieces: &mut Vec<Field>) -> Checked<()> {
        let reading = Reading::Encoding(widths);
        let (value, from, width) = match term.kind() {
            TermKind::Concatenation(high, low) => {
                let high = self.pieces(high, widths, pieces);
                return self.pieces(low, widths, pieces).and(high);
            }
            TermKind::Operand(index) => {
                (Expr::Operand(Type::I64, *index), 0, self.bare_width(widths, *index, term.span)?)
            }
            TermKind::Slice(inner, low, width) => (self.sliced(inner, low + width, reading, term.span)?, *low, *width),
            _ => {
                let value = self.piece(term, reading)?;
                if value.ty() == Type::I64 && term.operands() != 0 {
                    return self.fail(term.span, "this has no width; slice it, as in `(x - 1)[4:0]`");
                }
                (value, 0, value.ty().bits)
            }
        };
        pieces.push(Field { value, from, width, at: 0 });
        Ok(())
    }
}
