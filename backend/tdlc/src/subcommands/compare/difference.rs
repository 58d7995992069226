//! A diff of assembly that is blind to the names of registers and labels.
//!
//! One more live value can shift every register after it, and one more block every label. Numbering them in order of
//! appearance would shift just the same, so lines are compared with the names blanked out, and shown as they are.

use std::collections::BTreeMap;

use similar::{Algorithm, DiffTag, capture_diff_slices, group_diff_ops};

use crate::table::printable;

/// Unchanged lines shown on each side of a change.
const CONTEXT: usize = 3;

pub struct Line {
    pub text: String,
    /// With each register as its type, and each local label as `.L`.
    pub shape: String,
}

impl Line {
    pub fn new(line: &str, registers: &BTreeMap<String, String>) -> Line {
        let text = format!("{}{}", if line.starts_with(['\t', ' ']) { "    " } else { "" }, printable(line));
        let ends_word = |character: char| !(character.is_alphanumeric() || "_.$".contains(character));
        let mut shape = String::new();
        for piece in text.split_inclusive(ends_word) {
            let word = piece.trim_end_matches(ends_word);
            match registers.get(word) {
                Some(ty) => shape.extend(["%", ty]),
                None => shape += if word.starts_with(".LB") { ".L" } else { word },
            }
            shape += &piece[word.len()..];
        }
        Line { text, shape }
    }
}

/// A unified diff. Unchanged lines are shown as the new side has them.
pub fn unified(old: &[Line], new: &[Line]) -> String {
    let [before, after] = [old, new].map(|lines| lines.iter().map(|line| &line.shape).collect::<Vec<_>>());
    let mut text = String::new();
    for group in group_diff_ops(capture_diff_slices(Algorithm::Myers, &before, &after), CONTEXT) {
        text += &format!("{}\n", similar::udiff::UnifiedHunkHeader::new(&group));
        for (tag, before, after) in group.iter().map(similar::DiffOp::as_tag_tuple) {
            let (removed, mark) = if tag == DiffTag::Equal { (&old[..0], ' ') } else { (&old[before], '+') };
            text.extend(removed.iter().map(|line| format!("-{}\n", line.text)));
            text.extend(new[after].iter().map(|line| format!("{mark}{}\n", line.text)));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<Line> {
        let registers = [("p", "i32"), ("q", "i32"), ("wide", "i64")].map(|(name, ty)| (name.into(), ty.into())).into();
        text.split(';').map(|line| Line::new(line, &registers)).collect()
    }

    #[test]
    fn renaming_is_no_difference() {
        assert_eq!(unified(&lines(".LB0_1:;get p, [q];go .LB0_1"), &lines(".LB3_7:;get q, [p];go .LB3_7")), "");
    }

    #[test]
    fn widths_constants_and_symbols_are_differences() {
        for changed in ["get wide, 4, p_table", "get p, 8, p_table", "get p, 4, q_table"] {
            let expected = format!("@@ -1 +1 @@\n-get p, 4, p_table\n+{changed}\n");
            assert_eq!(unified(&lines("get p, 4, p_table"), &lines(changed)), expected);
        }
    }
}
