SECTIONS {
  .text 0x10000000 : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) }
  .data : { *(.data .data.* .bss .bss.*) }
  .gnu.sgstubs 0x10100000 : { __veneers = .; *(.gnu.sgstubs*) }
  .non_secure 0x10200000 : { *(.non_secure) }
  /DISCARD/ : { *(.ARM.exidx*) }
}
