// The state is x0 to x29, the flags, and q0 to q31.
	.section .rodata
	.p2align 2
	.globl state_words, first_float_word
state_words: .long 192
first_float_word: .long 64

	.macro set register, number
	mov \register, #\number
	.endm

	.macro point register, number
	adrp \register, scratch + \number
	add \register, \register, :lo12:scratch + \number
	.endm

	.macro unpoint register
	str x30, [sp, #-16]!
	adrp x30, scratch
	add x30, x30, :lo12:scratch
	sub \register, \register, x30
	ldr x30, [sp], #16
	.endm

	.macro leave
	ret
	.endm

	.macro each access, letter, bytes, base, start, numbers:vararg
	.irp n, \numbers
	\access \letter\n, [\base, #\start + \n * \bytes]
	.endr
	.endm

	.macro all access, base
	each \access, q, 16, \base, 256, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	each \access, x, 8, \base, 0, 0,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,1
	.endm

	.macro kept access
	each \access, x, 8, sp, 0, 19,20,21,22,23,24,25,26,27,28,29,30
	each \access, d, 8, sp, 0, 8,9,10,11,12,13,14,15
	.endm

	.text
	.globl probe
	.type probe,%function
probe:
	sub sp, sp, #256
	kept str
	mov x30, x0
	ldp x2, x3, [x1, #240]
	cmp x2, x3
	all ldr, x1
	blr x30
	adrp x30, state
	add x30, x30, :lo12:state
	all str, x30
	mov x0, #0
	.irp condition, mi, eq, cs, vs
	cset x1, \condition
	add x0, x1, x0, lsl #1
	.endr
	str x0, [x30, #240]
	kept ldr
	add sp, sp, #256
	ret
