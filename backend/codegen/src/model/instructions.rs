//! An instruction's operands and forms, arranged for selection and allocation.

use tdl_tables::{Form, MAX_OPERANDS, RegSet};

/// Masks have a bit for each operand.
pub struct Info {
    pub inputs: u8,
    pub outputs: u8,
    pub early: u8,
    pub immediates: u8,
    /// A register list operand.
    pub list: Option<u8>,
    pub condition: Option<u8>,
    /// The size of a literal operand's pool entry.
    pub literal_bytes: u32,
    pub cycles: u32,
    /// What it costs that its result may keep the next instruction waiting.
    pub delay_cost: u32,
    pub timing: Option<tdl_tables::Timing>,
    /// What any of its forms destroys.
    pub may_clobber: RegSet,
    /// Whether every form destroys all of that.
    pub always_clobbers: bool,
    /// Whether its form depends on a distance.
    pub has_label: bool,
    /// Smallest first.
    pub forms: Vec<FormInfo>,
}

pub struct FormInfo {
    pub form: &'static Form,
    /// For each register operand, the allocatable registers that it accepts.
    pub allowed: [RegSet; MAX_OPERANDS],
    /// The register operands that accept some allocatable register.
    pub open: u8,
    /// The more choice it leaves the allocator, the higher.
    pub freedom: u32,
}

/// The indices of the bits that are set.
#[inline]
pub fn members<Mask>(mut mask: Mask) -> impl Iterator<Item = usize> + Clone
where
    Mask: Copy + From<u8> + Into<u128> + std::ops::Sub<Output = Mask> + std::ops::BitAndAssign,
{
    std::iter::from_fn(move || {
        let index = (mask.into() != 0).then(|| mask.into().trailing_zeros() as usize)?;
        mask &= mask - Mask::from(1);
        Some(index)
    })
}
