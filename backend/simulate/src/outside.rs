//! What a running program shows to the host: its device page, its trace, and warnings.

use crate::block::Step;
use crate::event::{End, Event, Host};
use crate::program::Program;
use rustc_hash::FxHashSet;
use std::fmt::Write;
use tdl_tables::{InstructionId, Op, Pattern, Target};

/// Offsets in the device page.
const OUTPUT: u64 = 0;
const EXIT: u64 = 8;
const ABORT: u64 = 16;

/// Where the changes start in a line of the trace, after the instruction's text.
const TEXT_WIDTH: usize = 36;

pub(crate) struct Outside<'a> {
    target: &'static Target,
    program: &'a Program<'a>,
    host: &'a mut dyn Host,
    /// The current instruction's line of the trace.
    line: String,
    /// The instructions without a stated effect that call for no further warning.
    excused: FxHashSet<InstructionId>,
}

impl<'a> Outside<'a> {
    pub fn new(target: &'static Target, program: &'a Program<'a>, host: &'a mut dyn Host) -> Outside<'a> {
        // With one processor and no caches, a fence has nothing to do.
        let fences = target.rules.iter().filter(|rule| matches!(rule.pattern, Pattern::Node(_, Op::Fence, _)));
        let excused = fences.flat_map(|rule| rule.steps).map(|step| step.instruction).collect();
        Outside { target, program, host, line: String::new(), excused }
    }

    /// Gives none if there is no device at the address. `value` has its bytes in the order of memory.
    #[cold]
    pub fn store(&mut self, address: u64, bytes: u8, value: u64) -> Option<Result<(), End>> {
        let byte = if self.target.big_endian { value >> (8 * (bytes - 1)) } else { value } as u8;
        Some(match address.wrapping_sub(self.program.host?) {
            OUTPUT => self.host.output(byte).then_some(()).ok_or(End::Interrupted),
            EXIT => Err(End::Exit(byte)),
            ABORT => Err(End::Abort),
            _ => return None,
        })
    }

    #[cold]
    pub fn event(&mut self, event: Event, step: &Step, value: u128) -> Result<(), End> {
        let text = || step.decoded.map(|it| it.text(self.target, step.address)).unwrap_or_default();
        match event {
            Event::Stop(fault) => return Err(End::Fault(fault)),
            Event::Unstated(instruction) if self.excused.insert(instruction) => {
                let (text, place) = (text(), self.program.place(step.address));
                self.host
                    .warn(&format!("`{text}` at {place} does nothing, as the description does not state its effect"));
            }
            Event::Unstated(_) => {}
            Event::Begins => {
                let (text, digits) = (text(), usize::from(self.target.word_bits.min(32) / 4));
                self.end_line()?;
                let function = self.program.function_at(step.address).map_or("", |function| &function.name);
                _ = write!(self.line, "{:0digits$x}  {function:16} {text:TEXT_WIDTH$}", step.address);
            }
            Event::Wrote(name) if value < 10 => _ = write!(self.line, " {name}={value}"),
            Event::Wrote(name) => _ = write!(self.line, " {name}={value:#x}"),
            Event::StoresAt => _ = write!(self.line, " [{value:#x}]"),
            Event::Stores => _ = write!(self.line, "={value:#x}"),
        }
        Ok(())
    }

    pub fn end_line(&mut self) -> Result<(), End> {
        let goes_on = self.line.is_empty() || self.host.trace(self.line.trim_end());
        self.line.clear();
        goes_on.then_some(()).ok_or(End::Interrupted)
    }
}
