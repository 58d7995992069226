//! The directives that define symbols or say what they are, and `.reloc`.

use super::data::checked_alignment;
use super::fragment::Requested;
use super::reader::Reader;
use super::scan::{Cursor, Outcome};
use crate::assembled::{Meaning, Name, Value, symbol_of};
use crate::{Binding, Fixup, FixupTarget, Label, LaidOut, Section, SymbolKind, Visibility};
use tdl_tables::RelocationId;

impl Reader<'_> {
    /// Reads the directive if it is one about symbols.
    pub(super) fn symbol_directive(&mut self, name: &str, cursor: &mut Cursor) -> Result<bool, String> {
        match name {
            ".global" | ".globl" | ".xdef" => self.each_name(cursor, |it| {
                it.binding = it.binding.filter(|&it| it == Binding::Weak).or(Some(Binding::Global))
            }),
            ".weak" => self.each_name(cursor, |it| it.binding = Some(Binding::Weak)),
            ".local" => self.each_name(cursor, |it| it.binding = Some(Binding::Local)),
            // A tool may always take an internal symbol for a hidden one.
            ".hidden" | ".internal" => self.each_name(cursor, |it| it.visibility = Some(Visibility::Hidden)),
            ".protected" => self.each_name(cursor, |it| it.visibility = Some(Visibility::Protected)),
            ".extern" | ".xref" => self.each_name(cursor, |_| {}),
            ".type" => self.symbol_type(cursor),
            ".size" => {
                let index = self.first_name(cursor)?;
                self.expression(cursor).map(|size| self.names[index].size = Some(size))
            }
            ".set" | ".equ" => self.first_name(cursor).and_then(|index| self.assign(index, cursor)),
            ".equiv" => {
                let index = self.first_name(cursor)?;
                self.define(index, Meaning::Undefined).and_then(|()| self.assign(index, cursor))
            }
            ".eqv" => self.first_name(cursor).and_then(|index| self.defer(index, cursor)),
            ".weakref" if self.is_file => {
                let (index, of) = (self.first_name(cursor)?, self.name(&cursor.name()?));
                self.weak_references.push(of);
                self.define(index, Meaning::Alias { of, offset: 0 })
            }
            ".comm" | ".common" | ".lcomm" => self.common(cursor, name == ".lcomm"),
            ".unreq" => match self.register_names.remove(&cursor.name()?.to_ascii_lowercase()) {
                Some(_) => Ok(()),
                None => Err("no register has this name".into()),
            },
            ".reloc" if self.history.is_some() => self.request_relocation(cursor),
            _ => return Ok(false),
        }
        .map(|()| true)
    }

    fn each_name(&mut self, cursor: &mut Cursor, change: impl Fn(&mut Name)) -> Outcome {
        self.each(cursor, |reader, cursor| {
            let index = reader.name(&cursor.name()?);
            change(&mut reader.names[index]);
            Ok(())
        })
    }

    pub(super) fn first_name(&mut self, cursor: &mut Cursor) -> Result<usize, String> {
        let index = self.name(&cursor.name()?);
        cursor.expect(",").map(|()| index)
    }

    fn symbol_type(&mut self, cursor: &mut Cursor) -> Outcome {
        let index = self.name(&cursor.name()?);
        cursor.eat(",");
        self.names[index].kind = Some(match cursor.type_word() {
            b"function" | b"STT_FUNC" => SymbolKind::Function,
            b"object" | b"STT_OBJECT" | b"common" | b"STT_COMMON" => SymbolKind::Data,
            b"tls_object" | b"STT_TLS" => SymbolKind::ThreadLocal,
            b"notype" | b"STT_NOTYPE" => SymbolKind::Unknown,
            _ => return Err("expected a type such as `%function` or `%object`".into()),
        });
        Ok(())
    }

    /// Makes the name another for a register, if the text is one that no symbol could be.
    fn alias_register(&mut self, index: usize, cursor: &mut Cursor) -> bool {
        let text = cursor.0.trim_ascii();
        let is_register = self.is_only_a_register(text);
        if is_register {
            self.register_names.insert(self.names[index].text.to_ascii_lowercase(), text.to_vec());
            cursor.0 = &[];
        }
        is_register
    }

    pub(super) fn assign(&mut self, mut index: usize, cursor: &mut Cursor) -> Outcome {
        if self.alias_register(index, cursor) {
            return Ok(());
        }
        let meaning = match self.expression(cursor)? {
            Value { plus: Some(of), minus: None, modifier: None, addend, .. } => match self.names[of].meaning {
                Meaning::Alias { of: first, offset } if of == index => {
                    Meaning::Alias { of: first, offset: offset.wrapping_add(addend) }
                }
                _ => Meaning::Alias { of, offset: addend },
            },
            value => Meaning::Constant(self.fold(value)?),
        };
        let old = &mut self.names[index];
        match old.meaning {
            Meaning::Constant(_) => old.meaning = Meaning::Undefined,
            // What has used the old address keeps it.
            Meaning::Alias { .. } => {
                let (kept, fresh) = (old.meaning, self.unnamed(Meaning::Undefined));
                self.names.swap(index, fresh);
                (self.names[index].meaning, self.names[fresh].meaning, index) = (kept, Meaning::Undefined, fresh);
                self.by_text.insert(self.names[index].text.to_vec(), index);
            }
            _ if old.is_used_early && matches!(meaning, Meaning::Constant(_)) && self.history.is_some() => {
                self.assume()
            }
            _ => {}
        }
        self.define(index, meaning)
    }

    /// Gives a name an expression that is worked out anew at each use.
    pub(super) fn defer(&mut self, index: usize, cursor: &mut Cursor) -> Outcome {
        if self.alias_register(index, cursor) {
            return Ok(());
        }
        let (text, name) = (cursor.0.into(), &self.names[index]);
        if name.meaning != Meaning::Undefined {
            return self.define(index, Meaning::Undefined);
        }
        // Earlier uses, and other files, see the value that it has here.
        if name.is_used_early || name.binding.is_some() {
            self.assign(index, cursor)?;
        }
        cursor.0 = &[];
        self.deferred.insert(index, text);
        Ok(())
    }

    fn common(&mut self, cursor: &mut Cursor, local: bool) -> Outcome {
        let (index, size) = (self.first_name(cursor)?, self.constant(cursor)?);
        let alignment = checked_alignment(self.optional(cursor)?.unwrap_or(natural_alignment(size)))?;
        let name = &mut self.names[index];
        name.binding = if local { Some(Binding::Local) } else { name.binding.or(Some(Binding::Global)) };
        (name.kind, name.size) = (Some(SymbolKind::Data), Some(Value::number(size)));
        self.define(index, Meaning::Common { alignment })
    }

    /// What only `.weakref` refers to need not be defined.
    pub(super) fn weaken_references(&mut self) {
        for &index in &self.weak_references {
            let name = &mut self.names[index];
            if name.meaning == Meaning::Undefined && !name.is_used_early {
                name.binding.get_or_insert(Binding::Weak);
            }
        }
    }

    fn request_relocation(&mut self, cursor: &mut Cursor) -> Outcome {
        let mut place = self.expression(cursor)?;
        place.plus.get_or_insert_with(|| self.start_of_section());
        cursor.expect(",")?;
        let word = cursor.word();
        let is_meant = |it: &tdl_tables::Relocation| match word {
            b"BFD_RELOC_NONE" => it.number == 0,
            _ => it.name.as_bytes() == word,
        };
        let relocation = self.target.relocations.iter().position(is_meant).ok_or("the relocation is unknown")?;
        let to = if cursor.eat(",") { self.expression(cursor)? } else { Value { addend: 0, ..place } };
        let is_plain = |value: Value| value.plus.is_some() && value.minus.is_none() && value.modifier.is_none();
        if !is_plain(place) || !is_plain(to) || to.addend != 0 && !self.target.elf.rela {
            return Err("expected a place and a symbol".into());
        }
        self.requested.push((self.source, Requested { place, relocation: RelocationId(relocation as u8), to }));
        Ok(())
    }

    /// Adds the relocations of `.reloc`. The error is the source of one whose place is not in a section.
    pub(super) fn place_relocations(&self, fragments: &mut [(Section, LaidOut)]) -> Result<(), u32> {
        for &(source, Requested { place, relocation, to }) in &self.requested {
            let Some(Meaning::Label { fragment, label: Label(label) }) = place.plus.map(|it| self.names[it].meaning)
            else {
                return Err(source);
            };
            let code = &mut fragments[fragment].1;
            let offset = u32::try_from(place.addend.wrapping_add(code.labels[label as usize].into())).ok();
            let offset = offset.filter(|&offset| offset <= code.size()).ok_or(source)?;
            let place = FixupTarget::Symbol(symbol_of(to.plus.ok_or(source)?));
            code.code.relocations.push(Fixup { offset, relocation, place, addend: to.addend, data_bytes: 0 });
            code.code.relocations.sort_by_key(|fixup| fixup.offset);
        }
        Ok(())
    }
}

/// What GNU as gives a common symbol that states none.
fn natural_alignment(size: i64) -> i64 {
    const LARGEST: u64 = 16;
    (size as u64).clamp(1, LARGEST).next_power_of_two() as i64
}
