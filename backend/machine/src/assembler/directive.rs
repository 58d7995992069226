//! Hands a directive to the file that reads its kind, and holds what reading their arguments shares.

use super::reader::Reader;
use super::scan::{Cursor, Outcome};

/// These say nothing of the program: they are for listings, for old debuggers, or allow what we never do.
const WITHOUT_EFFECT: &str = ".ident .version .addrsig .addrsig_sym .cg_profile .func .endfunc .line .ln \
                              .loc_mark_labels .list .nolist .title .sbttl .eject .psize";

impl Reader<'_> {
    /// Reads a directive. `statement` is all of it, and the cursor is after its name.
    pub(super) fn directive<'t>(&mut self, name: &str, statement: Cursor<'t>, cursor: &mut Cursor<'t>) -> Outcome {
        let mut own = statement;
        if self.index_directive(name, cursor)? {
            return Ok(());
        } else if self.target_directive(&mut own).inspect_err(|_| *cursor = own)? {
            *cursor = own;
            return Ok(());
        }
        for read in [Self::data_directive, Self::space_directive, Self::symbol_directive, Self::section_directive] {
            if read(self, name, cursor)? {
                return Ok(());
            }
        }
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        match name {
            ".error" | ".err" | ".abort" => Err(cursor.string().map_or(format!("`{name}` was reached"), text)),
            ".warning" | ".print" => cursor.string().map(|said| self.warn(text(said))),
            ".file" if cursor.peek() == Some(b'"') => cursor.string().map(|name| self.source_name = name),
            ".file" => self.numbered_file(cursor),
            ".loc" => self.location(cursor),
            _ if let Some(rule) = name.strip_prefix(".cfi_")
                && self.frame_directive(rule, cursor)? =>
            {
                Ok(())
            }
            _ if WITHOUT_EFFECT.split_whitespace().any(|it| it == name) => {
                cursor.0 = &[];
                Ok(())
            }
            _ => {
                *cursor = statement;
                Err(self.unknown_directive(name, statement))
            }
        }
    }

    fn unknown_directive(&self, name: &str, statement: Cursor) -> String {
        const SHOWN: usize = 40;
        let syntax = &self.target.assembly;
        let mut lines = syntax.directives.iter().map(|it| it.0).chain(syntax.header.iter().map(|it| it.value));
        let is_known = lines.any(|line| line.split_whitespace().next() == Some(name));
        let shown = if is_known { statement.0 } else { name.as_bytes() };
        format!("the directive `{}` is not supported", String::from_utf8_lossy(&shown[..shown.len().min(SHOWN)]))
    }

    /// Passes over a directive that describes code, and changes none of it.
    pub(super) fn drop_table(&mut self, kind: &str, cursor: &mut Cursor) -> Outcome {
        cursor.0 = &[];
        self.warn(format!("{kind} tables are not made from this directive here"));
        Ok(())
    }

    pub(super) fn each(
        &mut self,
        cursor: &mut Cursor,
        mut read: impl FnMut(&mut Self, &mut Cursor) -> Outcome,
    ) -> Outcome {
        while cursor.peek().is_some() {
            read(self, cursor)?;
            if !cursor.eat(",") {
                break;
            }
        }
        Ok(())
    }

    /// A further argument, which may be left out or left empty.
    pub(super) fn optional(&mut self, cursor: &mut Cursor) -> Result<Option<i64>, String> {
        let given = cursor.eat(",") && cursor.peek().is_some_and(|next| next != b',');
        given.then(|| self.constant(cursor)).transpose()
    }

    /// A constant in the range of a type, after any prefix of an immediate.
    pub(super) fn bounded<T: TryFrom<i64>>(&mut self, cursor: &mut Cursor) -> Result<T, String> {
        cursor.eat(self.target.assembly.immediate_prefix);
        self.constant(cursor)?.try_into().map_err(|_| "the value is out of range".into())
    }
}
