; With a section for each variable, only those share a base that the linker would keep or drop together.
;> targets: m0, rv32
;> flags: -data-sections
;> show: file
;> has: .bss.head
;> lacks: .bss.tail
;> has: .bss.errors

@head = internal global i32 0, align 4
@tail = internal global i32 0, align 4
@errors = internal global i32 0, align 4

define void @reset(i32 %start) nounwind minsize optsize {
  store i32 %start, ptr @head
  store i32 %start, ptr @tail
  store i32 0, ptr @errors
  ret void
}

define i32 @error_count() nounwind minsize optsize {
  %count = load i32, ptr @errors
  ret i32 %count
}
