//! What LLVM's attributes and module flags mean for any target. Those of one architecture are in its description.
//!
//! A name is `key`, or `key=value` for some values only, with `!` before a module flag or metadata. `*` is any text.

/// What the code generator acts on.
pub const HONOURED: &str = "\
    target-cpu, tune-cpu, target-features, use-soft-float, frame-pointer=all, frame-pointer=none, frame-pointer=non-leaf*, \
    interrupt, no-jump-tables, stackrealign, disable-tail-calls, stack-protector-buffer-size, warn-stack-size, \
    probe-stack, stack-probe-size, dontcall-error, nooutline, long-call, short-call, trap-func-name, \
    bss-section, data-section, rodata-section, relro-section, \
    !target-abi, !Code Model, !PIC Level, !PIE Level, !wchar_size, !min_enum_size, !Dwarf Version, !DWARF64, \
    !stack-protector-guard=global, !llvm.module.flags, !llvm.dbg.cu";

/// Leave to optimise, facts for the optimiser or for tools, defaults that each function states again, and the values
/// that turn something off.
pub const HARMLESS: &str = "\
    no-trapping-math, no-builtins, no-builtin-*, no-nans-fp-math, no-infs-fp-math, no-signed-zeros-fp-math, \
    unsafe-fp-math, approx-func-fp-math, less-precise-fpmad, correctly-rounded-divide-sqrt-fp-math, denormal-fp-math, \
    denormal-fp-math-f32, reciprocal-estimates, min-legal-vector-width, prefer-vector-width, alloc-family, \
    alloc-variant-zeroed, memprof, modular-format, no-inline-line-tables, inline-max-stacksize, inline-remark, \
    function-inline-*, call-inline-cost, call-threshold-bonus, profile-sample-accurate, use-sample-profile, \
    sample-profile-suffix-elision-policy, uniform-work-group-size, vector-function-abi-variant, _ZGV*, fmv-features, \
    sanitize_thread_no_checking_at_run_time, cfi-canonical-jump-table, null-pointer-is-valid, no-stack-arg-probe, \
    no-prototype, thunk, dontcall-warn, no-frame-pointer-elim=false, function-instrument=xray-never, code_model=small, \
    !Debug Info Version, !debug-info-assignment-tracking, !uwtable, !frame-pointer, !probe-stack, !stack-probe-size, \
    !*-isa, !SmallDataLimit, !Large Data Threshold, !MaxTLSAlign, !RtLibUseGOT, !direct-access-external-data, \
    !SemanticInterposition, !ProfileSummary, !CSProfileSummary, !CG Profile, !EnableValueProfiling, \
    !MemProfProfileFilename, !EnableSplitLTOUnit, !ThinLTO, !UnifiedLTO, !LTOPostLink, !Virtual Function Elim, \
    !StrictVTablePointers*, !Cross-DSO CFI, !CFI Canonical Jump Tables, !cfi-normalize-integers, !nosanitize_*, \
    !alloc-token-*, !openmp, !NumRegisterParameters=0, !branch-target-enforcement=0, !branch-protection-pauth-lr=0, \
    !guarded-control-stack=0, !sign-return-address*=0, !ptrauth-*=0, !cf-protection-*=0, \
    !llvm.ident, !llvm.errno.tbaa, !llvm.named.register.*, !llvm.gcov, !llvm.asan.globals, !llvm.debugify";

/// What asks for code that is not made here, and what that is in words. These say nothing to a function's callers.
pub const UNSUPPORTED: &[(&str, &str)] = &[
    ("patchable-function*", "a patchable function"),
    ("function-instrument=xray-always", "XRay instrumentation"),
    ("xray-instruction-threshold", "XRay instrumentation"),
    ("fentry-call", "a profiling call on entry"),
    ("instrument-function-entry*", "a profiling call on entry"),
    ("instrument-function-exit*", "a profiling call on exit"),
    ("zero-call-used-regs", "clearing registers on return"),
    ("split-stack", "a split stack"),
    ("safestack", "a second stack"),
    ("shadowcallstack", "a shadow stack"),
    ("speculative_load_hardening", "hardening against speculative loads"),
    ("sanitize_memtag", "tagging memory"),
    ("!stack-protector-guard*", "a guard for the stack other than the variable `__stack_chk_guard`"),
    ("!kcfi", "control-flow integrity"),
];

/// The values with which an unsupported name asks for nothing.
pub const OFF: [&str; 4] = ["false", "none", "skip", "0"];
