//! Metadata: where each node lies, parsing one on demand, and the attachments that steer code generation.

use super::cursor::Cursor;
use crate::error::Result;
use crate::{LoopHints, Metadata, MetadataId, MetadataValue, Module, Unroll};

impl<'t> Cursor<'t> {
    /// `!7`, or a node written in place, which is passed over.
    #[inline]
    pub(super) fn node(&mut self) -> Result<MetadataId> {
        match self.digits_at(self.position + 1) {
            Some((number, end)) if self.peek() == b'!' && number < MetadataId::IN_PLACE.into() => {
                self.move_to(end);
                Ok(MetadataId(number as u32))
            }
            _ => self.node_in_place(),
        }
    }

    fn node_in_place(&mut self) -> Result<MetadataId> {
        let id = MetadataId(self.offset() | MetadataId::IN_PLACE);
        self.node_kind()?;
        self.skip_item()?;
        Ok(id)
    }

    /// Reads up to the opening bracket of a node.
    fn node_kind(&mut self) -> Result<&'t str> {
        self.eat_word("distinct");
        let start = *self;
        let kind = self.word_at(self.position + 1);
        if self.peek() == b'!' {
            self.advance(1 + kind.len());
            if self.peek() == if kind.is_empty() { b'{' } else { b'(' } {
                return Ok(ascii(kind));
            }
        }
        Err(start.expected("a metadata node"))
    }

    /// Passes the body of a numbered node. A compiler writes one to a line, which is quick to pass.
    pub(super) fn skip_node_definition(&mut self) -> Result<()> {
        self.node_kind()?;
        let mut next = Cursor::new(self.text, self.line_end(self.position));
        let line = self.text[self.position..next.position].trim_ascii_end();
        let closed = line.last() == Some(if self.peek() == b'{' { &b'}' } else { &b')' });
        // Only a line that the next definition follows is sure to be whole.
        let resume = next;
        if closed && next.peek() == b'!' && next.skip_token().is_ok() && next.peek() == b'=' {
            *self = resume;
            return Ok(());
        }
        self.skip_item()
    }

    /// The name and node of an attachment, such as `!dbg !7`.
    #[inline]
    pub(super) fn attachment(&mut self) -> Result<(&'t [u8], MetadataId)> {
        let name = self.word_at(self.position + 1);
        if self.peek() != b'!' || name.is_empty() {
            return Err(self.expected("a metadata attachment"));
        }
        self.advance(1 + name.len());
        Ok((name, self.node()?))
    }

    /// Passes the rest of an item in a bracketed list.
    pub(super) fn skip_to_delimiter(&mut self) -> Result<()> {
        while !b",)}".contains(&self.peek()) {
            self.skip_item()?;
        }
        Ok(())
    }

    fn metadata_value(&mut self, module: &Module<'t>) -> Result<MetadataValue<'t>> {
        if let Some((number, end)) = self.digits_at(self.position)
            && matches!(self.byte(end), b',' | b')')
        {
            self.position = end;
            return Ok(MetadataValue::Integer(number.into()));
        }
        if self.rest().starts_with(b"!\"") {
            self.position += 1;
        }
        let (offset, word) = (self.offset(), self.peek_word());
        match (self.peek(), word) {
            (b'"', _) => return Ok(MetadataValue::String(self.string()?)),
            (b'!', _) | (_, b"distinct") => {
                let node = self.node()?;
                return module.index.nodes.check(node, offset).map(|_| MetadataValue::Node(node));
            }
            _ => {}
        }
        // What remains is a word, words joined by `|`, or a type and a value. The last token tells which.
        let (mut last, mut tokens, mut joined) = (*self, 0, false);
        while !b",)}".contains(&self.peek()) {
            joined |= self.peek() == b'|';
            (last, tokens) = (*self, tokens + 1);
            self.skip_item()?;
        }
        let last_word = last.peek_word();
        let words = || MetadataValue::Word(ascii(&self.text[offset as usize..last.position + last_word.len()]));
        Ok(match last_word {
            _ if tokens == 0 => return Err(self.expected("a metadata value")),
            _ if joined => words(),
            b"null" if tokens == 1 => MetadataValue::Null,
            b"true" | b"false" => MetadataValue::Integer((last_word == b"true").into()),
            [b'0'..=b'9' | b'-', ..] if tokens == 1 || word.starts_with(b"i") => {
                ascii(last_word).parse().map_or(MetadataValue::Other, MetadataValue::Integer)
            }
            [_, ..] if tokens == 1 => words(),
            _ if last.peek() == b'@' => {
                let global = module.index.globals.get(&last.name(b'@')?);
                global.map_or(MetadataValue::Other, |&global| MetadataValue::Global(global))
            }
            _ => MetadataValue::Other,
        })
    }
}

fn ascii(word: &[u8]) -> &str {
    std::str::from_utf8(word).unwrap_or("")
}

pub(super) fn read<'t>(module: &Module<'t>, id: MetadataId) -> Result<Metadata<'t>> {
    let mut cursor = Cursor::new(module.text, module.index.nodes.check(id, 0)? as usize);
    let kind = cursor.node_kind()?;
    cursor.advance(1);
    let mut fields = Vec::with_capacity(if cursor.peek() == b')' { 0 } else { 8 });
    while cursor.next_item(fields.is_empty(), if kind.is_empty() { b'}' } else { b')' })? {
        let mut name = cursor.peek_word();
        if cursor.byte(cursor.position + name.len()) == b':' {
            cursor.advance(name.len() + 1);
        } else {
            name = b"";
        }
        fields.push((name, cursor.metadata_value(module)?));
    }
    Ok(Metadata { kind, fields })
}

/// The weights of a `!prof` node; none if it holds something else.
pub(super) fn branch_weights(module: &Module, id: MetadataId) -> Result<Vec<u32>> {
    let node = read(module, id)?;
    if node.values().next().and_then(MetadataValue::string) != Some(b"branch_weights") {
        return Ok(Vec::new());
    }
    // Weights are unsigned, but are printed as signed.
    Ok(node.values().filter_map(MetadataValue::integer).map(|weight| weight as u32).collect())
}

pub(super) fn loop_hints(module: &Module, id: MetadataId) -> Result<LoopHints> {
    let mut hints = LoopHints::default();
    for property in read(module, id)?.values().filter_map(MetadataValue::node).filter(|&node| node != id) {
        // With `-g` the loop's source range is here too, and is not worth parsing.
        if !Cursor::new(module.text, module.index.nodes.check(property, 0)? as usize).node_kind()?.is_empty() {
            continue;
        }
        let property = read(module, property)?;
        let mut values = property.values();
        let name = values.next().and_then(MetadataValue::string).unwrap_or(b"");
        let request = match name.strip_prefix(b"llvm.loop.unroll.") {
            Some(b"disable") => Some(Unroll::Disable),
            Some(b"enable") => hints.unroll.or(Some(Unroll::Enable)),
            Some(b"full") => Some(Unroll::Full),
            Some(b"count") => values.next().and_then(|count| count.integer()?.try_into().ok()).map(Unroll::Count),
            Some(b"runtime.disable") => {
                hints.no_runtime_unroll = true;
                None
            }
            _ => None,
        };
        if hints.unroll != Some(Unroll::Disable) {
            hints.unroll = request.or(hints.unroll);
        }
    }
    Ok(hints)
}
