@ The state is r0 to r12, the flags, the floating-point flags, the GE flags, and s0 to s31.
	.syntax unified
	.section .rodata
	.p2align 2
	.globl state_words, first_float_word
state_words: .long 48
first_float_word: .long 16

	.macro set register, number
	movw \register, #\number
	.endm

	.macro point register, number
	movw \register, #:lower16:scratch + \number
	movt \register, #:upper16:scratch + \number
	.endm

	.macro unpoint register
	push {lr}
	movw lr, #:lower16:scratch
	movt lr, #:upper16:scratch
	sub.w \register, \register, lr
	pop {lr}
	.endm

	.macro leave
	bx lr
	.endm

	.macro store_flags offset
	mov.w r0, #0
	.irp condition, mi, eq, cs, vs
	lsl.w r0, r0, #1
	it \condition
	add\condition r0, #1
	.endr
	str r0, [lr, #\offset]
	.endm

	.text
	.globl probe
	.type probe,%function
probe:
	push {r4-r12, lr}
	vpush {s16-s31}
	mov lr, r0
	add r0, r1, #64
	vldmia r0, {s0-s31}
	vcmp.f32 s0, s1
	ldrd r2, r3, [r1, #52]
	uadd8 r4, r2, r3
	cmp r2, r3
	ldm r1, {r0-r12}
	blx lr
	movw lr, #:lower16:state
	movt lr, #:upper16:state
	stm lr, {r0-r12}
	store_flags 52
	vmrs APSR_nzcv, fpscr
	store_flags 56
	mov r0, #0
	mov r1, #-1
	sel r0, r0, r1
	str r0, [lr, #60]
	add r0, lr, #64
	vstmia r0, {s0-s31}
	vpop {s16-s31}
	pop {r4-r12, pc}
