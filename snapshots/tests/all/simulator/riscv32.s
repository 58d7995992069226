# The state is x5 to x31, each at the word of its number.
	.option norelax
	.section .rodata
	.p2align 2
	.globl state_words, first_float_word
state_words: .long 32
first_float_word: .long 32

	.macro set register, number
	li \register, \number
	.endm

	.macro point register, number
	lla \register, scratch + \number
	.endm

	.macro unpoint register
	sw ra, -8(sp)
	lla ra, scratch
	sub \register, \register, ra
	lw ra, -8(sp)
	.endm

	.macro leave
	ret
	.endm

	.macro all access, base
	.irp n, 5,6,7,8,9,10,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,11
	\access x\n, 4 * \n(\base)
	.endr
	.endm

	.text
	.globl probe
	.type probe,%function
probe:
	addi sp, sp, -128
	sw ra, 0(sp)
	all sw, sp
	mv ra, a0
	all lw, a1
	jalr ra, 0(ra)
	lui ra, %hi(state)
	addi ra, ra, %lo(state)
	all sw, ra
	all lw, sp
	lw ra, 0(sp)
	addi sp, sp, 128
	ret
