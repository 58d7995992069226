; Values stay in the registers that a certain callee leaves alone. One that the linker may replace is not trusted.
;> pass: callee-clobbers
;> targets: m0, m3, a64, rv32, mips
;> shrinks @calls_certain
;> unchanged @calls_replaceable

; The callers come first, so it is not the order of the text that lets one know its callee.

define i32 @calls_certain(i32 %a, i32 %b, i32 %c) nounwind {
  %result = call i32 @certain(i32 %a)
  %partial = add i32 %result, %b
  %total = xor i32 %partial, %c
  ret i32 %total
}

define i32 @calls_replaceable(i32 %a, i32 %b, i32 %c) nounwind {
  %result = call i32 @replaceable(i32 %a)
  %partial = add i32 %result, %b
  %total = xor i32 %partial, %c
  ret i32 %total
}

define internal i32 @certain(i32 %a) nounwind noinline {
  %next = add i32 %a, 1
  ret i32 %next
}

define weak i32 @replaceable(i32 %a) nounwind noinline {
  %next = add i32 %a, 1
  ret i32 %next
}
