; Arithmetic takes few instructions and no frame.
;> instructions @scaled_sum [m3, m4f, a64]: 2
;> instructions @scaled_sum: <= 4
;> instructions @wide_sum [m0, m23, m3, m4f, a64, rv64]: <= 3
;> instructions @large_constant [m0, m23, m3, m4f, a64, rv32, rv64, mips]: <= 3
;> frame @wide_sum: 0

define i32 @scaled_sum(i32 %a, i32 %b) nounwind {
  %scaled = shl i32 %b, 2
  %sum = add i32 %a, %scaled
  ret i32 %sum
}

define i64 @wide_sum(i64 %a, i64 %b) nounwind {
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i32 @large_constant() nounwind {
  ret i32 305419896
}
