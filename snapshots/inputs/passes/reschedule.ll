; Once registers are given, independent work fills the wait for a load. Nothing passes a register that it needs.
;> pass: reschedule
;> targets: e76
;> flags: -disable-pass=schedule
;> has @filled: lw
;> then @filled: sw
;> then @filled: mul
;> unchanged @chain

define i32 @filled(ptr %from, ptr %other, i32 %a, i32 %b, i32 %c) nounwind {
  %loaded = load i32, ptr %from
  %square = mul i32 %loaded, %loaded
  %x = xor i32 %a, %b
  %y = or i32 %x, %c
  %sum = add i32 %square, %y
  store i32 %a, ptr %other
  ret i32 %sum
}

define i32 @chain(ptr %from, i32 %a) nounwind {
  %loaded = load i32, ptr %from
  %square = mul i32 %loaded, %loaded
  %sum = add i32 %square, %a
  ret i32 %sum
}
