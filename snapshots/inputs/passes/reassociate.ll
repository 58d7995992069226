; The term that is ready last is added last, where two instructions issue at once and the goal is speed.
;> pass: reassociate
;> targets: e76
;> fires @late
;> unchanged @in_order
;> unchanged @small

define i32 @late(ptr %p, i32 %a, i32 %b, i32 %c) nounwind {
  %x = load i32, ptr %p
  %s = add i32 %x, %a
  %t = add i32 %s, %b
  %u = add i32 %t, %c
  ret i32 %u
}

define i32 @in_order(ptr %p, i32 %a, i32 %b, i32 %c) nounwind {
  %x = load i32, ptr %p
  %s = add i32 %a, %b
  %t = add i32 %s, %c
  %u = add i32 %t, %x
  ret i32 %u
}

define i32 @small(ptr %p, i32 %a, i32 %b, i32 %c) nounwind minsize optsize {
  %x = load i32, ptr %p
  %s = add i32 %x, %a
  %t = add i32 %s, %b
  %u = add i32 %t, %c
  ret i32 %u
}
