; A frame too large for one instruction's constant, and a leaf that has none.
;> frame @large: >= 5000
;> frame @leaf: 0

declare void @fill(ptr)

define void @large() nounwind {
  %buffer = alloca [5000 x i8], align 4
  call void @fill(ptr %buffer)
  ret void
}

define void @leaf() nounwind {
  ret void
}
