//! The tables that describe a target to the backend.
