; The arguments that calls have in common are set up next to the call, and shared, whatever lay between them.
;> targets: a64
;> show: file
;> has: {{OUTLINED_FUNCTION_\d:\s+mov [^\n]*\s+mov [^\n]*\s+mov [^\n]*\s+b put}}

declare void @start()
declare void @put(ptr, i32, i32, i32)

define void @one(ptr %context, i32 %value) nounwind minsize optsize {
  call void @start()
  call void @put(ptr %context, i32 1, i32 7, i32 9)
  call void @finish_one(ptr %context)
  call void @start()
  ret void
}
declare void @finish_one(ptr)

define void @two(ptr %context, i32 %value) nounwind minsize optsize {
  call void @start()
  call void @put(ptr %context, i32 2, i32 7, i32 9)
  call void @finish_two(ptr %context)
  call void @start()
  ret void
}
declare void @finish_two(ptr)

define void @three(ptr %context, i32 %value) nounwind minsize optsize {
  call void @start()
  call void @put(ptr %context, i32 3, i32 7, i32 9)
  call void @finish_three(ptr %context)
  call void @start()
  ret void
}
declare void @finish_three(ptr)
