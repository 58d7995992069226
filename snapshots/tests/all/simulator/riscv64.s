# The state is x5 to x31, each at the double word of its number, and f0 to f31.
	.option norelax
	.section .rodata
	.p2align 2
	.globl state_words, first_float_word
state_words: .long 128
first_float_word: .long 64

	.macro set register, number
	li \register, \number
	.endm

	.macro point register, number
	lla \register, scratch + \number
	.endm

	.macro unpoint register
	sd ra, -8(sp)
	lla ra, scratch
	sub \register, \register, ra
	ld ra, -8(sp)
	.endm

	.macro leave
	ret
	.endm

# No meaning states the ones above a single, so they are put there first and taken away afterwards.
	.macro before_Single register
	sd t0, -8(sp)
	fmv.x.w t0, \register
	fmv.w.x \register, t0
	ld t0, -8(sp)
	.endm

	.macro after_Single register
	sd t0, -8(sp)
	fmv.x.w t0, \register
	slli t0, t0, 32
	srli t0, t0, 32
	fmv.d.x \register, t0
	ld t0, -8(sp)
	.endm

	.macro all access, base
	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
	f\access f\n, 256 + 8 * \n(\base)
	.endr
	.irp n, 5,6,7,8,9,10,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,11
	\access x\n, 8 * \n(\base)
	.endr
	.endm

	.text
	.globl probe
	.type probe,%function
probe:
	addi sp, sp, -512
	sd ra, 0(sp)
	all sd, sp
	mv ra, a0
	all ld, a1
	jalr ra, 0(ra)
	lla ra, state
	all sd, ra
	all ld, sp
	ld ra, 0(sp)
	addi sp, sp, 512
	ret
