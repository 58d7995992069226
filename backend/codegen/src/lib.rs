//! The table-driven code generator.
