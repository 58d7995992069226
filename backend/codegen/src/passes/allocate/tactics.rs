//! The choices of the allocator that no estimate gets right for every function.

#[derive(Clone, Copy)]
pub struct Tactics {
    /// Added to a bundle's length for its density, so that among short ones the number of uses decides.
    pub length_bias: f32,
    /// A bundle within one block chooses early if it has fewer points than this.
    pub short_points: u32,
    /// Whether a phi is joined to its inputs, and a result to the input that it is tied to.
    pub joins_phis: bool,
    pub joins_ties: bool,
}

impl Tactics {
    /// These were chosen by the size of real libraries at -Oz, which is flat around each value.
    pub const USUAL: Tactics = Tactics { length_bias: 60.0, short_points: 16, joins_phis: true, joins_ties: true };

    /// Each makes real libraries larger as a whole, and many of their functions smaller.
    pub const CHANGES: [fn(&mut Tactics); 5] = [
        |tactics| tactics.length_bias = 400.0,
        |tactics| tactics.joins_phis = false,
        |tactics| tactics.short_points = 0,
        |tactics| tactics.length_bias = 10.0,
        |tactics| tactics.joins_ties = false,
    ];
}
