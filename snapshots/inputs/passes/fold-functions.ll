; Identical functions are one, but only if their addresses do not matter.
;> pass: fold-functions
;> targets: m3, rv32
;> bytes @copy: 0
;> unchanged @compared

define internal i32 @kept(i32 %a) unnamed_addr nounwind minsize optsize {
  %sum = add i32 %a, 7
  ret i32 %sum
}

define internal i32 @copy(i32 %a) unnamed_addr nounwind minsize optsize {
  %sum = add i32 %a, 7
  ret i32 %sum
}

define internal i32 @compared(i32 %a) nounwind minsize optsize {
  %sum = add i32 %a, 7
  ret i32 %sum
}
