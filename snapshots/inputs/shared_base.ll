@head = internal global i32 0, align 4
@tail = internal global i32 0, align 4
@full = internal global i8 0, align 1
@replaceable = dso_local global i32 0, align 4

define void @reset(i32 %start) nounwind minsize optsize {
  store i32 %start, ptr @head
  store i32 %start, ptr @tail
  store i8 0, ptr @full
  store i32 %start, ptr @replaceable
  ret void
}
