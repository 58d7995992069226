//! Bakes a target description into static tables.
