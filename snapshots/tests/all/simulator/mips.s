# The state is each register at the word of its number, with HI and LO at 26 and 27.
	.set noreorder
	.set noat
	.section .rodata
	.p2align 2
	.globl state_words, first_float_word
state_words: .long 32
first_float_word: .long 32

	.macro set register, number
	li \register, \number
	.endm

	.macro point register, number
	lui \register, %hi(scratch + \number)
	addiu \register, \register, %lo(scratch + \number)
	.endm

	.macro unpoint register
	lui $27, %hi(scratch)
	addiu $27, $27, %lo(scratch)
	subu \register, \register, $27
	.endm

	.macro leave
	jr $ra
	nop
	.endm

	.macro all access, base
	.irp n, 1,2,3,4,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,30,5
	\access $\n, 4 * \n(\base)
	.endr
	.endm

	.text
	.globl probe
	.type probe,%function
probe:
	addiu $sp, $sp, -128
	sw $ra, 0($sp)
	all sw, $sp
	move $26, $a0
	lw $v0, 104($a1)
	mthi $v0
	lw $v0, 108($a1)
	mtlo $v0
	all lw, $a1
	jalr $26
	nop
	lui $ra, %hi(state)
	addiu $ra, $ra, %lo(state)
	all sw, $ra
	mfhi $v0
	sw $v0, 104($ra)
	mflo $v0
	sw $v0, 108($ra)
	all lw, $sp
	lw $ra, 0($sp)
	jr $ra
	addiu $sp, $sp, 128
