//! Lays a concatenation out as fixed bits and fields. Each bit belongs to exactly one piece, by construction.

use super::{Reading, Term, TermKind, Typer};
use crate::diagnostic::Checked;
use tdl_tables::{Expr, Field, Type};

pub struct Layout {
    pub bytes: u8,
    pub fixed: u64,
    pub fields: &'static [Field],
}

impl Typer {
    /// `widths` holds the width that each operand has without a slice.
    pub fn layout(&mut self, bits: &Term, widths: &[Option<u8>]) -> Checked<Layout> {
        let mut pieces = Vec::new();
        self.pieces(bits, widths, &mut pieces)?;
        let total: usize = pieces.iter().map(|piece| usize::from(piece.width)).sum();
        if !total.is_multiple_of(8) || total > 64 || total == 0 {
            let widths = pieces.iter().map(|piece| piece.width.to_string()).collect::<Vec<_>>().join(" + ");
            return self
                .fail(bits.span, format!("an encoding has 1 to 8 whole bytes, but this has {total} bits ({widths})"));
        }
        let (mut at, mut fixed, mut fields) = (total as u8, 0, Vec::new());
        for piece in pieces {
            at -= piece.width;
            match piece.value.evaluate_with(&mut |_, _| None) {
                Some(value) => fixed |= ((value >> piece.from) as u64 & Type::int(piece.width).mask()) << at,
                None => fields.push(Field { at, ..piece }),
            }
        }
        Ok(Layout { bytes: (total / 8) as u8, fixed, fields: fields.leak() })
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
