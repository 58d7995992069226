//! Flags, attributes and calling conventions.
//!
//! Every release of LLVM adds attributes, so an unknown one is no mistake of syntax: its name is kept, and its brackets
//! are skipped. A list of them ends at the first word that is known to be something else.

use super::constants::is_constant_word;
use super::cursor::Cursor;
use super::harmless;
use super::instructions::is_opcode;
use super::parser::{Parser, unsupported};
use crate::error::Result;
use crate::{CallingConvention, Error, Flags, FunctionFlags, ParameterAttributes};

/// One function attribute.
pub(super) enum Attribute {
    Flags(FunctionFlags),
    Group { number: u32, offset: u32 },
    Align(u32),
    StackAlign(u32),
    String(String, String),
}

#[cold]
pub(super) fn undefined_group(number: u32, offset: u32) -> Error {
    Error::new(offset, format!("the attribute group `#{number}` is not defined; is the file cut short?"))
}

impl Cursor<'_> {
    /// Any flags of an instruction.
    #[inline]
    pub(super) fn flags(&mut self, allowed: Flags) -> Result<Flags> {
        let mut flags = Flags::empty();
        // Most often a type follows at once.
        while self.peek() != b'p' && !self.peek_second().is_ascii_digit() {
            let word = self.peek_word();
            let Some(flag) = instruction_flag(word) else { break };
            if !allowed.contains(flag) {
                return Err(self.error(format!("`{}` is not allowed here", word.escape_ascii())));
            }
            flags |= flag;
            self.advance(word.len());
        }
        Ok(flags)
    }

    /// The next function attribute. Unless a bracket is due to end the list, the end of the line does.
    pub(super) fn function_attribute(&mut self, bracketed: bool) -> Result<Option<Attribute>> {
        let offset = self.offset();
        match self.peek() {
            b'#' if self.peek_second().is_ascii_digit() => {
                self.position += 1;
                return Ok(Some(Attribute::Group { number: self.number()?, offset }));
            }
            b'"' | b'a'..=b'z' if bracketed || !self.at_line_start() => {}
            _ => return Ok(None),
        }
        let start = *self;
        let word = self.peek_word();
        self.skip_token()?;
        if self.peek() == b':' || ends_function_attributes(word) {
            *self = start;
            return Ok(None);
        }
        Ok(Some(match word {
            b"" => {
                *self = start;
                let (key, value) = self.string_attribute()?;
                Attribute::String(key, value)
            }
            b"align" => Attribute::Align(self.alignment_argument()?),
            b"alignstack" => Attribute::StackAlign(self.alignment_argument()?),
            _ => {
                let flags = match word {
                    b"memory" if self.rest().starts_with(b"(none)") => FunctionFlags::READNONE,
                    b"memory" if self.rest().starts_with(b"(read)") => FunctionFlags::READONLY,
                    _ => keyword_flag(word),
                };
                self.skip_arguments()?;
                if flags.is_empty() && !harmless::is_function_attribute(word) {
                    Attribute::String(String::from_utf8_lossy(word).into(), String::new())
                } else {
                    Attribute::Flags(flags)
                }
            }
        }))
    }

    fn string_attribute(&mut self) -> Result<(String, String)> {
        Ok((self.utf8_string()?, if self.eat(b'=') { self.utf8_string()? } else { String::new() }))
    }

    /// `N`, `=N` or `(N)`.
    fn alignment_argument(&mut self) -> Result<u32> {
        let bracketed = !self.eat(b'=') && self.eat(b'(');
        let align = self.alignment()?;
        if bracketed {
            self.expect(b')')?;
        }
        Ok(align)
    }
}

impl Parser<'_, '_> {
    /// The attributes between a type and a name or value.
    #[inline]
    pub(super) fn parameter_attributes(&mut self) -> Result<ParameterAttributes> {
        let mut attributes = ParameterAttributes::default();
        while matches!(self.peek(), b'a'..=b'z' | b'"') {
            if self.eat_word("noundef") || self.eat_word("nonnull") {
                continue;
            }
            let word = self.peek_word();
            if is_constant_word(word) {
                break;
            }
            self.parameter_attribute(word, &mut attributes)?;
        }
        Ok(attributes)
    }

