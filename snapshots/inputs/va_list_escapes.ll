;> targets: m3, a64, rv32
;> has: {{(bl|call) print}}

declare void @print(ptr)
declare void @llvm.va_start.p0(ptr)

; The list points at this function's saved registers, so the frame must outlive the call.
define void @forward(ptr %list, ...) nounwind {
  call void @llvm.va_start.p0(ptr %list)
  tail call void @print(ptr %list)
  ret void
}
