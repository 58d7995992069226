; A comparison absorbs the copy from the high register where its bound waits. A volatile load stays, though unread.
;> pass: dead-code
;> targets: m0
;> shrinks @absorbed
;> unchanged @device

define void @absorbed(ptr %port, i32 %bound) nounwind minsize optsize {
entry:
  store volatile i32 %bound, ptr %port
  br label %loop
loop:
  %v0 = load volatile i32, ptr %port
  %v1 = load volatile i32, ptr %port
  %v2 = load volatile i32, ptr %port
  %v3 = load volatile i32, ptr %port
  %v4 = load volatile i32, ptr %port
  %v5 = load volatile i32, ptr %port
  %v6 = load volatile i32, ptr %port
  store volatile i32 %v0, ptr %port
  store volatile i32 %v1, ptr %port
  store volatile i32 %v2, ptr %port
  store volatile i32 %v3, ptr %port
  store volatile i32 %v4, ptr %port
  store volatile i32 %v5, ptr %port
  store volatile i32 %v6, ptr %port
  %less = icmp slt i32 %v0, %bound
  br i1 %less, label %loop, label %done
done:
  ret void
}

define void @device(ptr %port) nounwind {
  %ignored = load volatile i32, ptr %port
  ret void
}
