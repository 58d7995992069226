//! Machine instructions as text and bits.
