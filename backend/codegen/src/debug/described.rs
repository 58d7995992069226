//! All that is known of one function once its code is final.

use super::lines::Row;
use super::record::Record;
use super::timeline::Stretch;
use super::unwind::Unwinding;
use tdlc_ir::MetadataId;
use tdlc_machine::Extent;

pub struct Described<'a> {
    pub extent: Extent,
    /// The subprogram whose unit it is in: its own, or for an outlined function that of the one which it follows.
    pub neighbour: MetadataId,
    /// None for an outlined function, as is its record.
    pub subprogram: Option<MetadataId>,
    pub record: Option<&'a Record>,
    /// The subprograms of the functions that have been folded into it.
    pub folded: &'a [MetadataId],
    pub rows: &'a [Row],
    pub stretches: &'a [Stretch],
    /// Whether its arguments may be described as what its caller has passed.
    pub asks_caller: bool,
    pub unwinding: &'a Unwinding,
    /// Whether call-frame information gives its frame's address.
    pub has_frames: bool,
}
