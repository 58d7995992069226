source_filename = "runtime"

@__data_start = external global i8
@__data_end = external global i8
@__data_load = external global i8
@__bss_start = external global i8
@__bss_end = external global i8
@__preinit_array_start = external global i8
@__preinit_array_end = external global i8
@__init_array_start = external global i8
@__init_array_end = external global i8
@__fini_array_start = external global i8
@__fini_array_end = external global i8
@__heap_start = external global i8
@__heap_end = external global i8
@__tls_base = external global i8
@__stack_top = external global i8
@__tdlc_host = external global [256 x i8], align 8

@rt.no_arguments = private constant ptr null

declare $int @main($int, ptr)
declare void @rt.resume(ptr, $int)
declare void @llvm.write_register.$word(metadata, $word)

attributes #0 = { nounwind optsize }
attributes #1 = { nounwind noreturn optsize minsize }

!0 = !{!$stack}
