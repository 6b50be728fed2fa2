/* The simulated board's memory. Unmapped gaps part the writable sections, so a stray access faults.
 * The gaps are whole megabytes, which keeps the sections apart in the emulator's address cache. */
SECTIONS
{
    /* The simulator's own calling code, which no budget counts. Calls return to its second word. */
    .harness 0x07f00000 : { LONG(0) sim_exit = .; LONG(0) KEEP(*(.harness*)) }

    .text 0x08000000 : { *(.text .text.* .glue_7 .glue_7t) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.* .sdata2 .sdata2.* .data.rel.ro* .got .got2) }

    . = ALIGN(0x1000) + 0x18000000;
    .data . : { *(.data .data.* .sdata .sdata.*) }
    .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) }

    /* What the caller lends to the model. */
    . = ALIGN(0x1000) + 0x01000000;
    .boxes . (NOLOAD) : { *(.boxes) }
    . = ALIGN(0x1000) + 0x01000000;
    .workspace . (NOLOAD) : { *(.workspace) }

    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame* .note* .comment) }
}
