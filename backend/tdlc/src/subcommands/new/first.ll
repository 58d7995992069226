; A test is a small .ll or .c file. `tdlc test` compares its assembly with the snapshot beside it, and checks the
; lines that start with `;>` (`//>` in C), which hold whatever snapshot is blessed.
;
;> frame @mix: 0
;> lacks @mix: __

define i32 @mix(i32 %a, i32 %b, ptr %table) nounwind {
  %first = load i32, ptr %table
  %sum = add i32 %a, %first
  %difference = sub i32 %first, %b
  store i32 %difference, ptr %table
  %mixed = xor i32 %sum, %difference
  ret i32 %mixed
}

declare i32 @outside(i32)

define i32 @keeps_a_value(i32 %a, i32 %b) nounwind {
  %result = call i32 @outside(i32 %a)
  %sum = add i32 %result, %b
  ret i32 %sum
}
