//! The target description language.
