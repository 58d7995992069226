; A load of which only a part is wanted reads just that part, unless it is volatile.
;> pass: fuse
;> targets: m3, a64, rv32
;> instructions @part: 2
;> unchanged @device

define signext i32 @part(ptr %from) nounwind {
  %word = load i32, ptr %from
  %byte = lshr i32 %word, 24
  ret i32 %byte
}

define signext i32 @device(ptr %from) nounwind {
  %word = load volatile i32, ptr %from
  %byte = lshr i32 %word, 24
  ret i32 %byte
}
