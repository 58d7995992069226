//! The passes. The driver has their order.

pub mod allocate;
pub mod combine;
pub mod emit;
pub mod frame;
pub mod legalise;
pub mod loops;
pub mod outline;
pub mod select;
pub mod share_calls;
pub mod tidy;
