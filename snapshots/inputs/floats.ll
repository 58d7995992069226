; Floats stay in their own registers where the target has them, and else go to the runtime.
;> instructions @sum [m4f, a64, rv64]: 2
;> has @sum [m0, m23, m3, rv32, mips, tutor]: {{__.*add}}

define float @sum(float %a, float %b) nounwind {
  %sum = fadd float %a, %b
  ret float %sum
}
