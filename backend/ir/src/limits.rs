//! The largest inputs that the reader accepts. Past one, it gives an error with its place.
//!
//! They let later stages recurse over types and constants, and expand values into scalars, without checks.

/// How deep types and constants may nest.
pub const NESTING: u32 = 256;
/// The widest integer, in bits.
pub const INTEGER_BITS: u32 = 4096;
/// The most lanes in a vector.
pub const VECTOR_LANES: u32 = 1024;
/// The widest vector, in bits.
pub const VECTOR_BITS: u64 = 65536;
/// The most scalars in an aggregate that is used as a value. A lane counts as one, and so does an empty member.
pub const AGGREGATE_SCALARS: u64 = 4096;
/// The longest input, in bytes.
pub const INPUT_BYTES: usize = (1 << 31) - 1;
