; A dense switch jumps through a table, with one test of its range.
;> count <= 1: {{cmp|bltu|bgeu|sltiu}}

define void @dense(i32 %case, ptr %to) nounwind {
entry:
  switch i32 %case, label %done [
    i32 0, label %case0
    i32 1, label %case1
    i32 2, label %case2
    i32 3, label %case3
    i32 4, label %case4
    i32 5, label %case5
  ]
case0:
  store volatile i32 10, ptr %to
  ret void
case1:
  store volatile i32 11, ptr %to
  ret void
case2:
  store volatile i32 12, ptr %to
  ret void
case3:
  store volatile i32 13, ptr %to
  ret void
case4:
  store volatile i32 14, ptr %to
  ret void
case5:
  store volatile i32 15, ptr %to
  ret void
done:
  ret void
}
