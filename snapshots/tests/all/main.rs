//! The tests of the whole compiler, in one binary so that it is linked once.

mod allocation;
mod assembler;
mod assembly;
mod assumptions;
mod chips;
mod conventions;
mod debugging;
mod delay_slots;
mod firmware;
mod generic;
mod growth;
mod ledger;
mod loops;
mod module;
mod programs;
mod random;
mod sharing;
mod simulator;
mod tables;
mod vetting;
mod wide_registers;
