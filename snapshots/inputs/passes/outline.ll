; A repeated sequence is outlined, except from a named section.
;> pass: outline
;> targets: m0, m3, a64, rv32
;> shrinks @one
;> shrinks @two
;> has @three: OUTLINED_FUNCTION
;> unchanged @in_fast_memory

declare void @report(ptr, i32, i32, i32)
declare void @first()
declare void @second()
declare void @third()

define void @one(ptr %p) minsize optsize nounwind {
  call void @report(ptr %p, i32 305419896, i32 591751049, i32 878082202)
  call void @first()
  ret void
}

define void @two(ptr %p) minsize optsize nounwind {
  call void @report(ptr %p, i32 305419896, i32 591751049, i32 878082202)
  call void @second()
  ret void
}

define void @three(ptr %p) minsize optsize nounwind {
  call void @report(ptr %p, i32 305419896, i32 591751049, i32 878082202)
  call void @third()
  ret void
}

define void @in_fast_memory(ptr %p) minsize optsize nounwind section ".fast" {
  call void @report(ptr %p, i32 305419896, i32 591751049, i32 878082202)
  call void @first()
  ret void
}
