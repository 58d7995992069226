//! What names stand for: the globals, and chains of local names that share their tails.

use super::handle::{RecordId, Scope};
use super::record::Records;
use super::value::{Value, builtins};
use crate::Span;
use crate::source::Files;
use crate::syntax::Text;
use rustc_hash::FxHashMap;
use tdl_tables::Origin;

/// A value and where it is declared. A built-in name has no such place.
pub type Global = (Value, Option<Span>);

pub enum Link {
    Name(Text, Value),
    /// The operands and `let`s of a record, even those that are added later.
    Members(RecordId),
}

pub struct Names {
    pub globals: FxHashMap<Text, Global>,
    /// What built-in files mean by the names that a user's file declares too. So they can gain names and break no user.
    pub hidden: FxHashMap<Text, Global>,
    links: Vec<(Link, Scope)>,
}

impl Default for Names {
    fn default() -> Names {
        let globals = builtins().into_iter().map(|(name, value)| (name, (value, None))).collect();
        Names { globals, hidden: FxHashMap::default(), links: Vec::new() }
    }
}

impl Names {
    pub fn link(&mut self, scope: Scope, link: Link) -> Scope {
        self.links.push((link, scope));
        Scope(Some(self.links.len() as u32 - 1))
    }

    pub fn bind(&mut self, scope: Scope, name: Text, value: Value) -> Scope {
        self.link(scope, Link::Name(name, value))
    }

    /// The links of a scope, innermost first, that an outer one lacks.
    pub fn chain(&self, scope: Scope, outer: Scope) -> impl Iterator<Item = &Link> {
        let entry = move |scope: Scope| scope.0.filter(|_| scope != outer).map(|index| &self.links[index as usize]);
        std::iter::successors(entry(scope), move |link| entry(link.1)).map(|link| &link.0)
    }

    pub fn visible<'a>(&'a self, scope: Scope, records: &'a Records) -> impl Iterator<Item = &'a str> {
        let local = self.chain(scope, Scope::default()).flat_map(|link| match link {
            Link::Name(bound, _) => vec![&**bound],
            Link::Members(record) => records[*record].members.iter().map(|member| &*member.0).collect(),
        });
        local.chain(self.globals.keys().map(|name| &**name))
    }

    pub fn local<'a>(&'a self, scope: Scope, name: &str, records: &'a Records) -> Option<&'a Value> {
        self.chain(scope, Scope::default()).find_map(|link| match link {
            Link::Name(bound, value) => (**bound == *name).then_some(value),
            Link::Members(record) => records[*record].member(name),
        })
    }

    /// What a top-level name means at a place.
    pub fn global(&self, name: &str, span: Span, files: &Files) -> Option<&Value> {
        let hidden = self.hidden.get(name).filter(|_| files.is_built_in(span));
        hidden.or_else(|| self.globals.get(name)).map(|global| &global.0)
    }

    pub fn declare(&mut self, name: Text, value: Value, span: Span, files: &Files) -> Result<(), String> {
        let mut new = (value, Some(span));
        match self.globals.get_mut(&name) {
            None if &*name != "here" && &*name != "next" => _ = self.globals.insert(name, new),
            Some(visible @ &mut (_, Some(first)))
                if files.is_built_in(first) != files.is_built_in(span) && !self.hidden.contains_key(&name) =>
            {
                if files.is_built_in(first) {
                    std::mem::swap(visible, &mut new);
                }
                self.hidden.insert(name, new);
            }
            Some(visible @ &mut (_, None)) if visible.0.is_of_lanes() => {
                self.hidden.insert(name, std::mem::replace(visible, new));
            }
            Some(&mut (_, Some(first))) => {
                let Origin { file, line } = files.origin(first);
                return Err(format!("`{name}` is already declared, at {file}:{line}"));
            }
            _ => return Err(format!("`{name}` is a built-in name")),
        }
        Ok(())
    }
}
