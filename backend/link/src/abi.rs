//! Refuses objects whose ABIs do not mix. The first object that takes a side on a choice decides it for the program.

use crate::identity::Identity;
use crate::inputs::{Result, fail};
use rustc_hash::FxHashMap;
use tdl_tables::{Features, Target};

#[derive(Default)]
pub(crate) struct Agreement {
    /// By the index of the choice: the side, and the object that took it.
    sides: FxHashMap<usize, (&'static str, String)>,
    /// The features of named ABIs that the header's flags show, and the first object.
    flagged: Option<(Features, String)>,
    /// One at most for each choice.
    pub warnings: std::collections::BTreeMap<usize, String>,
}

impl Agreement {
    /// A library is built once for programs of all kinds, so it is not held to the choices that only warn.
    pub fn add(&mut self, target: &Target, name: &str, object: &Identity, is_library: bool) -> Result<()> {
        for (index, choice) in target.elf.linking.abi_choices.iter().enumerate() {
            let Some(side) = object.choice(target, choice).filter(|_| !(choice.warns && is_library)) else { continue };
            let (decided, by) = self.sides.entry(index).or_insert_with(|| (side, name.into()));
            if side != *decided && choice.warns {
                let warning = format!("{name} {side}, but {by} {decided}; they must not share such values");
                self.warnings.entry(index).or_insert(warning);
            } else if side != *decided {
                return fail(format!("it {side}, but {by} {decided}; their ABIs do not mix"));
            }
        }
        let own = Features(object.flagged(target).0 & target.abis.iter().fold(0, |all, abi| all | abi.1.0));
        match self.flagged.get_or_insert_with(|| (own, name.into())) {
            (decided, by) if *decided != own => fail(format!("it is for another ABI than {by}")),
            _ => Ok(()),
        }
    }
}
