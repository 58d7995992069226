; What the target lacks becomes other operations or a call. What it has is left alone.
;> targets: m0, m3, rv32, tutor
;> has @divide [m0, tutor]: {{__.*div}}
;> lacks @divide [m3, rv32]: __
;> lacks @by_a_constant [m3, rv32]: div

define i32 @divide(i32 %a, i32 %b) nounwind {
  %quotient = udiv i32 %a, %b
  ret i32 %quotient
}

define i32 @by_a_constant(i32 %a) nounwind {
  %quotient = udiv i32 %a, 8
  ret i32 %quotient
}
