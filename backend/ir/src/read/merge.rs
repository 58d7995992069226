//! Joins modules into the text of one, so that the passes that look across functions see a whole program.
//!
//! Each module's text is copied with its types, attribute groups and metadata given names of their own, and its local
//! globals too where those would clash. What the program does not use is left out, and what only these modules use
//! becomes `internal`.
//!
//! ```text
//!   @n = internal global ...       @n = internal global ...            @n = internal global ...
//!   declare void @f()          +   define void @f() #0 { ...@n... }  =>  @"n.1" = internal global ...
//!   define void @main() #0 ...     define void @unused() ...           define void @main() #0 ...
//!                                                                      define internal void @f() #1 { ...@"n.1"... }
//! ```

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cursor::Cursor;
use super::index;
use crate::error::Result;
use crate::names::Name;
use crate::{Global, GlobalId, GlobalKind, Linkage, MetadataValue, Module};

/// What a link makes of a symbol that is not local.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// No object has it.
    Unknown,
    Unused,
    /// Only the merged modules name it.
    Within,
    Exported,
}

#[derive(Default)]
pub struct Merger<'t> {
    parts: Vec<Part<'t>>,
    /// For each name that is not local, its part and its definition, or else its first declaration.
    shared: FxHashMap<Cow<'t, [u8]>, (usize, GlobalId)>,
}

pub struct Merged {
    pub text: Vec<u8>,
    /// The symbols that have become local.
    pub hidden: Vec<Box<[u8]>>,
}

struct Part<'t> {
    module: Module<'t>,
    /// The text of each item of the top level, and the global that it is.
    entities: Vec<(Range<usize>, Option<GlobalId>)>,
}

/// What a part's numbers start from in the merged text.
#[derive(Clone, Copy, Default)]
struct Numbers {
    groups: u64,
    nodes: u64,
}

/// What a definition may say that an `internal` one may not.
const QUALIFIERS: [&str; 6] = ["external", "dso_local", "dso_preemptable", "default", "hidden", "protected"];

fn is_local(global: &Global) -> bool {
    matches!(global.linkage, Linkage::Private | Linkage::Internal)
}

fn quoted(sigil: char, name: &[u8]) -> Vec<u8> {
    let escaped = name.iter().map(|byte| format!("\\{byte:02X}"));
    format!("{sigil}\"{}\"", escaped.collect::<String>()).into()
}

impl<'t> Merger<'t> {
    /// Refuses a module that is for another target or ABI than the first, or has what only a linker can join: assembly, a
    /// comdat, a list such as `llvm.used`, or a second definition.
    pub fn add(&mut self, text: &'t [u8]) -> bool {
        let Some(part) = Part::read(text).ok().filter(Part::is_plain) else { return false };
        let shared = (0..).map(GlobalId).zip(&part.module.globals).filter(|entry| !is_local(entry.1));
        let clashes = |(_, own): (GlobalId, &Global)| {
            self.shared.get(&own.name).map(|&(part, id)| &self.parts[part].module[id]).is_some_and(|other| {
                match [own, other].map(Global::is_declaration) {
                    [true, true] => own.linkage != other.linkage,
                    [own, other] => !own && !other,
                }
            })
        };
        if self.parts.first().is_some_and(|first| !first.agrees_with(&part)) || shared.clone().any(clashes) {
            return false;
        }
        for (id, global) in shared {
            let entry = self.shared.entry(global.name.clone()).or_insert((self.parts.len(), id));
            *entry = if global.is_declaration() { *entry } else { (self.parts.len(), id) };
        }
        self.parts.push(part);
        true
    }

    /// Whether the text of the module that was added as this one has a global of a name.
    pub fn names(&self, part: usize, name: &[u8]) -> bool {
        self.parts[part].module.find_global(name).is_some()
    }

