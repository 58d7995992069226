//! Algebraic simplification of one operation.
