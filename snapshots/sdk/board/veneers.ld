MEMORY { VENEERS : ORIGIN = 0x10100000, LENGTH = 256 }
SECTIONS { .gnu.sgstubs 0x10100000 : { *(.gnu.sgstubs*) } > VENEERS }
