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
