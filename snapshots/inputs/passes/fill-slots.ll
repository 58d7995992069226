; An earlier instruction fills a delay slot, but not one whose result the jump reads.
;> pass: fill-slots
;> targets: mips
;> lacks @sum: nop
;> unchanged @through_a_pointer

define i32 @sum(i32 %a, i32 %b) nounwind {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define void @through_a_pointer(ptr %table) nounwind {
  %callee = load ptr, ptr %table
  tail call void %callee(ptr %table)
  ret void
}
