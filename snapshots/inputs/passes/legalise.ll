; Integers that are wider than a word are split, and narrower ones promoted.
;> targets: rv32
;> show: legalise
;> lacks: i64
;> lacks: i5

define i64 @wide(i64 %a, i64 %b) nounwind {
  %mixed = xor i64 %a, %b
  ret i64 %mixed
}

define zeroext i5 @odd(i5 %a, i5 %b) nounwind {
  %sum = add i5 %a, %b
  ret i5 %sum
}
