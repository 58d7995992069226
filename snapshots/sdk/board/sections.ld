SECTIONS {
  .text ORIGIN(RAM) : { KEEP(*(.vectors)) *(.text .text.* .rodata .rodata.*) } > RAM
  .ARM.exidx : { *(.ARM.exidx*) } > RAM
  .data : ALIGN(4096) { *(.data .data.* .sdata .sdata.* .sbss .sbss.* .bss .bss.*) } > RAM
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
