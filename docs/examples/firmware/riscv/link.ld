/* QEMU's virt board starts at the beginning of its RAM. */
ENTRY(_start)
SECTIONS {
  .text 0x80000000 : { KEEP(*(.entry)) *(.text .text.*) }
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .data : ALIGN(4096) { *(.data .data.* .sdata .sdata.*) }
  .bss : { *(.bss .bss.* .sbss .sbss.*) }
  stack_top = 0x80100000;
}
