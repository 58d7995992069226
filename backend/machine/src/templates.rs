//! The spellings of all forms, sorted so that the assembler finds those that begin like a statement.

use crate::encode::encoding_of;
use tdl_tables::{Form, InstructionId, Piece, Subtarget};

/// The spellings of all forms, since a text can change the features, in order of their first byte.
#[derive(Debug)]
pub(crate) struct Templates(Vec<Template>);

#[derive(Debug)]
pub(crate) struct Template {
    /// Zero if it does not begin with text.
    pub first: u8,
    /// The text that it begins with, up to any space.
    pub head: &'static [u8],
    pub instruction: InstructionId,
    pub form: &'static Form,
    pub pieces: &'static [Piece],
    pub is_alias: bool,
}

impl Templates {
    pub fn new(subtarget: Subtarget) -> Templates {
        let mut templates = Vec::new();
        for (index, instruction) in subtarget.target.instructions.iter().enumerate() {
            for form in instruction.forms {
                let spellings = encoding_of(form).into_iter().flat_map(|it| [&it.syntax].into_iter().chain(it.aliases));
                for (number, &pieces) in spellings.enumerate() {
                    let head = match pieces.first() {
                        Some(Piece::Text(text)) => {
                            text.as_bytes().split(u8::is_ascii_whitespace).next().unwrap_or_default()
                        }
                        _ => &[],
                    };
                    templates.push(Template {
                        first: head.first().map_or(0, u8::to_ascii_lowercase),
                        head,
                        instruction: InstructionId(index as u16),
                        form,
                        pieces,
                        is_alias: number > 0,
                    });
                }
            }
        }
        // Of two readings of one size, the one that is printed like this wins.
        templates.sort_by_key(|it| (it.first, it.form.bytes, it.is_alias));
        Templates(templates)
    }

    pub fn starting_with(&self, first: u8) -> &[Template] {
        let start = self.0.partition_point(|template| template.first < first);
        &self.0[start..start + self.0[start..].partition_point(|template| template.first == first)]
    }
}
