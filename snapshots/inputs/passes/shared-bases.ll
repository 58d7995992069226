; Variables that are used together are reached from one base. One that the linker may replace keeps its own address.
;> pass: shared-bases
;> targets: m0, m3, a64, rv32, mips
;> shrinks @reset
;> lacks @reset: {{head|tail|full}}
;> has @reset: replaceable
;> unchanged @read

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

define i32 @read() nounwind minsize optsize {
  %value = load i32, ptr @replaceable
  ret i32 %value
}
