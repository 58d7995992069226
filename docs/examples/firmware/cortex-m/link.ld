/* Fits QEMU's microbit, mps2-an385 and mps2-an386. */
MEMORY {
  FLASH (rx) : ORIGIN = 0, LENGTH = 256K
  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K
}
ENTRY(Reset_Handler)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text .text.*) } > FLASH
  .rodata : { *(.rodata .rodata.*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH
  .init_array : ALIGN(4) {
    init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
    init_array_end = .;
  } > FLASH
  .data : ALIGN(4) { data_start = .; *(.ramfunc) *(.data .data.*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  data_image = LOADADDR(.data);
  .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss .bss.*) . = ALIGN(4); bss_end = .; } > RAM AT > RAM
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
