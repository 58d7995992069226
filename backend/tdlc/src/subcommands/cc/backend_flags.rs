//! The flags in clang's plan that are meant for its own backend, and so leave no trace in the IR.
//!
//! Each is honoured, changes nothing that matters, or is an error. Those in no list here reach the front end alone.

use tdl_tables::{Target, matches_pattern};
use tdlc_codegen::Options;

use super::plan::Job;

/// A pattern for a word of the plan, and what the user wrote to get it if that is not the same.
const UNSUPPORTED: [(&str, &str); 20] = [
    ("-femulated-tls", ""),
    ("-fno-zero-initialized-in-bss", ""),
    ("-fno-unique-section-names", ""),
    ("-fseparate-named-sections", ""),
    ("-fbasic-block-sections=*", ""),
    ("-fbasic-block-address-map", ""),
    ("-fsplit-machine-functions", ""),
    ("-fpartition-static-data-sections", ""),
    ("-fstack-size-section", ""),
    ("-fexperimental-call-graph-section", ""),
    ("-fforce-dwarf-frame", ""),
    ("-falign-loops=*", ""),
    ("-fms-hotpatch", ""),
    ("-fjmc", ""),
    ("-mtls-size=*", ""),
    ("-exception-model=*", ""),
    ("-split-dwarf-file", "-gsplit-dwarf"),
    ("--compress-debug-sections=zstd", "-gz=zstd"),
    ("--crel", "-Wa,--crel"),
    ("--gsframe", "-Wa,--gsframe"),
];

/// The values of those flags that ask for what is done anyway.
const USUAL: [&str; 5] = ["*=none", "-falign-loops=0", "-falign-loops=1", "-mtls-size=12", "-mtls-size=24"];

/// What `-mllvm` may pass beside the flags of `tdlc`: flags for the optimiser, for the assembler, and for defaults.
const FOR_OTHERS: &str = "\
    inline* unroll* *vectoriz* force-vector-* slp-* licm-* sroa-* gvn-* dse-* simplifycfg-* instcombine-* loop-* \
    jump-threading-* memdep-* attributor-* enable-loop* enable-gvn* enable-newgvn* enable-pre* enable-load-pre* \
    enable-dse* enable-constraint* disable-loop* disable-licm* hot-cold-split* asan-* msan-* tsan-* sanitizer-* \
    ubsan-* pgo-* profile-* instrprof-* print-* filter-print-funcs* debug-* stats* pass-remarks* opt-bisect-limit* \
    treat-scalable-* *-add-build-attributes *-implicit-it=* *-global-merge=* *-ssection-threshold=* *-jalr-reloc=* \
    *-compact-branches=* mgpopt* mlocal-sdata=* mextern-sdata=* membedded-data=* mno-check-zero-division";

/// Refuses what would otherwise be left undone in silence. The error is ready to print.
pub fn check(job: &Job, options: &Options) -> Result<(), String> {
    let is_vouched_for = |flag: &str| options.harmless.iter().any(|name| matches_pattern(name, flag));

    for word in job.joined("").filter(|word| word.starts_with('-') && !is_vouched_for(word)) {
        let found = UNSUPPORTED.iter().find(|entry| matches_pattern(entry.0, word));
        if let Some((_, written)) = found.filter(|_| !USUAL.iter().any(|usual| matches_pattern(usual, word))) {
            return refuse(if written.is_empty() { word } else { written }, word);
        }
    }
    for flag in job.values("-mllvm").map(|flag| flag.to_string_lossy()) {
        let is_for_others = FOR_OTHERS.split(' ').any(|name| matches_pattern(name, flag.trim_start_matches('-')));
        if !is_for_others && !is_vouched_for(&flag) && !is_ours(&flag) {
            return refuse(&format!("`-mllvm {flag}`, which may be meant for LLVM's backend,"), &flag);
        }
    }
    Ok(())
}

fn refuse(what: &str, flag: &str) -> Result<(), String> {
    let advice = format!("if the code is right without it, pass -Xtdlc -harmless='{flag}'");
    Err(format!("tdlc: error: {what} is not supported\nnote: {advice}\n"))
}

fn is_ours(flag: &str) -> bool {
    flag.starts_with('-') && crate::arguments::compile_flags(vec![flag.into()]).is_ok()
}

/// Adds what a job that compiles asks for. `target` is none if the job's triple only stands in for it.
pub fn apply(job: &Job, target: Option<&Target>, options: &mut Options) -> Result<(), String> {
    // The description says which lists of constructors its start-up code walks.
    let old_lists = "-fno-use-init-array";
    let is_vouched_for = options.harmless.iter().any(|name| matches_pattern(name, old_lists));
    if job.has(old_lists) && !is_vouched_for && target.is_some_and(|it| it.elf.linking.routine_walkers.is_empty()) {
        return refuse(old_lists, old_lists);
    }
    options.optimise &= job.joined("-O").last().is_some_and(|level| level != "0");
    options.function_sections |= job.has("-ffunction-sections");
    options.compress_debug_sections |=
        job.has("--compress-debug-sections=zlib") || job.has("--compress-debug-sections");
    options.data_sections |= job.has("-fdata-sections");
    let for_llvm = || job.values("-mllvm").filter_map(|flag| flag.to_str());
    let ours = crate::arguments::compile_flags(for_llvm().filter(|it| is_ours(it)).map(Into::into).collect())?.options;
    options.attributes.extend(ours.attributes);
    let disabled = &mut options.controls.disabled;
    disabled.extend(ours.controls.disabled);
    disabled.extend(job.has("-mno-outline").then(|| "outline".into()));
    let merges = !job.has("-mno-global-merge") && !for_llvm().any(|flag| flag.ends_with("-global-merge=false"));
    disabled.extend((!merges).then(|| "shared-bases".into()));
    if target.is_some() {
        options.abi = options.abi.take().or(job.text("-target-abi"));
        options.hard_float = options.hard_float.or(job.text("-mfloat-abi").map(|abi| abi == "hard"));
    }
    Ok(())
}
