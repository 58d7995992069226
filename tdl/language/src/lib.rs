//! The target description language.

pub mod derive;
