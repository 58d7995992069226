; A small frame folds into the push and the pop.
;> targets: m0, m3
;> frame: >= 12
;> lacks: {{(add|sub) sp}}

declare void @fill(ptr)

define i32 @two_words() minsize optsize nounwind {
  %pair = alloca [2 x i32]
  call void @fill(ptr %pair)
  %first = load i32, ptr %pair
  ret i32 %first
}
