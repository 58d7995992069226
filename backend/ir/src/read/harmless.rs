//! The keywords and kinds of metadata that only inform an optimiser or a tool, so that the reader may pass over them.
//!
//! Any other that it does not understand is kept by name, and the code generator decides what becomes of it.

/// The sanitisers' attributes stay on a function after the optimiser has instrumented it.
const OF_FUNCTIONS: &str = "\
    mustprogress nofree nosync memory nocallback speculatable inlinehint nocreateundeforpoison allockind allocsize \
    builtin convergent nodivergencesource jumptable nocf_check noprofile skipprofile null_pointer_is_valid optdebug \
    optforfuzzing vscale_range denormal_fpenv writeonly argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly \
    coro_elide_safe coro_only_destroy_when_complete disable_sanitizer_instrumentation nosanitize_bounds \
    nosanitize_coverage sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory \
    sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread sanitize_type";

pub(super) fn is_function_attribute(word: &[u8]) -> bool {
    OF_FUNCTIONS.split(' ').any(|known| known.as_bytes() == word)
}

pub(super) fn is_variable_attribute(word: &[u8]) -> bool {
    matches!(word, b"no_sanitize_address" | b"no_sanitize_hwaddress" | b"sanitize_address_dyninit")
}

#[rustfmt::skip]
pub(super) fn is_parameter_attribute(word: &[u8]) -> bool {
    matches!(
        word,
        b"noundef" | b"nonnull" | b"noalias" | b"captures" | b"nocapture" | b"nofree" | b"readonly" | b"readnone"
            | b"writeonly" | b"dereferenceable" | b"dereferenceable_or_null" | b"range" | b"initializes"
            | b"dead_on_return" | b"dead_on_unwind" | b"writable" | b"allocptr" | b"allocalign" | b"immarg"
            | b"nofpclass" | b"noext" | b"byref"
    )
}

#[rustfmt::skip]
pub(super) fn is_metadata_kind(word: &[u8]) -> bool {
    matches!(
        word,
        b"dbg" | b"prof" | b"llvm.loop" | b"tbaa" | b"tbaa.struct" | b"DIAssignID" | b"alias.scope" | b"noalias"
            | b"noalias.addrspace" | b"range" | b"nonnull" | b"noundef" | b"nofpclass" | b"nofree" | b"align"
            | b"captures" | b"dereferenceable" | b"dereferenceable_or_null" | b"invariant.load" | b"invariant.group"
            | b"fpmath" | b"nontemporal" | b"unpredictable" | b"make.implicit" | b"irr_loop" | b"llvm.access.group"
            | b"llvm.mem.parallel_loop_access" | b"mmra" | b"callees" | b"callee_type" | b"callback" | b"callsite"
            | b"call_target" | b"inline_history" | b"memprof" | b"heapallocsite" | b"alloc_token" | b"type"
            | b"vcall_visibility" | b"absolute_symbol" | b"annotation" | b"nosanitize" | b"srcloc" | b"stack-protector"
            | b"coro.outside.frame" | b"PGOFuncName" | b"PGOName" | b"guid" | b"thinlto_src_module"
            | b"thinlto_src_file" | b"clang.decl.ptr" | b"atomic.ignore.denormal.mode"
    )
}
