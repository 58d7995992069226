//! Features, CPUs and triples: which part of a description is in force.

/// A set of features; bit `n` stands for `Target::features[n]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, packed(8))]
pub struct Features(pub u128);

/// A condition on features. The default always holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Requires {
    pub all: Features,
    pub none: Features,
}

impl Requires {
    #[inline]
    pub fn holds(self, features: Features) -> bool {
        features.0 & self.all.0 == self.all.0 && features.0 & self.none.0 == 0
    }
}

/// A value that depends on features. Unless a list says that all apply, its first entry that holds does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct When<T> {
    pub requires: Requires,
    pub value: T,
}

/// The values of a list that hold, in order.
pub fn holding<T>(list: &[When<T>], features: Features) -> impl Iterator<Item = &T> {
    list.iter().filter(move |entry| entry.requires.holds(features)).map(|entry| &entry.value)
}

/// What a function is optimised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    Speed,
    /// The `optsize` attribute.
    Size,
    /// The `minsize` attribute.
    MinSize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Feature {
    /// As `-mattr` and the `target-features` attribute spell it.
    pub name: &'static str,
    /// Closed under implication. Turning a feature off turns off those that imply it.
    pub implies: Features,
    /// Subsets of it that have names of their own, and that it implies. They stay on while it is, and go off with it.
    pub parts: Features,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    pub name: &'static str,
    pub features: Features,
}

/// Triples that a description serves. Every entry that matches adds its features; the first with a CPU gives the
/// default one. A triple belongs to the target if it matches an entry that has a CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triple {
    /// `*` matches any text. It is matched against the triple with a `-` appended.
    pub pattern: &'static str,
    pub cpu: Option<&'static str>,
    pub features: Features,
}

/// What the optimiser should know of a core beyond its instructions' cycles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    /// Cycles that a branch adds when it is taken.
    pub taken_branch: u8,
    /// Whether single integer loads and stores may be misaligned.
    pub misaligned_access: bool,
    /// How many times a loop is unrolled by default; 1 turns unrolling off.
    pub unroll_count: u8,
    /// The most instructions that an unrolled body may have.
    pub unroll_threshold: u16,
    /// The body cost below which unrolling always pays.
    pub unroll_always_below: u16,
    /// Whether the count is divided by the number of values that outlive the loop.
    pub unroll_live_out_limit: bool,
}

impl Tuning {
    /// For a description that says nothing.
    pub const DEFAULT: Tuning = Tuning {
        taken_branch: 1,
        misaligned_access: false,
        unroll_count: 1,
        unroll_threshold: 0,
        unroll_always_below: 0,
        unroll_live_out_limit: false,
    };
}
