//! The variables that a module defines, and their order in the object.

use super::linkage::{alignment, is_common, is_emitted};
use super::sections::Sections;
use super::symbols::Symbols;
use super::{initialiser, lists};
use crate::error::{Error, Result};
use std::cmp::Reverse;
use tdl_tables::Target;
use tdlc_ir::{GlobalId, GlobalKind, Module};
use tdlc_machine::{Datum, Object, Section, SectionKind, SymbolId};

pub struct Variable {
    pub id: GlobalId,
    pub section: Section,
    pub alignment: u32,
    pub size: u64,
    pub(super) data: Vec<Datum>,
}

impl Variable {
    /// The symbols whose addresses it holds.
    pub fn mentions(&self) -> impl Iterator<Item = SymbolId> {
        self.data.iter().filter_map(|datum| match *datum {
            Datum::Address { symbol, .. } | Datum::Difference { plus: symbol, .. } => Some(symbol),
            _ => None,
        })
    }
}

/// Variables that lie one after the other from `base`.
pub struct Group {
    pub base: SymbolId,
    pub alignment: u32,
    pub size: u64,
    /// Indices of variables, in the order of their addresses.
    pub members: Vec<usize>,
}

/// In the order of the input.
pub fn define(module: &Module, target: &Target, symbols: &Symbols, sections: &Sections) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for (id, global) in (0..).map(GlobalId).zip(&module.globals) {
        let GlobalKind::Variable(tdlc_ir::Variable { initializer: Some(constant), .. }) = global.kind else {
            continue;
        };
        if !is_emitted(global) || is_common(global) || lists::is_for_the_compiler(global)? {
            continue;
        }
        let fault = |message: &str| {
            Error::new(global.offset, format!("cannot define `{}`: {message}", String::from_utf8_lossy(&global.name)))
        };
        let size = module.types.size(global.value_type);
        if size > u64::MAX >> (64 - target.word_bits) {
            return Err(fault("it is larger than the address space"));
        }
        let data = initialiser::encode(module, target, symbols, constant).map_err(|message| fault(&message))?;
        let alignment = alignment(module, global);
        let section = sections.of_variable(target, id, alignment, &data)?;
        if section.kind == SectionKind::Zeros && !matches!(*data, [Datum::Zeros(_)]) {
            return Err(fault("its section can hold nothing but zeros"));
        }
        variables.push(Variable { id, section, alignment, size, data });
    }
    Ok(variables)
}

/// Adds the variables to the object, the members of each group together.
///
/// With `reorder`, the most aligned come first, so that none needs padding. Those with a section of the programmer's
/// choice keep their order, since tables are built that way.
pub fn place(object: &mut Object, module: &Module, mut left: Vec<Option<Variable>>, groups: &[Group], reorder: bool) {
    enum Piece<'a> {
        Group(&'a Group, Vec<Variable>),
        Single(Variable),
    }

    let mut members = |group: &Group| group.members.iter().filter_map(|&member| left[member].take()).collect();
    let mut pieces: Vec<Piece> = groups.iter().map(|group| Piece::Group(group, members(group))).collect();
    pieces.extend(left.into_iter().flatten().map(Piece::Single));
    if reorder {
        pieces.sort_by_key(|piece| {
            let (alignment, size) = match piece {
                Piece::Group(group, _) => (group.alignment, group.size),
                Piece::Single(variable) if module[variable.id].section.is_some() => (0, 0),
                // Assemblers want its owner first.
                Piece::Single(variable) if variable.section.linked_to.is_some() => (0, 1),
                Piece::Single(variable) => (variable.alignment, variable.size),
            };
            (Reverse(alignment), !size.is_multiple_of(alignment.into()))
        });
    }
    let add = |object: &mut Object, section, variable: Variable| {
        object.add_data(section, Some(SymbolId(variable.id.0)), variable.alignment, variable.data);
    };
    for piece in pieces {
        match piece {
            Piece::Single(variable) => {
                let section = object.section(variable.section.clone());
                add(object, section, variable);
            }
            Piece::Group(group, members) => {
                let section = object.section(members[0].section.clone());
                object.add_data(section, Some(group.base), group.alignment, Vec::new());
                members.into_iter().for_each(|member| add(object, section, member));
            }
        }
    }
}