    pub fn finish(&self, need: &dyn Fn(&[u8]) -> Need) -> Result<Merged> {
        let (kept, mut merged) = (self.reachable(need)?, Merged { text: Vec::new(), hidden: Vec::new() });
        let (mut taken, mut numbers): (FxHashSet<_>, _) = (self.shared.keys().cloned().collect(), Numbers::default());
        for (index, part @ Part { module, entities }) in self.parts.iter().enumerate() {
            let rename = |global: &Global<'t>| {
                let mut name = global.name.clone();
                is_local(global).then_some(())?;
                while global.numbered && name == global.name
                    || need(&name) != Need::Unknown
                    || !taken.insert(name.clone())
                {
                    name.to_mut().extend(format!(".{index}").bytes());
                }
                (name != global.name).then(|| quoted('@', &name))
            };
            let (names, first): (Vec<_>, _) = (module.globals.iter().map(rename).collect(), numbers);
            for (range, id) in entities {
                let mut cursor = Cursor::new(module.text, range.start);
                let is_header = matches!(cursor.peek_word(), b"target" | b"source_filename");
                if is_header && index > 0 || cursor.peek() == b'^' || id.is_some_and(|id| !kept.contains(&(index, id)))
                {
                    continue;
                }
                // Someone may look for a constant in the image, and would not find it narrowed.
                let may_hide = |global: &&Global| match &global.kind {
                    _ if global.is_declaration() || global.linkage != Linkage::External => false,
                    GlobalKind::Variable(variable) if variable.constant => false,
                    _ => need(&global.name) == Need::Within,
                };
                if let Some(global) = id.map(|id| &module[id]).filter(may_hide) {
                    cursor.skip_token()?;
                    cursor.eat(b'=');
                    merged.text.extend([&module.text[range.start..cursor.position], b" internal "].concat());
                    while QUALIFIERS.iter().any(|word| cursor.eat_word(word)) {}
                    merged.hidden.push(global.name.clone().into());
                }
                let mut copied = cursor.position;
                part.each_token(cursor.position..range.end, |token| {
                    if let Some(new) = part.respell(token, index, &names, first, &mut numbers)? {
                        merged.text.extend([&module.text[copied..token.position], &new].concat());
                        copied = token.token_end()?;
                    }
                    Ok(())
                })?;
                merged.text.extend([&module.text[copied..range.end], b"\n"].concat());
            }
        }
        Ok(merged)
    }

    /// The globals that stay: all that a used one leads to, and one declaration of each name that has no definition.
    fn reachable(&self, need: &dyn Fn(&[u8]) -> Need) -> Result<FxHashSet<(usize, GlobalId)>> {
        let resolved = |part: usize, id: GlobalId| match &self.parts[part].module[id] {
            global if is_local(global) => (part, id),
            global => self.shared[&global.name],
        };
        let (mut texts, mut work) = (FxHashMap::default(), Vec::new());
        for (index, part) in self.parts.iter().enumerate() {
            for (range, id) in part.entities.iter().filter_map(|entity| Some((&entity.0, entity.1?))) {
                let global = &part.module[id];
                let is_needed = !is_local(global) && (global.is_declaration() || need(&global.name) != Need::Unused);
                texts.insert((index, id), range.clone());
                let is_root = (is_needed || global.section.is_some()) && resolved(index, id) == (index, id);
                work.extend(is_root.then_some((index, id)));
            }
        }
        let mut kept = FxHashSet::from_iter(work.iter().copied());
        while let Some(key @ (index, _)) = work.pop() {
            let part = &self.parts[index];
            part.each_token(texts.get(&key).cloned().unwrap_or_default(), |token| {
                let used = part.global(token)?.map(|id| resolved(index, id));
                work.extend(used.filter(|&used| kept.insert(used)));
                Ok(())
            })?;
        }
        Ok(kept)
    }
}

impl<'t> Part<'t> {
    fn read(text: &'t [u8]) -> Result<Part<'t>> {
        let mut ranges = Vec::new();
        let module = index::read(text, "", &mut |range| ranges.push(range))?;
        let mut globals = (0..).map(GlobalId).zip(&module.globals).peekable();
        let entity = |range: Range<usize>| {
            let global = globals.next_if(|entry| range.contains(&(entry.1.offset as usize)));
            (range, global.map(|entry| entry.0))
        };
        let entities = ranges.into_iter().map(entity).collect();
        Ok(Part { module, entities })
    }

    /// A numbered type could not be told from a value.
    fn is_plain(&self) -> bool {
        let (module, mut has_assembly) = (&self.module, false);
        let note = |token: Cursor| {
            has_assembly |= token.peek_word() == b"asm";
            Ok(())
        };
        self.each_token(Cursor::at_start(module.text).position..module.text.len(), note).is_ok()
            && !has_assembly
            && module.comdats.is_empty()
            && module
                .globals
                .iter()
                .all(|global| global.linkage != Linkage::Appending && (is_local(global) || !global.numbered))
            && module.index.named_types.keys().all(|name| matches!(name, Name::Text(_)))
    }

    fn agrees_with(&self, other: &Part<'t>) -> bool {
        let facts = |module: &Module<'t>| {
            let flag = |(key, value): &(String, MetadataValue<'t>)| match value.node().map(|node| module.metadata(node))
            {
                Some(Ok(node)) => (key.clone(), node.values().cloned().collect()),
                _ => (key.clone(), vec![value.clone()]),
            };
            (module.triple.clone(), module.data_layout.clone(), module.flags.iter().map(flag).collect::<Vec<_>>())
        };
        facts(&self.module) == facts(&other.module)
    }

    fn each_token(&self, range: Range<usize>, mut visit: impl FnMut(Cursor<'t>) -> Result<()>) -> Result<()> {
        let mut cursor = Cursor { text: self.module.text, position: range.start };
        while cursor.position < range.end {
            visit(cursor)?;
            cursor.skip_token()?;
        }
        Ok(())
    }

    fn global(&self, mut token: Cursor<'t>) -> Result<Option<GlobalId>> {
        let name = (token.peek() == b'@').then(|| token.name(b'@')).transpose()?;
        Ok(name.and_then(|name| self.module.index.globals.get(&name).copied()))
    }

    /// A token's new text, if it has one. `next` is raised above each number.
    fn respell(
        &self,
        mut token: Cursor<'t>,
        part: usize,
        names: &[Option<Vec<u8>>],
        first: Numbers,
        next: &mut Numbers,
    ) -> Result<Option<Vec<u8>>> {
        Ok(match (token.peek(), token.digits_at(token.position + 1)) {
            (b'@', _) => self.global(token)?.and_then(|id| names[id.index()].clone()),
            (b'%', None) => {
                let name = Some(token.name(b'%')?).filter(|name| self.module.index.named_types.contains_key(name));
                name.map(|name| quoted('%', &[format!("{part}.").as_bytes(), &name.into_parts().0].concat()))
            }
            (sigil @ (b'#' | b'!'), Some((number, _))) => {
                let (first, next) =
                    if sigil == b'#' { (first.groups, &mut next.groups) } else { (first.nodes, &mut next.nodes) };
                let number = number.saturating_add(first);
                *next = number.saturating_add(1).max(*next);
                Some(format!("{}{number}", char::from(sigil)).into())
            }
            _ => None,
        })
    }
}
