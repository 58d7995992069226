//! LLVM text IR: reader, verifier and printer.
