//! The `tdlc` command.

use std::io::Write;
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let has_failed = tdlc::main(tdlc::BUILT_IN) != ExitCode::SUCCESS;
    _ = std::io::stdout().flush();
    // At a normal exit the allocator would first hand its memory back, piece by piece.
    signal_hook::low_level::exit(has_failed.into())
}