    /// What comes before the result type of a function or call.
    pub(super) fn convention_and_result(&mut self) -> Result<(CallingConvention, ParameterAttributes)> {
        let mut convention = CallingConvention::C;
        let mut attributes = ParameterAttributes::default();
        while matches!(self.peek(), b'a'..=b'z' | b'"') {
            self.address_space()?;
            let word = self.peek_word();
            if Self::is_type_word(word) || (word.is_empty() && self.peek() != b'"') {
                break;
            }
            // No attribute of a result has such a name, and a convention must never be skipped as unknown.
            let takes_arguments = self.byte(self.position + word.len()) == b'(';
            if !(word.ends_with(b"cc") || word.starts_with(b"cc") || (word.contains(&b'_') && !takes_arguments)) {
                self.parameter_attribute(word, &mut attributes)?;
                continue;
            }
            self.advance(word.len());
            convention = match word {
                b"ccc" => CallingConvention::C,
                b"fastcc" => CallingConvention::Fast,
                b"coldcc" => CallingConvention::Cold,
                b"cc" => match self.number::<u32>()? {
                    0 => CallingConvention::C,
                    number => CallingConvention::Named(format!("cc{number}").into()),
                },
                _ => CallingConvention::Named(String::from_utf8_lossy(word).into()),
            };
        }
        Ok((convention, attributes))
    }

    fn parameter_attribute(&mut self, word: &[u8], attributes: &mut ParameterAttributes) -> Result<()> {
        let offset = self.offset();
        if word.is_empty() {
            let (key, value) = self.string_attribute()?;
            self.leave_unread(offset, "", key.as_bytes(), value);
            return Ok(());
        }
        self.skip_token()?;
        match word {
            b"zeroext" => attributes.zero_extend = true,
            b"signext" => attributes.sign_extend = true,
            b"inreg" => attributes.in_register = true,
            b"returned" => attributes.returned = true,
            b"noalias" => attributes.no_alias = true,
            b"align" => attributes.align = Some(self.alignment_argument()?),
            b"alignstack" => attributes.stack_align = Some(self.alignment_argument()?),
            b"sret" | b"byval" | b"elementtype" => {
                self.expect(b'(')?;
                match word {
                    b"sret" => attributes.struct_return = Some(self.object_type()?),
                    b"byval" => attributes.by_value = Some(self.object_type()?),
                    _ => attributes.element_type = Some(self.ty()?),
                }
                self.expect(b')')?;
            }
            // These change where an argument goes, so skipping them would give wrong code.
            b"inalloca" | b"preallocated" | b"nest" | b"swiftself" | b"swifterror" | b"swiftasync" => {
                return Err(unsupported(offset, &format!("the attribute `{}`", word.escape_ascii())));
            }
            _ => {
                if !harmless::is_parameter_attribute(word) {
                    self.leave_unread(offset, "", word, String::new());
                }
                self.skip_arguments()?;
            }
        }
        Ok(())
    }
}

fn ends_function_attributes(word: &[u8]) -> bool {
    matches!(word, b"section" | b"partition" | b"comdat" | b"gc" | b"prefix" | b"prologue" | b"personality")
        || matches!(word, b"define" | b"declare" | b"attributes" | b"target" | b"module" | b"source_filename")
        || is_opcode(word)
}

fn keyword_flag(word: &[u8]) -> FunctionFlags {
    let mut known = <FunctionFlags as bitflags::Flags>::FLAGS.iter();
    known
        .find(|flag| flag.name().as_bytes().eq_ignore_ascii_case(word))
        .map_or(FunctionFlags::empty(), |flag| *flag.value())
}

#[inline]
fn instruction_flag(word: &[u8]) -> Option<Flags> {
    Some(match word {
        b"inbounds" => Flags::INBOUNDS,
        b"nusw" => Flags::NUSW,
        b"nuw" => Flags::NUW,
        b"nsw" => Flags::NSW,
        b"exact" => Flags::EXACT,
        b"disjoint" => Flags::DISJOINT,
        b"nneg" => Flags::NNEG,
        b"samesign" => Flags::SAMESIGN,
        b"nnan" => Flags::NNAN,
        b"ninf" => Flags::NINF,
        b"nsz" => Flags::NSZ,
        b"arcp" => Flags::ARCP,
        b"contract" => Flags::CONTRACT,
        b"afn" => Flags::AFN,
        b"reassoc" => Flags::REASSOC,
        b"fast" => Flags::FAST,
        b"weak" => Flags::WEAK,
        b"volatile" => Flags::VOLATILE,
        _ => return None,
    })
}
