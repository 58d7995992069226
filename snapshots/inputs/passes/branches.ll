; A select that no rule covers becomes a branch. One that has a rule does not.
;> targets: m0, a64, rv32, mips
;> has [m0, rv32]: .LB
;> lacks [a64, mips]: .LB

define i32 @choose(i32 %a, i32 %b, i32 %x, i32 %y) nounwind {
  %less = icmp ult i32 %a, %b
  %chosen = select i1 %less, i32 %x, i32 %y
  ret i32 %chosen
}
