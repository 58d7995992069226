//! Puts every name outside a module's function bodies before the [`Judge`].

use super::judge::{Bears, Judge};
use super::options::Options;
use super::subtargets::{Stated, Subtargets, check_stand_in_list};
use crate::data::linkage::is_emitted;
use crate::error::{Error, Result};
use rustc_hash::FxHashSet;
use tdlc_ir::{GlobalKind, MetadataValue, Module};

/// Gives functions the attributes that the options have for those without them.
pub fn add_default_attributes(module: &mut Module, options: &Options) {
    for (key, value) in &options.attributes {
        for global in &mut module.globals {
            if let GlobalKind::Function(function) = &mut global.kind {
                function.attributes.set_default(key, value);
            }
        }
    }
}

pub fn check_module<'a>(
    module: &'a Module,
    subtargets: &mut Subtargets<'a>,
    options: &Options,
    warn: &mut dyn FnMut(String),
) -> Result<()> {
    // Most functions share one list of attributes, and nearly all share their features.
    let (mut lists, mut processors) = (FxHashSet::default(), FxHashSet::default());
    let mut first = None;
    for global in &module.globals {
        let Some(function) = global.function().filter(|_| is_emitted(global)) else { continue };
        if lists.insert(function.attributes.strings().as_ptr()) {
            let judge = Judge::new(subtargets.of(&function.attributes), options);
            let (stated, at) = (subtargets.stated(&function.attributes), |why: String| Error::new(global.offset, why));
            if processors.insert(stated) {
                subtargets.check(stated, &judge, warn).map_err(at)?;
            }
            judge
                .attributes(&function.attributes, Bears::OnBody, &subtargets.turned_on(stated))
                .map_err(|why| at(why.into()))?;
            first = first.or(Some(judge));
        }
    }
    let judge = first.unwrap_or_else(|| Judge::new(subtargets.of_declarations(module), options));
    if first.is_none() {
        subtargets.check(Stated::default(), &judge, warn).map_err(|why| Error::new(0, why))?;
    }

    if subtargets.is_stand_in() {
        check_stand_in_list(subtargets.of_declarations(module), module).map_err(|why| Error::new(0, why))?;
    }

    let mut groups: Vec<_> = module.attribute_groups().map(|(offset, all)| (offset, all, Bears::OnCallers)).collect();
    groups.sort_unstable_by_key(|group| group.0);
    let others = module.globals.iter().filter_map(|global| match &global.kind {
        GlobalKind::Function(function) => Some((global.offset, &function.attributes, Bears::OnCallers)),
        GlobalKind::Variable(variable) => Some((global.offset, &variable.attributes, Bears::OnBody)),
        GlobalKind::Alias(_) => None,
    });
    for (offset, attributes, bears) in others.chain(groups) {
        if lists.insert(attributes.strings().as_ptr()) {
            judge.attributes(attributes, bears, &[]).map_err(|why| Error::new(offset, why))?;
        }
    }
    for (key, value) in &module.flags {
        let value = match value {
            MetadataValue::String(text) => String::from_utf8_lossy(text).into_owned(),
            other => other.integer().map(|number| number.to_string()).unwrap_or_default(),
        };
        let place = || module.text.windows(key.len().max(1)).rposition(|text| text == key.as_bytes()).unwrap_or(0);
        let checked = judge.name("module flag", &format!("!{key}"), &value, Bears::OnBody);
        checked.map_err(|why| Error::new(place() as u32, why))?;
    }
    judge.unread(&module.unread)
}
