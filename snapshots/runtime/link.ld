/* The whole program is loaded into RAM, which every emulated board has at this address. With one thread, the image
   of the thread-local data serves as its block. The plain sections come first, since assemblers differ in when they
   create them. */
ENTRY(_start)
SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) }
  .text 0x21000000 : AT(0x21000000) { *(.text) *(.text.*) }
  .rodata : { *(.rodata) *(.rodata.* .srodata .srodata.*) }
  .eh_frame : { KEEP(*(.eh_frame)) LONG(0) }
  .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) }
  . = ALIGN(0x10000);
  .data : { *(.data) *(.data.* .sdata .sdata.*) }
  .preinit_array : { __preinit_array_start = .; KEEP(*(.preinit_array)) __preinit_array_end = .; }
  .init_array : { __init_array_start = .; KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array)) __init_array_end = .; }
  .fini_array : { __fini_array_start = .; KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array)) __fini_array_end = .; }
  .got : { *(.got .got.*) }
  .tdata : ALIGN(64) { *(.tdata .tdata.*) }
  .tbss : { *(.tbss .tbss.*) }
  __tls_base = ADDR(.tdata);
  __arm32_tls_tcb_offset = MAX(8, ALIGNOF(.tdata));
  __arm64_tls_tcb_offset = MAX(16, ALIGNOF(.tdata));
  .bss : {
    . += SIZEOF(.tbss) + 64;
    *(.bss) *(.bss.* .sbss .sbss.* COMMON)
    . = ALIGN(16);
    __heap_start = .;
    . += 0x100000;
    __heap_end = .;
  }
  __stack_top = 0x22000000;
}
