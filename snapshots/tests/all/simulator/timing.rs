//! The simulator's stalls against llvm-mca's, which has its own model of each pipeline.

use std::process::Command;

use tdlc_snapshots::{A64, M4F, Platform, RV32, Workshop};

const KERNELS: [&str; 7] = ["sum", "dot", "hash", "table", "chase", "mix", "scale"];
const TRIPS: u32 = 250;
const CORES: [Platform; 6] = [
    M4F,
    Platform { cpu: "cortex-m7", ..M4F },
    Platform { cpu: "cortex-m33", triple: "thumbv8m.main-none-eabihf", ..M4F },
    Platform { cpu: "cortex-a53", ..A64 },
    Platform { cpu: "cortex-a55", ..A64 },
    Platform { cpu: "sifive-e76", clang_flags: "-march=rv32imafc -mabi=ilp32", ..RV32 },
];

/// For each kernel, the simulator's cycles as a share of llvm-mca's.
fn shares(workshop: &Workshop) -> Result<Vec<f64>, String> {
    let (core, source) = (workshop.platform, workshop.write("c", include_str!("kernels.c")));
    let ir = workshop.ir(&source, &["-O2", "-fno-vectorize", "-fno-slp-vectorize", &format!("-DTRIPS={TRIPS}")])?;
    let (listing, (_, outcome)) = (core.listing(&ir), core.simulated(core.subtarget(), &[core.object(&ir)])?);
    let share = |kernel: &&str| {
        let body = listing.first_loop(kernel);
        let text = format!("{}:\n{}\n", body.last().unwrap().rsplit(' ').next().unwrap(), body.join("\n"));
        let flags =
            [format!("-mtriple={}", core.triple), format!("-mcpu={}", core.cpu), format!("-iterations={TRIPS}")];
        let report = workshop.output(Command::new("llvm-mca-22").args(flags).arg(workshop.write("s", text)))?;
        let theirs = report.lines().find_map(|line| line.strip_prefix("Total Cycles:")?.trim().parse::<f64>().ok());
        let ours = outcome.profile.iter().find(|share| share.function.as_deref() == Some(kernel));
        Ok(ours.unwrap().cycles as f64 / theirs.unwrap())
    };
    KERNELS.iter().map(share).collect()
}

#[test]
fn most_kernels_take_within_a_tenth_of_llvm_mcas_cycles() {
    for workshop in CORES.into_iter().filter_map(Workshop::open).filter(|it| it.has("llvm-mca-22")) {
        let shares = shares(&workshop).unwrap();
        let report = format!("{}: {KERNELS:?} take {shares:.2?}", workshop.platform.cpu);
        println!("{report}");
        assert!(shares.iter().filter(|share| (0.9..=1.1).contains(*share)).count() >= 5, "{report}");
    }
}
