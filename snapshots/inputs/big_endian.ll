; The upper word of a number comes first, in memory and in registers, and a narrowed load moves to the end.
;> targets: mipseb
;> has @low_byte: lbu $v0, 3($a0)
;> has @upper: {{move \$v0, \$a0|or \$v0, \$a0|addu \$v0, \$a0}}

define zeroext i8 @low_byte(ptr %place) nounwind {
  %word = load i32, ptr %place
  %byte = trunc i32 %word to i8
  ret i8 %byte
}

define i32 @upper(i64 %number) nounwind {
  %shifted = lshr i64 %number, 32
  %word = trunc i64 %shifted to i32
  ret i32 %word
}

; The same byte twice is no run, in either order.
define void @twice(ptr %place, i32 %word) nounwind minsize optsize {
  %top = lshr i32 %word, 24
  %byte = trunc i32 %top to i8
  %next = getelementptr i8, ptr %place, i32 1
  store i8 %byte, ptr %place, align 2
  store i8 %byte, ptr %next
  ret void
}
