; Only a call that returns here needs a frame.
;> frame @keeps_a_value: >= 8
;> frame @keeps_a_value: <= 32
;> frame @ends_in_a_call [m3, m4f, a64, rv32, rv64, mips]: 0

declare i32 @outside(i32)

define i32 @keeps_a_value(i32 %a, i32 %b) nounwind {
  %result = call i32 @outside(i32 %a)
  %sum = add i32 %result, %b
  ret i32 %sum
}

define i32 @ends_in_a_call(i32 %a) nounwind {
  %next = add i32 %a, 1
  %result = tail call i32 @outside(i32 %next)
  ret i32 %result
}
