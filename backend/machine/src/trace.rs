//! A comment before an instruction in assembly, which ties it to the input and to the tables.

use crate::print::Text;
use tdl_tables::{InstructionId, Target};

const MARK: &str = " trace ";

/// What [`Output::Traced`](crate::Output) says of the instruction on the next line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The byte offset in the input of what it came from.
    pub source: u32,
    pub instruction: InstructionId,
    pub bytes: u8,
}

impl Trace {
    pub(crate) fn write(self, target: &Target, text: &mut Text) {
        text.push(target.assembly.comment).push(MARK).number(self.source.into());
        text.push(" ").number(self.instruction.0.into()).push(" ").number(self.bytes.into()).push("\n");
    }

    /// The trace that a line of assembly holds, if it is one.
    pub fn read(target: &Target, line: &str) -> Option<Trace> {
        let mut numbers = line.strip_prefix(target.assembly.comment)?.strip_prefix(MARK)?.split(' ');
        let source = numbers.next()?.parse().ok()?;
        let instruction = InstructionId(numbers.next()?.parse().ok()?);
        let bytes = numbers.next()?.parse().ok()?;
        (instruction.index() < target.instructions.len()).then_some(Trace { source, instruction, bytes })
    }
}
